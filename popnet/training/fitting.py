"""Fits every term of the score on the train and val rows. Test rows never reach this module."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from popnet import launch
from popnet.classic.counts import fit_stack
from popnet.data.folds import Folds, make_folds
from popnet.data.history import History
from popnet.data.targets import Target
from popnet.encoders.sequences import Rows
from popnet.evaluation.calibration import LOGITS_A_DEVIATION, Curve, Range
from popnet.evaluation.metrics import group_numbers, spearman
from popnet.evaluation.units import with_units
from popnet.inputs.videos import Videos
from popnet.predictor.model import Model, Terms, Weights, against_divisor, logits_of
from popnet.settings import Settings
from popnet.terms.baseline import Baseline, Floats, Trend, drifted
from popnet.terms.neural import Neural
from popnet.terms.stack import Stack
from popnet.training.modules import Labels
from popnet.training.precedent import fit_precedent
from popnet.training.stacking import HeldOut, prove
from popnet.training.stages import Stages

_ENOUGH_VAL_ROWS = 150  # with fewer, the network is cross-validated too
_STOPPING_SHARE = 0.15  # of a fold's rows
_LEVEL_PRIOR_COUNT = 30  # in rows

Learners = list[tuple[Neural | Stack, Rows]]  # each with rows that it did not learn from


def fit_model(
    videos: Videos,
    known: Videos,
    target: Target,
    split_kind: str,
    settings: Settings,
    folder: Path,
    board: SummaryWriter | None,
) -> Model | None:
    """`videos` are the train and val rows, and `known` the rows of their history. `folder` takes checkpoints.

    All ranks train the network. Rank 0 does the rest, and alone returns the model.
    """
    frame, has_baseline = videos.frame, settings.model.baseline
    outcomes, is_val = frame["y"].to_numpy(), (frame["split"] == "val").to_numpy()
    typical, rising = float(outcomes.mean()), target.measure.is_views
    history = History(known.frame, settings.min_age_days)
    baseline, followers = Baseline.fit(frame, history, rising=rising), Trend.fit(frame, ("followers",), rising=rising)
    expectation = drifted(
        baseline(frame, history, baseline.remembered(history)), frame, history, baseline.surprises(history)
    )
    channel = against_divisor(expectation.value, frame, target, typical)
    base = channel if has_baseline else np.full(len(videos), target.cut)
    residuals = outcomes - base
    unit = max(float(residuals.std()), 1e-6) / LOGITS_A_DEVIATION

    goal = Labels((base - target.cut) / unit, residuals / unit)
    stages = Stages(
        videos.inputs,
        goal,
        np.flatnonzero(~is_val),
        np.flatnonzero(is_val),
        settings,
        folder / "final",
        board,
        launch.ranks() > 1,
    )
    learner = fit_stack(frame.filter(~is_val), settings.classic, settings.seed) if settings.classic else stages.fit()
    if launch.rank() > 0:
        return None

    folds = make_folds(frame, split_kind)
    tests = group_numbers(frame, "test") if target.divisor.compares_arms else np.zeros(len(videos), np.int64)
    units = with_units(frame, frame["channel"].clear() if split_kind == "channel" else frame["channel"])["unit"]
    # Content is judged by what it adds to the channel, also in a model that leaves the channel out.
    out_of_fold = HeldOut(folds.fold >= 0, outcomes - channel, tests, units.to_numpy(), folds.rolling)
    fitted = fit_precedent(videos, known, baseline, folds, out_of_fold, settings)

    if has_baseline and is_val.sum() < _ENOUGH_VAL_ROWS:
        held, learners = out_of_fold, _cross_validate(stages, folds)
    else:
        held, learners = replace(out_of_fold, rows=is_val, rolling=True), [(learner, stages.val)]
    fusion, branches = _held_out_scores(learners, videos, unit)
    # The members of a stack are no inputs.
    evidence = prove([(out_of_fold, fitted.by_input()), (held, {"headline": fusion} if settings.classic else branches)])
    proven = [name for name in evidence if evidence[name].helps]
    precedent, by_precedent = fitted.weighed(proven, out_of_fold)
    silenced = [name for name in videos.inputs if has_baseline and name not in proven]
    if is_heard := len(silenced) < len(videos.inputs):
        fusion = _held_out_scores(learners, videos.without(silenced), unit)[0] if silenced else fusion

    alone = against_divisor(followers(frame), frame, target, typical, alone=True)
    terms = Terms(expectation, channel, alone, fusion, branches, by_precedent)
    weights = Weights(0.0, target.cut, 1.0, 0.0)
    if has_baseline:
        shares = held.weigh({"precedent": by_precedent} | ({"fusion": fusion} if is_heard else {}))
        weights = Weights(1.0, 0.0, shares.get("fusion", 0.0), shares["precedent"])
    weights, curve = _centred(weights, terms, held.rows, outcomes, target.cut)

    rows, scores = held.rows, weights.contenders(terms)
    pairs_within = tests if target.divisor.compares_arms else group_numbers(frame, "channel")
    tells_headlines = "headline" in evidence and evidence["headline"].helps
    return Model(
        target=target,
        typical=typical,
        unit=unit,
        widths={name: sequences.width for name, sequences in videos.inputs.items()},
        learner=learner,
        baseline=baseline,
        starts_from_usual=history.dated,
        followers=followers,
        silenced=silenced if weights.fusion else [],
        precedent=precedent,
        weights=weights,
        curves={name: Curve.fit(score[rows], outcomes[rows], target.cut) for name, score in scores.items()}
        | {"model": curve},
        range=Range.fit((outcomes - scores["model"])[rows], expectation.spread[rows], expectation.known[rows]),
        evidence=evidence,
        tie_margin=held.tie_margin(weights.lift(terms), pairs_within) if tells_headlines else None,
        held_out={
            "accuracy": float(np.mean((scores["model"] > target.cut)[rows] == (outcomes > target.cut)[rows])),
            "spearman": spearman(scores["model"][rows], outcomes[rows]),
        },
    )


def _held_out_scores(learners: Learners, videos: Videos, unit: float) -> tuple[Floats, dict[str, Floats]]:
    """The fusion's and each branch's. Both are 0 on rows that were never held out."""
    fusion, branches = np.zeros(len(videos)), {name: np.zeros(len(videos)) for name in videos.inputs}
    for learner, rows in learners:
        logits = logits_of(learner, videos.select(rows))
        fusion[rows] = unit * logits.fused
        for name, values in logits.branches.items():
            branches.setdefault(name, np.zeros(len(videos)))[rows] = unit * values
    return fusion, branches


def _cross_validate(stages: Stages, folds: Folds) -> Learners:
    """Each fold stops early on rows of its own, so the rows that it is scored on had no say."""
    learners: Learners = []
    for number, fitted in enumerate(folds.fitted.T):
        rows, held = np.flatnonzero(fitted), np.flatnonzero(folds.fold == number)
        if len(rows) < 2 or not len(held):
            continue
        rows, stopping = rows[np.argsort(folds.position[rows], kind="stable")], max(1, int(_STOPPING_SHARE * len(rows)))
        folder = stages.folder.with_name(f"fold {number + 1}")
        network = replace(
            stages, train=rows[:-stopping], val=rows[-stopping:], folder=folder, board=None, distributed=False
        ).fit()
        learners.append((network, held))
    return learners


def _centred(weights: Weights, terms: Terms, rows: np.ndarray, outcomes: Floats, cut: float) -> tuple[Weights, Curve]:
    """Moves the level until the chance is a half exactly at the cut, so that it never contradicts the views."""
    missed = (outcomes - weights.score(terms))[rows]
    level = weights.level + weights.baseline * float(missed.sum() / (len(missed) + _LEVEL_PRIOR_COUNT))
    curve = Curve.fit(replace(weights, level=level).score(terms)[rows], outcomes[rows], cut)
    even_at = -curve.intercept / curve.slope
    return replace(weights, level=level + cut - even_at), Curve(curve.slope, -curve.slope * cut)
