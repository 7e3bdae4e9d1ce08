"""Forecasters. Each takes training videos' early totals [videos, hours] and final totals [videos], and returns what
forecasts the final totals of others. A total of 0 is read as 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from popnet.forecasts.gompertz import gompertz_forecast
from popnet.launch import own_cores

Floats = NDArray[np.float64]
_CENTRES = 100
_MOST_KERNEL_ROWS = 4000  # kernel machines grow with the square of their rows


@dataclass(frozen=True)
class Early:
    hours: NDArray[np.int64]
    totals: Floats  # [videos, hours]
    cues: Floats  # [videos, cues]; there may be none

    @property
    def seen(self) -> Floats:
        return np.maximum(self.totals[:, -1], 1)

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> "Early":
        return Early(self.hours, self.totals[rows], self.cues[rows])


Forecaster = Callable[[Early], Floats]
Learner = Callable[[Early, Floats], Forecaster]


def mrse(forecasts: Floats, truths: Floats) -> float:
    """The mean relative squared error."""
    return float(np.mean((forecasts / truths - 1) ** 2))


def log_linear(early: Early, final: Floats) -> Forecaster:
    """Szabo and Huberman: the mean of a log-normal ratio."""
    logs = np.log(final / early.seen)
    return lambda new: new.seen * np.exp(logs.mean() + logs.var() / 2)


def constant_scaling(early: Early, final: Floats) -> Forecaster:
    """Szabo and Huberman: the factor of least relative squared error."""
    shares = early.seen / final
    return lambda new: new.seen * shares.sum() / (shares**2).sum()


def growth_profile(early: Early, final: Floats) -> Forecaster:
    """Szabo and Huberman: the mean share of the final views that has come by now."""
    return lambda new: new.seen / np.mean(early.seen / final)


def _least_relative_error(features: Floats, final: Floats, penalty: float) -> Floats:
    relative = features / final[:, None]
    scale = np.maximum(np.sqrt((relative**2).mean(axis=0)), 1e-12)
    ridge = np.sqrt(penalty) * np.eye(len(scale))
    return (
        np.linalg.lstsq(np.vstack([relative / scale, ridge]), np.r_[np.ones(len(final)), np.zeros(len(scale))])[0]
        / scale
    )


def _gains(early: Early) -> Floats:
    return np.diff(early.totals, prepend=0)


def multivariate_linear(early: Early, final: Floats) -> Forecaster:
    """Pinto, Almeida and Gonçalves: a weight for each hour's views."""
    weights = _least_relative_error(_gains(early), final, 0)
    return lambda new: _gains(new) @ weights


def multivariate_rbf(early: Early, final: Floats, *, width: float, penalty: float) -> Forecaster:
    """Pinto, Almeida and Gonçalves: the same, with closeness to some videos. `width` is in median distances."""
    centres = _gains(early)[np.random.default_rng(0).permutation(len(final))[:_CENTRES]]
    sigma = width * max(float(np.median(euclidean_distances(centres))), 1e-9)

    def features(videos: Early) -> Floats:
        return np.hstack(
            [_gains(videos), np.exp(-euclidean_distances(_gains(videos), centres, squared=True) / (2 * sigma**2))]
        )

    weights = _least_relative_error(features(early), final, penalty)
    return lambda new: features(new) @ weights


def popularity_svr(early: Early, final: Floats, *, c: float, gamma: float) -> Forecaster:
    """Trzciński and Rokita: RBF support vector regression from log views, and any visual cues, to log views."""

    def features(videos: Early) -> Floats:
        return np.hstack([np.log1p(videos.totals), videos.cues])

    rows, count = slice(None, None, 1 + len(final) // _MOST_KERNEL_ROWS), features(early).shape[1]
    model = make_pipeline(StandardScaler(), SVR(C=c, gamma=gamma / count, epsilon=0.05)).fit(
        features(early)[rows], np.log(final)[rows]
    )
    return lambda new: np.exp(model.predict(features(new)))


def gompertz(early: Early, final: Floats, *, until: int, steady: bool) -> Forecaster:
    """Hoiles, Aprem and Krishnamurthy: each video's own curve, which learns nothing from other videos."""
    return lambda new: np.array([gompertz_forecast(new.hours, totals, until, steady=steady) for totals in new.totals])


def _momentum(early: Early) -> Floats:
    """How large a video is, and what share of its views came in each of the last stretches."""
    totals, count = np.c_[np.zeros(len(early.seen)), early.totals], len(early.hours)
    lags = sorted({0, count, *(min(count, lag) for lag in (1, 2, 3, 4, 6, 8, 12, 16, count // 2, count * 3 // 4))})
    shares = (totals[:, -1:] - totals[:, [-1 - lag for lag in lags]]) / early.seen[:, None]
    stretches = np.log(np.maximum(np.diff(shares), 0) + 1e-3)
    return np.column_stack(
        [np.log(early.seen), np.log(np.maximum(shares[:, 1:], 0) + 1e-3), stretches, np.diff(stretches)]
    )


def _kernel_ratios(features: Floats, ratios: Floats) -> Callable[[Floats], Floats]:
    """Kernel ridge regression of the log ratio, taken to the least relative squared error by Gauss-Newton steps."""
    scaler, logs = StandardScaler().fit(features), np.log(ratios)

    def kernel(videos: Floats) -> Floats:
        new, known = (scaler.transform(each) / np.sqrt(features.shape[1]) for each in (videos, features))
        return 1 + 0.05 * new @ known.T + rbf_kernel(new, known, gamma=0.6)

    gram, goals, trust = kernel(features), logs, np.ones(len(logs))
    for _ in range(4):
        weights = solve(gram + np.diag(1 / trust), goals - logs.mean(), assume_a="pos")
        guessed = logs.mean() + gram @ weights
        misses = np.exp(guessed - logs)
        trust = misses.clip(0.05, 3) ** 2
        goals = guessed - (misses - 1) * misses / trust
    return lambda videos: np.exp(logs.mean() + kernel(videos) @ weights)


def momentum(early: Early, final: Floats) -> Forecaster:
    """Ours: the geometric mean of trees and a kernel machine on recent growth."""
    features, ratios = _momentum(early), final / early.seen
    trees = ExtraTreesRegressor(300, min_samples_leaf=5, max_features=0.5, random_state=0, n_jobs=own_cores())
    trees.fit(features, ratios, ratios**-2)  # so that a leaf's mean is the ratio of least relative squared error
    trees.n_jobs = 1  # threads would sum the trees in a changing order
    rows = slice(None, None, 1 + len(final) // _MOST_KERNEL_ROWS)
    kernel = _kernel_ratios(features[rows], ratios[rows])
    return lambda new: new.seen * np.sqrt(trees.predict(_momentum(new)) * kernel(_momentum(new)))


def learners(until: int) -> dict[str, list[Learner]]:
    """Each model's candidates; the validation rows choose among them."""
    return {
        "log_linear": [log_linear],
        "constant_scaling": [constant_scaling],
        "growth_profile": [growth_profile],
        "multivariate_linear": [multivariate_linear],
        "multivariate_rbf": [
            partial(multivariate_rbf, width=width, penalty=penalty) for width in (0.3, 1, 3) for penalty in (1, 30)
        ],
        "popularity_svr": [partial(popularity_svr, c=c, gamma=gamma) for c in (3, 30) for gamma in (0.02, 0.2)],
        "gompertz": [partial(gompertz, until=until, steady=steady) for steady in (False, True)],
        "momentum": [momentum],
    }
