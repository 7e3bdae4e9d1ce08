"""One input's network: a sequence of frozen vectors in; an embedding, attention and a logit out."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from popnet.nets.noise import Dropout, uniform
from popnet.nets.pooling import AttentionPool

_FEATURE_SCALE = 0.1  # thousands of features at unit scale would overfit within one epoch
_FEATURE_DROPOUT = 0.5
_ROWS_AT_ONCE = 512
_NARROWING_GAIN, _NARROWING_SCALE = 10, 0.3
_WORD_DROPOUT, _DIMENSION_DROPOUT = 0.15, 0.1


class Items(NamedTuple):
    vectors: Tensor  # [batch, length, width]
    present: Tensor  # [batch, length]; False on padding, and all along an absent input


class BranchOutput(NamedTuple):
    logit: Tensor  # [batch]; 0 where the input is absent
    embedding: Tensor  # [batch, width]; 0 where the input is absent
    attention: Tensor  # [batch, length]
    present: Tensor  # [batch]


def _drop(vectors: Tensor, draws: Tensor, chance: float) -> Tensor:
    """`draws` are uniform, and are shared along their axes of size 1."""
    return vectors * (draws >= chance).to(vectors.dtype)


class _HalfProduct(torch.autograd.Function):
    """Frozen vectors [rows, features] in 16 bits, times a weight [width, features].

    They are widened a piece at a time. A whole batch in 32 bits is so large that the system maps it anew at each step.
    """

    @staticmethod
    def forward(context: Any, vectors: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(vectors)
        return torch.cat([piece.float() @ weight.T for piece in vectors.split(_ROWS_AT_ONCE)]).float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        (vectors,) = context.saved_tensors
        total = gradient.new_zeros(gradient.shape[1], vectors.shape[1])
        for piece, own in zip(vectors.split(_ROWS_AT_ONCE), gradient.split(_ROWS_AT_ONCE), strict=True):
            total.addmm_(own.T, piece.float())
        return None, total


class FrameEncoder(nn.Module):
    """The first layer over each frame's backbone features."""

    centre: Tensor
    scale: Tensor

    def __init__(self, *, features: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.layer = nn.Linear(features, width)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(()))

    def standardise_to(self, sample: Tensor) -> None:
        """sample: [frames, features] of training rows."""
        self.centre = sample.mean(dim=0)
        self.scale = _FEATURE_SCALE / sample.std(dim=0, correction=0).mean().clamp(min=0.05)

    def forward(self, vectors: Tensor, present: Tensor | None = None) -> Tensor:
        """[..., features] to [..., width]."""
        # Centring, scaling and dropout are folded into the weights, which spares three passes over the batch.
        weight = self.layer.weight * self.scale
        if self.training:
            draws = torch.rand(1, weight.shape[1], device=weight.device)
            weight = _drop(weight, draws, _FEATURE_DROPOUT) / (1 - _FEATURE_DROPOUT)
        bias = self.layer.bias - weight @ self.centre
        if self.training and vectors.is_cpu and vectors.dtype == torch.float16 and not vectors.requires_grad:
            return (_HalfProduct.apply(vectors.flatten(0, -2), weight).unflatten(0, vectors.shape[:-1]) + bias).relu()
        return nn.functional.linear(vectors.float(), weight, bias).relu()


class RegionEncoder(FrameEncoder):
    """Adds what attention picks out among each frame's regions, whose features follow the whole frame's."""

    def __init__(self, *, features: int, width: int, regions: int, region_width: int) -> None:
        super().__init__(features=features - regions * region_width, width=width)
        self.shape = regions, region_width
        self.region, self.pool = FrameEncoder(features=region_width, width=width), AttentionPool(width)

    def _parted(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """[..., features] to the whole frames' [..., own features], and [frames, regions, region width]."""
        own = self.layer.in_features
        return vectors[..., :own], vectors[..., own:].reshape(-1, *self.shape)

    def standardise_to(self, sample: Tensor) -> None:
        whole, regions = self._parted(sample)
        super().standardise_to(whole)
        self.region.standardise_to(regions.flatten(0, 1))

    def forward(self, vectors: Tensor, present: Tensor | None = None) -> Tensor:
        whole, regions = self._parted(vectors)
        encoded, regions = super().forward(whole), self.region(regions)
        return encoded + self.pool(regions, torch.ones_like(regions[..., 0]).bool()).embedding.reshape_as(encoded)


class Narrowing(nn.Module):
    """A linear map to fewer features. Its weights are large and scaled down, so it learns more slowly than the LSTM."""

    def __init__(self, features: int, fewer: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(fewer, features), _NARROWING_GAIN))

    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.linear(vectors.float(), self.weight * _NARROWING_SCALE)


class WordEncoder(nn.Module):
    """A bidirectional LSTM, as two plain ones: packed sequences would lose the CPU's fused kernel."""

    def __init__(self, *, features: int, width: int, most_features: int | None = None) -> None:
        super().__init__()
        self.narrowing: nn.Module = nn.Identity()
        if most_features and features > most_features:
            self.narrowing, features, width = Narrowing(features, most_features), most_features, width // 2
        self.width = 2 * width
        self.forwards = nn.LSTM(features, width, batch_first=True)
        self.backwards = nn.LSTM(features, width, batch_first=True)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """[batch, tokens, features] to [batch, tokens, self.width]. Padding must come last."""
        vectors = self.narrowing(vectors).float()
        batch, length, features = vectors.shape
        if self.training:
            vectors = _drop(vectors, uniform((batch, 1, features), vectors.device), _DIMENSION_DROPOUT) / (
                1 - _DIMENSION_DROPOUT
            )
            vectors = _drop(vectors, uniform((batch, length, 1), vectors.device), _WORD_DROPOUT)
        # Reverses each headline's tokens and leaves its padding behind them. It is its own inverse.
        rows = torch.arange(batch, device=vectors.device).unsqueeze(1)
        mirrored = (present.sum(dim=1, keepdim=True) - 1 - torch.arange(length, device=vectors.device)) % length
        with torch.autocast("cpu", enabled=False):  # a CPU without AVX-512 has no LSTM in bf16
            backwards = self.backwards(vectors[rows, mirrored])[0][rows, mirrored]
            return torch.cat([self.forwards(vectors)[0], backwards], dim=-1)


class Branch(nn.Module):
    def __init__(self, *, encoder: FrameEncoder | WordEncoder, pool: nn.Module, dropout: float) -> None:
        super().__init__()
        self.encoder, self.pool = encoder, pool
        self.head = nn.Sequential(Dropout(dropout), nn.Linear(encoder.width, 1))

    def forward(self, items: Items) -> BranchOutput:
        embedding, attention = self.pool(self.encoder(*items), items.present)
        present = items.present.any(dim=1)
        return BranchOutput(self.head(embedding).squeeze(-1) * present, embedding, attention, present)


class TunedBranch(nn.Module):
    """A branch behind the pretrained encoder that feeds it."""

    def __init__(self, *, pretrained: nn.Module, branch: Branch) -> None:
        super().__init__()
        self.pretrained, self.branch = pretrained, branch

    def forward(self, items: Items) -> BranchOutput:
        return self.branch(Items(*self.pretrained(*items)))
