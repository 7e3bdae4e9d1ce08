"""Evidence on the backbone's coarse grid, and that grid stretched over a picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Maps = NDArray[np.float32]
_PEAK_GRID = 112


def enlarge(grid: Maps, width: int, height: int) -> Maps:
    """[rows, columns] to [height, width]."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(grid)).resize((width, height), Image.Resampling.BICUBIC))


@dataclass(frozen=True)
class Evidence:
    """One input of one video."""

    attention: Maps  # [frames]
    cam: Maps  # [frames, rows, columns], signed, as Grad-CAM is before its ReLU
    is_faithful: bool | None = None  # by deletion; None where it is flat, or was not tested

    def heat(self, sign: int = 1) -> Maps:
        """[frames, rows, columns] from 0 to 1, for (+1) or against (-1).

        Each map is normalised and then scaled by attention, since the gradient holds attention once already.
        Only what exceeds the frame's median is kept, so a frame without a focus stays clear and is never all red.
        """
        cam = np.maximum(sign * self.cam, 0)
        focus = np.maximum(cam - np.median(cam, axis=(1, 2), keepdims=True), 0)
        scale = np.abs(self.cam).max(axis=(1, 2)) * self.attention.max()
        return focus * np.divide(self.attention, scale, out=np.zeros_like(scale), where=scale > 1e-30)[:, None, None]

    def peak(self, frame: int) -> tuple[float, float]:
        """(x, y) of the strongest evidence, in fractions of the picture. The centre where the map is flat."""
        if not np.ptp(self.cam[frame]):
            return 0.5, 0.5
        row, column = divmod(int(enlarge(self.cam[frame], _PEAK_GRID, _PEAK_GRID).argmax()), _PEAK_GRID)
        return round((column + 0.5) / _PEAK_GRID, 3), round((row + 0.5) / _PEAK_GRID, 3)
