"""Hand-made visual cues, after Trzciński and Rokita (2017). Workers run this, so it imports no torch."""

import itertools
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from popnet.media.picture import read_picture
from popnet.media.video import open_video

Pixels = NDArray[Any]  # of bytes, which OpenCV's types do not say

COLOURS = {
    "black": (0, 0, 0), "white": (255, 255, 255), "grey": (128, 128, 128), "red": (220, 30, 30),
    "orange": (240, 140, 30), "yellow": (240, 230, 40), "green": (40, 170, 60), "cyan": (40, 210, 220),
    "blue": (40, 60, 210), "magenta": (210, 50, 200),
}  # fmt: skip
_SIDE = 320
_RATE, _SECONDS = 2, 30  # frames a second, of how much of the video
_CUT_LEVELS = 35  # the mean change between two frames that is taken for a cut


@cache
def _face_finder() -> Any:
    return cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")  # type: ignore[attr-defined]


def colour_shares(pixels: Pixels) -> NDArray[np.float64]:
    distances = np.square(pixels[::4, ::4, None].astype(np.int32) - np.array(list(COLOURS.values()))).sum(axis=-1)
    return np.bincount(distances.argmin(axis=-1).ravel(), minlength=len(COLOURS)) / distances[..., 0].size


def text_area(grey: Pixels) -> float:
    """The share of the frame in wide, low bands that are dense with strong vertical strokes."""
    strokes = (np.abs(cv2.Sobel(grey, cv2.CV_16S, 1, 0)) > 220).astype(np.uint8)
    bands = cv2.morphologyEx(
        cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, 11))), cv2.MORPH_OPEN, np.ones((4, 15))
    )
    _, _, width, height, area = cv2.connectedComponentsWithStats(bands)[2][1:].T
    return float((width * height)[(width > 2 * height) & (area > 0.5 * width * height)].sum() / grey.size)


def is_rigid(before: Pixels, after: Pixels) -> bool:
    """Whether one movement of the camera accounts for nearly all corners."""
    corners = cv2.goodFeaturesToTrack(before, 80, 0.02, 8)
    if corners is None or len(corners) < 8:
        return bool(cv2.absdiff(before, after).mean() < 2)
    moved = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())[0]
    inliers = cv2.findHomography(corners, moved, cv2.RANSAC, 2.0)[1]
    return inliers is not None and bool(inliers.mean() > 0.8)


def cues_of(path: str, *, is_video: bool) -> dict[str, Any]:
    """A picture is a video of one frame."""
    cv2.setNumThreads(1)
    if is_video:
        with open_video(path) as video:
            seconds = video.timeline().seconds
        with open_video(path) as video:
            height, width = video.pixels(next(video.frames_at([0]))[1]).shape[:2]
        with open_video(path) as video:
            frames = [
                video.pixels(frame, longest=_SIDE)
                for _, frame in video.frames_at([step / _RATE for step in range(_RATE * _SECONDS)])
            ]
    else:
        picture = read_picture(path)
        seconds, (height, width) = 0.0, picture.shape[:2]
        frames = [read_picture(path, longest=_SIDE)]
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    faces = [
        np.reshape(_face_finder().detectMultiScale(grey, 1.3, 4, minSize=(28, 28)), (-1, 4)) for grey in greys[::_RATE]
    ]
    pairs = [pair for pair in itertools.pairwise(greys) if pair[0].shape == pair[1].shape]
    return {
        "seconds": seconds,
        "width": width,
        "height": height,
        **dict(zip(COLOURS, np.mean([colour_shares(frame) for frame in frames], axis=0), strict=True)),
        "faces": np.mean([len(found) for found in faces]),
        "face area": np.mean([found[:, 2] @ found[:, 3] for found in faces]) / greys[0].size,
        "text area": np.mean([text_area(grey) for grey in greys]),
        "shots": 1 + sum(not is_rigid(*pair) for pair in pairs if cv2.absdiff(*pair).mean() > _CUT_LEVELS),
        "clutter": np.mean([cv2.Canny(grey, 100, 200).mean() / 255 for grey in greys]),
        "rigidity": np.mean([is_rigid(*pair) for pair in pairs] or [True]),
    }
