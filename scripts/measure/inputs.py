"""Synthetic tables and long videos for timing."""

from datetime import datetime
from pathlib import Path

import av
import numpy as np
import polars as pl

from popnet.api.drawing import draw_catalogue
from popnet.api.run import Run
from popnet.api.training import train


def synthetic_table(path: Path, rows: int, channels: int, words: int = 10) -> Path:
    """Made-up words in Zipf's proportions, a few of which move the views."""
    if path.exists():
        return path
    random = np.random.default_rng(rows + channels)
    syllables = np.array([consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"])
    vocabulary = pl.Series(["".join(word) for word in np.random.default_rng(0).choice(syllables, (30_000, 3))])
    drawn, channel = random.zipf(1.2, (rows, words)) % len(vocabulary), random.permutation(rows) % channels
    level = np.random.default_rng(1).normal(0, 1, channels)[channel] + 0.4 * np.sin(drawn[:, :10]).sum(axis=1)
    pl.DataFrame(
        {
            "video_id": [f"id-{path.stem}-{row}" for row in range(rows)],
            "title": vocabulary.gather(drawn.ravel()).reshape((rows, words)).arr.join(" "),
            "channel": "channel " + pl.Series(channel).cast(pl.String),
            "followers": 1000 * (1 + channel % 500),
            "views": (1000 * (1 + channel % 500) * 2 ** (level + random.normal(size=rows))).astype(int),
            "published": pl.Series(random.integers(0, 3000 * 86_400, rows) * 10**6).cast(pl.Duration("us"))
            + datetime(2016, 1, 1),
            "likes": random.integers(0, 9999, rows),
        }
    ).write_csv(path)
    return path


def looped(clip: Path, path: Path, seconds: float) -> Path:
    """The clip over and over, without encoding it again."""
    if path.exists():
        return path
    with av.open(str(draft := path.with_suffix(".partial")), "w", "mp4") as output:
        offset, copy, tick = 0, None, 0
        while offset * tick < seconds:
            with av.open(str(clip)) as source:
                stream = source.streams.video[0]
                copy, tick = copy or output.add_stream_from_template(stream), stream.time_base
                for packet in source.demux(stream):
                    if packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, copy
                        output.mux(packet)
                offset += stream.duration
    return draft.replace(path)


def run_on(table: Path, folder: Path) -> Run:
    return Run(folder) if (folder / "model").exists() else train(table, folder)


def video_run(work: Path) -> Run:
    table = work / "demo" / "videos.csv"
    return run_on(table if table.exists() else draw_catalogue(table.parent, 160), work / "demo" / "run")


def headline_run(work: Path) -> Run:
    return run_on(synthetic_table(work / "20000x100.csv", 20_000, 100), work / "headline-run")
