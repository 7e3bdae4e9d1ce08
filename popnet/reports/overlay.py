"""Heat drawn on a picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from popnet.explain.grids import Maps, enlarge

Pixels = NDArray[np.uint8]
# Colours from no heat to full heat.
_RAMPS = {1: ((255, 225, 60), (255, 140, 20), (230, 25, 15)), -1: ((120, 230, 255), (50, 150, 255), (20, 60, 230))}
_MOST_OPAQUE = 0.66
_SMOOTH_SIDE = 160


def overlay(pixels: Pixels, heat: Maps, sign: int = 1) -> Pixels:
    """pixels: [height, width, 3]; heat: [rows, columns] from 0 to 1. Without heat the picture is untouched."""
    smooth = enlarge(heat, _SMOOTH_SIDE, _SMOOTH_SIDE).clip(0, 1)
    channels = [np.interp(smooth, (0, 0.4, 0.8), ramp) for ramp in zip(*_RAMPS[sign], strict=True)]
    opacity = 255 * _MOST_OPAQUE * np.minimum(1, 1.8 * smooth)
    if opacity.max() < 1:
        return pixels
    picture = Image.fromarray(pixels)
    layer = Image.fromarray(np.dstack([*channels, opacity]).astype(np.uint8)).resize(
        picture.size, Image.Resampling.BILINEAR
    )
    picture.paste(layer, mask=layer)
    return np.asarray(picture)


def shrink(pixels: Pixels, longest: int) -> Pixels:
    picture = Image.fromarray(pixels)
    picture.thumbnail((longest, longest), reducing_gap=1.5)
    return np.asarray(picture)
