"""Batches cut straight from the memory-mapped features, or from a copy on the GPU, with no per-video work."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from popnet.encoders.sequences import Rows, Sequences
from popnet.nets.branches import Items
from popnet.nets.feeding import gather

Batch = tuple[dict[str, Items], Tensor]  # the inputs, and the rows that they belong to

_LEAST_STEPS, _LEAST_BATCH = 32, 16
_BATCHES_SORTED_TOGETHER = 8
_UPLOAD_ROWS = 1024
_GPU_SHARE = 0.6  # of its free memory


class Resident:
    """Some rows of an input, held on a device, where a batch is then cut without any transfer."""

    def __init__(self, sequences: Sequences, rows: Rows, device: torch.device | str) -> None:
        self._slot = np.zeros(len(sequences.lengths), np.int64)
        self._slot[rows] = np.arange(len(rows))
        self._lengths = sequences.lengths
        shape = len(rows), sequences.index.shape[1]
        self._vectors = torch.zeros((*shape, sequences.width), dtype=torch.float16, device=device)
        self._present = torch.from_numpy(np.arange(shape[1]) < sequences.lengths[rows, None]).to(device)
        for first in range(0, len(rows), _UPLOAD_ROWS):
            items = torch.from_numpy(sequences.take(rows[first : first + _UPLOAD_ROWS])[0])
            self._vectors[first : first + len(items), : items.shape[1]] = items.to(device)

    def take(self, rows: Rows) -> Items:
        slots, length = torch.from_numpy(self._slot[rows]).to(self._vectors.device), max(1, self._lengths[rows].max())
        return Items(self._vectors[slots, :length], self._present[slots, :length])


def fits_on_gpu(inputs: Mapping[str, Sequences], rows: int) -> bool:
    needed = sum(2 * rows * sequences.index.shape[1] * sequences.width for sequences in inputs.values())
    return needed < _GPU_SHARE * torch.cuda.mem_get_info()[0]


class Batches:
    """Without `shuffle` the order is fixed. With it, the order follows from the generator that it returns.

    `share` is (rank, ranks): each rank takes its part of the same batch, so their number does not change the fit.
    """

    def __init__(
        self,
        inputs: Mapping[str, Sequences],
        rows: Rows,
        size: int,
        shuffle: Callable[[], np.random.Generator] | None = None,
        *,
        share: tuple[int, int] = (0, 1),
        resident_on: str | None = None,
    ) -> None:
        self._inputs, self._rows, self._shuffle, self._share = inputs, rows, shuffle, share
        self._size = min(size, max(_LEAST_BATCH, len(rows) // _LEAST_STEPS)) if shuffle else size
        self._lengths = inputs.get("headline", next(iter(inputs.values()))).lengths
        self._resident = (
            {name: Resident(each, rows, resident_on) for name, each in inputs.items()} if resident_on else {}
        )

    def __len__(self) -> int:
        return -(-len(self._rows) // self._size)

    def __iter__(self) -> Iterator[Batch]:
        random, (rank, ranks) = self._shuffle() if self._shuffle else None, self._share
        rows = random.permutation(self._rows) if random else self._rows
        # Rows of like length share a batch, which spares the LSTM most padding.
        neighbourhood = np.arange(len(rows)) // (self._size * _BATCHES_SORTED_TOGETHER)
        rows = rows[np.lexsort((self._lengths[rows], neighbourhood))]
        for number in random.permutation(len(self)) if random else range(len(self)):
            batch = rows[number * self._size : (number + 1) * self._size]
            batch = np.resize(batch, max(len(batch), ranks))[rank::ranks]  # no rank may go without
            inputs = {name: each.take(batch) for name, each in self._resident.items()} or gather(self._inputs, batch)
            yield inputs, torch.from_numpy(batch)
