"""Faces and open eyes, by OpenCV's cascades. One cascade misses many faces, so several poses are tried."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from popnet.media.scaling import Pixels

_SEARCHED_SIDE, _SMALLEST, _BORDER = 280, 24, 20  # pixels; the border lets a face be found that the edge cuts
_FRONTAL, _PROFILE = "frontalface_alt2", "profileface"
# A cascade, a tilt in degrees, whether to mirror, and how many hits make a face.
_POSES = ((_FRONTAL, 0, 1, 4), (_FRONTAL, 22, 1, 4), (_FRONTAL, -22, 1, 4), (_PROFILE, 0, 1, 4), (_PROFILE, 0, -1, 4))
_SURE_HITS = 20  # with so many, a face need not have the hue of skin
_LEAST_SIZE = 0.5  # of the largest face; smaller ones are bystanders
_EYES_SIDE = 124


@dataclass(frozen=True)
class Face:
    """From the brow to below the mouth, in fractions of the picture. It may reach past the edge."""

    left: float
    top: float
    right: float
    bottom: float
    tilt: float | None  # in degrees; None for a profile

    def part(self, left: float, top: float, right: float, bottom: float) -> "Face":
        """In fractions of the face."""
        width, height = self.right - self.left, self.bottom - self.top
        corners = (
            self.left + left * width,
            self.top + top * height,
            self.left + right * width,
            self.top + bottom * height,
        )
        return Face(*corners, self.tilt)

    def cut_from(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        top, left = (max(0, min(round(at * side), side - 1)) for at, side in ((self.top, height), (self.left, width)))
        return pixels[top : max(top + 1, round(self.bottom * height)), left : max(left + 1, round(self.right * width))]

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def is_like(self, other: "Face") -> bool:
        """In size and place."""
        across, down = (
            (self.left + self.right - other.left - other.right) / 2,
            (self.top + self.bottom - other.top - other.bottom) / 2,
        )
        is_near = abs(across) < 0.6 * (self.right - self.left) and abs(down) < 0.6 * (self.bottom - self.top)
        return is_near and 0.5 < other.area / self.area < 2

    @property
    def overhang(self) -> float:
        """How much of its side is past the edge."""
        across, down = max(-self.left, self.right - 1), max(-self.top, self.bottom - 1)
        return max(0, across / (self.right - self.left), down / (self.bottom - self.top))


@cache
def _cascade(name: str, _thread: int) -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_{name}.xml")  # type: ignore[attr-defined]


def _detect(name: str, grey: np.ndarray, step: float, smallest: int) -> Iterator[tuple[np.ndarray, int]]:
    """Boxes, each with its number of hits."""
    found = _cascade(name, threading.get_ident()).detectMultiScale2(grey, step, 1, minSize=(smallest, smallest))
    return zip(map(np.asarray, found[0]), found[1], strict=True)


def _has_skin_hue(face: Face, pixels: np.ndarray) -> bool:
    """Skin of every shade has more red than green or blue. A grey picture cannot tell."""
    red, green, blue = np.moveaxis(face.part(0.25, 0.25, 0.75, 0.75).cut_from(pixels).astype(np.int16), 2, 0)
    return bool((red > np.maximum(green, blue) + 4).mean() > 0.5 or np.ptp(pixels[::8, ::8], axis=2).max() < 16)


def find_faces(pixels: Pixels, *, all_poses: bool = True) -> list[Face]:
    """The main ones, largest first, of the first pose that has any."""
    scale = _SEARCHED_SIDE / max(pixels.shape)
    size = np.maximum(np.round(scale * np.array(pixels.shape[1::-1])), 1).astype(int)
    small = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA)
    grey, middle = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), size / 2
    for name, tilt, mirror, least_hits in _POSES if all_poses else _POSES[:1]:
        turn = cv2.getRotationMatrix2D(middle.tolist(), tilt, 1) * [[mirror], [1]]
        turn[:, 2] += [_BORDER + size[0] * (mirror < 0), _BORDER]
        turned = cv2.warpAffine(grey, turn, (size + 2 * _BORDER).tolist(), borderMode=cv2.BORDER_REPLICATE)
        faces = []
        for (left, top, side, _), hits in _detect(name, turned, 1.18, _SMALLEST):
            centre = cv2.invertAffineTransform(turn) @ [left + side / 2, top + side / 2, 1]
            corners = np.concatenate([(centre - side / 2) / size, (centre + side / 2) / size]).tolist()
            face = Face(corners[0], corners[1], corners[2], corners[3], tilt if name == _FRONTAL else None)
            if hits >= _SURE_HITS or (hits >= least_hits and _has_skin_hue(face, small)):
                faces.append(face)
        if faces:
            faces.sort(key=lambda face: -face.area)
            return [face for face in faces if face.area >= _LEAST_SIZE**2 * faces[0].area]
    return []


def eye_hits(face: Face, grey: np.ndarray) -> int:
    """How often the cascades, which learned from open eyes, fire on a face that is no profile."""
    square = cv2.resize(face.cut_from(grey), (_EYES_SIDE, _EYES_SIDE), interpolation=cv2.INTER_AREA)
    square = cv2.GaussianBlur(square, (0, 0), 1.2)  # they learned from small pictures, and glasses put them off
    turn = cv2.getRotationMatrix2D((_EYES_SIDE / 2, _EYES_SIDE / 2), face.tilt or 0, 1)
    upright = cv2.warpAffine(square, turn, square.shape, borderMode=cv2.BORDER_REPLICATE)
    band = upright[
        round(0.15 * _EYES_SIDE) : round(0.6 * _EYES_SIDE), round(0.05 * _EYES_SIDE) : -round(0.05 * _EYES_SIDE)
    ]
    return int(sum(hits for name in ("eye", "eye_tree_eyeglasses") for _, hits in _detect(name, band, 1.1, 18)))
