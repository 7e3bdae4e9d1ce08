"""What is independent among videos. Intervals and proofs count these units, not rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_LEAST_UNITS = 20  # that a large, known channel leaves


def with_units(rows: pl.DataFrame, known_channels: pl.Series) -> pl.DataFrame:
    """Adds `unit`, from 0: a row's A/B test, or else its channel.

    Of a channel that the model knows, or the only one, the claim is about that channel's next videos. If it is too
    large to be one unit of many, its units are stretches of time or, without dates, its videos.
    """
    channel, most = pl.col("channel"), rows.height / _LEAST_UNITS
    is_known = channel.is_in(known_channels.unique().implode()) | (channel.n_unique() == 1)
    stretch = (pl.col("first_published").rank("min").over("channel") - 1) // max(1, int(most))
    is_parted = channel.is_null() | (is_known & (pl.len().over("channel") > most))
    part = pl.when(is_parted).then(pl.coalesce(pl.when(channel.is_not_null()).then(stretch.cast(pl.String)), "key"))
    name = pl.coalesce("test", pl.concat_str(channel, part, separator="\x1f", ignore_nulls=True))
    dated = rows.select("test", "channel", "key", first_published=pl.col("published").min().over("key"))
    units = dated.select(name.rank("dense").cast(pl.Int64) - 1)
    return rows.with_columns(unit=units.to_series())


def effective_count(units: NDArray[np.int64]) -> float:
    """How many units of equal size these are worth."""
    return len(units) ** 2 / float((np.bincount(units) ** 2).sum()) if len(units) else 0.0
