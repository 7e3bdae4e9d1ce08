"""What pictures show, by how near each is to a phrase under CLIP or SigLIP."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders.folders import prepared
from popnet.encoders.hub import CLIP, TWO_TOWERS
from popnet.inputs.files import read_files
from popnet.inputs.frames import Frames
from popnet.inputs.pictures import PictureInput
from popnet.inputs.thumbnail import Thumbnail
from popnet.insights.habits import LEAST_VIDEOS, Habit
from popnet.outputs import short_name
from popnet.predictor.predictor import Predictor
from popnet.settings import BackboneSettings, updated

CONCEPTS = (
    "a close-up of a face", "a smiling person", "a shocked face", "a sad or crying person", "an angry person",
    "a person pointing", "a person talking to the camera", "two people", "a group of people", "a crowd", "a couple",
    "a child", "a hand holding something", "a singer on stage", "people dancing", "a fight", "a sports match",
    "a TV studio", "an interview", "a dog", "a cat", "a wild animal", "food", "a drink", "a kitchen", "flowers",
    "a landscape", "the sea or a pool", "a city street", "a house", "a living room", "an office", "a car",
    "an aircraft", "money", "a phone", "a computer", "a tool or a machine", "a toy", "makeup", "clothes", "a weapon",
    "fire or an explosion", "a video game", "a cartoon", "a film poster", "a logo", "large bold text",
    "a chart or a diagram", "a screenshot of software", "a map", "a red arrow", "a red circle",
    "a before and after comparison", "a dark scene", "bright colours", "a black and white scene",
    "a plain white background",
)  # fmt: skip
_SHARES = (0.025, 0.04, 0.06, 0.08, 0.1, 0.125, 0.16, 0.2, 0.3)  # of the pictures, that may be taken to show a concept
_STANDS_OUT = 1.5  # deviations above a picture's mean concept


class _Glimpse(PictureInput):
    columns = Frames.columns

    @property
    def times(self) -> list[float]:
        return [0.0, 1.0]


def _eye(predictor: Predictor, frame: pl.DataFrame) -> PictureInput | None:
    """The run's own input where it shares a space with text, so that its features are cached. Otherwise CLIP."""
    for each in sorted(predictor.inputs.pictures.values(), key=lambda each: bool(each.times)):
        is_as_trained = not each.regions and each.name not in predictor.settings.finetune.inputs
        is_covered = not each.times or not frame["thumbnail"].count()
        if (
            is_as_trained
            and is_covered
            and each.encoder.backbone.name in TWO_TOWERS
            and each.encoder.backbone.pretrained
        ):
            return each
    settings = updated(predictor.settings, {"pooling": {"regions": 0}, "features.precision": "auto"})
    backbone = asdict(BackboneSettings(name=CLIP, revision=None, pretrained=True))
    for kind in (Thumbnail, _Glimpse):
        if frame[name := kind.columns[0].name].count():
            return kind(name=name, settings=settings, workers=predictor.inputs.workers, backbone=backbone)
    return None


def _phrase_vectors(backbone: BackboneSettings, phrases: Sequence[str]) -> NDArray[np.float32]:
    from popnet.encoders.text_towers import TextTower

    return TextTower(str(backbone.name), str(backbone.revision)).vectors([f"a picture of {each}" for each in phrases])


def _concept_vectors(backbone: BackboneSettings, asked: Sequence[str]) -> NDArray[np.float32]:
    """[built-in and asked, width]."""

    def make(folder: Path) -> None:
        np.save(folder / "vectors.npy", _phrase_vectors(backbone, CONCEPTS))

    folder = prepared(f"concepts-{backbone.name}-{str(backbone.revision)[:12]}-{short_name(str(CONCEPTS))}", make)
    return np.vstack([np.load(folder / "vectors.npy"), *([_phrase_vectors(backbone, asked)] if asked else [])])


def concept_habits(predictor: Predictor, frame: pl.DataFrame, asked: Sequence[str]) -> tuple[list[Habit], list[str]]:
    """With notes. A concept has no natural threshold, so it is a habit at each of several."""
    if (eye := _eye(predictor, frame)) is None:
        return [], ["This run has no pictures, so no concept was looked for."] if asked else []
    read = read_files(frame, [eye.column], [(eye.column, eye.read_files)])
    notes = [f"{len(read.failed):,} pictures could not be read. Check their table with --deep."] if read.failed else []
    if not len(rows := np.flatnonzero(read.frame[eye.column.key].is_not_null())):
        return [], notes
    pictures = eye.encode(read.frame[rows]).means()
    cosines = (
        pictures / np.linalg.norm(pictures, axis=1, keepdims=True) @ _concept_vectors(eye.encoder.backbone, asked).T
    )
    built_in = cosines[:, : len(CONCEPTS)]
    clarity = (cosines - built_in.mean(axis=1, keepdims=True)) / built_in.std(axis=1, keepdims=True)
    habits, where = [], "An opening" if eye.times else "A thumbnail"
    for number, phrase in enumerate((*CONCEPTS, *asked)):
        order, is_asked = np.argsort(-clarity[:, number]), number >= len(CONCEPTS)
        most = len(rows) if is_asked else 0 if phrase in asked else (clarity[:, number] > _STANDS_OUT).sum()
        name = f"{where} that suggests {phrase}"
        for count in np.unique(np.clip((np.array(_SHARES) * len(rows)).round().astype(int), LEAST_VIDEOS, None)):
            if count <= min(most, len(rows) - LEAST_VIDEOS):
                habits.append(Habit(name, "picture", rows[order[:count]], clarity[order[:count], number], is_asked))
    return habits, notes
