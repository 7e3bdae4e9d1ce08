"""thumbnails, without a run."""

from collections.abc import Sequence
from pathlib import Path

from popnet.media.workers import Workers
from popnet.reports.notebook import Picks
from popnet.results import PickedThumbnail

_TIMEOUT = 60  # seconds for one part of a file


def thumbnails(
    source: str | Path | Sequence[str | Path],
    *,
    out: str | Path,
    top: int | None = None,
    window: tuple[float, float] | None = None,
    aspect: str | None = None,
) -> list[PickedThumbnail]:
    """As `Run.thumbnails`, by craft and variety alone."""
    workers = Workers(None, _TIMEOUT)
    workers.start()
    from popnet.advice.request import Request, source_files
    from popnet.advice.thumbnails import Picker

    return Picks(Picker(Request(source_files(source), top, window, aspect), workers).write(out))
