"""How far real headlines go, by held-out ones of the same style."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.evaluation.pairs import Floats

_TAIL = 0.2  # the share of headlines whose measures are taken to thin out exponentially
_TAIL_PRIOR_COUNT, _HABIT = 2, 3  # in headlines


@dataclass(frozen=True)
class Fault:
    reason: str
    weights: Mapping[str, float]  # of the measures that are summed; about one over their deviation on real channels
    false_flags: float  # the share of real headlines that may pass the limit
    step: float  # how far such a headline passes it, until real ones show that it is further
    lowest: float  # limit, so that a channel that never varies may start to
    highest: float = np.inf

    @property
    def degree(self) -> pl.Expr:
        return pl.sum_horizontal(weight * pl.col(name) for name, weight in self.weights.items())

    def limit_and_step(self) -> pl.Expr:
        """From real headlines' measures."""
        degree = self.degree
        start = degree.quantile(1 - _TAIL, "linear")
        step = ((degree - start).clip(0).sum() + _TAIL_PRIOR_COUNT * self.step) / (_TAIL * pl.len() + _TAIL_PRIOR_COUNT)
        limit = (start + step * np.log(_TAIL / self.false_flags)).clip(self.lowest, self.highest)
        # A house habit makes a lump that no thin tail accounts for.
        habit = degree.top_k((_HABIT + 2 * self.false_flags * pl.len()).cast(pl.Int64)).min()
        return pl.concat_arr(pl.max_horizontal(limit, habit), step.clip(self.step)).alias(self.reason)


FAULTS = (
    Fault(
        "stuffed with keywords", {"strong_pairs": 4, "keyword_run": 1, "length": 1.8, "hashtags": 0.25}, 0.011, 1.0, 12
    ),
    Fault("a word is repeated", {"stutter": 1, "same_word": 1}, 0.002, 0.5, 4.5, 6.5),
    Fault("a phrase is repeated", {"echo": 1}, 0.002, 0.03, 0.28, 0.35),
    Fault("marks are repeated", {"marks": 1}, 0.002, 1.0, 5.5, 9.5),
    Fault("written in capitals", {"capitals": 1}, 0.002, 0.05, 0.7),
    Fault(
        "mostly unknown words, as in gibberish or another language",
        {"new_spelling": 10, "new_words": 10},
        0.01,
        1.0,
        6.5,
    ),
    Fault("another subject", {"distance": 1}, 0.04, 0.025, 0.11),
    # Its long step keeps the forecast of an old title close to that of a near copy.
    Fault("the title of an earlier video", {"reuse": 1}, 0.015, 0.3, 0.79, 0.86),
)


class Limits:
    """Frames hold a `style`, which counts from 0, and each measure."""

    def __init__(self, real: pl.DataFrame) -> None:
        found = real.group_by("style").agg(fault.limit_and_step() for fault in FAULTS).sort("style")
        # Both are [styles, faults].
        self._limits, self._steps = np.array([found[fault.reason].to_numpy() for fault in FAULTS]).T

    def excesses(self, measured: pl.DataFrame) -> Floats:
        """[headlines, faults]: how many steps past each limit, or 0."""
        degrees, styles = (
            measured.select(fault.degree.alias(fault.reason) for fault in FAULTS),
            measured["style"].to_numpy(),
        )
        return np.maximum(degrees.to_numpy() - self._limits[styles], 0) / self._steps[styles]
