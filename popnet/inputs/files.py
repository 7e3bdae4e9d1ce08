"""Has the files that a table names read, each distinct one once. Training and prediction both come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from popnet.errors import MediaError
from popnet.inputs.protocol import Column, Outcomes
from popnet.launch import shared
from popnet.media.files import content_keys
from popnet.results import Failure

Reader = Callable[[dict[str, str]], Outcomes]  # gets one path for each content key


@dataclass
class Extraction:
    """`frame` gains each file column's key, and `media_error` for rows with a file that failed."""

    frame: pl.DataFrame
    extracted: int = 0
    cached: int = 0
    failed: list[Failure] = field(default_factory=list)


def _read_column(result: Extraction, column: Column, read: Reader) -> None:
    """Under a launcher the ranks share the files, and each ends with the whole result."""
    found = shared(dict.fromkeys(result.frame[column.name].drop_nulls()), content_keys)
    paths = {key: path for path, key in found.items() if isinstance(key, str)}
    outcomes = shared(paths, lambda own: dict(read(own))) if paths else {}
    found = {path: (outcomes.get(key) or key) if isinstance(key, str) else key for path, key in found.items()}
    keys = {path: key for path, key in found.items() if not isinstance(key, MediaError)}
    reasons = {path: f"{path}: {error}" for path, error in found.items() if path not in keys}
    cells = pl.col(column.name)
    result.frame = result.frame.with_columns(
        cells.replace_strict(keys, default=None, return_dtype=pl.String).alias(column.key),
        pl.col("media_error").fill_null(cells.replace_strict(reasons, default=None, return_dtype=pl.String)),
    )
    extracted = sum(error is None for error in outcomes.values())
    result.extracted += extracted
    result.cached += result.frame[column.key].count() - extracted


def read_files(
    frame: pl.DataFrame,
    columns: Sequence[Column],
    readers: Sequence[tuple[Column, Reader]],
    complete: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> Extraction:
    """`columns` are all that could name files. A file that fails is reported, and is tried again next time."""
    added = dict.fromkeys(("media_error", *(column.key for column in columns)), pl.lit(None, pl.String))
    result = Extraction(frame.with_columns(**added))
    for column, read in readers:
        if frame[column.name].count():
            _read_column(result, column, read)
    if complete:
        result.frame = complete(result.frame)
    failures = result.frame.select("id", "media_error").drop_nulls("media_error")
    result.failed = [Failure(id=name, reason=reason) for name, reason in failures.iter_rows()]
    return result
