"""Picks thumbnails from a video, or ranks ready-made pictures."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from popnet.advice.search import Search, best_and_different
from popnet.catalog.downloads import PICTURE_SUFFIXES
from popnet.errors import MediaError, PopnetError
from popnet.explain.explanation import Seen, look
from popnet.explain.grids import Evidence, Maps, enlarge
from popnet.explain.heatmaps import grad_cam
from popnet.features.sequences import Sequences
from popnet.outputs import Outputs, input_files
from popnet.predictor.predictor import Predictor
from popnet.reports import sheet
from popnet.reports.overlay import Pixels, overlay, shrink
from popnet.reports.pages import as_change

ASPECTS = {"16:9": 16 / 9, "9:16": 9 / 16, "1:1": 1.0}
_PICKS = 3
_ONE_PASS_SECONDS = 5  # between picks; decoding on is quicker than starting again from a key frame


@dataclass(frozen=True)
class Pick:
    time: float | None
    source: str
    score: float
    pixels: Pixels
    evidence: Evidence

    def place(self) -> str:
        return Path(self.source).name[:22] if self.time is None else f"{int(self.time // 60)}:{self.time % 60:04.1f}"


class Picker:
    """Scores one picture at a time with one branch: the thumbnail's, or else the opening's."""

    def __init__(self, predictor: Predictor) -> None:
        branches = [name for name in ("thumbnail", "frames") if name in predictor.model.widths]
        if not branches:
            raise PopnetError(
                "This run saw no pictures, so it cannot choose one. Train on a table with thumbnails or videos."
            )
        self._predictor = predictor
        self.branch: str = branches[0]
        self.helps = predictor.model.evidence[self.branch].helps
        self.notes = ["This run saw no thumbnails, so its branch for openings did the scoring."] * (
            self.branch == "frames"
        )
        self.notes += [f"The {self.branch} input was not shown to help in this run, so the order means little."] * (
            not self.helps
        )

    def _inputs(self, features: NDArray[np.float16]) -> dict[str, Sequences]:
        absent = {
            name: [np.zeros((0, width), np.float16)] * len(features)
            for name, width in self._predictor.model.widths.items()
        }
        return {name: Sequences.of(items) for name, items in (absent | {self.branch: list(features[:, None])}).items()}

    def _score(self, features: NDArray[np.float16]) -> NDArray[np.float64]:
        model = self._predictor.model
        return model.unit * model.neural(self._inputs(features)).branches[self.branch]

    def _pick(self, seen: Seen, frame: int, time: float | None, source: str) -> Pick:
        features, maps = seen.features[[frame]], {self.branch: seen.maps[[frame]]}
        evidence = grad_cam(self._predictor.network, self._inputs(features), maps, self.branch)
        return Pick(time, source, float(self._score(features)[0]), seen.frames[frame], evidence[self.branch])

    def from_pictures(self, paths: Sequence[Path], top: int | None) -> list[Pick]:
        picks: list[Pick] = []
        for path in paths:
            try:
                picks.append(self._pick(look(self._predictor, str(path), None), 0, None, str(path)))
            except MediaError as error:
                self.notes.append(f"Left out {error}")
            picks = sorted(picks, key=lambda pick: -pick.score)[:top]
        if not picks:
            raise PopnetError(self.notes[-1].removeprefix("Left out "))
        if top and len(picks) < top:
            self.notes.append(f"There are {len(picks)} pictures, fewer than the {top} asked for.")
        return picks

    def from_video(self, path: Path, top: int, window: tuple[float, float] | None) -> list[Pick]:
        try:
            search = Search(str(path), self._predictor.extractor, self._score)
            candidates = search.candidates(window, top)
        except MediaError as error:
            raise MediaError(f"{path}: {error}.") from error
        usable = [candidate for candidate in candidates if not candidate.fault]
        # Of poor frames, one that shows something is still better than a black one.
        visible = [candidate for candidate in candidates if candidate.fault not in ("black", "flat")]
        chosen = best_and_different(usable or visible or candidates, top)
        dropped = ", ".join(
            f"{count} {fault}" for fault, count in Counter(each.fault for each in candidates).items() if fault
        )
        if not usable:
            self.notes.append(f"Every frame looked at is poor ({dropped}); these are the best of them.")
        if len(chosen) < top:
            why = f"of {len(candidates)} frames looked at, the rest look alike" + (
                f" or were dropped ({dropped})" if dropped else ""
            )
            self.notes.append(f"Found {len(chosen)} of the {top} thumbnails asked for: {why}.")
        times, picks = np.sort([each.time for each in chosen]), []
        for close in np.split(times, np.flatnonzero(np.diff(times) > _ONE_PASS_SECONDS) + 1):
            seen = look(self._predictor, str(path), close.tolist(), search.timeout)
            picks += [self._pick(seen, frame, time, str(path)) for frame, time in enumerate(seen.times)]
        return sorted(picks, key=lambda pick: -pick.score)


def crop_around(heat: Maps, width: int, height: int, aspect: float) -> tuple[slice, slice]:
    """The largest crop of that aspect, placed on the most heat, and centred on it where that leaves a choice."""
    spread, cuts = enlarge(heat, width, height).clip(0) ** 2, []
    for axis, wanted in ((1, min(height, round(width / aspect))), (0, min(width, round(height * aspect)))):
        profile, wanted = spread.sum(axis=axis, dtype=float), max(1, wanted)
        held = np.convolve(profile, 0.5 + np.hanning(wanted), "valid")
        start = int(held.argmax()) if held.any() else (len(profile) - wanted) // 2
        cuts.append(slice(start, start + wanted))
    return cuts[0], cuts[1]


def _sources(given: str | Path | Sequence[str | Path]) -> tuple[list[Path], bool]:
    """The files, and whether they are pictures."""
    paths = [Path(each).expanduser() for each in ([given] if isinstance(given, str | Path) else given)]

    def is_picture(path: Path) -> bool:
        return path.suffix.lower() in PICTURE_SUFFIXES

    files = [
        file for path in paths for file in (sorted(filter(is_picture, path.iterdir())) if path.is_dir() else [path])
    ]
    if not files or (len(files) > 1 and not all(map(is_picture, files))):
        raise PopnetError("Give one video, or any number of pictures, or a folder of pictures.")
    return files, is_picture(files[0])


def choose_thumbnails(
    predictor: Predictor,
    source: str | Path | Sequence[str | Path],
    out: str | Path,
    top: int | None,
    window: tuple[float, float] | None,
    aspect: str | None,
) -> list[dict[str, Any]]:
    """Writes each pick, its heatmap, and a contact sheet into `folder`."""
    if top is not None and top < 1:
        raise PopnetError(f"--top is {top}, but must be at least 1.")
    if aspect is not None and aspect not in ASPECTS:
        raise PopnetError(f"--aspect is {aspect}, but must be one of {', '.join(ASPECTS)}.")
    if window is not None and not 0 <= window[0] < window[1]:
        raise PopnetError("--window must run forwards, in seconds, as in --window 10-40.")
    picker, (files, are_pictures) = Picker(predictor), _sources(source)
    outputs = Outputs(out, "thumbnails", input_files(files))
    folder = outputs.folder
    picks = picker.from_pictures(files, top) if are_pictures else picker.from_video(files[0], top or _PICKS, window)
    shared = {
        "branch": picker.branch,
        "shown_to_help": picker.helps,
        "warnings": picker.notes,
        "sheet": str(folder / "contact_sheet.png"),
    }
    with outputs.drafting() as drafts:
        written = [_write_pick(pick, drafts / f"pick_{rank}.jpg", aspect) for rank, pick in enumerate(picks, 1)]
        _contact_sheet(picks, [small for _, small in written], picker, predictor.model.target.measure).save(
            drafts / "contact_sheet.png"
        )
        result = [
            described | shared | {key: str(folder / Path(described[key]).name) for key in ("file", "heatmap")}
            for described, _ in written
        ]
        (drafts / "thumbnails.json").write_text(json.dumps(result, ensure_ascii=False, indent=1), encoding="utf-8")
    return result


def _write_pick(pick: Pick, path: Path, aspect: str | None) -> tuple[dict[str, Any], list[Pixels]]:
    """The pick's JSON, and small copies of its picture and heatmap."""
    heat, heatmap = pick.evidence.heat()[0], path.with_stem(f"{path.stem}_heatmap")
    cut = crop_around(heat, pick.pixels.shape[1], pick.pixels.shape[0], ASPECTS[aspect]) if aspect else np.s_[:, :]
    pictures = {path: pick.pixels[cut], heatmap: overlay(pick.pixels, heat)[cut]}
    for file, pixels in pictures.items():
        Image.fromarray(pixels).save(file, quality=95, subsampling=0)
    described = {
        "time": pick.time,
        "file": str(path),
        "score": pick.score,
        "heatmap": str(heatmap),
        "source": pick.source,
    }
    return described, list(map(partial(shrink, longest=720), pictures.values()))


def _contact_sheet(picks: list[Pick], pictures: list[list[Pixels]], picker: Picker, measure: str) -> Image.Image:
    is_wide = pictures[0][0].shape[1] > pictures[0][0].shape[0]
    bands, columns = [sheet.text_band("Thumbnails, best first", 28, soft=False)], 3 if is_wide else 5
    bands += [sheet.text_band(note) for note in picker.notes[:5]]
    captions = [f"{rank}.  {pick.place()}  ·  {as_change(pick.score, measure)}" for rank, pick in enumerate(picks, 1)]
    for first in range(0, len(picks), columns):
        plain, heated = zip(*pictures[first : first + columns], strict=True)
        bands += [sheet.picture_band(plain, captions[first : first + columns], columns)]
        bands += [sheet.picture_band(heated, ["what speaks for it"] * len(heated), columns)]
    return sheet.stack(bands)
