"""The public tables that the figures in the docs come from. DATA is a folder that holds them under these names."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import popnet
from popnet.api.tables import read_for
from popnet.data.catalogue import build_catalogue
from popnet.inputs.collection import Inputs
from popnet.settings import compose_settings


@dataclass(frozen=True)
class Case:
    file: str
    ignore: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()


CASES = {
    "yt-channels-2018": Case("yt-channels-2018/videos.csv.gz"),
    "yt-search-2026": Case("yt-search-2026/videos.csv.gz", ("published", "collected")),
    "yt-search-2026-dated": Case("yt-search-2026/videos.csv.gz", ("split",)),
    "yt-trending": Case("yt-trending/videos.csv", ("channel", "published", "category")),
    "yt-thumbnails": Case("yt-thumbnails/videos.csv", ("published",), ("target=views",)),
    "yt-thumbnails-no-duration": Case("yt-thumbnails/videos.csv", ("published", "duration"), ("target=views",)),
    "yt-thumbnails-picture": Case(
        "yt-thumbnails/videos.csv", ("published", "duration", "headline", "category"), ("target=views",)
    ),
    "vine-2015": Case("vine-2015/videos.csv.gz"),
    "tiktok-transcripts": Case("tiktok-transcripts/videos.csv.gz"),
    "yt-datascience": Case("yt-datascience-catalogues/videos.csv.gz"),
    "upworthy": Case("upworthy/arms.csv.gz", overrides=("target=clicks",)),
    "bilibili": Case("bilibili/videos.csv"),
}


def without_test_rows(path: Path, case: Case) -> pl.DataFrame:
    """The train and val rows alone. popnet splits them afresh, so designs are compared without the test rows."""
    settings = compose_settings(case.overrides)
    table = read_for(path, settings, {"ignore": case.ignore}, Inputs.of(settings))
    rows = build_catalogue(table, settings).mature.filter(pl.col("split") != "test")
    return rows.select(name for name in table.columns if name not in ("split", "channel_name"))


@contextmanager
def trained(data: Path, name: str, overrides: Sequence[str] = (), *, validation: bool = False) -> Iterator[popnet.Run]:
    case = CASES[name]
    table = without_test_rows(data / case.file, case) if validation else data / case.file
    ignore = [column for column in case.ignore if column == "channel" or not validation]
    with tempfile.TemporaryDirectory() as folder:
        yield popnet.train(table, folder, overrides=[*case.overrides, *overrides], ignore=ignore)
