"""Ranks candidate headlines for one video, and says which cannot be told apart."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from popnet.errors import PopnetError
from popnet.explain.variants import with_headlines
from popnet.explain.words import word_effects
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.predictor import Predictor


def candidate_rows(predictor: Predictor, headlines: Sequence[str], **video: object) -> pl.DataFrame:
    if not predictor.model.reads_headlines:
        raise PopnetError("This run saw no headlines, so it cannot rank them. Train on a table with a headline column.")
    if isinstance(headlines, str) or not headlines or not all(headline.strip() for headline in headlines):
        raise PopnetError('Give the headlines to rank, none of them empty, as in "A" "B".')
    return predictor.typed(headline=list(headlines), **video)


def rank_headlines(predictor: Predictor, candidates: Videos) -> list[dict[str, Any]]:
    """Best first. A headline's `lift` is its score less that of the same video without a headline."""
    model, answered = predictor.model, require_scored(answers(predictor, candidates))
    scores, margin = answered["score"].to_numpy(), model.tie_margin
    lifts = scores - model.score(with_headlines(candidates, [None] * len(candidates), predictor.words), predictor.past)
    ranked = answered.with_columns(
        headline=candidates.frame["headline"],
        lift=lifts.round(6) if model.weighs("headline") else 0.0,
        tied_with_best=scores.max() - scores <= (np.inf if margin is None else margin),
        shown_to_help=model.shown_to_help["headline"],
    ).select("headline", "score", "tied_with_best", pl.exclude("headline", "score", "tied_with_best", "id", "error"))
    effects = word_effects(predictor, candidates, predictor.past)
    rows = [
        row | {"words": [asdict(word) for word in words]} for row, words in zip(ranked.to_dicts(), effects, strict=True)
    ]
    return sorted(rows, key=lambda row: -row["score"])
