"""The habits that a run's history shows without its pictures."""

import calendar
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import polars as pl

from popnet.inputs.context import CategoryInput, NumberInput, TextInput
from popnet.inputs.duration import Duration
from popnet.inputs.hour import Hour
from popnet.inputs.protocol import Input
from popnet.insights.habits import LEAST_VIDEOS, Habit
from popnet.insights.phrases import phrase_habits
from popnet.predictor.predictor import Predictor

_FORMS = {
    "A number in the headline": r"\b\d+\b",
    "A headline that starts with a number": r"^\W*\d",
    "A year in the headline": r"\b20[0-4]\d\b",
    "A question as the headline": r"[?？؟]",
    "An exclamation mark in the headline": r"[!！]",
    "A long word in CAPITALS in the headline": r"\b\p{Lu}{5,}\b",
    "A headline all in capitals": r"^\P{Ll}*\p{Lu}{3}\P{Ll}*$",
    "An emoji in the headline": r"\p{Emoji_Presentation}",
    "A hashtag in the headline": r"#\p{L}",
    "Brackets in the headline": r"[(\[【]",
    "A headline in parts, with a colon, dash or bar": r"[:|]\s|\s[-–—]\s",
}
_MINUTES = np.array([0.25, 0.5, 0.75, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600])
_HOURS_A_BAND, _MOST_CATEGORIES = 4, 200


def _where(kind: str, named: Mapping[str, pl.Series]) -> Iterator[Habit]:
    return (Habit(name, kind, has.arg_true().to_numpy().astype(np.intp)) for name, has in named.items())


def _extremes(numbers: pl.Series, name: str, rounded: Callable[[float], tuple[float, str]]) -> dict[str, pl.Series]:
    """About the lowest and the highest quarter. `name` has a place for "over 5"."""
    if not numbers.count():
        return {}
    (low, lower), (high, upper) = (rounded(numbers.quantile(share) or 0) for share in (0.25, 0.75))
    under = {name.format(f"under {lower}"): numbers < low} if (numbers < low).sum() >= LEAST_VIDEOS else {}
    over = {name.format(f"over {upper}"): numbers > high} if (numbers > high).sum() >= LEAST_VIDEOS else {}
    # Where a quarter share the lowest or the highest number, nothing lies beyond.
    return (under or {name.format(f"of {lower} or less"): numbers <= low}) | (
        over or {name.format(f"of {upper} or more"): numbers >= high}
    )


def _round_number(number: float) -> tuple[float, str]:
    return (rounded := float(f"{number:.2g}")), f"{rounded:,.10g}"


def _round_length(seconds: float) -> tuple[float, str]:
    minutes = float(_MINUTES[np.abs(np.log(60 * _MINUTES / max(seconds, 1))).argmin()])
    return (
        60 * minutes,
        f"{60 * minutes:g} seconds"
        if minutes <= 1
        else f"{minutes:g} minutes"
        if minutes < 120
        else f"{minutes / 60:g} hours",
    )


def _headline_habits(headlines: pl.Series) -> Iterator[Habit]:
    yield from phrase_habits(headlines, "headline")
    yield from _where("form", {name: headlines.str.contains(pattern) for name, pattern in _FORMS.items()})
    yield from _where("form", _extremes(headlines.str.len_chars(), "A headline {} characters", _round_number))


def _weekday_habits(published: pl.Series) -> Iterator[Habit]:
    days = {f"Publishing on a {name}": published.dt.weekday() == day for day, name in enumerate(calendar.day_name, 1)}
    return _where("weekday", days | {"Publishing at the weekend": published.dt.weekday() > 5})


def _input_habits(each: Input, cells: pl.Series, choices: list[str]) -> Iterator[Habit]:
    title = each.title.removeprefix("Own ").removesuffix(" column").capitalize()
    if isinstance(each, Duration):
        yield from _where("length", _extremes(cells, "A video {}", _round_length))
    elif isinstance(each, Hour):
        for start in range(0, 24, _HOURS_A_BAND):
            name = f"Publishing between {start}:00 and {start + _HOURS_A_BAND}:00"
            yield from _where("hour", {name: cells.is_between(start, start + _HOURS_A_BAND, "left")})
    elif isinstance(each, NumberInput):
        yield from _where("column", _extremes(cells, title + " {}", _round_number))
    elif isinstance(each, CategoryInput):
        spelled = dict(zip(each.words_of(pl.DataFrame({each.columns[0].name: choices})), choices, strict=True))
        common = (
            cells.drop_nulls().value_counts(sort=True).filter(pl.col("count") >= LEAST_VIDEOS).head(_MOST_CATEGORIES)
        )
        yield from _where(
            "column", {f"{title}: {spelled.get(cell, cell)}": cells == cell for cell in sorted(common[cells.name])}
        )
    elif isinstance(each, TextInput):
        yield from phrase_habits(cells, title.lower())


def column_habits(predictor: Predictor, frame: pl.DataFrame) -> list[Habit]:
    """`frame` holds rows of its history."""
    habits = [*_headline_habits(frame["headline"]), *_weekday_habits(frame["published"])]
    for name, each in predictor.inputs.items():
        if f"{name}_cells" in frame.columns and each.columns:
            habits += _input_habits(
                each, frame[f"{name}_cells"], predictor.facts["choices"].get(each.columns[0].name, [])
            )
    return [habit for habit in habits if LEAST_VIDEOS <= len(habit.rows) <= frame.height - LEAST_VIDEOS]
