"""openings: the same cut, started later."""

import math
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from popnet.advice.request import check_window
from popnet.advice.scanning import read_timeline
from popnet.advice.search import searched_span
from popnet.encoders.sequences import Sequences
from popnet.errors import PopnetError, naming
from popnet.inputs.pictures import PictureInput
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.predictor import Predictor
from popnet.results import Opening

_STEP = 1.0  # seconds between starts, to the nearest sampled frame


def opening_input(predictor: Predictor) -> PictureInput:
    for each in predictor.inputs.pictures.values():
        if each.times:
            return each
    raise PopnetError("This run saw no videos, so it cannot compare openings. Train on a table with a video column.")


def _starts(moving: PictureInput, path: str, window: tuple[float, float] | None) -> tuple[list[float], Sequences]:
    """Each start that leaves a whole opening, and that opening's features. The cut's own start is always among them."""
    times, timeline = moving.times or [0.0], moving.workers.call(partial(read_timeline, path))
    first, last = searched_span(timeline, window)
    gap = times[1] if len(times) > 1 else _STEP
    step = gap * max(1, round(_STEP / gap))  # so that openings share their frames
    last = min(last, timeline.seconds - times[-1] - gap)
    starts = step * np.union1d(0, np.arange(math.ceil(first / step), last / step + 1e-6))
    wanted = (starts[:, None] + times).round(6)
    moments = np.unique(wanted[wanted < timeline.seconds])
    features = moving.extractor.at_times(path, moments.tolist(), timeline)
    index = np.searchsorted(moments, wanted)
    lengths = (index < len(features)).sum(axis=1)
    held = np.minimum(index, len(features) - 1).astype(np.int32)
    return starts.round(3).tolist(), Sequences([features], np.zeros_like(lengths), held, lengths)


def rank_openings(
    predictor: Predictor, video: Videos, window: tuple[float, float] | None, top: int | None
) -> list[Opening]:
    """Best first. An opening's `lift` is its score less that of the same video without any."""
    check_window(top, window)
    moving, model = opening_input(predictor), predictor.model
    path = video.frame[moving.column.name][0]
    require_scored(answers(predictor, video))
    with naming(path):
        starts, features = _starts(moving, path, window)
    answered = answers(predictor, video.repeated(len(starts)).showing(moving.name, features))
    scores, helps = answered["score"].to_numpy(), model.shown_to_help.get(moving.name, False)
    bare = model.score(video.without([moving.name]), predictor.past)[0]
    margin = model.tie_margin if helps and model.tie_margin is not None else np.inf
    ranked = answered.drop("id", "error").with_columns(
        start=pl.Series(starts),
        lift=(scores - bare).round(6) if helps else None if model.weighs(moving.name) else 0.0,
        tied_with_best=scores.max() - scores <= margin,
        shown_to_help=helps,
    )
    ranked = ranked.select("start", pl.exclude("start")).sort(-pl.col("score").round(5), "start")
    return cast(list[Opening], ranked.head(top or ranked.height).to_dicts())
