"""The hour of publication."""

import polars as pl

from popnet.inputs.context import NumberInput
from popnet.inputs.protocol import Column

_CLOCK = r"(?i)^(?<hour>\d\d?)(?:[:.h]\d\d(?::\d\d)?)?\s*(?<half>[ap])?(?:\.?m\.?)?$"


def _hours(cells: pl.Series, _table: str) -> pl.Series:
    """From 18, 18:30 or 6 pm."""
    parts = cells.str.extract_groups(_CLOCK).struct.unnest()
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    return parts.select(pl.when(hours < 24).then(hours).cast(pl.String)).to_series()


class Hour(NumberInput):
    columns = (
        Column("hour", "of publication, from 0 to 23", "number", ("publish_hour",), source="published", parse=_hours),
    )
    variance, period = 0.03, 24

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        """Midnight on the dot is a date without a time."""
        published = pl.col("published")
        hour = pl.when(published != published.dt.truncate("1d")).then(published.dt.hour().cast(pl.String))
        return frame.with_columns(pl.col("hour").fill_null(hour))
