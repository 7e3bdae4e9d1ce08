"""Runs a network over any number of videos, a batch at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from popnet.features.sequences import Rows, Sequences
from popnet.nets.branches import Items
from popnet.nets.network import Network

_BATCH = 256


@dataclass(frozen=True)
class Logits:
    fused: NDArray[np.float64]  # [videos]
    branches: dict[str, NDArray[np.float64]]  # [videos] each


def gather(inputs: Mapping[str, Sequences], rows: Rows, device: torch.device | str = "cpu") -> dict[str, Items]:
    return {
        name: Items(*(torch.from_numpy(array).to(device) for array in sequences.take(rows)))
        for name, sequences in inputs.items()
    }


def device_of(network: Network) -> torch.device:
    return network.fusion.shares.device


def run_network(network: Network, inputs: Mapping[str, Sequences]) -> Logits:
    # Headlines of like length share a batch, which spares the LSTM most padding.
    order = np.argsort(inputs.get("headline", next(iter(inputs.values()))).lengths, kind="stable")
    logits = Logits(np.zeros(len(order)), {name: np.zeros(len(order)) for name in network.branches})
    with torch.no_grad():
        for first in range(0, len(order), _BATCH):
            rows = order[first : first + _BATCH]
            output = network.eval()(gather(inputs, rows, device_of(network)))
            logits.fused[rows] = output.logit.cpu().numpy()
            for name, branch in output.branches.items():
                logits.branches[name][rows] = branch.logit.cpu().numpy()
    return logits
