"""captum's integrated gradients over a headline's tokens."""

import numpy as np
import torch
from numpy.typing import NDArray

from popnet.errors import import_extra
from popnet.inputs.videos import Videos
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.terms.neural import NeuralTerm


def integrated_gradients(neural: NeuralTerm, videos: Videos, name: str) -> NDArray[np.float32]:
    """[videos, tokens], for the neural term alone: n-grams and similar videos have no gradient."""
    captum, network = import_extra("captum.attr", "captum"), neural.network

    def logit(vectors: torch.Tensor) -> torch.Tensor:
        steps = len(vectors) // len(videos)
        batch = {key: Items(*(torch.cat([part] * steps) for part in each)) for key, each in items.items()}
        return network(batch | {name: Items(vectors, batch[name].present)}).logit

    with torch.inference_mode(False):
        items = gather(videos.without(neural.silenced).inputs, np.arange(len(videos)), device_of(network))
        credits = captum.IntegratedGradients(logit).attribute(items[name].vectors.float().requires_grad_())
    return credits.sum(dim=-1).detach().cpu().numpy() * neural.unit
