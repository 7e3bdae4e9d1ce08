"""Whether a run has fallen behind. Each sign must be both large and beyond chance."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from popnet.data.targets import Measure
from popnet.evaluation.pairs import Floats
from popnet.insights.effects import Comparison
from popnet.insights.habits import as_matrix
from popnet.insights.phrases import phrase_habits
from popnet.reports.figures import as_change
from popnet.review.tally import IN_RANGE

LEAST_VIDEOS = 30
_SURE = 2.0  # standard errors
_LEAST_PAYOFF, _LEAST_COVERAGE = 0.75, 0.7
_LARGE = 0.3  # of the errors' deviation
_PHRASE_CHANCE = 0.01  # that any phrase stands out by luck


def _mean_error(values: Floats, units: np.ndarray) -> float:
    """The larger of the plain standard error and the one that counts units."""
    deviations = values - values.mean()
    return float(np.maximum(np.linalg.norm(np.bincount(units, deviations)), np.linalg.norm(deviations)) / len(values))


def _signs(ledger: pl.DataFrame, measure: Measure) -> Iterator[tuple[str, str]]:
    """Each one's kind, and its sentence."""
    errors = ledger["error"].to_numpy()
    comparison, large = Comparison(ledger, errors), _LARGE * errors.std()
    lifts, units = comparison.centred(ledger["lift"].fill_null(0).to_numpy()), comparison.units
    if (spread := np.mean(lifts**2)) > 1e-9:
        shortfall = np.mean(lifts * comparison.outcomes) / spread
        doubt = _mean_error(lifts * (comparison.outcomes - shortfall * lifts), units) / spread
        if (payoff := 1 + shortfall) + _SURE * doubt < _LEAST_PAYOFF:
            share = f"only {payoff:.0%}" if payoff >= 0.005 else "none"
            yield "payoff", f"Taste has moved: {share} of the differences that popnet saw in the content came true"
    habits = phrase_habits(ledger["headline"], "headline")
    effects = comparison.effects(as_matrix(habits, ledger.height))
    is_missed = (effects.chance * len(habits) < _PHRASE_CHANCE) & (np.abs(effects.effect) - effects.reach > large)
    if is_missed.any():
        most = np.argmax(np.abs(effects.z) * is_missed)
        change = as_change(effects.effect[most], measure)
        yield (
            "phrase",
            f"popnet misjudges {habits[most].name}: against its forecasts, such videos did {change} on the others",
        )
    if abs(errors.mean()) - _SURE * _mean_error(errors, units) > large:
        yield (
            "level",
            f"The level has moved: results were {as_change(float(np.median(errors)), measure)} on the forecasts",
        )
    held = ledger.select(IN_RANGE.cast(pl.Float64)).to_series().to_numpy()  # NaN where no range was given
    if held.mean() + _SURE * _mean_error(held, units) < _LEAST_COVERAGE:
        yield "range", f"The range held only {held.mean():.0%} of the videos, where it aims at 80%"


def reasons_to_retrain(ledger: pl.DataFrame, measure: Measure) -> list[str]:
    """A recent change drowns among older videos, so the newest half is tried too."""
    ledger, found = ledger.sort("published", maintain_order=True), dict[str, str]()
    for count in (ledger.height, ledger.height // 2 if ledger["published"].count() else 0):
        where = "." if count == ledger.height else f", among the newest {count:,} videos."
        for kind, sentence in _signs(ledger.tail(count), measure) if count >= LEAST_VIDEOS else ():
            found.setdefault(kind, sentence + where)
    return list(found.values())
