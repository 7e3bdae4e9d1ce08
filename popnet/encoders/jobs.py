"""What a worker process does with one file. It imports neither torch nor polars, so workers start quickly."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popnet.media.scaling import AS_SHOWN, Preprocessing

SIDE = 224
REGION_WIDTH = 128  # features of one region of a frame, under pooling=spatial
_FRAMES_AT_ONCE = 6  # more would overflow a core's cache

Times = Sequence[float] | None  # None for a still picture


def open_graph(graph: Path | bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


kept_graph = cache(open_graph)


def run_graph(path: Path, pixels: NDArray[np.uint8], threads: int) -> NDArray[np.float32]:
    """pixels: [frames, side, side, 3]. Returns maps [frames, rows, columns, width]."""
    session = kept_graph(path, threads)
    batches = (pixels[first : first + _FRAMES_AT_ONCE] for first in range(0, len(pixels), _FRAMES_AT_ONCE))
    return np.concatenate([session.run(None, {"pixels": batch})[0] for batch in batches])


def pool(maps: NDArray[np.float32]) -> NDArray[np.float16]:
    """Features [frames, width], as they are cached."""
    return maps.mean(axis=(1, 2)).astype(np.float16)


def read_sizes(
    path: str, times: Times, sides: Sequence[int | None], longest: float = math.inf, how: Preprocessing = AS_SHOWN
) -> list[list[NDArray[np.uint8]]]:
    """For each of `sides`, the file's frames. None keeps their shape, and their size up to `longest`."""
    if times is None:
        from popnet.media.picture import read_picture

        return [[read_picture(path, side, longest, how)] for side in sides]
    from popnet.media.video import open_video

    with open_video(path, how) as video:
        frames = [[video.pixels(frame, side, longest) for side in sides] for _, frame in video.frames_at(times)]
    return [list(sized) for sized in zip(*frames, strict=True)]


def read_pixels(path: str, times: Times, how: Preprocessing = AS_SHOWN) -> NDArray[np.uint8]:
    """What the backbone sees: [frames, side, side, 3]."""
    return np.stack(read_sizes(path, times, [SIDE], how=how)[0])


def read_features(path: str, times: Times, how: Preprocessing, graph: Path) -> NDArray[np.float16]:
    return pool(run_graph(graph, read_pixels(path, times, how), threads=1))


def read_seconds(path: str) -> str:
    """As the header states them, in whole seconds; empty where it does not."""
    from popnet.media.video import open_video

    with open_video(path) as video:
        return str(round(video.stated_seconds) or "")
