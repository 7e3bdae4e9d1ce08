"""Pair accuracy: how often two videos of one channel, or two arms of one test, are put in the right order."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_CLEAR_Z = 1.96


def _count_below(ranks: NDArray[np.int64], before: NDArray[np.int64], limits: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of `ranks[:before]` are under `limit`, for each pair of those. A prefix is a sum of blocks whose
    sizes are powers of two, so this takes n log² n where comparing every pair would take n²."""
    span, counts = len(ranks) + 2, np.zeros(limits.shape, np.int64)
    for bit in range(len(ranks).bit_length()):
        blocks = np.sort((np.arange(len(ranks)) >> bit) * span + ranks)
        asked = np.flatnonzero(before >> bit & 1)
        block = (before[asked] >> bit) - 1
        counts[:, asked] += np.searchsorted(blocks, block * span + limits[:, asked]) - (block << bit)
    return counts


def _beaten(groups: NDArray[np.int64], outcomes: Floats, scores: Floats, gap: float) -> tuple[Floats, Floats]:
    """For each video, how many of its group did worse by `gap`, and how many of those also score lower."""
    order, levels = np.lexsort((outcomes, groups)), np.unique(outcomes)
    keys = (groups * (len(levels) + 1) + np.searchsorted(levels, outcomes))[order]
    start = np.searchsorted(keys, groups * (len(levels) + 1))
    before = np.searchsorted(keys, groups * (len(levels) + 1) + np.searchsorted(levels, outcomes - gap, "right"))
    ranks = np.unique(groups * len(scores) + np.unique(scores, return_inverse=True)[1], return_inverse=True)[1]
    lower, not_higher = _count_below(ranks[order], before, np.stack([ranks, ranks + 1]))
    return (before - start).astype(float), (lower + not_higher) / 2 - start


def channel_pairs(groups: NDArray[np.int64], outcomes: Floats, scores: Floats, gap: float) -> tuple[Floats, Floats]:
    """Each video's share of all pairs, and of the right ones (a tie counts half). Their sums' ratio is the accuracy,
    in which a channel weighs as much as its number of videos."""
    pairs, right = np.add(_beaten(groups, outcomes, scores, gap), _beaten(groups, -outcomes, -scores, gap))
    weight = (np.bincount(groups) / np.maximum(np.bincount(groups, pairs), 1))[groups]
    return pairs * weight, right * weight


def pair_count(groups: NDArray[np.int64], outcomes: Floats, gap: float) -> int:
    return int(_beaten(groups, outcomes, outcomes, gap)[0].sum())


def arm_pairs(arms: pl.DataFrame) -> pl.DataFrame:
    """Every ordered pair of a test's arms whose click rates differ: `row`, `other`, whether `row` `won`, and
    whether the difference is `clear` of chance."""
    left = arms.select("test", "clicks", "impressions", rate=pl.col("clicks") / pl.col("impressions")).with_row_index(
        "row"
    )
    pooled = (pl.col("clicks") + pl.col("clicks_2")) / (pl.col("impressions") + pl.col("impressions_2"))
    error = (pooled * (1 - pooled) * (1 / pl.col("impressions") + 1 / pl.col("impressions_2"))).sqrt()
    difference = pl.col("rate") - pl.col("rate_2")
    pairs = left.join(left, "test", suffix="_2", maintain_order="left_right").filter(difference != 0)
    return pairs.select("row", other="row_2", won=difference > 0, clear=difference.abs() > _CLEAR_Z * error)


def listed_pairs(pairs: pl.DataFrame, scores: Floats) -> tuple[Floats, Floats]:
    """As `channel_pairs`, for pairs from `arm_pairs`, each of which weighs the same."""
    row, other = pairs["row"].to_numpy(), pairs["other"].to_numpy()
    right = (1 + np.sign(scores[row] - scores[other]) * np.where(pairs["won"], 1, -1)) / 2
    return np.bincount(row, minlength=len(scores)).astype(float), np.bincount(row, right, len(scores)).astype(float)


def pick_gain(arms: pl.DataFrame, scores: Floats) -> float:
    """How much higher the top-scored arm's click rate is than its test's mean, over all tests."""
    rates = arms.select("test", rate=pl.col("clicks") / pl.col("impressions"), score=scores)
    picked = pl.col("rate").filter(pl.col("score") == pl.col("score").max()).mean()
    tests = rates.group_by("test", maintain_order=True).agg(picked=picked, mean=pl.col("rate").mean())
    return tests.select((pl.col("picked").sum() / pl.col("mean").sum() - 1).fill_nan(0)).item()
