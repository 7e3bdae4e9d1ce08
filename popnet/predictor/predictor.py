"""A trained run, ready to score new videos."""

import copy
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from popnet.catalog.catalogue import keep_mature, measured_rows, offsets
from popnet.catalog.history import History
from popnet.catalog.identity import with_keys
from popnet.catalog.table import Table, TableOptions, has, read_table
from popnet.catalog.targets import require_outcome
from popnet.console import note
from popnet.errors import PopnetError
from popnet.features.extraction import MEDIA_COLUMNS, Extractor
from popnet.features.videos import Videos, attach_inputs
from popnet.features.words import Words
from popnet.predictor.channels import Channels
from popnet.predictor.files import RunFiles
from popnet.predictor.model import Past
from popnet.predictor.storage import history_columns, load_model, words_folder

if TYPE_CHECKING:
    from popnet.nets.network import Network


class Predictor:
    def __init__(self, files: RunFiles, *, trust: bool = False) -> None:
        stored = load_model(files, trust)
        self.settings, self.model, self.facts = stored.settings, stored.model, stored.facts
        self.extractor = Extractor(self.settings)
        self.files = files
        self.dated = has(stored.known, "published")
        self.usual_age = stored.known.filter(split="train").select(pl.col("age").median()).item()
        self._adopt(stored.known)

    def _adopt(self, known: pl.DataFrame) -> None:
        self.known = known
        self.channels = Channels(known)
        self._key_of_id = dict(known.select("given_id", "key").drop_nulls().iter_rows())
        self.past = self.past_of(known)
        self.history_date = known.select(pl.coalesce("collected", "published").max().dt.to_string("%F")).item()

    def past_of(self, known: pl.DataFrame) -> Past:
        return self.model.past(History(known, self.settings.min_age_days))

    @cached_property
    def words(self) -> Words | None:
        if "headline" not in self.model.widths:
            return None
        words = Words(words_folder(self.files.folder, self.settings), self.settings.words.max_tokens)
        if self.settings.words.path:
            self.files.require_unchanged()
        return words

    @cached_property
    def network(self) -> "Network":
        """In PyTorch, for gradients. No score needs it."""
        from popnet.nets.freezing import thaw

        return thaw(self.model.neural.weights, self.model.widths, self.settings)

    @contextmanager
    def loading(self, *parts: str) -> Iterator[None]:
        """Loads these properties in a thread, while the block waits for a decoder."""
        with ThreadPoolExecutor(1) as thread:
            loads = [thread.submit(getattr, self, part) for part in parts if part not in vars(self)]
            yield
        for load in loads:
            load.result()

    def read(self, sources: object, options: TableOptions) -> Table:
        """Columns that were named for training are looked for again."""
        return read_table(sources, options, self.facts["columns"])

    def typed(self, **cells: object) -> pl.DataFrame:
        """A row from the values that a user gave for one video; or several, where a value is a list."""
        given = {
            name: list(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in cells.items()
            if value is not None
        }
        for name, value in given.items():
            if re.search("[\ud800-\udfff]", "".join(value)):  # how Python holds an argument's undecodable bytes
                raise PopnetError(f"The {name} is not UTF-8 text. Set the terminal, or save the script, as UTF-8.")
        for name in given.keys() & MEDIA_COLUMNS.values():
            given[name] = os.path.expanduser(str(given[name]))  # noqa: PTH111 (Path would make "" the folder)
        if not any(str(value).strip() for value in given.values()):
            raise PopnetError("There is nothing to score. Give a table, or --video, --thumbnail or --headline.")
        table = read_table(pl.DataFrame(given), TableOptions(columns={name: name for name in given}))
        if "published" in given and "published" not in table.columns:
            raise PopnetError(
                f"--published {given['published']} could have the day or the month first. Write it as 2024-03-15."
            )
        return table.frame

    def complete(self, frame: pl.DataFrame, age_days: float | None = None) -> pl.DataFrame:
        """Fills in what the run knows of each row's channel, and hides what the model does not use."""
        if age_days is not None and not 0 <= age_days < float("inf"):
            raise PopnetError(f"--age-days is {age_days:g}, but must be 0 or more.")
        unused = [column for name, column in MEDIA_COLUMNS.items() if name not in self.model.widths]
        unused += [] if self.dated else ["published"]
        frame = self.channels.resolve(
            frame.with_columns(pl.lit(None, frame.schema[name]).alias(name) for name in unused)
        )
        measured = ((pl.col("collected") - pl.col("published")).dt.total_seconds() / 86_400).clip(lower_bound=0)
        ages = [pl.lit(age_days, pl.Float64), pl.col("age") if "age" in frame.columns else measured]
        age = pl.coalesce(*ages, pl.lit(self.usual_age, pl.Float64)) if self.dated else pl.lit(None, pl.Float64)
        return frame.with_columns(age=age)

    def identify(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Adds the `key` and `offset`. A row with a known id is that video, whatever has been edited since."""
        known_keys = pl.Series([self._key_of_id.get(name) for name in frame["given_id"].to_list()], dtype=pl.String)
        frame = with_keys(frame).with_columns(key=pl.coalesce(known_keys, "key"))
        divisor = self.model.target.divisor
        return frame.with_columns(
            offset=None if divisor == "test" else offsets(frame, divisor, self.past.history)
        ).cast({"offset": pl.Float64})

    def prepare(self, frame: pl.DataFrame, age_days: float | None = None) -> Videos:
        """From a table's rows to what the model scores, extracting what the cache lacks."""
        with self.loading("words"):
            frame = self.identify(self.extractor.extract(self.complete(frame, age_days)).frame)
        return attach_inputs(frame, self.model.widths, self.extractor, self.words)

    def measured(self, table: Table) -> tuple[Videos, int]:
        """The mature rows of a table that have an outcome, and how many rows were skipped."""
        require_outcome(table, self.model.target.measure)
        rows = measured_rows(table, self.model.target.measure)
        if self.dated and not has(rows.frame, "published"):
            raise PopnetError(f"This run was trained with dates, and {table.name} has none. Add a published column.")
        if not self.dated:
            rows.frame = rows.frame.with_columns(published=pl.lit(None, pl.Datetime("us")))
        keep_mature(rows, self.settings.min_age_days)
        for message in rows.notes:
            note(message)
        if rows.frame.is_empty():
            raise PopnetError(f"{table.name} has no mature video with an outcome. Run popnet check on it.")
        return self.prepare(rows.frame), rows.skipped.height

    def merged(self, videos: Videos) -> pl.DataFrame:
        """The known rows, with these in place of older observations of the same videos."""
        new = history_columns(self.model.precedent.describe(videos)).with_columns(split=pl.lit(None, pl.String))
        same_id = pl.col("given_id").is_in(new["given_id"].drop_nulls().implode()).fill_null(False)
        same_key = pl.col("key").is_in(new.filter(pl.col("given_id").is_null())["key"].implode())
        same_key |= pl.col("given_id").is_null() & pl.col("key").is_in(new["key"].implode())
        return pl.concat([self.known.filter(~same_id & ~same_key), new])

    def with_history(self, table: Table) -> "Predictor":
        """The same weights, with the history brought up to date."""
        updated = copy.copy(self)
        updated._adopt(self.merged(self.measured(table)[0]))
        return updated
