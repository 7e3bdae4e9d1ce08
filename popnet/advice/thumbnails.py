"""thumbnails: the best frames of a video, or ready-made pictures in order, as files."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from popnet.advice.candidates import Candidate, best_first
from popnet.advice.drafts import Draft, draft, save_jpeg
from popnet.advice.request import Request
from popnet.advice.scanning import read_whole, scan_picture
from popnet.advice.search import Search, stretches
from popnet.console import progress
from popnet.craft.flaws import judge
from popnet.errors import MediaError, PopnetError, naming
from popnet.media.scaling import Pixels, shrink
from popnet.media.workers import Workers
from popnet.outputs import Outputs, input_files
from popnet.reports.overlay import overlay
from popnet.reports.picks import picks_sheet
from popnet.results import PickedThumbnail, Scored

if TYPE_CHECKING:
    from popnet.advice.scoring import Scorer
    from popnet.inputs.videos import Videos
    from popnet.predictor.predictor import Predictor

_PICKS = 3
_SHEET_SIDE = 720
_ONE_PASS_SECONDS = 5  # between picks; decoding on is quicker than starting again from a key frame
_BY_CRAFT = "so craft and variety alone chose these, and they say nothing of views."


def _scorer(predictor: "Predictor", video: "Videos") -> "Scorer | None":
    """It is imported late, so that picking without a run starts quickly."""
    from popnet.advice.scoring import Scorer, picture_input

    if error := video.frame["media_error"][0]:
        raise MediaError(f"{error}.")
    pictures = picture_input(predictor)
    return Scorer(predictor, video, pictures) if pictures else None


class Picker:
    """`video` is from `Request.row`. Without a `predictor`, craft and variety alone choose."""

    def __init__(
        self, request: Request, workers: Workers, predictor: "Predictor | None" = None, video: "Videos | None" = None
    ) -> None:
        self._request, self._workers, self._predictor, self._video = request, workers, predictor, video
        self._scorer = _scorer(predictor, video) if predictor and video else None
        self._helps = bool(self._scorer and self._scorer.helps)
        self._shortfalls: list[str] = []

    def _cautions(self) -> Iterator[str]:
        if self._scorer is None:
            yield f"{'This run saw no pictures' if self._predictor else 'No run was given'}, {_BY_CRAFT}"
        elif not self._scorer.has_weight:
            yield f"Pictures have no weight in this run's score, {_BY_CRAFT}"
        elif not self._helps:
            yield "Pictures were not shown to help in this run, so the order is only a leaning."
        elif self._scorer.input.times:
            yield "This run saw no thumbnails, so each figure is for a video that opens on that picture."

    def _from_pictures(self) -> Iterator[tuple[Candidate, Pixels]]:
        """They keep their rank, whatever their flaws."""
        files, top, found = self._request.files, self._request.top, {}
        with progress("Looking", len(files), "picture") as bar:
            for path, scanned in self._workers.map((path, partial(scan_picture, str(path))) for path in files):
                found[path] = scanned
                bar.update()
        self._shortfalls += [f"Left out {path}: {why}." for path in files if isinstance(why := found[path], MediaError)]
        read = [(path, *each) for path in files if not isinstance(each := found[path], MediaError)]
        if not read:
            raise PopnetError(self._shortfalls[-1].removeprefix("Left out "))
        if top and len(read) < top:
            self._shortfalls.append(f"There are {len(read)} pictures, fewer than the {top} asked for.")
        candidates = []
        for (path, look, has_bars), judgement in zip(read, judge([look for _, look, _ in read]), strict=True):
            flaws = list(dict.fromkeys([*judgement.flaws, *(["black bars"] if has_bars else [])]))
            candidates.append(Candidate(path, None, look, replace(judgement, flaws=flaws), 0))
        with progress("Preparing", len(candidates), "picture") as bar:
            for candidate in candidates:
                (whole,) = self._workers.call(partial(read_whole, str(candidate.source), None))
                yield candidate.for_aspect(self._request.ratio), whole
                bar.update()

    def _from_video(self) -> Iterator[tuple[Candidate, Pixels]]:
        request, (path,) = self._request, self._request.files
        top, scorer = request.top or _PICKS, self._scorer if self._helps else None
        with naming(path):
            search = Search(path, request.window, request.ratio, self._workers, scorer)
            # Only a crop's own score counts, so more are drafted than are kept.
            chosen = {each.time: each for each in search.best(top + (2 if scorer and request.aspect else 0))}
            self._shortfalls += search.shortfalls(list(chosen.values()), top)
            parts = stretches([time or 0 for time in chosen], _ONE_PASS_SECONDS)
            jobs = ((part, partial(read_whole, str(path), part)) for part in parts)
            for part, frames in self._workers.map(jobs, search.timeout):
                if isinstance(frames, MediaError):
                    raise frames
                yield from zip((chosen[time] for time in part), frames, strict=True)

    def _answers(self, drafts: list[Draft]) -> list[Scored]:
        if self._scorer:
            return self._scorer.answers([each.seen for each in drafts if each.seen], [each.scored for each in drafts])
        answer: dict[str, Any] = dict.fromkeys(Scored.__required_keys__) | {
            "inputs_used": [],
            "unusual": [],
            "warnings": [],
        }
        if self._predictor and self._video:
            from popnet.predictor.answers import answers

            answer = answers(self._predictor, self._video).drop("id", "error").row(0, named=True) | {"lift": None}
        return [cast(Scored, dict(sorted(answer.items())))] * len(drafts)

    def _ranked(self, folder: Path) -> list[tuple[Draft, Scored]]:
        request = self._request
        found = enumerate(self._from_pictures() if request.has_pictures else self._from_video())
        drafts = [draft(*each, request.ratio, folder / f"draft_{number}.jpg", self._scorer) for number, each in found]
        is_scored = bool(self._scorer and self._scorer.has_weight)

        def order(pair: tuple[Draft, Scored]) -> tuple[float, ...]:
            severity, _, merit = best_first(pair[0].candidate)
            score = -round(pair[1]["score"], 5) if is_scored else 0
            return (score, severity, merit) if request.has_pictures else (severity, score, merit)

        ranked = sorted(zip(drafts, self._answers(drafts), strict=True), key=order)
        top = request.top or (len(ranked) if request.has_pictures else _PICKS)
        for left_over, _ in ranked[top:]:
            left_over.file.unlink()
        return ranked[:top]

    def write(self, out: str | Path) -> list[PickedThumbnail]:
        """Each pick, its heatmap, and a contact sheet."""
        given = self._predictor.inputs.files_of(self._video.frame) if self._predictor and self._video else []
        outputs = Outputs(out, "thumbnails", input_files([*self._request.files, *given]))
        outputs.require_free(["thumbnails.json", "contact_sheet.png", "pick_1.jpg"])
        with outputs.drafting() as folder:
            ranked, picks, heated = self._ranked(folder), list[PickedThumbnail](), []
            plain = []
            for rank, (pick, answer) in enumerate(ranked, 1):
                file, heatmap, is_faithful = f"pick_{rank}.jpg", f"pick_{rank}_heatmap.jpg", None
                (pixels,) = read_whole(str(pick.file), None)
                plain.append(shrink(pixels, _SHEET_SIDE))
                if self._scorer and pick.seen:
                    evidence = self._scorer.evidence(pick.seen)
                    save_jpeg(heat := overlay(pixels, evidence.heat()[0]), folder / heatmap)
                    heated.append(shrink(heat, _SHEET_SIDE))
                    is_faithful = evidence.is_faithful
                pick.file.rename(folder / file)
                picks.append(
                    {
                        "time": pick.candidate.time,
                        "source": str(pick.candidate.source),
                        "file": str(outputs.folder / file),
                        "crop": pick.crop,
                        "flaws": pick.candidate.judgement.flaws,
                        "heatmap": str(outputs.folder / heatmap) if self._scorer else None,
                        "heatmap_faithful": is_faithful,
                        "sheet": str(outputs.folder / "contact_sheet.png"),
                        **answer,
                        "branch": self._scorer.input.name if self._scorer else None,
                        "shown_to_help": self._helps,
                        "warnings": [*self._cautions(), *answer["warnings"], *self._shortfalls],
                    }
                )
            measure = self._predictor.model.target.measure if self._predictor and self._helps else None
            places = [pick.candidate.place() for pick, _ in ranked]
            picks_sheet(picks, places, plain, heated, measure).save(folder / "contact_sheet.png", compress_level=1)
            (folder / "thumbnails.json").write_text(json.dumps(picks, ensure_ascii=False, indent=1), encoding="utf-8")
        return picks
