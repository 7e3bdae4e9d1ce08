"""Train, val and test rows. Rows of one group never part."""

import itertools
from datetime import timedelta

import numpy as np
import polars as pl

from popnet.data.table import has
from popnet.errors import PopnetError
from popnet.settings import SplitSettings

SPLITS = ("train", "val", "test")
# The split is the same for every seed, so that runs are compared on the same rows.
_SHUFFLE_SEED = 0
_LARGEST_GAP = 0.25
_FOLDS, _FIRST_FITTED = 4, 0.4  # of a small table; its share that a rolling validation never tests
_PLACED_BY = ("group", "channel", "published")

Span = tuple[float, float]  # of `group_position`
NO_TEST: Span = (1, 1)


def split_kind(frame: pl.DataFrame, settings: SplitSettings) -> str:
    if has(frame, "split"):
        return "given"
    if settings.by == "given":
        raise PopnetError("split.by=given needs a split column. Use split=auto.")
    if settings.by == "time" and not has(frame, "published"):
        raise PopnetError("split=time needs dates. Name their column with --column published=NAME.")
    if settings.by == "channel" and frame["channel"].drop_nulls().n_unique() < 3:
        raise PopnetError("split=channel needs at least three channels. Use split=time or split=random.")
    return settings.by.replace("auto", "time" if has(frame, "published") else "random")


def group_position(frame: pl.DataFrame, kind: str) -> np.ndarray:
    """Where each row's group stands between 0 and 1: oldest first for a split by time, otherwise shuffled."""
    names = frame.select(
        pl.coalesce("channel", "\x1e" + pl.col("group").cast(pl.String)) if kind == "channel" else "group"
    ).to_series()
    group = names.rank("dense").to_numpy().astype(np.intp) - 1
    sizes = np.bincount(group)
    if kind == "time":
        first = np.full(len(sizes), np.iinfo(np.int64).max)
        np.minimum.at(first, group, frame["published"].dt.epoch("s").to_numpy())
        order = np.argsort(first, kind="stable")
    else:
        order = np.random.default_rng(_SHUFFLE_SEED).permutation(len(sizes))
    middle = np.empty(len(sizes))
    middle[order] = sizes[order].cumsum() - sizes[order] / 2
    return middle[group] / max(1, len(group))


def fold_spans(kind: str) -> list[Span]:
    """Where each fold of a cross-validation has its test rows."""
    return list(itertools.pairwise(np.linspace(_FIRST_FITTED if kind == "time" else 0, 1, _FOLDS + 1).tolist()))


def assign_splits(
    frame: pl.DataFrame, kind: str, settings: SplitSettings, min_age_days: float, tested: Span | None = None
) -> pl.DataFrame:
    """Fills `split`. A split by time also has a `gap`: rows that were not mature when the test rows began, or that
    came after them. `tested` places the test rows otherwise than at the end."""
    if kind != "given":
        position, (first, last) = group_position(frame, kind), tested or (1 - settings.test, 1)
        later = "gap" if kind == "time" else "train"
        names = pl.Series(["train", "test", later]).gather(np.searchsorted([first, last], position))
        frame = frame.with_columns(split=names)
    if kind == "time":
        tests_begin = pl.col("published").filter(pl.col("split") == "test").min()
        unripe = (pl.col("split") == "train") & (pl.col("published") + timedelta(days=min_age_days) > tests_begin)
        if frame.select(unripe.sum()).item() <= _LARGEST_GAP * frame.height:
            frame = frame.with_columns(split=pl.when(unripe).then(pl.lit("gap")).otherwise("split"))
    if (frame["split"] == "val").any():
        return frame
    training = (frame["split"] == "train").arg_true()
    is_val = group_position(
        frame.select(pl.selectors.by_name(_PLACED_BY, require_all=False))[training], kind
    ) > 1 - settings.val / (1 - settings.test)
    return frame.with_columns(frame["split"].clone().scatter(training.filter(pl.Series(is_val)), "val"))


def part_duplicates(frame: pl.DataFrame, kind: str) -> pl.DataFrame:
    """A repost in another channel, or a headline in another A/B test, cannot follow its duplicate into a made split.
    The copy that is held out furthest stays, and the others become `gap`."""
    if kind == "given" or (kind != "channel" and not has(frame, "test")):
        return frame
    order = pl.col("split").replace_strict({"gap": 0} | {name: rank for rank, name in enumerate(SPLITS, 1)})
    crosses = frame.select(order < order.max().over("key")).to_series()
    # Where most headlines recur, they are a vocabulary and not copies.
    if kind != "channel" and crosses.sum() > _LARGEST_GAP * frame.height:
        return frame
    return frame.with_columns(split=pl.when(crosses).then(pl.lit("gap")).otherwise("split"))
