"""Sequences as the tensors that a network reads."""

from collections.abc import Mapping

import torch

from popnet.encoders.sequences import Rows, Sequences
from popnet.nets.branches import Items
from popnet.nets.network import Network


def gather(inputs: Mapping[str, Sequences], rows: Rows, device: torch.device | str = "cpu") -> dict[str, Items]:
    return {
        name: Items(*(torch.from_numpy(array).to(device) for array in sequences.take(rows)))
        for name, sequences in inputs.items()
    }


def device_of(network: Network) -> torch.device:
    return network.fusion.shares.device
