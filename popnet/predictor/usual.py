"""The one level, at one age, that all of an answer's numbers refer to."""

import numpy as np
import polars as pl

from popnet.data.history import History
from popnet.predictor.model import Model
from popnet.terms.baseline import DRIFT_VIDEOS


def with_usual(frame: pl.DataFrame, history: History, model: Model) -> pl.DataFrame:
    """Adds `usual`, on the scale of `value`, and `age`. The frame needs `key` and what `Predictor.complete` adds.

    The usual is the median of the channel's recent mature videos, and their median age is the default one. At any
    other age the usual is grown or shrunk to match, as the forecast is. A channel without a usual follows the drift of
    the newest videos, and takes their age.
    """
    usual = np.full(frame.height, np.nan) if model.target.divisor.compares_arms else history.usual(frame)
    if not history.dated:
        return frame.with_columns(usual=pl.Series(usual, nan_to_null=True), age=pl.lit(None, pl.Float64))
    usual_age = np.nan_to_num(history.usual(frame, "age"), nan=history.newest_age(DRIFT_VIDEOS))
    age = frame["given_age"].fill_null(pl.Series(usual_age))
    if model.target.divisor.is_usual:  # the label of a mature video is against its predecessors as they were counted
        usual_age = np.where(frame["mature"], frame["counted_age"], usual_age)
    growth = model.baseline.growth(frame, usual_age, age.to_numpy())
    return frame.with_columns(usual=pl.Series(usual + growth, nan_to_null=True), age=age)
