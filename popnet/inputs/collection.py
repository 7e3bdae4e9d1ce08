"""The inputs of one run, handled together."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from importlib import resources
from typing import Any

import numpy as np
import polars as pl
import yaml

from popnet.encoders.extraction import try_decoding
from popnet.encoders.sequences import Sequences
from popnet.inputs.files import Extraction, read_files
from popnet.inputs.headline import Headline
from popnet.inputs.pictures import PictureInput, Seen
from popnet.inputs.protocol import Column, Input
from popnet.inputs.videos import Videos
from popnet.media.workers import Workers
from popnet.parts import build_parts, part_class
from popnet.settings import Settings


@cache
def default_parts() -> dict[str, Any]:
    """config.yaml alone, which is far quicker than composing the settings."""
    return yaml.safe_load(resources.files("popnet.conf").joinpath("config.yaml").read_bytes())


@cache
def default_columns() -> tuple[Column, ...]:
    """Every table has these, since exports and the identity of videos rest on them."""
    return tuple(column for entry in default_parts()["inputs"].values() for column in part_class(entry, Input).columns)


class Inputs(dict[str, Input]):
    """By name. Where no term reads vectors, none is `encoded`."""

    def __init__(self, inputs: Mapping[str, Input], workers: Workers, *, encoded: bool = True) -> None:
        super().__init__(inputs)
        self.workers, self.encoded = workers, encoded

    @classmethod
    def of(cls, settings: Settings, workers: Workers | None = None) -> "Inputs":
        workers = workers or Workers(settings.features.workers, settings.features.timeout)
        return cls(build_parts(settings.inputs, Input, settings=settings, workers=workers), workers)

    def only(self, names: Iterable[str], *, encoded: bool = True) -> "Inputs":
        return Inputs({name: self[name] for name in names}, self.workers, encoded=encoded)

    def found_in(self, frame: pl.DataFrame, *, or_in_sources: bool = False) -> list[str]:
        """Those that these rows could teach, now or once they are completed."""
        return [
            name
            for name, each in self.items()
            if each.cells(frame).drop_nulls().n_unique() >= (1 if each.is_content else 2)
            or (or_in_sources and any(frame[source].count() for source in each.sources))
        ]

    @property
    def columns(self) -> list[Column]:
        """The ones that these inputs read. One that every table has keeps its own description."""
        read = {column.name: column for each in self.values() for column in each.columns}
        return list((read | {column.name: column for column in default_columns() if column.name in read}).values())

    @property
    def table_columns(self) -> list[Column]:
        return list(dict.fromkeys([*default_columns(), *self.columns]))

    def reading(self, other: Input) -> list[str]:
        """Those that read a column of that input, which is among them."""
        names = {column.name for column in other.columns}
        return [name for name, each in self.items() if any(column.name in names for column in each.columns)]

    @property
    def pictures(self) -> dict[str, PictureInput]:
        return {name: each for name, each in self.items() if isinstance(each, PictureInput) and self.encoded}

    @property
    def headline(self) -> Headline | None:
        return next((each for each in self.values() if isinstance(each, Headline)), None)

    def hiding(self, hidden: Input, videos: Videos) -> Videos:
        """The videos without that input's cells, and without the vectors of all that read them."""
        frame = videos.frame.with_columns(pl.lit(None, pl.String).alias(column.name) for column in hidden.columns)
        return Videos(frame, videos.inputs).without(videos.inputs.keys() & {hidden.name, *self.reading(hidden)})

    def _file_columns(self) -> list[Column]:
        return [column for column in self.table_columns if column.is_file]

    @property
    def files_read(self) -> set[str]:
        """The columns of files that these inputs read, or complete their cells from."""
        read = {column.name for column in self.columns if self.encoded}
        read |= {source for each in self.values() for source in each.sources}
        return read & {column.name for column in self._file_columns()}

    def files_of(self, frame: pl.DataFrame) -> list[str]:
        return [path for column in self._file_columns() for path in frame[column.name].drop_nulls()]

    def without_other_files(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Forgets the files that none of these inputs reads."""
        unread = [column.name for column in self._file_columns() if column.name not in self.files_read]
        return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in unread)

    def extract(self, frame: pl.DataFrame, *, cached: bool = True) -> Extraction:
        """Has each input read its files, and complete its cells."""
        readers = [(column, each.read_files) for each in self.values() for column in each.columns if column.is_file]
        return read_files(frame, self._file_columns(), readers, partial(self.complete, cached=cached))

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        for each in self.values():
            frame = each.complete(frame, cached=cached)
        return frame

    def inspect(self, frame: pl.DataFrame) -> Extraction:
        """Decodes what `extract` would, but neither encodes nor stores it. Only cells that need no model are filled."""
        readers = [(each.column, partial(try_decoding, self.workers, each.times)) for each in self.pictures.values()]
        quick = self.only(name for name, each in self.items() if each.sources and not each.recipe())
        return read_files(frame, self._file_columns(), readers, partial(quick.complete, cached=False))

    def with_keys_of(self, frame: pl.DataFrame, seen: Mapping[str, Seen]) -> pl.DataFrame:
        """As `extract`, but the pictures, which all rows share, are decoded already."""
        others = self.only(name for name in self if name not in self.pictures)
        keys = dict.fromkeys((each.column.key for each in self.pictures.values()), pl.lit(None, pl.String))
        keys |= {self.pictures[name].column.key: pl.lit(each.key) for name, each in seen.items()}
        return others.extract(frame, cached=False).frame.with_columns(**keys)

    def encode(self, frame: pl.DataFrame, seen: Mapping[str, Seen] | None = None) -> Videos:
        """The one way from rows to what is scored. `frame` is from `extract` or, with `seen`, from `with_keys_of`."""
        vectors = {}
        for name, each in self.items() if self.encoded else ():
            if seen and name in seen:
                vectors[name] = Sequences.of([seen[name].features]).select(np.zeros(frame.height, np.intp))
            elif (sequences := each.encode(frame)) is not None:
                vectors[name] = sequences
        return Videos(frame, vectors)
