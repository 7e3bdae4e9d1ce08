"""What analytics exports hold besides videos: totals, footers, photos, and views by day."""

import polars as pl

from popnet.data.columns import day_column, plain, studio_id_column
from popnet.data.sheets import Sheet
from popnet.errors import PopnetError

_TOTAL = r"(?i)^((grand )?total[es]?|sum(me)?|ge\xad?samt(summe)?|totaal|suma|toplam|итого|合計|总计|합계):?$"
_VIDEO_POST = r"(?i)v[ií]d[eé]o|reel|short|live|youtube|igtv|vine"
_OTHER_POST = (
    r"(?i)^(ig |graph)?(ph?oto|foto|image|link|status|text|album|carousel(.album)?|sidecar|event|story|storie)s?$"
)
_NEVER_COUNTED = r"(?i)^(youtube|vine|video)$|scheduled"  # CrowdTangle's links to videos elsewhere, and streams to come
SHORT_FORMAT = r"(?i)\b(shorts?|reels?)\b"


def refuse_views_by_day(sheet: Sheet, columns: dict[str, str], content: list[str]) -> None:
    """`content` names the columns that can be learned from."""
    day = day_column(sheet.cells)
    if day is None:
        return
    if not {"id", *content} & columns.keys():
        raise PopnetError(
            f"{sheet.name} lists dates and has no headline column. Export the table by video "
            "(in YouTube Studio, Table data.csv), or name the column with --column headline=NAME."
        )
    if "id" in columns and day not in columns.values():
        seen = sheet.cells.select(columns["id"], day).drop_nulls()
        if seen.n_unique() > seen[columns["id"]].n_unique() and (studio_id_column(sheet.cells) or is_meta(sheet)):
            raise PopnetError(
                f"{sheet.name} has a row for each video and day, so its views cover those days only. "
                "Export the table by video (in YouTube Studio, Table data.csv)."
            )


def is_meta(sheet: Sheet) -> bool:
    """Meta Business Suite writes the month first in every language."""
    return {"postid", "publishtime"} <= {plain(name) for name in sheet.cells.columns}


def other_rows(
    sheet: Sheet, columns: dict[str, str], content: list[str], views: pl.Series
) -> tuple[pl.Series, list[str]]:
    """Why each row is not a video (null where it is one), and what those rows say of the table."""
    cells, notes = sheet.cells, []
    reasons = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
    inputs = [columns[name] for name in content if name in columns]

    end = cells.height
    while end > 1 and cells.width > 1 and cells.columns[0] not in inputs:
        first, *rest = cells.row(end - 1)
        if any(rest) or not first or (first.isascii() and " " not in first):
            break
        end -= 1
        reasons[end] = "a footer, not a video"
        if studio_id_column(cells) or "top" in first.lower().split():
            notes.append(_cut_off(sheet, f'it ends with "{first.replace(chr(0xAD), "")}"'))

    for index in sorted({0, end - 1} if end > 1 else ()):
        row, others = cells.row(index, named=True), float(views.head(end).sum()) - (views[index] or 0)
        is_named_total = pl.Series(list(row.values())[:3], dtype=pl.String).str.contains(_TOTAL).any()
        has_input = not inputs or any(row[name] for name in inputs)
        covers_others = (views[index] or 0) >= 0.99 * others > 0
        if views[index] is not None and is_named_total + (not has_input) + covers_others >= 2:
            reasons[index] = "the total, not a video"
            if (views[index] or 0) > 1.005 * others and not notes:
                notes.append(_cut_off(sheet, f"its total is {views[index]:,.0f} views and its rows hold {others:,.0f}"))

    if "post_type" in columns:
        kinds = cells[columns["post_type"]]
        is_other = kinds.str.contains(_OTHER_POST) & ~kinds.str.contains(_VIDEO_POST)
        if "postviews" in map(plain, cells.columns):
            is_other |= kinds.str.contains(_NEVER_COUNTED) & (views.fill_null(0) == 0)
        reasons = reasons.fill_null(pl.select(pl.when(is_other).then(pl.format("not a video ({})", kinds))).to_series())
    if "id" in columns:
        reasons = reasons.set((cells[columns["id"]] == columns["id"]).fill_null(False), "the header again")
    return reasons, notes


def _cut_off(sheet: Sheet, evidence: str) -> str:
    return f"{sheet.name} seems cut off at its top videos ({evidence}), so weak videos are missing. Export all rows."


def date_range_notes(name: str, frame: pl.DataFrame) -> list[str]:
    """Views counted over a recent period leave a channel's old videos with almost none."""
    if frame["channel"].n_unique() > 1:
        return []
    views = frame.select("published", "views").drop_nulls().sort("published")["views"]
    if len(views) < 12:
        return []
    old, new = views.head(len(views) // 2).to_numpy(), views.tail(max(3, len(views) // 10)).to_numpy()
    if 20 * (sorted(old)[len(old) // 2] + 1) > sorted(new)[len(new) // 2]:
        return []
    return [
        f"In {name} the older half of the videos have under a twentieth of the newest ones' views. "
        "The views may cover only a date range; if so, export Lifetime."
    ]
