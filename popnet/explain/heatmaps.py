"""Grad-CAM: where in each frame the fused network finds evidence for and against popularity."""

from collections.abc import Mapping

import numpy as np
import torch

from popnet.encoders.sequences import Sequences
from popnet.explain.grids import Evidence, Maps
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.nets.network import Network


def grad_cam(network: Network, inputs: Mapping[str, Sequences], maps: Mapping[str, Maps]) -> dict[str, Evidence]:
    """`inputs` hold one video; `maps` are the backbone's, [frames, rows, columns, width], for its picture inputs.

    A frame's features are the mean of its map, so the gradient at the features gives Grad-CAM's channel weights,
    and nothing goes back through the backbone.
    """
    with torch.inference_mode(False), torch.enable_grad():
        items = gather(inputs, np.zeros(1, np.intp), device_of(network))
        features = {name: items[name].vectors.float().requires_grad_() for name in maps}
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN refuses an LSTM's backward pass in eval mode
            output = network.eval()(items | {name: Items(features[name], items[name].present) for name in maps})
            gradients = torch.autograd.grad(output.logit.sum(), list(features.values()))
    evidence = {}
    for (name, grids), gradient in zip(maps.items(), gradients, strict=True):
        weights = gradient[0].cpu().numpy() / (grids.shape[1] * grids.shape[2])
        attention = output.branches[name].attention[0].detach().cpu().numpy()
        evidence[name] = Evidence(attention, np.einsum("frcw,fw->frc", grids, weights))
    return evidence
