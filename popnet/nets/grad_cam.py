"""Grad-CAM: where in each frame the fused network finds evidence for and against popularity."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray

from popnet.encoders.sequences import Sequences
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.nets.network import Network


def grad_cam(
    network: Network, inputs: Mapping[str, Sequences], name: str, maps: NDArray[np.float32]
) -> NDArray[np.float32]:
    """`inputs` hold one video; `maps` are the backbone's for one of them, [frames, rows, columns, width].
    Returns [frames, rows, columns], in logits and before the ReLU.

    A frame's features are the mean of its map, so the gradient at the features gives Grad-CAM's channel weights,
    and nothing goes back through the backbone.
    """
    with torch.inference_mode(False), torch.enable_grad():
        items = gather(inputs, np.zeros(1, np.intp), device_of(network))
        features = items[name].vectors.float().requires_grad_()
        logit = network(items | {name: Items(features, items[name].present)}).logit
        (gradient,) = torch.autograd.grad(logit.sum(), [features])
    return np.einsum("frcw,fw->frc", maps, gradient[0].cpu().numpy() / (maps.shape[1] * maps.shape[2]))
