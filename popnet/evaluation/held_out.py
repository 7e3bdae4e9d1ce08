"""Weighs signals on held-out rows, and asks whether they are more than chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from popnet.evaluation.pairs import Floats
from popnet.evaluation.units import effective_count
from popnet.results import Proof

_FALSE_CLAIMS = 0.025  # the chance that a table without signal proves any input
_PRIOR_FIRMNESS = 3.0  # one over the deviation of a weight that has a prior
_HIGHEST_LEANING_BAR = 1.65


def weighted_sum(signals: Mapping[str, Floats], weights: Mapping[str, float], count: int) -> Floats:
    return sum((weights.get(name, 0.0) * signal for name, signal in signals.items()), np.zeros(count))


@dataclass(frozen=True)
class HeldOut:
    """Rows whose signals were computed without their own outcomes."""

    rows: NDArray[np.bool_]  # [videos]
    residuals: Floats  # [videos], the outcomes beyond the baseline
    tests: NDArray[np.int64]  # [videos]; only differences within a test count (all 0 where there are no tests)
    units: NDArray[np.int64]  # [videos], each independent of the others
    rolling: bool

    def centred(self, values: Floats) -> Floats:
        tests, values = self.tests[self.rows], values[self.rows]
        return values - (np.bincount(tests, values) / np.maximum(np.bincount(tests), 1))[tests]

    def z(self, signal: Floats) -> float:
        """By how many standard errors the signal goes with the residuals, as a normal score."""
        from scipy import special

        products, units = self.centred(signal) * self.centred(self.residuals), self.units[self.rows]
        freedom = effective_count(units) - 1
        if freedom < 1 or np.abs(products).max() < 1e-9:
            return 0.0
        sums, shares = np.bincount(units, products - products.mean()), np.bincount(units) / len(units)
        # Unless folds roll, two rows each help to predict the other, which doubles the variance.
        variance = (sums**2 / (1 - shares)).sum() * (1 if self.rolling else 2)
        t = products.sum() / np.sqrt(variance + 1e-18)
        return float(-np.sign(t) * special.ndtri(max(special.stdtr(freedom, -abs(t)), 1e-300)))

    def beyond(self, signals: Mapping[str, Floats]) -> "HeldOut":
        """The same rows, with what these signals explain taken out."""
        explained = weighted_sum(signals, self.weigh(signals), len(self.rows))
        return replace(self, residuals=self.residuals - explained)

    def weigh(self, signals: Mapping[str, Floats], priors: Mapping[str, float] | None = None) -> dict[str, float]:
        """Least squares with no weight below zero, drawn toward the `priors`, or else toward 0. Signals are on the
        outcome's scale, so a weight far above 1 is resisted: a signal that is faint in these rows may be strong in
        others."""
        from scipy.optimize import nnls

        if not signals:
            return {}
        columns, residuals = (
            np.column_stack([self.centred(signal) for signal in signals.values()]),
            self.centred(self.residuals),
        )
        start = np.array([(priors or {}).get(name, 0.0) for name in signals])
        pull = (residuals.std() + 1e-9) * np.diag(np.where(start > 0, _PRIOR_FIRMNESS, 1))
        weights = nnls(np.vstack([columns, pull]), np.concatenate([residuals, pull @ start]))[0]
        return dict(zip(signals, weights.tolist(), strict=True))

    def leaning_bar(self) -> float:
        """The z under which an unproven input is given up. Few rows cannot rule out an effect of the usual size."""
        return min(np.sqrt(self.rows.sum()) / 4 - 3, _HIGHEST_LEANING_BAR)


def prove(terms: Sequence[tuple[HeldOut, Mapping[str, Floats]]]) -> dict[str, Proof]:
    """From each term's held-out rows and its signal for each input.

    The bar rises with the number of signals that are tried (Holm's method). Those that fail are tried again with the
    proven inputs taken out, since a strong input's scatter hides a weak one.
    """
    from scipy import special

    evidence = {name: Proof(helps=False, z=-np.inf) for _, signals in terms for name in signals}
    while True:
        trials = []
        for held, signals in terms:
            rest = held.beyond({name: signal for name, signal in signals.items() if evidence[name]["helps"]})
            trials += [(name, rest.z(signal)) for name, signal in signals.items() if not evidence[name]["helps"]]
        for name, z in trials:
            best = max(z, evidence[name]["z"])
            evidence[name] = Proof(helps=bool(special.ndtr(-best) <= _FALSE_CLAIMS / len(trials)), z=best)
        if not any(evidence[name]["helps"] for name, _ in trials):
            return evidence
