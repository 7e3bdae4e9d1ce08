"""Inputs that a picture backbone reads: a still, or moments of a video."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.devices import gpu
from popnet.encoders import jobs
from popnet.encoders.encoder import Encoder, resolved_backbone
from popnet.encoders.extraction import Extractor
from popnet.encoders.sequences import Sequences
from popnet.errors import PopnetError, naming
from popnet.inputs.protocol import Column, Input, Outcomes
from popnet.media.files import content_key
from popnet.media.scaling import Pixels, resized
from popnet.settings import BackboneSettings, checked
from popnet.threads import meanwhile

if TYPE_CHECKING:
    from torch import nn

    from popnet.inputs.representations import Representation
    from popnet.nets.branches import Branch

_TUNED = "backbone.safetensors"
_TUNED_FRAMES = 4  # of a video; pixels take 37 times the room of features


@dataclass(frozen=True)
class Seen:
    """A video's moments, or a picture, as the backbone saw them."""

    key: str
    times: list[float]
    frames: list[NDArray[np.uint8]]
    pixels: NDArray[np.uint8]  # [frames, side, side, 3]
    maps: NDArray[np.float32]  # [frames, rows, columns, width]
    features: NDArray[np.float16]  # [frames, width]


@dataclass(kw_only=True, eq=False)
class PictureInput(Input):
    """Its one column names the file. It gets cached features, heatmaps and fine-tuning."""

    default_backbone: ClassVar[str] = "resnet50.tv_in1k"

    backbone: dict[str, Any] | None = None  # in place of the shared one
    precision: str | None = None  # in place of features.precision
    _tuned: bytes | None = field(default=None, init=False)  # the weights that fine-tuning changed

    def __post_init__(self) -> None:
        if not self.columns or not self.column.is_file:
            raise PopnetError(f'The input {self.name} needs a column with kind="picture" or kind="video".')

    @property
    def column(self) -> Column:
        return self.columns[0]

    @property
    def times(self) -> list[float] | None:
        """The moments that are sampled from a video; None for a still."""
        return None

    def sampling(self) -> dict[str, Any]:
        """`times`, as the cache's key has it."""
        return {"frames": len(self.times), "times": self.times} if self.times else {"frames": 1}

    def heatmap_name(self, index: int) -> str:
        return f"{self.name}_{index:02}.png" if self.times else f"{self.name}_heatmap.png"

    def _given_backbone(self) -> BackboneSettings:
        given = checked(BackboneSettings, self.backbone) if self.backbone else self.settings.backbone
        return replace(given, name=given.name or self.default_backbone)

    @property
    def regions(self) -> int:
        """How many a side its features tell apart, or 0."""
        return self.settings.pooling.get("regions", 0)

    @cached_property
    def _backbone(self) -> BackboneSettings:
        return resolved_backbone(self._given_backbone())

    @cached_property
    def extractor(self) -> Extractor:
        precision, device = self.precision or self.settings.features.precision, gpu(self.settings.trainer.accelerator)
        encoder = Encoder(self._backbone, precision, device, self._tuned, self.regions, self.settings.features.as_shown)
        return Extractor(encoder, self.workers, self.column.name, self.times, self.sampling())

    @property
    def encoder(self) -> Encoder:
        return self.extractor.encoder

    def recipe(self) -> dict[str, Any]:
        return self.extractor.recipe

    def resolved_settings(self) -> dict[str, Any]:
        entry = f"inputs.{self.name}"
        found = {f"{entry}.precision": self.encoder.precision, "features.precision": self.encoder.precision}
        return (
            found
            | {f"{entry}.backbone": asdict(self._backbone)}
            | ({} if self.backbone else {"backbone": self._backbone})
        )

    def read_files(self, paths: dict[str, str]) -> Outcomes:
        return self.extractor.fill_cache(paths)

    def encode(self, frame: pl.DataFrame) -> Sequences:
        return self.extractor.sequences(frame[self.column.key].to_list(), frame[self.column.name].to_list())

    def _pool(self, width: int) -> "nn.Module":
        from popnet.nets.pooling import AttentionPool

        return AttentionPool(width)

    def branch(self, width: int) -> "Branch":
        from popnet.nets.branches import Branch, FrameEncoder, RegionEncoder

        model = self.settings.model
        kind = partial(RegionEncoder, regions=self.regions**2, region_width=jobs.REGION_WIDTH)
        encoder = (kind if self.regions else FrameEncoder)(features=width, width=model.width)
        return Branch(encoder=encoder, pool=self._pool(encoder.width), dropout=model.dropout)

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import MeanVector

        return [
            MeanVector(
                name=self.name, input=self.name, unread=self.regions**2 * jobs.REGION_WIDTH, variance=1.0, decay=3.0
            )
        ]

    def look(
        self, path: str, times: list[float] | None, timeout: float | None = None, longest: float = math.inf
    ) -> Seen:
        """Decodes any file now, past the cache. `times` is None for a still."""
        with naming(path):
            key = content_key(path)
            job = partial(jobs.read_sizes, path, times, [jobs.SIDE, None], longest, self.encoder.preprocessing)
            with meanwhile(self.encoder.warm_up):
                small, full = self.workers.call(job, timeout)
        return self._seen(key, (times or [0.0])[: len(full)], full, np.stack(small))

    def unseen(self, path: str) -> Seen:
        """A file that is known by its key, and is not read."""
        with naming(path):
            key = content_key(path)
        nothing: Any = np.zeros((0, self.encoder.width))
        return Seen(key, [], [], nothing, nothing, nothing)

    def look_at(self, picture: Pixels) -> Seen:
        return self._seen("", [0.0], [picture], resized(picture, jobs.SIDE)[None])

    def _seen(self, key: str, times: list[float], frames: list[Pixels], pixels: NDArray[np.uint8]) -> Seen:
        maps = self.encoder.maps(pixels)
        return Seen(key, times, frames, pixels, maps, jobs.pool(maps))

    def tunable(self, frame: pl.DataFrame, scratch: Path) -> "tuple[Sequences, nn.Module]":
        from popnet.nets.tuning import TunedBackbone, stored_pixels

        times = self.times and self.times[:: math.ceil(len(self.times) / _TUNED_FRAMES)]
        pixels = stored_pixels(
            frame[self.column.name].to_list(), times, self.encoder.preprocessing, self.workers, scratch
        )
        return pixels, TunedBackbone(self.encoder.load(), self.settings.finetune)

    def adopt(self, tuned: "nn.Module") -> None:
        from popnet.nets.tuning import changed_weights

        self._tuned = changed_weights(tuned.get_submodule("backbone"))
        vars(self).pop("extractor", None)

    def save(self, folder: Path) -> None:
        if self._tuned:
            (folder / _TUNED).write_bytes(self._tuned)

    def load(self, folder: Path) -> None:
        self._backbone = self._given_backbone()  # as recorded, without asking the hub
        self._tuned = (folder / _TUNED).read_bytes() if self.name in self.settings.finetune.inputs else None
