"""A trained run, ready to score new videos."""

import copy
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from datetime import timedelta

import polars as pl

from popnet.console import note
from popnet.data.catalogue import Selection, add_ages, age_in_days, measured_rows, skip_young
from popnet.data.history import History
from popnet.data.identity import KnownVideos, with_keys
from popnet.data.table import Table, TableOptions, has, read_table
from popnet.errors import PopnetError
from popnet.inputs.pictures import Seen
from popnet.inputs.videos import Videos
from popnet.predictor.channels import Channels
from popnet.predictor.files import RunFiles
from popnet.predictor.storage import history_columns, load_model
from popnet.predictor.usual import with_usual
from popnet.terms.past import Past
from popnet.threads import meanwhile

_TELLING_SPAN = timedelta(days=60)  # the newest of dates that lie closer together says little of when they were read


class Predictor:
    def __init__(self, files: RunFiles, *, trust: bool = False) -> None:
        stored = load_model(files, trust)
        self.settings, self.inputs, self.model, self.facts = stored.settings, stored.inputs, stored.model, stored.facts
        self.files, self.dated = files, has(stored.known, "published")
        self.recorded = stored.known  # as it was trained; `known` may be brought up to date
        # A table that was young all through has set a lower bar.
        was_young = (stored.known["age"] < self.settings.min_age_days).any()
        self.mature_days = 0.0 if was_young else self.settings.min_age_days
        self._adopt(stored.known)

    def _adopt(self, known: pl.DataFrame) -> None:
        self.known = known
        self.channels, self._videos = Channels(known), KnownVideos(known)
        self.past = Past(History(known, self.settings.min_age_days), self.model.baseline)
        self.history_date = known.select(pl.coalesce("collected", "published").max().dt.to_string("%F")).item()

    def warming_up(self, rows: pl.DataFrame, *others: Callable[[], object]) -> AbstractContextManager[None]:
        """Loads the models that these rows need, and runs the `others`, while the block waits for a decoder."""
        given = [each for each in self.inputs.values() if any(has(rows, column.name) for column in each.columns)]
        return meanwhile(*(each.warm_up for each in given if self.inputs.encoded), *others)

    def read(self, sources: object, options: TableOptions) -> Table:
        """Columns that were named for training are looked for again."""
        return read_table(sources, options, self.facts["columns"], self.inputs.table_columns)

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
        columns = self.inputs.table_columns
        for name in given.keys() & {column.name for column in columns if column.is_file}:
            given[name] = os.path.expanduser(str(given[name]))  # noqa: PTH111 (Path would make "" the folder)
        if not any(str(value).strip() for value in given.values()):
            raise PopnetError("There is nothing to score. Give a table, or --video, --thumbnail or --headline.")
        table = read_table(pl.DataFrame(given), TableOptions(columns={name: name for name in given}), inputs=columns)
        if "published" in given and "published" not in table.columns:
            raise PopnetError(
                f"--published {given['published']} could have the day or the month first. Write it as 2024-03-15."
            )
        for problem in table.unread:
            raise PopnetError(f"{problem}.")
        return table.frame

    def with_collection_date(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Fills `collected` for a table's published videos. A row without views that is dated after all that the run
        knows is a plan.

        The newest video stands in, as in training. A slice of the run's own table, or a few days' videos, were not
        read before the run's were.
        """
        read_at = self.known.select((pl.col("published") + pl.duration(seconds=86_400 * pl.col("age"))).max()).item()
        published, own_date = pl.col("published"), pl.lit(read_at, pl.Datetime("us"))
        is_out = (pl.col("views") > 0).fill_null(False) | (published <= own_date)
        dates, shared = published.filter(is_out), ["published", "headline"]
        is_slice = not frame.select(shared).join(self.known.select(shared), shared, "semi", nulls_equal=True).is_empty()
        says_little = pl.lit(is_slice) | (dates.max() - dates.min() < _TELLING_SPAN)
        stand_in = pl.max_horizontal(dates.max(), pl.when(says_little).then(own_date))
        return frame.with_columns(pl.col("collected").fill_null(pl.when(is_out).then(stand_in)))

    def complete(self, frame: pl.DataFrame, age_days: float | None = None) -> pl.DataFrame:
        """Fills in what the run knows of each row's channel, and hides what the model does not use.

        Adds `counted_age`, the row's own; whether that is `mature`; and `given_age`, null where the usual is to set it.
        """
        frame = frame.with_columns(pl.when(self.dated).then("published").name.keep())
        counted = pl.col("age") if "age" in frame.columns else age_in_days(pl.col("collected"))
        return self.channels.resolve(frame).with_columns(
            self.model.target.divisor.test(),
            counted_age=counted,
            given_age=pl.when(self.dated).then(pl.lit(age_days, pl.Float64).fill_null(counted)),
            mature=(counted >= self.mature_days).fill_null(False),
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

    def prepare(
        self,
        frame: pl.DataFrame,
        age_days: float | None = None,
        *,
        seen: Mapping[str, Seen] | None = None,
        published: bool = False,
    ) -> Videos:
        """From a table's rows to what the model scores, extracting what the cache lacks.

        With `seen`, all rows share those pictures, which are decoded already and never enter the cache.
        """
        if age_days is not None and not 0 <= age_days < float("inf"):
            raise PopnetError(f"--age-days is {age_days:g}, but must be 0 or more.")
        frame = self.inputs.without_other_files(frame)
        with self.warming_up(frame):
            frame = self.inputs.extract(frame).frame if seen is None else self.inputs.with_keys_of(frame, seen)
            frame = self.identify(self.complete(frame, age_days), published=published)
        return self.inputs.encode(frame, seen)

    def measured(self, table: Table, *, as_history: bool = False) -> tuple[Selection, int]:
        """The rows of a table that have an outcome and are as mature as the run's own, and how many were too young."""
        self.model.target.measure.require_in(table)
        rows, young = measured_rows(table, self.model.target.measure), 0
        if self.dated:
            rows.frame = self.with_collection_date(rows.frame)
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
        """The known rows, with these in place of older observations of the same videos.

        What training found of those stays: their split, and their held-out lifts.
        """
        found = self.known.unique("key", keep="first").select("key", "split", pl.selectors.ends_with("_lift"))
        described = self.model.describe(videos).drop("split").join(found, "key", "left", maintain_order="left")
        new = history_columns(described, self.inputs)
        same_id = pl.col("given_id").is_in(new["given_id"].drop_nulls().implode()).fill_null(False)
        # Where an id is missing, a namesake of another day is another video.
        video = pl.concat_str("key", pl.col("published").dt.date(), separator="\x1f", ignore_nulls=True)
        same_video = video.is_in(new.filter(pl.col("given_id").is_null()).select(video).to_series().implode())
        same_video |= pl.col("given_id").is_null() & video.is_in(new.select(video).to_series().implode())
        return pl.concat([new.clear(), self.known.filter(~same_id & ~same_video), new], how="diagonal").select(
            new.columns
        )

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
