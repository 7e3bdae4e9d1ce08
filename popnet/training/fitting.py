"""Fits the baseline and every term on the train and val rows, and weighs them. No test row's outcome gets here."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet import launch
from popnet.data.catalogue import Catalogue
from popnet.data.folds import make_folds
from popnet.data.history import History
from popnet.data.targets import Target
from popnet.errors import PopnetError
from popnet.evaluation.calibration import LOGITS_A_DEVIATION, Curve, Range
from popnet.evaluation.held_out import HeldOut, prove
from popnet.evaluation.metrics import group_numbers, spearman
from popnet.evaluation.ties import Closeness, random_pairs, tie_margin
from popnet.evaluation.units import with_units
from popnet.inputs.collection import Inputs
from popnet.inputs.videos import Videos
from popnet.parts import build_parts
from popnet.predictor.model import Model, Scores, Weights, against_divisor, lift_column
from popnet.settings import Settings
from popnet.terms.baseline import Baseline, Floats, Trend
from popnet.terms.past import Past
from popnet.terms.protocol import HeldOutScores, Term, TrainingSet
from popnet.training.datamodule import Labels
from popnet.training.lifts import HeldOutLifts
from popnet.training.stages import Stages
from popnet.unusual.styles import Doubts

_LEVEL_PRIOR_COUNT = 30  # in rows


@dataclass(frozen=True)
class Start:
    """What is known of the train and val rows before their content."""

    target: Target
    typical: float
    baseline: Baseline
    followers: Trend
    is_dated: bool
    scores: Scores  # without terms
    labels: Labels


@dataclass(frozen=True)
class Fit:
    model: Model
    lifts: pl.DataFrame  # `position`, and NAME_lift for each content input that has weight, out of fold


def fit_start(frame: pl.DataFrame, known: pl.DataFrame, target: Target, settings: Settings) -> Start:
    """`frame` holds the train and val rows, and `known` the rows of their history."""
    outcomes, rising = frame["y"].to_numpy(), target.measure.is_views
    history, typical = History(known, settings.min_age_days), float(outcomes.mean())
    baseline, followers = Baseline.fit(frame, history, rising=rising), Trend.fit(frame, ("followers",), rising=rising)
    expectation = Past(history, baseline).expect(frame)
    channel = against_divisor(expectation.value, frame, target, typical)
    alone = against_divisor(followers(frame), frame, target, typical, alone=True)
    base = channel if settings.model.baseline else np.full(frame.height, target.cut)
    unit = max(float((outcomes - base).std()), 1e-6) / LOGITS_A_DEVIATION
    labels = Labels((base - target.cut) / unit, (outcomes - base) / unit, unit)
    scores = Scores(expectation, channel, alone, {}, {}, Doubts.none(frame.height))
    return Start(target, typical, baseline, followers, history.dated, scores, labels)


def _training_set(videos: Videos, known: Videos, start: Start, catalogue: Catalogue, stages: Stages) -> TrainingSet:
    split_kind = catalogue.split_kind
    frame, target, validates_only = videos.frame, start.target, bool(stages.settings.finetune.inputs)
    folds = make_folds(frame, split_kind)
    tests = group_numbers(frame, "test") if target.divisor.compares_arms else np.zeros(len(videos), np.int64)
    units = with_units(frame, frame["channel"].clear() if split_kind == "channel" else frame["channel"])["unit"]
    # Content is judged by what it adds to the channel, also in a model that leaves the channel out.
    held = HeldOut(
        folds.fold >= 0, frame["y"].to_numpy() - start.scores.channel, tests, units.to_numpy(), folds.rolling
    )
    if validates_only:
        held = replace(held, rows=(frame["split"] == "val").to_numpy(), rolling=True)
    residuals = start.labels.residual * start.labels.unit
    return TrainingSet(
        videos, known, target, start.baseline, residuals, folds, held, stages, catalogue.is_small, validates_only
    )


def _centred(weights: Weights, scores: Scores, rows: np.ndarray, outcomes: Floats, cut: float) -> tuple[Weights, Curve]:
    """Moves the level until the chance is a half exactly at the cut, so that it never contradicts the views."""
    missed = (outcomes - weights.score(scores))[rows]
    level = weights.level + weights.baseline * float(missed.sum() / (len(missed) + _LEVEL_PRIOR_COUNT))
    curve = Curve.fit(replace(weights, level=level).score(scores)[rows], outcomes[rows], cut)
    even_at = -curve.intercept / curve.slope
    return replace(weights, level=level + cut - even_at), Curve(curve.slope, -curve.slope * cut)


def fit_model(
    videos: Videos, known: Videos, inputs: Inputs, start: Start, catalogue: Catalogue, stages: Stages
) -> Fit | None:
    """All ranks train the networks. Rank 0 does the rest, and alone returns the model."""
    settings, training = stages.settings, _training_set(videos, known, start, catalogue, stages)
    terms, found = build_parts(settings.terms, Term, settings=settings, inputs=inputs), {}
    for name, term in sorted(terms.items(), key=lambda pair: not pair[1].fits_on_all_ranks):
        if (launch.rank() == 0 or term.fits_on_all_ranks) and (scores := term.fit(training)):
            found[name] = scores
    if launch.rank() > 0:
        return None
    if not found:
        raise PopnetError("None of the model's terms can read the table's inputs. Switch one on, or add an input.")
    model = _stack({name: term for name, term in terms.items() if name in found}, found, training, start, inputs)
    held_out, headline = HeldOutLifts(model, found, training), inputs.headline
    weighed = [name for name, each in inputs.items() if each.is_content and model.weighs(name) and stages.fold is None]
    lifts = {name: held_out.of(name) for name in weighed}
    if headline and headline.name in lifts:
        model = replace(model, closeness=held_out.closeness(headline.name, lifts[headline.name], _rivals(training)))
    columns = (pl.Series(lift_column(name), each, nan_to_null=True) for name, each in lifts.items())
    return Fit(model, videos.frame.select("position", *columns))


def _rivals(training: TrainingSet) -> NDArray[np.int64]:
    """The groups within which candidates compete."""
    compares_arms = training.target.divisor.compares_arms
    return training.held_out.tests if compares_arms else group_numbers(training.videos.frame, "channel")


def _stack(
    terms: dict[str, Term], found: dict[str, HeldOutScores], training: TrainingSet, start: Start, inputs: Inputs
) -> Model:
    """Proves the inputs, weighs the terms and calibrates, all on rows that were held out."""
    frame, target, has_baseline = training.videos.frame, start.target, training.stages.settings.model.baseline
    own_rows = {name: each.rows or training.held_out for name, each in found.items()}
    proofs = prove([(own_rows[name], each.by_input) for name, each in found.items()])
    evidence = {name: proofs[name] for name in (*inputs, *proofs) if name in proofs}
    proven = [name for name, proof in evidence.items() if proof["helps"] or not has_baseline]
    likely = [
        name for name, proof in evidence.items() if name in proven or proof["z"] > training.held_out.leaning_bar()
    ]
    kept = {name: term.keep(likely if term.leans else proven, found[name], training) for name, term in terms.items()}
    parts = {name: part for each in found.values() for name, part in each.parts.items()}
    scores = replace(start.scores, terms={name: score for name, (_, score) in kept.items()}, parts=parts)

    held = replace(training.held_out, rows=np.all([each.rows for each in own_rows.values()], axis=0))
    weights = Weights(0.0, target.cut, dict.fromkeys(terms, 1.0))
    if has_baseline:
        shares = held.weigh(
            {name: score for name, (read, score) in kept.items() if read},
            {name: float(terms[name].leans) for name in kept},
        )
        weights = Weights(1.0, 0.0, dict.fromkeys(terms, 0.0) | shares)
    rows, outcomes = held.rows, frame["y"].to_numpy()
    weights, curve = _centred(weights, scores, rows, outcomes, target.cut)
    contenders, expectation = weights.contenders(scores), scores.expectation
    is_any_proven = any(proof["helps"] for proof in evidence.values())
    pairs = random_pairs(rows, _rivals(training))
    curves = {name: Curve.fit(score[rows], outcomes[rows], target.cut) for name, score in contenders.items()}
    return Model(
        inputs=inputs,
        target=target,
        typical=start.typical,
        baseline=start.baseline,
        starts_from_usual=start.is_dated,
        followers=start.followers,
        terms=terms,
        reads={name: read for name, (read, _) in kept.items()},
        weights=weights,
        curves=curves | {"model": curve},
        range=Range.fit((outcomes - contenders["model"])[rows], expectation.spread[rows], expectation.known[rows]),
        evidence=evidence,
        tie_margin=tie_margin(weights.lift(scores), held.residuals, pairs) if is_any_proven else None,
        closeness=[Closeness(0.0, None)],
        held_out={
            "accuracy": float(np.mean((contenders["model"] > target.cut)[rows] == (outcomes > target.cut)[rows])),
            "spearman": spearman(contenders["model"][rows], outcomes[rows]),
        },
    )
