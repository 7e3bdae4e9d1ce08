"""The score: baseline + fusion + precedent."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from popnet.data.history import History
from popnet.data.targets import Target
from popnet.errors import PopnetError
from popnet.evaluation.calibration import Curve, Range
from popnet.inputs.videos import Videos
from popnet.terms.baseline import Baseline, Expectation, Floats, Trend, drifted
from popnet.terms.neural import Logits, Neural
from popnet.terms.precedent import Precedent
from popnet.terms.similar import Similar
from popnet.terms.stack import Stack

_USUAL_PRIOR_COUNT = 1.0  # in videos


def logits_of(learner: Neural | Stack, videos: Videos) -> Logits:
    return learner(videos.frame) if isinstance(learner, Stack) else learner(videos.inputs)


class Past:
    """A history, with what the model works out from it once."""

    def __init__(self, history: History, baseline: Baseline, precedent: Precedent) -> None:
        self.history, self._baseline, self._precedent = history, baseline, precedent

    @cached_property
    def _surprises(self) -> Floats:
        return self._baseline.surprises(self.history)

    @cached_property
    def _remembered(self) -> Floats:
        return self._baseline.remembered(self.history, self._precedent.history_content(self.history.frame))

    @cached_property
    def similar(self) -> Similar:
        return Similar(self.history, self._surprises, self._precedent.views)

    def expect(self, frame: pl.DataFrame) -> Expectation:
        expectation = self._baseline(frame, self.history, self._remembered)
        return drifted(expectation, frame, self.history, self._surprises)


@dataclass(frozen=True)
class Terms:
    """Each is [videos], on the scale of the outcome. The content terms are not yet weighed."""

    expectation: Expectation
    channel: Floats  # the baseline's guess
    followers: Floats  # the guess from followers alone
    fusion: Floats
    branches: dict[str, Floats]
    precedent: Floats


@dataclass(frozen=True)
class Weights:
    baseline: float  # 1, or 0 in a model without one
    level: float
    fusion: float
    precedent: float

    def base(self, terms: Terms) -> Floats:
        return self.baseline * terms.channel + self.level

    def lift(self, terms: Terms) -> Floats:
        return self.fusion * terms.fusion + self.precedent * terms.precedent

    def score(self, terms: Terms) -> Floats:
        return self.base(terms) + self.lift(terms)

    def contenders(self, terms: Terms) -> dict[str, Floats]:
        """The model, each of its parts on top of its baseline, and what is known without content."""
        parts = terms.branches | {"fusion": terms.fusion} | ({"precedent": terms.precedent} if self.baseline else {})
        on_base = {name: self.base(terms) + part for name, part in parts.items()}
        return {"model": self.score(terms), **on_base, "followers": terms.followers, "channel": terms.channel}


@dataclass(frozen=True)
class Evidence:
    """Whether an input improved on the baseline in held-out rows, and by how many standard errors."""

    helps: bool
    z: float


@dataclass(frozen=True)
class Model:
    target: Target
    typical: float  # the mean outcome, which stands in where the divisor is unknown
    unit: float  # of the outcome, for each logit of the network
    widths: dict[str, int]  # input: the width of its vectors
    learner: Neural | Stack  # the stack, under experiment=ngrams, stands where the fusion would
    silenced: list[str]  # unproven inputs, which the network is not shown
    baseline: Baseline
    starts_from_usual: bool  # see `_baseline_value`
    followers: Trend
    precedent: Precedent
    weights: Weights
    curves: dict[str, Curve]  # for each contender
    range: Range
    evidence: dict[str, Evidence]
    tie_margin: float | None  # headlines closer than this cannot be told apart; None where none can
    held_out: dict[str, float]  # measures on the validation rows, by which to choose among runs

    @property
    def neural(self) -> Neural:
        if isinstance(self.learner, Stack):
            raise PopnetError("This run has no neural network: it was trained with experiment=ngrams.")
        return self.learner

    @property
    def reads_headlines(self) -> bool:
        return "headline" in self.widths or isinstance(self.learner, Stack)

    @property
    def reads_pictures(self) -> bool:
        return "frames" in self.widths or "thumbnail" in self.widths

    @property
    def reads_descriptions(self) -> bool:
        return "description" in (self.learner.vocabularies if isinstance(self.learner, Stack) else self.evidence)

    def weighs(self, name: str) -> bool:
        """Whether that input can move the score at all."""
        read = self.learner.vocabularies if isinstance(self.learner, Stack) else self.widths.keys() - self.silenced
        return bool(self.weights.fusion and name in read) or bool(
            self.weights.precedent and self.precedent.weighs(name)
        )

    @property
    def shown_to_help(self) -> dict[str, bool]:
        return {name: evidence.helps and self.weighs(name) for name, evidence in self.evidence.items()}

    def past(self, history: History) -> Past:
        return Past(history, self.baseline, self.precedent)

    def _baseline_value(self, frame: pl.DataFrame, expectation: Expectation) -> Floats:
        """A video that has yet to mature starts from its channel's usual, as far as the channel is known.

        The baseline itself follows the newest videos, which in a table of lifetime views are low for being young.
        That is right for a mature video, which is younger still, and wrong for a forecast at the usual's age.
        """
        trust = expectation.known / (expectation.known + _USUAL_PRIOR_COUNT) * ~frame["mature"].to_numpy()
        gap = np.nan_to_num(frame["usual"].to_numpy() - expectation.value - self.weights.level)
        return expectation.value + trust * gap if self.starts_from_usual else expectation.value

    def terms(self, videos: Videos, past: Past) -> Terms:
        """The frame needs `mature`, and `offset` and `usual`, which are null where unknown."""
        expectation, logits = past.expect(videos.frame), logits_of(self.learner, videos.without(self.silenced))
        has_precedent = any(self.precedent.weights.values())
        return Terms(
            expectation,
            against_divisor(self._baseline_value(videos.frame, expectation), videos.frame, self.target, self.typical),
            against_divisor(self.followers(videos.frame), videos.frame, self.target, self.typical, alone=True),
            self.unit * logits.fused,
            {name: self.unit * logit for name, logit in logits.branches.items()},
            self.precedent(videos, expectation, past.similar) if has_precedent else np.zeros(len(videos)),
        )

    def contenders(self, videos: Videos, terms: Terms) -> dict[str, Floats]:
        """As `Weights.contenders`. A silenced input's branch is heard here, to show what it would have done."""
        if self.silenced:
            branches = {name: self.unit * logit for name, logit in logits_of(self.learner, videos).branches.items()}
            terms = replace(terms, branches=branches)
        return self.weights.contenders(terms)

    def score(self, videos: Videos, past: Past) -> Floats:
        return self.weights.score(self.terms(videos, past))


def against_divisor(
    values: Floats, frame: pl.DataFrame, target: Target, typical: float, *, alone: bool = False
) -> Floats:
    """Guessed values as outcomes. A test's mean is never known beforehand, nor a usual to followers `alone`."""
    if target.divisor.compares_arms or (alone and target.divisor.is_usual):
        return np.full(frame.height, typical)
    return np.nan_to_num(values - frame["offset"].to_numpy(), nan=typical)
