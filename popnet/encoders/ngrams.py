"""Hashed n-grams of texts, computed for all texts at once with array arithmetic.

scikit-learn's vectorisers loop in Python, which is several times slower, and cost most of a second to import.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.threads import in_threads

BUCKETS = 2**22
_BASE = 0x9E3779B97F4A7C15
_CHUNK_TEXTS = 1_000  # so that a text and a bucket fit 32 bits, which sort twice as fast
_FEW_TEXTS = 1_000
_FEW_GRAMS = 20_000  # are found by bisection sooner than a table of all buckets is made
# One Chinese or Japanese character is a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"
_MARK = r"[^\w\s]"  # or emoji


def _code_points(texts: pl.Series) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """All characters in a row, each text between spaces, and the text that each belongs to."""
    padded = [f" {text} " if text else "" for text in texts.to_list()]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    return codes, np.repeat(
        np.arange(len(padded), dtype=np.uint32), np.fromiter(map(len, padded), np.intp, len(padded))
    )


def _presence(texts: pl.Series, sizes: Sequence[int], *, of_words: bool) -> sparse.csr_array:
    """Hashes each span of characters from prefix sums, modulo 2**64. Spans that cross texts are dropped."""
    codes, owner = _code_points(texts)
    powers, inverses = (np.full(len(codes), base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 2**64)))
    through = (codes * powers).cumsum()
    before = through - codes * powers
    # A word's span runs from space to space, so that the pad between two texts is no word.
    edges = np.flatnonzero(codes == ord(" ")) if of_words else slice(None)
    before, through, inverses, owner = before[edges], through[edges], inverses[edges], owner[edges]
    found = []
    for size in sizes:
        reach = size if of_words else size - 1
        first, last = slice(max(0, len(owner) - reach)), slice(reach, None)
        hashes = (through[last] - before[first]) * inverses[first]
        buckets = ((hashes ^ (hashes >> np.uint64(29))) * np.uint64(_BASE) >> np.uint64(42)).astype(np.uint32)
        found.append((owner[first] * BUCKETS + buckets)[owner[first] == owner[last]])
    cells = np.sort(np.concatenate(found))
    cells = cells[np.diff(cells, prepend=~cells[:1]) != 0]
    bounds = np.searchsorted(cells, np.arange(len(texts) + 1, dtype=np.uint32) * BUCKETS).astype(np.int32)
    columns = (cells & (BUCKETS - 1)).view(np.int32)
    return sparse.csr_array((np.ones(len(cells), np.float32), columns, bounds), (len(texts), BUCKETS))


def _grams(texts: pl.Series, sizes: Sequence[int], *, of_words: bool) -> sparse.csr_array:
    chunks = [texts.slice(first, _CHUNK_TEXTS) for first in range(0, max(1, len(texts)), _CHUNK_TEXTS)]
    return sparse.vstack(in_threads(partial(_presence, sizes=sizes, of_words=of_words), chunks), format="csr")


def plain_words(texts: pl.Series) -> pl.Series:
    """Each text's list of lower-case words, without its marks."""
    return texts.str.to_lowercase().str.extract_all(_WORD)


def word_overlap(first: pl.Series, second: pl.Series) -> NDArray[np.float64]:
    """For lists from `plain_words`, row by row: the share of their words that both have."""
    shared = first.list.set_intersection(second).list.len().to_numpy()
    return shared / np.maximum((first.list.n_unique() + second.list.n_unique()).to_numpy() - shared, 1)


def word_grams(texts: pl.Series, sizes: Sequence[int]) -> sparse.csr_array:
    """[texts, BUCKETS]: 1 where a text holds that run of lower-case words and marks."""
    words = texts.str.to_lowercase().str.extract_all(f"{_WORD}|{_MARK}").list.join(" ")
    return _grams(words, sizes, of_words=True)


def character_grams(texts: pl.Series, sizes: Sequence[int]) -> sparse.csr_array:
    """[texts, BUCKETS]: the same for runs of characters, with their case."""
    return _grams(texts.str.replace_all(r"\s+", " "), sizes, of_words=False)


@dataclass(frozen=True)
class Vocabulary:
    """Keeps the n-grams that recur (of few texts, all), weighs them by rarity, and scales each text to unit length."""

    buckets: NDArray[np.int32]
    rarity: NDArray[np.float32]

    @classmethod
    def fit(cls, grams: sparse.csr_array) -> "Vocabulary":
        counts = np.bincount(grams.indices)
        buckets = np.flatnonzero(counts >= (2 if grams.shape[0] > _FEW_TEXTS else 1)).astype(np.int32)
        return cls(buckets, (1 + np.log((1 + grams.shape[0]) / (1 + counts[buckets]))).astype(np.float32))

    @cached_property
    def _columns(self) -> NDArray[np.int32]:
        """For each bucket its column counted from 1, or 0."""
        columns = np.zeros(BUCKETS, np.int32)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns

    def _columns_of(self, buckets: NDArray[np.int32]) -> NDArray[np.int32]:
        if len(buckets) > _FEW_GRAMS or "_columns" in vars(self):
            return self._columns[buckets]
        before, after = (np.searchsorted(self.buckets, buckets, side) for side in ("left", "right"))
        return np.where(after > before, after, 0).astype(np.int32)

    def __call__(self, grams: sparse.csr_array) -> sparse.csr_array:
        columns = self._columns_of(grams.indices)
        kept = np.flatnonzero(columns)
        columns, bounds = columns[kept] - 1, np.searchsorted(kept, grams.indptr).astype(np.int32)
        weights, sizes = self.rarity[columns], np.diff(bounds)
        weights /= np.repeat(np.sqrt(np.add.reduceat(weights**2, bounds[:-1][sizes > 0])), sizes[sizes > 0])
        return sparse.csr_array((weights, columns, bounds), (grams.shape[0], len(self.buckets)))
