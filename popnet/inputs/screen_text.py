"""The words written on the thumbnail and the opening frames: from the table or, with `ocr`, from the files."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import polars as pl

from popnet.encoders.jobs import Times
from popnet.encoders.ocr import read_text
from popnet.errors import require_extra
from popnet.inputs.context import TextInput
from popnet.inputs.protocol import Column
from popnet.inputs.readings import Readings


@dataclass(kw_only=True, eq=False)
class ScreenText(TextInput):
    columns = (
        Column("thumbnail_text", "the words on the thumbnail", source="thumbnail"),
        Column("screen_text", "the words on the opening frames", spellings=("on_screen_text",), source="video"),
    )
    variance, phrase_lengths = 0.3, (1, 2)

    ocr: bool = False

    @property
    def sources(self) -> list[str]:
        return super().sources if self.ocr else []

    def cells(self, frame: pl.DataFrame) -> pl.Series:
        both = pl.concat_str((column.name for column in self.columns), separator=" ", ignore_nulls=True)
        return frame.select(both.replace("", None)).to_series()

    def recipe(self) -> dict[str, Any]:
        if not self.ocr:
            return {}
        require_extra("rapidocr", "ocr")
        return {"text": f"rapidocr {version('rapidocr')}"}

    @cached_property
    def _readers(self) -> list[tuple[Readings, Times]]:
        """Of a video, one frame a second is read."""
        seconds = [0.0, *(second + 0.9 for second in range(math.floor(self.settings.features.seconds)))]
        return [
            (Readings(self.workers, "Reading words", self.recipe() | {"times": times}), times)
            for times in (None, seconds)
        ]

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        for column, (readings, times) in zip(self.columns, self._readers if self.ocr else (), strict=False):
            frame = readings.fill(frame, column, partial(read_text, times), cached=cached)
        return frame
