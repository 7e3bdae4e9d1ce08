"""The colours of evidence."""

from collections.abc import Sequence

FOR, AGAINST = "#c93d14", "#1f66c1"


def shades(effects: Sequence[float]) -> list[tuple[str, float]]:
    """Each word's colour, and its opacity from 0 to 1. Small effects stay pale."""
    largest = max([0.1, *map(abs, effects)])
    return [(FOR if effect > 0 else AGAINST, 0.5 * abs(effect) / largest) for effect in effects]
