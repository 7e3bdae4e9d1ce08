"""Runs of earlier formats, brought up to date in memory. Their files are never changed."""

from typing import Any

import polars as pl

from popnet.errors import PopnetError
from popnet.predictor.files import RunFiles

_FILE_KEYS = r"^([0-9a-f]{32})(?:\x1f([0-9a-f]{32}))?$"


def from_format_1(record: dict[str, Any], known: pl.DataFrame, files: RunFiles) -> tuple[dict[str, Any], pl.DataFrame]:
    """It keeps its scores. Its range's coverage is in metrics.json alone, and its `key` holds those of the files."""
    try:
        coverage = files.json("metrics.json")["range_coverage"]
    except PopnetError:  # no score needs the figures
        coverage = None
    first, second = (pl.col("key").str.extract(_FILE_KEYS, group) for group in (1, 2))
    has_video = pl.col("video").is_not_null()
    known = known.with_columns(
        video_key=pl.when(has_video).then(first), thumbnail_key=pl.when(has_video).then(second).otherwise(first)
    )
    model = record["model"] | {"silenced": [], "starts_from_usual": False}
    return record | {"facts": record["facts"] | {"range_coverage": coverage}, "model": model}, known
