"""The backbone's coarse grid, stretched over a picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Maps = NDArray[np.float32]


def enlarge(grid: Maps, width: int, height: int) -> Maps:
    """[rows, columns] to [height, width]."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(grid)).resize((width, height), Image.Resampling.BICUBIC))
