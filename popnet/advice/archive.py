"""A channel's past headlines, as one video may know them."""

from typing import cast

import numpy as np
import polars as pl

from popnet.encoders.ngrams import plain_words
from popnet.encoders.subjects import subject_likeness
from popnet.evaluation.pairs import Floats
from popnet.inputs.headline import Headline
from popnet.predictor.model import lift_column
from popnet.predictor.predictor import Predictor
from popnet.results import Example

_DEPTH = 2000
_ON_THE_SUBJECT, _LEAST_COSINE, _SHOWN = 8, 0.2, 2  # of the nearest few, so many of the best and of the worst
_RECENT, _LEAST_LIFTS = 200, 10


class Archive:
    def __init__(self, predictor: Predictor, headline: Headline, video: pl.DataFrame) -> None:
        self._history, self._lift = predictor.past.history, lift_column(headline.name)
        known = [block.past[block.known] for block in self._history.recall(video.head(1), _DEPTH)]
        past = self._history.frame[known[0]] if known else self._history.frame.clear()
        self._past = past.with_columns(headline=headline.cells(past)).drop_nulls("headline")  # newest first

    def better_than(self, lifts: Floats) -> list[float | None]:
        """The share of the recent headlines whose held-out lift is under each of these."""
        own = self._past.get_column(self._lift, default=pl.Series([], dtype=pl.Float64)).drop_nulls().head(_RECENT)
        return [float((own.to_numpy() < lift).mean()) if len(own) >= _LEAST_LIFTS else None for lift in lifts]

    def rarity(self, words: list[str]) -> Floats:
        """From 0 for a word in every headline to 1 for one in none."""
        counts = dict(plain_words(self._past["headline"]).list.unique().explode().value_counts().iter_rows())
        return 1 - np.log1p([counts.get(word, 0) for word in words]) / np.log(self._past.height + 2)

    def examples(self, headlines: pl.Series) -> list[list[Example]]:
        """For each, the best and the worst on its subject, best first. Each is set against the usual of its own day."""
        past = self._past.unique("key", keep="first", maintain_order=True)
        if past.is_empty():
            return [[] for _ in headlines]
        cosines = subject_likeness(headlines, past["headline"])
        nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :_ON_THE_SUBJECT]
        owner, place = np.nonzero(np.take_along_axis(cosines, nearest, axis=1) >= _LEAST_COSINE)
        rows = past[nearest[owner, place]]
        rank = pl.int_range(pl.len()).over("owner")
        found = (
            rows.select(
                "id",
                "headline",
                pl.col("views").cast(pl.Int64),
                pl.col("published").dt.to_string("%F"),
                against_usual=pl.Series(self._history.against_usual(rows), nan_to_null=True),
                owner=pl.Series(owner),
            )
            .drop_nulls("against_usual")
            .sort("against_usual", descending=True, maintain_order=True)
            .filter((rank < _SHOWN) | (rank >= pl.len().over("owner").cast(pl.Int64) - _SHOWN))
        )
        examples: list[list[Example]] = [[] for _ in headlines]
        for row in found.to_dicts():
            examples[row.pop("owner")].append(cast(Example, row))
        return examples
