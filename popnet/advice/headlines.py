"""Ranks candidate headlines for one video, and says which cannot be told apart."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import polars as pl

from popnet.advice.archive import Archive
from popnet.advice.suggestions import Suggester, Wish
from popnet.encoders.ngrams import plain_words, word_overlap
from popnet.errors import PopnetError
from popnet.evaluation.ties import Closeness, closeness_at
from popnet.explain.variants import with_headlines
from popnet.explain.words import Deletions
from popnet.inputs.headline import Headline
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers, require_scored
from popnet.predictor.model import Model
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


def _comparisons(model: Model, ranked: pl.DataFrame, helps: bool) -> dict[str, pl.Series]:
    """Sets each headline beside the others, by held-out pairs as alike as those are. `ranked` is best first."""
    count, words = ranked.height, plain_words(ranked["headline"])
    first, second = np.divmod(np.arange(count**2), count)
    overlaps = word_overlap(words.gather(first), words.gather(second)).reshape(count, count)
    levels = [[closeness_at(model.closeness, overlap) for overlap in row] for row in overlaps]
    scores, is_ordinary = ranked["score"].to_numpy(), (ranked["unusual"].list.len() == 0).to_numpy()
    to_best = [row[0] for row in levels]
    margins = np.array([np.inf if level.margin is None or not helps else level.margin for level in to_best])
    # The best of several owes part of its lead to error, so only the share that came true is promised.
    payoffs = np.array([[level.payoff for level in row] for row in levels], float)
    given = is_ordinary & ~ranked["suggested"].to_numpy()
    gains = (payoffs * (scores[:, None] - scores)) @ given / max(given.sum(), 1)
    against = [levels[0][1], *to_best[1:]] if count > 1 and helps else [Closeness(0.0, None)] * count
    return {
        "tied_with_best": pl.Series((scores[0] - scores <= margins) & (is_ordinary | (count == 1))),
        "gain": pl.Series(np.where(is_ordinary & helps & given.any(), gains.round(6), np.nan), nan_to_null=True),
        "alike_pairs": pl.Series([level.pairs for level in against], dtype=pl.Int64),
        "alike_accuracy": pl.Series([level.accuracy for level in against], dtype=pl.Float64),
    }


def rank_headlines(predictor: Predictor, candidates: Videos, wish: Wish | None = None) -> list[RankedHeadline]:
    """Best first, and unusual ones last. A headline's `lift` is its score less that of the same video without one."""
    model, headline, given = predictor.model, _headline(predictor), len(candidates)
    archive, notes = Archive(predictor, headline, candidates.frame), list[str]()
    if wish and wish.count:
        require_scored(answers(predictor, candidates))
        suggested, notes = Suggester(predictor, headline, candidates, archive).suggest(wish)
        versions = candidates.select(np.concatenate([np.arange(given), np.zeros(len(suggested), np.intp)]))
        candidates = with_headlines(versions, model.inputs, headline, [*headline.cells(candidates.frame), *suggested])
    deletions, texts = Deletions(predictor, headline, candidates), headline.cells(candidates.frame)
    answered, lifts = require_scored(deletions.answers()), deletions.lifts
    helps = any(model.shown_to_help.get(name) for name in predictor.inputs.reading(headline))
    ranked = answered.drop("id", "error").with_columns(
        pl.col("warnings").list.concat(pl.lit(notes, pl.List(pl.String))),
        headline=texts,
        lift=lifts.round(6),
        shown_to_help=helps,
        suggested=np.arange(len(texts)) >= given,
        better_than=pl.when(helps & (pl.col("unusual").list.len() == 0)).then(
            pl.Series(archive.better_than(lifts), dtype=pl.Float64)
        ),
    )
    ranked = ranked.with_row_index("row").sort(pl.col("unusual").list.len() > 0, -pl.col("score"), maintain_order=True)
    ranked = ranked.with_columns(**_comparisons(model, ranked, helps))
    leading = "headline", "score", "tied_with_best"
    examples, effects = archive.examples(texts), deletions.effects()
    rows = ranked.select(*leading, pl.exclude(*leading, "row")).to_dicts()
    return [
        cast(RankedHeadline, row | {"examples": examples[number], "words": effects[number]})
        for row, number in zip(rows, ranked["row"], strict=True)
    ]
