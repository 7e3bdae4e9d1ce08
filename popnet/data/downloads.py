"""A folder of yt-dlp downloads, and media files matched to rows by id or title."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from popnet.console import progress
from popnet.data.columns import plain
from popnet.errors import MediaError, PopnetError
from popnet.media.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES

_INFO = ".info.json"
_FIELDS = ("id", "title", "description", "view_count", "channel_follower_count", "channel_id", "channel", "duration")
_MADE_UP_TITLE = r"(Video|Post|Story) by [\w.]+|TikTok video #\d+"  # by yt-dlp, where a post has none
_FORMAT_CODE = re.compile(r"\.f(\d[\w-]*|(dash|hls|http|video|audio)[\w=-]*)$")
_NO_MEDIA = re.compile(
    r"(?i)\.(json|jsonl|csv|tsv|xlsx|parquet|zip|gz|txt|md|html|description|vtt|srt|ass|part|ytdl)$|\.part-"
)


def _kind_of(path: Path, is_plain: bool) -> str | None:
    """The column that a file belongs in. A usual ending is believed unless the file has a format code or a rival."""
    suffix = path.suffix.lower()
    if suffix in PICTURE_SUFFIXES or (is_plain and suffix in VIDEO_SUFFIXES):
        return "thumbnail" if suffix in PICTURE_SUFFIXES else "video"
    from popnet.media.picture import picture_format
    from popnet.media.video import open_video

    if picture_format(path):
        return "thumbnail"
    with suppress(MediaError), open_video(path):
        return "video"
    return None


def _media_files(folder: Path) -> dict[str, dict[Path, Path]]:
    """For videos and for pictures: each name below the folder, less ending and format code, and its best file."""
    named: dict[Path, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if not path.name.startswith(".") and not _NO_MEDIA.search(path.name) and path.is_file():
            named.setdefault(path.with_name(_FORMAT_CODE.sub("", path.stem) or path.stem), []).append(path)
    found: dict[str, dict[Path, Path]] = {"video": {}, "thumbnail": {}}
    ranks = {suffix: rank for rank, suffix in enumerate((*VIDEO_SUFFIXES, *PICTURE_SUFFIXES))}
    with progress("Finding media", len(named), "name") as bar:
        for name, paths in named.items():
            is_alone = sum(path.suffix.lower() in VIDEO_SUFFIXES for path in paths) == 1
            for path in sorted(paths, key=lambda path: (len(path.stem), ranks.get(path.suffix.lower(), len(ranks)))):
                if kind := _kind_of(path, is_alone and path.stem == name.name):
                    found[kind].setdefault(name, path)
            bar.update()
    return found


def _infos(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob(f"*{_INFO}") if not path.name.startswith("._"))


def has_downloads(folder: Path) -> bool:
    return any(_infos(folder))


def read_downloads(folder: Path) -> tuple[pl.DataFrame, list[str]]:
    """One row for each video's `.info.json`, with the media files of the same name; and the files that have none."""
    media, records = _media_files(folder), []
    for path in sorted(_infos(folder)):
        stem = path.with_name(path.name.removesuffix(_INFO))
        files = {
            column: str(found.pop(stem).relative_to(folder)) if stem in found else None
            for column, found in media.items()
        }
        try:
            info = json.loads(path.read_bytes())
            if info.get("_type", "video") != "video":
                continue
        except (ValueError, AttributeError) as error:
            raise PopnetError(f"{path} is damaged. Download it again, or delete it.") from error
        if re.fullmatch(_MADE_UP_TITLE, str(info.get("title"))):
            info |= {"title": info.get("description"), "description": None}
        is_short = info.get("media_type") == "short" or re.search("/(shorts|reels?)/", str(info.get("webpage_url")))
        record = {field: info.get(field) for field in _FIELDS} | {
            "channel": info.get("channel") or info.get("uploader"),
            "published": info.get("timestamp") or info.get("upload_date"),
            "collected": info.get("epoch"),
            "category": next(iter(info.get("categories") or ()), None),
            "tags": ", ".join(map(str, info.get("tags") or ())) or None,
            "format": "short" if is_short else "long",
            **files,
        }
        records.append({name: None if value is None else str(value) for name, value in record.items()})
    if not records:
        raise PopnetError(f"The {_INFO} files of {folder} are of playlists only. Download those of the videos.")
    frame = pl.DataFrame(records, schema=dict.fromkeys(records[0], pl.String))
    unmatched = [str(path) for found in media.values() for path in found.values()]
    return frame.select(column for column in frame if column.null_count() < frame.height), unmatched


def match_media(frame: pl.DataFrame, folder: Path) -> tuple[pl.DataFrame, list[str], list[str]]:
    """Fills empty `video` and `thumbnail` cells from file names. A name that fits several videos fills none.

    Also returns notes, and the files that no row has.
    """
    if not folder.is_dir():
        raise PopnetError(f"--media {folder} is not a folder.")
    ids = [re.split(r"[/=]", text.rstrip("/"))[-1] if text else None for text in frame["given_id"]]
    titles = pl.Series([plain(text or "") or None for text in frame["headline"]], dtype=pl.String)
    titles = titles.set(titles.is_duplicated(), None)
    notes, unmatched = [], []
    for column, paths in _media_files(folder.absolute()).items():
        by_id = _index([(each, path) for name, path in paths.items() for each in _ids_in(name.name)])
        by_name = _index([(name.name, path) for name, path in paths.items()])
        by_title = _index([(plain(re.sub(r"\s*\[[\w-]+\]$", "", name.name)), path) for name, path in paths.items()])
        matched = [
            by_name.get(name) or by_id.get(name) or by_title.get(title) for name, title in zip(ids, titles, strict=True)
        ]
        frame = frame.with_columns(pl.col(column).fill_null(pl.Series(matched, dtype=pl.String)))
        unmatched += sorted(set(map(str, paths.values())) - {*matched, *frame[column]})
        if paths:
            count = sum(path is not None for path in matched)
            notes.append(f"{count:,} of {frame.height:,} rows were matched to one of {len(paths):,} {column} files.")
    if not notes:
        raise PopnetError(f"--media {folder} holds no videos or pictures.")
    return frame, notes, unmatched


def _ids_in(stem: str) -> set[str]:
    """`Title [id]`, `id Title` and `Title-id`. A short id could be a word of a title, so it needs brackets."""
    edges = [stem[:length] for length in range(8, len(stem)) if not stem[length].isalnum()]
    edges += [stem[-length:] for length in range(8, len(stem)) if not stem[-length - 1].isalnum()]
    return {*re.findall(r"[\[(]([\w-]+)[\])]$", stem), *edges}


def _index(named: list[tuple[str, Path]]) -> dict[str | None, str]:
    """Names that point at one file."""
    counts = Counter(name for name, _ in named)
    return {name: str(path) for name, path in named if counts[name] == 1}
