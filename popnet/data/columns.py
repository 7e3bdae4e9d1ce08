"""Which of a table's columns is which."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache

import polars as pl

from popnet.data.ids import id_in_link
from popnet.data.names import core_of, fitting
from popnet.errors import PopnetError
from popnet.inputs.collection import default_columns
from popnet.inputs.protocol import Column


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, accents, spaces or marks, so that `View Count ` meets `view_count`."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", name).casefold() if letter.isalnum())


# Our name, then its other spellings from the most to the least trusted. Inputs bring their own.
_SPELLINGS = {
    "id": "video_id, post_id, Beitrags-ID, facebook_post_id, media_id, bvid, url, permalink",
    "views": "view_count, video_views, post_views, views_count, plays, play_count, Aufrufe, Vues, Visualizaciones, "
    "Vistas, Visualizações, Visualizzazioni, Weergaven, Wyświetlenia, Görüntüleme, Просмотры, 視聴回数, 조회수, "
    "观看次数, 觀看次數, total_views, 3-second video views",
    "followers": "followers_at_posting, follower_count, followers_count, channel_followers, channel_follower_count, "
    "channel_subscribers, subscriber_count, page_followers, subscribers, Abonnenten",
    "channel_id": "page_id, Seiten-ID, account_id, uploader_id",
    "channel": "channel_name, channel_title, page_name, Seitenname, account_name, uploader, page, account, Kanal",
    "published": "published_at, published_date, publish_date, publish_time, video_publish_time, post_created, "
    "upload_date, Veröffentlichungszeitpunkt des Videos, Veröffentlichungszeitpunkt, created_at, created_time, "
    "timestamp, date, Datum",
    "collected": "collected_at, scraped_at, fetched_at, retrieved_at, snapshot_date, trending_date",
    "format": "",
    "post_type": "Beitragsart, media_type, type",
    "split": "",
    "test": "test_id, clickability_test_id",
    "impressions": "",
    "clicks": "",
}
_INTERNAL = ("channel_id", "post_type")
_STUDIO_ONLY = {"videopublishtime", "watchtimehours", "wiedergabezeitstunden"}
_DATE_ONLY = ("date", "datum")
_ADDRESS = r"^https?://"


def spellings_of(inputs: Sequence[Column]) -> dict[str, list[str]]:
    """For each of our names, its plain spellings."""
    others = {ours: theirs.split(", ") for ours, theirs in _SPELLINGS.items()}
    listed = {"id": others["id"], **{column.name: column.spellings for column in inputs}, **others}
    return {ours: [plain(name) for name in (ours, *theirs) if name] for ours, theirs in listed.items()}


@cache
def known_names() -> frozenset[str]:
    return frozenset(name for names in spellings_of(default_columns()).values() for name in names)


def share_matching(values: pl.Series, pattern: str) -> float:
    """The share of the first filled cells that match."""
    sample = values.head(1000).drop_nulls()
    return int(sample.str.contains(pattern).sum()) / len(sample) if len(sample) else 0.0


def studio_id_column(cells: pl.DataFrame) -> str | None:
    """YouTube Studio, in any language, leads with bare video ids under a name such as `Content`."""
    for name in cells.columns[:2]:
        could_be_ids = plain(name) not in known_names() or plain(name) == "video"
        inner = cells[name][1:-1] if cells.height > 2 else cells[name]  # without a total and a footer
        if (
            could_be_ids
            and share_matching(inner, r"^.+[A-Z]") > 0.5
            and share_matching(inner, r"^[A-Za-z0-9_-]{11}$") > 0.8
        ):
            return name
    return next((name for name in cells.columns if plain(name) == "content"), None) if _is_studio(cells) else None


def _is_studio(cells: pl.DataFrame) -> bool:
    return any(plain(name) in _STUDIO_ONLY for name in cells.columns)


def link_columns(cells: pl.DataFrame) -> list[str]:
    """Those of links that hold a video's id."""
    names = fitting("link", cells.columns)
    return [name for name in names if 2 * id_in_link(sample := cells[name].head(100)).count() > sample.count()]


def picture_link_column(cells: pl.DataFrame) -> str | None:
    return next(
        (name for name in fitting("picture_link", cells.columns) if share_matching(cells[name], _ADDRESS) > 0.5), None
    )


def _could_hold(ours: str, values: pl.Series) -> bool:
    """A name's words are weaker evidence than a known spelling, so its cells must look right too."""
    if ours in ("views", "followers", "duration", "published", "collected"):
        return share_matching(values, r"\d") > 0.5 > share_matching(values, _ADDRESS)
    return ours == "id" or share_matching(values, _ADDRESS) < 0.5


def _recognise(cells: pl.DataFrame, inputs: Sequence[Column]) -> dict[str, str]:
    by_spelling: dict[str, list[str]] = {}
    for name in cells.columns:
        by_spelling.setdefault(plain(name), []).append(name)
    studio_id = studio_id_column(cells)
    if studio_id or _is_studio(cells):
        # Studio's Subscribers are those gained through the video.
        by_spelling.pop("subscribers", None)
        by_spelling.pop("abonnenten", None)

    found, files = {}, {column.name for column in inputs if column.is_file}
    for ours, spellings in spellings_of(inputs).items():
        names = [name for spelling in spellings for name in by_spelling.get(spelling, []) if name != studio_id]
        if ours in files:
            names = [name for name in names if share_matching(cells[name], _ADDRESS) < 0.5]
        if names:
            found[ours] = names[0]

    if studio_id:
        found.setdefault("id", studio_id)
        # The title and the publish time follow the id, whatever they are called.
        after = [name for name in cells.columns[cells.columns.index(studio_id) + 1 :][:2] if name not in found.values()]
        if after and "headline" not in found and share_matching(cells[after[0]], r"\p{L}") > 0.5:
            found["headline"] = after.pop(0)
        if after and "published" not in found and share_matching(cells[after[0]], r"\D.*\b(19|20)\d\d\b") > 0.8:
            found["published"] = after[0]
    free = [name for name in cells.columns if plain(name) in by_spelling and name not in (*found.values(), studio_id)]
    return found | _by_words(
        cells.select(free), [name for name in spellings_of(inputs) if name not in (*found, *files)], inputs
    )


def _by_words(cells: pl.DataFrame, missing: list[str], inputs: Sequence[Column]) -> dict[str, str]:
    found, spellings, of_inputs = dict[str, str](), spellings_of(inputs), {column.name for column in inputs}
    for ours in missing:
        free = [name for name in cells.columns if name not in found.values()]
        own = [name for name in free if ours in of_inputs and core_of(name) in spellings[ours]]
        names = [*own, *fitting(ours, free), *(link_columns(cells) if ours == "id" else [])]
        if name := next((name for name in names if _could_hold(ours, cells[name])), None):
            found[ours] = name
    return found


def find_column(cells: pl.DataFrame, name: str) -> str | None:
    """The column of that exact name, or else of that name however it is spelled."""
    if name in cells.columns:
        return name
    return next((column for column in cells.columns if plain(column) == plain(name)), None)


def map_columns(
    cells: pl.DataFrame, source: str, chosen: Mapping[str, str], ignore: Collection[str], inputs: Sequence[Column]
) -> dict[str, str]:
    """Our names for the table's columns. `ignore` may hold our names or the table's."""
    our_names = spellings_of(inputs).keys()
    ours_ignored = {name for name in ignore if name in our_names}
    theirs_ignored = {find_column(cells, name) for name in ignore} - {None}
    for name in ignore:
        if name not in ours_ignored and find_column(cells, name) is None:
            raise PopnetError(f'{source} has no column "{name}" to ignore. Its columns are {list_columns(cells)}.')
    found = _recognise(cells.drop([name for name in theirs_ignored if name]), inputs)

    for ours, theirs in chosen.items():
        if ours not in (*our_names, "outcome") or ours in _INTERNAL:
            known = ", ".join(name for name in our_names if name not in _INTERNAL)
            raise PopnetError(f'--column {ours}={theirs}: popnet has no column "{ours}". Choose from {known}.')
        column = find_column(cells, theirs)
        if column is None:
            raise PopnetError(f'{source} has no column "{theirs}". Its columns are {list_columns(cells)}.')
        found = {name: other for name, other in found.items() if other != column} | {ours: column}

    if "channel" in chosen or "channel" in ours_ignored:
        found.pop("channel_id", None)
    found = {ours: theirs for ours, theirs in found.items() if ours not in ours_ignored}
    is_bare = not any(column.suffices and column.name in found for column in inputs)
    if is_bare and "description" in found and not {"headline", "description"} & {*chosen, *ignore}:
        found["headline"] = found.pop("description")  # where a post has one text, as on Instagram
    if "channel_id" in found:
        if "channel" in found:
            found["channel_name"] = found["channel"]
        found["channel"] = found.pop("channel_id")
    _refuse_twins(cells, found, source, chosen)
    return found


def _refuse_twins(cells: pl.DataFrame, found: Mapping[str, str], source: str, chosen: Mapping[str, str]) -> None:
    for ours, theirs in found.items():
        twin = f"{theirs} (2)"
        if ours not in chosen and twin in cells.columns and not cells[theirs].equals(cells[twin]):
            raise PopnetError(
                f'{source} has two different columns called "{theirs}". '
                f'Choose one with --column "{ours}={theirs}" or --column "{ours}={twin}".'
            )


def day_column(cells: pl.DataFrame) -> str | None:
    """A bare `Date` column, which in an export is the day that the views were counted on."""
    return next((name for name in cells.columns if plain(name) in _DATE_ONLY), None)


def list_columns(cells: pl.DataFrame) -> str:
    names = [name.replace("\xad", "") for name in cells.columns]
    return ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
