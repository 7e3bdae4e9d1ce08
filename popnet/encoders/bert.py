"""A BERT checkpoint, in PyTorch's own transformer layers.

The transformers library would pin an old tokenizers, which loads this vocabulary several times more slowly.
"""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load, load_file
from torch import Tensor, nn

from popnet.devices import enough_memory, own_random_numbers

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


class Bert(nn.Module):
    """All but the table of word vectors, which is looked up outside."""

    positions: Tensor

    def __init__(self, folder: Path, tuned: bytes | None = None) -> None:
        """`folder` holds the checkpoint's config.json and model.safetensors. `tuned` replaces some of `layers`."""
        super().__init__()
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        weights = {name.removeprefix("bert."): value for name, value in load_file(folder / "model.safetensors").items()}
        kinds, places = (weights[f"embeddings.{name}_embeddings.weight"] for name in ("token_type", "position"))
        self.register_buffer("positions", (places + kinds[0]).float())
        self.norm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])
        self.norm.load_state_dict({kind: weights[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")})
        with own_random_numbers():
            layers = {str(number): _layer(config, weights, number) for number in range(config["num_hidden_layers"])}
        self.layers = nn.ModuleDict(layers)
        if tuned:
            self.layers.load_state_dict(self.layers.state_dict() | load(tuned))
        self.eval().requires_grad_(False)

    def forward(self, words: Tensor) -> Tensor:
        """words: [batch, tokens, width], without padding. The states have that shape too."""
        return self._before(words, 0)

    def _before(self, words: Tensor, last_layers: int) -> Tensor:
        states = self.norm(words + self.positions[: words.shape[1]])
        for layer in list(self.layers.values())[: -last_layers or None]:
            states = _through(layer, states)
        return states

    @torch.no_grad()
    def states(self, words: NDArray[np.float32], last_layers: int = 0) -> NDArray[np.float32]:
        with enough_memory(_REMEDY):
            return self._before(torch.tensor(words, device=self.positions.device), last_layers).cpu().numpy()

    def export(self, path: Path) -> None:
        names: Any = {"input_names": ["words"], "dynamic_axes": {"words": {0: "texts", 1: "tokens"}}}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self, (self.positions[None, :3].repeat(2, 1, 1),), path, dynamo=False, **names)


def _through(layer: Any, states: Tensor) -> Tensor:
    """The layer's own forward pass would fix the number of tokens in an exported graph."""
    attention = layer.self_attn
    joined = nn.functional.linear(states, attention.in_proj_weight, attention.in_proj_bias)
    heads = joined.reshape(states.shape[0], -1, 3, attention.num_heads, attention.head_dim).permute(2, 0, 3, 1, 4)
    attended = nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2]).transpose(1, 2).flatten(2)
    states = layer.norm1(states + attention.out_proj(attended))
    return layer.norm2(states + layer.linear2(nn.functional.gelu(layer.linear1(states))))


def on_device(bert: Bert, device: str) -> Bert:
    with enough_memory(_REMEDY):
        return bert.to(device)
