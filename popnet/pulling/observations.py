"""The table that `pull` keeps: each export's rows, under popnet's own names and with the day that they were counted."""

from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import polars as pl

from popnet.data.columns import map_columns, picture_link_column
from popnet.data.ids import stand_in_ids, unguarded
from popnet.data.table import DATES, NUMBERS, Table
from popnet.outputs import short_name

ADDRESS, EXPORT = "pulled_from", "pulled_export"
_YOUTUBE_ID = r"^[A-Za-z0-9_-]{11}$"
_YOUTUBE_PICTURE = r"^https?://(?:i\d?\.ytimg\.com|img\.youtube\.com)/vi(?:_webp)?/([\w-]{11})/"
YOUTUBE = "https://i.ytimg.com/vi/{id}/hqdefault.jpg"  # the largest size that every video has


def _set_apart(cells: pl.DataFrame, names: set[str]) -> pl.DataFrame:
    return cells.rename({name: f"{name} (as exported)" for name in names}, strict=False)


def _other_cells(table: Table) -> pl.DataFrame:
    """By `table` and `row`: the columns that popnet has no name for, and the ADDRESS of a picture."""
    parts = []
    for sheet, columns in table.sheets:
        links = picture_link_column(sheet.cells.drop(table.ignored, strict=False))
        others = sheet.cells.drop(*columns.values(), *table.ignored, links or "", strict=False)
        # Beside popnet's names, one such as Studio's Subscribers would be taken for what it is not.
        taken = {*map_columns(others, sheet.name, {}, (), table.inputs).values(), "table", "row", ADDRESS, EXPORT}
        others = _set_apart(others, taken)
        address = sheet.cells[links] if links else pl.lit(None, pl.String)
        parts.append(
            sheet.rows.to_frame("row").hstack(others).with_columns(table=pl.lit(sheet.name), **{ADDRESS: address})
        )
    return pl.concat(parts, how="diagonal").unique(["table", "row"], maintain_order=True)


def _addresses(frame: pl.DataFrame, template: str | None) -> pl.Series:
    """A table's own address of a YouTube picture is often that of the smallest size."""
    given = frame[ADDRESS]
    is_youtube = (frame["id"].str.contains(_YOUTUBE_ID) & frame["id"].str.contains(r"\D")).fill_null(False)
    ids = frame["id"] if template else frame["id"].set(~is_youtube | (2 * is_youtube.sum() < frame.height), None)
    ids = given.str.extract(_YOUTUBE_PICTURE).fill_null(ids.set(given.is_not_null(), None))
    made = [each and (template or YOUTUBE).replace("{id}", quote(each, safe="")) for each in ids]
    return pl.Series(ADDRESS, made, pl.String).fill_null(given)


def observed(table: Table, collected: datetime, template: str | None) -> pl.DataFrame:
    """All as text. `collected` is for rows that have no date of their own."""
    frame, names = table.frame, [column.name for column in table.inputs]
    has_ids = frame["channel_name"].count() > 0
    own = frame.select(
        "table",
        "row",
        *names,
        "format",
        "split",
        "test",
        *(pl.col(name).cast(pl.String).str.strip_suffix(".0") for name in NUMBERS),
        *(pl.col(name).dt.to_string("%F %T") for name in DATES),
        id=pl.coalesce("given_id", stand_in_ids(frame)),
        channel_id=pl.when(has_ids).then("channel"),
        channel="channel_name" if has_ids else "channel",
    )
    others = _set_apart(_other_cells(table), set(own.columns) - {"table", "row"})
    rows = own.join(others, ["table", "row"], "left", maintain_order="left").drop("table", "row")
    rows = rows.with_columns(pl.col("id").fill_null(pl.col(ADDRESS).map_elements(short_name, pl.String)))
    export = short_name(rows.write_csv())
    latest = max(collected, frame.select(pl.col("published").filter(pl.col("views") > 0).max()).item() or collected)
    rows = rows.with_columns(
        _addresses(rows, template), pl.col("collected").fill_null(f"{latest:%F %T}"), **{EXPORT: pl.lit(export)}
    )
    return rows.select("id", pl.exclude("id"))


def with_earlier(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """An export that was pulled before adds nothing, and keeps its date."""
    if not path.is_file() or not path.stat().st_size:
        return rows
    earlier = pl.read_csv(path, infer_schema=False, glob=False)
    earlier = pl.DataFrame([unguarded(column) for column in earlier])
    return pl.concat([rows.clear(), earlier, rows.filter(rows[EXPORT][0] not in earlier[EXPORT])], how="diagonal")
