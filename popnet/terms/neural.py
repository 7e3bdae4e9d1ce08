"""A trained network as an ONNX graph. Scoring through it spares the seconds that importing torch takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popnet.encoders.jobs import open_graph
from popnet.encoders.sequences import Rows, Sequences
from popnet.launch import own_cores
from popnet.terms.baseline import Floats

_BATCH = 256


@dataclass(frozen=True)
class Logits:
    fused: Floats  # [videos]
    branches: dict[str, Floats]  # [videos] each


@dataclass(frozen=True)
class Neural:
    graph: bytes
    weights: bytes  # the same network as safetensors, for explanations that need its gradients

    @cached_property
    def session(self) -> Any:
        return open_graph(self.graph, own_cores())

    def _run(self, outputs: list[str], inputs: Mapping[str, Sequences], rows: Rows) -> list[NDArray[np.float32]]:
        feeds: dict[str, Any] = {}
        for name, sequences in inputs.items():
            feeds[f"{name}.vectors"], feeds[f"{name}.present"] = sequences.take(rows)
        return self.session.run(outputs, feeds)

    def __call__(self, inputs: Mapping[str, Sequences]) -> Logits:
        # Headlines of like length share a batch, which spares the LSTM most padding.
        order = np.argsort(inputs.get("headline", next(iter(inputs.values()))).lengths, kind="stable")
        outputs = ["logit", *(f"{name}.logit" for name in inputs)]
        logits = np.zeros((len(outputs), len(order)))
        for first in range(0, len(order), _BATCH):
            rows = order[first : first + _BATCH]
            logits[:, rows] = self._run(outputs, inputs, rows)
        return Logits(logits[0], dict(zip(inputs, logits[1:], strict=True)))

    def attention(self, inputs: Mapping[str, Sequences], name: str) -> NDArray[np.float32]:
        """[videos, length], of one input."""
        return self._run([f"{name}.attention"], inputs, np.arange(len(inputs[name].lengths)))[0]
