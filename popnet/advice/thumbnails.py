"""thumbnails: the best frames of a video, or ready-made pictures in order, as files."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from popnet.advice.picker import Pick, Picker, picture_input
from popnet.data.downloads import PICTURE_SUFFIXES
from popnet.data.targets import Measure
from popnet.errors import MediaError, PopnetError
from popnet.explain.explanation import load_gradients
from popnet.explain.grids import Maps, enlarge
from popnet.inputs.pictures import PictureInput, Seen
from popnet.inputs.videos import Videos
from popnet.outputs import Outputs, input_files
from popnet.predictor.predictor import Predictor
from popnet.reports import sheet
from popnet.reports.figures import as_change
from popnet.reports.overlay import Pixels, overlay, shrink
from popnet.results import PickedThumbnail

ASPECTS = {"16:9": 16 / 9, "9:16": 9 / 16, "1:1": 1.0}
_PICKS = 3
_SHEET_SIDE = 720
_JPEG_START = b"\xff\xd8\xff"


def crop_around(heat: Maps, width: int, height: int, aspect: float) -> tuple[slice, slice]:
    """The largest crop of that aspect, placed on the most heat, and centred on it where that leaves a choice."""
    spread, cuts = enlarge(heat, width, height).clip(0) ** 2, []
    for axis, wanted in ((1, min(height, round(width / aspect))), (0, min(width, round(height * aspect)))):
        profile, wanted = spread.sum(axis=axis, dtype=float), max(1, wanted)
        held = np.convolve(profile, 0.5 + np.hanning(wanted), "valid")
        start = int(held.argmax()) if held.any() else (len(profile) - wanted) // 2
        cuts.append(slice(start, start + wanted))
    return cuts[0], cuts[1]


@dataclass(frozen=True)
class Request:
    files: list[Path]  # one video, or pictures
    top: int | None
    window: tuple[float, float] | None
    aspect: str | None

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise PopnetError(f"--top is {self.top}, but must be at least 1.")
        if self.aspect is not None and self.aspect not in ASPECTS:
            raise PopnetError(f"--aspect is {self.aspect}, but must be one of {', '.join(ASPECTS)}.")
        if self.window is not None and not 0 <= self.window[0] < self.window[1]:
            raise PopnetError("--window must run forwards, in seconds, as in --window 10-40.")
        if not self.files or (len(self.files) > 1 and not self.has_pictures):
            raise PopnetError("Give one video, or any number of pictures, or a folder of pictures.")

    @property
    def has_pictures(self) -> bool:
        return all(map(_is_picture, self.files))

    def row(self, predictor: Predictor, **video: object) -> pl.DataFrame:
        """The video that the thumbnail is for, still without one."""
        picture_input(predictor)
        if video.get("thumbnail") is not None:
            raise PopnetError("thumbnails chooses the thumbnail. Give it among the pictures to rank.")
        if not self.has_pictures and video.get("video") is None:
            video["video"] = self.files[0]
        return predictor.typed(**video | {"thumbnail": self.files[0]}).with_columns(thumbnail=pl.lit(None, pl.String))


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def source_files(given: str | Path | Sequence[str | Path]) -> list[Path]:
    paths = [Path(each).expanduser() for each in ([given] if isinstance(given, str | Path) else given)]
    return [
        file for path in paths for file in (sorted(filter(_is_picture, path.iterdir())) if path.is_dir() else [path])
    ]


@dataclass(frozen=True)
class _Draft:
    pick: Pick
    scored: Seen  # the picture that will be published
    file: Path
    heatmap: Path
    small: list[Pixels]  # of both


def _is_jpeg(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_JPEG_START)) == _JPEG_START


def _draft(pick: Pick, heat: Maps, aspect: str | None, path: Path, pictures_input: PictureInput) -> _Draft:
    (pixels,), heatmap = pick.seen.frames, path.with_stem(f"{path.stem}_heatmap")
    cut = crop_around(heat, pixels.shape[1], pixels.shape[0], ASPECTS[aspect]) if aspect else np.s_[:, :]
    pictures, is_as_given = {path: pixels[cut], heatmap: overlay(pixels, heat)[cut]}, pick.time is None and not aspect
    for file, picture in pictures.items():
        if file == path and is_as_given and _is_jpeg(pick.source):
            shutil.copyfile(pick.source, path)
        else:
            Image.fromarray(picture).save(file, quality=95, subsampling=0)
    scored = pick.seen if is_as_given else pictures_input.look(str(path), None, longest=_SHEET_SIDE)
    small = [shrink(picture, _SHEET_SIDE) for picture in pictures.values()]
    return _Draft(pick, scored, path, heatmap, small)


def choose_thumbnails(predictor: Predictor, request: Request, video: Videos, out: str | Path) -> list[PickedThumbnail]:
    """Writes each pick, its heatmap, and a contact sheet. `video` is from `Request.row`."""
    outputs = Outputs(out, "thumbnails", input_files([*request.files, *video.frame["video"]]))
    outputs.require_free(["thumbnails.json", "contact_sheet.png", "pick_1.jpg"])
    if error := video.frame["media_error"][0]:
        raise MediaError(f"{error}.")
    picker = Picker(predictor, video)
    with predictor.warming_up(partial(load_gradients, predictor)):
        if request.has_pictures:
            picks = picker.from_pictures(request.files, request.top)
        else:
            picks = picker.from_video(request.files[0], request.top or _PICKS, request.window)
    with outputs.drafting() as folder:
        drafts = [
            _draft(pick, picker.heat(pick), request.aspect, folder / f"draft_{number}.jpg", picker.input)
            for number, pick in enumerate(picks)
        ]
        answered = zip(drafts, picker.answers([draft.scored for draft in drafts]), strict=True)
        ranked = sorted(answered, key=lambda each: -each[1]["score"]) if picker.has_weight else list(answered)
        result: list[PickedThumbnail] = []
        for rank, (draft, answer) in enumerate(ranked, 1):
            file, heatmap = f"pick_{rank}.jpg", f"pick_{rank}_heatmap.jpg"
            draft.file.rename(folder / file)
            draft.heatmap.rename(folder / heatmap)
            result.append(
                {
                    "time": draft.pick.time,
                    "source": str(draft.pick.source),
                    "file": str(outputs.folder / file),
                    "heatmap": str(outputs.folder / heatmap),
                    "sheet": str(outputs.folder / "contact_sheet.png"),
                    **answer,
                    "branch": picker.input.name,
                    "shown_to_help": picker.helps,
                    "warnings": [*picker.cautions(), *answer["warnings"], *picker.shortfalls],
                }
            )
        measure = predictor.model.target.measure if picker.has_weight else None
        _contact_sheet([draft for draft, _ in ranked], result, measure).save(folder / "contact_sheet.png")
        (folder / "thumbnails.json").write_text(json.dumps(result, ensure_ascii=False, indent=1), encoding="utf-8")
    return result


def _contact_sheet(drafts: list[_Draft], picks: list[PickedThumbnail], measure: Measure | None) -> Image.Image:
    """Without a `measure` there are no effects to show."""
    height, width = drafts[0].small[0].shape[:2]
    columns = 3 if width > height else 5
    bands = [sheet.text_band("Thumbnails, best first" if measure else "Thumbnails", 28, soft=False)]
    bands += [sheet.text_band(warning) for warning in picks[0]["warnings"][:5]]
    captions = [
        f"{rank}.  {draft.pick.place()}" + (f"  ·  {as_change(pick['lift'], measure)}" if measure else "")
        for rank, (draft, pick) in enumerate(zip(drafts, picks, strict=True), 1)
    ]
    for first in range(0, len(drafts), columns):
        plain, heated = zip(*(draft.small for draft in drafts[first : first + columns]), strict=True)
        bands.append(sheet.picture_band(plain, captions[first : first + columns], columns))
        if measure:
            bands.append(sheet.picture_band(heated, ["what speaks for it"] * len(heated), columns))
    return sheet.stack(bands)
