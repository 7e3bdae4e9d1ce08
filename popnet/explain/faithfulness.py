"""Are the explanations true of the model? What they point at must matter more than what is picked at random."""

import copy
from collections import defaultdict

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from popnet.console import progress
from popnet.encoders import jobs
from popnet.errors import MediaError
from popnet.explain.deletion import REMOVED_SHARE, hottest, painted_drops, score_drops
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.explain.grids import Evidence
from popnet.explain.words import word_effects
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.nets.grad_cam import grad_cam
from popnet.nets.network import Network
from popnet.predictor.predictor import Predictor
from popnet.results import Faithfulness
from popnet.terms.neural import NeuralTerm

_HEADLINES, _PICTURES, _VIDEOS = 300, 200, 40  # at most
_CLEAR_Z = 2.0
_MOST_CORRELATION = 0.5

Drops = NDArray[np.float64]  # in the score: from removing the top, from removing at random and, of regions, the coldest


def _frame_drops(
    predictor: Predictor, video: Videos, name: str, seen: Seen, evidence: Evidence, random: np.random.Generator
) -> Drops:
    features, count = seen.features, max(1, round(REMOVED_SHARE * len(seen.maps)))
    orders = np.argsort(-evidence.heat().max(axis=(1, 2)), kind="stable"), random.permutation(len(features))
    return score_drops(predictor, video, name, [features, *(np.delete(features, each[:count], 0) for each in orders)])


def _region_drops(
    predictor: Predictor, video: Videos, name: str, seen: Seen, evidence: Evidence, random: np.random.Generator
) -> Drops:
    """The random fifth has the shape of the hottest, shifted."""
    top = hottest(evidence.cam)
    masks = [top, np.roll(top, random.integers(jobs.SIDE, size=2), axis=(1, 2)), hottest(-evidence.cam)]
    return painted_drops(predictor, video, name, seen, np.arange(len(top)), masks)


def _randomised(network: Network) -> Network:
    scrambled, generator = copy.deepcopy(network), torch.Generator().manual_seed(0)
    for parameter in scrambled.parameters():
        parameter.data = 0.1 * torch.randn(parameter.shape, generator=generator).to(parameter.device)
    return scrambled


def _correlation(first: Evidence, second: Evidence) -> float:
    left, right = (each.heat().ravel() - each.heat().mean() for each in (first, second))
    return float(left @ right / max(np.sqrt((left @ left) * (right @ right)), 1e-12))


def _compared(drops: list[Drops]) -> Faithfulness:
    top, random, *coldest = np.transpose(drops)
    gain = top - random
    passed = len(gain) > 1 and gain.mean() > _CLEAR_Z * gain.std(ddof=1) / np.sqrt(len(gain))
    found = Faithfulness(
        videos=len(drops),
        top_drop=float(top.mean()),
        random_drop=float(random.mean()),
        random_change=float(np.abs(random).mean()),
        passed=bool(passed),
    )
    return found | {"coldest_drop": float(coldest[0].mean())} if coldest else found


def _word_drops(predictor: Predictor, rows: pl.DataFrame, random: np.random.Generator) -> dict[str, list[Drops]]:
    drops = defaultdict(list)
    for words in word_effects(predictor, predictor.prepare(rows)):
        if len(words) > 1:
            other = words[random.integers(len(words))]["effect"]
            drops["words"].append(np.array([max(word["effect"] for word in words), other]))
        if len(words) > 1 and predictor.model.term(NeuralTerm):
            # Attention has no sign, so here the size of the change counts.
            drops["word_attention"].append(np.abs([max(words, key=lambda word: word["attention"])["effect"], other]))
    return drops


def faithfulness(predictor: Predictor, rows: pl.DataFrame) -> dict[str, Faithfulness]:
    """On a fixed sample of a table's rows. Rows whose media cannot be read are passed over."""
    rows, random = rows.sample(fraction=1, shuffle=True, seed=0), np.random.default_rng(0)
    model, headline, neural = predictor.model, predictor.inputs.headline, predictor.model.term(NeuralTerm)
    drops = defaultdict[str, list[Drops]](list)
    if headline and model.weighs(headline.name) and headline.cells(rows).count():
        drops |= _word_drops(predictor, rows.filter(headline.cells(rows).is_not_null()).head(_HEADLINES), random)
    pictures = {name: each for name, each in predictor.inputs.pictures.items() if model.weighs(name)}
    count = min((_VIDEOS if each.times else _PICTURES for each in pictures.values()), default=0)
    correlations = []
    with progress("Testing explanations", min(count, rows.height), "video") as bar:
        for row in rows.head(count).iter_slices(1):
            bar.update()
            try:
                seen = look_at_row(predictor, row)
            except MediaError:
                continue
            video = predictor.prepare(row, seen=seen)
            weighed = {name: each for name, each in seen.items() if name in pictures}
            for name, evidence in evidence_in(predictor, video, weighed).items():
                drops["regions"].append(_region_drops(predictor, video, name, seen[name], evidence, random))
                if len(evidence.cam) > 1:
                    drops["frames"].append(_frame_drops(predictor, video, name, seen[name], evidence, random))
                if neural and neural.name in model.terms_moved_by(name):
                    networks = neural.network, _randomised(neural.network)
                    cams = (grad_cam(each, video.inputs, name, seen[name].maps) for each in networks)
                    correlations.append(_correlation(*(Evidence(evidence.attention, cam) for cam in cams)))
    result = {name: _compared(each) for name, each in drops.items()}
    if correlations:
        mean = float(np.mean(correlations))
        result["randomised_head"] = {
            "videos": len(correlations),
            "correlation": mean,
            "passed": mean < _MOST_CORRELATION,
        }
    return result
