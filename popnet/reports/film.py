"""The opening of a video with its heatmap overlaid. A worker runs this, so it imports no torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popnet.media.bars import inside_bars
from popnet.media.scaling import Pixels, Preprocessing
from popnet.media.video import open_video
from popnet.media.writing import write_video
from popnet.reports.overlay import overlay

_RATE, _LONGEST_SIDE = 12, 640


def write_overlaid(
    source: str, path: Path, times: list[float], heat: NDArray[np.float32], seconds: float, how: Preprocessing
) -> None:
    """heat: [times, rows, columns]. It fades from each sampled frame to the next."""

    def frames() -> Iterator[Pixels]:
        with open_video(source, how) as video:
            for time, frame in video.frames_at([index / _RATE for index in range(max(1, round(seconds * _RATE)))]):
                position = float(np.interp(time, times, range(len(times))))
                before, share = int(position), position % 1
                blend = (1 - share) * heat[before] + share * heat[min(before + 1, len(heat) - 1)]
                pixels = video.whole(frame, longest=_LONGEST_SIDE).copy()
                inside = inside_bars(pixels) if how.as_shown else np.s_[:, :]
                pixels[inside] = overlay(pixels[inside], blend)
                yield pixels

    write_video(path, frames(), _RATE, preset="ultrafast", threads="1")
