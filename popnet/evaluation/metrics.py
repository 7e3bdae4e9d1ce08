"""Measures of scores against outcomes, with intervals from a bootstrap of independent units.

`draws` [resamples, units] and `counts` [resamples, videos] are how often a resample holds each.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.data.targets import Target
from popnet.evaluation.pairs import Floats, arm_pairs, channel_pairs, listed_pairs, pair_count, pick_gain
from popnet.evaluation.units import effective_count
from popnet.results import Measures, PairCounts
from popnet.threads import in_threads

RESAMPLES = 400
_CELLS_AT_ONCE = 400_000  # which stay in a cache
_CALIBRATION_BINS = 10


def _ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def _by_level(levels: NDArray[np.intp], counts: Floats) -> Floats:
    """Sums `counts` over videos of the same level: [resamples, levels]."""
    return np.array([np.bincount(levels, each) for each in counts])


def _levels(values: Floats) -> NDArray[np.intp]:
    return np.unique(values, return_inverse=True)[1]


class _Ranking:
    """Of some values, within each resample."""

    def __init__(self, levels: NDArray[np.intp], counts: Floats) -> None:
        tied = _by_level(levels, counts)
        ranks = tied.cumsum(axis=1)
        ranks -= (tied + ranks[:, -1:]) / 2
        self.ranks = ranks.take(levels, axis=1)  # [resamples, videos]: mean ranks, centred
        self.squares, self._counts = np.vecdot(tied * ranks, ranks), counts

    @cached_property
    def _weighted(self) -> Floats:
        return self._counts * self.ranks

    def correlation(self, other: "_Ranking") -> Floats:
        return _ratio(np.vecdot(self._weighted, other.ranks), np.sqrt(self.squares * other.squares), 0.0)


def spearman(scores: Floats, outcomes: Floats) -> float:
    """0 where either is constant."""
    once = np.ones((1, len(scores)))
    return float(_Ranking(_levels(outcomes), once).correlation(_Ranking(_levels(scores), once))[0])


def calibration_bins(probabilities: Floats) -> NDArray[np.intp]:
    return np.minimum((probabilities * _CALIBRATION_BINS).astype(np.intp), _CALIBRATION_BINS - 1)


def _unit_sums(probabilities: Floats, labels: NDArray[np.bool_], units: NDArray[np.intp]) -> Floats:
    """[3 + bins, units]: right calls, hits, calls of popular, and each bin's excess of probability."""
    called, bins = probabilities > 0.5, calibration_bins(probabilities)
    gaps = ((probabilities - labels) * (bins == each) for each in range(_CALIBRATION_BINS))
    return np.array([np.bincount(units, each) for each in (called == labels, called & labels, called, *gaps)])


def _pair_shares(rows: pl.DataFrame, scores: Floats, target: Target) -> dict[str, tuple[Floats, Floats]]:
    if target.divisor.compares_arms:
        pairs = arm_pairs(rows)
        return {
            "pair_accuracy": listed_pairs(pairs, scores),
            "clear_pair_accuracy": listed_pairs(pairs.filter("clear"), scores),
        }
    outcomes = rows["y"].to_numpy()
    gap = target.measure.least_gap(outcomes)
    return {"pair_accuracy": channel_pairs(group_numbers(rows, "channel"), outcomes, scores, gap)}


def pair_accuracy(rows: pl.DataFrame, scores: Floats, target: Target) -> float | None:
    pairs, right = _pair_shares(rows, scores.round(6), target)["pair_accuracy"]
    return float(right.sum() / pairs.sum()) if pairs.any() else None


def group_numbers(rows: pl.DataFrame, column: str) -> NDArray[np.int64]:
    """A row with an empty cell is a group of its own."""
    alone = "\x1e" + pl.int_range(pl.len()).cast(pl.String)
    return rows.select(pl.col(column).fill_null(alone).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


def _pair_pulls(pairs: Floats, right: Floats, reach: Floats, units: NDArray[np.intp]) -> tuple[float, Floats]:
    """The accuracy and, to first order, how one more draw of each unit moves it.

    reach: [videos], 2 where a video's partners are resampled apart from it, and 1 where with it.
    """
    total = pairs.sum() or np.nan
    accuracy = right.sum() / total
    return accuracy, np.bincount(units, reach * (right - accuracy * pairs)) / total


def _draws(count: int, numbers: range) -> Floats:
    """Resample 0 is the units as they are."""
    drawn = (np.random.default_rng(each).integers(count, size=count) if each else np.arange(count) for each in numbers)
    return np.array([np.bincount(each, minlength=count) for each in drawn], float)


def _widened(samples: Floats, units: NDArray[np.int64]) -> Floats:
    """A bootstrap of few units is too sure of itself. This gives its resamples the spread of Student's t."""
    from scipy import special

    freedom = max(effective_count(units) - 1, 1)
    factor = np.sqrt(1 + 1 / freedom) * special.stdtrit(freedom, 0.975) / special.ndtri(0.975)
    return samples[0] + factor * (samples - samples[0])


def sample_measures(
    rows: pl.DataFrame, scores: Mapping[str, Floats], probabilities: Mapping[str, Floats], target: Target
) -> dict[str, dict[str, Floats]]:
    """Contender, measure: the estimate and then its resamples. All contenders share resamples, so they can be
    subtracted for a paired interval. `rows` needs `y`, `label`, `unit`, and `channel` or the columns of a test."""
    # Scores that differ by rounding alone are ties.
    scores = {name: values.round(6) for name, values in scores.items()}
    units, outcomes, labels = _levels(rows["unit"].to_numpy()), _levels(rows["y"].to_numpy()), rows["label"].to_numpy()
    partners = group_numbers(rows, "test" if target.divisor.compares_arms else "channel")
    reach = 2 - np.minimum(np.bincount(units)[units] / np.bincount(partners)[partners], 1)
    shares = in_threads(lambda values: _pair_shares(rows, values, target), scores.values())
    pulls = {
        name: {key: _pair_pulls(*pairs, reach, units) for key, pairs in each.items()}
        for name, each in zip(scores, shares, strict=True)
    }
    levels = {name: _levels(values) for name, values in scores.items()}
    sums = {name: _unit_sums(probabilities[name], labels, units) for name in scores}

    def measured(numbers: range) -> dict[str, dict[str, Floats]]:
        draws, found = _draws(int(units.max()) + 1, numbers), {}
        counts = draws.take(units, axis=1)
        truth, of_popular = _Ranking(outcomes, counts), counts * labels
        total, popular = counts.sum(axis=1), of_popular.sum(axis=1)
        for name in scores:
            ranking, (right, hits, calls, *gaps) = _Ranking(levels[name], counts), sums[name] @ draws.T
            found[name] = {
                "accuracy": right / total,
                "spearman": truth.correlation(ranking),
                "auc": 0.5 + _ratio(np.vecdot(ranking.ranks, of_popular), popular * (total - popular), np.nan),
                "f1": _ratio(2 * hits, calls + popular, 0.0),
                "calibration_error": np.abs(gaps).sum(axis=0) / total,
            } | {key: accuracy + (draws - 1) @ pull for key, (accuracy, pull) in pulls[name].items()}
        return found

    numbers, at_once = range(1 + RESAMPLES), max(1, _CELLS_AT_ONCE // len(units))
    parts = in_threads(measured, (numbers[first : first + at_once] for first in numbers[::at_once]))
    return {
        name: {key: _widened(np.concatenate([part[name][key] for part in parts]), units) for key in parts[0][name]}
        for name in scores
    }


def interval(samples: Floats, least: float = -np.inf, most: float = np.inf) -> list[float] | None:
    """The central 95% of the resamples."""
    drawn = samples[1:][np.isfinite(samples[1:])]
    return np.quantile(drawn, [0.025, 0.975]).clip(least, most).tolist() if len(drawn) else None


def summarise(samples: Mapping[str, Floats], rows: pl.DataFrame, scores: Floats, target: Target) -> Measures:
    """A measure that these rows cannot give is None."""
    summary: Measures = {key: float(values[0]) if np.isfinite(values[0]) else None for key, values in samples.items()}
    if target.divisor.compares_arms:
        summary["pick_gain"] = pick_gain(rows, scores.round(6))
    intervals = {key: interval(values, -1 if key == "spearman" else 0, 1) for key, values in samples.items()}
    return summary | {"intervals": intervals}


def count_pairs(rows: pl.DataFrame, target: Target) -> PairCounts:
    """How many pairs stand behind each measure of pairs."""
    if target.divisor.compares_arms:
        won = arm_pairs(rows).filter("won")
        return {"pairs": won.height, "clear_pairs": int(won["clear"].sum())}
    outcomes = rows["y"].to_numpy()
    return {"pairs": pair_count(group_numbers(rows, "channel"), outcomes, target.measure.least_gap(outcomes))}
