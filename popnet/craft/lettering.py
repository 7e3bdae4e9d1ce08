"""Lines of small, bright lettering, as subtitles have it."""

import cv2
import numpy as np

_BRIGHT, _CONTRAST = 185, 80  # grey levels
_LEAST_STROKES = 8  # that the middle of a line crosses
_HEIGHTS = 0.012, 0.075  # of the picture's mean side


def text_lines(grey: np.ndarray) -> list[tuple[int, int, int, int]]:
    """grey: [height, width]. Each line's left, top, width and height, in pixels."""
    side = np.sqrt(grey.size)
    reach = max(5, round(side / 60))
    thin = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((reach, reach), np.uint8))
    strokes = ((grey > _BRIGHT) & (thin > _CONTRAST)).astype(np.uint8)
    joined = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, 2 * reach + 1), np.uint8))
    joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 2 * reach + 1), np.uint8))  # parts touching lines
    lines = []
    for left, top, width, height, area in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        if _HEIGHTS[0] < height / side < _HEIGHTS[1] and width > 3.5 * height and area > 0.55 * width * height:
            crossed = np.count_nonzero(np.diff(strokes[top + height // 2, left : left + width])) / 2
            if crossed >= max(_LEAST_STROKES, 0.8 * width / height):
                lines.append((left, top, width, height))
    return lines
