"""Fits the precedent term, weighing its signals out of fold."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.catalog.history import History
from popnet.console import progress
from popnet.evaluation.metrics import group_numbers
from popnet.features.similar import Similar
from popnet.features.videos import Videos
from popnet.features.views import CONTEXT, INPUT_OF, LOOKALIKES, Matrix, Views, weekday
from popnet.scorers.baseline import Baseline, Floats, Trend
from popnet.scorers.precedent import SIMILAR_VIEWS, Precedent, content_signals, shown, similar_signals, weighted_sum
from popnet.scorers.ridge import fit_ridges, within_groups
from popnet.training.folds import Folds
from popnet.training.weighing import PROOF_Z, HeldOut

_PENALTIES = (0.5, 1.5, 4.0, 12.0, 40.0)
_OUTLIER_DEVIATIONS = 2.0  # a viral video counts, but only so far
_CHANNEL_DOUBT = 1.2  # in videos


@dataclass(frozen=True)
class FittedPrecedent:
    precedent: Precedent
    held_out: Floats  # [videos], out of fold
    z: dict[str, float]  # for each input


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


def _fit_view(matrix: Matrix, surprises: Floats, groups: np.ndarray, doubt: float, folds: Folds) -> np.ndarray:
    """Slopes [features, folds + 1] at the penalty that is best out of fold. The last are fitted on all rows."""
    count, present = folds.fitted.shape[1], shown(matrix)[:, None]
    tried = np.repeat([count - 2, count - 1], len(_PENALTIES))  # two folds are enough to choose by
    slopes = fit_ridges(matrix, surprises, groups, folds.fitted[:, tried] & present, np.tile(_PENALTIES, 2), doubt)
    held = (folds.fold[:, None] == tried) & present
    errors = surprises[:, None] - matrix @ slopes
    errors -= (errors * held).sum(axis=0) / np.maximum(held.sum(axis=0), 1)
    losses = (errors * within_groups(groups, held, doubt)(errors)).sum(axis=0).reshape(2, -1).sum(axis=0)
    fitted = np.column_stack([folds.fitted, np.ones(len(surprises), bool)]) & present
    return fit_ridges(matrix, surprises, groups, fitted, np.full(count + 1, _PENALTIES[losses.argmin()]), doubt)


def fit_precedent(
    videos: Videos,
    known: Videos,
    baseline: Baseline,
    folds: Folds,
    held: HeldOut,
    parts: Collection[str],
    min_age_days: float,
) -> FittedPrecedent:
    """`videos` are the train and val rows; `known` are the rows of their history."""
    names = view_names(videos, parts)
    views = Views.fit(videos, names)
    frame = views.with_vectors(videos)
    history = History(views.with_vectors(known), min_age_days)
    in_tests = held.tests.any()
    surprises = held.residuals if history.dated or in_tests else baseline.above_trend(frame)
    surprises = surprises.clip(*(surprises.mean() + _OUTLIER_DEVIATIONS * surprises.std() * np.array([-1, 1])))
    groups = (
        held.tests if in_tests else group_numbers(frame.select(series=pl.concat_str("channel", "format")), "series")
    )
    similar = Similar(history, baseline.surprises(history), views)
    rows, fold = np.arange(len(videos)), folds.fold.clip(0)

    signals: dict[str, Floats] = {}
    slopes, centres = {}, {}
    with progress("Precedent", len(names), "view") as bar:
        for view in names:
            matrix = views.matrix(view, frame)
            present = shown(matrix)
            if present.any() and (view != "ngrams" or "ngrams" in parts):
                doubt = 0 if in_tests else _CHANNEL_DOUBT
                if view == LOOKALIKES and views.landmarks:
                    basis = views.landmarks.basis()
                    fits = basis @ _fit_view(matrix @ basis, surprises, groups, doubt, folds)
                else:
                    fits = _fit_view(matrix, surprises, groups, doubt, folds)
                content, past = matrix @ fits, views.matrix(view, history.frame)
                trends = [
                    Trend.fit(
                        frame.select("followers", "format", value=fit).filter(present), ("followers",), rising=False
                    )
                    for fit in content.T
                ]
                own = (content - np.column_stack([trend(frame) for trend in trends])) * present[:, None]
                theirs = (past @ fits - np.column_stack([trend(history.frame) for trend in trends])) * shown(past)[
                    :, None
                ]
                expected = baseline(frame, history, theirs)
                signals |= content_signals(
                    view, own[rows, fold], expected.usual_content[rows, fold], expected.known, present
                )
                slopes[view], centres[view] = np.ascontiguousarray(fits[:, -1]), trends[-1]
            if "similar" in parts and view in SIMILAR_VIEWS:
                signals |= similar_signals(frame, {view: matrix}, similar)
            bar.update()

    def of_input(name: str) -> dict[str, Floats]:
        return {key: signal for key, signal in signals.items() if INPUT_OF[key.partition(".")[0]] == name}

    # An input is judged by the plain sum of its signals: weights chosen on these rows would flatter it.
    z = held.z_of_each({INPUT_OF[view]: sum(of_input(INPUT_OF[view]).values(), np.zeros(len(rows))) for view in names})
    weights = held.weigh({key: signal for name in z if z[name] >= PROOF_Z for key, signal in of_input(name).items()})
    return FittedPrecedent(Precedent(views, slopes, centres, weights), weighted_sum(signals, weights, len(rows)), z)
