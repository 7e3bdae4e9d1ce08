"""One video with something changed. It keeps its identity, so it never meets itself in the history."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from popnet.inputs.collection import Inputs
from popnet.inputs.headline import Headline
from popnet.inputs.videos import Videos


def with_headlines(videos: Videos, inputs: Inputs, headline: Headline, texts: Sequence[str | None]) -> Videos:
    cells = pl.Series(headline.columns[0].name, [(text or "").strip() or None for text in texts], pl.String)
    changed = inputs.only(inputs.reading(headline), encoded=inputs.encoded).encode(videos.frame.with_columns(cells))
    return Videos(changed.frame, videos.inputs | changed.inputs)


def without(video: Videos, inputs: Inputs, hidden: Sequence[Collection[str]]) -> Videos:
    """A copy of the video for each collection of inputs to hide."""
    copies = video.repeated(len(hidden))
    masks = {name: np.array([name in names for names in hidden]) for name in inputs}
    frame = copies.frame
    for name, each in inputs.items():
        frame = frame.with_columns(
            pl.when(~pl.Series(masks[name])).then(column.name).alias(column.name) for column in each.columns
        )
    return Videos(frame, {name: sequences.hide(masks[name]) for name, sequences in copies.inputs.items()})
