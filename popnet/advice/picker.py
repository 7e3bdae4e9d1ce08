"""Finds the pictures that give one video its highest score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.advice.search import Search, best_and_different
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError, PopnetError
from popnet.explain.explanation import evidence_in
from popnet.explain.grids import Maps
from popnet.inputs.pictures import PictureInput, Seen
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.predictor import Predictor
from popnet.results import Scored

_ONE_PASS_SECONDS = 5  # between picks; decoding on is quicker than starting again from a key frame


@dataclass(frozen=True)
class Pick:
    time: float | None
    source: Path
    seen: Seen  # of one frame

    def place(self) -> str:
        return self.source.name[:22] if self.time is None else f"{int(self.time // 60)}:{self.time % 60:04.1f}"


def picture_input(predictor: Predictor) -> PictureInput:
    """The input that a candidate stands in for: a still, or else a video."""
    if not predictor.inputs.pictures:
        raise PopnetError(
            "This run saw no pictures, so it cannot choose one. Train on a table with thumbnails or videos."
        )
    return min(predictor.inputs.pictures.values(), key=lambda each: bool(each.times))


class Picker:
    """Scores a video with each candidate as its thumbnail or, in a run that saw none, as its whole opening."""

    def __init__(self, predictor: Predictor, video: Videos) -> None:
        self._predictor, self._video = predictor, video
        self.input, model = picture_input(predictor), predictor.model
        self.helps, self.has_weight = model.shown_to_help.get(self.input.name, False), model.weighs(self.input.name)
        self.shortfalls: list[str] = []

    def cautions(self) -> list[str]:
        if not self.has_weight:
            return ["Pictures have no weight in this run's score, so the order says nothing of views."]
        cautions = []
        if self.input.times:
            cautions.append("This run saw no thumbnails, so each figure is for a video that opens on that picture.")
        if not self.helps:
            cautions.append(
                f"The {self.input.name} input was not shown to help in this run, so the order means little."
            )
        return cautions

    def _showing(self, features: NDArray[np.float16], keys: Sequence[str] = ()) -> Videos:
        """features: [pictures, width]. By its file's key, a known thumbnail is kept out of its own history."""
        copies = self._video.repeated(len(features))
        if keys and not self.input.times:
            frame = copies.frame.with_columns(pl.Series(self.input.column.key, keys))
            copies = Videos(self._predictor.identify(frame), copies.inputs)
        return copies.showing(self.input.name, Sequences.of(list(features[:, None])))

    def _score(self, features: NDArray[np.float16], keys: Sequence[str] = ()) -> NDArray[np.float64]:
        return self._predictor.model.score(self._showing(features, keys), self._predictor.past)

    def heat(self, pick: Pick) -> Maps:
        video = self._showing(pick.seen.features)
        return evidence_in(self._predictor, video, {self.input.name: pick.seen})[self.input.name].heat()[0]

    def answers(self, pictures: Sequence[Seen]) -> list[Scored]:
        """`predict`'s, but that a `lift` is the score less that of the same video without the picture."""
        videos = self._showing(np.concatenate([each.features for each in pictures]), [each.key for each in pictures])
        answered = require_scored(answers(self._predictor, videos))
        bare = self._predictor.model.score(videos.without([self.input.name]), self._predictor.past)
        lift = (answered["score"] - pl.Series(bare)).round(6) if self.has_weight else 0.0
        return cast(list[Scored], answered.with_columns(lift=lift).drop("id", "error").to_dicts())

    def from_pictures(self, paths: Sequence[Path], top: int | None) -> list[Pick]:
        scored: list[tuple[float, Pick]] = []
        for path in paths:
            try:
                seen = self.input.look(str(path), None)
            except MediaError as error:
                self.shortfalls.append(f"Left out {error}")
                continue
            scored.append((self._score(seen.features, [seen.key])[0], Pick(None, path, seen)))
            scored = sorted(scored, key=lambda each: -round(each[0], 5))[:top]
        if not scored:
            raise PopnetError(self.shortfalls[-1].removeprefix("Left out "))
        if top and len(scored) < top:
            self.shortfalls.append(f"There are {len(scored)} pictures, fewer than the {top} asked for.")
        return [pick for _, pick in scored]

    def from_video(self, path: Path, top: int, window: tuple[float, float] | None) -> list[Pick]:
        try:
            search = Search(str(path), self.input, self._score)
            candidates = search.candidates(window, top)
        except MediaError as error:
            raise MediaError(f"{path}: {error}.") from error
        usable = [candidate for candidate in candidates if not candidate.fault]
        # Of poor frames, one that shows something is still better than a black one.
        visible = [candidate for candidate in candidates if candidate.fault not in ("black", "flat")]
        chosen = [each.time for each in best_and_different(usable or visible or candidates, top)]
        dropped = ", ".join(
            f"{count} {fault}" for fault, count in Counter(each.fault for each in candidates).items() if fault
        )
        if not usable:
            self.shortfalls.append(f"Every frame looked at is poor ({dropped}); these are the best of them.")
        if len(chosen) < top:
            why = f"of {len(candidates)} frames looked at, the rest look alike"
            why += f" or were dropped ({dropped})" if dropped else ""
            self.shortfalls.append(f"Found {len(chosen)} of the {top} thumbnails asked for: {why}.")
        times, picks = np.sort(chosen), []
        for close in np.split(times, np.flatnonzero(np.diff(times) > _ONE_PASS_SECONDS) + 1):
            seen = self.input.look(str(path), close.tolist(), search.timeout)
            picks += [Pick(time, path, seen.frame(index)) for index, time in enumerate(seen.times)]
        return sorted(picks, key=lambda pick: chosen.index(pick.seen.times[0]))
