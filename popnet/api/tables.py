"""The verbs that need no model: check, extract and cache."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from popnet.console import note
from popnet.data import TableSource
from popnet.errors import PopnetError
from popnet.media.workers import Workers
from popnet.settings import Settings, compose_settings

if TYPE_CHECKING:
    from popnet.data.table import Table


def read_for(tables: TableSource, settings: Settings, options: dict[str, Any]) -> "Table":
    """Reads with the target's own column, if it has one, as the outcome."""
    from popnet.data.table import TableOptions, read_table

    outcome = {"outcome": settings.target.column} if settings.target.column else {}
    given = TableOptions(**options)
    return read_table(tables, replace(given, columns={**given.columns, **outcome}))


def check(table: TableSource, *, deep: bool = False, overrides: Sequence[str] = (), **options: Any) -> dict[str, Any]:
    """What was read, what was skipped and why. Only `deep` opens the media."""
    from popnet.data.audit import audit
    from popnet.data.catalogue import build_catalogue

    settings = compose_settings(overrides)
    read = read_for(table, settings, options)
    if not deep:
        return audit(read, build_catalogue(read, settings))
    from popnet.encoders.extraction import Extractor

    opened = Extractor(settings).inspect(read.frame)
    read = replace(read, frame=opened.frame)
    return audit(read, build_catalogue(read, settings)) | {"unreadable_media": opened.failed}


def extract(table: TableSource, *, overrides: Sequence[str] = (), **options: Any) -> dict[str, Any]:
    """Fills the feature cache for every video and thumbnail of the table."""
    settings = compose_settings(overrides)
    workers = Workers(settings.features.workers, settings.features.timeout)
    workers.start()
    from popnet.data.table import has
    from popnet.encoders.extraction import Extractor

    read = read_for(table, settings, options)
    if not has(read.frame, "video") and not has(read.frame, "thumbnail"):
        note(f"{read.name} names no video or thumbnail files. Add --column video=NAME, or --media DIR.")
    result = Extractor(settings, workers).extract(read.frame)
    return {"extracted": result.extracted, "cached": result.cached, "failed": result.failed}


def cache(*, prune: bool = False, unused_days: float = 0) -> dict[str, Any]:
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
