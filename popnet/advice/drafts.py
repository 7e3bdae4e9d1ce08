"""A candidate as the files that are handed over, and as the run sees those."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from popnet.advice.candidates import Candidate
from popnet.craft.cropping import around_faces, around_heat, detail
from popnet.encoders import jobs
from popnet.media.bars import Box, inside_bars
from popnet.media.picture import picture_format
from popnet.media.scaling import Pixels

if TYPE_CHECKING:
    from popnet.advice.scoring import Scorer
    from popnet.inputs.pictures import Seen


@dataclass(frozen=True)
class Draft:
    candidate: Candidate
    file: Path
    scored: Path  # an uncropped picture is scored as it was given
    crop: list[int]  # left, top, right and bottom, in the pixels of its source
    seen: "Seen | None"


def save_jpeg(pixels: Pixels, path: Path) -> None:
    Image.fromarray(pixels).save(path, quality=95, subsampling=0)


def _crop(candidate: Candidate, pixels: Pixels, aspect: float, scorer: "Scorer | None") -> Box:
    height, width, _ = pixels.shape
    if faces := candidate.judgement.faces:
        return around_faces(height, width, aspect, faces)
    evidence = scorer.evidence(scorer.input.look_at(pixels)) if scorer and scorer.helps else None
    return around_heat(
        height, width, aspect, evidence.heat()[0] if evidence and evidence.is_faithful else detail(pixels)
    )


def draft(candidate: Candidate, whole: Pixels, aspect: float | None, path: Path, scorer: "Scorer | None") -> Draft:
    """Writes `path`. `whole` is the candidate at full size, with any bars."""
    rows, columns = inside_bars(whole)
    pixels, top, left = whole[rows, columns], rows.start, columns.start
    if aspect:
        rows, columns = _crop(candidate, pixels, aspect, scorer)
        pixels, top, left = pixels[rows, columns], top + rows.start, left + columns.start
    is_still = candidate.time is None
    if is_still and pixels.shape == whole.shape and picture_format(candidate.source) == "JPEG":
        shutil.copyfile(candidate.source, path)
    else:
        save_jpeg(np.ascontiguousarray(pixels), path)
    scored = candidate.source if is_still and not aspect else path
    seen = scorer.input.look(str(scored), None, longest=jobs.SIDE) if scorer else None
    box = [left, top, left + pixels.shape[1], top + pixels.shape[0]]
    return Draft(candidate, path, scored, box, seen)
