"""Chooses how a backbone runs on this machine, and runs it."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from popnet.console import note
from popnet.encoders import jobs
from popnet.encoders.folders import prepared
from popnet.encoders.hub import PINNED, TWO_TOWERS, commit_of, is_commit
from popnet.launch import own_cores
from popnet.media.scaling import Preprocessing
from popnet.settings import BackboneSettings

if TYPE_CHECKING:
    from popnet.encoders.backbone import Backbone, OnDevice


def resolved_backbone(backbone: BackboneSettings) -> BackboneSettings:
    """With a commit as its revision. It must have a name."""
    name = str(backbone.name)
    revision = backbone.revision or PINNED.get(TWO_TOWERS.get(name, f"timm/{name}"))
    if backbone.pretrained and not is_commit(revision):
        from popnet.encoders.backbone import weights_of

        revision = commit_of(*weights_of(name), revision)
    return replace(backbone, revision=revision if backbone.pretrained else "random")


@dataclass(eq=False)
class Encoder:
    """Through ONNX Runtime on a CPU, where it has a `graph`, or through PyTorch on a `device`."""

    backbone: BackboneSettings
    precision: str
    device: str | None = None
    tuned: bytes | None = None  # weights that replace the pretrained ones, as safetensors
    regions: int = 0
    as_shown: bool = True
    graph: Path | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._changes = {"tuned": hashlib.sha256(self.tuned).hexdigest()[:16]} if self.tuned else {}
        self._changes |= {"regions": f"{self.regions}x{self.regions}"} if self.regions else {}
        asked = self.precision
        if self.device and asked != "int8":
            self.precision = "fp32" if asked == "fp32" else "fp16"
            return
        name = "-".join([str(self.backbone.name), str(self.backbone.revision)[:12], *self._changes.values(), "2"])
        folder = prepared(name, self._prepare)
        check = json.loads((folder / "check.json").read_text(encoding="utf-8"))
        self.precision = asked if asked in ("int8", "fp32") else "int8" if check["use_int8"] else "fp32"
        self.graph, self.width = folder / f"{self.precision}.onnx", check["width"]
        self._interpolation = check["interpolation"]
        if self.precision == "fp32" != asked:
            note(f"Using fp32: here int8 has cosine {check['cosine']:.3f} to it, at {check['speedup']:.1f}× its speed.")

    def load(self) -> "Backbone":
        from popnet.encoders.backbone import load_backbone

        return load_backbone(self.backbone, self.tuned, self.regions)

    def _prepare(self, folder: Path) -> None:
        note(f"Preparing {self.backbone.name} for this machine. This happens once.")
        from popnet.encoders.graphs import prepare_graphs

        prepare_graphs(self.load(), folder)

    @property
    def recipe(self) -> dict[str, str | None]:
        """All that decides its features."""
        backbone = {"backbone": self.backbone.name, "revision": self.backbone.revision}
        pictures = {"pictures": "as shown"} if self.as_shown else {}
        return {"precision": self.precision} | backbone | self._changes | pictures

    @cached_property
    def preprocessing(self) -> Preprocessing:
        if not self.as_shown:
            return Preprocessing(as_shown=False)
        return Preprocessing(interpolation=self._interpolation if self.graph else self._on_device.interpolation)

    @cached_property
    def width(self) -> int:
        return self.maps(np.zeros((1, jobs.SIDE, jobs.SIDE, 3), np.uint8)).shape[-1]

    @cached_property
    def _on_device(self) -> "OnDevice":
        from popnet.encoders.backbone import OnDevice

        return OnDevice(self.load(), str(self.device), half=self.precision == "fp16")

    def warm_up(self) -> None:
        if self.graph:
            jobs.kept_graph(self.graph, own_cores())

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
