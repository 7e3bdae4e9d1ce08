"""Views of a video: fixed vectors, sparse or dense, on which linear models and similarities are built."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.encoders.ngrams import Vocabulary, character_grams, word_grams
from popnet.encoders.sequences import Sequences
from popnet.inputs.nystroem import Nystroem
from popnet.inputs.videos import Videos

Matrix = Any  # [videos, features]: a sparse or a dense array, with a row of zeros where the input is absent

CONTEXT = ("description", "category", "weekday")
LOOKALIKES = "lookalikes"
# view: the input that it shows
INPUT_OF = {"ngrams": "headline", "meaning": "headline", "frames": "frames", "thumbnail": "thumbnail"}
INPUT_OF |= {LOOKALIKES: "thumbnail"} | {name: name for name in CONTEXT}
HEADLINE_CHARACTERS, _DESCRIPTION_CHARACTERS = 400, 1000
_COMPONENTS, _SAMPLE_ROWS = 256, 8000
_ROWS_AT_ONCE = 8192
_PART_WEIGHTS = np.array([1, 1, 0.5, 0.35], np.float32)  # words, characters, outline, measurements


def weekday(frame: pl.DataFrame) -> pl.Series:
    return frame["published"].dt.weekday().cast(pl.String)


def _outline(headlines: pl.Series) -> pl.Series:
    """The headline with each word reduced to its case, and each digit to 0. Marks and emoji stay."""
    kinds = {
        r"\p{Lu}{2,}": "\ue000",
        r"\p{Lu}\p{Ll}*": "\ue001",
        r"[\p{Ll}\p{Lo}\p{M}]+": "\ue002",
        r"\d": "0",
        r"\s": "",
    }
    for pattern, mark in kinds.items():
        headlines = headlines.str.replace_all(pattern, mark)
    return headlines


def _measurements(headlines: pl.Series) -> pl.Series:
    """Length and share of capitals in coarse steps, as words. Scaling n-grams to unit length hides them."""
    capitals = headlines.str.count_matches(r"\p{Lu}") / (headlines.str.count_matches(r"\p{L}") + 1)
    length, words = headlines.str.len_chars(), headlines.str.count_matches(r"\S+")
    steps = 2 * length.log(2), 2 * length.log(2) + 0.5, 2 * words.log(2), 6 * capitals.sqrt()
    return pl.select(pl.format("a{} b{} w{} c{}", *(step.cast(pl.Int64, strict=False) for step in steps))).to_series()


def _grams(view: str, frame: pl.DataFrame) -> list[sparse.csr_array]:
    if view == "ngrams":
        texts = frame["headline"].str.head(HEADLINE_CHARACTERS)
        return [
            word_grams(texts, (1, 2)),
            character_grams(texts, (1, 2, 3, 4, 5)),
            character_grams(_outline(texts), (1, 2, 3, 5)),
            word_grams(_measurements(texts), (1,)),
        ]
    if view == "description":
        return [word_grams(frame["description"].str.head(_DESCRIPTION_CHARACTERS), (1,))]
    return [word_grams(weekday(frame) if view == "weekday" else frame["category"].str.replace_all(r"\W+", "_"), (1,))]


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _evened(sequences: Sequences) -> NDArray[np.float32]:
    """Mean vectors, with a square root so that a few strong features do not decide."""
    means = sequences.means()
    return _unit(np.copysign(np.sqrt(np.abs(means)), means))


@dataclass(frozen=True)
class Projection:
    """Principal components of an input's mean vector. They keep a history of pictures small."""

    centre: NDArray[np.float32]  # [features]
    axes: NDArray[np.float32]  # [features, components]

    @classmethod
    def fit(cls, sequences: Sequences) -> "Projection":
        from sklearn.utils.extmath import randomized_svd

        rows = np.flatnonzero(sequences.lengths)
        sample = _evened(sequences.select(rows[:: 1 + len(rows) // _SAMPLE_ROWS]))
        centre = sample.mean(axis=0)
        _, sizes, axes = randomized_svd(sample - centre, min(_COMPONENTS, *sample.shape), n_iter=2, random_state=0)
        return cls(centre, np.ascontiguousarray((axes * (sizes[:, None] > 1e-3)).T))

    def __call__(self, sequences: Sequences) -> NDArray[np.float32]:
        vectors = np.zeros((len(sequences.lengths), self.axes.shape[1]), np.float32)
        present = np.flatnonzero(sequences.lengths)
        for first in range(0, len(present), _ROWS_AT_ONCE):
            rows = present[first : first + _ROWS_AT_ONCE]
            vectors[rows] = _unit((_evened(sequences.select(rows)) - self.centre) @ self.axes)
        return vectors


@dataclass(frozen=True)
class Views:
    vocabularies: dict[str, list[Vocabulary]]
    projections: dict[str, Projection]
    landmarks: Nystroem | None = None  # among thumbnails

    @classmethod
    def fit(cls, videos: Videos, names: Collection[str]) -> "Views":
        counted = [name for name in names if name in ("ngrams", *CONTEXT)]
        dense = [name for name in names if name not in (*counted, LOOKALIKES)]
        vocabularies = {name: [Vocabulary.fit(grams) for grams in _grams(name, videos.frame)] for name in counted}
        projections = {name: Projection.fit(videos.inputs[INPUT_OF[name]]) for name in dense}
        if LOOKALIKES not in names:
            return cls(vocabularies, projections)
        return cls(vocabularies, projections, Nystroem.among(projections["thumbnail"](videos.inputs["thumbnail"])))

    @property
    def names(self) -> list[str]:
        return [*self.vocabularies, *self.projections, *[LOOKALIKES] * bool(self.landmarks)]

    def with_vectors(self, videos: Videos) -> pl.DataFrame:
        """The frame with a `<view>_vector` column for each dense view, after which no media is needed."""
        return videos.frame.with_columns(
            pl.Series(f"{name}_vector", project(videos.inputs[INPUT_OF[name]]).astype(np.float16))
            for name, project in self.projections.items()
        )

    def matrix(self, view: str, frame: pl.DataFrame) -> Matrix:
        """`frame` is from `with_vectors`. Rows have at most unit length, but for lookalikes."""
        if view == LOOKALIKES and self.landmarks:
            return self.landmarks(self.matrix("thumbnail", frame))
        if view in self.projections:
            return frame[f"{view}_vector"].cast(pl.Array(pl.Float32, self.projections[view].axes.shape[1])).to_numpy()
        weights = _unit(_PART_WEIGHTS[None, : len(self.vocabularies[view])])[0]
        parts = zip(self.vocabularies[view], _grams(view, frame), weights, strict=True)
        return sparse.hstack([vocabulary(grams) * weight for vocabulary, grams, weight in parts], format="csr")

    def arrays(self) -> dict[str, NDArray[Any]]:
        parts: dict[str, Any] = {
            f"{view}.{index}": part for view, parts in self.vocabularies.items() for index, part in enumerate(parts)
        }
        parts |= {LOOKALIKES: self.landmarks} if self.landmarks else {}
        return {
            f"{name}.{key}": array
            for name, part in (parts | self.projections).items()
            for key, array in asdict(part).items()
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], names: Collection[str]) -> "Views":
        def vocabularies(view: str) -> list[Vocabulary]:
            prefixes = [f"{view}.{index}" for index in range(len(_PART_WEIGHTS)) if f"{view}.{index}.buckets" in arrays]
            return [Vocabulary(arrays[f"{prefix}.buckets"], arrays[f"{prefix}.rarity"]) for prefix in prefixes]

        return cls(
            {name: vocabularies(name) for name in names if f"{name}.0.buckets" in arrays},
            {
                name: Projection(arrays[f"{name}.centre"], arrays[f"{name}.axes"])
                for name in names
                if f"{name}.axes" in arrays
            },
            Nystroem(arrays[f"{LOOKALIKES}.vectors"]) if LOOKALIKES in names else None,
        )
