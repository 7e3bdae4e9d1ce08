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
    files = [column for column in predictor.inputs.table_columns if column.is_file and row.get(column.name)]
    if (column := min(files, key=lambda each: each.kind != "picture", default=None)) is None:
        return None
    job = partial(jobs.read_sizes, row[column.name], None if column.kind == "picture" else [0.0, 0.5], [None], _SIDE)
    try:
        return predictor.inputs.workers.call(job)[0][-1]
    except MediaError:
        return None
