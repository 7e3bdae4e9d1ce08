"""Views counted from NGINX access logs in the combined format."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from popnet.console import progress
from popnet.data.streams import MEDIA_PATH, SEGMENT_NUMBER, videos_of
from popnet.errors import PopnetError
from popnet.results import Band

SESSION_SECONDS = 30 * 60
_LINE = (
    r'^(?<address>[^ ]+) [^\[]*\[(?<time>[^\]]+)\] "(?<request>[^"]*)" (?<status>[0-9]{3}) (?<bytes>[0-9]+|-)'
    r'(?: "[^"]*" "(?<agent>[^"]*)")?'
)
_CHUNK_BYTES = 16 << 20
_BANDS = {"top 1%": 0.01, "next 9%": 0.1, "next 15%": 0.25, "next 25%": 0.5, "bottom half": 1.0}


@dataclass(frozen=True)
class Counted:
    videos: pl.DataFrame  # id, views, bytes; the most viewed first
    lines: int
    unreadable: int
    failed: int


def _chunks(path: Path) -> Iterator[pl.Series]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES):
                yield pl.Series([chunk.decode(errors="replace").strip()]).str.split("\n").explode()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PopnetError(f"{path} is damaged or cut short, so its counts would be wrong. Copy it again.") from error


def _requests(lines: pl.Series, pattern: str | None) -> pl.DataFrame:
    """A row for each line. A user is an address and a browser, and is kept only as a hash."""
    parts = lines.to_frame("line").lazy().select(pl.col("line").str.extract_groups(_LINE)).unnest("line")
    target = pl.when(pl.col("request").str.starts_with("GET ")).then(
        pl.col("request").str.split(" ").list.get(1, null_on_oob=True)
    )
    # Without a pattern, the id is a path for now. A stream's segments share one, or there would be millions.
    named = (
        target.str.extract(pattern) if pattern else target.str.extract(MEDIA_PATH).str.replace(SEGMENT_NUMBER, "0${1}")
    )
    return parts.select(
        id=named.replace("", None).cast(pl.Categorical),
        user=pl.struct("address", "agent").hash(),
        time=pl.col("time")
        .str.to_datetime("%d/%b/%Y:%H:%M:%S %z", strict=False)
        .dt.epoch("s")
        .cast(pl.UInt32, strict=False),
        bytes=pl.col("bytes").cast(pl.Int64, strict=False),
        served=pl.col("status").is_in(["200", "206", "304"]),
    ).collect(engine="streaming")


def count_views(paths: Sequence[Path], pattern: str | None) -> Counted:
    """A user's requests for a video are one view until they pause for over 30 minutes. Files may come in any order."""
    try:
        has_group = len(pl.Series([""]).str.extract_groups(pattern or MEDIA_PATH).struct.fields) > 0
    except pl.exceptions.PolarsError:
        has_group = False
    if not has_group:
        raise PopnetError(f"--pattern {pattern} must be a regular expression whose first group is the video's id.")
    served, lines, unreadable, failed = [], 0, 0, 0
    distinct = list(dict.fromkeys(path.resolve() for path in paths))
    with progress("Reading logs", len(distinct), "file") as bar:
        for path in distinct:
            before = lines - unreadable, lines
            for chunk in _chunks(path):
                requests = _requests(chunk.filter(chunk != ""), pattern)
                lines, unreadable = lines + requests.height, unreadable + requests["time"].null_count()
                requests = requests.drop_nulls(["id", "time"])
                failed += requests.height - int(requests["served"].sum())
                served.append(requests.filter("served").drop("served"))
            if lines > before[1] and lines - unreadable == before[0]:
                raise PopnetError(f"{path.name} is not an NGINX access log in the combined format.")
            bar.update()
    if not sum(part.height for part in served):
        raise PopnetError(
            f"No request that was served matches {pattern or 'a video file'}. "
            "Give a --pattern whose first group is the video's id."
        )
    requests = pl.concat(served)
    spelled = requests["id"].unique().cast(pl.String)
    names = [unquote(name) for name in (spelled if pattern else videos_of(spelled.to_list()))]
    plain = pl.col("id").replace_strict(spelled, names, return_dtype=pl.Categorical)
    requests = requests.with_columns(plain).sort(pl.col("id").to_physical(), "user", "time")
    goes_on = (pl.col("id") == pl.col("id").shift()) & (pl.col("user") == pl.col("user").shift())
    goes_on &= pl.col("time").cast(pl.Int64).diff() <= SESSION_SECONDS
    videos = requests.with_columns(views=~goes_on.fill_null(False)).group_by("id").agg(pl.col("views", "bytes").sum())
    videos = videos.cast({"id": pl.String})
    return Counted(videos.sort("views", "id", descending=[True, False]), lines, unreadable, failed)


def popularity_bands(videos: pl.DataFrame) -> list[Band]:
    """Each band's share of views and of bytes. `videos` has the most viewed first."""
    ends = np.ceil(np.array([0, *_BANDS.values()]) * videos.height).astype(int)

    def share(column: str, start: int, end: int) -> float:
        return int(videos[start:end][column].sum()) / max(1, int(videos[column].sum()))

    return [
        Band(band=band, videos=int(end - start), views=share("views", start, end), bytes=share("bytes", start, end))
        for band, start, end in zip(_BANDS, ends, ends[1:], strict=False)
        if end > start
    ]
