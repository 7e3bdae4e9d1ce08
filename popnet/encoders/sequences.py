"""One input of many videos, as sequences of vectors. Frames and words both take this form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popnet.errors import PopnetError

Rows = NDArray[np.intp]
_MEANS_AT_ONCE = 1024


@dataclass(frozen=True)
class Sequences:
    """Points into tables of vectors, which may be memory-mapped, so that only a batch is ever held."""

    tables: Sequence[Any]  # each [vectors, width]: an array, mostly of float16, or one tensor on a device
    table: NDArray[np.intp]  # [videos], which table holds the video
    index: NDArray[np.int32]  # [videos, longest], its vectors in that table
    lengths: NDArray[np.intp]  # [videos], 0 where the input is absent

    @classmethod
    def of(cls, items: Sequence[NDArray[Any]]) -> "Sequences":
        """From one array [length, width] for each video. The length is 0 where the input is absent."""
        lengths = np.array([len(item) for item in items], dtype=np.intp)
        steps = np.arange(lengths.max(initial=1))
        index = np.where(steps < lengths[:, None], (lengths.cumsum() - lengths)[:, None] + steps, 0)
        with np.errstate(over="ignore"):
            vectors = np.concatenate([*items, np.zeros((1, items[0].shape[1]))], dtype=np.float16)
        if not np.isfinite(vectors).all():
            raise PopnetError("An input's vectors must be numbers within ±65,000, and best near 1. Scale them.")
        return cls([vectors], np.zeros_like(lengths), index.astype(np.int32), lengths)

    @property
    def width(self) -> int:
        return self.tables[0].shape[1]

    def select(self, rows: Rows) -> "Sequences":
        return replace(self, table=self.table[rows], index=self.index[rows], lengths=self.lengths[rows])

    def hide(self, absent: NDArray[np.bool_]) -> "Sequences":
        return replace(self, lengths=np.where(absent, 0, self.lengths))

    def take(self, rows: Rows, length: int = 0) -> tuple[Any, NDArray[np.bool_]]:
        """Every batch is cut here: items [rows, length, width], and present [rows, length], False on padding."""
        length = max(1, length, int(self.lengths[rows].max()))
        index, present = self.index[rows, :length], np.arange(length) < self.lengths[rows, None]
        if len(self.tables) == 1:
            return self.tables[0][index], present
        items = np.empty((*index.shape, self.width), np.float16)
        for table in np.unique(self.table[rows]):
            held = self.table[rows] == table
            items[held] = self.tables[table].take(index[held], axis=0)
        return items, present

    def distinct(self, rows: Rows) -> tuple[Any, NDArray[np.intp], NDArray[np.bool_]]:
        """As `take`, with each vector once: vectors [distinct, width], their index [rows, length], and present."""
        present = np.arange(int(self.lengths[rows].max(initial=1))) < self.lengths[rows, None]
        places = (self.table[rows, None] << 32) + self.index[rows, : present.shape[1]]
        places, index = np.unique(places, return_inverse=True)
        singles = Sequences(self.tables, places >> 32, places.astype(np.int32)[:, None], np.ones_like(places))
        return singles.take(np.arange(len(places)))[0][:, 0], index, present

    def means(self) -> NDArray[np.float32]:
        """[videos, width]; zero where the input is absent."""
        from scipy import sparse

        means = np.zeros((len(self.lengths), self.width), np.float32)
        for number, vectors in enumerate(self.tables):
            held = np.flatnonzero((self.table == number) & (self.lengths > 0))
            for first in range(0, len(held), _MEANS_AT_ONCE):
                rows = held[first : first + _MEANS_AT_ONCE]
                lengths = self.lengths[rows]
                # Words recur, so each distinct vector is read and widened once.
                used = self.index[rows][np.arange(self.index.shape[1]) < lengths[:, None]]
                distinct, columns = np.unique(used, return_inverse=True)
                weights = np.repeat(1 / lengths, lengths).astype(np.float32)
                averaging = sparse.csr_array((weights, columns, np.concatenate([[0], lengths.cumsum()])))
                means[rows] = averaging @ vectors[distinct].astype(np.float32)
        return means


def feed_names(name: str) -> tuple[str, str, str]:
    """What a network's graph calls the parts of an input's `Sequences.distinct`."""
    return f"{name}.vectors", f"{name}.index", f"{name}.present"


def most_varied_lengths(inputs: Iterable[Sequences]) -> NDArray[np.intp]:
    """Those to sort by, so that batches hold the least padding."""
    return max((sequences.lengths for sequences in inputs), key=np.std)
