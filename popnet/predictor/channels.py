"""Fills in what a run knows of a new video's channel."""

import difflib

import polars as pl

from popnet.data.catalogue import ONE_CHANNEL
from popnet.data.formats import format_by_length
from popnet.errors import PopnetError

_MOST_SUGGESTIONS = 50  # each one searches every name


class Channels:
    def __init__(self, known: pl.DataFrame) -> None:
        self.table = (
            known.drop_nulls("channel")
            .sort("published", maintain_order=True)
            .group_by("channel", maintain_order=True)
            .agg(
                name=pl.coalesce("channel_name", "channel").last(),
                followers=pl.col("followers").drop_nulls().last(),
                format=pl.col("format").mode().sort().first(),
                formats=pl.col("format").n_unique(),
            )
        )
        self._formats = known["format"].unique()
        ids, names = self.table["channel"], self.table["name"].str.to_lowercase()
        # A name that two channels share settles nothing.
        by_name = dict(zip(names.filter(names.is_unique()), ids.filter(names.is_unique()), strict=True))
        self._lookup = by_name | dict(zip(ids, ids, strict=True))

    def choices(self) -> dict[str, str]:
        """Each id's name, in the order of the names."""
        return dict(self.table.sort(pl.col("name").str.to_lowercase()).select("channel", "name").iter_rows())

    def required(self, name: str) -> str:
        """The id of a channel that the run must know."""
        if (channel := self._lookup.get(name, self._lookup.get(name.lower()))) is None:
            if self.table["channel"].to_list() == [ONE_CHANNEL]:
                return ONE_CHANNEL
            raise PopnetError(f'The channel "{name}" is unknown{self._hint(name)}.')
        return channel

    def resolve(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Turns names into ids, fills empty `followers` and `format`, and adds `channel_warning`."""
        ids = self.table["channel"]
        if ids.to_list() == [ONE_CHANNEL]:
            frame = frame.with_columns(channel=pl.lit(ONE_CHANNEL))
        elif len(ids) == 1:
            frame = frame.with_columns(pl.col("channel").fill_null(ids[0]))
        given = frame["channel"].drop_nulls().unique(maintain_order=True)
        found = {name: self._lookup.get(name, self._lookup.get(name.lower())) for name in given}
        unknown = [name for name, channel in found.items() if channel is None]
        warnings = {name: self._warning(name, suggest=index < _MOST_SUGGESTIONS) for index, name in enumerate(unknown)}

        def looked_up(values: dict[str, str | None] | dict[str, str]) -> pl.Expr:
            return pl.col("channel").replace_strict(values, default=None, return_dtype=pl.String)

        def channels(column: str) -> pl.Expr:
            return pl.col("channel").replace_strict(ids, self.table[column], default=None)

        frame = frame.with_columns(
            channel_warning=looked_up(warnings), channel=looked_up(found).fill_null(pl.col("channel"))
        )
        # A brief cut for a channel that has no Shorts is more likely an opening than its first one.
        by_length = pl.when(channels("formats").fill_null(2) > 1).then(format_by_length())
        given_format = pl.coalesce("format", by_length, channels("format"), pl.lit("long"))
        return frame.with_columns(
            channel_name=pl.coalesce(channels("name"), "channel_name"),
            followers=pl.when(pl.col("followers") > 0).then("followers").otherwise(channels("followers")),
            format=pl.lit(self._formats[0]) if len(self._formats) == 1 else given_format,
        )

    def _hint(self, name: str) -> str:
        nearest = difflib.get_close_matches(name, self.table["name"].to_list(), 1, 0)
        return f'; the nearest name is "{nearest[0]}"' if nearest else ""

    def _warning(self, name: str, *, suggest: bool) -> str:
        return (
            f'The channel "{name}" is unknown, so it is scored without a history{self._hint(name) if suggest else ""}.'
        )
