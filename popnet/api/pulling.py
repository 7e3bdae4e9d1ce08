"""pull: from an export to a table with pictures."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from popnet.console import note
from popnet.data import TableSource, each_table
from popnet.data.audit import skip_summary, unreadable_cells
from popnet.data.table import TableOptions, read_table
from popnet.data.targets import measure_of
from popnet.errors import PopnetError
from popnet.outputs import Outputs, input_files
from popnet.pulling.fetcher import Fetcher
from popnet.pulling.observations import ADDRESS, observed, with_earlier
from popnet.pulling.pictures import PLACEHOLDER, Pictures
from popnet.reports.tables import write_table
from popnet.results import Failure, Pulled

TABLE, PICTURES = "videos.csv", "thumbnails"


def _counted_at(sources: list[TableSource], given: str | datetime | None) -> datetime:
    """An export is counted when it is made, which its file's date tells best."""
    if given is not None:
        try:
            return datetime.fromisoformat(str(given)).replace(tzinfo=None)
        except ValueError as error:
            raise PopnetError(f"--collected is {given}, but must be a date, as 2024-03-15.") from error
    times = [Path(each).expanduser().stat().st_mtime for each in sources if isinstance(each, str | Path)]
    return (datetime.fromtimestamp(max(times), UTC) if times else datetime.now(UTC)).replace(tzinfo=None)


def _write(rows: pl.DataFrame, pictures: Pictures, outputs: Outputs) -> tuple[pl.DataFrame, set[str]]:
    """With the pictures that there are by now. Returns the rows, and the videos whose picture is a placeholder."""
    videos = rows["id"].drop_nulls().unique().to_list()
    placeholders = pictures.placeholders(videos)
    files = {
        each: f"{PICTURES}/{path.name}" for each in videos if (path := pictures.get(each)) and each not in placeholders
    }
    own = pl.when(~pl.col("thumbnail").str.starts_with(f"{PICTURES}/")).then("thumbnail")
    rows = rows.with_columns(
        thumbnail=own.fill_null(pl.col("id").replace_strict(files, default=None, return_dtype=pl.String))
    )
    with outputs.drafting() as drafts:
        write_table(rows.select(column for column in rows if column.count()), drafts / TABLE)
    return rows, placeholders


def pull(
    table: TableSource,
    out: str | Path,
    *,
    allow_private: bool = False,
    address: str | None = None,
    collected: str | datetime | None = None,
    timeout: float = 20,
    **options: Any,
) -> Pulled:
    """Fetches the table's thumbnails into `out`, and adds its rows to the table there. `options` are `TableOptions`.

    `address` makes a picture's address from its `{id}`, where the table has none. By default that is YouTube's.
    """
    if not 0 < timeout <= 3600:
        raise PopnetError(f"--timeout is {timeout:g}, but must be over 0 and at most 3,600 seconds.")
    if address is not None and "{id}" not in address:
        raise PopnetError("--address needs {id} in it, as in https://example.com/covers/{id}.jpg.")
    outputs, read = Outputs(out, "pull", input_files(each_table(table))), read_table(table, TableOptions(**options))
    if problem := unreadable_cells(read, measure_of("views")) or (
        read.frame.is_empty() and f"{read.name} has no videos."
    ):
        raise PopnetError(problem)
    for message in (*skip_summary(read.skipped), *read.notes):
        note(message)
    new = observed(read, _counted_at(each_table(table), collected), address)
    if not new[ADDRESS].count() and not new["thumbnail"].count():
        raise PopnetError(
            f"{read.name} has neither addresses of pictures nor YouTube ids. Call such a column thumbnail_url, "
            "or give --address with {id} in it. For files that you have, train takes --media DIR."
        )
    outputs.require_free([TABLE, f"{PICTURES}/.popnet"])
    outputs.folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(outputs.folder / ".popnet-pull.lock", timeout=0):
            pictures = Pictures(outputs.folder / PICTURES)
            # The counts are saved first, since they cannot be had again.
            rows, _ = _write(with_earlier(new, outputs.folder / TABLE), pictures, outputs)
            wanted = (
                pl.concat([rows, new], how="diagonal").filter(pl.col("thumbnail").is_null()).drop_nulls(["id", ADDRESS])
            )
            with closing(Fetcher(timeout, allow_private=allow_private)) as fetcher:
                failed = pictures.fetch(dict(wanted.select("id", ADDRESS).iter_rows()), fetcher)
            rows, placeholders = _write(rows, pictures, outputs)
    except Timeout as error:
        raise PopnetError(f"Another pull is writing to {outputs.folder}. Wait for it to end.") from error
    videos = rows.filter(pl.col("id").is_last_distinct() | pl.col("id").is_null())
    reasons = failed | dict.fromkeys(placeholders, PLACEHOLDER)
    lacking = videos.filter(pl.col("thumbnail").is_null())["id"].fill_null("")
    return Pulled(
        videos=videos.height,
        thumbnails=videos["thumbnail"].count(),
        failed=[Failure(id=each, reason=reasons.get(each, "it has no address")) for each in lacking],
        table=str(outputs.folder / TABLE),
    )
