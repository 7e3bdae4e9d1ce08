"""The score: a baseline, plus the weighted terms."""

from collections.abc import Collection
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from popnet.data.targets import Target
from popnet.encoders.sequences import Rows
from popnet.evaluation.calibration import Curve, Range
from popnet.evaluation.ties import Closeness
from popnet.inputs.collection import Inputs
from popnet.inputs.videos import Videos
from popnet.results import Proof
from popnet.terms.baseline import Baseline, Expectation, Floats, Trend
from popnet.terms.past import Past
from popnet.terms.protocol import Term
from popnet.unusual.styles import Doubts

_USUAL_PRIOR_COUNT = 1.0  # in videos
_WIDENING = 0.5  # of the range, for a headline that is not trusted at all


@dataclass(frozen=True)
class Scores:
    """Each is [videos], on the scale of the outcome. The terms are not yet weighed."""

    expectation: Expectation
    channel: Floats  # the baseline's guess
    followers: Floats  # the guess from followers alone
    terms: dict[str, Floats]
    parts: dict[str, Floats]  # of the terms
    doubts: Doubts  # of the headlines, for which the terms allow already
    lifts: dict[str, Floats] = field(default_factory=dict)  # by input, weighed: the score less that without it


@dataclass(frozen=True)
class Weights:
    baseline: float  # 1, or 0 in a model without one
    level: float
    terms: dict[str, float]

    def base(self, scores: Scores) -> Floats:
        return self.baseline * scores.channel + self.level

    def lift(self, scores: Scores) -> Floats:
        return sum((self.terms[name] * term for name, term in scores.terms.items()), np.zeros(len(scores.channel)))

    def score(self, scores: Scores) -> Floats:
        return self.base(scores) + self.lift(scores)

    def contenders(self, scores: Scores) -> dict[str, Floats]:
        """The model, each term and part on top of its baseline, and what is known without content."""
        on_base = {name: self.base(scores) + part for name, part in (scores.parts | scores.terms).items()}
        return {"model": self.score(scores), **on_base, "followers": scores.followers, "channel": scores.channel}


@dataclass(frozen=True)
class Model:
    inputs: Inputs
    target: Target
    typical: float  # the mean outcome, which stands in where the divisor is unknown
    baseline: Baseline
    starts_from_usual: bool  # see `_baseline_value`
    followers: Trend
    terms: dict[str, Term]
    reads: dict[str, list[str]]  # term: the inputs that move it
    weights: Weights
    curves: dict[str, Curve]  # for each contender
    range: Range
    evidence: dict[str, Proof]
    tie_margin: float | None  # videos closer than this cannot be told apart; None where none can
    closeness: list[Closeness]  # the same for headlines, by how alike they are
    held_out: dict[str, float]  # measures on the validation rows, by which to choose among runs

    def term[Kind: Term](self, kind: type[Kind]) -> Kind | None:
        return next((term for term in self.terms.values() if isinstance(term, kind)), None)

    def terms_moved_by(self, name: str) -> dict[str, Term]:
        """Those through which that input moves the score."""
        return {key: term for key, term in self.terms.items() if self.weights.terms[key] and name in self.reads[key]}

    def weighs(self, name: str) -> bool:
        return bool(self.terms_moved_by(name))

    @property
    def shown_to_help(self) -> dict[str, bool]:
        return {name: proof["helps"] and self.weighs(name) for name, proof in self.evidence.items()}

    def describe(self, videos: Videos) -> pl.DataFrame:
        """The frame, with all that a history must keep of each video's content."""

        def described(batch: Videos) -> pl.DataFrame:
            return batch.frame.with_columns(column for term in self.terms.values() for column in term.describe(batch))

        frames, places = videos.in_batches("Describing", described)
        return pl.concat(frames)[places]

    def _baseline_value(self, frame: pl.DataFrame, expectation: Expectation) -> Floats:
        """A video that has yet to mature starts from its channel's usual, as far as the channel is known.

        The baseline itself follows the newest videos, which in a table of lifetime views are low for being young.
        That is right for a mature video, which is younger still, and wrong for a forecast at the usual's age.
        """
        trust = expectation.known / (expectation.known + _USUAL_PRIOR_COUNT) * ~frame["mature"].to_numpy()
        gap = np.nan_to_num(frame["usual"].to_numpy() - expectation.value - self.weights.level)
        return expectation.value + trust * gap if self.starts_from_usual else expectation.value

    def scores(self, videos: Videos, past: Past, *, of_all: bool = False, lifts: Collection[str] = ()) -> Scores:
        """The frame needs `mature`, and `offset` and `usual`, which are null where unknown.

        Only `of_all` asks the terms that have no weight, and the terms' parts. `lifts` names inputs.
        """
        past.styles(self.inputs)  # once, and not in each thread
        return _joined(*videos.in_batches("Scoring", lambda batch: self._scores(batch, past, of_all, lifts)))

    def _scores(self, videos: Videos, past: Past, of_all: bool, lifts: Collection[str]) -> Scores:
        expectation, frame, styles = past.expect(videos.frame), videos.frame, past.styles(self.inputs)
        doubts, headline = styles.doubts(frame) if styles else Doubts.none(len(videos)), self.inputs.headline
        asked = {name: term for name, term in self.terms.items() if of_all or self.weights.terms[name]}
        terms, by_input = {}, {name: np.zeros(len(videos)) for name in lifts}
        doubted = headline.name if headline and (doubts.trust < 1).any() else None
        for name, term in asked.items():
            wanted = list(lifts) if self.weights.terms[name] else []
            terms[name], own = term.lifts(videos, past, {*wanted, doubted} if doubted else wanted)
            if doubted:  # an unusual headline's part in each term is drawn toward zero
                lost = (1 - doubts.trust) * own[doubted]
                terms[name], own[doubted] = terms[name] - lost, own[doubted] - lost
            for key in wanted:
                by_input[key] += self.weights.terms[name] * own[key]
        return Scores(
            expectation,
            against_divisor(self._baseline_value(frame, expectation), frame, self.target, self.typical),
            against_divisor(self.followers(frame), frame, self.target, self.typical, alone=True),
            terms,
            {name: part for term in asked.values() if of_all for name, part in term.parts(videos).items()},
            doubts,
            by_input,
        )

    def bounds(self, scores: Scores) -> tuple[Floats, Floats]:
        """The range's ends, less the score."""
        low, high = self.range(scores.expectation.spread, scores.expectation.known)
        widening = 1 + _WIDENING * (1 - scores.doubts.trust)
        return low * widening, high * widening

    def score(self, videos: Videos, past: Past) -> Floats:
        return self.weights.score(self.scores(videos, past))


def _joined(batches: list[Any], places: Rows) -> Any:
    """Arrays [videos, ...], or dicts or dataclasses of them."""
    first = batches[0]
    if isinstance(first, dict):
        return {key: _joined([batch[key] for batch in batches], places) for key in first}
    if is_dataclass(first):
        return replace(first, **_joined(list(map(vars, batches)), places))  # type: ignore[type-var]
    return np.concatenate(batches)[places]


def lift_column(name: str) -> str:
    """Where a history keeps an input's held-out lift."""
    return f"{name}_lift"


def against_divisor(
    values: Floats, frame: pl.DataFrame, target: Target, typical: float, *, alone: bool = False
) -> Floats:
    """Guessed values as outcomes. A test's mean is never known beforehand, nor a usual to followers `alone`."""
    if target.divisor.compares_arms or (alone and target.divisor.is_usual):
        return np.full(frame.height, typical)
    return np.nan_to_num(values - frame["offset"].to_numpy(), nan=typical)
