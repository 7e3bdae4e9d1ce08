"""One input of many videos, as sequences of vectors. Frames and words both take this form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
_MEANS_AT_ONCE = 1024


@dataclass(frozen=True)
class Sequences:
    """Points into tables of vectors, which may be memory-mapped, so that only a batch is ever held."""

    tables: Sequence[NDArray[np.float16]]  # each [vectors, width]
    table: NDArray[np.intp]  # [videos], which table holds the video
    index: NDArray[np.int32]  # [videos, longest], its vectors in that table
    lengths: NDArray[np.intp]  # [videos], 0 where the input is absent

    @classmethod
    def of(cls, items: Sequence[NDArray[np.float16]]) -> "Sequences":
        """From one array [length, width] for each video."""
        lengths = np.array([len(item) for item in items], dtype=np.intp)
        steps = np.arange(max(1, lengths.max()))
        index = np.where(steps < lengths[:, None], (lengths.cumsum() - lengths)[:, None] + steps, 0)
        vectors = np.concatenate([*items, np.zeros((1, items[0].shape[1]), np.float16)])
        return cls([vectors], np.zeros_like(lengths), index.astype(np.int32), lengths)

    @property
    def width(self) -> int:
        return self.tables[0].shape[1]

    def select(self, rows: Rows) -> "Sequences":
        return replace(self, table=self.table[rows], index=self.index[rows], lengths=self.lengths[rows])

    def hide(self, absent: NDArray[np.bool_]) -> "Sequences":
        return replace(self, lengths=np.where(absent, 0, self.lengths))

    def take(self, rows: Rows) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
        """Items [rows, length, width], and present [rows, length], which is False on padding."""
        length = max(1, int(self.lengths[rows].max()))
        index, present = self.index[rows, :length], np.arange(length) < self.lengths[rows, None]
        if len(self.tables) == 1:
            return self.tables[0].take(index, axis=0), present
        items = np.empty((*index.shape, self.width), np.float16)
        for table in np.unique(self.table[rows]):
            held = self.table[rows] == table
            items[held] = self.tables[table].take(index[held], axis=0)
        return items, present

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
