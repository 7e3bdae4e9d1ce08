"""HTML from templates. Every value is escaped, and pictures are embedded, so a page is one offline file."""

import base64
import io
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from popnet.reports.shades import shades


def embedded(pixels: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def rounded(count: float) -> str:
    """Two significant figures: more would claim a precision that the range denies."""
    return f"{float(f'{count:.2g}'):,.0f}"


def chance(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return f"{min(max(probability, 0.01), 0.99):.0%}"


def positions(counts: list[float]) -> list[float]:
    """Percentages along a log scale that holds them all."""
    logs = np.log1p(counts)
    return (6 + 88 * (logs - logs.min()) / max(np.ptp(logs), 1e-9)).round(1).tolist()


def as_change(lift: float, measure: str) -> str:
    """A difference in score as a reader would put it."""
    if measure == "column":
        return f"{lift:+.3g}".replace("-", "−")
    factor = 2**lift
    text = f"×{factor:.1f}" if factor >= 2 else f"{factor - 1:+.0%}".replace("-", "−")
    return "0%" if text[1:] == "0%" else text


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("popnet.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in (embedded, rounded, chance, positions, as_change, shades)}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
