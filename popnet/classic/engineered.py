"""The 35 engineered features of the Globoplay study, and averaged word vectors."""

import calendar
import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from popnet.classic.entities import count_entities
from popnet.encoders.words import Words
from popnet.errors import import_extra

TOPICS = 5
TOPIC_NAMES = ["main topic", *(f"closeness to topic {topic + 1}" for topic in range(TOPICS))]
_TOPIC_WORDS, _TOPIC_ROWS = 2000, 3000
_CHARACTERS = 2000  # of a description that is read for its sentiment, topics and vectors


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _without_stop_words(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in ENGLISH_STOP_WORDS]


def text_features(title: str, description: str) -> dict[str, float]:
    """Word rates and polarities are of the title and description together."""
    sentiment = import_extra("textblob.en", "classic").sentiment
    words, moods = (
        _words(f"{title} {description}"),
        {"title": sentiment(title), "description": sentiment(description[:_CHARACTERS])},
    )
    content, total = _without_stop_words(words), max(1, len(words))
    polarities = np.array([polarity for mood in moods.values() for _, polarity, *_ in mood.assessments])
    features = {
        "title words": len(_words(title)),
        "description words": len(_words(description)),
        "unique word rate": len(set(words)) / total,
        "non-stop word rate": len(content) / total,
        "unique non-stop word rate": len(set(content)) / max(1, len(content)),
        "mean word length": sum(map(len, words)) / total,
    }
    for name, mood in moods.items():
        features |= {f"{name} polarity": mood[0], f"{name} subjectivity": mood[1]}
    for name, signed in (("positive", polarities[polarities > 0]), ("negative", polarities[polarities < 0])):
        features[f"{name} word rate"] = len(signed) / total
        features[f"{name} rate among non-neutral"] = len(signed) / max(1, int(np.count_nonzero(polarities)))
        for summary in (np.mean, np.min, np.max):
            features[f"{summary.__name__} {name} polarity"] = float(summary(signed)) if len(signed) else 0.0
    return features


def fixed_features(frame: pl.DataFrame) -> pl.DataFrame:
    """The 29 that need no fitting."""
    features = pl.DataFrame(
        [text_features(*row) for row in frame.select("headline", "description").fill_null("").iter_rows()],
        infer_schema_length=None,
    )
    day = frame["published"].dt.weekday().fill_null(0)
    days = {name: day == number for number, name in enumerate(calendar.day_name, 1)} | {"weekend": day >= 6}
    return features.with_columns(**days, **{"named entities": pl.Series(count_entities(frame["headline"]))}).cast(
        pl.Float64
    )


def word_counts(frame: pl.DataFrame) -> sparse.csr_matrix:
    texts = frame.select(
        pl.concat_str("headline", pl.col("description").str.head(_CHARACTERS), separator=" ", ignore_nulls=True)
    ).to_series()
    return CountVectorizer(analyzer=lambda text: _without_stop_words(_words(text)) or [""]).fit_transform(texts)


def topics(counts: sparse.csr_matrix, training: NDArray[np.intp], seed: int) -> NDArray[np.float64]:
    """[videos, 6]: the main topic and the closeness to each. Words and topics come from the training rows."""
    frequency = np.bincount(counts[training].indices, minlength=counts.shape[1])
    counts = counts[:, np.argsort(-frequency, kind="stable")[: min(_TOPIC_WORDS, max(1, np.count_nonzero(frequency)))]]
    model = LatentDirichletAllocation(TOPICS, max_iter=6, max_doc_update_iter=15, random_state=seed)
    closeness = model.fit(counts[training[:: 1 + len(training) // _TOPIC_ROWS]]).transform(counts)
    return np.column_stack([closeness.argmax(axis=1), closeness])


def mean_vectors(texts: pl.Series, words: Words) -> NDArray[np.float32]:
    kept = [" ".join(_without_stop_words(_words(text[:_CHARACTERS]))) for text in texts.fill_null("")]
    return words.encode(kept).means()
