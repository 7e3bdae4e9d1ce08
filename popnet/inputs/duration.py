"""How long a video is."""

import re
from functools import cached_property

import polars as pl

from popnet.encoders.jobs import read_seconds
from popnet.inputs.context import NumberInput
from popnet.inputs.numbers import parse_numbers
from popnet.inputs.protocol import Column
from popnet.inputs.readings import Readings

_SPELLINGS = (
    "duration_seconds", "duration_sec", "duration_s", "video_duration", "video_length", "length_seconds", "length",
    "Dauer", "Durée", "Duración", "Duração", "Durata",
)  # fmt: skip
_NUMBER = r"\d+(?:[.,]\d+)?(?:e\+?\d+)?"
_CLOCK = r"^(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>[0-5]\d(?:[.,]\d+)?)$"
_UNITS = (  # ISO 8601, and 1h 2m 3s
    rf"(?i)^P?(?:(?<days>\d+)D)?T?(?:(?<hours>{_NUMBER})\s*h[a-z]*\s*)?(?:(?<minutes>{_NUMBER})\s*m(?:in[a-z]*)?\s*)?"
    rf"(?:(?<seconds>{_NUMBER})\s*(?:s[a-z]*)?)?$"
)
_THOUSANDS = r"^(\d{1,3}),(\d{3}(?:\.\d+)?)$"
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_HEADER_UNITS = {r"(?i:[\W_]ms\b|milli)|Ms$": 0.001, r"(?i:[\W_]min(s|utes)?\b)|Min(s|utes)?$": 60}  # of bare numbers


def _seconds(cells: pl.Series, table: str) -> pl.Series:
    """In whole seconds, from 761, 12:41, 0:12:41, PT12M41S or 12m 41s. A live stream's 0 is an empty cell."""
    unit = next((seconds for name, seconds in _HEADER_UNITS.items() if re.search(name, cells.name)), 1)
    cells = cells.str.normalize("NFKC")
    if unit != 1:
        numbers = parse_numbers(cells.str.strip_suffix("ms"), table, counts=unit < 1, marks_thousands=True)
        cells = (numbers * unit).round(3).cast(pl.String).fill_null(cells)
    totals, cells = [], cells.str.replace(_THOUSANDS, "${1}${2}")
    for pattern in (_CLOCK, _UNITS):
        parts = cells.str.extract_groups(pattern).struct.unnest()
        each = [
            pl.col(unit).str.replace(",", ".").cast(pl.Float64, strict=False) * _SECONDS[unit] for unit in parts.columns
        ]
        totals.append(parts.select(pl.when(pl.coalesce(each).is_not_null()).then(pl.sum_horizontal(each))).to_series())
    return totals[0].fill_null(totals[1]).round().cast(pl.Int64, strict=False).cast(pl.String).replace("0", "")


class Duration(NumberInput):
    columns = (Column("duration", "in seconds, or as 12:41", "number", _SPELLINGS, source="video", parse=_seconds),)

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self.workers, "Measuring videos", None)

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        return self._readings.fill(frame, self.columns[0], read_seconds, cached=False)
