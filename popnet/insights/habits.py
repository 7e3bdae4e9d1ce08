"""Something that a publisher does in some videos and not in others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from popnet.evaluation.pairs import Floats

LEAST_VIDEOS = 8


@dataclass(frozen=True)
class Habit:
    """Several may share a name, as one concept does at several degrees. At most one of them is reported."""

    name: str
    kind: str
    rows: NDArray[np.intp]
    clarity: Floats | None = None  # [rows]: how plainly each shows it
    is_asked_for: bool = False


def as_matrix(habits: list[Habit], videos: int) -> sparse.csc_array:
    """[videos, habits], 1 where a video has the habit."""
    rows = np.concatenate([np.zeros(0, np.intp), *(habit.rows for habit in habits)])
    bounds = np.cumsum([0, *(len(habit.rows) for habit in habits)])
    return sparse.csc_array((np.ones(len(rows)), rows, bounds), (videos, len(habits)))
