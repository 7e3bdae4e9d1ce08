"""Running totals of views, from a wide or a long table."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data import TableSource
from popnet.data.columns import find_column, map_columns, plain
from popnet.data.sheets import Sheet, read_sheet
from popnet.data.table import located, split_names
from popnet.errors import PopnetError
from popnet.inputs.collection import default_columns
from popnet.inputs.numbers import EMPTY_MARKS, parse_numbers

_WIDE = re.compile(r"views?(\d+)h?")
_HOUR_NAMES = ("hour", "hours", "age_hours")
MOST_HOURS = 24 * 366


@dataclass(frozen=True)
class Series:
    """One row a video."""

    frame: pl.DataFrame  # id, split, video, thumbnail
    hours: NDArray[np.int64]  # those that the table has, rising
    totals: NDArray[np.float64]  # [videos, hours]; NaN where the table has no count

    def known_by(self, hour: int) -> NDArray[np.float64]:
        """[videos, hours up to that one], with gaps between counts filled. No later count has a say."""
        hours, filled = self.hours[self.hours <= hour], self.totals[:, self.hours <= hour]
        for totals in filled:
            known = np.isfinite(totals)
            if known.any() and not known.all():
                totals[:] = np.interp(hours, [0, *hours[known]], [0, *totals[known]], right=np.nan)
        return filled


def _numbers(sheet: Sheet, column: str) -> pl.Series:
    cells = sheet.cells[column]
    numbers = parse_numbers(cells, sheet.name, counts=True)
    wrong = ((numbers.is_null() & ~cells.str.contains(EMPTY_MARKS)) | (numbers < 0)).arg_true()
    if len(wrong):
        raise PopnetError(
            f'{sheet.name}, row {sheet.rows[wrong[0]]}: {column} is "{cells[wrong[0]][:40]}", '
            "which is not a count. Write it in full, or leave the cell empty."
        )
    return numbers


def read_series(source: TableSource, columns: dict[str, str]) -> Series:
    """Wide: `views_1`, `views_2`, ... Long: `id`, `hour` and `views`."""
    sheet = read_sheet(source, ["views_1", "views_24", *_HOUR_NAMES, *columns.values()])
    found = map_columns(
        sheet.cells,
        sheet.name,
        {ours: theirs for ours, theirs in columns.items() if ours != "hour"},
        (),
        default_columns(),
    )
    frame = pl.DataFrame(
        {
            name: sheet.cells[found[name]] if name in found else [None] * sheet.cells.height
            for name in ("id", "split", "video", "thumbnail")
        }
    )
    frame = frame.cast(pl.String).with_columns(
        pl.col("id").fill_null(pl.int_range(1, pl.len() + 1).cast(pl.String)),
        *(located(name, sheet.folder) for name in ("video", "thumbnail")),
        split=split_names(),
    )
    wide = {int(match[1]): name for name in sheet.cells.columns if (match := _WIDE.fullmatch(plain(name)))}
    hour = next(
        filter(None, (find_column(sheet.cells, name) for name in (columns.get("hour", ""), *_HOUR_NAMES) if name)), None
    )
    if wide:
        totals = np.column_stack([_numbers(sheet, wide[each]).to_numpy() for each in sorted(wide)])
        latest = frame["id"].is_last_distinct()
        return _checked(Series(frame.filter(latest), np.array(sorted(wide)), totals[latest.to_numpy()]), sheet.name)
    if not hour or "views" not in found or "id" not in found:
        raise PopnetError(f"{sheet.name} needs the columns views_1, views_2, ..., or else id, hour and views.")
    hours, views = _numbers(sheet, hour).to_numpy(), _numbers(sheet, found["views"]).to_numpy()
    if not ((hours == hours.round()) & (hours <= MOST_HOURS)).all():
        raise PopnetError(f"{sheet.name}: {hour} must hold whole hours since publication, up to {MOST_HOURS:,}.")
    videos, distinct = frame.unique("id", keep="first", maintain_order=True), np.unique(hours)
    totals = np.full((videos.height, len(distinct)), np.nan)
    totals[
        frame["id"].replace_strict(videos["id"], range(videos.height), return_dtype=pl.Int64),
        np.searchsorted(distinct, hours),
    ] = views
    return _checked(Series(videos, distinct.astype(np.int64), totals), sheet.name)


def _checked(series: Series, name: str) -> Series:
    """Platforms take a few views back now and then, but totals do not keep falling."""
    steps = np.diff(series.totals, axis=1)
    if (steps < 0).sum() > 0.2 * np.isfinite(steps).sum():
        raise PopnetError(
            f"The views in {name} often fall from one hour to the next. Give running totals, not views per hour."
        )
    return series
