"""How a channel's similar earlier videos did: Gaussian-process regression within the channel.

Unlike a mean of the nearest videos, it discounts what all of the channel's videos share, and does not count ten
near-copies ten times. Nothing is learned, so a newer history needs no training.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import linalg, sparse

from popnet.catalog.history import History, series_name
from popnet.features.views import Matrix, Views

# Variances of a video's luck and of its channel's level, where its content has 1.
_NOISE, _LEVEL = 1.0, 1.0
_DEPTH, _STEP = 1024, 256  # a video consults its newest 1,024 to 1,279 predecessors
_PACK = 128  # series shorter than this share a block, which spares a loop over channels


@dataclass(frozen=True)
class _Block:
    """A stretch of history in one view. Any prefix of it can be solved from the one factorisation."""

    features: Matrix  # [past, used features]
    used: NDArray[np.intp] | slice
    whitening: NDArray[np.float32]  # [past, past], the inverse of the covariance's Cholesky factor
    weights: NDArray[np.float32]  # [past + 1, past]: row p regresses on the first p videos


class Similar:
    def __init__(self, history: History, surprises: NDArray[np.float64], views: Views) -> None:
        """`surprises` is how far each video of the history beat what was expected of it."""
        frame = history.frame.with_columns(surprise=surprises)
        # One of each set of duplicates, so that a video has at most one twin to leave out.
        self._history = History(
            frame.unique(["series", "key"], keep="first", maintain_order=True), history.min_age_days
        )
        self._views = views
        self._surprises = self._history.frame["surprise"].to_numpy()
        self._series = self._history.frame["series"].rle_id().to_numpy()
        held = self._history.frame.select("series", "key").iter_rows()
        self._positions = {video: position for position, video in enumerate(held)}
        self._block = lru_cache(maxsize=8)(self._factorise)

    def _factorise(self, view: str, first: int, last: int) -> _Block:
        features: Matrix = self._views.matrix(view, self._history.frame[first:last])
        used: NDArray[np.intp] | slice = slice(None)
        if sparse.issparse(features):
            used = np.unique(features.indices)
            features = features[:, used]
        likeness = features @ features.T
        series = self._series[first:last]
        covariance = ((likeness.toarray() if sparse.issparse(likeness) else likeness) + _LEVEL) * (
            series[:, None] == series
        )
        np.fill_diagonal(covariance, 1 + _LEVEL + _NOISE)
        whitening = linalg.lapack.strtri(linalg.cholesky(covariance, lower=True, check_finite=False), lower=True)[0]
        whitened = whitening @ self._surprises[first:last].astype(np.float32)
        weights = np.vstack([np.zeros_like(whitened), (whitening * whitened[:, None]).cumsum(axis=0)])
        return _Block(features, used, whitening, weights)

    def _twins(self, videos: pl.DataFrame) -> NDArray[np.int64]:
        asked = videos.select(series_name(), "key").iter_rows()
        return np.fromiter((self._positions.get(video, -1) for video in asked), np.int64, videos.height)

    def lifts(self, videos: pl.DataFrame, matrices: dict[str, Matrix]) -> dict[str, NDArray[np.float64]]:
        """For each view, how far above its channel's level each video should land, going by similar ones."""
        lifts = {view: np.zeros(videos.height) for view in matrices}
        start, end = self._history.spans(videos)
        twin = self._twins(videos)
        twin = np.where((twin >= start) & (twin < end), twin, -1)
        known = np.flatnonzero(end - start > (twin >= 0))
        start, end, twin = start[known], end[known], twin[known]
        series_end = np.searchsorted(self._series, self._series[start], side="right")
        is_short = series_end - start < _PACK
        start = start + np.maximum(0, end - start - _DEPTH) // _STEP * _STEP
        first = np.where(is_short, start // _PACK * _PACK, start)
        last = np.where(
            is_short, np.minimum(first + 2 * _PACK, len(self._series)), np.minimum(series_end, first + _DEPTH + _STEP)
        )
        asked = pl.DataFrame({"row": known, "first": first, "last": last, "start": start - first, "end": end - first})
        asked = asked.with_columns(twin=np.where(twin >= start, twin - first, -1))
        for (begin, stop), group in asked.group_by("first", "last", maintain_order=True):
            rows = group["row"].to_numpy()
            pasts, past_of = np.unique(group.select("start", "end", "twin").to_numpy(), axis=0, return_inverse=True)
            for view, matrix in matrices.items():
                block = self._block(view, begin, stop)
                lifts[view][rows] = _predict(
                    block, self._surprises[begin:stop], pasts, past_of, matrix[rows][:, block.used]
                )
        return lifts

    def nearest(self, video: pl.DataFrame, matrices: dict[str, Matrix], count: int) -> pl.DataFrame:
        """The past videos most like one video, with their `similarity`."""
        for block in self._history.recall(video, _DEPTH):
            past = self._history.frame[block.past[block.known]]
            likeness = [
                self._views.matrix(view, past) @ matrix.T for view, matrix in matrices.items() if abs(matrix).sum()
            ]
            if likeness:
                similarity = np.mean([part.toarray() if sparse.issparse(part) else part for part in likeness], axis=0)
                return past.with_columns(similarity=similarity[:, 0]).sort("similarity", descending=True).head(count)
        return self._history.frame.head(0).with_columns(similarity=0.0)


def _predict(
    block: _Block, surprises: NDArray[np.float64], pasts: NDArray[np.int64], past_of: NDArray[np.intp], videos: Matrix
) -> NDArray[np.float64]:
    """pasts: [distinct, 3], a start, an end and a twin (or -1) in the block; past_of: [videos]."""
    start, end, twin = pasts.T
    positions = np.arange(len(surprises))
    weights = block.weights[end]  # [distinct, past]
    left = np.flatnonzero(twin >= 0)
    # Leaving one video out is a rank-one change, along its column of the inverse covariance.
    columns = (block.whitening[:, twin[left]].T * (positions < end[left, None])) @ block.whitening
    weights[left] -= columns * (weights[left, twin[left]] / columns[np.arange(len(left)), twin[left]])[:, None]
    known = (positions >= start[:, None]) & (positions < end[:, None]) & (positions != twin[:, None])
    weights *= known
    without_content = known @ surprises / (known.sum(axis=1) + (1 + _NOISE) / _LEVEL)
    level = _LEVEL * weights.sum(axis=1) - without_content
    slopes = block.features.T @ weights.T  # [features, distinct]
    if sparse.issparse(videos):
        cells = videos.tocoo()
        content = np.bincount(cells.row, cells.data * slopes[cells.col, past_of[cells.row]], videos.shape[0])
    else:
        content = np.einsum("vf,vf->v", videos, slopes.T[past_of])
    return content + level[past_of]
