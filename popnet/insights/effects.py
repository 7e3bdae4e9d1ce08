"""How videos with a habit did against the channel's other videos, and how sure that is."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse, special

from popnet.data.history import series_name
from popnet.evaluation.metrics import group_numbers
from popnet.evaluation.pairs import Floats

Mask = NDArray[np.bool_]

_STRETCH = 12  # videos in a row, whose luck may be one
_MOST_SHARED = 0.6
_OUTLIER_DEVIATIONS = 3.5
_LEAST_CONTRAST = 3  # about the number of videos on the rarer side
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Effects:
    """Each is [habits]. Where the videos cannot tell, the effect is 0 and its error is infinite."""

    effect: Floats
    error: Floats
    freedom: Floats

    @property
    def z(self) -> Floats:
        return self.effect / self.error

    @property
    def chance(self) -> Floats:
        """Of an effect as large, either way, by luck."""
        return 2 * special.stdtr(self.freedom, -np.abs(self.z))

    @property
    def reach(self) -> Floats:
        """Half of a 95% interval."""
        return special.stdtrit(self.freedom, 0.975) * self.error


def survivors(chances: Floats, false_share: float) -> Mask:
    """Benjamini and Hochberg's correction for all that were tried."""
    ordered = np.sort(chances)
    passed = ordered[ordered <= false_share * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)]
    return chances <= passed.max(initial=-1)


def _members(labels: NDArray[np.integer]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


class Comparison:
    """Videos are compared within a channel and format, or within a test. A viral video counts, but only so far."""

    def __init__(self, frame: pl.DataFrame, outcomes: Floats) -> None:
        """The frame needs `channel`, `format`, `test` and `published`."""
        group = pl.coalesce("test", series_name(), pl.lit(""))
        place = pl.col("published").rank("ordinal").over(group) // _STRETCH
        labels = frame.select(group=group, unit=pl.concat_str(group, place, separator="\x1f"))
        self._groups, self.units = group_numbers(labels, "group"), group_numbers(labels, "unit")
        middle = np.median(outcomes)
        furthest = _OUTLIER_DEVIATIONS * np.sqrt(np.mean((outcomes - middle) ** 2))
        self._outcomes = outcomes.clip(middle - furthest, middle + furthest)
        # The share of luck that two videos of a unit have in common.
        sizes, sums, squares = (np.bincount(self.units, self.outcomes**power) for power in range(3))
        together = (sums**2 - squares).sum() / max((sizes * (sizes - 1)).sum(), 1)
        self._shared = float(np.clip(together / (self.outcomes.var() + 1e-12), 0, _MOST_SHARED))

    def centred(self, values: Floats) -> Floats:
        return values - (np.bincount(self._groups, values) / np.bincount(self._groups))[self._groups]

    @property
    def outcomes(self) -> Floats:
        return self.centred(self._outcomes)

    def effects(self, habits: sparse.csc_array, among: Mask | None = None) -> Effects:
        """habits: [videos, habits]. By generalised least squares, in which a unit's videos share some luck.

        The error is the larger of that model's own and the one from the units' scatter.
        """
        rows = np.arange(len(self.units)) if among is None else np.flatnonzero(among)
        count = habits.shape[1]
        found = Effects(np.zeros(count), np.full(count, np.inf), np.ones(count))
        if not len(rows):
            return found
        groups, units = (np.unique(labels[rows], return_inverse=True)[1] for labels in (self._groups, self.units))
        sizes, in_group, in_unit = np.bincount(groups), _members(groups), _members(units)
        outcomes = self._outcomes[rows] - (np.bincount(groups, self._outcomes[rows]) / sizes)[groups]
        group_of = groups[np.unique(units, return_index=True)[1]]
        unit_sizes, unit_sums = np.bincount(units)[:, None], np.bincount(units, outcomes)[:, None]
        discount = self._shared / (1 - self._shared + unit_sizes * self._shared)
        total = outcomes @ outcomes - (discount * unit_sums**2).sum()
        habits, at_once = habits[rows], max(1, _CELLS_AT_ONCE // len(unit_sizes))
        for first in range(0, count, at_once):
            some = habits[:, first : first + at_once]
            # Each is [units, habits], with the habit taken less its share in the unit's group.
            shares, counts = ((in_group @ some).toarray() / sizes[:, None])[group_of], (in_unit @ some).toarray()
            sums = counts - unit_sizes * shares
            products = ((in_unit * outcomes) @ some).toarray() - (shares + discount * sums) * unit_sums
            squares = counts * (1 - 2 * shares) + unit_sizes * shares**2 - discount * sums**2
            told = np.flatnonzero(squares.sum(axis=0) >= _LEAST_CONTRAST)
            products, squares = products[:, told], squares[:, told]
            contrast = squares.sum(axis=0)
            effect = products.sum(axis=0) / contrast
            freedom = np.maximum(contrast**2 / (squares**2).sum(axis=0) - 1, 1)
            by_unit = ((products - effect * squares) ** 2).sum(axis=0) / contrast**2 * (1 + 1 / freedom)
            plain = (total - effect**2 * contrast) / max(len(rows) - len(sizes) - 1, 1) / contrast
            found.effect[first + told], found.freedom[first + told] = effect, freedom
            found.error[first + told] = np.sqrt(np.maximum(by_unit, plain) + 1e-12)
        return found
