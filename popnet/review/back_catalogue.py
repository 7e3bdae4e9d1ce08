"""Old videos whose headline or thumbnail scores well below others on the same subject, all out of sample."""

from typing import cast

import numpy as np
import polars as pl

from popnet.encoders.subjects import subject_likeness
from popnet.insights.summary import compared_videos, past_videos
from popnet.predictor.model import lift_column
from popnet.predictor.predictor import Predictor
from popnet.results import Neglected

_NEIGHBOURS, _LEAST_NEIGHBOURS, _LEAST_COSINE = 6, 2, 0.3
_STRETCH, _LISTED = 2000, 10  # videos


def packaging(predictor: Predictor) -> list[str]:
    """The inputs that can be changed after publication, were shown to help, and have held-out lifts."""
    inputs, helps = predictor.inputs, predictor.model.shown_to_help
    names = [
        name
        for name, each in inputs.items()
        if each is inputs.headline or (name in inputs.pictures and not inputs.pictures[name].times)
    ]
    return [name for name in names if helps.get(name) and lift_column(name) in predictor.known.columns]


def _neighbours(frame: pl.DataFrame) -> np.ndarray:
    """[videos, neighbours]: rows on the same subject, in the same channel and format; -1 where there are no more."""
    found = np.full((frame.height, _NEIGHBOURS), -1)
    # Small channels share a stretch, which spares a loop over them.
    for first in range(0, frame.height, _STRETCH):
        rows = frame.slice(first, _STRETCH)
        series = rows["channel_series"].rle_id().to_numpy()
        cosines = subject_likeness(rows["headline"], rows["headline"]) * (series[:, None] == series)
        np.fill_diagonal(cosines, 0)
        if rows.height > _NEIGHBOURS:
            nearest = np.argpartition(-cosines, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
            is_near = np.take_along_axis(cosines, nearest, axis=1) >= _LEAST_COSINE
            found[first : first + rows.height] = np.where(is_near, first + nearest, -1)
    return found


def back_catalogue(predictor: Predictor) -> list[Neglected]:
    """The furthest behind first. A video that reached its usual, or the others on its subject, is left alone."""
    names, margin = packaging(predictor), predictor.model.tie_margin
    if not names or margin is None or predictor.model.target.divisor.compares_arms:
        return []
    frame = compared_videos(predictor).drop_nulls(["headline", *map(lift_column, names)])
    neighbours = _neighbours(frame)
    rows = np.flatnonzero((neighbours >= 0).sum(axis=1) >= _LEAST_NEIGHBOURS)
    lifts, neighbours = frame.select(*map(lift_column, names)).to_numpy(), neighbours[rows]

    def behind(values: np.ndarray) -> np.ndarray:
        return np.nanmedian(np.where(neighbours >= 0, values[neighbours], np.nan), axis=1) - values[rows]

    results = frame["against_usual"].to_numpy()
    gaps, is_weaker = behind(lifts.sum(axis=1)), (behind(results) > 0) & (results[rows] < 0)
    chosen = [each for each in np.argsort(-gaps) if gaps[each] > margin and is_weaker[each]][:_LISTED]
    blame = np.argmax([behind(each) for each in lifts.T], axis=0)
    best = np.where(neighbours >= 0, (lifts.sum(axis=1) + results)[neighbours], -np.inf).argmax(axis=1)
    return [
        cast(Neglected, video | {"gap": float(gaps[each]), "change": names[blame[each]], "better": better})
        for each, video, better in zip(
            chosen, past_videos(frame[rows[chosen]]), past_videos(frame[neighbours[chosen, best[chosen]]]), strict=True
        )
    ]
