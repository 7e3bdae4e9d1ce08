"""Fits every forecaster, chooses on validation rows, and forecasts what is still running."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold

from popnet.console import progress
from popnet.evaluation.metrics import spearman
from popnet.forecasts.models import Early, Floats, Learner, learners, mrse

Rows = NDArray[np.intp]
_RANGE_FOLDS = 5


@dataclass(frozen=True)
class Contest:
    val: dict[str, float]  # model: its mRSE
    test: dict[str, dict[str, float]]
    best: str
    learner: Learner
    factors: tuple[float, float]  # of a forecast, that bound its 80% range
    range_coverage: float


def forecast_with(learner: Learner, early: Early, final: Floats, known: Rows, new: Rows) -> Floats:
    """Never below what a video has already."""
    return np.maximum(learner(early[known], final[known])(early[new]), early[new].seen)


def hold_contest(early: Early, final: Floats, train: Rows, val: Rows, test: Rows, until: int) -> Contest:
    """After choosing on `val`, each model learns again from the train and val rows together."""
    fitted, chosen, val_errors, guesses = np.r_[train, val], {}, {}, {}
    with progress("Forecasting", len(learners(until)), "model") as bar:
        for name, candidates in learners(until).items():
            errors = [mrse(forecast_with(each, early, final, train, val), final[val]) for each in candidates]
            chosen[name], val_errors[name] = candidates[int(np.argmin(errors))], min(errors)
            guesses[name] = forecast_with(chosen[name], early, final, fitted, test)
            bar.update()
    best = min(val_errors, key=val_errors.__getitem__)
    # The val rows alone are too few for the tails.
    misses = [
        final[fitted[held]] / forecast_with(chosen[best], early, final, fitted[known], fitted[held])
        for known, held in KFold(_RANGE_FOLDS, shuffle=True, random_state=0).split(fitted)
    ]
    low, high = np.quantile(np.concatenate(misses), [0.1, 0.9], method="weibull")
    factors = min(float(low), 1.0), max(float(high), 1.0)
    covered = (final[test] >= factors[0] * guesses[best]) & (final[test] <= factors[1] * guesses[best])
    figures = {
        name: {"mrse": mrse(guess, final[test]), "spearman": spearman(guess, final[test])}
        for name, guess in guesses.items()
    }
    return Contest(val_errors, figures, best, chosen[best], factors, float(covered.mean()))
