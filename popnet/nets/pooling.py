"""From a sequence to one vector."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from popnet.settings import instantiate


class Pooled(NamedTuple):
    embedding: Tensor  # [batch, width]
    attention: Tensor  # [batch, length]; sums to 1 over the present items, and is 0 where there are none


def masked_softmax(scores: Tensor, present: Tensor) -> Tensor:
    """Both are [batch, length]. A finite fill keeps a row without items from becoming NaN."""
    return scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(dim=-1) * present


class AttentionPool(nn.Module):
    """Averages a sequence with learned weights. Frames and words both use it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False))

    def forward(self, items: Tensor, present: Tensor) -> Pooled:
        """items: [batch, length, width]; present: [batch, length], False on padding."""
        attention = masked_softmax(self.score(items).squeeze(-1), present)
        return Pooled((attention.unsqueeze(-1) * items).sum(dim=1), attention)


class MeanPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, items: Tensor, present: Tensor) -> Pooled:
        attention = present / present.sum(dim=1, keepdim=True).clamp(min=1)
        return Pooled((attention.unsqueeze(-1) * items).sum(dim=1), attention)


class LstmPool(nn.Module):
    """Popularity-LRCN: an LSTM reads the frames in order, and its states are averaged. Its attention is even."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.mean = nn.LSTM(width, width, batch_first=True), MeanPool(width)

    def forward(self, items: Tensor, present: Tensor) -> Pooled:
        return self.mean(self.lstm(items)[0], present)


def build_pool(entry: Mapping[str, Any], width: int) -> nn.Module:
    """`regions` is for the encoder before it."""
    return instantiate("pooling", {key: value for key, value in entry.items() if key != "regions"}, width=width)
