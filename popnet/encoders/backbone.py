"""The frozen picture encoder in PyTorch: the GPU path, and the source of the ONNX graphs."""

import math
from functools import cache
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from popnet.encoders.hub import from_hub
from popnet.encoders.jobs import SIDE
from popnet.errors import PopnetError


class Backbone(nn.Module):
    """A timm model without its head. A frame's features are the mean of its map."""

    mean: Tensor
    scale: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        config = model.pretrained_cfg
        # A whole row of pixels each: broadcasting three numbers costs ONNX Runtime a twentieth of the int8 network.
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]).repeat(SIDE, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(config["std"]).repeat(SIDE, 1)))

    def forward(self, pixels: Tensor) -> Tensor:
        """pixels: [frames, side, side, 3], bytes. Returns maps [frames, rows, columns, width]."""
        maps = self.model.forward_features(((pixels.to(self.mean.dtype) - self.mean) * self.scale).permute(0, 3, 1, 2))
        if maps.ndim == 3:  # a transformer's tokens
            patches = maps[:, getattr(self.model, "num_prefix_tokens", 0) :]
            return patches.unflatten(1, (math.isqrt(int(patches.shape[1])), -1))
        return maps if getattr(self.model, "output_fmt", None) == "NHWC" else maps.permute(0, 2, 3, 1)


def load_backbone(name: str, revision: str) -> Backbone:
    try:
        config: Any = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        hint = f" That architecture has {', '.join(known[:5])}." if known else ""
        raise PopnetError(f"The setting backbone.name is {name}, which is not a pretrained model of timm.{hint}")
    weights = str(from_hub(config.hf_hub_id or f"timm/{name}", "model.safetensors", revision))
    sized: dict[str, Any] = {"img_size": SIDE} if config.fixed_input_size else {}
    overlay = {"file": weights, "custom_load": False}
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0, **sized)
    return Backbone(model).eval().requires_grad_(False)


@cache
def _on_device(name: str, revision: str, device: str, dtype: torch.dtype) -> Backbone:
    return load_backbone(name, revision).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def run_backbone(name: str, revision: str, pixels: NDArray[np.uint8], device: str, *, half: bool) -> Tensor:
    """Maps [frames, rows, columns, width], left on the device."""
    backbone = _on_device(name, revision, device, torch.float16 if half else torch.float32)
    # TF32 would make the reference features differ from a CPU's.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return backbone(torch.tensor(pixels, device=device))
