"""Tests a heatmap by painting over what it points at."""

import numpy as np
from numpy.typing import NDArray

from popnet.encoders import jobs
from popnet.encoders.sequences import Sequences
from popnet.explain.grids import Maps, enlarge
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.predictor.predictor import Predictor

REMOVED_SHARE = 0.2
_TESTED_FRAMES = 3
_SHIFTS = ((0, jobs.SIDE // 2), (jobs.SIDE // 2, 0), (jobs.SIDE // 2, jobs.SIDE // 2))

Masks = NDArray[np.bool_]  # [frames, side, side]


def hottest(cam: Maps) -> Masks:
    """cam: [frames, rows, columns]. A fifth of each frame."""
    cams = np.stack([enlarge(each, jobs.SIDE, jobs.SIDE) for each in cam])
    return cams > np.quantile(cams, 1 - REMOVED_SHARE, axis=(1, 2), keepdims=True)


def score_drops(
    predictor: Predictor, video: Videos, name: str, versions: list[NDArray[np.float16]]
) -> NDArray[np.float64]:
    """How far below the first of these features of an input each of the others scores."""
    scores = predictor.model.score(video.repeated(len(versions)).showing(name, Sequences.of(versions)), predictor.past)
    return scores[0] - scores[1:]


def painted_drops(
    predictor: Predictor, video: Videos, name: str, seen: Seen, frames: NDArray[np.intp], masks: list[Masks]
) -> NDArray[np.float64]:
    """What the score loses as each mask of those frames takes the frame's mean colour."""
    pixels, versions = seen.pixels[frames], [seen.features]
    plain = pixels.mean(axis=(1, 2), keepdims=True).astype(np.uint8)
    for mask in masks:
        versions.append(seen.features.copy())
        versions[-1][frames] = predictor.inputs.pictures[name].encoder.features(
            np.where(mask[..., None], plain, pixels)
        )
    return score_drops(predictor, video, name, versions)


def is_faithful(predictor: Predictor, video: Videos, name: str, seen: Seen, cam: Maps) -> bool:
    """Whether the hottest fifth of the hottest frames costs the score more than the same shape does elsewhere."""
    frames = np.argsort(-cam.max(axis=(1, 2)))[:_TESTED_FRAMES]
    top = hottest(cam[frames])
    drops = painted_drops(predictor, video, name, seen, frames, [top, *(np.roll(top, by, (1, 2)) for by in _SHIFTS)])
    return bool(drops[0] > max(0, drops[1:].mean()))
