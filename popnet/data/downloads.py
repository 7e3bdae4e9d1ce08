"""A folder of yt-dlp downloads, and media files matched to rows by id or title."""

import json
import re
from pathlib import Path

import polars as pl

from popnet.data.columns import plain
from popnet.errors import PopnetError
from popnet.media.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES

_INFO = ".info.json"
_FIELDS = ("id", "title", "description", "view_count", "channel_follower_count", "channel_id", "channel", "duration")


def _media_files(folder: Path) -> dict[str, list[Path]]:
    """Videos and pictures below the folder, those of the preferred suffixes first."""
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("._"))
    return {
        column: [path for suffix in suffixes for path in files if path.name.lower().endswith(suffix)]
        for column, suffixes in (("video", VIDEO_SUFFIXES), ("thumbnail", PICTURE_SUFFIXES))
    }


def read_downloads(folder: Path) -> pl.DataFrame:
    """One row for each video's `.info.json`, with the media files of the same name."""
    beside = {
        column: {path.with_suffix(""): str(path.relative_to(folder)) for path in reversed(paths)}
        for column, paths in _media_files(folder).items()
    }
    records = []
    for path in sorted(folder.rglob(f"*{_INFO}")):
        if path.name.startswith("._"):
            continue
        try:
            info = json.loads(path.read_bytes())
            if info.get("_type", "video") != "video":
                continue
        except (ValueError, AttributeError) as error:
            raise PopnetError(f"{path} is damaged. Download it again, or delete it.") from error
        stem = path.with_name(path.name.removesuffix(_INFO))
        is_short = info.get("media_type") == "short" or re.search("/(shorts|reels?)/", str(info.get("webpage_url")))
        record = {field: info.get(field) for field in _FIELDS} | {
            "channel": info.get("channel") or info.get("uploader"),
            "published": info.get("timestamp") or info.get("upload_date"),
            "collected": info.get("epoch"),
            "category": next(iter(info.get("categories") or ()), None),
            "tags": ", ".join(map(str, info.get("tags") or ())) or None,
            "format": "short" if is_short else "long",
            "video": beside["video"].get(stem),
            "thumbnail": beside["thumbnail"].get(stem),
        }
        records.append({name: None if value is None else str(value) for name, value in record.items()})
    if not records:
        raise PopnetError(f"{folder} is a folder without {_INFO} files. Give a table, or use yt-dlp --write-info-json.")
    frame = pl.DataFrame(records, schema=dict.fromkeys(records[0], pl.String))
    return frame.select(column for column in frame if column.null_count() < frame.height)


def match_media(frame: pl.DataFrame, folder: Path) -> tuple[pl.DataFrame, list[str]]:
    """Fills empty `video` and `thumbnail` cells from file names. A name that fits several videos fills none."""
    if not folder.is_dir():
        raise PopnetError(f"--media {folder} is not a folder.")
    ids = [re.split(r"[/=]", text.rstrip("/"))[-1] if text else None for text in frame["given_id"]]
    titles = pl.Series([plain(text or "") or None for text in frame["headline"]], dtype=pl.String)
    titles = titles.set(titles.is_duplicated(), None)
    notes = []
    for column, paths in _media_files(folder.absolute()).items():
        by_id = _index([(name, path) for path in paths for name in _ids_in(path.stem)])
        by_name = _index([(path.stem, path) for path in paths])
        by_title = _index([(plain(re.sub(r"\s*\[[\w-]+\]$", "", path.stem)), path) for path in paths])
        matched = [
            by_name.get(name) or by_id.get(name) or by_title.get(title) for name, title in zip(ids, titles, strict=True)
        ]
        frame = frame.with_columns(pl.col(column).fill_null(pl.Series(matched, dtype=pl.String)))
        if paths:
            count = sum(path is not None for path in matched)
            notes.append(f"{count:,} of {frame.height:,} rows were matched to one of {len(paths):,} {column} files.")
    if not notes:
        raise PopnetError(f"--media {folder} holds no videos or pictures.")
    return frame, notes


def _ids_in(stem: str) -> set[str]:
    """`Title [id]`, `id Title` and `Title-id`. A short id could be a word of a title, so it needs brackets."""
    edges = [stem[:length] for length in range(8, len(stem)) if not stem[length].isalnum()]
    edges += [stem[-length:] for length in range(8, len(stem)) if not stem[-length - 1].isalnum()]
    return {*re.findall(r"[\[(]([\w-]+)[\])]$", stem), *edges}


def _index(named: list[tuple[str, Path]]) -> dict[str | None, str]:
    """Names that point at one file, or at one file in several formats."""
    files: dict[str, list[Path]] = {}
    for name, path in named:
        files.setdefault(name, []).append(path)
    return {name: str(paths[0]) for name, paths in files.items() if len({p.with_suffix("") for p in paths}) == 1}
