"""Heat drawn on a picture. It shows as light against dark and has an outline, so no hue is needed to read it."""

import cv2
import numpy as np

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
    is_hot = smooth >= _OUTLINED
    inner, outer = (each(is_hot.view(np.uint8), np.ones((3, 3), np.uint8)) for each in (cv2.erode, cv2.dilate))
    opacity = np.float32(strength) * np.where(inner != outer, 1, np.where(is_hot, tint, shade))
    alpha = cv2.cvtColor((255 * opacity).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    paint = cv2.multiply(np.array([_SHADE, _TINTS[sign]], np.uint8).take(is_hot, axis=0), alpha, scale=1 / 255)
    paint, kept = (cv2.resize(each, pixels.shape[1::-1]) for each in (paint, cv2.bitwise_not(alpha)))
    return np.asarray(cv2.add(cv2.multiply(pixels, kept, scale=1 / 255), paint), np.uint8)
