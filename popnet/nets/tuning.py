"""Pretrained encoders whose last blocks can learn. Each maps what it reads, and its mask, to vectors and theirs."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from popnet.console import progress
from popnet.encoders import jobs
from popnet.encoders.backbone import Backbone
from popnet.encoders.contextual import Context
from popnet.encoders.extraction import decoded
from popnet.encoders.folders import require_space
from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError, PopnetError
from popnet.media.scaling import Preprocessing
from popnet.media.workers import Workers
from popnet.nets.noise import uniform
from popnet.settings import FinetuneSettings

_LEAST_CROP, _LIGHT_CHANGE = 0.8, 0.15  # of a side; of brightness and contrast. No mirroring: pictures hold text
_PIXELS = jobs.SIDE * jobs.SIDE * 3


def changed_weights(module: nn.Module) -> bytes:
    learned = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
    return safetensors.torch.save({name: weight.detach().cpu().contiguous() for name, weight in learned.items()})


def stored_pixels(
    paths: Sequence[str | None], times: jobs.Times, how: Preprocessing, workers: Workers, scratch: Path
) -> Sequences:
    """Each row's frames as flat vectors of bytes, in a file of `scratch` that goes when they do."""
    files, length = {path: path for path in paths if path}, len(times or [0])
    require_space(scratch, len(files) * length * _PIXELS, "Free some space, or choose another --out.")
    with tempfile.TemporaryFile(dir=scratch) as file:
        table = np.memmap(file, np.uint8, "w+", shape=(len(files) * length + 1, _PIXELS))
    places = dict[str | None, tuple[int, int]]()  # where its frames start, and how many it has
    with progress("Decoding for fine-tuning", len(files), "file") as bar:
        for number, (path, pixels) in enumerate(decoded(workers, times, files, how)):
            if isinstance(pixels, MediaError):
                raise PopnetError(f"{path} was read before, but now {pixels}. Repeat the command.")
            table[number * length :][: len(pixels)] = pixels.reshape(len(pixels), -1)
            places[path] = number * length, len(pixels)
            bar.update()
    starts, lengths = np.array([places.get(path, (0, 0)) for path in paths], np.intp).T
    index = (starts[:, None] + np.arange(length)).astype(np.int32)
    return Sequences([np.asarray(table)], np.zeros_like(starts), index, lengths)


def _augmented(pixels: Tensor) -> Tensor:
    """pixels: [videos, frames, side, side, 3]. A video's frames get one random crop, brightness and contrast."""
    videos, frames = pixels.shape[:2]
    draws = uniform((videos, 5), pixels.device).repeat_interleave(frames, dim=0)
    side, shift, light = 1 - (1 - _LEAST_CROP) * draws[:, :1], 2 * draws[:, 1:3] - 1, 2 * draws[:, 3:] - 1
    crops = torch.cat([torch.diag_embed(side.expand(-1, 2)), ((1 - side) * shift).unsqueeze(-1)], dim=-1)
    planes = pixels.flatten(0, 1).permute(0, 3, 1, 2).float()
    with torch.autocast(pixels.device.type, enabled=False):  # 16 bits cannot address single pixels
        grid = functional.affine_grid(crops, list(planes.shape), align_corners=False)
        planes = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    brightness, contrast = (1 + _LIGHT_CHANGE * light).T[..., None, None, None]
    grey = planes.mean(dim=(1, 2, 3), keepdim=True)
    return (
        ((planes - grey) * contrast + grey * brightness)
        .clamp(0, 255)
        .permute(0, 2, 3, 1)
        .unflatten(0, (videos, frames))
    )


def _used_blocks(backbone: Backbone) -> list[list[Tensor]]:
    """timm's groups of weights, from first to last, without those of a head, which the maps never pass through."""
    backbone.requires_grad_()
    backbone(torch.zeros(1, jobs.SIDE, jobs.SIDE, 3)).sum().backward()
    groups = timm.models.group_parameters(
        backbone.model, backbone.model.group_matcher(coarse=False), return_values=True
    )
    used = [[weight for weight in weights if weight.grad is not None] for _, weights in sorted(groups.items())]
    backbone.requires_grad_(False).zero_grad()
    return used


class TunedBackbone(nn.Module):
    def __init__(self, backbone: Backbone, settings: FinetuneSettings) -> None:
        super().__init__()
        self.backbone, self._augments = backbone, settings.augment
        blocks = 0
        for weights in reversed(_used_blocks(backbone)):
            if blocks < settings.blocks:
                for weight in weights:
                    weight.requires_grad_()
            blocks += any(weight.ndim > 1 for weight in weights)  # a last norm is no block

    def train(self, mode: bool = True) -> "TunedBackbone":
        """The backbone keeps its pretrained statistics: those of a small batch would undo them."""
        self.training = mode
        return self

    def forward(self, pixels: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """pixels: [batch, frames, side × side × 3]. Returns features [batch, frames, width]."""
        pixels = pixels.unflatten(-1, (jobs.SIDE, jobs.SIDE, 3))
        if self.training and self._augments:
            pixels = _augmented(pixels)
        return self.backbone(pixels.flatten(0, 1)).mean(dim=(1, 2)).unflatten(0, present.shape), present


class TunedLayers(nn.Module):
    """A text encoder's last layers. The branch that follows drops words, which is their augmentation."""

    def __init__(self, context: Context, blocks: int) -> None:
        super().__init__()
        last = {number: copy.deepcopy(layer) for number, layer in list(context.bert.layers.items())[-blocks:]}
        self.layers = nn.ModuleDict(last).cpu().requires_grad_()

    def forward(self, states: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """states: [batch, 1 + tokens + 1, width], with the marks that open and close a text. Returns the tokens'."""
        states = states.float()
        for layer in self.layers.values():
            states = layer(states, src_key_padding_mask=~present)
        return functional.rms_norm(states[:, 1:-1], states.shape[-1:]), present[:, 2:]
