"""Synthetic catalogues: real footage with a picture pasted on it for one second."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_image

from popnet.errors import MediaError
from popnet.media.video import open_video
from popnet.media.writing import write_video

WIDTH, HEIGHT, RATE = 384, 216, 10


def load_footage(
    folder: Path, size: tuple[int, int] = (WIDTH, HEIGHT), rate: int = RATE, seconds: int = 12
) -> list[np.ndarray]:
    """The start of each video that lasts 7 s and is not black, as [frames, height, width, 3]."""
    footage = []
    for path in sorted(folder.iterdir()):
        try:
            with open_video(path) as video:
                frames = [
                    np.asarray(Image.fromarray(video.pixels(frame)).resize(size))
                    for _, frame in video.frames_at([index / rate for index in range(seconds * rate)])
                ]
        except MediaError:
            continue
        if len(frames) >= 7 * rate and np.mean(frames[::rate]) > 20:
            footage.append(np.stack(frames))
    return footage


def flower(random: np.random.Generator) -> Image.Image:
    """The cause: a different crop of one photograph each time."""
    left, top, side = random.integers((130, 50, 260), (190, 110, 320)).tolist()
    return Image.fromarray(load_sample_image("flower.jpg")).crop((left, top, left + side, top + side))


def paste(
    picture: Image.Image, random: np.random.Generator
) -> tuple[Callable[[np.ndarray], np.ndarray], dict[str, float]]:
    """What puts the picture on a frame at a random place, and that place in fractions of the frame."""
    side = int(HEIGHT * random.uniform(0.4, 0.55))
    patch = np.asarray(ImageOps.fit(picture.convert("RGB"), (side, side)))
    left, top = random.integers(WIDTH - side), random.integers(HEIGHT - side)

    def onto(frame: np.ndarray) -> np.ndarray:
        frame = frame.copy()
        frame[top : top + side, left : left + side] = patch
        return frame

    return onto, {
        "left": left / WIDTH,
        "top": top / HEIGHT,
        "right": (left + side) / WIDTH,
        "bottom": (top + side) / HEIGHT,
    }


def plant(
    path: Path, footage: np.ndarray, picture: Image.Image, seconds: int, random: np.random.Generator
) -> dict[str, float]:
    """Writes one clip, and returns when and where the picture is."""
    onto, box = paste(picture, random)
    first, offset = random.integers((seconds - 1) * RATE + 1), random.integers(len(footage))
    frames = (footage[(offset + index) % len(footage)] for index in range(seconds * RATE))
    write_video(
        path, (onto(frame) if first <= index < first + RATE else frame for index, frame in enumerate(frames)), RATE
    )
    return {"start": first / RATE, **box}


def planted_catalogue(folder: Path, footage_folder: Path, others: list[Path], clips: int = 400, seed: int = 0) -> Path:
    """Half of the clips show the flower and are popular; the rest show one of `others`."""
    table = folder / "videos.csv"
    if table.exists():
        return table
    folder.mkdir(parents=True, exist_ok=True)
    random, footage, rows = np.random.default_rng(seed), load_footage(footage_folder), []
    for index in range(clips):
        popular = index % 2 == 0
        picture = flower(random) if popular else Image.open(others[random.integers(len(others))])
        where = plant(folder / f"{index}.mp4", footage[random.integers(len(footage))], picture, 6, random)
        views = int(random.lognormal(np.log(20_000 if popular else 2_000), 0.3))
        split = "train" if index // 2 % 10 < 7 else "val" if index // 2 % 10 == 7 else "test"
        rows.append({"id": index, "video": f"{index}.mp4", "views": views, "split": split, "cause": popular, **where})
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return table
