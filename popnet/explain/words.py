"""What each word of a headline does."""

import itertools
import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders import HEADLINE_CHARACTERS
from popnet.encoders.words import Word
from popnet.errors import PopnetError
from popnet.explain.variants import with_headlines
from popnet.inputs.context import TextInput
from popnet.inputs.headline import Headline
from popnet.inputs.videos import Videos
from popnet.predictor.answers import answers
from popnet.predictor.predictor import Predictor
from popnet.results import WordEffect
from popnet.terms.baseline import Floats
from popnet.terms.neural import NeuralTerm

METHODS = ("deletion", "integrated-gradients")
_MOST_WORDS = 80  # of a text other than the headline


def deleted(headline: str, word: Word) -> str:
    before, after = headline[: word.start], headline[word.end :]
    return before + (after.lstrip() if not before or before[-1].isspace() else after)


def _spaced_words(headline: str) -> list[Word]:
    return [Word(*match.span(), 1) for match in re.finditer(r"\S+", headline)]


def _sum_by_word(values: NDArray[np.float32], words: list[Word]) -> Floats:
    """values: [tokens]. Words past the last token that the network reads get 0."""
    owners = np.repeat(np.arange(len(words)), [word.tokens for word in words])[: len(values)]
    return np.bincount(owners, values[: len(owners)], len(words)).astype(float)


def _split(headline: Headline, videos: Videos) -> list[list[Word]]:
    split = headline.words.split if headline.name in videos.inputs else _spaced_words
    return list(map(split, headline.cells(videos.frame).fill_null("")))


class Deletions:
    """Scores each video whole, without its headline, and without each word, all in one batch."""

    def __init__(self, predictor: Predictor, headline: Headline, videos: Videos) -> None:
        self._predictor, self._headline, self._videos = predictor, headline, videos
        self._split, model, versions = _split(headline, videos), predictor.model, []
        has_weight = any(map(model.weighs, predictor.inputs.reading(headline)))
        for text, words in zip(headline.cells(videos.frame), self._split, strict=True):
            # Words that no part of the model reaches cannot matter, which bounds the work on a long caption.
            in_reach = np.cumsum([0, *(word.tokens for word in words)]) < predictor.settings.words.max_tokens
            read = [
                word for word, near in zip(words, in_reach, strict=False) if near or word.start < HEADLINE_CHARACTERS
            ]
            versions.append([text, None, *(deleted(text, word) for word in read)] if has_weight else [text])
        counts = np.array([len(texts) for texts in versions])
        copies = videos.select(np.repeat(np.arange(len(videos)), counts))
        self._versions = with_headlines(copies, predictor.inputs, headline, list(itertools.chain(*versions)))
        self._scores, self._wholes = model.scores(self._versions, predictor.past), counts.cumsum() - counts
        self._losses = [each[0] - each[1:] for each in np.split(model.weights.score(self._scores), self._wholes[1:])]
        self.lifts = np.array([each[:1].sum() for each in self._losses])

    def answers(self) -> pl.DataFrame:
        return answers(self._predictor, self._versions, self._scores)[self._wholes]

    def effects(self) -> list[list[WordEffect]]:
        padded = [
            np.pad(each[1:], (0, len(words) - len(each[1:])))
            for each, words in zip(self._losses, self._split, strict=True)
        ]
        return _described(self._predictor, self._headline, self._videos, self._split, padded)


def word_effects(predictor: Predictor, videos: Videos, method: str = "deletion") -> list[list[WordEffect]]:
    """For each video. By default a word's effect is the whole score with it, less the whole score without it."""
    if method not in METHODS:
        raise PopnetError(f"--words is {method}, but must be {' or '.join(METHODS)}.")
    headline, model, neural = predictor.inputs.headline, predictor.model, predictor.model.term(NeuralTerm)
    if headline is None:
        return [[] for _ in range(len(videos))]
    if method == "deletion" or not any(map(model.weighs, predictor.inputs.reading(headline))):
        return Deletions(predictor, headline, videos).effects()
    if neural is None:
        raise PopnetError("This run has no neural network, so it has no gradients. Use --words deletion.")
    from popnet.explain.gradients import integrated_gradients

    credits = integrated_gradients(neural, videos, headline.name) * model.weights.terms[neural.name]
    split, trust = _split(headline, videos), model.scores(videos, predictor.past).doubts.trust
    return _described(predictor, headline, videos, split, list(map(_sum_by_word, credits * trust[:, None], split)))


def _described(
    predictor: Predictor, headline: Headline, videos: Videos, split: list[list[Word]], effects: list[Floats]
) -> list[list[WordEffect]]:
    headlines, neural = headline.cells(videos.frame).fill_null(""), predictor.model.term(NeuralTerm)
    attention = neural.attention(videos, headline.name) if neural else np.zeros((len(videos), 0), np.float32)
    return [
        [
            WordEffect(
                word=text[word.start : word.end],
                attention=share,
                effect=effect,
                joined=bool(text[word.end : word.end + 1].strip()),
            )
            for word, share, effect in zip(
                words, _sum_by_word(tokens, words).tolist(), changes.round(6).tolist(), strict=True
            )
        ]
        for text, words, tokens, changes in zip(headlines, split, attention, effects, strict=True)
    ]


def text_effects(predictor: Predictor, video: Videos) -> dict[str, list[WordEffect]]:
    """By deletion, for the first words of one video's other texts that have weight."""
    inputs, found = predictor.inputs, {}
    weighed = [each for name, each in inputs.items() if isinstance(each, TextInput) and predictor.model.weighs(name)]
    for column in (column for each in weighed for column in each.columns if column.kind == "text"):
        if column not in Headline.columns and (text := video.frame[column.name][0]):
            words = _spaced_words(text)[:_MOST_WORDS]
            versions = pl.Series(column.name, [text, *(deleted(text, word).strip() or None for word in words)])
            copies = video.repeated(len(versions))
            scores = predictor.model.score(Videos(copies.frame.with_columns(versions), copies.inputs), predictor.past)
            found[column.name] = [
                WordEffect(word=text[word.start : word.end], attention=0.0, effect=effect, joined=False)
                for word, effect in zip(words, (scores[0] - scores[1:]).round(6).tolist(), strict=True)
            ]
    return found
