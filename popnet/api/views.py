"""views: a table of views and bytes from server logs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from popnet.catalog.logs import DEFAULT_PATTERN, count_views, popularity_bands
from popnet.reports.tables import check_table_path, write_table


def views(logs: str | Path | Sequence[str | Path], out: str | Path, *, pattern: str | None = None) -> dict[str, Any]:
    """`pattern` is a regular expression over a request's path, whose first group is the video's id."""
    paths = [Path(log).expanduser() for log in ([logs] if isinstance(logs, str | Path) else logs)]
    check_table_path(Path(out), paths)
    counted = count_views(paths, pattern or DEFAULT_PATTERN)
    write_table(counted.videos, Path(out))
    totals = {"videos": counted.videos.height, **counted.videos.select("views", "bytes").sum().row(0, named=True)}
    tallies = {"lines": counted.lines, "unreadable_lines": counted.unreadable, "failed_requests": counted.failed}
    return totals | tallies | {"bands": popularity_bands(counted.videos)}
