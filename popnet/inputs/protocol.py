"""What an input is. The table's columns, the options, the HTTP fields and the fingerprint all follow from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import polars as pl

from popnet.encoders.sequences import Sequences
from popnet.errors import MediaError, PopnetError
from popnet.media.workers import Workers
from popnet.settings import Settings

if TYPE_CHECKING:
    from torch import nn

    from popnet.inputs.representations import Representation
    from popnet.nets.branches import Branch

Outcomes = Iterator[tuple[str, MediaError | None]]  # each file's key, and why it failed if it did


@dataclass(frozen=True)
class Column:
    """A column of the table, an option of the commands, and a field of the API. Its cells arrive as text."""

    name: str
    help: str
    kind: Literal["text", "category", "number", "video", "picture"] = "text"  # the last two hold paths
    spellings: tuple[str, ...] = ()  # its other names in tables, the most trusted first
    suffices: bool = False  # a row with this alone can be learned from
    source: str | None = None  # the column from which `Input.complete` fills its empty cells
    # From cells, under their header, and their table's name to one plain spelling; null where a cell cannot be read.
    parse: Callable[[pl.Series, str], pl.Series] | None = field(default=None, compare=False)

    @property
    def is_file(self) -> bool:
        return self.kind in ("video", "picture")

    @property
    def key(self) -> str:
        """The column that holds a file's content key, once the file has been read."""
        return f"{self.name}_key"


@dataclass(kw_only=True, eq=False)
class Input:
    """A subclass names its `columns`, and either `encode`s them or gives its own `representations`.

    Further fields of the dataclass are arguments of its entry in the settings.
    """

    columns: ClassVar[tuple[Column, ...]] = ()
    name: str
    settings: Settings
    workers: Workers

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def is_content(self) -> bool:
        """Content counts wherever a table has it; context only where it varies."""
        return any(column.suffices for column in self.columns)

    @property
    def sources(self) -> list[str]:
        """The columns that `complete` reads."""
        return [column.source for column in self.columns if column.source]

    def cells(self, frame: pl.DataFrame) -> pl.Series:
        """Null where the input is absent."""
        if not self.columns:
            raise PopnetError(f"The input {self.name} must name the columns that it reads, or have its own cells().")
        return frame.select(pl.coalesce(column.name for column in self.columns)).to_series()

    def adapt_to(self, frame: pl.DataFrame) -> None:
        """Settles what depends on the training table, before anything is read or encoded."""

    def recipe(self) -> dict[str, Any]:
        """All that decides its vectors besides the cells and the settings. It goes into the run's fingerprint."""
        return {}

    def resolved_settings(self) -> dict[str, Any]:
        """Settings that were left open, by dotted name, as they turned out. The run records these."""
        return {}

    def read_files(self, paths: dict[str, str]) -> Outcomes:
        """Slow work on its column's files, given by content key. Yields only those that it had to read."""
        return iter(())

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        """Fills its columns' empty cells from their sources. Unless `cached`, nothing of a file is left on disk."""
        return frame

    def warm_up(self) -> None:
        """Loads what `encode` needs. This may run in a thread, while files are being read."""

    def encode(self, frame: pl.DataFrame) -> Sequences | None:
        """Vectors for each row, and none for a row without the input. An input that has no vectors returns None."""
        return None

    def branch(self, width: int) -> "Branch":
        """Its part of the network, for vectors of that width."""
        from popnet.nets.branches import Branch, FrameEncoder
        from popnet.nets.pooling import AttentionPool

        model = self.settings.model
        encoder = FrameEncoder(features=width, width=model.width)
        return Branch(encoder=encoder, pool=AttentionPool(encoder.width), dropout=model.dropout)

    def representations(self) -> list["Representation"]:
        """What the precedent term sees of it."""
        from popnet.inputs.representations import MeanVector

        return [MeanVector(name=self.name, input=self.name)]

    def tunable(self, frame: pl.DataFrame, scratch: Path) -> "tuple[Sequences, nn.Module]":
        """For fine-tuning: what its encoder reads of these rows, and a module from that to its vectors, in which the
        last blocks can learn."""
        raise PopnetError(f"finetune.inputs names {self.name}, which has no encoder to fine-tune.")

    def adopt(self, tuned: "nn.Module") -> None:
        """Encodes from now on with the module from `tunable`, as training left it."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        """Writes what a run needs of it into a new, empty folder."""

    def load(self, folder: Path) -> None:
        """Reads back, at once, what `save` wrote. If that was nothing, there is no folder."""
