"""Inputs that hold the outcome. A model would learn to read it off, and be worthless before publication."""

import re

import polars as pl

_OUTCOMES = (
    r"views?|plays?|reactions?|(?:dis)?likes?|comments?|shares?|aufrufe?|reaktion(?:en)?|vues?|réactions?|vistas|"
    r"reproducciones|visualizaciones|reacciones|visualizações|reações|visualizzazioni|reazioni|weergaven|reacties"
)
_RESULTS = (  # what analytics report besides counts
    r"watch ?time|watched|viewed|viewers?|viewing|impressions?|clicks?|ctr|click ?through|retention|engagements?|"
    r"interactions?|reach|saves?|saved|favou?rites?|bookmarks?|re(?:tweets?|posts?|vines?)|loops?|diggs?|revenue|"
    r"earnings?|rpm|cpm|subscribers?|follows|completion|wiedergabezeit|kommentare?|impressionen"
)
_COUNT = r"\d[\d.,\s]*(?:(?:[kmb]|mil|mio|tsd|mln)\.?\s*(?:de\s)?)?"
_FIGURE = rf"{_COUNT}(?:{_OUTCOMES})\b"
_FURTHER = rf"(?:\s*[·•,]\s*{_COUNT}\p{{L}}+)"
_NUMBER = r"(?i)(?<digits>\d+(?:[.,]\d+)*)\s?(?<scale>[kmb]\b|[万亿])?\s?(?<word>\p{L}*)"
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4, "亿": 1e8}
_ROWS_READ, _CHARACTERS_READ = 5000, 1000
_LEAST_ROWS, _LEAST_SHARE = 20, 0.05
# Spearman. Years and lengths of lists come near the lower one in real headlines, but swing far less than a count does.
_TELLING, _CERTAIN, _LEAST_SWING = 0.75, 0.99, 0.6
_TELLING_ALONE = 0.9  # for a column of numbers, which may well be a strong cause
_LEAST_DISTINCT = 15  # a count takes many values; a number of guests, few
_LEAST_BINNED = 50
_LEAST_WITH_COUNTS, _SHARE_WITH_COUNTS = 5, 0.2


def is_outcome_name(column: str) -> bool:
    return bool(re.fullmatch(rf"(?i)(?:(?:video|post|total|num)[ _]?)?(?:{_OUTCOMES})(?:[ _]?count)?", column.strip()))


def sounds_like_an_outcome(column: str) -> bool:
    """By any word of its name, so that `likeCount` and `Watch time (hours)` are both caught."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    return bool(re.search(rf"(?i)\b(?:{_OUTCOMES}|{_RESULTS})(?:count)?\b", words))


def _set_apart(figures: str) -> str:
    return rf"(?i)^{figures}\s*(?:[|｜]\s*|$)|\s*[|｜]\s*{figures}$"


def without_counts(texts: pl.Series) -> pl.Series:
    """Takes off the counts that a platform has put around the author's text, as in "3.2K views · 21 reactions | Title".

    A single count may be the author's own, as in "10 Plays | Best of the week", unless many rows have one.
    """
    pattern = _set_apart(f"{_FIGURE}{_FURTHER}*")
    count = texts.str.contains(pattern).sum()
    if count < max(_LEAST_WITH_COUNTS, _SHARE_WITH_COUNTS * texts.count()):
        pattern = _set_apart(f"{_FIGURE}{_FURTHER}+")
    return texts.str.replace_all(pattern, "").replace("", None) if count else texts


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


def _telling_number(rows: pl.DataFrame, column: str, telling: float) -> str | None:
    """Neighbours in a channel are compared, since an episode's number rises with a growing channel's views too."""
    steps = _numbers(rows, column).with_columns(
        distinct=pl.col("number").n_unique().over("place"),
        number=(pl.col("number") + 1).log(2).diff().over("place", "channel"),
        value=pl.col("value").diff().over("place", "channel"),
    )
    places = (
        steps.drop_nulls("number")
        .group_by("place")
        .agg(
            pl.len(),
            pl.col("row", "found", "distinct").first(),
            follows=pl.corr("number", "value", method="spearman").fill_nan(0),
            swing=pl.col("number").abs().median() / pl.col("value").abs().median(),
        )
        .filter(pl.col("len") >= max(_LEAST_ROWS, _LEAST_SHARE * rows.height), pl.col("distinct") >= _LEAST_DISTINCT)
        .filter(pl.col("follows") >= pl.when(pl.col("swing") >= _LEAST_SWING).then(telling).otherwise(_CERTAIN))
        .sort("follows", "place", descending=True)
    )
    if places.is_empty():
        return None
    return 'a number in it rises and falls with the outcome, such as "{found}" in row {row}'.format(
        **places.with_columns(pl.col("found").str.strip_chars()).row(0, named=True)
    )


def _are_bands(rows: pl.DataFrame, column: str, outcome: pl.Expr) -> bool:
    """Real kinds of video overlap, or else stand well apart. Bands cut from the outcome touch."""
    known = rows.select(column, outcome=outcome).drop_nulls()
    bands = known.group_by(column).agg(low=pl.min("outcome"), high=pl.max("outcome")).sort("low", "high")
    if not 1 < bands.height <= known.height / 10 or known.height < _LEAST_BINNED:
        return False
    gaps = (pl.col("low") - pl.col("high").shift()) / (pl.col("high").max() - pl.col("low").min())
    return bands.select(gaps.is_between(-0.01, 0.05).all()).item()


def _bands_of_the_outcome(rows: pl.DataFrame, column: str) -> str | None:
    """Of the value as it is, per follower, or against its channel."""
    value, followers = pl.col("value"), pl.when(pl.col("followers") > 0).then(pl.col("followers").log(2))
    outcomes = value, value - followers, value - value.median().over("channel")
    return "its values are bands of the outcome" if any(_are_bands(rows, column, each) for each in outcomes) else None


def giveaway(frame: pl.DataFrame, texts: list[str], numbers: list[str]) -> tuple[str, str] | None:
    """The first column that gives `value` away, and how."""
    columns = "row", "channel", "published", "value", "followers", *texts, *numbers
    rows = frame.select(columns).gather_every(1 + frame.height // _ROWS_READ).sort("published", maintain_order=True)
    if rows.select(pl.col("channel").n_unique() > pl.len() / 2).item():  # few videos have a neighbour
        rows = rows.with_columns(channel=pl.lit(""))
    for column, telling in (dict.fromkeys(texts, _TELLING) | dict.fromkeys(numbers, _TELLING_ALONE)).items():
        if rows[column].count() and (
            how := _telling_number(rows, column, telling) or _bands_of_the_outcome(rows, column)
        ):
            return column, how
    return None
