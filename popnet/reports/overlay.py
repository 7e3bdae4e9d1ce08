"""Heat drawn on a picture. It shows as light against dark and has an outline, so no hue is needed to read it."""

import numpy as np
from PIL import Image, ImageFilter

from popnet.explain.grids import Maps, enlarge
from popnet.media.scaling import Pixels

_TINTS = {1: (255, 235, 0), -1: (0, 170, 255)}  # yellow and blue stay apart in the common kinds of colour blindness
_SHADE = (12, 16, 32)
_MOST_SHADE, _MOST_TINT = 0.62, 0.38
_OUTLINED = 0.35  # of the picture's own peak
_SMOOTH_SIDE = 320


def overlay(pixels: Pixels, heat: Maps, sign: int = 1) -> Pixels:
    """heat: [rows, columns] from 0 to 1. The less there is, the less the picture is touched."""
    strength = min(1.0, 2.5 * float(heat.max()))
    if strength < 0.05:
        return pixels
    size = [max(8, round(_SMOOTH_SIDE * side / max(pixels.shape))) for side in pixels.shape[1::-1]]
    smooth = enlarge(heat / heat.max(), *size).clip(0, 1)
    shade, tint = _MOST_SHADE * (1 - smooth / _OUTLINED).clip(0, 0.6) / 0.6, _MOST_TINT * smooth
    layer = np.empty((*smooth.shape, 4), np.uint8)
    is_hot = smooth >= _OUTLINED
    layer[..., :3] = np.where(is_hot[..., None], _TINTS[sign], _SHADE)
    layer[..., 3] = 255 * strength * np.where(is_hot, tint, shade)
    mask = Image.fromarray(is_hot.astype(np.uint8))
    inner, outer = (np.asarray(mask.filter(each(3))) > 0 for each in (ImageFilter.MinFilter, ImageFilter.MaxFilter))
    layer[outer & ~is_hot], layer[is_hot & ~inner] = (*_SHADE, 255 * strength), (*_TINTS[sign], 255 * strength)
    picture = Image.fromarray(pixels)
    enlarged = Image.fromarray(layer).resize(picture.size, Image.Resampling.BILINEAR)
    picture.paste(enlarged, mask=enlarged)
    return np.asarray(picture)
