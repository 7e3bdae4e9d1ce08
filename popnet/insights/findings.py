"""Which habits hold. They are searched for in some videos, and checked on the others."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from popnet.insights.effects import Comparison, Mask, survivors
from popnet.insights.habits import Habit, as_matrix

_SEARCHED, _RECENT = 0.6, 1 / 3  # shares of a habit's videos, and of a channel's
_CUTS, _LEAST_PARTED = 40, 40
_FALSE_SHARE, _SEARCH_CHANCE, _CHECK_CHANCE = 0.03, 0.02, 0.05
_HUNCH_SHARE, _HUNCH_CHANCE = 0.3, 0.01
_MOST_CONFIRMED, _MOST_HUNCHES, _MOST_TRIED = 20, 8, 300
_SAME_VIDEOS, _WITHIN, _OWN_Z = 0.5, 0.9, 2.0


@dataclass
class Found:
    habit: Habit
    effect: float
    reach: float  # half of its interval
    confirmed: bool
    fading: bool | None  # None without dates, or with too few recent videos
    also: list[str] = field(default_factory=list)  # other names of much the same videos


def _in_time(frame: pl.DataFrame) -> np.ndarray:
    """From 0 to 1 within each channel; NaN without dates. A test stays whole."""
    rank = pl.col("published").min().over(pl.coalesce("test", "key")).rank("min")
    return frame.select(((rank - 1) / pl.len()).over("channel")).to_series().to_numpy()


def _positions(frame: pl.DataFrame) -> np.ndarray:
    """From 0 to 1, by which videos are parted: in time, or else by lot. A small channel stays whole."""
    small = pl.when(pl.len().over("channel") < min(_LEAST_PARTED, frame.height / 10)).then("channel")
    lots = frame.select(
        lot=pl.coalesce("test", small, "key").rank("dense"), by_lot=small.is_not_null() | pl.col("published").is_null()
    )
    drawn = np.random.default_rng(0).random(frame.height + 1)[lots["lot"]]
    return np.where(lots["by_lot"], drawn, _in_time(frame))


def _is_same(later: Found, kept: Found) -> bool:
    """Much the same videos; or some of the kept one's videos, with much the same effect."""
    shared, own, others = (
        len(np.intersect1d(later.habit.rows, kept.habit.rows)),
        len(later.habit.rows),
        len(kept.habit.rows),
    )
    is_part = shared >= _WITHIN * own and abs(later.effect - kept.effect) <= later.reach
    return later.effect * kept.effect > 0 and (shared >= _SAME_VIDEOS * (own + others - shared) or is_part)


def _distinct(candidates: list[Found], comparison: Comparison) -> list[Found]:
    """In order. One that says nothing beyond those before it is dropped, or becomes another name of one."""
    kept, left = list[Found](), comparison.outcomes
    basis = np.zeros((0, len(left)))
    for each in candidates:
        habit, rivals = each.habit, sum(other.confirmed == each.confirmed for other in kept)
        if any(habit.name in (other.habit.name, *other.also) for other in kept):
            continue
        twins = [other for other in kept if _is_same(each, other)]
        own = comparison.centred(np.bincount(habit.rows, minlength=len(left)).astype(float))
        own -= basis @ own @ basis
        own /= np.linalg.norm(own) + 1e-6
        adds = np.sign(each.effect) * own @ left > _OWN_Z * left.std()
        if twins and not habit.is_asked_for:
            twins[0].also.append(habit.name)
        elif habit.is_asked_for or (adds and rivals < (_MOST_CONFIRMED if each.confirmed else _MOST_HUNCHES)):
            kept.append(each)
            basis, left = np.vstack([basis, own]), left - own @ left * own
    return kept


def _holds(comparison: Comparison, habits: list[Habit], position: np.ndarray, signs: np.ndarray) -> Mask:
    """Which are found in some videos and hold in the others. Each is parted within its own time, so new ones count."""
    cuts = np.array([np.quantile(position[habit.rows], _SEARCHED) for habit in habits])
    cuts = (cuts * _CUTS).round() / _CUTS
    searched, checked = np.ones((2, len(habits)))  # chances by luck; the check is one-sided
    for cut in np.unique(cuts):
        some = np.flatnonzero(cuts == cut)
        matrix = as_matrix([habits[number] for number in some], len(position))
        search, check = comparison.effects(matrix, position < cut), comparison.effects(matrix, position >= cut)
        searched[some] = search.chance
        checked[some] = np.where(
            (search.effect * signs[some] > 0) & (check.effect * signs[some] > 0), check.chance / 2, 1
        )
    return (searched <= _SEARCH_CHANCE) & (checked <= _CHECK_CHANCE)


def find(frame: pl.DataFrame, habits: list[Habit]) -> list[Found]:
    """The confirmed ones first, each kind by strength. The frame needs `against_usual`."""
    comparison, matrix = Comparison(frame, frame["against_usual"].to_numpy()), as_matrix(habits, frame.height)
    is_recent = _in_time(frame) >= 1 - _RECENT
    whole, earlier, recent = (comparison.effects(matrix, among) for among in (None, ~is_recent, is_recent))
    is_confirmed = survivors(whole.chance, _FALSE_SHARE)
    is_confirmed &= _holds(comparison, habits, _positions(frame), np.sign(whole.effect))
    is_hunch = survivors(whole.chance, _HUNCH_SHARE) & (whole.chance <= _HUNCH_CHANCE)
    is_asked = np.array([habit.is_asked_for for habit in habits], bool) & np.isfinite(whole.error)
    doubt = np.hypot(earlier.error, recent.error)
    loss = np.sign(earlier.effect) * (earlier.effect - recent.effect)
    is_fading = (loss > _OWN_Z * doubt) & (loss > np.abs(earlier.effect) / 2)
    order = np.lexsort((-np.abs(whole.z), ~(is_asked & is_confirmed), ~is_confirmed))
    ranks = np.cumsum((is_confirmed | is_hunch)[order])
    candidates = [
        Found(
            habits[number],
            float(whole.effect[number]),
            float(whole.reach[number]),
            bool(is_confirmed[number]),
            bool(is_fading[number]) if np.isfinite(doubt[number]) else None,
        )
        for number in order[((is_confirmed | is_hunch)[order] & (ranks <= _MOST_TRIED)) | is_asked[order]]
    ]
    return _distinct(candidates, comparison)
