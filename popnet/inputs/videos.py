"""Rows together with their inputs' vectors."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from popnet.console import progress
from popnet.encoders.sequences import Rows, Sequences
from popnet.launch import own_cores
from popnet.threads import in_threads

_BATCH = 8192  # videos, at most


@dataclass(frozen=True, eq=False)
class Videos:
    frame: pl.DataFrame
    inputs: dict[str, Sequences]  # of those inputs that have vectors

    def __len__(self) -> int:
        return self.frame.height

    def select(self, rows: Rows) -> "Videos":
        return Videos(self.frame[rows], {name: sequences.select(rows) for name, sequences in self.inputs.items()})

    def in_batches[Found](self, title: str, work: Callable[["Videos"], Found]) -> tuple[list[Found], Rows]:
        """What `work` makes of each batch, on all cores; and where each video is among the batches' rows.

        Neighbours in a channel share a batch, since they share most of their history.
        """
        if len(self) <= _BATCH:
            return [work(self)], np.arange(len(self))
        order = self.frame.select(pl.arg_sort_by("channel", "format", "published")).to_series().to_numpy()

        def batch(rows: Rows) -> Found:
            found = work(self.select(rows))
            bar.update(len(rows))
            return found

        count = own_cores() * -(-len(self) // (_BATCH * own_cores()))  # so that no core is left with the last
        with progress(title, len(self), "video") as bar:
            return in_threads(batch, np.array_split(order, count)), np.argsort(order)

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
