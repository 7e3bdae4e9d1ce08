"""The branches and their fusion."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from popnet.errors import PopnetError
from popnet.nets.branches import Branch, BranchOutput, FrameEncoder, Items, WordEncoder
from popnet.nets.pooling import AttentionPool
from popnet.settings import Settings


class Fusion(nn.Module):
    """A two-layer network over the joined embeddings, added to a weighted sum of the branches' logits.

    The network starts at zero. Alone it would trust most the branch that has overfitted most.
    """

    shares: Tensor  # [branches], set from held-out rows

    def __init__(self, *, widths: list[int], width: int, dropout: float, input_dropout: float) -> None:
        super().__init__()
        self.input_dropout = input_dropout
        last = nn.Linear(width, 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(sum(widths), width), nn.ReLU(), nn.Dropout(dropout), last
        )
        self.register_buffer("shares", torch.ones(len(widths)))

    def forward(self, logits: Tensor, embeddings: list[Tensor]) -> Tensor:
        """logits: [batch, branches]; embeddings: [batch, width] for each. Returns the logit [batch]."""
        if self.training and len(embeddings) > 1:
            kept = torch.rand_like(logits) >= self.input_dropout
            logits = logits * kept
            embeddings = [embedding * kept[:, [branch]] for branch, embedding in enumerate(embeddings)]
        return (logits * self.shares).sum(dim=1) + self.layers(torch.cat(embeddings, dim=1)).squeeze(-1)


class NetworkOutput(NamedTuple):
    logit: Tensor  # [batch]; 0 where every input is absent
    branches: dict[str, BranchOutput]


class Network(nn.Module):
    def __init__(self, *, branches: Mapping[str, Branch], fusion: Fusion) -> None:
        super().__init__()
        self.branches, self.fusion = nn.ModuleDict(branches), fusion

    def forward(self, inputs: Mapping[str, Items]) -> NetworkOutput:
        outputs = {name: branch(inputs[name]) for name, branch in self.branches.items()}
        logits, embeddings, _, present = zip(*outputs.values(), strict=True)
        logit = self.fusion(torch.stack(logits, dim=1), list(embeddings))
        return NetworkOutput(logit * torch.stack(present).any(dim=0), outputs)


def _frame_pool(config: Mapping[str, Any], width: int) -> nn.Module:
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate

    try:
        return instantiate(config, width=width)
    except InstantiationException as error:
        raise PopnetError(f"The pooling {config['_target_']} cannot be built: {error.__cause__}") from error


def build_network(features: Mapping[str, int], settings: Settings) -> Network:
    """`features` gives the width of each input's vectors: frames, thumbnail, headline."""
    model, branches = settings.model, {}
    for name, count in features.items():
        encoder = (WordEncoder if name == "headline" else FrameEncoder)(features=count, width=model.width)
        pool = _frame_pool(settings.pooling, encoder.width) if name == "frames" else AttentionPool(encoder.width)
        branches[name] = Branch(encoder=encoder, pool=pool, dropout=model.dropout)
    widths = [branch.encoder.width for branch in branches.values()]
    fusion = Fusion(widths=widths, width=model.width, dropout=model.dropout, input_dropout=model.input_dropout)
    return Network(branches=branches, fusion=fusion)
