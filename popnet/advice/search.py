"""Finds the frames of a video that are worth publishing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from popnet.advice.candidates import Candidate, best_and_different, best_first
from popnet.advice.scanning import Scanned, read_timeline, scan
from popnet.console import progress
from popnet.craft.flaws import SEVERITY, Judgement, judge
from popnet.craft.looks import Look
from popnet.errors import MediaError, PopnetError
from popnet.media.video import Timeline
from popnet.media.workers import Workers

if TYPE_CHECKING:
    from popnet.advice.scoring import Scorer

_STEP = 0.5  # seconds
_INSTANTS = (-0.2, -0.1, 0.1, 0.2)  # around a moment
_DENSE_SECONDS = 120
_MOST_COARSE_FRAMES = 600
_WIDEST_KEY_GAP, _COARSE_STEP = 12.0, 2.0
_REFINED_A_PICK, _REFINED_SECONDS = 2, 2.0
_FRAMES_A_JOB = 30
_SCORE_TO_SPARE = 0.1  # of the range of the video's scores, for a better instant


def _grid(start: float, end: float, step: float = _STEP) -> list[float]:
    return (np.arange(np.ceil(start / step), end / step - 1e-6) * step).tolist()


def stretches(times: Sequence[float], gap: float) -> list[list[float]]:
    """The distinct times, rising, and parted wherever more than `gap` lies between two."""
    rising = np.unique(times)
    return [part.tolist() for part in np.split(rising, np.flatnonzero(np.diff(rising) > gap) + 1) if len(part)]


def searched_span(timeline: Timeline, window: tuple[float, float] | None) -> tuple[float, float]:
    start, end = window or (0, np.inf)
    if start >= timeline.seconds:
        raise PopnetError(f"--window starts at {start:g} s, but the video lasts {timeline.seconds:.1f} s.")
    return start, min(end, timeline.seconds)


class Search:
    """Without a `scorer`, craft and variety alone choose."""

    def __init__(
        self,
        path: Path,
        window: tuple[float, float] | None,
        aspect: float | None,
        workers: Workers,
        scorer: "Scorer | None",
    ) -> None:
        self._path, self._aspect, self._workers, self._scorer = path, aspect, workers, scorer
        self._timeline: Timeline = workers.call(partial(read_timeline, str(path)))
        self._start, self._end = searched_span(self._timeline, window)
        self.timeout = workers.timeout + self._timeline.lead_seconds
        self._moments: list[Candidate] = []

    def best(self, count: int) -> list[Candidate]:
        """The best instants of the best moments."""
        self._moments, apart = self._find_moments(count), (self._end - self._start) / (2 * count)
        chosen = best_and_different(self._moments, count, apart)
        # A moment that scores better but is flawed may hold a sound instant.
        better = [each for each in self._moments if each.score > chosen[0].score]
        better = [each for each in better if each.judgement.severity < SEVERITY["end card"]]
        instants = self._best_instants([*chosen, *sorted(better, key=lambda each: -each.score)[:2]])
        # Among more takes a chosen moment may show a flaw, and then the others get their turn.
        rest = [each for each in self._moments if all(each is not other for other in (*chosen, *better))]
        return best_and_different([*instants, *rest], count, apart)

    def shortfalls(self, picks: Sequence[Candidate], asked: int) -> Iterator[str]:
        counts = Counter(each.judgement.flaws[0] for each in self._moments if each.judgement.flaws)
        flawed = ", ".join(f"{count} {flaw}" for flaw, count in counts.items())
        if all(pick.judgement.flaws for pick in picks):
            yield f"Every frame looked at has a flaw ({flawed}); these are the best of them."
        if len(picks) < asked:
            why = f"of {len(self._moments)} frames looked at, the rest look alike"
            why += f" or are flawed ({flawed})" if flawed else ""
            yield f"Found {len(picks)} of the {asked} thumbnails asked for: {why}."

    def _find_moments(self, picks: int) -> list[Candidate]:
        """Two frames a second. In a long video, that only around the best of its key frames."""
        start, end = self._start, self._end
        if end - start <= _DENSE_SECONDS + _STEP:
            return self._candidates([_grid(start, end) or [start]])
        keys = [time for time in self._timeline.key_times if start <= time < end]
        has_keys = self._timeline.seekable and np.diff([start, *keys, end]).max() <= _WIDEST_KEY_GAP
        times = keys if has_keys else _grid(start, end, _COARSE_STEP)
        times = times[:: -(-len(times) // _MOST_COARSE_FRAMES)]
        count = _REFINED_A_PICK * picks
        best = best_and_different(self._candidates([times], keys_only=has_keys), count, (end - start) / (2 * count))
        reach = max(_REFINED_SECONDS, min(float(np.median(np.diff(times))) / 2, _WIDEST_KEY_GAP / 2))
        middles = [each.time or 0 for each in best]
        near = [_grid(max(start, middle - reach), min(end, middle + reach + _STEP)) for middle in middles]
        return self._candidates(stretches(np.concatenate(near).tolist(), _STEP))

    def _scan(self, runs: list[list[float]], *, keys_only: bool = False) -> Iterator[list[Scanned]]:
        total = sum(map(len, runs))
        size = min(_FRAMES_A_JOB, -(-total // self._workers.count))
        parts = [run[first : first + size] for run in runs for first in range(0, len(run), size)]
        if not self._timeline.seekable:
            parts = [[time for run in runs for time in run]]
        interpolation = self._scorer.interpolation if self._scorer else None
        with progress("Looking", total, "frame") as bar:
            jobs = ((part, partial(scan, str(self._path), part, interpolation, keys_only=keys_only)) for part in parts)
            for part, scanned in self._workers.map(jobs, self.timeout):
                if isinstance(scanned, MediaError):
                    raise scanned
                yield scanned
                bar.update(len(part))

    def _scores(self, frames: Sequence[Scanned]) -> list[float]:
        if not self._scorer or not frames:
            return [0.0] * len(frames)
        return self._scorer.score_pixels(np.stack([np.asarray(each.pixels) for each in frames])).tolist()

    def _judge(self, looks: Sequence[Look], times: Sequence[float]) -> list[Judgement]:
        return judge(looks, times, to_the_end=times[-1] > self._timeline.seconds - _WIDEST_KEY_GAP)

    def _candidates(self, runs: list[list[float]], *, keys_only: bool = False) -> list[Candidate]:
        found = [
            (each.time, each.look, score)
            for scanned in self._scan(runs, keys_only=keys_only)
            for each, score in zip(scanned, self._scores(scanned), strict=True)
        ]
        if not found:
            raise MediaError("it has no frame in that window")
        times, looks, scores = zip(*sorted(found, key=lambda each: each[0]), strict=True)
        judgements = self._judge(looks, times)
        return [
            Candidate(self._path, *each).for_aspect(self._aspect)
            for each in zip(times, looks, judgements, scores, strict=True)
        ]

    def _best_instants(self, moments: list[Candidate]) -> list[Candidate]:
        """Each moment, or an instant beside it that is better made and still shows what the moment scored for."""
        around = [[round((moment.time or 0) + step, 3) for step in _INSTANTS] for moment in moments]
        times = [time for near in around for time in near if self._start <= time < self._end]
        scanned = {each.time: each for part in self._scan(stretches(times, 1)) for each in part} if times else {}
        looks = {each.time or 0: each.look for each in self._moments} | {at: each.look for at, each in scanned.items()}
        rising = sorted(looks)
        judged = dict(zip(rising, self._judge([looks[time] for time in rising], rising), strict=True))
        spare, best = _SCORE_TO_SPARE * np.ptp([each.score for each in self._moments]), []
        for moment, near in zip(moments, around, strict=True):
            instants = [
                replace(moment, time=time, look=looks[time], judgement=judged[time]).for_aspect(self._aspect)
                for time in (moment.time or 0, *near)
                if time in looks
            ]
            if "mid-transition" in moment.judgement.flaws:  # instants lie too close together to show one
                instants = [moment]
            instant = min((each for each in instants if each.look.change_to(moment.look) < 0.5), key=best_first)
            if instant.time != moment.time:
                instant = replace(instant, score=self._scores([scanned[instant.time or 0]])[0])
            best.append(instant if instant.score >= moment.score - spare else instants[0])
        return best
