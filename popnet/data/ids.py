"""Videos' ids: inside links, and as spreadsheets leave them."""

from decimal import Decimal

import polars as pl

from popnet.errors import PopnetError
from popnet.outputs import short_name

_IN_LINK = (
    r"(?i)(?:youtube(?:-nocookie)?\.com/(?:watch\?(?:[^#]*&)?v=|(?:shorts|embed|live|video)/)|youtu\.be/)([\w-]{11})",
    r"(?i)tiktok(?:v)?\.com/(?:.*/)?(?:video|v)/(\d+)",
    r"(?i)instagram\.com/(?:[^/]+/)?(?:reels?|p|tv)/([\w-]+)",
    r"(?i)facebook\.com/(?:.*/(?:videos|posts)/(?:[^/]+/)?|reel/|.*[?&]v=)(\d{6,})",
)
_ERROR = r"^#(NAME\?|VALUE!|REF!|N/A|ERROR!|NOM ?\?|¿NOMBRE\?|NOME\?)$"
_KEPT_DIGITS, _LEAST_EXACT = 15, 8
STAND_IN = "~"  # starts an id that popnet made


def id_in_link(cells: pl.Series) -> pl.Series:
    """Null where a cell is no link to a video."""
    return pl.select(pl.coalesce(cells.str.extract(pattern) for pattern in _IN_LINK)).to_series()


def bare_ids(cells: pl.Series) -> pl.Series:
    """A link of an unknown kind stays whole."""
    return id_in_link(cells).fill_null(cells) if cells.str.contains("/", literal=True).any() else cells


def unguarded(cells: pl.Series) -> pl.Series:
    """A spreadsheet takes text that starts with "-" for a formula, unless an apostrophe guards it."""
    return cells.str.replace(r"^'([-=+@])", "${1}") if cells.str.starts_with("'").any() else cells


def _are_rounded(ids: pl.Series) -> bool:
    """A spreadsheet keeps 15 digits of a number, or what a float holds."""
    long = ids.head(1000).filter(ids.head(1000).str.contains(rf"^[1-9]\d{{{_KEPT_DIGITS},25}}$")).unique()
    # A float is written in full, or in the fewest digits that give it back.
    are_floats = all(int(each) > 2**53 and int(each) in (float(each), Decimal(repr(float(each)))) for each in long)
    end_in_zeros = long.str.slice(_KEPT_DIGITS).str.contains("^0+$").all()
    return len(long) > 0 and (end_in_zeros or (are_floats and len(long) >= _LEAST_EXACT))


def read_ids(cells: pl.Series, table: str, rows: pl.Series, links: pl.Series | None = None) -> pl.DataFrame:
    """`given_id`, and whether `id_is_damaged`. One that cannot be read at all is taken from its link, or is null."""
    if len(rounded := cells.str.contains(r"^\d[.,]\d+[eE]\+\d\d$").arg_true()):
        raise PopnetError(
            f'{table}, row {rows[rounded[0]]}: the id "{cells[rounded[0]]}" was rounded by a spreadsheet. '
            "Use the original export, or add --ignore id."
        )
    ids = bare_ids(unguarded(cells))
    if ids.str.ends_with(".0").any():  # pandas writes a column with a gap as floats
        ids = ids.str.replace(r"^(\d+)\.0$", "${1}")
    if (is_error := ids.str.starts_with("#").fill_null(False)).any():
        is_error &= ids.str.contains(_ERROR)
        ids = ids.set(is_error, None) if links is None else id_in_link(links).zip_with(is_error, ids)
    return pl.DataFrame({"given_id": ids, "id_is_damaged": (is_error & ids.is_null()) | _are_rounded(ids)})


def stand_in_ids(frame: pl.DataFrame) -> pl.Series:
    """From what else tells a video: its channel, headline and day. Null without a headline."""
    marks = frame.select(
        pl.concat_str(
            pl.col("channel").fill_null(""),
            "headline",
            pl.col("published").dt.to_string("%F").fill_null(""),
            separator="\x1f",
        )
    ).to_series()
    distinct = marks.drop_nulls().unique()
    return marks.replace_strict(
        distinct, [STAND_IN + short_name(each, 16) for each in distinct], default=None, return_dtype=pl.String
    )


def mended(frame: pl.DataFrame) -> pl.DataFrame:
    """Damaged ids neither merge videos nor split one.

    A row takes the whole id that the same video has elsewhere. Failing that, a rounded id stays while only one video
    has it.
    """
    if not frame["id_is_damaged"].any():
        return frame
    given, mark = pl.col("given_id"), pl.col("mark")
    whole = pl.when(mark.is_not_null()).then(given.filter(~pl.col("id_is_damaged")).drop_nulls().first().over("mark"))
    unshared = pl.when(mark.n_unique().over("given_id") == 1).then(given)
    found = pl.when("id_is_damaged").then(pl.coalesce(whole, unshared, mark)).otherwise(given)
    return frame.with_columns(frame.with_columns(mark=stand_in_ids(frame)).select(given_id=found))
