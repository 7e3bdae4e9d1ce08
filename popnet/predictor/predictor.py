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

from popnet.console import note
from popnet.data.catalogue import Selection, add_ages, age_in_days, measured_rows, skip_young
from popnet.data.history import History
from popnet.data.identity import KnownVideos, with_keys
from popnet.data.table import Table, TableOptions, has, read_table
from popnet.encoders.extraction import MEDIA_COLUMNS, Extractor
from popnet.encoders.words import Words
from popnet.errors import PopnetError
from popnet.inputs.videos import Videos, attach_inputs
from popnet.predictor.channels import Channels
from popnet.predictor.files import RunFiles
from popnet.predictor.model import Past
from popnet.predictor.storage import history_columns, load_model, words_folder
from popnet.predictor.usual import with_usual

if TYPE_CHECKING:
    from popnet.nets.network import Network


class Predictor:
    def __init__(self, files: RunFiles, *, trust: bool = False) -> None:
        stored = load_model(files, trust)
        self.settings, self.model, self.facts = stored.settings, stored.model, stored.facts
        self.extractor = Extractor(self.settings)
        self.files = files
        self.dated = has(stored.known, "published")
        self.recorded = stored.known  # as it was trained; `known` may be brought up to date
        # A table that was young all through has set a lower bar.
        was_young = (stored.known["age"] < self.settings.min_age_days).any()
        self.mature_days = 0.0 if was_young else self.settings.min_age_days
        self._adopt(stored.known)

    def _adopt(self, known: pl.DataFrame) -> None:
        self.known = known
        self.channels, self._videos = Channels(known), KnownVideos(known)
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
        from popnet.nets.export import load_network

        return load_network(self.model.neural.weights, self.model.widths, self.settings)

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

    def with_collection_date(self, frame: pl.DataFrame) -> pl.DataFrame:
        """For a table's published videos, the newest stands in where `collected` is empty. A row without views that is
        dated after all that the run knows is a plan, and a single date says nothing of ages."""
        known_until = self.known.select(
            (pl.col("published") + pl.duration(seconds=86_400 * pl.col("age"))).max()
        ).item()
        is_out = pl.col("views").is_not_null() | (pl.col("published") <= pl.lit(known_until, pl.Datetime("us")))
        dates = pl.col("published").filter(is_out)
        return frame.with_columns(
            pl.col("collected").fill_null(pl.when(is_out & (dates.max() > dates.min())).then(dates.max()))
        )

    def complete(self, frame: pl.DataFrame, age_days: float | None = None) -> pl.DataFrame:
        """Fills in what the run knows of each row's channel, and hides what the model does not use.

        Adds `given_age`, null where the channel's usual is to set it, and whether the row is a `mature` one as counted.
        """
        if age_days is not None and not 0 <= age_days < float("inf"):
            raise PopnetError(f"--age-days is {age_days:g}, but must be 0 or more.")
        unused = [column for name, column in MEDIA_COLUMNS.items() if name not in self.model.widths]
        unused += [] if self.dated else ["published"]
        frame = self.channels.resolve(
            frame.with_columns(pl.lit(None, frame.schema[name]).alias(name) for name in unused)
        )
        counted = pl.col("age") if "age" in frame.columns else age_in_days(pl.col("collected"))
        return frame.with_columns(
            self.model.target.divisor.test(),
            given_age=pl.when(self.dated).then(pl.lit(age_days, pl.Float64).fill_null(counted)),
            mature=((counted >= self.mature_days) & (age_days is None)).fill_null(False),
        )

    def identify(self, frame: pl.DataFrame, *, published: bool = False) -> pl.DataFrame:
        """Adds `key`, `age`, `usual` and `offset`. Rows of `published` videos may also be each other's duplicates."""
        known = pl.lit(self._videos.keys(frame, published=published))
        if published:
            frame = with_keys(frame).with_columns(known=known)
            known = pl.coalesce("known", pl.col("known").min().over("key"), "key")
        frame, divisor = frame.with_columns(key=known.fill_null("")), self.model.target.divisor
        if divisor.compares_arms:  # a known arm must not meet the others of its test
            tests = self.known.unique("key", keep="last")
            test = pl.col("key").replace_strict(tests["key"], tests["test"], default=None)
            frame = frame.with_columns(pl.col("test").fill_null(test))
        return with_usual(frame, self.past.history, self.model).with_columns(offset=divisor.beforehand())

    def prepare(self, frame: pl.DataFrame, age_days: float | None = None, *, published: bool = False) -> Videos:
        """From a table's rows to what the model scores, extracting what the cache lacks."""
        with self.loading("words"):
            frame = self.identify(self.extractor.extract(self.complete(frame, age_days)).frame, published=published)
        return attach_inputs(frame, self.model.widths, self.extractor, self.words)

    def measured(self, table: Table, *, as_history: bool = False) -> tuple[Selection, int]:
        """The rows of a table that have an outcome and are as mature as the run's own, and how many were too young."""
        self.model.target.measure.require_in(table)
        rows, young = measured_rows(table, self.model.target.measure), 0
        if self.dated:
            add_ages(rows)
            if rows.frame.height and not has(rows.frame, "published"):
                raise PopnetError(
                    f"This run was trained with dates, and {table.name} has too few. Add a published column."
                )
        if self.dated or as_history:
            young = skip_young(rows, self.mature_days)
        for message in rows.notes:
            note(message)
        if rows.frame.is_empty() and not young:
            raise PopnetError(f"{table.name} has no video with an outcome. Run popnet check on it.")
        return rows, young

    def merged(self, videos: Videos) -> pl.DataFrame:
        """The known rows, with these in place of older observations of the same videos, whose split they keep."""
        splits = self.known.unique("key", keep="first")
        new = history_columns(self.model.precedent.describe(videos)).with_columns(
            split=pl.col("key").replace_strict(splits["key"], splits["split"], default=None)
        )
        same_id = pl.col("given_id").is_in(new["given_id"].drop_nulls().implode()).fill_null(False)
        same_key = pl.col("key").is_in(new.filter(pl.col("given_id").is_null())["key"].implode())
        same_key |= pl.col("given_id").is_null() & pl.col("key").is_in(new["key"].implode())
        return pl.concat([self.known.filter(~same_id & ~same_key).select(new.columns), new])

    def with_history(self, table: Table) -> "Predictor":
        """The same weights, with the history brought up to date."""
        rows, young = self.measured(table, as_history=True)
        if young:
            note(
                f"{young:,} videos of {table.name} are under {self.mature_days:g} days old, so they are no history yet."
            )
        updated = copy.copy(self)
        if rows.frame.height:
            updated._adopt(self.merged(self.prepare(rows.frame, published=True)))
        return updated
