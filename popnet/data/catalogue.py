"""From a table to the rows that can be learned from, with their outcomes and splits."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np
import polars as pl

from popnet.data.formats import formats_of
from popnet.data.history import USUAL_AT_LEAST, History, series_name
from popnet.data.identity import superseded, with_keys
from popnet.data.splits import NO_TEST, SPLITS, Span, assign_splits, fold_spans, part_duplicates, split_kind
from popnet.data.table import Table, any_of, has
from popnet.data.targets import DIVISORS, Divisor, Measure, Rules, Target, choose_cut, choose_divisor, measure_of
from popnet.settings import Settings

ONE_CHANNEL = ""  # the channel of every row in a table that names none
_DATED_SHARE = 0.8
_FIRST_VIDEOS, _LEAST_FOLD = 10, 8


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

    def skip_each(self, rules: Rules) -> None:
        for reason, unusable in rules.items():
            self.skip(unusable, reason)


@dataclass(frozen=True)
class Catalogue:
    """`frame` adds `key`, `group`, `age`, `value`, `offset`, `y`, `label` and `split` to the table's columns,
    and each row's `position` in `mature`."""

    frame: pl.DataFrame
    mature: pl.DataFrame  # also holds the videos that have no usual to be measured against
    target: Target
    split_kind: str
    is_small: bool  # it has no test rows, and is judged by `folds_of`
    skipped: pl.DataFrame
    notes: list[str]
    formats: dict[str, int]  # the usable videos of each, before the age rule
    views: int
    too_young: int

    def rows(self, *splits: str) -> np.ndarray:
        return self.frame["split"].is_in(splits).arg_true().to_numpy().astype(np.intp)


def cell_problem(measure: Measure) -> pl.Expr:
    """The first unreadable cell of each row, among the columns that learning needs."""
    columns = [name for name in (*measure.needs, "followers", "published", "collected") if name != "test"]
    return pl.coalesce(f"{name}_problem" for name in columns)


def measured_rows(table: Table, measure: Measure) -> Selection:
    """The latest observation of each video that has an outcome and an input."""
    rows = Selection(table.frame, table.skipped, list(table.notes))
    rows.skip(cell_problem(measure).is_not_null(), cell_problem(measure))
    for column in measure.needs:
        rows.skip(
            pl.col(column).is_null(), f"no {table.columns.get(column, column) if column == 'outcome' else column}"
        )
    rows.skip_each(measure.unusable())
    rows.skip(superseded(rows.frame), "a repeat of the same id; the latest observation is used")
    rows.frame = rows.frame.with_columns(value=measure.value())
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


@dataclass(frozen=True)
class Usable:
    """A table's rows that can be learned from, before their files are read and they are split."""

    rows: Selection
    measure: Measure
    divisor: Divisor
    split_kind: str
    formats: dict[str, int]  # the videos of each, before the age rule
    views: int
    too_young: int


def usable_rows(table: Table, settings: Settings) -> Usable:
    measure = measure_of(settings.target.measure, settings.target.column)
    rows = measured_rows(table, measure)
    if any(has(rows.frame, name) for name in table.content):
        rows.skip(pl.all_horizontal(pl.col(table.content).is_null()), f"no {any_of(table.content)}")
    if has(rows.frame, "split"):
        rows.skip(~pl.col("split").fill_null("").is_in(SPLITS), "split is not train, val or test")
    one_channel = "channel" not in table.ignored and has(rows.frame, "published")
    first, last = rows.frame.select(
        first=pl.col("published").min().dt.date(), last=pl.col("published").max().dt.date()
    ).row(0)
    if first is not None and first == last and rows.frame["published"].count() > 1:
        rows.notes.append(f"Every video is dated {first}, so dates are not used.")
        rows.frame = rows.frame.with_columns(published=pl.lit(None, pl.Datetime("us")))
    divisor = choose_divisor(rows.frame, measure, settings.target, one_channel=one_channel)
    rows.skip_each(divisor.unusable())
    formats, views = dict(sorted(formats_of(rows.frame).value_counts().rows())), int(rows.frame["views"].sum())
    add_ages(rows)
    too_young = int((rows.frame["age"] < settings.min_age_days).sum())
    if too_young > rows.frame.height / 2:
        rows.notes.append(f"Over half of the videos are under {settings.min_age_days:g} days old, so all are kept.")
    else:
        skip_young(rows, settings.min_age_days)
    return Usable(rows, measure, divisor, split_kind(rows.frame, settings.split), formats, views, too_young)


def _with_splits(frame: pl.DataFrame, kind: str, settings: Settings, tested: Span | None) -> pl.DataFrame:
    return part_duplicates(assign_splits(frame, kind, settings.split, settings.min_age_days, tested), kind)


def split_rows(usable: Usable, settings: Settings) -> Catalogue:
    """Works on a table of any size; whether there is enough to train on is for the caller to judge."""
    rows, measure, divisor, kind = usable.rows, usable.measure, usable.divisor, usable.split_kind
    frame = rows.frame if has(rows.frame, "channel") else rows.frame.with_columns(channel=pl.lit(ONE_CHANNEL))
    formats = formats_of(frame)  # again, since lengths may have been read from the files
    if shorts := (formats.filter(frame["format"].is_null()) == "short").sum():
        rows.notes.append(f"{shorts:,} videos count as Shorts by their length, and have a usual of their own.")
    frame = frame.with_columns(formats, divisor.test())
    frame = with_keys(frame).with_columns(group=pl.coalesce("test", "key").rank("dense"))
    # The paper's model keeps its split, and so does fine-tuning, which is too slow to repeat.
    may_cross_validate = kind != "given" and settings.model.baseline and not settings.finetune.inputs
    is_small = may_cross_validate and settings.split.test * frame.height < settings.split.least_test
    mature = _with_splits(frame, kind, settings, NO_TEST if is_small else None).with_row_index("position")
    offset = _offsets(mature, divisor, settings.min_age_days)
    if divisor.is_usual and settings.target.divisor == "auto" and offset.null_count() > mature.height / 2:
        rows.notes.append("Most videos have too few mature predecessors for a usual, so raw views are predicted.")
        divisor = DIVISORS["none"]
        offset = divisor.offsets(mature, None)
    rows.frame = _with_offsets(mature, offset)
    rows.skip(pl.col("offset").is_null(), f"fewer than {USUAL_AT_LEAST} other videos to take the channel's usual from")
    outcomes = rows.frame.select((pl.col("value") - pl.col("offset")).filter(pl.col("split") == "train")).to_series()
    target = Target(measure, divisor, choose_cut(outcomes, measure, settings.target))
    counts, skipped = (usable.formats, usable.views, usable.too_young), rows.skipped.sort("table", "row")
    return Catalogue(target.labelled(rows.frame), mature, target, kind, is_small, skipped, rows.notes, *counts)


def folds_of(catalogue: Catalogue, settings: Settings) -> Iterator[Catalogue]:
    """A small catalogue, split anew for each fold that leaves enough to learn from. The target stays."""
    for span in fold_spans(catalogue.split_kind):
        mature = _with_splits(catalogue.mature, catalogue.split_kind, settings, span)
        frame = _with_offsets(mature, _offsets(mature, catalogue.target.divisor, settings.min_age_days))
        fold = replace(catalogue, frame=catalogue.target.labelled(frame.drop_nulls("offset")), mature=mature)
        if len(fold.rows("train")) >= _LEAST_FOLD and len(fold.rows("val")) and len(fold.rows("test")):
            yield fold


def build_catalogue(table: Table, settings: Settings) -> Catalogue:
    """Without reading any file, so duplicates are told by their paths."""
    return split_rows(usable_rows(table, settings), settings)


def _offsets(frame: pl.DataFrame, divisor: Divisor, min_age_days: float) -> pl.Series:
    if not divisor.is_usual:
        return divisor.offsets(frame, None)
    frame = frame.select("channel", "format", "published", "value", "key", "test", "split")
    if not has(frame, "published"):
        return divisor.offsets(frame, History(frame.filter(split="train"), min_age_days))
    # Test rows roll forward through each other, but must not reach the outcomes that are trained on.
    is_test = frame["split"] == "test"
    fitted = divisor.offsets(frame, History(frame.filter(~is_test), min_age_days))
    return fitted.scatter(is_test.arg_true(), divisor.offsets(frame.filter(is_test), History(frame, min_age_days)))


def _with_offsets(frame: pl.DataFrame, offset: pl.Series) -> pl.DataFrame:
    """A channel's first videos have no predecessors. To be learned from, they take the mean of its other first ones."""
    frame = frame.with_columns(offset=offset)
    if not offset.has_nulls():
        return frame
    is_fitted, series = pl.col("split").is_in(["train", "val"]), series_name()
    place = pl.when(is_fitted).then(pl.col("published").fill_null(datetime.min)).rank("ordinal").over(series)
    is_first = (pl.col("place") <= _FIRST_VIDEOS).fill_null(False)
    own = pl.when(is_first).then("value").otherwise(0)
    others = is_first.sum().over(series) - is_first
    stand_in = pl.when(is_fitted & pl.col("channel").is_not_null() & (others >= USUAL_AT_LEAST)).then(
        (own.sum().over(series) - own) / others
    )
    return frame.with_columns(place=place).with_columns(pl.col("offset").fill_null(stand_in)).drop("place")
