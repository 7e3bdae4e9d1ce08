"""Word vectors in context, from a BERT checkpoint run by PyTorch's own transformer layers.

The transformers library would pin an old tokenizers, which loads this vocabulary several times more slowly.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, load_file
from torch import Tensor, nn

from popnet.console import progress
from popnet.devices import enough_memory
from popnet.encoders.sequences import Rows, Sequences

_BATCH = 128
_REMEDY = "Free it, or use trainer=cpu."
_LAYER_NAMES = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


def _layer(config: Mapping[str, int], weights: Mapping[str, Tensor], number: int) -> nn.Module:
    sizes = config["hidden_size"], config["num_attention_heads"], config["intermediate_size"]
    layer = nn.TransformerEncoderLayer(
        *sizes, dropout=0.0, activation="gelu", layer_norm_eps=config["layer_norm_eps"], batch_first=True
    )
    state, prefix = dict[str, Tensor](), f"encoder.layer.{number}"
    for kind in ("weight", "bias"):
        state |= {f"{ours}.{kind}": weights[f"{prefix}.{theirs}.{kind}"] for ours, theirs in _LAYER_NAMES.items()}
        projections = [weights[f"{prefix}.attention.self.{part}.{kind}"] for part in ("query", "key", "value")]
        state[f"self_attn.in_proj_{kind}"] = torch.cat(projections)
    layer.load_state_dict(state)
    return layer


class Context:
    def __init__(self, folder: Path, device: str | None = None, tuned: bytes | None = None) -> None:
        """`folder` holds the checkpoint's config.json and model.safetensors. `tuned` replaces some of `layers`."""
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        weights = {name.removeprefix("bert."): value for name, value in load_file(folder / "model.safetensors").items()}
        self._device, self._epsilon = device or "cpu", config["layer_norm_eps"]
        self.weights = {
            name.removeprefix("embeddings."): value
            for name, value in weights.items()
            if not name.startswith("encoder.")
        }
        with torch.random.fork_rng([]):
            layers = {str(number): _layer(config, weights, number) for number in range(config["num_hidden_layers"])}
        self.layers = nn.ModuleDict(layers).eval()
        if tuned:
            self.layers.load_state_dict(self.layers.state_dict() | load(tuned))
        with enough_memory(_REMEDY):
            self.layers.to(self._device)
        self.width: int = config["hidden_size"]

    @torch.no_grad()
    def _states(self, ids: Tensor, last_layers: int) -> Tensor:
        """ids: [batch, tokens], without padding. Returns [batch, tokens, width]."""
        tables = self.weights
        states = tables["word_embeddings.weight"][ids] + tables["position_embeddings.weight"][: ids.shape[1]]
        states = states + tables["token_type_embeddings.weight"][0]
        states = nn.functional.layer_norm(
            states, [self.width], tables["LayerNorm.weight"], tables["LayerNorm.bias"], self._epsilon
        )
        with enough_memory(_REMEDY):
            states = states.to(self._device)
            for layer in list(self.layers.values())[: -last_layers or None]:
                states = layer(states)
        return states

    def _batches(self, ids: list[list[int]], marks: tuple[int, int], last_layers: int) -> Iterator[tuple[Rows, Tensor]]:
        """Of one length each: their rows, and states [rows, 1 + tokens + 1, width] before the `last_layers`."""
        lengths = np.array([len(row) for row in ids])
        with progress("Reading headlines", len(ids), "headline") as bar:
            for length in np.unique(lengths[lengths > 0]):
                alike = np.flatnonzero(lengths == length)
                for rows in np.array_split(alike, 1 + len(alike) // _BATCH):
                    yield (
                        rows,
                        self._states(torch.tensor([[marks[0], *ids[row], marks[1]] for row in rows]), last_layers),
                    )
                    bar.update(len(rows))

    def states(self, ids: list[list[int]], marks: tuple[int, int]) -> Iterator[tuple[Rows, Tensor]]:
        """Batches of one length: their rows, and states [rows, tokens, width]. `marks` open and close a text."""
        return ((rows, states[:, 1:-1]) for rows, states in self._batches(ids, marks, 0))

    def _sequences(self, count: int, batches: Iterator[tuple[Rows, Tensor]]) -> Sequences:
        vectors = [np.zeros((0, self.width), np.float16)] * count
        for rows, states in batches:
            for row, each in zip(rows, states.half().cpu().numpy(), strict=True):
                vectors[row] = each
        return Sequences.of(vectors)

    def states_before(self, ids: list[list[int]], marks: tuple[int, int], last_layers: int) -> Sequences:
        return self._sequences(len(ids), self._batches(ids, marks, last_layers))

    def encode(self, ids: list[list[int]], marks: tuple[int, int]) -> Sequences:
        """A vector for each token, at the length that `word_files` gives fixed ones."""
        batches = ((rows, nn.functional.rms_norm(states, [self.width])) for rows, states in self.states(ids, marks))
        return self._sequences(len(ids), batches)
