"""Fits the precedent term, weighing its signals out of fold."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from popnet.console import progress
from popnet.data.folds import Folds
from popnet.data.history import History, series_name
from popnet.evaluation.metrics import group_numbers
from popnet.inputs.representations import CONTEXT, INPUT_OF, LOOKALIKES, Matrix, Views, weekday
from popnet.inputs.videos import Videos
from popnet.settings import Settings
from popnet.terms.baseline import Baseline, Floats, Trend
from popnet.terms.precedent import SIMILAR_VIEWS, Precedent, content_signals, shown, similar_signals, weighted_sum
from popnet.terms.ridge import fit_ridges, within_groups
from popnet.terms.similar import Similar
from popnet.training.stacking import HeldOut

_PENALTIES = (0.5, 1.5, 4.0, 12.0, 40.0)
_OUTLIER_DEVIATIONS = 2.0  # a viral video counts, but only so far
_CHANNEL_PRIOR_COUNT = 1.2  # in videos


@dataclass(frozen=True)
class FittedPrecedent:
    unweighed: Precedent
    signals: dict[str, dict[str, Floats]]  # input: its signals, each [videos], out of fold

    def by_input(self) -> dict[str, Floats]:
        """An input is judged by the plain sum of its signals: weights chosen on these rows would flatter it."""
        return {name: np.sum(list(found.values()), axis=0) for name, found in self.signals.items() if found}

    def weighed(self, inputs: Collection[str], held: HeldOut) -> tuple[Precedent, Floats]:
        """The term on these inputs alone, and its scores out of fold."""
        signals = {key: signal for name in inputs for key, signal in self.signals.get(name, {}).items()}
        weights = held.weigh(signals)
        return replace(self.unweighed, weights=weights), weighted_sum(signals, weights, len(held.rows))


def view_names(videos: Videos, parts: Collection[str]) -> list[str]:
    context = {name: weekday(videos.frame) if name == "weekday" else videos.frame[name] for name in CONTEXT}
    wanted = {
        "ngrams": "headline" in videos.inputs and ("ngrams" in parts or "similar" in parts),
        **{
            view: INPUT_OF[view] in videos.inputs and "vectors" in parts
            for view in ("meaning", "frames", "thumbnail", LOOKALIKES)
        },
        **{name: "context" in parts and cells.drop_nulls().n_unique() > 1 for name, cells in context.items()},
    }
    return [view for view, is_wanted in wanted.items() if is_wanted]


@dataclass(frozen=True)
class _Lesson:
    """What every view's ridge learns from. The frames are from `Views.with_vectors`."""

    views: Views
    frame: pl.DataFrame
    history: History
    baseline: Baseline
    folds: Folds
    surprises: Floats  # [videos]
    groups: np.ndarray  # [videos], each with a level of its own
    prior_count: float

    def slopes(self, matrix: Matrix) -> np.ndarray:
        """[features, folds + 1] at the penalty that is best out of fold. The last are fitted on all rows."""
        folds, present = self.folds, shown(matrix)[:, None]
        fit, count = (
            partial(fit_ridges, matrix, self.surprises, self.groups, prior_count=self.prior_count),
            folds.fitted.shape[1],
        )
        tried = np.repeat([count - 2, count - 1], len(_PENALTIES))  # two folds are enough to choose by
        held = (folds.fold[:, None] == tried) & present
        errors = self.surprises[:, None] - matrix @ fit(folds.fitted[:, tried] & present, np.tile(_PENALTIES, 2))
        errors -= (errors * held).sum(axis=0) / np.maximum(held.sum(axis=0), 1)
        losses = (
            (errors * within_groups(self.groups, held, self.prior_count)(errors)).sum(axis=0).reshape(2, -1).sum(axis=0)
        )
        fitted = np.column_stack([folds.fitted, np.ones(len(present), bool)]) & present
        return fit(fitted, np.full(count + 1, _PENALTIES[losses.argmin()]))

    def ridge(self, view: str, matrix: Matrix) -> tuple[np.ndarray, Trend, dict[str, Floats]]:
        """The final slopes and their mean score by followers, and the signals out of fold."""
        if view == LOOKALIKES and self.views.landmarks:
            basis = self.views.landmarks.basis()
            fits = basis @ self.slopes(matrix @ basis)
        else:
            fits = self.slopes(matrix)
        present, sizes = shown(matrix), self.frame.select("followers", "format")
        trends = [
            Trend.fit(sizes.with_columns(value=scores).filter(present), ("followers",), rising=False)
            for scores in (matrix @ fits).T
        ]

        def centred(rows: Matrix, frame: pl.DataFrame) -> Floats:
            return (rows @ fits - np.column_stack([trend(frame) for trend in trends])) * shown(rows)[:, None]

        past = centred(self.views.matrix(view, self.history.frame), self.history.frame)
        expected = self.baseline(self.frame, self.history, self.baseline.remembered(self.history, past))
        own_fold = np.arange(len(present)), self.folds.fold.clip(0)
        content, usual = centred(matrix, self.frame)[own_fold], expected.usual_content[own_fold]
        signals = content_signals(view, content, usual, expected.known, present)
        return np.ascontiguousarray(fits[:, -1]), trends[-1], signals


def fit_precedent(
    videos: Videos, known: Videos, baseline: Baseline, folds: Folds, held: HeldOut, settings: Settings
) -> FittedPrecedent:
    """`videos` are the train and val rows; `known` are the rows of their history."""
    parts = settings.model.precedent
    names = view_names(videos, parts)
    views = Views.fit(videos, names)
    frame, history = views.with_vectors(videos), History(views.with_vectors(known), settings.min_age_days)
    if held.tests.any():
        surprises, groups, prior_count = held.residuals, held.tests, 0.0
    else:
        surprises = held.residuals if history.dated else baseline.above_trend(frame)
        groups, prior_count = group_numbers(frame.select(series_name()), "series"), _CHANNEL_PRIOR_COUNT
    surprises = surprises.clip(*(surprises.mean() + _OUTLIER_DEVIATIONS * surprises.std() * np.array([-1, 1])))
    lesson = _Lesson(views, frame, history, baseline, folds, surprises, groups, prior_count)
    similar = Similar(history, baseline.surprises(history), views)
    slopes, centres = {}, {}
    by_input: dict[str, dict[str, Floats]] = {INPUT_OF[view]: {} for view in names}
    with progress("Precedent", len(names), "view") as bar:
        for view in names:
            matrix, found = views.matrix(view, frame), by_input[INPUT_OF[view]]
            if shown(matrix).any() and (view != "ngrams" or "ngrams" in parts):
                slopes[view], centres[view], signals = lesson.ridge(view, matrix)
                found |= signals
            if "similar" in parts and view in SIMILAR_VIEWS:
                found |= similar_signals(frame, {view: matrix}, similar)
            bar.update()
    return FittedPrecedent(Precedent(views, slopes, centres, {}), by_input)
