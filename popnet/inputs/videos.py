"""Rows together with their inputs' vectors."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.encoders.sequences import Rows, Sequences


@dataclass(frozen=True, eq=False)
class Videos:
    frame: pl.DataFrame
    inputs: dict[str, Sequences]  # of those inputs that have vectors

    def __len__(self) -> int:
        return self.frame.height

    def select(self, rows: Rows) -> "Videos":
        return Videos(self.frame[rows], {name: sequences.select(rows) for name, sequences in self.inputs.items()})

    def repeated(self, count: int) -> "Videos":
        """Copies of the first video. They keep its identity, so they never meet it in the history."""
        return self.select(np.zeros(count, np.intp))

    def showing(self, name: str, sequences: Sequences) -> "Videos":
        return Videos(self.frame, self.inputs | {name: sequences})

    def without(self, names: Collection[str]) -> "Videos":
        """These inputs' vectors are absent. The frame stays as it is."""
        hidden = {name: self.inputs[name].hide(np.ones(len(self), bool)) for name in names}
        return Videos(self.frame, self.inputs | hidden) if hidden else self

    def split(self, *splits: str) -> "Videos":
        return self.select(np.flatnonzero(self.frame["split"].is_in(splits)))
