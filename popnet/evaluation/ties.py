"""What a difference in lift between two candidates is worth, as held-out pairs turned out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.encoders.ngrams import plain_words, word_overlap
from popnet.evaluation.pairs import Floats

Pairs = NDArray[np.intp]  # [2, pairs], of rows

_RIGHT_AT_THE_MARGIN = 0.66
_PARTNERS = 20
_OVERLAPS = (0.2, 0.4)  # of their words, from which two headlines are on one subject, and wordings of one story
_LEAST_PAIRS = 40
_MOST_MATCHED, _STRETCH = 6000, 200  # rows
_PAYOFF_DEVIATION = 0.3


@dataclass(frozen=True)
class Closeness:
    """Of pairs of headlines that share at least `overlap` of their words."""

    overlap: float
    margin: float | None  # lifts closer than this cannot be told apart; None where none can
    pairs: int | None = None
    accuracy: float | None = None
    payoff: float | None = None  # the share of a difference in lift that came true


def closeness_at(levels: Sequence[Closeness], overlap: float) -> Closeness:
    return [level for level in levels if level.overlap <= overlap][-1]


def random_pairs(rows: NDArray[np.bool_], groups: NDArray[np.int64]) -> Pairs:
    """Within groups. Where few groups have two rows, pairs across them stand in."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows))
    chosen = chosen[np.argsort(groups[chosen], kind="stable")]
    pairs = np.hstack([np.stack([chosen[:-step], chosen[step:]]) for step in range(1, _PARTNERS + 1)])
    same = groups[pairs[0]] == groups[pairs[1]]
    return pairs if same.sum() < len(chosen) / 4 else pairs[:, same]


def alike_pairs(frame: pl.DataFrame, rows: NDArray[np.bool_], groups: NDArray[np.int64]) -> tuple[Pairs, Floats]:
    """Two rows of a group whose `headline`s are each other's nearest, and their overlap. The most alike come first."""
    chosen = (
        frame.select("key", words=plain_words(frame["headline"]).list.unique(), group=groups)
        .with_row_index("row")
        .filter(rows)
        .filter(pl.col("words").list.len() > 0, pl.col("key").is_first_distinct())
        .sort("group", maintain_order=True)
        .head(_MOST_MATCHED)
        .with_columns(stretch=pl.int_range(pl.len()).over("group") // _STRETCH)
    )
    if chosen.is_empty():
        return np.zeros((2, 0), np.intp), np.zeros(0)
    sizes = chosen["words"].list.len().to_numpy()
    cells = chosen.explode("words").select(pl.struct("group", "stretch", "words").hash().rank("dense")).to_series()
    held = sparse.csr_array((np.ones(len(cells)), (np.repeat(np.arange(len(sizes)), sizes), cells.to_numpy())))
    shared = (held @ held.T).tocoo()
    shared.data *= (shared.row != shared.col) / (sizes[shared.row] + sizes[shared.col] - shared.data)
    nearest, own = np.ravel(shared.argmax(axis=1)), np.arange(len(sizes))
    first = np.flatnonzero((nearest[nearest] == own) & (own < nearest))
    overlaps = word_overlap(chosen["words"].gather(first), chosen["words"].gather(nearest[first]))
    order = np.argsort(-overlaps, kind="stable")
    return chosen["row"].to_numpy().astype(np.intp)[np.stack([first, nearest[first]])[:, order]], overlaps[order]


def _gaps(values: Floats, pairs: Pairs) -> Floats:
    return values[pairs[0]] - values[pairs[1]]


def tie_margin(lifts: Floats, outcomes: Floats, pairs: Pairs, doubted: float | None = None) -> float | None:
    """The difference in lift at which a pair is ordered rightly two times in three.

    With `doubted`, the margin of easier pairs, these must earn theirs: few of them leave it wide.
    """
    from scipy.optimize import minimize_scalar

    agreement = _gaps(lifts, pairs) * np.sign(_gaps(outcomes, pairs))
    agreement = agreement[agreement != 0]
    if agreement.sum() <= 0:
        return None
    scale, odds = np.abs(agreement).mean(), np.log(_RIGHT_AT_THE_MARGIN / (1 - _RIGHT_AT_THE_MARGIN))

    def loss(slope: float) -> float:
        return np.logaddexp(0, -slope * agreement / scale).sum() + (slope * (doubted or 0) / odds / scale) ** 2 / 2

    return max(float(odds * scale / minimize_scalar(loss, bounds=(1e-3, 20)).x), doubted or 0)


def measured(lifts: Floats, outcomes: Floats, pairs: Pairs, overlap: float, easier: Closeness | None) -> Closeness:
    """Few pairs leave the payoff near its prior: 1 for any two headlines, and half of theirs for alike ones."""
    gaps, came = _gaps(lifts, pairs), _gaps(outcomes, pairs)
    agreement = np.sign(gaps * came)[gaps * came != 0]
    prior, firmness = (easier.payoff or 0) / 2 if easier else 1, outcomes.var() * 2 / _PAYOFF_DEVIATION**2 + 1e-12
    can_tell = easier is None or easier.margin is not None
    return Closeness(
        overlap=overlap,
        margin=tie_margin(lifts, outcomes, pairs, easier.margin if easier else None) if can_tell else None,
        pairs=len(agreement),
        accuracy=float((agreement > 0).mean()) if len(agreement) else None,
        payoff=float(np.clip((gaps @ came + prior * firmness) / (gaps @ gaps + firmness), 0, 1)),
    )


def measured_alike(
    lifts: Floats, outcomes: Floats, pairs: Pairs, overlaps: Floats, any_two: Closeness
) -> list[Closeness]:
    """From `alike_pairs`. Where few are alike enough, the most alike that there are stand in."""
    return [
        measured(lifts, outcomes, pairs[:, : max(_LEAST_PAIRS, (overlaps >= least).sum())], least, any_two)
        for least in _OVERLAPS
    ]
