"""Jobs that look through a whole video. Workers run them, so they import no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from popnet.encoders import jobs
from popnet.media.quality import MEASURED_SIDE, Look
from popnet.media.video import Timeline, open_video


@dataclass(frozen=True)
class Scanned:
    times: list[float]
    looks: list[Look]
    data: NDArray[np.float16] | NDArray[np.uint8]  # features [frames, width] or, for a GPU to encode, pixels


def read_timeline(path: str) -> Timeline:
    with open_video(path) as video:
        return video.timeline()


def scan(path: str, times: Sequence[float], graph: Path | None, *, keys_only: bool) -> Scanned | None:
    """None where the video ends before the first of the times."""
    with open_video(path) as video:
        frames = video.key_frames_at(times) if keys_only else video.frames_at(times)
        found = [
            (time, Look.of(video.pixels(frame, longest=MEASURED_SIDE)), video.pixels(frame, jobs.SIDE))
            for time, frame in frames
        ]
    if not found:
        return None
    shown, looks, pixels = map(list, zip(*found, strict=True))
    return Scanned(
        shown, looks, jobs.pool(jobs.run_graph(graph, np.stack(pixels), threads=1)) if graph else np.stack(pixels)
    )
