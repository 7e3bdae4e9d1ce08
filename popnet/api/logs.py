"""views: a table of views and bytes from server logs."""

from collections.abc import Sequence
from pathlib import Path

from popnet.data.logs import count_views, popularity_bands
from popnet.reports.tables import TableFile
from popnet.results import LogCounts


def views(logs: str | Path | Sequence[str | Path], out: str | Path, *, pattern: str | None = None) -> LogCounts:
    """`pattern` is a regular expression over a request's path, whose first group is the video's id."""
    paths = [Path(log).expanduser() for log in ([logs] if isinstance(logs, str | Path) else logs)]
    file = TableFile(out, "views", paths)
    counted = count_views(paths, pattern)
    file.write(counted.videos)
    return LogCounts(
        videos=counted.videos.height,
        views=int(counted.videos["views"].sum()),
        bytes=int(counted.videos["bytes"].sum()),
        lines=counted.lines,
        unreadable_lines=counted.unreadable,
        failed_requests=counted.failed,
        bands=popularity_bands(counted.videos),
    )
