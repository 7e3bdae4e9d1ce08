"""Rows together with what the networks read of them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.encoders.extraction import MEDIA_COLUMNS, Extractor
from popnet.encoders.sequences import Rows, Sequences
from popnet.encoders.words import Words

INPUT_COLUMNS = MEDIA_COLUMNS | {"headline": "headline"}  # input: its column


@dataclass(frozen=True)
class Videos:
    frame: pl.DataFrame
    inputs: dict[str, Sequences]

    def __len__(self) -> int:
        return self.frame.height

    def select(self, rows: Rows) -> "Videos":
        return Videos(self.frame[rows], {name: sequences.select(rows) for name, sequences in self.inputs.items()})

    def without(self, names: Collection[str]) -> "Videos":
        """The network finds these inputs absent. The frame stays as it is."""
        absent = np.ones(len(self), bool)
        return Videos(self.frame, self.inputs | {name: self.inputs[name].hide(absent) for name in names})

    def split(self, *splits: str) -> "Videos":
        return self.select(np.flatnonzero(self.frame["split"].is_in(splits)))


def attach_inputs(frame: pl.DataFrame, names: Collection[str], extractor: Extractor, words: Words | None) -> Videos:
    """`frame` has been through `Extractor.extract`."""
    inputs = {name: extractor.sequences(frame, column) for name, column in MEDIA_COLUMNS.items() if name in names}
    if words is not None:
        inputs["headline"] = words.encode(frame["headline"].to_list())
    return Videos(frame, inputs)
