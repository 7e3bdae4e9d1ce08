"""Phrases as vectors in the space of CLIP's or SigLIP's pictures, from open_clip's weights."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from popnet.console import progress
from popnet.encoders.hub import BOTH_TOWERS_FILE, CLIP, TWO_TOWERS, from_hub
from popnet.encoders.subwords import open_tokenizer

_LAYERS, _HEAD_WIDTH, _BATCH = 12, 64, 16
_CLIP_TOKENS, _SIGLIP_TOKENS = 77, 64


class TextTower:
    """CLIP reads left to right, up to its closing mark. SigLIP reads 64 tokens both ways, padding included."""

    def __init__(self, backbone: str, revision: str) -> None:
        repository, self._is_clip = TWO_TOWERS[backbone], backbone == CLIP
        self._file: Any = safe_open(from_hub(repository, BOTH_TOWERS_FILE, revision), "pt")
        self._tokenizer = open_tokenizer(from_hub(repository, "tokenizer.json", revision).read_text(encoding="utf-8"))

    def _weight(self, name: str) -> Tensor:
        return self._file.get_tensor(name if self._is_clip else f"text.{name}").float()

    def _linear(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, self._weight(f"{name}weight"), self._weight(f"{name}bias"))

    def _norm(self, states: Tensor, name: str) -> Tensor:
        weight, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return functional.layer_norm(states, weight.shape, weight, bias, 1e-5 if self._is_clip else 1e-6)

    def _block(self, states: Tensor, name: str) -> Tensor:
        """states: [phrases, tokens, width]."""
        joined = self._linear(self._norm(states, f"{name}.ln_1"), f"{name}.attn.in_proj_")
        query, key, value = joined.unflatten(-1, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=self._is_clip)
        states = states + self._linear(attended.transpose(1, 2).flatten(2), f"{name}.attn.out_proj.")
        wide = self._linear(self._norm(states, f"{name}.ln_2"), f"{name}.mlp.c_fc.")
        wide = wide * torch.sigmoid(1.702 * wide) if self._is_clip else functional.gelu(wide, approximate="tanh")
        return states + self._linear(wide, f"{name}.mlp.c_proj.")

    def _ids(self, phrase: str) -> list[int]:
        if not self._is_clip:
            phrase = phrase.replace("_", " ").translate(str.maketrans("", "", string.punctuation))
        ids = [each for each in self._tokenizer.encode(" ".join(phrase.lower().split())).ids if each or self._is_clip]
        return [*ids[:-1][: (_CLIP_TOKENS if self._is_clip else _SIGLIP_TOKENS) - 1], ids[-1]]

    def _encode(self, ids: list[list[int]]) -> Tensor:
        length = max(map(len, ids)) if self._is_clip else _SIGLIP_TOKENS
        padded = torch.tensor([each + [0] * (length - len(each)) for each in ids])
        states = self._weight("token_embedding.weight")[padded] + self._weight("positional_embedding")[:length]
        for layer in range(_LAYERS):
            states = self._block(states, f"transformer.resblocks.{layer}")
        states = self._norm(states, "ln_final")
        if not self._is_clip:
            return self._linear(states[:, -1], "text_projection.")
        return states[range(len(ids)), [len(each) - 1 for each in ids]] @ self._weight("text_projection")

    @torch.no_grad()
    def vectors(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """[phrases, width], at unit length."""
        found = []
        with progress("Reading concepts", len(phrases), "concept") as bar:
            for first in range(0, len(phrases), _BATCH):
                found.append(self._encode([self._ids(phrase) for phrase in phrases[first : first + _BATCH]]))
                bar.update(len(found[-1]))
        return functional.normalize(torch.cat(found), dim=1).numpy()
