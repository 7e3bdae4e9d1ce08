"""Each input's lift on rows that were held out, and what differences between headlines' lifts are worth."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.history import series_name
from popnet.evaluation.metrics import group_numbers
from popnet.evaluation.ties import Closeness, alike_pairs, measured, measured_alike, random_pairs
from popnet.predictor.model import Model
from popnet.terms.baseline import Floats
from popnet.terms.protocol import HeldOutScores, TrainingSet


@dataclass(frozen=True)
class HeldOutLifts:
    model: Model
    found: dict[str, HeldOutScores]
    training: TrainingSet

    def of(self, name: str, twins: pl.Series | None = None) -> Floats:
        """[videos]; NaN where a row was not held out. Where only some terms held it out, they speak for all."""
        lifts = np.array(
            [
                self.model.weights.terms[key] * term.held_out_lift(name, self.found[key], self.training, twins)
                for key, term in self.model.terms_moved_by(name).items()
            ]
        )  # [terms, videos]
        is_held, total = np.isfinite(lifts), np.nansum(lifts, axis=0)
        is_whole, is_wider = is_held.all(axis=0), (is_held & ~is_held.all(axis=0)).any(axis=1)
        if is_whole.any() and (spread := lifts[is_wider][:, is_whole].sum(axis=0).std()):
            total[~is_whole] *= total[is_whole].std() / spread
        return np.where(is_held.any(axis=0), total, np.nan)

    def closeness(self, name: str, lifts: Floats, groups: NDArray[np.int64]) -> list[Closeness]:
        """For the headlines of input `name`. `groups` are the rows' channels or tests."""
        training, rows = self.training, np.isfinite(lifts) & self.training.held_out.rows
        frame, outcomes = training.videos.frame, training.held_out.residuals
        any_two = measured(lifts, outcomes, random_pairs(rows, groups), 0.0, None)
        if training.target.divisor.compares_arms:  # they are wordings of one story already
            return [any_two]
        peers = frame.select(peers=pl.concat_str(series_name().fill_null(""), pl.Series(training.folds.fold)))
        headlines = frame.select("key", headline=self.model.inputs[name].cells(frame))
        pairs, overlaps = alike_pairs(headlines, rows, group_numbers(peers, "peers"))
        numbers = np.full(frame.height, np.nan)
        numbers[pairs] = np.arange(len(overlaps))
        twins = pl.Series(numbers, nan_to_null=True).cast(pl.String)
        apart = self.of(name, twins) if len(overlaps) else lifts
        return [any_two, *measured_alike(apart, outcomes, pairs, overlaps, any_two)]
