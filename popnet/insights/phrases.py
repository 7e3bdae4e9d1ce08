"""The words and phrases that recur in a text, as habits."""

import polars as pl

from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.subjects import EMPTY_WORDS
from popnet.insights.habits import LEAST_VIDEOS, Habit

_MOST_PHRASES, _LONGEST = 2000, 3
_MOSTLY = 0.5
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_TOKEN = rf"[{_UNSPACED}]|#?[\w--{_UNSPACED}]+(?:['’.-][\w--{_UNSPACED}]+)*[+#]*|[^\w\s]"
_OPENINGS = ("how to", "what is", "for beginners")  # say more than their words
_VAGUE = ("video", "part", "episode", "official", "feat")  # on their own


def _grams(texts: pl.Series) -> pl.DataFrame:
    """`row`, `size`, the phrase as `written`, and its `plain` form, under which plurals meet singulars."""
    word, lower = pl.col("word"), pl.col("word").str.to_lowercase().str.replace_all("’", "'")
    is_word, is_unspaced = word.str.contains(r"^#?\w"), word.str.contains(f"^[{_UNSPACED}]")
    is_long = (word.str.count_matches(r"\p{L}") > 2) | word.str.contains(r"^(\p{Lu}[\p{Lu}+#]|\d\p{Lu}$)") | is_unspaced
    singular = lower.str.strip_suffix("s")
    tokens = (
        pl.DataFrame({"word": texts.str.head(HEADLINE_CHARACTERS).str.extract_all(_TOKEN)})
        .with_row_index("row")
        .explode("word")
        .drop_nulls()
        .with_columns(
            plain=pl.when(singular.is_in(lower.unique().implode()) & (word.str.len_chars() > 4))
            .then(singular)
            .otherwise(lower),
            names=is_word & is_long & ~lower.is_in(EMPTY_WORDS),
            clause=(
                (pl.col("row") != pl.col("row").shift(fill_value=0)) | ~is_word | ~is_word.shift(fill_value=True)
            ).cum_sum(),
        )
    )
    found = []
    for size in range(1, _LONGEST + 1):
        written, plain = (
            pl.concat_str([pl.col(name).shift(-step) for step in range(size)], separator=" ")
            for name in ("word", "plain")
        )
        has_ends = (
            pl.col("names") & pl.col("names").shift(1 - size) & ~((is_unspaced | plain.is_in(_VAGUE)) & (size == 1))
        )
        is_phrase = (has_ends | plain.is_in(_OPENINGS)) & (pl.col("clause") == pl.col("clause").shift(1 - size))
        found.append(
            tokens.select("row", is_phrase=is_phrase, size=size, written=written, plain=plain).filter("is_phrase")
        )
    return pl.concat(found).unique(["row", "plain"], maintain_order=True)


def phrase_habits(texts: pl.Series, where: str) -> list[Habit]:
    """A word that mostly stands in a longer phrase is named by that."""
    phrases = (
        _grams(texts)
        .filter(pl.len().over("plain") >= LEAST_VIDEOS)
        .group_by("plain")
        .agg("row", pl.col("written").mode().sort().first(), count=pl.len())
        .sort("count", "plain", descending=[True, False])
        .head(_MOST_PHRASES)
    )
    within: dict[str, int] = {}
    for plain, count in phrases.select("plain", "count").iter_rows():
        words = plain.split(" ")
        for part in (words[1:], words[:-1]):
            within.setdefault(" ".join(part), count)
    spelled = phrases["written"].str.replace_all(f" ([{_UNSPACED}])", "${1}")
    return [
        Habit(f"“{written}” in the {where}", "phrase", rows.to_numpy().astype(int))
        for written, plain, rows in zip(spelled, phrases["plain"], phrases["row"], strict=True)
        if within.get(plain, 0) < _MOSTLY * len(rows)
    ]
