"""What is predicted.

A row's `value` is its measure on a log scale, its `offset` is the divisor on the same scale, and
its outcome `y` is the difference. It is popular where `y` is above the cut.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.catalog.table import Table, has
from popnet.errors import PopnetError
from popnet.settings import TargetSettings

NEEDED = {"views": ("views",), "clicks": ("clicks", "impressions", "test"), "column": ("outcome",)}
_ENOUGH_ROWS = 0.9
_CHANNEL_SIZE = 5


@dataclass(frozen=True)
class Target:
    measure: str  # views, clicks or column
    divisor: str  # followers, usual, test or none
    column: str | None
    cut: float

    @property
    def name(self) -> str:
        measure = {"views": "views", "clicks": "click rate"}.get(self.measure, str(self.column))
        against = {"followers": " per follower", "usual": " against the channel's usual", "test": " against its test"}
        return measure + against.get(self.divisor, "")

    def describe(self) -> str:
        if self.measure == "column":
            return f"Popular means {self.name} above {self.cut:,.4g}."
        cut = f"{2**self.cut - 1:,.0f}" if self.divisor == "none" else f"{2**self.cut:,.3g}"
        return f"Popular means {self.name} above {cut}."


def value_of(measure: str) -> pl.Expr:
    if measure == "clicks":
        return ((pl.col("clicks") + 0.5) / (pl.col("impressions") + 1)).log(2)
    return (pl.col("views") + 1).log(2) if measure == "views" else pl.col("outcome")


def missing_outcome(table: Table, measure: str) -> str | None:
    for column in NEEDED[measure]:
        if column not in table.columns:
            return f"{table.name} has no {column} column. Name it with --column {column}=NAME."
    return None


def require_outcome(table: Table, measure: str) -> None:
    if problem := missing_outcome(table, measure):
        raise PopnetError(problem)


def choose_divisor(frame: pl.DataFrame, settings: TargetSettings, *, one_channel: bool) -> str:
    """`one_channel` says that a table without channels is known to come from a single one."""
    if settings.measure == "clicks":
        return "test"
    if settings.threshold is not None or (settings.measure == "column" and settings.divisor == "auto"):
        return "none"
    if settings.divisor != "auto" or frame.is_empty():
        return settings.divisor.replace("auto", "none")
    if (frame["followers"] > 0).sum() >= _ENOUGH_ROWS * frame.height:
        return "followers"
    if not has(frame, "channel"):
        return "usual" if one_channel and frame.height >= _CHANNEL_SIZE else "none"
    sizes = frame["channel"].drop_nulls().unique_counts()
    return "usual" if sizes.filter(sizes >= _CHANNEL_SIZE).sum() >= _ENOUGH_ROWS * frame.height else "none"


def choose_cut(training_outcomes: pl.Series, settings: TargetSettings) -> float:
    if settings.threshold is not None:
        return float(np.log2(settings.threshold + 1)) if settings.measure == "views" else settings.threshold
    return training_outcomes.quantile(settings.quantile, "linear") or 0.0
