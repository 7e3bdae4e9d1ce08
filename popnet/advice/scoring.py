"""One video's score under other pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders.sequences import Sequences
from popnet.explain.explanation import evidence_in
from popnet.explain.grids import Evidence
from popnet.inputs.pictures import PictureInput, Seen
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.predictor import Predictor
from popnet.results import Scored


def picture_input(predictor: Predictor) -> PictureInput | None:
    """The input that a candidate stands in for: a still, or else a video."""
    return min(predictor.inputs.pictures.values(), key=lambda each: bool(each.times), default=None)


def replaced_opening(predictor: Predictor, row: pl.DataFrame) -> dict[str, Seen] | None:
    """Where a run's only pictures are openings, every candidate stands in for the cut's own, which need not be read."""
    match list(predictor.inputs.pictures.values()):
        case [only] if only.times and (path := row[only.column.name][0]):
            return {only.name: only.unseen(path)}
    return None


class Scorer:
    """Scores a video with each candidate as its thumbnail or, in a run that saw none, as its whole opening."""

    def __init__(self, predictor: Predictor, video: Videos, pictures: PictureInput) -> None:
        self._predictor, self._video, self.input, model = predictor, video, pictures, predictor.model
        column = None if pictures.times else pictures.column.name
        readers = [pictures.name, *(name for name, each in predictor.inputs.items() if column in each.sources)]
        self.helps, self.has_weight = any(map(model.shown_to_help.get, readers)), any(map(model.weighs, readers))

    @property
    def interpolation(self) -> str:
        return self.input.encoder.preprocessing.interpolation

    def _showing(self, features: NDArray[np.float16], keys: Sequence[str] = ()) -> Videos:
        """features: [pictures, width]. By its file's key, a known thumbnail is kept out of its own history."""
        copies = self._video.repeated(len(features))
        if keys and not self.input.times:
            frame = copies.frame.with_columns(pl.Series(self.input.column.key, keys))
            copies = Videos(self._predictor.identify(frame), copies.inputs)
        return copies.showing(self.input.name, Sequences.of(list(features[:, None])))

    def score_pixels(self, pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
        """pixels: [pictures, side, side, 3]."""
        return self._predictor.model.score(self._showing(self.input.encoder.features(pixels)), self._predictor.past)

    def evidence(self, seen: Seen) -> Evidence:
        video = self._showing(seen.features, [seen.key])
        return evidence_in(self._predictor, video, {self.input.name: seen}, tested=True)[self.input.name]

    def answers(self, pictures: Sequence[Seen], paths: Sequence[Path]) -> list[Scored]:
        """`predict`'s, but that a `lift` is the score less that of the same video without the picture."""
        videos = self._showing(np.concatenate([each.features for each in pictures]), [each.key for each in pictures])
        bare = self._predictor.model.score(videos.without([self.input.name]), self._predictor.past)
        if not self.input.times:  # another input may read it too, as for its lettering
            frame = videos.frame.with_columns(pl.Series(self.input.column.name, list(map(str, paths))))
            videos = Videos(self._predictor.inputs.complete(frame, cached=False), videos.inputs)
        answered = require_scored(answers(self._predictor, videos))
        lift = (answered["score"] - pl.Series(bare)).round(6) if self.helps else None if self.has_weight else 0.0
        return cast(list[Scored], answered.with_columns(lift=lift).drop("id", "error").to_dicts())
