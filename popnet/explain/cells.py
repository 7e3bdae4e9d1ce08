"""What each cell of a picture's map does for the precedent term, which has no gradient to follow."""

import numpy as np
import polars as pl

from popnet.encoders.sequences import Sequences
from popnet.explain.grids import Maps
from popnet.explain.variants import repeated
from popnet.inputs.videos import Videos
from popnet.predictor.predictor import Predictor


def precedent_cam(predictor: Predictor, video: Videos, name: str, maps: Maps) -> Maps:
    """maps: [frames, rows, columns, width]. Returns [frames, rows, columns]: the score that goes with each cell.

    The term reads the mean of all cells, so a cell's part of that mean is taken out and the term is asked again.
    """
    model, (frames, rows, columns, width) = predictor.model, maps.shape
    whole = maps.mean(axis=(0, 1, 2))
    # A whole frame's step, and then its share: a smaller one would be lost in 16 bits.
    versions = np.vstack([whole, whole - maps.reshape(-1, width) / (rows * columns)]).astype(np.float16)
    if maps.min() >= 0:  # as after a ReLU, where nothing can be less than absent
        versions = versions.clip(0)
    copies = repeated(video, len(versions)).without(video.inputs)
    frame = copies.frame.with_columns(pl.lit(None, pl.String).alias(text) for text in ("headline", "description"))
    asked = Videos(frame, copies.inputs | {name: Sequences.of(list(versions[:, None]))})
    scores = model.weights.precedent * model.precedent(asked, predictor.past.expect(frame), predictor.past.similar)
    return ((scores[0] - scores[1:]) / frames).reshape(frames, rows, columns).astype(np.float32)
