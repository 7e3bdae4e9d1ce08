"""A ridge regression on one representation of the content, and the signals that it gives."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.folds import Folds
from popnet.data.history import History
from popnet.inputs.representations import Matrix, Representation
from popnet.terms.baseline import Baseline, Floats, Trend
from popnet.terms.ridge import fit_ridges, within_groups

_PENALTIES = (0.5, 1.5, 4.0, 12.0, 40.0)


def shown(matrix: Matrix) -> NDArray[np.bool_]:
    """Which rows have anything in this representation."""
    return np.diff(matrix.indptr) > 0 if hasattr(matrix, "indptr") else matrix.any(axis=1)


def content_signals(
    name: str, content: Floats, usual: Floats, known: Floats, present: NDArray[np.bool_]
) -> dict[str, Floats]:
    """A linear model's score counts as far as it departs from the channel's usual content, which the baseline holds
    already. For a channel with little history it also hints at the channel."""
    return {f"{name}.departure": (content - usual) * present, f"{name}.newcomer": content / (1 + known)}


@dataclass(frozen=True)
class ContentRidge:
    slopes: NDArray[np.float32]  # [features]
    centre: Trend  # its mean score by followers, which the baseline holds already

    def __call__(self, matrix: Matrix, frame: pl.DataFrame) -> Floats:
        return (matrix @ self.slopes - self.centre(frame)) * shown(matrix)


@dataclass(frozen=True)
class RidgeFitter:
    """What every representation's ridge learns from. The frames hold the representations' columns."""

    frame: pl.DataFrame
    history: History
    baseline: Baseline
    folds: Folds
    surprises: Floats  # [videos]
    groups: np.ndarray  # [videos], each with a level of its own
    prior_count: float

    def _slopes(self, matrix: Matrix) -> np.ndarray:
        """[features, 1 + folds + 1] at the best penalty: for the oldest rows, each fold, and new ones."""
        folds, present, count = self.folds, shown(matrix)[:, None], self.folds.fitted.shape[1]
        fit = partial(fit_ridges, matrix, self.surprises, self.groups, prior_count=self.prior_count)
        tried = np.repeat([count - 2, count - 1], len(_PENALTIES))  # two folds are enough to choose by
        held = (folds.fold[:, None] == tried) & present
        errors = self.surprises[:, None] - matrix @ fit(folds.fitted[:, tried] & present, np.tile(_PENALTIES, 2))
        errors -= (errors * held).sum(axis=0) / np.maximum(held.sum(axis=0), 1)
        squares = errors * within_groups(self.groups, held, self.prior_count)(errors)
        losses = squares.sum(axis=0).reshape(2, -1).sum(axis=0)
        fitted = np.column_stack([folds.for_oldest, folds.fitted, np.ones(len(present), bool)]) & present
        return fit(fitted, np.full(count + 2, _PENALTIES[losses.argmin()]))

    def fit(self, representation: Representation, matrix: Matrix) -> tuple[ContentRidge, dict[str, Floats]]:
        """The ridge on all rows, and the signals out of fold."""
        basis = representation.basis()
        fits = self._slopes(matrix) if basis is None else basis @ self._slopes(matrix @ basis)
        present, sizes = shown(matrix), self.frame.select("followers", "format")
        trends = [
            Trend.fit(sizes.with_columns(value=scores).filter(present), ("followers",), rising=False)
            for scores in (matrix @ fits).T
        ]

        def centred(rows: Matrix, frame: pl.DataFrame) -> Floats:
            return (rows @ fits - np.column_stack([trend(frame) for trend in trends])) * shown(rows)[:, None]

        past = centred(representation.matrix(self.history.frame), self.history.frame)
        expected = self.baseline(self.frame, self.history, self.baseline.remembered(self.history, past))
        own_fold = np.arange(len(present)), self.folds.fold + 1
        content, usual = centred(matrix, self.frame)[own_fold], expected.usual_content[own_fold]
        signals = content_signals(representation.name, content, usual, expected.known, present)
        return ContentRidge(np.ascontiguousarray(fits[:, -1]), trends[-1]), signals
