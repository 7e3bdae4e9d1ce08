"""Finds the frames of a video that are worth scoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from popnet.advice.scanning import read_timeline, scan
from popnet.console import progress
from popnet.errors import MediaError, PopnetError
from popnet.inputs.pictures import PictureInput
from popnet.media.quality import Look, faults
from popnet.media.video import Timeline

_STEP = 0.5  # seconds
_DENSE_SECONDS = 120
_MOST_COARSE_FRAMES = 600
_WIDEST_KEY_GAP, _COARSE_STEP = 12.0, 2.0
_REFINED_A_PICK, _REFINED_SECONDS = 2, 2.0
_FRAMES_A_JOB = 30

Scorer = Callable[[NDArray[np.float16]], NDArray[np.float64]]  # features [frames, width] to [frames]


@dataclass(frozen=True)
class Candidate:
    time: float
    look: Look
    score: float
    fault: str | None


def best_and_different(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Where scores tie, as they all do if pictures have no weight, the sharper frame is first."""
    picks: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: (-round(each.score, 5), -each.look.sharpness)):
        if len(picks) < count and all(candidate.look.differs_from(pick.look) for pick in picks):
            picks.append(candidate)
    return picks


def _grid(start: float, end: float, step: float = _STEP) -> list[float]:
    return (np.arange(np.ceil(start / step), end / step - 1e-6) * step).tolist()


class Search:
    def __init__(self, path: str, pictures: PictureInput, score: Scorer) -> None:
        self._path, self._pictures, self._score = path, pictures, score
        self.timeline: Timeline = pictures.workers.call(partial(read_timeline, path))
        # A file that cannot be sought in is decoded from its start, which takes as long as it is long.
        self.timeout = pictures.workers.timeout + (0 if self.timeline.seekable else self.timeline.seconds)

    def candidates(self, window: tuple[float, float] | None, picks: int) -> list[Candidate]:
        """Two frames a second. In a long video, that only around the best of its key frames."""
        start, end = window or (0, np.inf)
        if start >= self.timeline.seconds:
            raise PopnetError(f"--window starts at {start:g} s, but the video lasts {self.timeline.seconds:.1f} s.")
        end = min(end, self.timeline.seconds)
        if end - start <= _DENSE_SECONDS + _STEP:
            return self._scan([_grid(start, end) or [start]])
        keys = [time for time in self.timeline.key_times if start <= time < end]
        has_keys = self.timeline.seekable and np.diff([start, *keys, end]).max() <= _WIDEST_KEY_GAP
        times = keys if has_keys else _grid(start, end, _COARSE_STEP)
        times = times[:: -(-len(times) // _MOST_COARSE_FRAMES)]
        coarse = self._scan([times], keys_only=has_keys)
        best = best_and_different([each for each in coarse if not each.fault] or coarse, _REFINED_A_PICK * picks)
        reach = max(_REFINED_SECONDS, min(float(np.median(np.diff(times))) / 2, _WIDEST_KEY_GAP / 2))
        near = np.unique(
            np.concatenate([_grid(max(start, each.time - reach), min(end, each.time + reach + _STEP)) for each in best])
        )
        return self._scan([run.tolist() for run in np.split(near, np.flatnonzero(np.diff(near) > _STEP) + 1)])

    def _scan(self, runs: list[list[float]], *, keys_only: bool = False) -> list[Candidate]:
        encoder, total = self._pictures.encoder, sum(map(len, runs))
        parts = [run[first : first + _FRAMES_A_JOB] for run in runs for first in range(0, len(run), _FRAMES_A_JOB)]
        if not self.timeline.seekable:
            parts = [[time for run in runs for time in run]]
        found: list[tuple[float, Look, float]] = []
        with progress("Looking", total, "frame") as bar:
            jobs = ((part, partial(scan, self._path, part, encoder.graph, keys_only=keys_only)) for part in parts)
            for part, scanned in self._pictures.workers.map(jobs, self.timeout):
                if isinstance(scanned, MediaError):
                    raise scanned
                if scanned:
                    features = scanned.data if encoder.graph else encoder.features(scanned.data.astype(np.uint8))
                    found += zip(
                        scanned.times, scanned.looks, self._score(features.astype(np.float16)).tolist(), strict=True
                    )
                bar.update(len(part))
        if not found:
            raise MediaError("it has no frame in that window")
        times, looks, scores = map(list, zip(*sorted(found, key=lambda each: each[0]), strict=True))
        return list(map(Candidate, times, looks, scores, faults(times, looks)))
