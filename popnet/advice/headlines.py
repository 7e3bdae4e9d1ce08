"""Ranks candidate headlines for one video, and says which cannot be told apart."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from popnet.errors import PopnetError
from popnet.explain.variants import with_headlines
from popnet.explain.words import word_effects
from popnet.inputs.headline import Headline
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.predictor import Predictor
from popnet.results import RankedHeadline


def _headline(predictor: Predictor) -> Headline:
    if predictor.inputs.headline is None:
        raise PopnetError("This run saw no headlines, so it cannot rank them. Train on a table with a headline column.")
    return predictor.inputs.headline


def candidate_rows(predictor: Predictor, headlines: Sequence[str], **video: object) -> pl.DataFrame:
    _headline(predictor)
    if isinstance(headlines, str) or not headlines or not all(headline.strip() for headline in headlines):
        raise PopnetError('Give the headlines to rank, none of them empty, as in "A" "B".')
    return predictor.typed(headline=list(headlines), **video)


def rank_headlines(predictor: Predictor, candidates: Videos) -> list[RankedHeadline]:
    """Best first. A headline's `lift` is its score less that of the same video without a headline."""
    model, answered = predictor.model, require_scored(answers(predictor, candidates))
    headline, scores = _headline(predictor), answered["score"].to_numpy()
    readers = predictor.inputs.reading(headline)
    helps = any(model.shown_to_help.get(name) for name in readers)
    margin = model.tie_margin if helps and model.tie_margin is not None else np.inf
    lifts = scores - model.score(
        with_headlines(candidates, predictor.inputs, headline, [None] * len(candidates)), predictor.past
    )
    ranked = answered.with_columns(
        headline=headline.cells(candidates.frame),
        lift=lifts.round(6) if any(map(model.weighs, readers)) else 0.0,
        tied_with_best=scores.max() - scores <= margin,
        shown_to_help=helps,
    ).select("headline", "score", "tied_with_best", pl.exclude("headline", "score", "tied_with_best", "id", "error"))
    effects = word_effects(predictor, candidates)
    rows = [row | {"words": words} for row, words in zip(ranked.to_dicts(), effects, strict=True)]
    return cast(list[RankedHeadline], sorted(rows, key=lambda row: -row["score"]))
