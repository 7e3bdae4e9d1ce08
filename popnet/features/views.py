"""Views of a video: fixed vectors, sparse or dense, on which linear models and similarities are built."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.features.ngrams import Vocabulary, character_grams, word_grams
from popnet.features.sequences import Sequences
from popnet.features.videos import Videos

Matrix = Any  # [videos, features]: a sparse or a dense array, with a row of zeros where the input is absent

CONTEXT = ("description", "category", "weekday")
# view: the input that it shows
INPUT_OF = {"ngrams": "headline", "meaning": "headline", "frames": "frames", "thumbnail": "thumbnail"} | {
    name: name for name in CONTEXT
}
HEADLINE_CHARACTERS, _DESCRIPTION_CHARACTERS = 400, 1000
_COMPONENTS, _SAMPLE_ROWS = 256, 8000
_ROWS_AT_ONCE = 8192


def weekday(frame: pl.DataFrame) -> pl.Series:
    return frame["published"].dt.weekday().cast(pl.String)


def _grams(view: str, frame: pl.DataFrame) -> list[sparse.csr_array]:
    if view == "ngrams":
        return [grams(frame["headline"], HEADLINE_CHARACTERS) for grams in (word_grams, character_grams)]
    if view == "description":
        return [word_grams(frame["description"], _DESCRIPTION_CHARACTERS, sizes=(1,))]
    labels = weekday(frame) if view == "weekday" else frame["category"].str.replace_all(r"\W+", "_")
    return [word_grams(labels, HEADLINE_CHARACTERS, sizes=(1,))]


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

    @classmethod
    def fit(cls, videos: Videos, names: Collection[str]) -> "Views":
        dense = [name for name in names if name not in ("ngrams", *CONTEXT)]
        return cls(
            {
                name: [Vocabulary.fit(grams) for grams in _grams(name, videos.frame)]
                for name in names
                if name not in dense
            },
            {name: Projection.fit(videos.inputs[INPUT_OF[name]]) for name in dense},
        )

    @property
    def names(self) -> list[str]:
        return [*self.vocabularies, *self.projections]

    def with_vectors(self, videos: Videos) -> pl.DataFrame:
        """The frame with a `<view>_vector` column for each dense view, after which no media is needed."""
        return videos.frame.with_columns(
            pl.Series(f"{name}_vector", project(videos.inputs[INPUT_OF[name]]).astype(np.float16))
            for name, project in self.projections.items()
        )

    def matrix(self, view: str, frame: pl.DataFrame) -> Matrix:
        """`frame` is from `with_vectors`. Rows have at most unit length."""
        if view in self.projections:
            return frame[f"{view}_vector"].cast(pl.Array(pl.Float32, self.projections[view].axes.shape[1])).to_numpy()
        parts = [weigh(grams) for weigh, grams in zip(self.vocabularies[view], _grams(view, frame), strict=True)]
        return sparse.hstack(parts, format="csr") * np.float32(len(parts) ** -0.5)

    def arrays(self) -> dict[str, NDArray[Any]]:
        parts: dict[str, Any] = {
            f"{view}.{index}": part for view, parts in self.vocabularies.items() for index, part in enumerate(parts)
        }
        return {
            f"{name}.{key}": array
            for name, part in (parts | self.projections).items()
            for key, array in vars(part).items()
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], names: Collection[str]) -> "Views":
        def vocabularies(view: str) -> list[Vocabulary]:
            prefixes = [prefix for prefix in (f"{view}.0", f"{view}.1") if f"{prefix}.buckets" in arrays]
            return [Vocabulary(arrays[f"{prefix}.buckets"], arrays[f"{prefix}.rarity"]) for prefix in prefixes]

        return cls(
            {name: vocabularies(name) for name in names if f"{name}.axes" not in arrays},
            {
                name: Projection(arrays[f"{name}.centre"], arrays[f"{name}.axes"])
                for name in names
                if f"{name}.axes" in arrays
            },
        )
