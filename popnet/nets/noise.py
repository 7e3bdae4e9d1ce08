"""Random numbers for a batch that ranks share. Each draws for the whole batch and keeps its own rows, so the number of
ranks does not change what any video meets."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Shard(NamedTuple):
    size: int  # of the whole batch
    rows: Tensor  # this rank's places in it


_shard = ContextVar[Shard | None]("shard", default=None)


@contextmanager
def sharing(shard: Shard | None) -> Iterator[None]:
    token = _shard.set(shard)
    try:
        yield
    finally:
        _shard.reset(token)


def uniform(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """shape: [batch, ...]."""
    if shard := _shard.get():
        return torch.rand((shard.size, *shape[1:]), device=device)[shard.rows]
    return torch.rand(shape, device=device)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        """input: [batch, ...]."""
        if self.training and (shard := _shard.get()):
            return input * super().forward(input.new_ones((shard.size, *input.shape[1:])))[shard.rows]
        return super().forward(input)
