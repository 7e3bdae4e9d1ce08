"""A sum of Gompertz curves, one for publication and one for each outside event (Hoiles, Aprem and Krishnamurthy)."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

Floats = NDArray[np.float64]
_JUMP = 2.0  # an hour this much better than the two before it marks an event
_EVENT_SHARE, _MOST_EVENTS = 0.05, 2
# Shapes to choose from: eta, the rate of a curve's start, and b, how it speeds up.
_SHAPES = [(rate / b, b) for rate in np.geomspace(0.02, 1.5, 12).tolist() for b in (0.001, 0.05, 0.3)]


def curve(hours: Floats, eta: float, b: float) -> Floats:
    """The share of a burst's views that has come after so many hours: 1 - exp(-eta (exp(b t) - 1))."""
    return -np.expm1(-eta * np.expm1(np.minimum(b * np.maximum(hours, 0), 50)))


def events(hours: NDArray[np.int64], totals: Floats) -> list[float]:
    """When each burst began: at publication, and wherever views suddenly rose."""
    rates, begins = np.diff(totals, prepend=0) / np.maximum(np.diff(hours, prepend=0), 1), np.r_[0, hours[:-1]]
    is_large = np.diff(totals, prepend=0) > _EVENT_SHARE * totals[-1]
    jumps = [at for at in range(2, len(rates)) if is_large[at] and rates[at] > _JUMP * rates[at - 2 : at].max()]
    return [0.0, *(float(begins[index]) for index in jumps[-_MOST_EVENTS:])]


def gompertz_forecast(hours: NDArray[np.int64], totals: Floats, until: int, *, steady: bool) -> float:
    """Each burst adds M × curve(t - start) and, if `steady`, c × (t - start). Given the shapes that is linear in M
    and c, so shapes are searched a burst at a time."""
    starts, times = events(hours, totals), np.r_[hours, until].astype(float)

    def fit(shapes: list[tuple[float, float]]) -> tuple[float, float]:
        bursts = [curve(times - start, *shape) for start, shape in zip(starts, shapes, strict=True)]
        basis = np.column_stack([*bursts, *(np.maximum(times - start, 0) for start in starts if steady)])
        weights, error = nnls(basis[:-1], totals)
        return error, float(basis[-1] @ weights)

    shapes = [_SHAPES[len(_SHAPES) // 2]] * len(starts)
    for burst in [*range(len(starts))] * min(2, len(starts)):
        shapes[burst] = min(_SHAPES, key=lambda shape: fit([*shapes[:burst], shape, *shapes[burst + 1 :]])[0])
    return fit(shapes)[1]
