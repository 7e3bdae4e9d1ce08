"""Fixed vectors of a video, sparse or dense, on which linear models and similarities are built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.encoders.ngrams import Vocabulary, word_grams
from popnet.encoders.sequences import Sequences
from popnet.inputs.nystroem import Nystroem
from popnet.inputs.videos import Videos

Matrix = Any  # [videos, features]: a sparse or a dense array, with a row of zeros where the input is absent
Arrays = Mapping[str, NDArray[Any]]

_COMPONENTS, _SAMPLE_ROWS = 256, 8000
_ROWS_AT_ONCE = 8192
_KNOTS, _STEPS, _BUMP_WIDTH = 65, 12, 0.14


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.divide(vectors, np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), dtype=np.float32)


@dataclass(kw_only=True, eq=False)
class Representation:
    name: str
    input: str
    part: str = "vectors"  # of model.precedent
    finds_similar: bool = False  # it counts for the similar videos that are shown
    variance: float = 0.0  # that it is first taken to explain within a channel, where luck has 1; 0 for none
    decay: float = 0.0  # of likeness with the angle between two videos: see `terms.kernel`

    def fit(self, videos: Videos) -> None:
        raise NotImplementedError

    def columns(self, videos: Videos) -> list[pl.Series]:
        """What `matrix` needs besides the table's cells. A history keeps these, and then needs no media."""
        return []

    def matrix(self, frame: pl.DataFrame) -> Matrix:
        raise NotImplementedError

    def basis(self) -> NDArray[np.float32] | None:
        """[features, features], in which a ridge should penalise its slopes; None for the features' own."""
        return None

    def arrays(self) -> Arrays:
        raise NotImplementedError

    def load(self, arrays: Arrays) -> None:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False)
class Ngrams(Representation):
    """Kinds of hashed n-grams, side by side. Rows have at most unit length."""

    count: Callable[[pl.DataFrame], list[sparse.csr_array]]
    weights: tuple[float, ...] = (1,)  # of each kind
    part: str = "context"
    _vocabularies: list[Vocabulary] = field(init=False)

    def fit(self, videos: Videos) -> None:
        self._vocabularies = [Vocabulary.fit(grams) for grams in self.count(videos.frame)]

    def matrix(self, frame: pl.DataFrame) -> Matrix:
        kinds = zip(self._vocabularies, self.count(frame), _unit(np.array([self.weights], np.float32))[0], strict=True)
        return sparse.hstack([vocabulary(grams) * weight for vocabulary, grams, weight in kinds], format="csr")

    def arrays(self) -> Arrays:
        return {
            f"{kind}.{key}": getattr(vocabulary, key)
            for kind, vocabulary in enumerate(self._vocabularies)
            for key in ("buckets", "rarity")
        }

    def load(self, arrays: Arrays) -> None:
        kinds = range(len(self.weights))
        self._vocabularies = [Vocabulary(arrays[f"{kind}.buckets"], arrays[f"{kind}.rarity"]) for kind in kinds]


@dataclass(kw_only=True, eq=False)
class MeanVector(Representation):
    """Principal components of an input's mean vector, at unit length. They keep a history of pictures small."""

    finds_similar: bool = True
    variance: float = 0.3
    unread: int = 0  # features at the end of each vector
    _centre: NDArray[np.float32] = field(init=False)  # [features]
    _axes: NDArray[np.float32] = field(init=False)  # [features, components]

    def _evened(self, sequences: Sequences) -> NDArray[np.float32]:
        """Mean vectors, with a square root so that a few strong features do not decide."""
        means = sequences.means()[:, : sequences.width - self.unread]
        return _unit(np.copysign(np.sqrt(np.abs(means)), means))

    def fit(self, videos: Videos) -> None:
        from sklearn.utils.extmath import randomized_svd

        sequences = videos.inputs[self.input]
        rows = np.flatnonzero(sequences.lengths)
        sample = self._evened(sequences.select(rows[:: 1 + len(rows) // _SAMPLE_ROWS]))
        self._centre = sample.mean(axis=0)
        count = min(_COMPONENTS, *sample.shape)
        _, sizes, axes = randomized_svd(sample - self._centre, count, n_iter=2, random_state=0)
        self._axes = np.ascontiguousarray((axes * (sizes[:, None] > 1e-3)).T)

    def columns(self, videos: Videos) -> list[pl.Series]:
        sequences = videos.inputs[self.input]
        vectors, present = np.zeros((len(videos), self._axes.shape[1]), np.float16), np.flatnonzero(sequences.lengths)
        for first in range(0, len(present), _ROWS_AT_ONCE):
            rows = present[first : first + _ROWS_AT_ONCE]
            vectors[rows] = _unit((self._evened(sequences.select(rows)) - self._centre) @ self._axes)
        return [pl.Series(f"{self.name}_vector", vectors)]

    def matrix(self, frame: pl.DataFrame) -> Matrix:
        return frame[f"{self.name}_vector"].cast(pl.Array(pl.Float32, self._axes.shape[1])).to_numpy()

    def arrays(self) -> Arrays:
        return {"centre": self._centre, "axes": self._axes}

    def load(self, arrays: Arrays) -> None:
        self._centre, self._axes = arrays["centre"], arrays["axes"]


@dataclass(kw_only=True, eq=False)
class Lookalikes(Representation):
    """How much another representation's vector resembles each of some training videos'. It must follow that one."""

    of: Representation
    _kernel: Nystroem = field(init=False)

    def fit(self, videos: Videos) -> None:
        self._kernel = Nystroem.among(self.of.matrix(videos.frame))

    def matrix(self, frame: pl.DataFrame) -> Matrix:
        return self._kernel(self.of.matrix(frame))

    def basis(self) -> NDArray[np.float32]:
        return self._kernel.basis()

    def arrays(self) -> Arrays:
        return {"vectors": self._kernel.vectors}

    def load(self, arrays: Arrays) -> None:
        self._kernel = Nystroem(arrays["vectors"])


@dataclass(kw_only=True, eq=False)
class Words(Ngrams):
    """Of one input's cells, which a history keeps if videos are compared by them."""

    cells: Callable[[pl.DataFrame], pl.Series]
    sizes: tuple[int, ...] = (1,)
    count: Callable[[pl.DataFrame], list[sparse.csr_array]] = field(init=False)

    def __post_init__(self) -> None:
        self.count = self._grams

    def _grams(self, frame: pl.DataFrame) -> list[sparse.csr_array]:
        kept = f"{self.name}_cells"
        return [word_grams(frame[kept] if kept in frame.columns else self.cells(frame), self.sizes)]

    def columns(self, videos: Videos) -> list[pl.Series]:
        return [self.cells(videos.frame).alias(f"{self.name}_cells")] if self.variance else []


@dataclass(kw_only=True, eq=False)
class Bumps(Representation):
    """A number, as how near its rank is to each of some even steps. That allows any smooth curve, at any scale."""

    numbers: Callable[[pl.DataFrame], pl.Series]
    period: float | None = None  # after which it comes round again
    part: str = "context"
    _knots: NDArray[np.float64] = field(init=False)  # [2, knots]: numbers, and their ranks from 0 to 1

    def fit(self, videos: Videos) -> None:
        numbers = np.sort(self.numbers(videos.frame).drop_nulls().to_numpy())
        knots = np.unique(np.quantile(numbers, np.linspace(0, 1, _KNOTS), method="nearest")) if len(numbers) else [0.0]
        ranks = (np.searchsorted(numbers, knots) + np.searchsorted(numbers, knots, "right")) / max(2 * len(numbers), 1)
        self._knots = np.array([knots, ranks], float)

    def columns(self, videos: Videos) -> list[pl.Series]:
        return [self.numbers(videos.frame).alias(f"{self.name}_cells")]

    def matrix(self, frame: pl.DataFrame) -> Matrix:
        numbers, steps = frame[f"{self.name}_cells"].to_numpy()[:, None], (np.arange(_STEPS) + 0.5) / _STEPS
        if self.period:
            distances = (numbers / self.period - steps + 0.5) % 1 - 0.5
        else:
            distances = np.interp(numbers, *self._knots) - steps
        return _unit(np.where(np.isnan(numbers), 0, np.exp(-0.5 * (distances / _BUMP_WIDTH) ** 2)).astype(np.float32))

    def arrays(self) -> Arrays:
        return {"knots": self._knots}

    def load(self, arrays: Arrays) -> None:
        self._knots = arrays["knots"]
