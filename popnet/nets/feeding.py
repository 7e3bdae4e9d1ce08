"""Sequences as the tensors that a network reads."""

from collections.abc import Mapping

import torch

from popnet.encoders.sequences import Rows, Sequences
from popnet.nets.branches import Branch, FrameEncoder, Items
from popnet.nets.network import Network

_STANDARDISING_VIDEOS = 1000


def gather(
    inputs: Mapping[str, Sequences], rows: Rows, device: torch.device | str | None = None, padded_as: Rows | None = None
) -> dict[str, Items]:
    """Without a `device`, vectors stay where they are held. `padded_as` are rows whose length the batch takes."""
    batch = {}
    for name, sequences in inputs.items():
        vectors, present = sequences.take(rows, 0 if padded_as is None else int(sequences.lengths[padded_as].max()))
        vectors = torch.as_tensor(vectors, device=device)
        batch[name] = Items(vectors, torch.as_tensor(present, device=vectors.device))
    return batch


def standardise(branch: Branch, sequences: Sequences, train: Rows) -> None:
    """Scales a new branch to its training rows."""
    rows = train[sequences.lengths[train] > 0]
    if not len(rows):  # a small fold may lack a rare input, and must then ignore it
        for parameter in branch.head.parameters():
            torch.nn.init.zeros_(parameter)
    elif isinstance(branch.encoder, FrameEncoder):
        vectors, present = sequences.take(rows[:: 1 + len(rows) // _STANDARDISING_VIDEOS])
        branch.encoder.standardise_to(torch.as_tensor(vectors[present]).float().cpu())


def device_of(network: Network) -> torch.device:
    return network.fusion.shares.device
