"""One video with something changed. It keeps its identity, so it never meets itself in the history."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from popnet.encoders.words import Words
from popnet.inputs.videos import Videos


def repeated(video: Videos, count: int) -> Videos:
    return video.select(np.zeros(count, np.intp))


def with_headlines(videos: Videos, headlines: Sequence[str | None], words: Words | None) -> Videos:
    texts = [(headline or "").strip() or None for headline in headlines]
    frame = videos.frame.with_columns(headline=pl.Series(texts, dtype=pl.String))
    return Videos(frame, videos.inputs | ({"headline": words.encode(texts)} if words else {}))


def without(video: Videos, hidden: Sequence[Collection[str]]) -> Videos:
    """A copy of the video for each collection of inputs to hide."""
    copies = repeated(video, len(hidden))

    def mask(name: str) -> np.ndarray:
        return np.array([name in names for names in hidden])

    frame = copies.frame.with_columns(
        pl.when(~pl.Series(mask(name))).then(name).alias(name) for name in ("headline", "description", "category")
    )
    return Videos(frame, {name: sequences.hide(mask(name)) for name, sequences in copies.inputs.items()})
