"""Shorts and long videos, where only their length tells them apart."""

from datetime import datetime

import polars as pl

_SHORT, _LONGEST_SHORT = 60, 180  # seconds; between them only a hashtag tells
_FIRST_SHORTS = datetime(2020, 9, 1)
_LEAST_VIDEOS, _LEAST_SHARE = 3, 0.1


def _seconds() -> pl.Expr:
    return pl.col("duration").cast(pl.Float64, strict=False)


def format_by_length() -> pl.Expr:
    """Null without a duration."""
    is_tagged = pl.col("headline").str.contains(r"(?i)#shorts?\b").fill_null(False)
    is_short = (_seconds() <= _SHORT) | ((_seconds() <= _LONGEST_SHORT) & is_tagged)
    is_short &= (pl.col("published") >= _FIRST_SHORTS).fill_null(True)
    return pl.when(_seconds().is_not_null()).then(pl.when(is_short).then(pl.lit("short")).otherwise(pl.lit("long")))


def formats_of(frame: pl.DataFrame) -> pl.Series:
    """Where a row names none, length counts only in a table with both kinds, and not in one of TikTok's, say."""
    if frame["duration"].count():
        shorts, longs = frame.select(
            short=(format_by_length() == "short").sum(), long=(_seconds() > _LONGEST_SHORT).sum()
        ).row(0)
        if shorts >= _LEAST_VIDEOS and longs >= max(_LEAST_VIDEOS, _LEAST_SHARE * frame.height):
            frame = frame.select(pl.col("format").fill_null(format_by_length()))
    return frame["format"].fill_null("long")
