"""Chooses how a backbone runs on this machine, and runs it."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from popnet.console import note
from popnet.encoders import jobs
from popnet.encoders.folders import prepared
from popnet.encoders.hub import PINNED, commit_of, is_commit
from popnet.launch import own_cores
from popnet.settings import BackboneSettings

if TYPE_CHECKING:
    from popnet.encoders.backbone import OnDevice


def resolved_backbone(backbone: BackboneSettings) -> BackboneSettings:
    """With a commit as its revision."""
    revision = backbone.revision or PINNED.get(f"timm/{backbone.name}")
    if backbone.pretrained and not is_commit(revision):
        from popnet.encoders.backbone import repository_of

        revision = commit_of(repository_of(backbone.name), "model.safetensors", revision)
    return replace(backbone, revision=revision if backbone.pretrained else "random")


class Encoder:
    """Through ONNX Runtime on a CPU, where it has a `graph`, or through PyTorch on a `device`.

    `tuned` holds weights that replace the pretrained ones, as safetensors.
    """

    def __init__(
        self, backbone: BackboneSettings, precision: str, device: str | None = None, tuned: bytes | None = None
    ) -> None:
        self.backbone, self._device, self._tuned = backbone, device, tuned
        self._changes = {"tuned": hashlib.sha256(tuned).hexdigest()[:16]} if tuned else {}
        self.graph: Path | None = None
        if device and precision != "int8":
            self.precision = "fp32" if precision == "fp32" else "fp16"
            return
        name = "-".join([backbone.name, str(backbone.revision)[:12], *self._changes.values(), "1"])
        folder = prepared(name, self._prepare)
        check = json.loads((folder / "check.json").read_text(encoding="utf-8"))
        self.precision = precision if precision in ("int8", "fp32") else "int8" if check["use_int8"] else "fp32"
        self.graph, self.width = folder / f"{self.precision}.onnx", check["width"]
        if self.precision == "fp32" != precision:
            note(f"Using fp32: here int8 has cosine {check['cosine']:.3f} to it, at {check['speedup']:.1f}× its speed.")

    def _prepare(self, folder: Path) -> None:
        note(f"Preparing {self.backbone.name} for this machine. This happens once.")
        from popnet.encoders.backbone import load_backbone
        from popnet.encoders.graphs import prepare_graphs

        prepare_graphs(load_backbone(self.backbone, self._tuned), folder)

    @property
    def recipe(self) -> dict[str, str | None]:
        """All that decides its features."""
        backbone = {"backbone": self.backbone.name, "revision": self.backbone.revision}
        return {"precision": self.precision} | backbone | self._changes

    @cached_property
    def width(self) -> int:
        return self.maps(np.zeros((1, jobs.SIDE, jobs.SIDE, 3), np.uint8)).shape[-1]

    @cached_property
    def _on_device(self) -> "OnDevice":
        from popnet.encoders.backbone import OnDevice, load_backbone

        return OnDevice(load_backbone(self.backbone, self._tuned), str(self._device), half=self.precision == "fp16")

    def maps(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """pixels: [frames, side, side, 3]. Returns [frames, rows, columns, width]."""
        if self.graph:
            return jobs.run_graph(self.graph, pixels, own_cores())
        return self._on_device(pixels, pooled=False)

    def features(self, pixels: NDArray[np.uint8]) -> NDArray[np.float16]:
        """[frames, width]. On a GPU the maps are pooled there, since they are 49 times as large."""
        if self.graph:
            return jobs.pool(self.maps(pixels))
        return self._on_device(pixels, pooled=True).astype(np.float16)
