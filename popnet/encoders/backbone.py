"""The picture encoder in PyTorch: the GPU path, and the source of the ONNX graphs."""

import math
import threading
from contextlib import suppress
from typing import Any

import numpy as np
import safetensors.torch
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from popnet.devices import enough_memory, own_random_numbers
from popnet.encoders.hub import BOTH_TOWERS_FILE, TWO_TOWERS, from_hub
from popnet.encoders.jobs import REGION_WIDTH, SIDE
from popnet.encoders.towers import attention_pool_patches, class_token_patches
from popnet.errors import PopnetError
from popnet.settings import BackboneSettings

_CUDNN_SWITCH = threading.Lock()
_USE_THE_CPU = "Free it, or hide it with CUDA_VISIBLE_DEVICES= to use the CPU."


class Backbone(nn.Module):
    """A timm model without its classifier. A frame's features are the mean of its map."""

    mean: Tensor
    scale: Tensor

    def __init__(self, model: Any, *, is_tower: bool = False, regions: int = 0) -> None:
        """With `regions`, the features go on with those of so many regions a side: see `with_regions`."""
        super().__init__()
        self.model, self.is_tower, self.regions = model, is_tower, regions
        config = model.pretrained_cfg
        self.interpolation: str = config["interpolation"]
        # A whole row of pixels each: broadcasting three numbers costs ONNX Runtime a twentieth of the int8 network.
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]).repeat(SIDE, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(config["std"]).repeat(SIDE, 1)))

    def _maps(self, planes: Tensor) -> Tensor:
        if self.is_tower:
            patches = (attention_pool_patches if self.model.attn_pool else class_token_patches)(self.model, planes)
        elif (maps := self.model.forward_features(planes)).ndim == 3:  # a transformer's tokens
            patches = maps[:, getattr(self.model, "num_prefix_tokens", 0) :]
        else:
            return maps if getattr(self.model, "output_fmt", None) == "NHWC" else maps.permute(0, 2, 3, 1)
        return patches.unflatten(1, (math.isqrt(int(patches.shape[1])), -1))

    def forward(self, pixels: Tensor) -> Tensor:
        """pixels: [frames, side, side, 3], bytes. Returns maps [frames, rows, columns, width]."""
        maps = self._maps(((pixels.to(self.mean.dtype) - self.mean) * self.scale).permute(0, 3, 1, 2))
        return with_regions(maps, self.regions) if self.regions else maps


def with_regions(maps: Tensor, count: int) -> Tensor:
    """[frames, rows, columns, width] to [frames, rows, columns, width + count² × REGION_WIDTH].

    The mean of the new channels is each region's mean, with the old channels summed in groups so that it is small.
    """
    rows, columns, width = map(int, maps.shape[1:])
    groups = -(-width // REGION_WIDTH)
    padded = nn.functional.pad(maps, (0, groups * REGION_WIDTH - width))
    folded = padded.reshape(-1, rows, columns, groups, REGION_WIDTH).sum(dim=3, keepdim=True) * groups**-0.5
    # Each cell's share in each region, by the area that they have in common; [cells, regions] along one side.
    down, across = (
        cells * np.eye(cells).repeat(count, axis=1).reshape(cells, count, cells).mean(axis=2)
        for cells in (rows, columns)
    )
    shares = torch.tensor(np.einsum("ri,cj->rcij", down, across).reshape(rows, columns, -1, 1)).to(maps)
    return torch.cat([maps, (shares * folded).flatten(3)], dim=-1)


def _config(name: str) -> Any:
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        known = timm.list_pretrained(f"{name.partition('.')[0]}.*")
        hint = f" That architecture has {', '.join(known[:5])}." if known else ""
        raise PopnetError(f"The setting backbone.name is {name}, which is not a pretrained model of timm.{hint}")
    return config


def weights_of(name: str) -> tuple[str, str]:
    """The repository and the file."""
    if name in TWO_TOWERS:
        return TWO_TOWERS[name], BOTH_TOWERS_FILE
    return _config(name).hf_hub_id or f"timm/{name}", "model.safetensors"


def load_backbone(settings: BackboneSettings, tuned: bytes | None = None, regions: int = 0) -> Backbone:
    """`settings` are resolved. `tuned` holds weights that replace the pretrained ones."""
    name, is_tower = str(settings.name), settings.name in TWO_TOWERS
    options: dict[str, Any] = {"img_size": SIDE} if _config(name).fixed_input_size else {}
    if not is_tower:  # whose head leads into the space that it shares with text
        options["num_classes"] = 0
    if settings.pretrained:
        weights = from_hub(*weights_of(name), str(settings.revision))
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    with own_random_numbers():
        backbone = Backbone(timm.create_model(name, settings.pretrained, **options), is_tower=is_tower, regions=regions)
    if tuned:
        backbone.load_state_dict(backbone.state_dict() | safetensors.torch.load(tuned))
    return backbone.eval().requires_grad_(False)


class OnDevice:
    """Runs a backbone on a GPU, in batches as large as its memory allows."""

    def __init__(self, backbone: Backbone, device: str, *, half: bool) -> None:
        with enough_memory(_USE_THE_CPU):
            self._backbone = backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._half, self.interpolation = torch.device(device), half, backbone.interpolation

    def __call__(self, pixels: NDArray[np.uint8], *, pooled: bool) -> NDArray[np.float32]:
        """pixels: [frames, side, side, 3]. Returns maps [frames, rows, columns, width], or their means."""
        if len(pixels) == 1:
            with enough_memory(_USE_THE_CPU):
                return self._run(pixels, pooled)
        with suppress(torch.OutOfMemoryError):
            return self._run(pixels, pooled)
        return np.concatenate([self(half, pooled=pooled) for half in np.array_split(pixels, 2)])

    @torch.no_grad()
    def _run(self, pixels: NDArray[np.uint8], pooled: bool) -> NDArray[np.float32]:
        frames = torch.tensor(pixels, device=self._device)
        with torch.autocast(self._device.type, torch.float16):
            maps = self._backbone(frames) if self._half else None
        if maps is None or not maps.isfinite().all():  # some backbones overflow 16 bits
            # TF32 would make the reference features differ from a CPU's. The switch is the whole process's.
            with _CUDNN_SWITCH, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                maps = self._backbone(frames)
        return (maps.float().mean(dim=(1, 2)) if pooled else maps.float()).cpu().numpy()
