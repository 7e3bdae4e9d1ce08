"""Everything that can be said of one video's score."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from popnet.explain.deletion import is_faithful
from popnet.explain.grids import Evidence
from popnet.explain.variants import without
from popnet.explain.words import text_effects, word_effects
from popnet.inputs.collection import Inputs
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, as_views, require_scored
from popnet.predictor.predictor import Predictor
from popnet.results import Answer, Explained, Moment, SimilarVideo, WordEffect
from popnet.terms.neural import NeuralTerm
from popnet.terms.precedent import Precedent

_SIMILAR = 5


@dataclass(frozen=True)
class Explanation:
    inputs: Inputs
    video: Videos
    answer: Answer
    seen: dict[str, Seen]
    evidence: dict[str, Evidence]
    words: list[WordEffect]
    texts: dict[str, list[WordEffect]]
    shares: dict[str, float]
    similar: list[SimilarVideo]
    helps: dict[str, bool]

    def _frames(self, name: str, heatmaps: list[str]) -> list[Moment]:
        evidence = self.evidence[name]
        return [
            {
                "time": round(time, 3),
                "attention": float(evidence.attention[index]),
                "heatmap": heatmap,
                "peak": list(evidence.peak(index)),
            }
            for index, (time, heatmap) in enumerate(zip(self.seen[name].times, heatmaps, strict=True))
        ]

    def summary(self, heatmaps: dict[str, list[str]]) -> Explained:
        """The JSON. `heatmaps` says where each input's pictures are."""
        described = {name: self._frames(name, pictures) for name, pictures in heatmaps.items()}
        moving = [frames for name, frames in described.items() if self.inputs.pictures[name].times]
        stills = [frames for name, frames in described.items() if not self.inputs.pictures[name].times]
        return {
            **self.answer,
            "frames": next(iter(moving or stills), []),  # a thumbnail is a video of one frame
            "thumbnail": stills[0][0] if stills else None,
            "words": self.words,
            "texts": self.texts,
            "shares": self.shares,
            "similar": self.similar,
            "shown_to_help": self.helps,
            "heatmap_faithful": {name: evidence.is_faithful for name, evidence in self.evidence.items()},
        }


def look_at_row(predictor: Predictor, row: pl.DataFrame) -> dict[str, Seen]:
    pictures = predictor.inputs.pictures.items()
    return {name: each.look(path, each.times) for name, each in pictures if (path := row[each.column.name][0])}


def load_gradients(predictor: Predictor) -> None:
    """Imports torch and loads the network, but only if a heatmap will need them."""
    neural = predictor.model.term(NeuralTerm)
    if neural and neural.takes_gradient and predictor.inputs.pictures:
        neural.network  # noqa: B018


def evidence_in(
    predictor: Predictor, video: Videos, seen: dict[str, Seen], *, tested: bool = False
) -> dict[str, Evidence]:
    """Of the whole score: each term's map counts by the term's weight, so an input without any has a flat one."""
    model, neural, evidence = predictor.model, predictor.model.term(NeuralTerm), {}
    for name, each in seen.items():
        cam, frames = np.zeros(each.maps.shape[:3], np.float32), len(each.maps)
        for key, term in model.terms_moved_by(name).items():
            cam += model.weights.terms[key] * term.cam(video, predictor.past, name, each.maps)
        attention = neural.attention(video, name)[0] if neural else np.full(frames, 1 / frames, np.float32)
        verdict = is_faithful(predictor, video, name, each, cam) if tested and np.ptp(cam) else None
        evidence[name] = Evidence(attention, cam, verdict)
    return evidence


def _level_shares(predictor: Predictor, video: Videos, answer: Answer) -> dict[str, float]:
    """From a typical video to the channel's usual, and from there to the baseline, which the lift starts from."""
    model, frame = predictor.model, video.frame
    if not model.weights.baseline or "channel" not in answer["inputs_used"] or frame["offset"][0] is None:
        return {}
    baseline, usual = answer["score"] - answer["lift"], frame.select(pl.col("usual") - pl.col("offset")).item()
    shares = {} if usual is None else {"baseline": baseline - usual}
    if predictor.channels.table.height == 1 or model.target.divisor.is_usual:
        return shares
    typical_age = np.exp2([model.baseline.trend.medians.get("age", 0.0)]) - 1
    typical = model.typical + model.baseline.growth(frame, typical_age, frame["age"].to_numpy())[0]
    return {"channel": (baseline if usual is None else usual) - float(typical)} | shares


def _shares(predictor: Predictor, video: Videos, answer: Answer) -> dict[str, float]:
    """How much of the score goes when each input is hidden."""
    names = [name for name in answer["inputs_used"] if name in predictor.inputs and predictor.inputs[name].columns]
    scores = predictor.model.score(without(video, predictor.inputs, [(), *((name,) for name in names)]), predictor.past)
    shares = _level_shares(predictor, video, answer)
    for name, score in zip(names, scores[1:], strict=True):
        shares[name] = float(scores[0] - score) if predictor.model.weighs(name) else 0.0
    return {name: round(share, 6) for name, share in shares.items()}


def _similar(predictor: Predictor, video: Videos) -> list[SimilarVideo]:
    """Each is brought to the answer's age, and set against the answer's usual."""
    model, frame = predictor.model, video.frame
    if (precedent := model.term(Precedent)) is None:
        return []
    nearest = precedent.nearest(video, predictor.past, _SIMILAR).filter(pl.col("similarity") > 0)
    ages = nearest["age"].to_numpy(), frame["age"].to_numpy().repeat(nearest.height)
    values = nearest["value"].to_numpy() + model.baseline.growth(nearest, *ages)
    similar = nearest.select(
        "id", "headline", "thumbnail", "video", "similarity",
        views=pl.col("views").cast(pl.Int64),
        published=pl.col("published").dt.to_string("%F"),
        views_at_age=as_views(values if model.target.measure.is_views else values * np.nan),
        against_usual=pl.Series(values - frame["usual"].to_numpy(), nan_to_null=True),
    )  # fmt: skip
    return cast(list[SimilarVideo], similar.to_dicts())


def explain_video(predictor: Predictor, video: Videos, seen: dict[str, Seen], words: str = "deletion") -> Explanation:
    answer = cast(Answer, require_scored(answers(predictor, video)).row(0, named=True))
    return Explanation(
        inputs=predictor.inputs,
        video=video,
        answer=answer,
        seen=seen,
        evidence=evidence_in(predictor, video, seen, tested=True),
        words=word_effects(predictor, video, words)[0],
        texts=text_effects(predictor, video),
        shares=_shares(predictor, video, answer),
        similar=_similar(predictor, video),
        helps=predictor.model.shown_to_help,
    )
