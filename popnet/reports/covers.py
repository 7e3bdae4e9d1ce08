"""A picture to stand for a video in a report."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from popnet.encoders import jobs
from popnet.errors import MediaError
from popnet.media.scaling import Pixels
from popnet.predictor.predictor import Predictor

_SIDE = 320


def cover_of(row: Mapping[str, Any], predictor: Predictor) -> Pixels | None:
    """The thumbnail, or else a frame of the opening. None where the files are no longer there."""
    path, times = (row["thumbnail"], None) if row["thumbnail"] else (row["video"], [0.0, 0.5])
    try:
        return (
            predictor.inputs.workers.call(partial(jobs.read_sizes, path, times, [None], _SIDE))[0][-1] if path else None
        )
    except MediaError:
        return None
