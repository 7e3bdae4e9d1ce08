"""A table's dates, read so that they make sense together."""

from datetime import timedelta
from itertools import product

import polars as pl

from popnet.data.dates import ORDERS, AmbiguousDates, parse_dates, yearless

_SLIPS = 0.05  # of rows, that may be wrong under the right reading
_ZONES = timedelta(days=1)
_SCHEDULED = timedelta(days=45)  # how long after its upload a TikTok may go out
_STRAY_GAP, _STRAY_SHARE, _LEAST_FOR_STRAYS = timedelta(days=300), 0.01, 10


def _placed(cells: pl.Series, ids: pl.Series, table: str) -> pl.Series:
    """Dates without a year. A TikTok's id holds the second of its upload, which tells the year."""
    number = pl.when(pl.col("id").str.contains(r"^[67]\d{18}$")).then(pl.col("id").cast(pl.Int64, strict=False))
    frame = yearless(cells).with_columns(id=ids).with_columns(uploaded=pl.from_epoch(number // 2**32, "s"))
    years = (pl.format("{}-{}-{}", pl.col("uploaded").dt.year() + step, "month", "day") for step in (0, 1, -1))
    dates = (each.str.to_datetime("%Y-%m-%d", strict=False, time_unit="us") for each in years)
    near = frame.select(
        pl.coalesce(pl.when((each - pl.col("uploaded")).abs() <= _SCHEDULED).then(each) for each in dates)
    )
    if near.to_series().count() < (1 - _SLIPS) * frame["month"].count():
        example = cells.filter(frame["month"].is_not_null())[0]
        raise AmbiguousDates(f'{table}: {cells.name} holds "{example}", which has no year. Write it as 2024-03-15.')
    return near.to_series()


def _read(cells: pl.Series, ids: pl.Series, table: str, order: str | None) -> pl.Series:
    times = parse_dates(cells, table, order)
    if times.count() < (1 - _SLIPS) * cells.count() and yearless(cells)["month"].count() > _SLIPS * cells.count():
        return times.fill_null(_placed(cells, ids, table))
    return times


def _agree(published: pl.Series, collected: pl.Series) -> bool:
    return (collected + _ZONES < published).sum() <= _SLIPS * collected.count()


def _is_whole(times: pl.Series, cells: pl.Series) -> bool:
    return times.count() >= (1 - _SLIPS) * cells.count()


def _readings(cells: pl.Series, table: str, orders: list[str]) -> list[pl.Series]:
    """The different ones that read nearly every cell."""
    found: list[pl.Series] = []
    for order in orders:
        if _is_whole(times := parse_dates(cells, table, order), cells) and not any(map(times.equals, found)):
            found.append(times)
    return found


def _reconciled(
    cells: dict[str, pl.Series], read: dict[str, pl.Series], table: str, order: str | None
) -> dict[str, pl.Series]:
    """The one reading of both columns under which views were counted after publication, if there is one."""
    year_last, year_first = [order] if order else list(ORDERS)[:2], list(ORDERS)[2:]
    published = [read["published"]] if "published" in read else _readings(cells["published"], table, year_last)
    for orders in (year_last, year_first):
        pairs = [pair for pair in product(published, _readings(cells["collected"], table, orders)) if _agree(*pair)]
        if orders is year_first and len(published) == 1:  # days that follow each other are not a month apart
            pairs = sorted(pairs, key=lambda pair: (pair[1] - pair[0]).mean() or timedelta())[:1]
        if pairs:
            return dict(zip(("published", "collected"), pairs[0], strict=True)) if len(pairs) == 1 else {}
    return {}


def read_dates(
    cells: dict[str, pl.Series], ids: pl.Series, table: str, order: str | None
) -> tuple[dict[str, pl.Series], list[str]]:
    """Those of `published` and `collected` that can be read, and notes."""
    read, doubts = {}, {}
    for name, column in cells.items():
        try:
            read[name] = _read(column, ids, table, order)
        except AmbiguousDates as error:
            doubts[name] = f"{error} Until then these dates are left out."
    if len(cells) < 2 or (not doubts and _is_whole(read["collected"], cells["collected"]) and _agree(**read)):
        return read, list(doubts.values())
    if found := _reconciled(cells, read, table, order):
        first = cells["collected"].is_not_null().arg_max() or 0
        example = f'"{cells["collected"][first]}" as {found["collected"].dt.to_string("%F")[first]}'
        return found, [f"{table}: {cells['collected'].name} is read so that it follows publication: {example}."]
    if not doubts and not _agree(**read):
        del read["collected"]
        doubts["collected"] = f"{table}: {cells['collected'].name} is left out, since it lies before publication."
    return read, list(doubts.values())


def with_strays_named(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The newest video stands in for the day of collection, so a mistyped year would age every other.

    A stray lies far beyond the rest, and much further than the table ever pauses.
    """
    days = frame["published"].filter(frame["views"].is_not_null()).drop_nulls()
    if len(days) < _LEAST_FOR_STRAYS:
        return frame, []
    newest = days.top_k(2 + max(1, int(_STRAY_SHARE * len(days)))).sort()
    if not len(leaps := (newest.diff() > _STRAY_GAP).arg_true()):
        return frame, []
    last, first_stray = newest[leaps[0] - 1], newest[leaps[0]]
    if (3 * days.filter(days <= last).sort().diff() > first_stray - last).any():
        return frame, []
    strays = frame.filter(
        pl.col("published") > last,
        pl.col("views").is_not_null(),
        (pl.col("collected") < pl.col("published")).fill_null(True),
    )
    notes = [
        f"{table}, row {row}: {day:%Y-%m-%d} lies long after the other videos, and may be mistyped. "
        "It sets no other video's age."
        for table, row, day in strays.select("table", "row", "published").head(5).iter_rows()
    ]
    return frame.with_columns(pl.col("collected").fill_null(pl.when(pl.col("views").is_not_null()).then(last))), notes
