"""Cross-validates feature sets × models."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import is_regressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from popnet.classic.blocks import Block, Features, join
from popnet.classic.estimators import build_models, build_stack, final_step, judge_with, linear_form
from popnet.console import progress
from popnet.encoders.sequences import Rows
from popnet.errors import PopnetError
from popnet.launch import own_cores
from popnet.settings import ClassicSettings

Fold = tuple[Rows, Rows]  # training rows, held-out rows
_IMPORTANT = 15


@dataclass(frozen=True)
class Judged:
    """One model on one feature set, over the held-out rows."""

    scores: NDArray[np.float64]
    called: NDArray[np.bool_]
    importance: dict[str, float]


def make_folds(frame: pl.DataFrame, count: int) -> list[Fold]:
    """Stratified, with duplicates kept together."""
    rarer = min(frame["group"].filter(frame["label"] == side).n_unique() for side in (True, False))
    if rarer < max(count, 6):
        raise PopnetError(
            f"Only {rarer} distinct videos are on one side of the cut, "
            f"too few for {count} folds. Choose another target."
        )
    groups = frame["group"].to_numpy()
    return list(
        StratifiedGroupKFold(count, shuffle=True, random_state=0).split(groups, frame["label"].to_numpy(), groups)
    )


def _importance(model: Any, features: Features, rows: Rows, labels: NDArray[np.bool_], cut: float) -> dict[str, float]:
    """For counts, the signed weight times the count's spread. Otherwise the AUC that is lost by shuffling a feature."""
    held, names = features.matrix[rows], np.array(features.names, dtype=object)
    if sparse.issparse(held):
        form = linear_form(model)
        values = form[0] * np.sqrt(np.asarray(held.power(2).mean(axis=0)).ravel()) if form else np.zeros(0)
    elif len(set(names)) > 1 and labels.any() and not labels.all():
        whole, shuffled = (
            roc_auc_score(labels, judge_with(model, held, cut)[0]),
            np.random.default_rng(0).permutation(held),
        )
        groups = names[:, None] == (names := np.array(list(dict.fromkeys(names)), dtype=object))
        values = whole - np.array(
            [roc_auc_score(labels, judge_with(model, np.where(group, shuffled, held), cut)[0]) for group in groups.T]
        )
    else:
        return {}
    return {names[index]: float(values[index]) for index in np.argsort(-np.abs(values))[:_IMPORTANT]}


def _run_fold(
    blocks: Mapping[str, Block],
    sets: Mapping[str, list[str]],
    fold: Fold,
    goals: tuple[Any, Any, float],
    settings: ClassicSettings,
    seed: int,
    explain: bool,
) -> dict[tuple[str, str], Judged]:
    (training, held), (labels, outcomes, cut), results = fold, goals, {}
    with warnings.catch_warnings(action="ignore"):
        fitted = {name: block(training) for name, block in blocks.items()}
        for set_name, names in sets.items():
            features, models = (
                join([fitted[name] for name in names], training, seed),
                build_models(settings, labels[training], seed),
            )
            known = features.matrix[training]
            if settings.stack:
                stack = build_stack(models, seed).fit(known, labels[training])
                models = dict(stack.named_estimators_) | {"stack": stack}
            else:
                for model in models.values():
                    regresses = is_regressor(final_step(getattr(model, "estimator", model)))
                    model.fit(known, (outcomes if regresses else labels)[training])
            for name, model in models.items():
                importance = _importance(model, features, held, labels[held], cut) if explain else {}
                results[set_name, name] = Judged(*judge_with(model, features.matrix[held], cut), importance)
    return results


def cross_validate(
    frame: pl.DataFrame,
    blocks: Mapping[str, Block],
    folds: Sequence[Fold],
    cut: float,
    settings: ClassicSettings,
    seed: int,
) -> dict[tuple[str, str], Judged]:
    """By feature set and model, over the folds' held-out rows in their order. Importance is from the first fold."""
    usable = {name: [block for block in names if block in blocks] for name, names in settings.feature_sets.items()}
    # A set that has lost a block to a missing column may have become the twin of another.
    sets = {
        name: names
        for index, (name, names) in enumerate(usable.items())
        if names and names not in list(usable.values())[:index]
    }
    goals = frame["label"].to_numpy(), frame["y"].to_numpy(), cut
    jobs = (
        delayed(_run_fold)(blocks, sets, fold, goals, settings, seed, number == 0) for number, fold in enumerate(folds)
    )
    parts = []
    with progress("Cross-validating", len(folds), "fold") as bar:
        for part in Parallel(min(own_cores(), len(folds)), return_as="generator")(jobs):
            parts.append(part)
            bar.update()
    # Each fold's model has a scale of its own, so folds are pooled by rank.
    return {
        key: Judged(
            np.concatenate([(rankdata(part[key].scores) - 0.5) / len(part[key].scores) for part in parts]),
            np.concatenate([part[key].called for part in parts]),
            first.importance,
        )
        for key, first in parts[0].items()
    }
