"""Batches cut straight from the memory-mapped features, or from a copy on the GPU, with no per-video work."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytorch_lightning as lightning
import torch
from torch import Tensor

from popnet.encoders.sequences import Rows, Sequences, most_varied_lengths
from popnet.nets.branches import Items
from popnet.nets.feeding import gather
from popnet.nets.noise import Shard
from popnet.terms.baseline import Floats

_LEAST_STEPS, _LEAST_BATCH = 32, 16
_BATCHES_SORTED_TOGETHER = 8, 32  # a quarter of an epoch, within these
_UPLOAD_ROWS = 1024
_GPU_SHARE = 0.5  # of its free memory


@dataclass(frozen=True)
class Labels:
    """What the networks learn, in logits. A video is popular where the sum of the two is above 0."""

    head_start: Floats  # [videos], the baseline's own logit; the network adds to it
    residual: Floats  # [videos], the outcome beyond the baseline
    unit: float  # of the outcome, for each logit


class Batch(NamedTuple):
    inputs: dict[str, Items]
    head_start: Tensor  # [batch]
    residual: Tensor  # [batch]
    weights: Tensor  # [batch], of each row's loss; their mean over the ranks sums to 1
    shard: Shard | None  # where ranks share the batch


def resident(sequences: Sequences, rows: Rows, device: torch.device | str) -> Sequences:
    """With the vectors of these rows in one table on a device, where a batch is then cut without any transfer."""
    length, index = sequences.index.shape[1], np.zeros_like(sequences.index)
    index[rows] = np.arange(len(rows) * length).reshape(-1, length)
    parts = np.array_split(rows, 1 + len(rows) // _UPLOAD_ROWS)
    table = torch.cat([torch.from_numpy(sequences.take(part, length)[0]).flatten(0, 1).to(device) for part in parts])
    return Sequences([table], np.zeros_like(sequences.table), index, sequences.lengths)


class Batches:
    """Without `shuffle` the order is fixed. With it, the order follows from the generator that it returns.

    `share` is (rank, ranks): each rank takes its part of the same batch, so their number does not change the fit.
    """

    def __init__(
        self,
        inputs: Mapping[str, Sequences],
        labels: Labels,
        rows: Rows,
        size: int,
        shuffle: Callable[[], np.random.Generator] | None = None,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self._inputs, self._rows, self._shuffle, self._share = inputs, rows, shuffle, share
        self._labels = [torch.tensor(each, dtype=torch.float32) for each in (labels.head_start, labels.residual)]
        self._size = min(size, max(_LEAST_BATCH, len(rows) // _LEAST_STEPS)) if shuffle else size
        self._lengths = most_varied_lengths(inputs.values())

    def __len__(self) -> int:
        return -(-len(self._rows) // self._size)

    def _own_part(self, rows: Rows) -> Batch:
        rank, ranks = self._share
        places = np.arange(rank, len(rows), ranks)
        weight = ranks / len(rows) if len(places) else 0.0
        places = places if len(places) else np.zeros(1, np.intp)  # no rank may go without
        head_start, residual = (labels[rows[places]] for labels in self._labels)
        shard = Shard(len(rows), torch.from_numpy(places)) if ranks > 1 else None
        inputs = gather(self._inputs, rows[places], padded_as=rows)
        return Batch(inputs, head_start, residual, torch.full((len(places),), weight), shard)

    def __iter__(self) -> Iterator[Batch]:
        random = self._shuffle() if self._shuffle else None
        rows = random.permutation(self._rows) if random else self._rows
        # Rows of like length share a batch, which spares the LSTM most padding.
        neighbourhood = np.arange(len(rows)) // (self._size * np.clip(len(self) // 4, *_BATCHES_SORTED_TOGETHER))
        rows = rows[np.lexsort((self._lengths[rows], neighbourhood))]
        for number in random.permutation(len(self)) if random else range(len(self)):
            yield self._own_part(rows[number * self._size : (number + 1) * self._size])


class VideoDataModule(lightning.LightningDataModule):
    """The order of an epoch follows from `seed` and its number alone, so a resumed run meets the same batches.

    It shares batches among ranks itself, so give the Trainer `use_distributed_sampler=False`. Every rank validates
    all rows, which leaves none padded or counted twice.
    """

    def __init__(
        self, inputs: Mapping[str, Sequences], labels: Labels, train: Rows, val: Rows, *, batch_size: int, seed: int
    ) -> None:
        super().__init__()
        self.inputs, self.labels, self.train_rows, self.val_rows = inputs, labels, train, val
        self.batch_size, self.seed = batch_size, seed

    def setup(self, stage: str) -> None:
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        rows = np.union1d(self.train_rows, self.val_rows)
        sizes = (len(rows) * each.index.shape[1] * each.tables[0][:1].nbytes for each in self.inputs.values())
        is_on_host = all(isinstance(each.tables[0], np.ndarray) for each in self.inputs.values())
        if device.type == "cuda" and is_on_host and 2 * sum(sizes) < _GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            self.inputs = {name: resident(each, rows, device) for name, each in self.inputs.items()}

    def _shuffler(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.trainer.current_epoch if self.trainer else 0])

    def train_dataloader(self) -> Batches:
        share = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return Batches(self.inputs, self.labels, self.train_rows, self.batch_size, self._shuffler, share)

    def val_dataloader(self) -> Batches:
        return Batches(self.inputs, self.labels, self.val_rows, self.batch_size)
