"""The verbs that need no model: check, extract and cache."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from popnet.console import note
from popnet.data import TableSource
from popnet.errors import PopnetError
from popnet.media.workers import Workers
from popnet.results import CacheContents, Check, Extracted
from popnet.settings import Settings, compose_settings

if TYPE_CHECKING:
    from popnet.data.catalogue import Selection
    from popnet.data.table import Table
    from popnet.inputs.collection import Inputs


def read_for(tables: TableSource, settings: Settings, options: dict[str, Any], inputs: "Inputs") -> "Table":
    """Reads with the inputs' columns and, if the target has a column of its own, with that as the outcome."""
    from popnet.data.table import TableOptions, read_table

    outcome = {"outcome": settings.target.column} if settings.target.column else {}
    given = TableOptions(**options)
    return read_table(tables, replace(given, columns={**given.columns, **outcome}), inputs=inputs.table_columns)


def extract_usable(inputs: "Inputs", rows: "Selection") -> None:
    """Reads the files of these inputs and forgets any other. Rows whose files fail are skipped."""
    import polars as pl

    from popnet.data.audit import MOST_FAILURES

    result = inputs.extract(inputs.without_other_files(rows.frame))
    files = [column.name for column in inputs.table_columns if column.is_file]
    with_media = result.frame.select(pl.coalesce(files).count()).item()
    if len(result.failed) > MOST_FAILURES * with_media:
        raise PopnetError(
            f"The media of {len(result.failed):,} of {with_media:,} videos cannot be read, which is over "
            f"{MOST_FAILURES:.0%}; the first is {result.failed[0]['reason']}. popnet check --deep lists them all."
        )
    rows.frame = result.frame
    rows.skip(pl.col("media_error").is_not_null(), pl.col("media_error"))
    if result.failed:
        rows.notes.append(f"{len(result.failed):,} videos were left out because their media could not be read.")


def check(table: TableSource, *, deep: bool = False, overrides: Sequence[str] = (), **options: Any) -> Check:
    """What was read, what was skipped and why. Only `deep` opens the media."""
    from popnet.api.own_columns import with_own_columns
    from popnet.data.audit import audit
    from popnet.data.catalogue import build_catalogue
    from popnet.inputs.collection import Inputs

    settings = with_own_columns(compose_settings(overrides), table, options)
    read = read_for(table, settings, options, inputs := Inputs.of(settings))
    if not deep:
        return audit(read, build_catalogue(read, settings))
    opened = inputs.inspect(read.frame)
    read = replace(read, frame=opened.frame)
    return {**audit(read, build_catalogue(read, settings)), "unreadable_media": opened.failed}


def extract(table: TableSource, *, overrides: Sequence[str] = (), **options: Any) -> Extracted:
    """Fills the feature cache for every video and thumbnail of the table."""
    settings = compose_settings(overrides)
    workers = Workers(settings.features.workers, settings.features.timeout)
    workers.start()
    from popnet.inputs.collection import Inputs

    read = read_for(table, settings, options, inputs := Inputs.of(settings, workers))
    if not any(read.frame[column.name].count() for column in inputs.columns if column.is_file):
        note(f"{read.name} names no video or thumbnail files. Add --column video=NAME, or --media DIR.")
    result = inputs.extract(read.frame)
    return {"extracted": result.extracted, "cached": result.cached, "failed": result.failed}


def cache(*, prune: bool = False, unused_days: float = 0) -> CacheContents:
    """Describes the feature cache, after deleting, if asked, what has gone unused for so many days."""
    from popnet.encoders.cache import describe_cache, prune_cache
    from popnet.encoders.folders import cache_folder

    if unused_days < 0:
        raise PopnetError(f"--unused-days is {unused_days:g}, but must be 0 or more.")
    freed = sum(entry["bytes"] for entry in prune_cache(unused_days)) if prune else 0
    entries = describe_cache()
    return {
        "folder": str(cache_folder()),
        "bytes": sum(entry["bytes"] for entry in entries),
        "freed_bytes": freed,
        "entries": entries,
    }
