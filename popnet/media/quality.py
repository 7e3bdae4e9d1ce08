"""Which frames would make a poor thumbnail, whatever they show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MEASURED_SIDE = 480  # about the size at which a thumbnail is seen
_SKETCH_SIDE = 48
_BLACK, _FLAT = 32, 24  # grey levels
_BLURRED, _BLURRED_FOR_THIS_VIDEO = 0.25, 0.55
_NEIGHBOURS_WITHIN = 1.1  # seconds, from the frame before to the frame after
_CHANGED_LEVELS, _VISIBLY_DIFFERENT = 24, 0.1


@dataclass(frozen=True)
class Look:
    darkest: float
    brightest: float
    sharpness: float  # about 1 for crisp edges, falling with their width, however few of them there are
    sketch: NDArray[np.uint8]  # [side, side, 3]

    @classmethod
    def of(cls, pixels: NDArray[np.uint8]) -> "Look":
        picture = Image.fromarray(pixels)
        grey = np.asarray(picture.convert("L"), np.int16)

        def strongest(order: int) -> float:
            """The weaker direction counts, so that motion blur is caught and a letterbox's edge is no help."""
            steps = (np.abs(np.diff(grey, order, axis)).ravel() for axis in (0, 1))
            return min(float(np.sort(step)[-1 - len(step) // 200 :].mean()) if len(step) else 0.0 for step in steps)

        darkest, brightest = np.percentile(grey[::2, ::2], [2, 98])
        sketch = np.asarray(picture.resize((_SKETCH_SIDE, _SKETCH_SIDE), Image.Resampling.BOX))
        return cls(float(darkest), float(brightest), strongest(2) / max(strongest(1), 8), sketch)

    def differs_from(self, other: "Look") -> bool:
        changed = np.abs(self.sketch.astype(np.int16) - other.sketch).max(axis=2) > _CHANGED_LEVELS
        return bool(changed.mean() >= _VISIBLY_DIFFERENT)


def _is_blend(before: Look, frame: Look, after: Look) -> bool:
    """A dissolve or a fade is a mixture of its neighbours; motion and cuts are not."""
    change, step = (look.sketch.astype(np.float32).ravel() - before.sketch.ravel() for look in (after, frame))
    size = float(change @ change)
    if size < len(change) * 20**2:
        return False
    share = float(step @ change) / size
    rest = step - share * change
    return 0.12 < share < 0.88 and float(rest @ rest) < 0.2 * min(share, 1 - share) ** 2 * size


def faults(times: list[float], looks: list[Look]) -> list[str | None]:
    """For frames in order of time: black, flat, blurred, mid-transition, or None."""
    lit = [look.sharpness for look in looks if look.brightest - look.darkest >= _FLAT]
    least_sharpness = max(_BLURRED, _BLURRED_FOR_THIS_VIDEO * float(np.median(lit or [0])))

    def fault(index: int, look: Look) -> str | None:
        if look.brightest < _BLACK:
            return "black"
        if look.brightest - look.darkest < _FLAT:
            return "flat"
        if look.sharpness < least_sharpness:
            return "blurred"
        has_neighbours = 0 < index < len(looks) - 1 and times[index + 1] - times[index - 1] <= _NEIGHBOURS_WITHIN
        return "mid-transition" if has_neighbours and _is_blend(looks[index - 1], look, looks[index + 1]) else None

    return [fault(index, look) for index, look in enumerate(looks)]
