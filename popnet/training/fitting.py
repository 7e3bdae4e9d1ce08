"""Fits every term of the score on the train and val rows. Test rows never reach this module."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from popnet import launch
from popnet.catalog.history import History
from popnet.catalog.targets import Target
from popnet.classic.counts import fit_stack
from popnet.evaluation.metrics import group_numbers, spearman
from popnet.features.videos import Videos
from popnet.predictor.model import Evidence, Model, Terms, Weights, against_divisor, logits_of
from popnet.scorers.baseline import Baseline, Trend, drifted
from popnet.scorers.calibration import LOGITS_A_DEVIATION, Curve, Range
from popnet.scorers.neural import Logits
from popnet.settings import Settings
from popnet.training.folds import Folds, make_folds
from popnet.training.modules import Goal
from popnet.training.precedent import fit_precedent
from popnet.training.stages import Stages
from popnet.training.weighing import PROOF_Z, HeldOut

_ENOUGH_VAL_ROWS = 150  # with fewer, the network is cross-validated too
_STOPPING_SHARE = 0.15  # of a fold's rows
_LEVEL_DOUBT = 30  # in rows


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
    typical, rising = float(outcomes.mean()), target.measure == "views"
    history = History(known.frame, settings.min_age_days)
    baseline, followers = Baseline.fit(frame, history, rising=rising), Trend.fit(frame, ("followers",), rising=rising)
    expectation = drifted(
        baseline(frame, history, baseline.remembered(history)), frame, history, baseline.surprises(history)
    )
    channel = against_divisor(expectation.value, frame, target, typical)
    base = channel if has_baseline else np.full(len(videos), target.cut)
    residuals = outcomes - base
    unit = max(float(residuals.std()), 1e-6) / LOGITS_A_DEVIATION

    goal = Goal((base - target.cut) / unit, residuals / unit)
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
    tests = group_numbers(frame, "test") if target.divisor == "test" else np.zeros(len(videos), np.int64)
    out_of_fold = HeldOut(folds.fold >= 0, residuals, tests, folds.rolling)
    precedent = fit_precedent(videos, known, baseline, folds, out_of_fold, settings)

    if has_baseline and is_val.sum() < _ENOUGH_VAL_ROWS:
        held, logits = out_of_fold, _cross_validate(stages, folds)
    else:
        found = logits_of(learner, videos.select(stages.val))
        held, logits = replace(out_of_fold, rows=is_val, rolling=True), _empty_logits(len(videos), found.branches)
        _fill(logits, stages.val, found)

    branches = {name: unit * logit for name, logit in logits.branches.items()}
    alone = against_divisor(followers(frame), frame, target, typical, alone=True)
    terms = Terms(expectation, channel, alone, unit * logits.fused, branches, precedent.held_out)
    z = precedent.z | {
        name: max(value, precedent.z.get(name, value)) for name, value in held.z_of_each(branches).items()
    }
    if settings.classic:  # its members are no inputs; it is judged by what it adds to the channel
        z = {"headline": replace(held, residuals=outcomes - channel).z(terms.fusion)}
    evidence = {name: Evidence(value >= PROOF_Z, value) for name, value in z.items()}
    weights = _weigh_terms(terms, held, evidence) if has_baseline else Weights(0.0, target.cut, 1.0, 0.0)

    rows, scores = held.rows, weights.contenders(terms)
    pairs_within = tests if target.divisor == "test" else group_numbers(frame, "channel")
    tells_headlines = "headline" in evidence and evidence["headline"].helps
    return Model(
        target=target,
        typical=typical,
        unit=unit,
        widths={name: sequences.width for name, sequences in videos.inputs.items()},
        learner=learner,
        baseline=baseline,
        followers=followers,
        precedent=precedent.precedent,
        weights=weights,
        curves={name: Curve.fit(score[rows], outcomes[rows], target.cut) for name, score in scores.items()},
        range=Range.fit((outcomes - scores["model"])[rows], expectation.spread[rows], expectation.known[rows]),
        evidence=evidence,
        tie_margin=held.tie_margin(weights.lift(terms), pairs_within) if tells_headlines else None,
        held_out={
            "accuracy": float(np.mean((scores["model"] > target.cut)[rows] == (outcomes > target.cut)[rows])),
            "spearman": spearman(scores["model"][rows], outcomes[rows]),
        },
    )


def _empty_logits(count: int, branches: Iterable[str]) -> Logits:
    return Logits(np.zeros(count), {name: np.zeros(count) for name in branches})


def _fill(logits: Logits, rows: np.ndarray, found: Logits) -> None:
    logits.fused[rows] = found.fused
    for name, values in found.branches.items():
        logits.branches[name][rows] = values


def _cross_validate(stages: Stages, folds: Folds) -> Logits:
    """Each fold stops early on rows of its own, so the rows that it is scored on had no say."""
    logits = _empty_logits(len(folds.fold), stages.inputs)
    for number, fitted in enumerate(folds.fitted.T):
        rows, held = np.flatnonzero(fitted), np.flatnonzero(folds.fold == number)
        if len(rows) < 2 or not len(held):
            continue
        rows, stopping = rows[np.argsort(folds.position[rows], kind="stable")], max(1, int(_STOPPING_SHARE * len(rows)))
        folder = stages.folder.with_name(f"fold {number + 1}")
        network = replace(
            stages, train=rows[:-stopping], val=rows[-stopping:], folder=folder, board=None, distributed=False
        ).fit()
        _fill(logits, held, network({name: each.select(held) for name, each in stages.inputs.items()}))
    return logits


def _weigh_terms(terms: Terms, held: HeldOut, evidence: dict[str, Evidence]) -> Weights:
    """A term that has not proved itself gets no weight. The precedent holds only proven inputs already."""
    proven = {"precedent": terms.precedent}
    if held.z(terms.fusion) >= PROOF_Z and any(evidence[name].helps for name in terms.branches):
        proven["fusion"] = terms.fusion
    weights = Weights(1.0, 0.0, **{"fusion": 0.0} | held.weigh(proven))
    missed = (held.residuals - weights.lift(terms))[held.rows]
    return replace(weights, level=float(missed.sum() / (len(missed) + _LEVEL_DOUBT)))
