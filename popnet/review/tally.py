"""Predictions against outcomes.

A ledger has a row for each video. Besides the table's columns it has the `score` and `lift` that were given; the
`error`, which is the outcome less the score; the range's ends less the score, `under` and `over`; and `guess`, the
prediction on the scale of `value`.
"""

from typing import cast

import numpy as np
import polars as pl

from popnet.data.targets import Target
from popnet.evaluation.metrics import group_numbers
from popnet.evaluation.pairs import channel_pairs, pair_count
from popnet.predictor.answers import as_views
from popnet.results import Month, Reviewed, Tally

LEDGER = (
    "id", "headline", "channel", "format", "test", "published", "views", "score", "lift", "error", "under", "over",
    "guess",
)  # fmt: skip
IN_RANGE = pl.col("error").is_between("under", "over")


def tally(ledger: pl.DataFrame, target: Target) -> Tally:
    scores, outcomes = ledger["score"].to_numpy().round(6), (ledger["score"] + ledger["error"]).to_numpy()
    rivals = group_numbers(ledger, "test" if target.divisor.compares_arms else "channel")
    gap = target.measure.least_gap(outcomes)
    pairs, right = channel_pairs(rivals, outcomes, scores, gap)
    return Tally(
        count=ledger.height,
        range_coverage=ledger.select(IN_RANGE.mean()).item(),
        bias=ledger.select(pl.col("error").median()).item(),
        pair_accuracy=float(right.sum() / pairs.sum()) if pairs.any() else None,
        pairs=pair_count(rivals, outcomes, gap),
    )


def by_month(ledger: pl.DataFrame, target: Target) -> list[Month]:
    months = ledger.with_columns(month=pl.col("published").dt.to_string("%Y-%m")).drop_nulls("month").sort("month")
    return [Month(month=rows["month"][0], **tally(rows, target)) for rows in months.partition_by("month")]


def listed(ledger: pl.DataFrame, target: Target) -> list[Reviewed]:
    """Newest first."""
    ledger = ledger.sort("published", descending=True, nulls_last=True, maintain_order=True)
    guess = ledger["guess"].to_numpy() if target.measure.is_views else np.full(ledger.height, np.nan)
    rows = ledger.select(
        "id",
        "headline",
        pl.col("published").dt.to_string("%F"),
        pl.col("views").cast(pl.Int64),
        views_at_age=as_views(guess + ledger["error"].to_numpy()),
        predicted=as_views(guess),
        low=as_views(guess + ledger["under"].to_numpy()),
        high=as_views(guess + ledger["over"].to_numpy()),
        error="error",
        in_range=IN_RANGE,
    )
    return cast(list[Reviewed], rows.to_dicts())
