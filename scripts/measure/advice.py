"""Is the advice right? Prints the figures of docs/benchmarks.md on thumbnails, explanations and ties.

python scripts/measure/advice.py DATA WORK [--only PART ...]
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from planted import flower, load_footage, paste, plant, planted_catalogue
from running import run_parts
from tables import CASES, trained

import popnet

LONG_CLIPS = 30


def _other_pictures(data: Path) -> list[Path]:
    return sorted((data / "yt-trending/images").iterdir())


def _thumbnail_catalogue(folder: Path, opening: Path, footage: list[np.ndarray], others: list[Path]) -> pl.DataFrame:
    """Every row has the same video. Only the thumbnails hold the cause."""
    folder.mkdir(exist_ok=True)
    random, rows = np.random.default_rng(1), []
    for index in range(400):
        source = footage[random.integers(len(footage))]
        picture = flower(random) if index % 2 else Image.open(others[random.integers(len(others))])
        Image.fromarray(paste(picture, random)[0](source[random.integers(len(source))])).save(folder / f"{index}.jpg")
        views = int(random.lognormal(np.log(20_000 if index % 2 else 2_000), 0.3))
        rows.append({"video": str(opening), "thumbnail": str(folder / f"{index}.jpg"), "views": views})
    return pl.DataFrame(rows)


def thumbnails(data: Path, work: Path) -> None:
    footage, others, random = load_footage(data / "clips/videos"), _other_pictures(data), np.random.default_rng(2)
    openings = planted_catalogue(work, data / "clips/videos", others)
    clips = [work / f"long-{index}.mp4" for index in range(LONG_CLIPS)]
    starts = [
        plant(clip, footage[index % len(footage)], flower(random), 60, random)["start"]
        for index, clip in enumerate(clips)
    ]
    tables = {
        "openings": openings,
        "thumbnails only": _thumbnail_catalogue(work / "thumbnails", work / "0.mp4", footage, others),
    }
    for name, table in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            run = popnet.train(table, Path(folder, "run"))
            firsts = (
                np.array([run.thumbnails(clip, out=Path(folder, "picks"), top=1)[0]["time"] for clip in clips]) + 1e-3
            )
        hits = ((firsts >= starts) & (firsts < np.add(starts, 1))).sum()
        print(f"trained on {name}: the first pick is in the planted second in {hits} of {LONG_CLIPS}")


def openings(data: Path, work: Path) -> None:
    footage, random, hits = load_footage(data / "clips/videos"), np.random.default_rng(3), 0
    with tempfile.TemporaryDirectory() as folder:
        run, clip = (
            popnet.train(planted_catalogue(work, data / "clips/videos", _other_pictures(data)), folder),
            work / "cut.mp4",
        )
        for index in range(LONG_CLIPS):
            start = plant(clip, footage[index % len(footage)], flower(random), 30, random)["start"]
            hits += -1 < start - run.openings(clip)[0]["start"] < 6
    print(f"the best opening shows the cause in its first six seconds in {hits} of {LONG_CLIPS}")


def explanations(data: Path, _: Path) -> None:
    for name in ("yt-channels-2018", "yt-thumbnails"):
        with trained(data, name) as run:
            print(name, run.evaluate(explanations=True)["explanations"])


def shuffled(data: Path, _: Path) -> None:
    """Small real channels whose views are shuffled, half with their dates and half without."""
    videos = (
        pl.read_csv(data / CASES["yt-datascience"].file)
        .drop_nulls("Views")
        .filter(pl.len().over("Channel_Name") >= 180)
    )
    channels, tied = videos.partition_by("Channel_Name"), []
    for seed in range(40):
        table = channels[seed % len(channels)].head(180).with_columns(pl.col("Views").shuffle(seed))
        with tempfile.TemporaryDirectory() as folder:
            run = popnet.train(table, folder, ignore=["published"] * (seed % 2), dates="day-first")
            ranked = run.headlines(channels[seed % len(channels)]["Title"].tail(5).to_list())
            tied.append(all(row["tied_with_best"] or row["unusual"] for row in ranked))
    print(f"all headlines tied in {sum(tied)} of {len(tied)} runs")
    table = pl.read_csv(data / CASES["yt-channels-2018"].file).with_columns(pl.col("video_views").shuffle(0))
    with tempfile.TemporaryDirectory() as folder:
        print("yt-channels-2018, shuffled:", popnet.train(table, folder).metrics["verdict"])


if __name__ == "__main__":
    run_parts(__doc__, thumbnails, openings, explanations, shuffled)
