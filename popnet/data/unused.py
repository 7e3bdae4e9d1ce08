"""The columns that were not understood, and what they look like."""

import polars as pl

from popnet.data.columns import picture_link_column, share_matching
from popnet.data.dates import parse_dates
from popnet.data.giveaways import sounds_like_an_outcome
from popnet.data.names import fitting, words_of
from popnet.data.table import Table

_SAMPLE = 300  # rows
_OF_A_CHANNEL = {
    "channel",
    "author",
    "owner",
    "user",
    "account",
    "page",
    "creator",
    "publisher",
    "brand",
    "show",
    "name",
}
_OF_A_COUNT = {"views", "view", "plays", "play", "followers", "follower", "fans", "subs", "audience", "count", "hits"}


def unused_columns(table: Table) -> list[str]:
    names = (name for sheet, columns in table.sheets for name in sheet.cells.columns if name not in columns.values())
    return [name for name in dict.fromkeys(names) if name not in table.ignored]


def _looks_like(cells: pl.Series, missing: set[str]) -> tuple[str, str] | None:
    """What it looks like, and the missing column that it could be."""
    if (sample := cells.head(_SAMPLE).drop_nulls()).is_empty():
        return None
    words, is_whole = set(words_of(cells.name)), share_matching(sample, r"^\d[\d,. ]*$") > 0.9
    could_be_date = share_matching(sample, r"^(1\d{9}(\d{3})?|(19|20)\d{6}|.*\d\D.*\d.*)$") > 0.9
    if could_be_date and max(
        parse_dates(sample, "", order).count() for order in ("day-first", "month-first")
    ) > 0.9 * len(sample):
        could_be = ["published"] if fitting("published", [cells.name]) else ["published", "collected"]
        return next((("a date", name) for name in could_be if name in missing), None)
    repeats = 1 < sample.n_unique() <= len(sample) / 3
    if "channel" in missing and (words & _OF_A_CHANNEL or not is_whole) and repeats and not words & _OF_A_COUNT:
        return ("a channel", "channel") if share_matching(sample, r"^.{3,60}$") > 0.9 else None
    if is_whole and "views" in missing:
        return "a count", "views"
    is_size = words & _OF_A_COUNT or (repeats and share_matching(sample, r"^\d{3,9}$") > 0.9)
    return (
        ("a count", "followers")
        if is_whole and is_size and "followers" in missing and not sounds_like_an_outcome(cells.name)
        else None
    )


def pointers(table: Table) -> list[str]:
    """To unused columns that look like one that the table lacks."""
    found, unused = [], unused_columns(table)
    for sheet, columns in table.sheets:
        missing = {"published", "collected", "channel", "views", "followers"} - {*columns, *table.ignored}
        for name in (name for name in unused if name in sheet.cells.columns and name not in columns.values()):
            if likeness := _looks_like(sheet.cells[name], missing):
                found.append(
                    f'"{name}" is not used, but looks like {likeness[0]}. If so, add --column "{likeness[1]}={name}".'
                )
        if "thumbnail" not in (*columns, *table.ignored) and (links := picture_link_column(sheet.cells)):
            found.append(f'"{links}" holds addresses of pictures. popnet pull fetches them.')
    return list(dict.fromkeys(found))
