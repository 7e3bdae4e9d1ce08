"""Are the explanations true of the model? What they point at must matter more than what is picked at random."""

import copy
from collections import defaultdict

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from popnet.console import progress
from popnet.encoders import jobs
from popnet.encoders.encoder import Encoder
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.explain.grids import Evidence, enlarge
from popnet.explain.words import word_effects
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.nets.grad_cam import grad_cam
from popnet.nets.network import Network
from popnet.predictor.predictor import Predictor
from popnet.results import Faithfulness
from popnet.terms.neural import NeuralTerm

_HEADLINES, _PICTURES, _VIDEOS = 300, 200, 40  # at most
_REMOVED_SHARE = 0.2
_CLEAR_Z = 2.0
_MOST_CORRELATION = 0.5

Drops = tuple[float, float]  # in the score, from removing the top and from removing at random


def _drops(predictor: Predictor, video: Videos, name: str, versions: list[NDArray[np.float16]]) -> Drops:
    """`versions` are the input's features: whole, without the top, and without a random part."""
    copies = video.repeated(len(versions)).showing(name, Sequences.of(versions))
    whole, top, random = predictor.model.score(copies, predictor.past)
    return whole - top, whole - random


def _without_frames(seen: Seen, evidence: Evidence, random: np.random.Generator) -> list[NDArray[np.float16]]:
    features, count = seen.features, max(1, round(_REMOVED_SHARE * len(seen.maps)))
    orders = np.argsort(-evidence.heat().max(axis=(1, 2)), kind="stable"), random.permutation(len(features))
    return [features, *(np.delete(features, order[:count], axis=0) for order in orders)]


def _without_regions(
    encoder: Encoder, seen: Seen, evidence: Evidence, random: np.random.Generator
) -> list[NDArray[np.float16]]:
    """The hottest fifth of each frame takes the frame's mean colour. The random fifth has the same shape, shifted."""
    cams = np.stack([enlarge(cam, jobs.SIDE, jobs.SIDE) for cam in evidence.cam])
    hottest = cams > np.quantile(cams, 1 - _REMOVED_SHARE, axis=(1, 2), keepdims=True)
    masks = hottest, np.roll(hottest, random.integers(jobs.SIDE, size=2), axis=(1, 2))
    plain = seen.pixels.mean(axis=(1, 2), keepdims=True).astype(np.uint8)
    return [
        seen.features,
        *(encoder.features(np.where(mask[..., None], plain, seen.pixels)) for mask in masks),
    ]


def _randomised(network: Network) -> Network:
    scrambled, generator = copy.deepcopy(network), torch.Generator().manual_seed(0)
    for parameter in scrambled.parameters():
        parameter.data = 0.1 * torch.randn(parameter.shape, generator=generator).to(parameter.device)
    return scrambled


def _correlation(first: Evidence, second: Evidence) -> float:
    left, right = (each.heat().ravel() - each.heat().mean() for each in (first, second))
    return float(left @ right / max(np.sqrt((left @ left) * (right @ right)), 1e-12))


def _compared(drops: list[Drops]) -> Faithfulness:
    top, random = np.transpose(drops)
    gain = top - random
    passed = len(gain) > 1 and gain.mean() > _CLEAR_Z * gain.std(ddof=1) / np.sqrt(len(gain))
    return Faithfulness(
        videos=len(drops),
        top_drop=float(top.mean()),
        random_drop=float(random.mean()),
        random_change=float(np.abs(random).mean()),
        passed=bool(passed),
    )


def _word_drops(predictor: Predictor, rows: pl.DataFrame, random: np.random.Generator) -> dict[str, list[Drops]]:
    drops = defaultdict(list)
    for words in word_effects(predictor, predictor.prepare(rows)):
        if len(words) > 1:
            other = words[random.integers(len(words))]["effect"]
            drops["words"].append((max(word["effect"] for word in words), other))
        if len(words) > 1 and predictor.model.term(NeuralTerm):
            # Attention has no sign, so here the size of the change counts.
            drops["word_attention"].append((abs(max(words, key=lambda word: word["attention"])["effect"]), abs(other)))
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
                drops["regions"].append(
                    _drops(
                        predictor, video, name, _without_regions(pictures[name].encoder, seen[name], evidence, random)
                    )
                )
                if len(evidence.cam) > 1:
                    drops["frames"].append(
                        _drops(predictor, video, name, _without_frames(seen[name], evidence, random))
                    )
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
