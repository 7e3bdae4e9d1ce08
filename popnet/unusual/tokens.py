"""Headlines as hashed tokens, and an index of which earlier headlines hold each token."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.ngrams import character_grams, plain_words
from popnet.evaluation.pairs import Floats

Indices = NDArray[np.intp]
_ODD = np.uint64(0x9E3779B97F4A7C15)
_PLACE_BITS = np.uint64(24)


def _mixed(first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.uint64]:
    return (first.astype(np.uint64) * _ODD + second.astype(np.uint64)) * _ODD


@dataclass(frozen=True)
class Tokens:
    """Of several headlines, in order."""

    headlines: int
    owner: Indices  # [tokens]
    code: NDArray[np.uint64]  # [tokens]; the same token has another code in another style

    @property
    def counts(self) -> Indices:
        return np.bincount(self.owner, minlength=self.headlines)

    @property
    def follows(self) -> NDArray[np.bool_]:
        """False for the first token of each headline."""
        return np.diff(self.owner, prepend=-1) == 0

    def sums(self, values: NDArray[np.floating] | NDArray[np.bool_]) -> Floats:
        """From [tokens] to [headlines]."""
        return np.bincount(self.owner, values, self.headlines).astype(float)

    def placed(self, places: Indices | int) -> NDArray[np.uint64]:
        """Integers that sort by code, then by place."""
        return (self.code >> _PLACE_BITS << _PLACE_BITS) + np.asarray(places, np.uint64)

    def are_repeats(self) -> NDArray[np.bool_]:
        """True for each token that its headline has had before."""
        return ~pl.Series(self.placed(self.owner)).is_first_distinct().to_numpy()


@dataclass(frozen=True)
class Parsed:
    texts: pl.Series
    styles: Indices
    split: pl.Series  # each headline's list of words
    spellings: pl.Series  # of all words
    words: Tokens
    pairs: Tokens  # each word with the one before it, or with the headline's start
    wholes: Tokens  # all of a headline's words as one
    trigrams: Tokens  # of characters

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Parsed":
        """From `headline` and `style`."""
        texts, styles = rows["headline"].str.head(HEADLINE_CHARACTERS), rows["style"].to_numpy()

        def tokens(owner: Indices, hashes: NDArray[np.integer]) -> Tokens:
            return Tokens(rows.height, owner, _mixed(hashes, styles[owner]))

        split = plain_words(texts.str.normalize("NFKC"))
        spellings, joined, lengths = split.explode().drop_nulls(), split.list.join(" "), split.list.len().to_numpy()
        words = tokens(np.repeat(np.arange(rows.height), lengths), spellings.hash().to_numpy())
        pairs = tokens(words.owner, _mixed(np.roll(words.code, 1) * words.follows, words.code))
        wholes = tokens(np.flatnonzero(lengths), joined.filter(lengths > 0).hash().to_numpy())
        grams = character_grams(joined.str.replace_all(r"\d+", "0"), (3,)).tocoo()
        return cls(texts, styles, split, spellings, words, pairs, wholes, tokens(grams.row.astype(np.intp), grams.col))


class Sightings:
    """A headline's place is its row among those that are indexed."""

    def __init__(self, tokens: Tokens) -> None:
        ordered = np.sort(tokens.placed(tokens.owner))
        self._sorted = ordered[np.diff(ordered, prepend=~ordered[:1]) != 0]
        self.places = (self._sorted % (np.uint64(1) << _PLACE_BITS)).astype(np.intp)

    def before(self, tokens: Tokens, until: Indices) -> tuple[Indices, Indices]:
        """For each token, the stretch of `places` that hold it and lie before its headline's `until`."""
        start, end = (np.searchsorted(self._sorted, tokens.placed(place)) for place in (0, until[tokens.owner]))
        return start, end

    def counts(self, tokens: Tokens, until: Indices) -> Indices:
        start, end = self.before(tokens, until)
        return end - start
