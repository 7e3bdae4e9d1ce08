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


def synthetic_log(path: Path, lines: int) -> Path:
    """A day of requests for 50,000 videos, from a fifth as many users as lines."""
    if path.exists():
        return path
    random = np.random.default_rng(0)
    user, second = random.integers(lines // 5, size=lines), np.sort(random.integers(86_400, size=lines))
    line = pl.format(
        '10.{}.{}.{} - - [{} +0000] "GET /videos/clip-{}.mp4 HTTP/1.1" {} {} "https://example.org/watch" '
        '"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0 Safari/537.36"',
        *(pl.Series(part) for part in (user >> 16, user >> 8 & 255, user & 255)),
        pl.from_epoch(pl.Series(1_700_000_000 + second)).dt.to_string("%d/%b/%Y:%H:%M:%S"),
        pl.Series(random.zipf(1.2, lines) % 50_000),
        pl.Series(random.choice([200, 206, 206, 206, 404], lines)),
        pl.Series(random.integers(10**7, size=lines)),
        pl.Series(100 + user % 30),
    )
    pl.select(line).write_csv(path, include_header=False, quote_style="never")
    return path


def synthetic_totals(path: Path, videos: int) -> Path:
    """A week of hourly totals."""
    random, hours = np.random.default_rng(0), np.arange(1, 169)
    rates = random.lognormal(8, 1, (videos, 1)) * hours ** -random.uniform(0.5, 2, (videos, 1))
    totals = (rates * random.lognormal(0, 0.3, rates.shape)).cumsum(axis=1).astype(int)
    pl.DataFrame(totals, [f"views_{hour}" for hour in hours]).write_csv(path)
    return path


def transcoded(clip: Path, path: Path, codec: str, width: int, height: int, **options: str) -> Path:
    if path.exists():
        return path
    with av.open(str(clip)) as source, av.open(str(draft := path.with_suffix(".partial")), "w", "mp4") as output:
        stream = output.add_stream(codec, 30, options, width=width, height=height, pix_fmt="yuv420p")
        for frame in source.decode(video=0):
            frame.pict_type = av.video.frame.PictureType.NONE  # the encoder chooses its own
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return draft.replace(path)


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
    return run_on(synthetic_table(work / "20000x100.csv", 20_000, 100), work / "run-20000")
