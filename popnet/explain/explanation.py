"""Everything that can be said of one video's score."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders import jobs
from popnet.encoders.extraction import MEDIA_COLUMNS
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError
from popnet.explain.cells import precedent_cam
from popnet.explain.grids import Evidence, Maps
from popnet.explain.variants import without
from popnet.explain.words import WordEffect, word_effects
from popnet.inputs.videos import INPUT_COLUMNS, Videos
from popnet.media.files import content_key
from popnet.predictor.answers import answers, as_views, require_scored
from popnet.predictor.predictor import Predictor
from popnet.terms.precedent import SIMILAR_VIEWS

_SIMILAR = 5


@dataclass(frozen=True)
class Seen:
    """A video's opening, or a picture, as the backbone saw it."""

    key: str
    times: list[float]
    frames: list[NDArray[np.uint8]]
    pixels: NDArray[np.uint8]  # [frames, side, side, 3]
    maps: Maps  # [frames, rows, columns, width]
    features: NDArray[np.float16]  # [frames, width]

    def frame(self, index: int) -> "Seen":
        one = slice(index, index + 1)
        return Seen(self.key, self.times[one], self.frames[one], self.pixels[one], self.maps[one], self.features[one])


@dataclass(frozen=True)
class Explanation:
    video: Videos
    answer: dict[str, Any]
    seen: dict[str, Seen]
    evidence: dict[str, Evidence]
    words: list[WordEffect]
    shares: dict[str, float]
    similar: list[dict[str, Any]]
    helps: dict[str, bool]

    def _frames(self, name: str, heatmaps: list[str]) -> list[dict[str, Any]]:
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

    def summary(self, heatmaps: dict[str, list[str]]) -> dict[str, Any]:
        """The JSON. `heatmaps` says where each input's pictures are."""
        described = {name: self._frames(name, pictures) for name, pictures in heatmaps.items()}
        thumbnail = described.get("thumbnail", [])
        return self.answer | {
            "frames": described.get("frames", thumbnail),  # a thumbnail is a video of one frame
            "thumbnail": thumbnail[0] if thumbnail else None,
            "words": [asdict(word) for word in self.words],
            "shares": self.shares,
            "similar": self.similar,
            "shown_to_help": self.helps,
        }


def look(
    predictor: Predictor, path: str, times: list[float] | None, timeout: float | None = None, longest: float = np.inf
) -> Seen:
    """`times` is None for a picture."""
    try:
        key = content_key(path)
        small, full = predictor.extractor.workers.call(
            partial(jobs.read_sizes, path, times, [jobs.SIDE, None], longest), timeout
        )
    except MediaError as error:
        raise MediaError(f"{path}: {error}.") from error
    pixels = np.stack(small)
    maps = predictor.extractor.encoder.maps(pixels)
    return Seen(key, (times or [0.0])[: len(full)], full, pixels, maps, jobs.pool(maps))


def look_at_row(predictor: Predictor, row: pl.DataFrame) -> dict[str, Seen]:
    columns = {
        name: column for name, column in MEDIA_COLUMNS.items() if name in predictor.model.widths and row[column][0]
    }
    return {
        name: look(predictor, row[column][0], predictor.extractor.times(column)) for name, column in columns.items()
    }


def as_video(predictor: Predictor, row: pl.DataFrame, seen: dict[str, Seen], age_days: float | None = None) -> Videos:
    """What `Predictor.prepare` gives, but from media that is decoded already, which all rows share."""
    keys = {
        f"{column}_key": pl.lit(seen[name].key if name in seen else None, pl.String)
        for name, column in MEDIA_COLUMNS.items()
    }
    frame = predictor.identify(
        predictor.complete(row, age_days).with_columns(**keys, media_error=pl.lit(None, pl.String))
    )
    inputs = {
        name: Sequences.of([seen[name].features if name in seen else np.zeros((0, width), np.float16)] * row.height)
        for name, width in predictor.model.widths.items()
        if name in MEDIA_COLUMNS
    }
    words = {"headline": predictor.words.encode(frame["headline"].to_list())} if predictor.words else {}
    return Videos(frame, inputs | words)


def evidence_in(predictor: Predictor, video: Videos, seen: dict[str, Seen]) -> dict[str, Evidence]:
    """Of the whole score: each term's map counts by the term's weight, so an input without any has a flat one."""
    if not seen:
        return {}
    from popnet.explain.heatmaps import grad_cam

    model, maps = predictor.model, {name: each.maps for name, each in seen.items()}
    evidence = grad_cam(predictor.network, video.without(set(model.silenced) - seen.keys()).inputs, maps)
    for name, found in evidence.items():
        cam = found.cam * (0.0 if name in model.silenced else model.unit * model.weights.fusion)
        if model.precedent.weighs(name):
            cam += precedent_cam(predictor, video, name, maps[name])
        evidence[name] = replace(found, cam=cam)
    return evidence


def _level_shares(predictor: Predictor, video: Videos, answer: dict[str, Any]) -> dict[str, float]:
    """From a typical video to the channel's usual, and from there to the baseline, which the lift starts from."""
    model, frame = predictor.model, video.frame
    if "channel" not in answer["inputs_used"] or frame["offset"][0] is None:
        return {}
    baseline, usual = answer["score"] - answer["lift"], frame.select(pl.col("usual") - pl.col("offset")).item()
    shares = {} if usual is None else {"baseline": baseline - usual}
    if predictor.channels.table.height == 1 or model.target.divisor.is_usual:
        return shares
    typical_age = np.exp2([model.baseline.trend.medians.get("age", 0.0)]) - 1
    typical = model.typical + model.baseline.growth(frame, typical_age, frame["age"].to_numpy())[0]
    return {"channel": (baseline if usual is None else usual) - float(typical)} | shares


def _shares(predictor: Predictor, video: Videos, answer: dict[str, Any]) -> dict[str, float]:
    """How much of the score goes when each input is hidden."""
    names = [name for name in answer["inputs_used"] if name in (*INPUT_COLUMNS, "description", "category")]
    scores = predictor.model.score(without(video, [(), *((name,) for name in names)]), predictor.past)
    shares = _level_shares(predictor, video, answer)
    for name, score in zip(names, scores[1:], strict=True):
        shares[name] = float(scores[0] - score) if predictor.model.weighs(name) else 0.0
    return {name: round(share, 6) for name, share in shares.items()}


def _similar(predictor: Predictor, video: Videos) -> list[dict[str, Any]]:
    """Each is brought to the answer's age, and set against the answer's usual."""
    model, views = predictor.model, predictor.model.precedent.views
    frame = views.with_vectors(video)
    matrices = {view: views.matrix(view, frame) for view in views.names if view in SIMILAR_VIEWS}
    nearest = predictor.past.similar.nearest(frame, matrices, _SIMILAR).filter(pl.col("similarity") > 0)
    ages = nearest["age"].to_numpy(), frame["age"].to_numpy().repeat(nearest.height)
    values = nearest["value"].to_numpy() + model.baseline.growth(nearest, *ages)
    return nearest.select(
        "id", "headline", "thumbnail", "video", "similarity",
        views=pl.col("views").cast(pl.Int64),
        published=pl.col("published").dt.to_string("%F"),
        views_at_age=as_views(values if model.target.measure.is_views else values * np.nan),
        against_usual=pl.Series(values - frame["usual"].to_numpy(), nan_to_null=True),
    ).to_dicts()  # fmt: skip


def explain_video(predictor: Predictor, video: Videos, seen: dict[str, Seen], words: str = "deletion") -> Explanation:
    answer = require_scored(answers(predictor, video)).row(0, named=True)
    return Explanation(
        video=video,
        answer=answer,
        seen=seen,
        evidence=evidence_in(predictor, video, seen),
        words=word_effects(predictor, video, predictor.past, words)[0],
        shares=_shares(predictor, video, answer),
        similar=_similar(predictor, video),
        helps=predictor.model.shown_to_help,
    )
