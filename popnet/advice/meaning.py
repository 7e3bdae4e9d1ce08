"""Whether another wording still says what a draft says."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from popnet.encoders.hub import MULTILINGUAL
from popnet.encoders.lexicon import Lexicon
from popnet.encoders.ngrams import plain_words
from popnet.encoders.word_files import prepared_words, resolved_words
from popnet.encoders.words import Words
from popnet.evaluation.pairs import Floats
from popnet.settings import WordSettings

_STEM, _LEAST_KEPT, _LEAST_COSINE = 5, 0.6, 0.7
_ENDING = r"(?:s|es|ed|ing|n?er|est|ly|y)$"
_LETTERS = r"[^\W\d]{2,}"
_NEGATION = (
    r"\b(?:not?|never|without|stop|avoid|nicht|kein\w*|nie|ohne|pas|jamais|sans|nunca|sin|não|sem|non|senza|не|нет|без)\b"
    r"|n['’]t\b|cannot|[不没無无]|ない"
)
_NUMBER = (
    r"\d+(?:[.,]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|sixty|ninety|hundred|thousand|million|billion)\b"
)


@cache
def _reader() -> Words:
    """The default sentence model, whatever words the run has: it is trained on paraphrases, and tells case."""
    settings = WordSettings(
        kind="contextual", repository=MULTILINGUAL, revision=None, file="model.safetensors", path=None, max_tokens=64
    )
    return Words(prepared_words(resolved_words(settings)), settings.max_tokens)


def _is_name(word: str) -> bool:
    """Title Case hides names, so the model's vocabulary is asked. It holds common spellings whole, commonest first."""
    lower = word.lower()
    plain, stem, capital = _reader().token_ids([lower, re.sub(_ENDING, "", lower), word])
    if word == lower or len(plain) != len(capital):
        return len(capital) < len(plain)
    return (word.isupper() or plain[0] > 2 * capital[0]) if len(plain) == 1 else len(stem) > 1


def _has_other_facts(text: str, other: str) -> bool:
    """Whether the text has a number or a name that the other lacks."""
    if set(re.findall(_NUMBER, text.lower())) - set(re.findall(_NUMBER, other.lower())):
        return True
    known = {word.removesuffix("s") for word in re.findall(_LETTERS, other.lower())}
    inner = re.findall(rf"(?<=\w ){_LETTERS}", text)
    capitalised = {word for word in inner if word.istitle()}
    is_sentence_case = sum(word.islower() and len(word) > 3 for word in inner) >= max(1, len(capitalised))
    new = (word for word in re.findall(_LETTERS, text) if word.lower().removesuffix("s") not in known)
    return any((is_sentence_case and word in capitalised) or _is_name(word) for word in new)


def _stems(text: str) -> dict[str, str]:
    return {word.removesuffix("s")[:_STEM]: word for word in plain_words(pl.Series([text]))[0]}


class Draft:
    """`facts` is the other text that is known of the video, and `rarity` weighs words."""

    def __init__(self, text: str, facts: str, rarity: Callable[[list[str]], Floats]) -> None:
        self.text, self._facts, self._rarity = text, facts, rarity

    def _is_negated_by(self, other: str) -> bool:
        return bool(re.search(_NEGATION, self.text.lower())) != bool(re.search(_NEGATION, other.lower()))

    def shares_its_words(self, other: str) -> bool:
        """Each has most of the other's rare words, and no "not" has come or gone."""
        own, others = _stems(self.text), _stems(other)
        words = others | own
        weights = dict(zip(words, self._rarity(list(words.values())) ** 2, strict=True))
        shared, *wholes = (np.sum([weights[stem] for stem in stems]) for stems in (own.keys() & others, own, others))
        return shared > _LEAST_KEPT * max(wholes) and not self._is_negated_by(other)

    def means_the_same(self, rewrite: str) -> bool:
        if self._is_negated_by(rewrite) or _has_other_facts(self.text, rewrite):
            return False
        own, other = Lexicon(_reader()).vectors([self.text.lower(), rewrite.lower()])
        return own @ other >= _LEAST_COSINE or self.shares_its_words(rewrite)

    def lacks_facts_of(self, rewrite: str) -> bool:
        return _has_other_facts(rewrite, f"{self.text} {self._facts}")
