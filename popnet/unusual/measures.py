"""How far a headline departs from earlier ones, in each of the ways that headlines get spoiled."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders.lexicon import Lexicon
from popnet.encoders.ngrams import word_overlap
from popnet.encoders.subjects import EMPTY_WORDS
from popnet.evaluation.pairs import Floats
from popnet.unusual.subjects import Subjects
from popnet.unusual.tokens import Indices, Parsed, Sightings, Tokens

_STRENGTH_PRIOR_COUNT = 4  # in headlines
_MOST_HOLDERS = 3  # what more headlines hold is a house phrase
_USUAL_WORDS = 12


def _longest_run(tokens: Tokens, marked: NDArray[np.bool_]) -> Floats:
    steps, longest = np.arange(len(marked)), np.zeros(tokens.headlines)
    np.maximum.at(longest, tokens.owner, steps - np.maximum.accumulate(np.where(marked, 0, steps)))
    return longest


def _repeats(asked: Parsed) -> dict[str, Floats]:
    """Each kind has a limit of its own, since a house style that has one seldom has the others."""
    words = asked.words
    marks = asked.texts.str.replace_all(r"[\s\p{M}\p{Cf}\x{FFFD}]", "").str.extract_all(r"\W+")
    most_often = asked.split.list.eval(pl.element().unique_counts()).list.max().fill_null(0).to_numpy()
    return {
        "stutter": _longest_run(words, (words.code == np.roll(words.code, 1)) & words.follows),
        "same_word": most_often / np.sqrt(np.maximum(words.counts / _USUAL_WORDS, 1)),
        "echo": words.sums(asked.pairs.are_repeats()) / (words.counts + 1),
        "marks": marks.list.eval(pl.element().str.len_chars()).list.max().fill_null(0).to_numpy().astype(float),
    }


class Earlier:
    """Real headlines. The frames of both these and those that are measured need `headline`, `style` and `key`."""

    def __init__(self, rows: pl.DataFrame, lexicon: Lexicon | None) -> None:
        """`rows` are sorted by style. They have a standardised `surprise`, and the number of their `copies`."""
        parsed = Parsed.of(rows)
        self._words, self._pairs = Sightings(parsed.words), Sightings(parsed.pairs)
        self._wholes, self._trigrams = Sightings(parsed.wholes), Sightings(parsed.trigrams)
        self._surprises = np.concatenate([[0], rows["surprise"].to_numpy()[self._words.places].cumsum()])
        self._keys, self._recurs = rows["key"].hash().to_numpy(), rows["copies"].to_numpy() > _MOST_HOLDERS
        self._split, self._subjects = parsed.split, Subjects(parsed, lexicon) if lexicon else None

    def measure(self, rows: pl.DataFrame) -> dict[str, Floats]:
        """Each is [rows], and larger for a stranger headline. A row knows the earlier ones before its `until`."""
        asked, until, keys = Parsed.of(rows), rows["until"].to_numpy(), rows["key"].hash().to_numpy()
        words, texts = asked.words, asked.texts
        start, end = self._words.before(words, until)
        strength = np.maximum(self._surprises[end] - self._surprises[start], 0) / (end - start + _STRENGTH_PRIOR_COUNT)
        names = ~asked.spellings.is_in(EMPTY_WORDS).to_numpy()
        is_keyword, strength = (
            names & (end - start > 1) & (asked.spellings.str.len_bytes() > 2).to_numpy(),
            names * strength,
        )
        # Stuffing sets well-known and strong words side by side that never stood together.
        is_new_pair = words.follows & (self._pairs.counts(asked.pairs, until) == 0)
        novelty = asked.trigrams.sums(1 / (1 + self._trigrams.counts(asked.trigrams, until)))
        return {
            "strong_pairs": np.sqrt(words.sums(np.minimum(strength, np.roll(strength, 1)) * is_new_pair)),
            "keyword_run": _longest_run(words, is_new_pair & is_keyword & np.roll(is_keyword, 1)),
            "length": np.log1p(texts.str.len_chars().to_numpy()),
            "hashtags": texts.str.count_matches(r"#\p{L}").to_numpy().astype(float),
            **_repeats(asked),
            "capitals": (texts.str.count_matches(r"\p{Lu}") / (texts.str.count_matches(r"\p{L}") + 3)).to_numpy(),
            "new_spelling": novelty / (asked.trigrams.counts + 5),
            "new_words": words.sums(start == end) / (words.counts + 1),
            "distance": self._subjects.distance(asked, start == end, until) if self._subjects else np.zeros(len(keys)),
            "reuse": self._reuse(asked, until, keys),
        }

    def _holders(self, sightings: Sightings, tokens: Tokens, until: Indices) -> Indices:
        """[2, matches]: a headline, and an earlier one with which it shares a token that is no house phrase."""
        start, end = sightings.before(tokens, until)
        token, step = np.nonzero(
            np.arange(_MOST_HOLDERS) < np.where(end - start > _MOST_HOLDERS, 0, end - start)[:, None]
        )
        return np.stack([tokens.owner[token], sightings.places[start[token] + step]])

    def _reuse(self, asked: Parsed, until: Indices, keys: NDArray[np.uint64]) -> Floats:
        """The highest overlap of a headline's words with those of another video."""
        owner, place = np.hstack(
            [self._holders(self._pairs, asked.pairs, until), self._holders(self._wholes, asked.wholes, until)]
        )
        is_other, closest = (keys[owner] != self._keys[place]) & ~self._recurs[place], np.zeros(len(keys))
        owner, place = np.divmod(np.unique((owner * len(self._keys) + place)[is_other]), len(self._keys))
        np.maximum.at(closest, owner, word_overlap(asked.split.gather(owner), self._split.gather(place)))
        return closest
