"""Numbers as an editor reads them, in a terminal, on a page or in a picture."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from popnet.data.targets import Measure

UNFAITHFUL = "this map is no better than chance"
ENOUGH_PAIRS = 50  # to state a share. Ten videos can make 45, so fewer say next to nothing


def rounded(count: float) -> str:
    """Two significant figures: more would claim a precision that the range denies."""
    return f"{float(f'{count:.2g}'):,.0f}"


def chance(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return f"{min(max(probability, 0.01), 0.99):.0%}"


def as_change(lift: float, measure: "Measure") -> str:
    """A difference in score as a reader would put it."""
    if not measure.is_logarithmic:
        return f"{lift:+.3g}".replace("-", "−")
    factor = 2**lift
    text = f"×{factor:.1f}" if factor >= 2 else f"{factor - 1:+.0%}".replace("-", "−")
    return "0%" if text[1:] == "0%" else text
