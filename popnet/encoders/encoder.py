"""Chooses how the backbone runs on this machine, and runs it."""

import ctypes
import json
import sys
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from popnet.console import note
from popnet.encoders import jobs
from popnet.encoders.folders import prepared
from popnet.launch import own_cores
from popnet.settings import BackboneSettings

if TYPE_CHECKING:
    from torch import Tensor


@cache
def has_gpu() -> bool:
    """Looks for CUDA's driver first, which spares machines without one the import of torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _prepare(backbone: BackboneSettings, folder: Path) -> None:
    note(f"Preparing {backbone.name} for this machine. This happens once.")
    from popnet.encoders.graphs import prepare_graphs

    prepare_graphs(backbone.name, backbone.revision, folder)


class Encoder:
    """The backbone: through ONNX Runtime on a CPU, where it has a `graph`, or through PyTorch on a GPU."""

    device = "cuda"

    def __init__(self, backbone: BackboneSettings, precision: str) -> None:
        self.backbone = backbone
        self.graph: Path | None = None
        if precision != "int8" and has_gpu():
            self.precision = precision.replace("auto", "fp16")
            return
        folder = prepared(f"{backbone.name}-{backbone.revision[:12]}-1", partial(_prepare, backbone))
        check = json.loads((folder / "check.json").read_text(encoding="utf-8"))
        self.precision = precision.replace("auto", "int8" if check["use_int8"] else "fp32")
        self.graph, self.width = folder / f"{self.precision}.onnx", check["width"]
        if precision == "auto" and not check["use_int8"]:
            note(f"Using fp32: here int8 has cosine {check['cosine']:.3f} to it, at {check['speedup']:.1f}× its speed.")

    @cached_property
    def width(self) -> int:
        return self.maps(np.zeros((1, jobs.SIDE, jobs.SIDE, 3), np.uint8)).shape[-1]

    def maps(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """pixels: [frames, side, side, 3]. Returns [frames, rows, columns, width]."""
        if self.graph:
            return jobs.run_graph(self.graph, pixels, own_cores())
        return self._on_gpu(pixels).float().cpu().numpy()

    def features(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        """[frames, width]. On a GPU the maps are pooled there, since they are 49 times as large."""
        if self.graph:
            return jobs.pool(self.maps(pixels))
        return self._on_gpu(pixels).float().mean(dim=(1, 2)).half().cpu().numpy()

    def _on_gpu(self, pixels: NDArray[np.uint8]) -> "Tensor":
        from popnet.encoders.backbone import run_backbone

        return run_backbone(
            self.backbone.name, self.backbone.revision, pixels, self.device, half=self.precision == "fp16"
        )
