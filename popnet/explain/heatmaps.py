"""Grad-CAM: where in each frame the fused network finds evidence for and against popularity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from popnet.explain.grids import Maps, enlarge
from popnet.features.sequences import Sequences
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.nets.network import Network

_PEAK_GRID = 112


@dataclass(frozen=True)
class Evidence:
    """One input of one video."""

    attention: Maps  # [frames]
    cam: Maps  # [frames, rows, columns], signed: Grad-CAM before its ReLU

    def heat(self, sign: int = 1) -> Maps:
        """[frames, rows, columns] from 0 to 1, for (+1) or against (-1).

        Each map is normalised and then scaled by attention, since the gradient holds attention once already.
        Only what exceeds the frame's median is kept, so a frame without a focus stays clear and is never all red.
        """
        cam = np.maximum(sign * self.cam, 0)
        focus = np.maximum(cam - np.median(cam, axis=(1, 2), keepdims=True), 0)
        scale = np.abs(self.cam).max(axis=(1, 2)) * self.attention.max()
        return focus * np.divide(self.attention, scale, out=np.zeros_like(scale), where=scale > 1e-30)[:, None, None]

    def peak(self, frame: int) -> tuple[float, float]:
        """(x, y) of the strongest evidence, in fractions of the picture. The centre where the map is flat."""
        if not np.ptp(self.cam[frame]):
            return 0.5, 0.5
        row, column = divmod(int(enlarge(self.cam[frame], _PEAK_GRID, _PEAK_GRID).argmax()), _PEAK_GRID)
        return round((column + 0.5) / _PEAK_GRID, 3), round((row + 0.5) / _PEAK_GRID, 3)


def grad_cam(
    network: Network, inputs: Mapping[str, Sequences], maps: Mapping[str, Maps], branch: str | None = None
) -> dict[str, Evidence]:
    """`inputs` hold one video; `maps` are the backbone's, [frames, rows, columns, width], for its picture inputs.
    The fused logit is explained, or else that of one `branch`.

    A frame's features are the mean of its map, so the gradient at the features gives Grad-CAM's channel weights,
    and nothing goes back through the backbone.
    """
    with torch.inference_mode(False), torch.enable_grad():
        items = gather(inputs, np.zeros(1, np.intp), device_of(network))
        features = {name: items[name].vectors.float().requires_grad_() for name in maps}
        with torch.backends.cudnn.flags(enabled=False):  # cuDNN refuses an LSTM's backward pass in eval mode
            output = network.eval()(items | {name: Items(features[name], items[name].present) for name in maps})
            gradients = torch.autograd.grad(
                (output.branches[branch] if branch else output).logit.sum(), list(features.values())
            )
    evidence = {}
    for (name, grids), gradient in zip(maps.items(), gradients, strict=True):
        weights = gradient[0].cpu().numpy() / (grids.shape[1] * grids.shape[2])
        attention = output.branches[name].attention[0].detach().cpu().numpy()
        evidence[name] = Evidence(attention, np.einsum("frcw,fw->frc", grids, weights))
    return evidence
