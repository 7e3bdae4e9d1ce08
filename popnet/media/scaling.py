"""How decoded pictures are brought to the size that is wanted."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]  # RGB [height, width, 3]


@dataclass(frozen=True)
class Preprocessing:
    as_shown: bool = True  # as a player or a browser shows it, and without black bars
    interpolation: str = "bilinear"


AS_SHOWN = Preprocessing()


def shrink(pixels: Pixels, longest: float) -> Pixels:
    if longest >= max(pixels.shape[:2]):
        return pixels
    picture = Image.fromarray(pixels)
    picture.thumbnail((longest, longest), reducing_gap=1.5)
    return np.asarray(picture)


def resized(pixels: Pixels, side: int | None, longest: float = math.inf, interpolation: str = "bilinear") -> Pixels:
    """Squeezed whole into a square of `side`, or else shrunk to `longest`."""
    if side is None:
        return shrink(pixels, longest)
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling[interpolation.upper()]))
