"""Ridge regression that learns from differences within groups, for many folds and penalties at once."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from popnet.inputs.representations import Matrix
from popnet.threads import in_threads

_STEPS, _TOLERANCE = 40, 1e-4
_CELLS_A_BAND, _MOST_BANDS = 1_000_000, 8  # not by the cores, or the sums would differ between machines


def within_groups(groups: NDArray[np.intp], rows: NDArray[np.bool_], prior_count: float) -> Callable[[Matrix], Matrix]:
    """Takes each group's shrunk mean from values [rows, fits], and zeroes all but the chosen `rows` of each fit."""
    members = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    chosen = rows.astype(np.float32)
    share = 1 / np.maximum(members @ chosen + np.float32(prior_count), 1)
    return lambda values: (values - (share * (members @ (values * chosen)))[groups]) * chosen


def _bands(features: Matrix) -> list[tuple[slice, Matrix]]:
    """Runs of features, each as [features, rows]. Both products then jump about in the rows, which fit a cache."""
    if not sparse.issparse(features):
        return [(slice(None), features.T)]
    transposed = features.T.tocsr()
    count = min(_MOST_BANDS, 1 + transposed.nnz // _CELLS_A_BAND)
    cells = transposed.nnz * np.arange(1, count) // count
    cuts = [0, *np.searchsorted(transposed.indptr, cells), transposed.shape[0]]
    return [(slice(*ends), transposed[slice(*ends)]) for ends in itertools.pairwise(cuts)]


def fit_ridges(
    features: Matrix,
    outcomes: NDArray[np.float64],
    groups: NDArray[np.intp],
    fitted: NDArray[np.bool_],
    penalties: NDArray[np.float64],
    prior_count: float,
) -> NDArray[np.float32]:
    """Weights [features, fits]. fitted: [rows, fits], the rows that each fit may see; penalties: [fits].

    Each group has a level of its own, shrunk by `prior_count` rows, so a large channel teaches only what separates its
    videos, while a channel of one also teaches what its kind of content draws. This is generalised least squares,
    solved by conjugate gradients with all fits sharing each pass over the matrix.
    """
    without_levels = within_groups(groups, fitted, prior_count)
    bands = _bands(features)

    def scores(weights: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.sum(in_threads(lambda band: band[1].T @ weights[band[0]], bands), axis=0)

    def gradient(values: NDArray[np.float32]) -> NDArray[np.float32]:
        centred = without_levels(values)
        return np.concatenate(in_threads(lambda band: band[1] @ centred, bands))

    means = outcomes @ fitted / np.maximum(fitted.sum(axis=0), 1)
    residual = gradient((outcomes[:, None] - means).astype(np.float32))
    weights, direction = np.zeros_like(residual), residual.copy()
    size = first_size = np.einsum("fk,fk->k", residual, residual)
    for _ in range(_STEPS):
        if (size <= _TOLERANCE * first_size).all():
            break
        curved = gradient(scores(direction)) + penalties.astype(np.float32) * direction
        step = size / (np.einsum("fk,fk->k", direction, curved) + 1e-30)
        weights += step * direction
        residual -= step * curved
        size, previous = np.einsum("fk,fk->k", residual, residual), size
        direction = residual + size / (previous + 1e-30) * direction
    return weights
