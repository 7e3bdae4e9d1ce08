"""Batches cut straight from the memory-mapped features, with no per-video work."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from popnet.features.sequences import Rows, Sequences
from popnet.nets.branches import Items
from popnet.nets.inference import gather

Batch = tuple[dict[str, Items], Tensor]  # the inputs, and the rows that they belong to

_LEAST_STEPS, _LEAST_BATCH = 32, 16
_BATCHES_SORTED_TOGETHER = 8


class Batches:
    """Without `shuffle` the order is fixed. With it, the order follows from the generator that it returns."""

    def __init__(
        self,
        inputs: Mapping[str, Sequences],
        rows: Rows,
        size: int,
        shuffle: Callable[[], np.random.Generator] | None = None,
    ) -> None:
        self._inputs, self._rows, self._shuffle = inputs, rows, shuffle
        self._size = min(size, max(_LEAST_BATCH, len(rows) // _LEAST_STEPS)) if shuffle else size
        self._lengths = inputs.get("headline", next(iter(inputs.values()))).lengths

    def __len__(self) -> int:
        return -(-len(self._rows) // self._size)

    def __iter__(self) -> Iterator[Batch]:
        random = self._shuffle() if self._shuffle else None
        rows = random.permutation(self._rows) if random else self._rows
        # Rows of like length share a batch, which spares the LSTM most padding.
        neighbourhood = np.arange(len(rows)) // (self._size * _BATCHES_SORTED_TOGETHER)
        rows = rows[np.lexsort((self._lengths[rows], neighbourhood))]
        for number in random.permutation(len(self)) if random else range(len(self)):
            batch = rows[number * self._size : (number + 1) * self._size]
            yield gather(self._inputs, batch), torch.from_numpy(batch)
