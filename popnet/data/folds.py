"""Cross-validation over the train and val rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.splits import group_position

_TRAINING_FOLDS = 5
_FIRST_FITTED = 0.25  # of a rolling cross-validation


@dataclass(frozen=True)
class Folds:
    position: NDArray[np.float64]  # [rows], from 0 to 1, the same for duplicates
    fold: NDArray[np.intp]  # [rows]; -1 for the oldest rows of a rolling one, which are never held out
    fitted: NDArray[np.bool_]  # [rows, folds]
    rolling: bool
    # [rows], from which the oldest can be scored all the same, though not to judge a model
    for_oldest: NDArray[np.bool_]


def make_folds(frame: pl.DataFrame, split_kind: str) -> Folds:
    """The last fold is the val rows, so there every term has learned from the same rows, and they compete fairly.
    Where the test rows are the newest, each fold is fitted on older rows only."""
    rolling, is_train = split_kind == "time", (frame["split"] == "train").to_numpy()
    position = np.ones(frame.height)
    position[is_train] = group_position(frame.filter(is_train), split_kind)
    share = (position - _FIRST_FITTED) / (1 - _FIRST_FITTED) if rolling else position
    fold = np.floor(share * _TRAINING_FOLDS).astype(np.intp).clip(-1)
    numbers = np.arange(_TRAINING_FOLDS + 1)
    fitted, groups = fold[:, None] < numbers if rolling else fold[:, None] != numbers, frame["group"].to_numpy()
    # A repost in another channel lies in another fold.
    has_held_duplicate = np.column_stack([np.isin(groups, groups[fold == number]) for number in numbers])
    return Folds(position, fold, fitted & ~has_held_duplicate, rolling, ~np.isin(groups, groups[fold < 0]))
