"""Black bars around a picture."""

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, slice]  # rows, columns

_DARKEST_BAR = 20  # grey levels; video black that is taken for full range is 16
_NOISE, _RINGING = 8, 60  # above a bar's level: what compression leaves all over it, and beside its edge
_STRAIGHT_EDGE = 0.5  # of a line is lit just inside a bar
_LEAST_BAR, _LEAST_PICTURE, _CAPTION_MARGIN = 0.01, 0.2, 0.02  # of a side


def may_have_bars(pixels: NDArray[np.uint8]) -> bool:
    """A quick look at the outermost lines, which a shrunk picture answers as well."""
    return any(np.median(line) <= _DARKEST_BAR for line in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def _from_edge(lines: NDArray[np.uint8]) -> tuple[int, int]:
    """lines: [count, length], from an edge inwards. How many are black, and how many are a bar.

    A dark sky is black too, but does not end in a straight line.
    """
    level = int(np.median(lines[0]))
    if level > _DARKEST_BAR:
        return 0, 0
    lit = (lines > level + _NOISE).mean(axis=1)
    black = int(np.argmin((lit < _STRAIGHT_EDGE / 2) & ((lines > level + _RINGING).mean(axis=1) < 0.005)))
    brightness = lines[max(0, black - 1) : black + 4].mean(axis=1)
    if not black or not (lit[black : black + 3] >= _STRAIGHT_EDGE).any():
        return black, 0
    return black, black + int(np.diff(brightness).argmax())  # ringing may light a bar's last lines


def _partner(bar: int, black: int, side: int) -> int:
    """Bars come in pairs, so one clear edge also finds the other, as far as no caption stands in it."""
    return bar if black >= bar - 2 else max(0, black - round(_CAPTION_MARGIN * side))


def _between_bars(lines: NDArray[np.uint8]) -> slice:
    (first_black, first), (last_black, last) = _from_edge(lines), _from_edge(lines[::-1])
    first, last = first or _partner(last, first_black, len(lines)), last or _partner(first, last_black, len(lines))
    if first + last < _LEAST_BAR * len(lines) or len(lines) - first - last < _LEAST_PICTURE * len(lines):
        return slice(0, len(lines))
    return slice(first, len(lines) - last)


def inside_bars(pixels: NDArray[np.uint8]) -> Box:
    """pixels: [height, width, 3]. Bars within bars are found too."""
    top, left, (height, width) = 0, 0, pixels.shape[:2]
    while may_have_bars(inner := pixels[top : top + height, left : left + width]):
        grey = np.maximum(np.maximum(inner[..., 0], inner[..., 1]), inner[..., 2])
        # Only lines that show something can tell an edge, which matters where there are bars on all four sides.
        shown_rows, shown_columns = (np.flatnonzero(grey.max(axis=axis) > _DARKEST_BAR) for axis in (1, 0))
        if not len(shown_rows):
            break
        rows = _between_bars(grey[:, shown_columns[0] : shown_columns[-1] + 1])
        columns = _between_bars(grey[shown_rows[0] : shown_rows[-1] + 1].T)
        if (rows.stop - rows.start, columns.stop - columns.start) == (height, width):
            break
        top, left = top + rows.start, left + columns.start
        height, width = rows.stop - rows.start, columns.stop - columns.start
    return slice(top, top + height), slice(left, left + width)


def without_bars(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return pixels[inside_bars(pixels)]
