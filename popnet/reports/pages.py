"""HTML from templates. Every value is escaped, and pictures are embedded, so a page is one offline file."""

import base64
import io
import unicodedata
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from popnet.reports import trust, wording
from popnet.reports.figures import as_change, chance, rounded
from popnet.reports.shades import shades


def embedded(pixels: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def positions(counts: list[float]) -> list[float]:
    """Percentages along a log scale that holds them all."""
    logs = np.log1p(counts)
    return (6 + 88 * (logs - logs.min()) / max(np.ptp(logs), 1e-9)).round(1).tolist()


def direction(text: str) -> str:
    """By most of its words. A browser goes by the first, which may be a name in another script."""
    classes = [
        next((kind for kind in map(unicodedata.bidirectional, word) if kind in ("L", "R", "AL")), "")
        for word in text.split()
    ]
    return "rtl" if classes.count("R") + classes.count("AL") >= max(classes.count("L"), 1) else "ltr"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("popnet.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        each.__name__: each for each in (embedded, rounded, chance, positions, as_change, shades, direction)
    }
    environment.globals |= {"wording": wording, "trust": trust}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
