"""How a channel's similar earlier videos did: Gaussian-process regression within the channel.

Unlike a mean of the nearest videos, it discounts what all of the channel's videos share, and does not count ten
near-copies ten times. Nothing is learned, so a newer history needs no training.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import linalg, sparse

from popnet.data.history import History, series_name
from popnet.inputs.representations import Matrix, Representation
from popnet.terms.kernel import Kernel, likeness
from popnet.threads import in_threads, one_blas_thread

_DEPTH, _STEP = 1024, 256  # a video consults its newest 1,024 to 1,279 predecessors
_SHOWN_DEPTH = 5000  # the videos that are shown as similar may be older
_FEW_PASTS = 32  # slopes are worked out for each distinct past, which pays where many videos share one
_STRIDE = 32  # rows
_KEPT_BLOCKS = 8
_PACK = 128  # series shorter than this share a block, which spares a loop over channels


@dataclass(frozen=True)
class _Part:
    """A stretch of history in one representation."""

    features: Matrix  # [past, used features]
    used: NDArray[np.intp] | slice
    among: NDArray[np.float32]  # [past, past], the likeness of different videos of a series

    @cached_property
    def totals(self) -> NDArray[np.float32]:
        """[past + 1, past]: row p sums each video's likeness to the others of the first p."""
        return _prefix_sums(self.among)


@dataclass(frozen=True)
class _Block:
    """A stretch of history. Any prefix of it can be solved from the one factorisation."""

    parts: dict[str, _Part]
    whitening: NDArray[np.float32]  # [past, past], the inverse of the covariance's Cholesky factor
    weights: NDArray[np.float32]  # [past + 1, past]: row p regresses on the first p videos


class _Pasts(NamedTuple):
    """Of some videos, in a block."""

    spans: NDArray[np.int64]  # [distinct, 2 + left out]: a start, an end, and videos to leave out
    of: NDArray[np.intp]  # [videos], a row of `spans`
    twins: NDArray[np.int64]  # [videos], where the block holds the same video, perhaps with other content; or -1


def _prefix_sums(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """[rows + 1, columns]: row p sums the first p. NumPy's cumsum down a matrix is several times slower."""
    count, width = rows.shape
    sums = np.zeros((-(-(count + 1) // _STRIDE) * _STRIDE, width), np.float32)
    sums[1 : count + 1] = rows
    strides = sums.reshape(-1, _STRIDE, width)
    for row in range(1, _STRIDE):
        strides[:, row] += strides[:, row - 1]
    for stride in range(1, len(strides)):
        strides[stride] += strides[stride - 1, -1]
    return sums[: count + 1]


class Similar:
    def __init__(
        self,
        history: History,
        surprises: NDArray[np.float64],
        representations: Mapping[str, Representation],
        kernels: Sequence[Kernel],
    ) -> None:
        """`surprises` is how far each video of the history beat what was expected of it."""
        frame = history.frame.with_columns(surprise=surprises)
        # One of each set of duplicates, so that they count once.
        self._history = History(
            frame.unique(["channel_series", "key"], keep="first", maintain_order=True), history.min_age_days
        )
        self._representations, self._kernels = representations, kernels
        self._surprises = self._history.frame["surprise"].to_numpy()
        self._series = self._history.frame["channel_series"].rle_id().to_numpy()
        self._block = lru_cache(_KEPT_BLOCKS)(self._factorise)

    def _part(self, name: str, rows: pl.DataFrame, decay: float, same_series: NDArray[np.bool_]) -> _Part:
        features: Matrix = self._representations[name].matrix(rows)
        used: NDArray[np.intp] | slice = slice(None)
        if sparse.issparse(features):
            used = np.flatnonzero(np.bincount(features.indices))
            features = features[:, used]
        among = likeness(features, features, decay)
        among *= same_series
        np.fill_diagonal(among, 0)
        return _Part(features, used, among)

    @one_blas_thread()
    def _factorise(self, number: int, first: int, last: int) -> _Block:
        kernel, series = self._kernels[number], self._series[first:last]
        same_series = series[:, None] == series
        covariance, parts = np.float32(kernel.level) * same_series, {}
        for name, variance in kernel.variances.items():
            parts[name] = self._part(name, self._history.frame[first:last], kernel.decays[name], same_series)
            covariance += np.float32(variance) * parts[name].among
        np.fill_diagonal(covariance, sum(kernel.variances.values()) + kernel.level + 1)
        whitening = linalg.lapack.strtri(linalg.cholesky(covariance, lower=True, check_finite=False), lower=True)[0]
        whitened = whitening @ self._surprises[first:last].astype(np.float32)
        return _Block(parts, whitening, _prefix_sums(whitening * whitened[:, None]))

    @cached_property
    def _positions(self) -> dict[tuple[str, str, str], list[int]]:
        """By column, series and cell."""
        positions = defaultdict(list)
        for position, (series, key, test) in enumerate(
            self._history.frame.select("channel_series", "key", "test").iter_rows()
        ):
            positions["key", series, key].append(position)
            if test is not None:
                positions["test", series, test].append(position)
        return dict(positions)

    def _kin(self, videos: pl.DataFrame) -> list[list[int]]:
        """Where the history holds each video itself, or other arms of its test."""
        return [
            sorted({*self._positions.get(("key", series, key), ()), *self._positions.get(("test", series, test), ())})
            for series, key, test in videos.select(series_name(), "key", "test").iter_rows()
        ]

    def lifts(self, videos: pl.DataFrame, matrices: dict[str, Matrix]) -> dict[str, NDArray[np.float64]]:
        """For each representation, how far above its channel's level each video should land, going by similar ones."""
        lifts = {name: np.zeros(videos.height) for name in matrices}
        start, end = self._history.spans(videos)
        known = np.flatnonzero(end > start)
        start, end = start[known], end[known]
        series_end = np.searchsorted(self._series, self._series[start], side="right")
        is_short = series_end - start < _PACK
        start = start + np.maximum(0, end - start - _DEPTH) // _STEP * _STEP
        first = np.where(is_short, start // _PACK * _PACK, start)
        last = np.where(
            is_short, np.minimum(first + 2 * _PACK, len(self._series)), np.minimum(series_end, first + _DEPTH + _STEP)
        )
        asked: dict[tuple[int, int], dict[int, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
        bounds = np.column_stack([known, first, last, start, end]).tolist()
        for (row, begin, stop, oldest, newest), kin in zip(bounds, self._kin(videos[known]), strict=True):
            left_out = [position - begin for position in kin if oldest <= position < newest]
            twin = kin[0] - begin if kin and begin <= kin[0] < stop else -1
            asked[begin, stop][len(left_out)].append([row, twin, oldest - begin, newest - begin, *left_out])

        # An editor asks about a channel again and again. A table passes each block once: keeping even four of them
        # raises its peak memory by a third.
        factorised = self._block if len(asked) <= _KEPT_BLOCKS / 2 else self._factorise

        def answer(bounds: tuple[int, int]) -> None:
            """Each of its rows has a twin and a past there. Those that leave out as many go together."""
            for number, kernel in enumerate(self._kernels):
                if names := [name for name in kernel.variances if name in matrices]:
                    block = factorised(number, *bounds)
                    for group in map(np.array, asked[bounds].values()):
                        rows, spans = group[:, 0], np.unique(group[:, 2:], axis=0, return_inverse=True)
                        own = {name: matrices[name][rows] for name in names}
                        for name, lift in _predict(block, kernel, _Pasts(*spans, group[:, 1]), own).items():
                            lifts[name][rows] = lift

        in_threads(answer, asked)
        return lifts

    def nearest(self, video: pl.DataFrame, matrices: dict[str, Matrix], count: int) -> pl.DataFrame:
        """The past videos most like one video, with their `similarity`: its channel's or, without one, any."""
        frame = self._history.frame
        if own := [block.past[block.known] for block in self._history.recall(video, _SHOWN_DEPTH)]:
            past = frame[own[0]]
        else:
            may_know = (self._history.matured <= self._history.moments(video)) & (
                frame["key"] != video["key"][0]
            ).to_numpy()
            past = frame.filter(may_know).sort("published", maintain_order=True).tail(_SHOWN_DEPTH)
        shown = {name: matrix for name, matrix in matrices.items() if past.height and abs(matrix).sum()}
        alike = [likeness(self._representations[name].matrix(past), matrix, 0) for name, matrix in shown.items()]
        if not alike:
            return frame.head(0).with_columns(similarity=0.0)
        return (
            past.with_columns(similarity=np.mean(alike, axis=0)[:, 0]).sort("similarity", descending=True).head(count)
        )


def _regressed(block: _Block, pasts: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """For `_Pasts.spans`, each past video's weight, and whether it is known; both are [distinct, past]."""
    start, end, left_out = pasts[:, 0], pasts[:, 1], pasts[:, 2:]
    positions, each = np.arange(len(block.whitening)), np.arange(len(pasts))[:, None]
    weights = block.weights[end]
    known = (positions >= start[:, None]) & (positions < end[:, None])
    if left_out.size:
        # Leaving videos out is a low-rank change, along their columns of the inverse covariance.
        whitened = block.whitening.T[left_out] * (positions < end[:, None, None])  # [distinct, left out, past]
        columns = (whitened.reshape(-1, len(positions)) @ block.whitening).reshape(whitened.shape)
        among_them = np.take_along_axis(columns, left_out[:, None], axis=2)
        weights -= np.einsum("dlp,dl->dp", columns, np.linalg.solve(among_them, weights[each, left_out, None])[..., 0])
        known[each, left_out] = False
    return weights * known, known


def _likeness_to(part: _Part, decay: float, videos: Matrix, twins: NDArray[np.int64]) -> NDArray[np.float32]:
    """[videos, past]. In training and evaluation the block holds the videos themselves, and knows it already."""
    found, others = part.among[twins], np.flatnonzero((videos != part.features[twins]).sum(axis=1) + (twins < 0))
    if len(others):
        found[others] = likeness(videos[others], part.features, decay)
    return found


def _content(
    part: _Part, decay: float, weights: NDArray[np.float32], pasts: _Pasts, videos: Matrix
) -> NDArray[np.float64]:
    """Each video's likeness to its past, times the weights [distinct, past]."""
    videos, past_of = videos[:, part.used], pasts.of
    if decay or len(weights) > _FEW_PASTS + len(past_of) / 4:
        return np.einsum("vp,vp->v", _likeness_to(part, decay, videos, pasts.twins), weights[past_of])
    slopes = part.features.T @ weights.T  # [features, distinct]
    if not sparse.issparse(videos):
        return np.einsum("vf,vf->v", videos, slopes.T[past_of])
    cells = videos.tocoo()
    return np.bincount(cells.row, cells.data * slopes[cells.col, past_of[cells.row]], videos.shape[0]).astype(float)


def _predict(
    block: _Block, kernel: Kernel, pasts: _Pasts, matrices: Mapping[str, Matrix]
) -> dict[str, NDArray[np.float64]]:
    """Each representation's part. What past videos have in common is the channel's level, and is taken off."""
    weights, known = _regressed(block, pasts.spans)
    counts = known.sum(axis=1) + (sum(kernel.variances.values()) + 1) / kernel.level
    end, left_out, lifts = pasts.spans[:, 1], pasts.spans[:, 2:], {}
    for name, matrix in matrices.items():
        part = block.parts[name]
        sums = part.totals[end] - (part.totals[left_out + 1] - part.totals[left_out]).sum(axis=1)
        common = np.einsum("dp,dp->d", sums, weights) / counts
        content = _content(part, kernel.decays[name], weights, pasts, matrix)
        lifts[name] = kernel.variances[name] * (content - common[pasts.of])
    return lifts
