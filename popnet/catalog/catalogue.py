"""From a table to the rows that can be learned from, with their outcomes and splits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from popnet.catalog import targets
from popnet.catalog.exports import INPUT_COLUMNS
from popnet.catalog.history import USUAL_AT_LEAST, History
from popnet.catalog.identity import superseded, with_keys
from popnet.catalog.splits import SPLITS, assign_splits, part_duplicates, split_kind
from popnet.catalog.table import Table, has
from popnet.catalog.targets import Target
from popnet.settings import Settings

ONE_CHANNEL = ""  # the channel of every row in a table that names none
_DATED_SHARE = 0.8


@dataclass
class Selection:
    """Rows being narrowed down, with the reason for each one that goes."""

    frame: pl.DataFrame
    skipped: pl.DataFrame
    notes: list[str] = field(default_factory=list)

    def skip(self, unusable: pl.Expr | pl.Series, reason: str | pl.Expr) -> None:
        mask = self.frame.with_columns(unusable=unusable)["unusable"].fill_null(False)
        if mask.any():
            text = pl.lit(reason) if isinstance(reason, str) else reason
            self.skipped = pl.concat([self.skipped, self.frame.filter(mask).select("table", "row", reason=text)])
            self.frame = self.frame.filter(~mask)


@dataclass(frozen=True)
class Catalogue:
    """`frame` adds `key`, `group`, `age`, `value`, `offset`, `y`, `label` and `split` to the table's columns,
    and each row's `position` in `mature`."""

    frame: pl.DataFrame
    mature: pl.DataFrame  # also holds each channel's first videos, which have no usual to be measured against
    target: Target
    split_kind: str
    skipped: pl.DataFrame
    notes: list[str]
    videos: int  # usable ones, before the age rule
    views: int
    too_young: int

    def rows(self, *splits: str) -> np.ndarray:
        return self.frame["split"].is_in(splits).arg_true().to_numpy().astype(np.intp)


def cell_problem(measure: str) -> pl.Expr:
    """The first unreadable cell of each row, among the columns that learning needs."""
    columns = [name for name in (*targets.NEEDED[measure], "followers", "published", "collected") if name != "test"]
    return pl.coalesce(f"{name}_problem" for name in columns)


def measured_rows(table: Table, measure: str) -> Selection:
    """The latest observation of each video that has an outcome and an input."""
    rows = Selection(table.frame, table.skipped, list(table.notes))
    rows.skip(cell_problem(measure).is_not_null(), cell_problem(measure))
    for column in targets.NEEDED[measure]:
        rows.skip(
            pl.col(column).is_null(), f"no {table.columns.get(column, column) if column == 'outcome' else column}"
        )
        if column not in ("test", "outcome"):
            rows.skip(pl.col(column) < 0, f"negative {column}")
    if measure == "clicks":
        rows.skip((pl.col("impressions") == 0) | (pl.col("clicks") > pl.col("impressions")), "too few impressions")
    rows.skip(superseded(rows.frame), "a repeat of the same id; the latest observation is used")
    rows.frame = rows.frame.with_columns(value=targets.value_of(measure))
    return rows


def age_in_days(collected: pl.Expr) -> pl.Expr:
    return ((collected - pl.col("published")).dt.total_seconds() / 86_400).clip(lower_bound=0)


def age_at_collection() -> pl.Expr:
    """Without `collected`, the table's newest video stands in."""
    return age_in_days(pl.col("collected").fill_null(pl.col("published").max()))


def add_ages(rows: Selection) -> None:
    """Adds `age`. Either all rows that remain are dated, or none is."""
    count, dated = rows.frame.height, rows.frame["published"].count()
    if 0 < dated < _DATED_SHARE * count:
        rows.notes.append(f"Only {dated:,} of {count:,} videos have a publication date, so dates are not used.")
        rows.frame = rows.frame.with_columns(published=pl.lit(None, pl.Datetime("us")))
    elif dated:
        rows.skip(pl.col("published").is_null(), "no publication date")
    rows.frame = rows.frame.with_columns(age=age_at_collection())


def skip_young(rows: Selection, min_age_days: float) -> int:
    """Returns how many went."""
    count = rows.frame.height
    rows.skip(age_at_collection() < min_age_days, f"under {min_age_days:g} days old")
    return count - rows.frame.height


def build_catalogue(
    table: Table, settings: Settings, read_media: Callable[[Selection], None] | None = None
) -> Catalogue:
    """Works on a table of any size; whether there is enough to train on is for the caller to judge.

    `read_media` sees the usable rows before they are split. It may add the files' keys, and skip rows.
    """
    measure = settings.target.measure
    rows = measured_rows(table, measure)
    if any(has(rows.frame, name) for name in INPUT_COLUMNS):
        rows.skip(pl.all_horizontal(pl.col(INPUT_COLUMNS).is_null()), "no headline, video or thumbnail")
    if has(rows.frame, "split"):
        rows.skip(~pl.col("split").fill_null("").is_in(SPLITS), "split is not train, val or test")
    one_channel = "channel" not in table.ignored and has(rows.frame, "published")
    divisor = targets.choose_divisor(rows.frame, settings.target, one_channel=one_channel)
    if divisor == "followers":
        rows.skip(pl.col("followers").fill_null(0) <= 0, "no followers")
    if divisor == "test":
        rows.skip(pl.col("test").is_unique(), "the only arm of its test")
    videos, views = rows.frame.height, int(rows.frame["views"].sum())
    add_ages(rows)
    too_young = int((rows.frame["age"] < settings.min_age_days).sum())
    if too_young > rows.frame.height / 2:
        rows.notes.append(f"Over half of the videos are under {settings.min_age_days:g} days old, so all are kept.")
    else:
        skip_young(rows, settings.min_age_days)
    if read_media:
        read_media(rows)

    frame = rows.frame if has(rows.frame, "channel") else rows.frame.with_columns(channel=pl.lit(ONE_CHANNEL))
    frame = frame.with_columns(pl.col("format").fill_null("long"), arms_test(divisor))
    frame = with_keys(frame).with_columns(group=pl.col("test" if divisor == "test" else "key").rank("dense"))
    kind = split_kind(frame, settings.split)
    frame = part_duplicates(assign_splits(frame, kind, settings.split, settings.min_age_days), kind)
    rows.frame = mature = frame.with_row_index("position")
    offset = _offsets(mature, divisor, settings.min_age_days)
    if divisor == "usual" and settings.target.divisor == "auto" and offset.null_count() > mature.height / 2:
        rows.notes.append("Most videos have too few mature predecessors for a usual, so raw views are predicted.")
        divisor, offset = "none", _offsets(mature, "none", settings.min_age_days)
    rows.frame = mature.with_columns(offset=offset)
    rows.skip(pl.col("offset").is_null(), f"fewer than {USUAL_AT_LEAST} other videos to take the channel's usual from")

    target = Target(measure, divisor, settings.target.column, 0.0)
    training = with_labels(rows.frame, target).select("split", "y").filter(split="train")
    target = replace(target, cut=targets.choose_cut(training["y"], settings.target))
    frame = with_labels(rows.frame, target)
    return Catalogue(
        frame, mature, target, kind, rows.skipped.sort("table", "row"), rows.notes, videos, views, too_young
    )


def arms_test(divisor: str) -> pl.Expr:
    """`test`, which is empty unless rows are arms of A/B tests: a column of that name may mean anything."""
    return pl.when(pl.lit(divisor == "test")).then("test").alias("test")


def with_labels(frame: pl.DataFrame, target: Target) -> pl.DataFrame:
    outcome = pl.col("value") - pl.col("offset")
    return frame.with_columns(y=outcome, label=outcome > target.cut)


def offsets(frame: pl.DataFrame, divisor: str, history: History | None) -> pl.Series:
    """Each row's divisor on the scale of `value`; null where it has none. Only the usual needs `history`."""
    if divisor == "usual" and history is not None:
        return pl.Series(history.usual(frame), nan_to_null=True)
    followers = pl.when(pl.col("followers") > 0).then(pl.col("followers").log(2))
    offset = {"followers": followers, "test": pl.col("value").mean().over("test")}.get(divisor, pl.lit(0.0))
    return frame.with_columns(offset=offset)["offset"]


def _offsets(frame: pl.DataFrame, divisor: str, min_age_days: float) -> pl.Series:
    if divisor != "usual":
        return offsets(frame, divisor, None)
    frame = frame.select("channel", "format", "published", "value", "key", "test", "split")
    if not has(frame, "published"):
        return offsets(frame, divisor, History(frame.filter(split="train"), min_age_days))
    # Test rows roll forward through each other, but must not reach the outcomes that are trained on.
    is_test = frame["split"] == "test"
    fitted = offsets(frame, divisor, History(frame.filter(~is_test), min_age_days))
    return fitted.scatter(is_test.arg_true(), offsets(frame.filter(is_test), divisor, History(frame, min_age_days)))
