"""captum's integrated gradients over a headline's tokens."""

import numpy as np
import torch
from numpy.typing import NDArray

from popnet.errors import import_extra
from popnet.inputs.videos import Videos
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.predictor.predictor import Predictor


def integrated_gradients(predictor: Predictor, videos: Videos) -> NDArray[np.float32]:
    """[videos, tokens], for the neural term alone: n-grams and similar videos have no gradient."""
    captum, network = import_extra("captum.attr", "captum"), predictor.network

    def logit(vectors: torch.Tensor) -> torch.Tensor:
        steps = len(vectors) // len(videos)
        batch = {name: Items(*(torch.cat([part] * steps) for part in each)) for name, each in items.items()}
        return network(batch | {"headline": Items(vectors, batch["headline"].present)}).logit

    with torch.inference_mode(False), torch.backends.cudnn.flags(enabled=False):
        items = gather(videos.without(predictor.model.silenced).inputs, np.arange(len(videos)), device_of(network))
        credits = captum.IntegratedGradients(logit).attribute(items["headline"].vectors.float().requires_grad_())
    return credits.sum(dim=-1).detach().cpu().numpy() * predictor.model.unit * predictor.model.weights.fusion
