"""Lines of small, bright lettering, as subtitles have it."""

import cv2
import numpy as np

_BRIGHT, _CONTRAST = 185, 80  # grey levels
_LEAST_STROKES = 8  # that the middle of a line crosses
_HEIGHTS = 0.009, 0.075  # of the picture's mean side


def text_lines(grey: np.ndarray) -> list[tuple[int, int, int, int]]:
    """grey: [height, width]. Each line's left, top, width and height, in pixels."""
    side = np.sqrt(grey.size)
    reach = max(5, round(side / 60))
    thin = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((reach, reach), np.uint8))
    strokes = ((grey > _BRIGHT) & (thin > _CONTRAST)).astype(np.uint8)
    joined = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, 2 * reach + 1), np.uint8))
    joined = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 2 * reach + 1), np.uint8))  # parts touching lines
    lines = []
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        # Clutter may touch a line, so only the rows that run most of its length count.
        rows = top + np.flatnonzero(joined[top : top + height, left : left + width].mean(axis=1) > 0.7)
        if _HEIGHTS[0] < len(rows) / side < _HEIGHTS[1] and width > 4.5 * len(rows):
            crossed = np.count_nonzero(np.diff(strokes[rows[len(rows) // 2], left : left + width])) / 2
            if crossed >= max(_LEAST_STROKES, 0.5 * width / len(rows)):
                lines.append((left, top, width, height))
    return lines
