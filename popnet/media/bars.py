"""Black bars around a picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, slice]  # rows, columns

_DARKEST_BAR = 20  # grey levels; video black that is taken for full range is 16
_NOISE, _RINGING = 8, 60  # above a bar's level: what compression leaves all over it, and beside its edge
_STRAIGHT_EDGE, _MOST_CAPTION = 0.5, 0.8  # of a line is lit: just inside a bar, and by a caption
_UNEVEN = 1.5
_LEAST_BAR, _LEAST_PICTURE, _CAPTION_MARGIN = 0.005, 0.2, 0.03  # of a side


def may_have_bars(pixels: NDArray[np.uint8]) -> bool:
    """A quick look at the outermost lines, which a shrunk picture answers as well."""
    return any(np.median(line) <= _DARKEST_BAR for line in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


class _Edge(NamedTuple):
    """Counts of lines, from one edge inwards."""

    bar: int  # black ones that end in a straight line, as a dark sky does not; or 0
    black: int
    captioned: int  # black but for a caption

    @classmethod
    def of(cls, lines: NDArray[np.uint8]) -> "_Edge":
        """lines: [count, length]."""
        level = int(np.median(lines[0]))
        if level > _DARKEST_BAR:
            return cls(0, 0, 0)
        lit = (lines > level + _NOISE).mean(axis=1)
        black = int(np.argmin((lit < _STRAIGHT_EDGE / 2) & ((lines > level + _RINGING).mean(axis=1) < 0.005)))
        captioned = int(np.argmin(lit < _MOST_CAPTION))
        steps = np.diff(lines[max(0, black - 1) : black + 4].mean(axis=1))  # ringing may light a bar's last lines
        if not black or not (lit[black : black + 3] >= _STRAIGHT_EDGE).any() or steps.max() < _NOISE / 2:
            return cls(0, black, max(black, captioned))
        bar = black + int(steps.argmax())
        return cls(bar, bar, max(bar, captioned))

    def cut(self, bar: int, margin: int) -> int:
        """How much goes where the picture has bars that wide. A caption stays."""
        if self.bar and self.bar <= bar * _UNEVEN + 2:
            return self.bar
        return bar if self.black >= bar - 2 else max(0, self.black - margin)


def _between_bars(lines: NDArray[np.uint8]) -> slice:
    """Bars come in pairs of about one width, so one clear edge is enough to find both."""
    edges = _Edge.of(lines), _Edge.of(lines[::-1])
    bar = min((edge.bar for edge in edges if edge.bar), default=0)
    first, last = (edge.cut(bar, round(_CAPTION_MARGIN * lines.shape[1])) for edge in edges)
    is_pair = all(edge.captioned * _UNEVEN >= bar for edge in edges)
    if not is_pair or bar < _LEAST_BAR * len(lines) or len(lines) - first - last < _LEAST_PICTURE * len(lines):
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
