"""The largest crop of a given shape that keeps the subject: faces first, then the evidence."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from popnet.craft.faces import Face
from popnet.media.bars import Box
from popnet.media.scaling import Pixels

_DETAIL_SIDE = 96


def eyes_and_mouth(face: Face) -> Face:
    return face.part(0.12, 0.25, 0.88, 1.0)


def detail(pixels: Pixels) -> NDArray[np.float32]:
    """[rows, columns]: stands in for evidence. What departs from the picture's main colour, near its middle."""
    small = cv2.resize(pixels, (_DETAIL_SIDE, _DETAIL_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    edges = np.abs(small - cv2.GaussianBlur(small, (0, 0), 6)).max(axis=2)
    middle = 0.25 + np.hanning(_DETAIL_SIDE)
    return (np.sqrt(cv2.GaussianBlur(edges.clip(0, 40), (0, 0), 3)) * np.outer(middle, middle) ** 0.5).astype(
        np.float32
    )


def _on_faces(spans: NDArray[np.float64], length: int, wanted: int, lead: float) -> int:
    """spans: [faces, 2], of eyes and mouth along one axis, the largest face first. It is always kept, and with it
    as many others as fit. `lead` is where in the crop their middle should be."""
    low, high = spans[0]
    for start, end in spans[1:]:
        if max(high, end) - min(low, start) <= 0.9 * wanted:
            low, high = min(low, start), max(high, end)
    start = (low + high) / 2 - lead * wanted
    start = np.clip(start, high - wanted, low) if high - low <= wanted else start
    return int(np.clip(round(start), 0, length - wanted))


def _on_heat(profile: NDArray[np.float64], wanted: int) -> int:
    held = np.convolve(profile, 0.5 + np.hanning(wanted), "valid")
    return int(held.argmax()) if held.any() else (len(profile) - wanted) // 2


def _size(height: int, width: int, aspect: float) -> tuple[int, int]:
    return max(1, min(height, round(width / aspect))), max(1, min(width, round(height * aspect)))


def around_faces(height: int, width: int, aspect: float, faces: Sequence[Face]) -> Box:
    tall, wide = _size(height, width, aspect)
    boxes = np.array([(each.top, each.bottom, each.left, each.right) for each in map(eyes_and_mouth, faces)])
    top = _on_faces(boxes[:, :2] * height, height, tall, 0.58)  # which leaves room for the hair
    left = _on_faces(boxes[:, 2:] * width, width, wide, 0.5)
    return slice(top, top + tall), slice(left, left + wide)


def around_heat(height: int, width: int, aspect: float, heat: NDArray[np.float32]) -> Box:
    """heat: [rows, columns], over the whole picture."""
    tall, wide = _size(height, width, aspect)
    spread = cv2.resize(heat, (width, height), interpolation=cv2.INTER_CUBIC).clip(0) ** 2
    top, left = _on_heat(spread.sum(axis=1, dtype=float), tall), _on_heat(spread.sum(axis=0, dtype=float), wide)
    return slice(top, top + tall), slice(left, left + wide)


def fits(face: Face, height: int, width: int, aspect: float) -> bool:
    """Whether a crop can hold the face from the brow to the chin."""
    return (face.bottom - face.top) * height <= 1.1 * width / aspect and (face.right - face.left) * width <= (
        1.1 * height * aspect
    )
