"""A synthetic catalogue with a planted cause, drawn from nothing."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from popnet.console import progress
from popnet.launch import own_cores
from popnet.media.writing import write_video

CAUSE = 'a striped balloon in view for one second, and "secret" in the headline'
_WIDTH, _HEIGHT, _RATE, _SECONDS = 384, 216, 6, 6
_FOLLOWERS = {"Meadow": 20_000, "Ridge": 150_000}
_OPENERS = ("A morning", "An evening", "One day", "A slow walk", "An hour", "A weekend")
_PLACES = ("in the hills", "above the valley", "near the lake", "on the farm", "by the forest", "past the village")


def _landscape(random: np.random.Generator) -> Image.Image:
    """Twice the frame's width, for the camera to pan across."""
    top, bottom = random.uniform((70, 120, 190), (140, 180, 250)), random.uniform((200, 190, 170), (255, 235, 235))
    sky = np.linspace(top, bottom, _HEIGHT)[:, None].repeat(2 * _WIDTH, axis=1)
    picture = Image.fromarray(sky.astype(np.uint8))
    draw, across = ImageDraw.Draw(picture), np.arange(0, 2 * _WIDTH + 8, 8)
    for depth in (0.55, 0.7, 0.85):
        ridge = _HEIGHT * depth + 18 * np.sin(across / random.uniform(50, 130) + random.uniform(0, 6))
        colour = tuple(int(value * (1.5 - depth)) for value in random.uniform((60, 130, 70), (130, 190, 130)))
        draw.polygon([(0, _HEIGHT), *zip(across.tolist(), ridge.tolist(), strict=True), (2 * _WIDTH, _HEIGHT)], colour)
    return picture


def _draw_balloon(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    for side in (-1, 1):
        draw.line((x + 28 * side, y + 28, x + 8 * side, y + 56), "#3a2a1a", 2)
    draw.rectangle((x - 9, y + 54, x + 9, y + 66), "#7a4a20")
    for stripe, half in enumerate((40, 31, 20, 8)):
        draw.ellipse((x - half, y - 44, x + half, y + 42), ("#d62828", "#fcd34d")[stripe % 2])


def _draw_cloud(draw: ImageDraw.ImageDraw, x: int, y: int) -> None:
    for right, down, radius in ((-28, 8, 20), (0, -4, 28), (28, 8, 20), (0, 12, 18)):
        draw.circle((x + right, y + down), radius, "#f4f4f6")


def draw_clip(path: Path, balloon: bool, seed: int) -> None:
    """A pan across hills. For one second a balloon, or else a cloud, is in view."""
    random = np.random.default_rng(seed)
    landscape, first = _landscape(random), int(random.integers((_SECONDS - 1) * _RATE + 1))
    x, y = int(random.integers(60, _WIDTH - 60)), int(random.integers(55, _HEIGHT - 80))

    def frames() -> Iterator[NDArray[np.uint8]]:
        for index in range(_SECONDS * _RATE):
            frame = landscape.crop((4 * index, 0, 4 * index + _WIDTH, _HEIGHT))
            if first <= index < first + _RATE:
                (_draw_balloon if balloon else _draw_cloud)(ImageDraw.Draw(frame), x, y - 2 * (index - first))
            yield np.asarray(frame)

    write_video(path, frames(), _RATE, threads="1")


def draw_catalogue(folder: Path, count: int) -> Path:
    """Writes the clips and videos.csv. The same `count` always gives the same catalogue."""
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    balloon, secret = random.random((2, count)) < 0.5
    channels = random.choice(list(_FOLLOWERS), count)
    followers = np.array([_FOLLOWERS[channel] for channel in channels])
    rows = pl.DataFrame(
        {
            "id": [f"synthetic-{index:03}" for index in range(count)],
            "headline": [
                f"{random.choice(_OPENERS)} {random.choice(_PLACES)}: "
                f"{'the secret' if has else random.choice(['the usual', 'our'])} path"
                for has in secret
            ],
            "channel": channels,
            "followers": followers,
            "views": (followers * 2 ** (1.6 * balloon + 1.4 * secret + random.normal(-3, 0.3, count))).astype(int),
        }
    ).with_columns(video="videos/" + pl.col("id") + ".mp4")
    with ThreadPoolExecutor(own_cores()) as threads, progress("Drawing clips", count, "clip") as bar:
        for _ in threads.map(draw_clip, [folder / path for path in rows["video"]], balloon, range(count)):
            bar.update()
    rows.write_csv(folder / "videos.csv")
    return folder / "videos.csv"
