"""What is predicted.

A row's `value` is its measure on a log scale, its `offset` is the divisor on the same scale, and
its outcome `y` is the difference. It is popular where `y` is above the cut.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.history import History
from popnet.data.table import Table, has
from popnet.errors import PopnetError
from popnet.settings import TargetSettings

Rules = dict[str, pl.Expr]  # a reason: the rows that it makes unusable
_ENOUGH_ROWS = 0.9
_CHANNEL_SIZE = 5


class Divisor:
    """What a video's measure is set against. This one is nothing."""

    key = "none"
    phrase = ""
    is_usual = False
    compares_arms = False  # rows are arms of A/B tests, whose mean is never known beforehand
    unknown_because = ""

    def unusable(self) -> Rules:
        return {}

    def offsets(self, frame: pl.DataFrame, history: History | None) -> pl.Series:
        """Of rows with an outcome, on the scale of `value`; null where there is none."""
        return frame.with_columns(offset=self.beforehand())["offset"]

    def beforehand(self) -> pl.Expr:
        """The offset of a row that is being predicted, which has a `usual`."""
        return pl.lit(0.0)

    def test(self) -> pl.Expr:
        """`test`, which is empty unless rows are arms: a column of that name may mean anything."""
        return pl.when(pl.lit(self.compares_arms)).then("test").alias("test")


class Followers(Divisor):
    key, phrase, unknown_because = "followers", " per follower", "followers are unknown"

    def unusable(self) -> Rules:
        return {"no followers": pl.col("followers").fill_null(0) <= 0}

    def beforehand(self) -> pl.Expr:
        return pl.when(pl.col("followers") > 0).then(pl.col("followers").log(2))


class Usual(Divisor):
    key, phrase, unknown_because = "usual", " against the channel's usual", "the channel has no usual yet"
    is_usual = True

    def offsets(self, frame: pl.DataFrame, history: History | None) -> pl.Series:
        assert history is not None
        return pl.Series(history.usual(frame), nan_to_null=True)

    def beforehand(self) -> pl.Expr:
        return pl.col("usual")


class TestMean(Divisor):
    key, phrase = "test", " against its test"
    compares_arms = True

    def unusable(self) -> Rules:
        return {"the only arm of its test": pl.col("test").is_unique()}

    def offsets(self, frame: pl.DataFrame, history: History | None) -> pl.Series:
        return frame.select(pl.col("value").mean().over("test")).to_series()

    def beforehand(self) -> pl.Expr:
        return pl.lit(None, pl.Float64)


DIVISORS = {divisor.key: divisor for divisor in (Divisor(), Followers(), Usual(), TestMean())}


@dataclass(frozen=True)
class Measure:
    """What is counted of a video."""

    key: ClassVar[str]
    needs: ClassVar[tuple[str, ...]]  # columns
    is_logarithmic: ClassVar[bool] = True  # a difference of 1 means twice as much
    is_views: ClassVar[bool] = False
    name: str

    def value(self) -> pl.Expr:
        raise NotImplementedError

    def unusable(self) -> Rules:
        return {}

    def default_divisor(self, frame: pl.DataFrame, *, one_channel: bool) -> Divisor:
        return DIVISORS["none"]

    def cut_at(self, threshold: float) -> float:
        return threshold

    def least_gap(self, outcomes: NDArray[np.float64]) -> float:
        """How far apart two outcomes must be to make a pair."""
        return 1e-9 * max(1.0, np.abs(outcomes).max())

    def missing_from(self, table: Table) -> str | None:
        for column in self.needs:
            if column not in table.columns:
                return f"{table.name} has no {column} column. Name it with --column {column}=NAME."
        return None

    def require_in(self, table: Table) -> None:
        if problem := self.missing_from(table):
            raise PopnetError(problem)


class ViewCount(Measure):
    key, needs, is_views = "views", ("views",), True

    def value(self) -> pl.Expr:
        return (pl.col("views") + 1).log(2)

    def unusable(self) -> Rules:
        return {"negative views": pl.col("views") < 0}

    def default_divisor(self, frame: pl.DataFrame, *, one_channel: bool) -> Divisor:
        """`one_channel` says that a table without channels is known to come from a single one."""
        if frame.is_empty():
            return DIVISORS["none"]
        if (frame["followers"] > 0).sum() >= _ENOUGH_ROWS * frame.height:
            return DIVISORS["followers"]
        sizes = frame["channel"].drop_nulls().unique_counts()
        if one_channel and not has(frame, "channel"):
            sizes = pl.Series([frame.height])
        has_usuals = sizes.filter(sizes >= _CHANNEL_SIZE).sum() >= _ENOUGH_ROWS * frame.height
        return DIVISORS["usual" if has_usuals else "none"]

    def cut_at(self, threshold: float) -> float:
        return float(np.log2(threshold + 1))

    def least_gap(self, outcomes: NDArray[np.float64]) -> float:
        return 1 - 1e-9  # twofold


class ClickRate(Measure):
    key, needs = "clicks", ("clicks", "impressions", "test")

    def value(self) -> pl.Expr:
        return ((pl.col("clicks") + 0.5) / (pl.col("impressions") + 1)).log(2)

    def unusable(self) -> Rules:
        rules = {f"negative {column}": pl.col(column) < 0 for column in ("clicks", "impressions")}
        return rules | {
            "too few impressions": (pl.col("impressions") == 0) | (pl.col("clicks") > pl.col("impressions"))
        }

    def default_divisor(self, frame: pl.DataFrame, *, one_channel: bool) -> Divisor:
        return DIVISORS["test"]


class OwnColumn(Measure):
    key, needs, is_logarithmic = "column", ("outcome",), False

    def value(self) -> pl.Expr:
        return pl.col("outcome")


def measure_of(key: str, column: str | None = None) -> Measure:
    return {"views": ViewCount("views"), "clicks": ClickRate("click rate"), "column": OwnColumn(str(column))}[key]


@dataclass(frozen=True)
class Target:
    measure: Measure
    divisor: Divisor
    cut: float

    def describe(self) -> str:
        cut = f"{2**self.cut:,.3g}" if self.divisor.phrase else f"{2**self.cut - 1:,.0f}"
        cut = cut if self.measure.is_logarithmic else f"{self.cut:,.4g}"
        return f"Popular means {self.measure.name}{self.divisor.phrase} above {cut}."

    def labelled(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Adds `y` and `label` to rows that have `value` and `offset`."""
        outcome = pl.col("value") - pl.col("offset")
        return frame.with_columns(y=outcome, label=outcome > self.cut)

    def stored(self) -> dict[str, Any]:
        return {"measure": self.measure.key, "divisor": self.divisor.key, "column": self.measure.name, "cut": self.cut}

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> "Target":
        return cls(measure_of(values["measure"], values["column"]), DIVISORS[values["divisor"]], values["cut"])


def choose_divisor(frame: pl.DataFrame, measure: Measure, settings: TargetSettings, *, one_channel: bool) -> Divisor:
    default = measure.default_divisor(frame, one_channel=one_channel)
    if default.compares_arms:
        return default
    return DIVISORS["none"] if settings.threshold is not None else DIVISORS.get(settings.divisor, default)


def choose_cut(training_outcomes: pl.Series, measure: Measure, settings: TargetSettings) -> float:
    if settings.threshold is not None:
        return measure.cut_at(settings.threshold)
    return training_outcomes.quantile(settings.quantile, "linear") or 0.0
