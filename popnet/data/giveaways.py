"""Inputs that hold the outcome. A model would learn to read it off, and be worthless before publication."""

import re

import polars as pl

TEXT_INPUTS = ("headline", "description", "category")
_OUTCOMES = (
    r"views?|plays?|reactions?|(?:dis)?likes?|comments?|shares?|aufrufe?|reaktion(?:en)?|vues?|réactions?|vistas|"
    r"reproducciones|visualizaciones|reacciones|visualizações|reações|visualizzazioni|reazioni|weergaven|reacties"
)
_COUNT = r"\d[\d.,\s]*(?:(?:[kmb]|mil|mio|tsd|mln)\.?\s*(?:de\s)?)?"
_FIGURE = rf"{_COUNT}(?:{_OUTCOMES})\b"
_FIGURES = rf"{_FIGURE}(?:\s*[·•,]\s*{_COUNT}\p{{L}}+)*"
# As in "3.2K views · 21 reactions | Title", which is how Facebook names a page.
_ADDED_BY_A_PLATFORM = rf"(?i)^{_FIGURES}\s*(?:[|｜]\s*|$)|\s*[|｜]\s*{_FIGURES}$"
_NUMBER = r"(?i)(?<digits>\d+(?:[.,]\d+)*)\s?(?<scale>[kmb]\b|[万亿])?\s?(?<word>\p{L}*)"
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4, "亿": 1e8}
_ROWS_READ, _CHARACTERS_READ = 5000, 1000
_LEAST_ROWS, _LEAST_SHARE = 20, 0.05
# Spearman. Years and lengths of lists come near the lower one in real headlines, but swing far less than a count does.
_TELLING, _CERTAIN, _LEAST_SWING = 0.75, 0.95, 0.6
_LEAST_BINNED = 50


def is_outcome_name(column: str) -> bool:
    return bool(re.fullmatch(rf"(?i)(?:(?:video|post|total|num)[ _]?)?(?:{_OUTCOMES})(?:[ _]?count)?", column.strip()))


def without_counts(texts: pl.Series) -> pl.Series:
    """Takes off the counts that a platform has put before or after the author's text."""
    if not texts.str.contains(_ADDED_BY_A_PLATFORM).any():
        return texts
    return texts.str.replace_all(_ADDED_BY_A_PLATFORM, "").replace("", None)


def _numbers(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Each `number` in the texts, once for each `place` that it has: first, last, or before a certain word."""
    found = (
        rows.select("row", "channel", "value", text=pl.col(column).str.head(_CHARACTERS_READ))
        .with_row_index("order")
        .with_columns(found=pl.col("text").str.extract_all(_NUMBER))
        .explode("found")
        .drop_nulls("found")
    )
    parts = pl.col("found").str.extract_groups(_NUMBER).struct
    digits = (
        parts["digits"].str.replace_all(r"[.,](\d{3})", "${1}").str.replace(",", ".").cast(pl.Float64, strict=False)
    )
    found = found.with_columns(
        number=digits * parts["scale"].str.to_lowercase().replace_strict(_SCALES, default=1.0),
        place=parts["word"].str.to_lowercase(),
    ).drop_nulls("number")
    ends = (found.unique("order", keep=end).with_columns(place=pl.lit(f"({end})")) for end in ("first", "last"))
    return pl.concat([found.unique(["order", "place"], keep="first"), *ends]).sort("order")


def _telling_number(rows: pl.DataFrame, column: str) -> str | None:
    """Neighbours in a channel are compared, since an episode's number rises with a growing channel's views too."""
    steps = _numbers(rows, column).with_columns(
        number=(pl.col("number") + 1).log(2).diff().over("place", "channel"),
        value=pl.col("value").diff().over("place", "channel"),
    )
    places = (
        steps.drop_nulls("number")
        .group_by("place")
        .agg(
            pl.len(),
            pl.col("row", "found").first(),
            follows=pl.corr("number", "value", method="spearman").fill_nan(0),
            swing=pl.col("number").abs().median() / pl.col("value").abs().median(),
        )
        .filter(pl.col("len") >= max(_LEAST_ROWS, _LEAST_SHARE * rows.height))
        .filter(pl.col("follows") >= pl.when(pl.col("swing") >= _LEAST_SWING).then(_TELLING).otherwise(_CERTAIN))
        .sort("follows", "place", descending=True)
    )
    if places.is_empty():
        return None
    return 'a number in it rises and falls with the outcome, such as "{found}" in row {row}'.format(
        **places.with_columns(pl.col("found").str.strip_chars()).row(0, named=True)
    )


def _bands_of_the_outcome(rows: pl.DataFrame, column: str) -> str | None:
    """Real kinds of video overlap, or else stand well apart. Bands cut from the outcome touch."""
    bands = (
        rows.drop_nulls(column).group_by(column).agg(pl.len(), low=pl.min("value"), high=pl.max("value")).sort("low")
    )
    if not 1 < bands.height <= bands["len"].sum() / 10 or bands["len"].sum() < _LEAST_BINNED:
        return None
    gaps = (pl.col("low") - pl.col("high").shift()) / (pl.col("high").max() - pl.col("low").min())
    return "its values are bands of the outcome" if bands.select(gaps.is_between(0, 0.05).all()).item() else None


def giveaway(frame: pl.DataFrame) -> tuple[str, str] | None:
    """The first text that gives `value` away, and how."""
    columns = "row", "channel", "published", "value", *TEXT_INPUTS
    rows = frame.select(columns).gather_every(1 + frame.height // _ROWS_READ).sort("published", maintain_order=True)
    if rows.select(pl.col("channel").n_unique() > pl.len() / 2).item():  # few videos have a neighbour
        rows = rows.with_columns(channel=pl.lit(""))
    for column in TEXT_INPUTS:
        if rows[column].count() and (how := _telling_number(rows, column) or _bands_of_the_outcome(rows, column)):
            return column, how
    return None
