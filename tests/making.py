"""Inputs that the tests make for themselves."""

import csv
import socket
import subprocess
import sys
from datetime import date, timedelta
from fractions import Fraction

import av
import numpy as np
import polars as pl
from PIL import Image

GOOD, BAD = ["secret", "amazing"], ["minutes", "agenda"]
FILLER = ["the", "a", "new", "our", "video", "about", "garden", "kitchen", "street", "week", "day", "story", "home"]


def encode(
    path, frames, *, times=None, rate=30, codec="libx264", pix_fmt="yuv420p", source="rgb24", setup=None, **options
):
    """Writes RGB frames; `times` gives each one's own time in seconds."""
    container_options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(
            codec, rate, options | ({"x265-params": "log-level=none"} if codec == "libx265" else {})
        )
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        tick = Fraction(1, 1000) if times else Fraction(1, rate)
        stream.codec_context.time_base = tick
        if setup:
            setup(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), source)
            if source == "rgb48le":
                frame = frame.reformat(format=pix_fmt, dst_colorspace=9)
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count, size=(32, 128)):
    """Frames that show their number as eight grey or white stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    return [
        np.broadcast_to(np.repeat(55 + 200 * row, size[1] // 8)[None, :, None], (*size, 3)).astype(np.uint8)
        for row in bits
    ]


def number_on(pixels):
    bars = pixels[:, pixels.shape[1] // 16 :: pixels.shape[1] // 8].mean(axis=(0, 2)) > 155
    return int(bars @ (1 << np.arange(8)))


def noise(count, seed=0, size=(48, 64)):
    return list(np.random.default_rng(seed).integers(0, 256, (count, *size, 3), np.uint8))


def headlines(count, *, channels=6, dated=False, effect=1.0, seed=0):
    """A synthetic table: each GOOD word doubles the views, each BAD word halves them, and channels differ."""
    random = np.random.default_rng(seed)
    levels, rows = np.random.default_rng(1).normal(0, 1.5, channels), []
    for index in range(count):
        words = [*random.choice(FILLER, 4), *(word for word in GOOD + BAD if random.random() < 0.3)]
        lift = effect * (sum(word in words for word in GOOD) - sum(word in words for word in BAD))
        channel = index % channels
        followers = 10_000 * (1 + channel)
        row = {
            "id": f"v{seed}-{index}",
            "headline": " ".join(random.permutation(words)),
            "channel": f"Channel {channel}",
        }
        row |= {"followers": followers, "views": int(followers * 2 ** (levels[channel] + lift + random.normal(0, 0.7)))}
        rows.append(row | ({"published": date(2020, 1, 1) + timedelta(days=index * 1000 // count)} if dated else {}))
    return pl.DataFrame(rows)


def picture(path, redness, seed):
    """Blotches from blue (0) to red (1)."""
    blotches = np.random.default_rng(seed).integers(0, 60, (9, 16, 3)) + np.array(
        [190 * redness, 20, 190 * (1 - redness)]
    )
    Image.fromarray(blotches.astype(np.uint8)).resize((128, 72), Image.Resampling.BICUBIC).save(path)
    return str(path)


def with_thumbnails(table, folder):
    """A red thumbnail has eight times the views of a blue one."""
    redness = np.random.default_rng(2).random(table.height)
    paths = [picture(folder / f"{seed}.png", each, seed) for seed, each in enumerate(redness)]
    return table.with_columns(thumbnail=pl.Series(paths), views=(table["views"] * 8**redness).cast(pl.Int64))


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def command(*words):
    return [sys.executable, "-m", "popnet", *map(str, words)]


def popnet_process(*words, **keywords):
    return subprocess.run(command(*words), capture_output=True, encoding="utf-8", timeout=300, **keywords)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
