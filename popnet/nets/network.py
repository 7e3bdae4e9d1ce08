"""The branches and their fusion."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from popnet.errors import PopnetError
from popnet.nets.branches import Branch, BranchOutput, Items
from popnet.nets.noise import Dropout, uniform
from popnet.settings import ModelSettings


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
        self.layers = nn.Sequential(Dropout(dropout), nn.Linear(sum(widths), width), nn.ReLU(), Dropout(dropout), last)
        self.register_buffer("shares", torch.ones(len(widths)))

    def forward(self, logits: Tensor, embeddings: list[Tensor]) -> Tensor:
        """logits: [batch, branches]; embeddings: [batch, width] for each. Returns the logit [batch]."""
        if self.training and len(embeddings) > 1:
            kept = uniform(logits.shape, logits.device) >= self.input_dropout
            logits = logits * kept
            embeddings = [embedding * kept[:, [branch]] for branch, embedding in enumerate(embeddings)]
        return (logits * self.shares).sum(dim=1) + self.layers(torch.cat(embeddings, dim=1)).squeeze(-1)


class NetworkOutput(NamedTuple):
    logit: Tensor  # [batch]; 0 where every input is absent
    branches: dict[str, BranchOutput]


class Network(nn.Module):
    """Reads a batch: `Items` for each input's name."""

    def __init__(self, *, branches: Mapping[str, Branch], fusion: Fusion) -> None:
        super().__init__()
        self.branches, self.fusion = nn.ModuleDict(branches), fusion

    def forward(self, inputs: Mapping[str, Items]) -> NetworkOutput:
        outputs = {name: branch(inputs[name]) for name, branch in self.branches.items()}
        logits, embeddings, _, present = zip(*outputs.values(), strict=True)
        logit = self.fusion(torch.stack(logits, dim=1), list(embeddings))
        return NetworkOutput(logit * torch.stack(present).any(dim=0), outputs)


def build_network(branches: Mapping[str, Branch], model: ModelSettings) -> Network:
    for name in filter(partial(hasattr, nn.ModuleDict()), branches):
        raise PopnetError(f"An input cannot be called {name}, a name that PyTorch's modules use. Rename its entry.")
    widths = [branch.encoder.width for branch in branches.values()]
    fusion = Fusion(widths=widths, width=model.width, dropout=model.dropout, input_dropout=model.input_dropout)
    return Network(branches=branches, fusion=fusion)
