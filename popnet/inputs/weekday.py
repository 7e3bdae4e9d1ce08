"""The day of the week of publication."""

import polars as pl

from popnet.inputs.context import CategoryInput


class Weekday(CategoryInput):
    variance = 0.02

    def cells(self, frame: pl.DataFrame) -> pl.Series:
        return frame["published"].dt.weekday().cast(pl.String)
