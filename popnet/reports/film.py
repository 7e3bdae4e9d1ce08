"""The opening of a video with its heatmap overlaid. A worker runs this, so it imports no torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popnet.media.video import open_video
from popnet.media.writing import write_video
from popnet.reports.overlay import Pixels, overlay

_RATE, _LONGEST_SIDE = 12, 854


def write_overlaid(source: str, path: Path, times: list[float], heat: NDArray[np.float32], seconds: float) -> None:
    """heat: [times, rows, columns]. It fades from each sampled frame to the next."""

    def frames() -> Iterator[Pixels]:
        with open_video(source) as video:
            for time, frame in video.frames_at([index / _RATE for index in range(max(1, round(seconds * _RATE)))]):
                position = float(np.interp(time, times, range(len(times))))
                before, share = int(position), position % 1
                blend = (1 - share) * heat[before] + share * heat[min(before + 1, len(heat) - 1)]
                yield overlay(video.pixels(frame, longest=_LONGEST_SIDE), blend)

    write_video(path, frames(), _RATE, preset="ultrafast", threads="1")
