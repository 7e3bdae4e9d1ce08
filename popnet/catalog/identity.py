"""Which rows are the same video."""

import polars as pl

from popnet.catalog.table import has

_PLACEHOLDER_ROWS = 20


def with_keys(frame: pl.DataFrame) -> pl.DataFrame:
    """Adds `key`, which duplicates share: their media or, having none, their channel and headline.

    Media is compared by `video_key` and `thumbnail_key` where the files were read, otherwise by path.
    """
    files = [pl.col(f"{name}_key" if f"{name}_key" in frame.columns else name) for name in ("video", "thumbnail")]
    media = pl.concat_str(files, separator="\x1f", ignore_nulls=True)
    words = pl.concat_str(pl.col("channel").fill_null(""), pl.col("headline").str.to_lowercase(), separator="\x1f")
    key = pl.coalesce(words, "\x1e" + pl.col("id"))
    if has(frame, "video") or has(frame, "thumbnail"):
        # A file that many rows share is a placeholder, and says nothing of which video this is.
        key = pl.when((media != "") & (pl.len().over(media) <= _PLACEHOLDER_ROWS)).then(media).otherwise(key)
    return frame.with_columns(key=key)


def superseded(frame: pl.DataFrame) -> pl.Series:
    """True for each observation of an id but its latest: the last collected or, undated, the most viewed."""
    repeated = (
        frame.select("given_id", "collected", "views", "impressions")
        .with_row_index("position")
        .filter(pl.col("given_id").is_duplicated() & pl.col("given_id").is_not_null())
    )
    older = repeated.sort("collected", "views", "impressions", "position").filter(
        ~pl.col("given_id").is_last_distinct()
    )
    return pl.repeat(False, frame.height, eager=True).scatter(older["position"], True)
