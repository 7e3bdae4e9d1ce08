"""H.264 clips for timing, from real footage where a folder of it is given."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from planted import load_footage
from sklearn.datasets import load_sample_images

from popnet.media.writing import write_video

RATE = 30
SIZES = {"360p": (640, 360, 1), "720p": (1280, 720, 3), "1080p": (1920, 1080, 6)}  # width, height, Mb/s


@cache
def _sources(footage: Path | None) -> list[np.ndarray]:
    if footage:
        return load_footage(footage, (640, 360), RATE, seconds=7)
    pans = [
        [photo[step // 2 : step // 2 + 300, step // 2 : step // 2 + 533] for step in range(210)]
        for photo in load_sample_images().images
    ]
    return [np.stack(pan) for pan in pans]


def make_clip(
    path: Path, number: int, size: tuple[int, int, int], seconds: float, footage: Path | None, **options: str
) -> Path:
    """Light noise makes each clip distinct, and makes the encoder use its bit rate."""
    width, height, megabits = size
    if path.exists():
        return path
    sources = _sources(footage)
    source, noise = (
        sources[number % len(sources)],
        np.random.default_rng(number).integers(0, 6, (7, height, width, 3), np.uint8),
    )

    def frames() -> Iterator[np.ndarray]:
        for index in range(round(seconds * RATE)):
            yield cv2.add(cv2.resize(source[index % len(source)], (width, height)), noise[index % len(noise)])

    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(draft := path.with_suffix(".partial"), frames(), RATE, b=f"{megabits}M", **options)
    return draft.replace(path)


def make_clips(folder: Path, size: str, count: int, footage: Path | None) -> tuple[Path, list[Path]]:
    """A table, and the clips of 7 s that it lists."""
    clips = [make_clip(folder / size / f"{number}.mp4", number, SIZES[size], 7, footage) for number in range(count)]
    table = folder / size / f"{count}.csv"
    table.write_text("video\n" + "".join(f"{clip.name}\n" for clip in clips), encoding="utf-8")
    return table, clips


def make_pictures(work: Path, count: int, footage: Path | None) -> tuple[Path, list[Path]]:
    """Distinct JPEGs of 1280 × 720, as YouTube asks for, and their table."""
    clips, folder = make_clips(work, "720p", 24, footage)[1], work / "pictures"
    paths = [folder / f"{number}.jpg" for number in range(count)]
    folder.mkdir(exist_ok=True)
    for first, clip in enumerate(clips if not all(map(Path.exists, paths)) else ()):
        with av.open(clip) as container:
            for path, frame in zip(paths[first :: len(clips)], container.decode(video=0), strict=False):
                frame.to_image().save(path, quality=90, comment=path.name)
    (table := folder / f"{count}.csv").write_text("\n".join(["thumbnail", *(path.name for path in paths)]), "utf-8")
    return table, paths
