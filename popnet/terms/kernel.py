"""How alike two videos of a channel turn out, given their content."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from popnet.data.history import History
from popnet.inputs.representations import Matrix, Representation

_BLOCK, _MOST_BLOCKS = 256, 16  # videos
_PRIOR_DEVIATION = 0.7  # of a log variance
_COMMON_SHARE = 0.04  # of videos; a feature that more have is multiplied sooner as a dense column


def _sparse_products(first: Matrix, second: Matrix) -> NDArray[np.float32]:
    counts = np.bincount(second.indices, minlength=second.shape[1])
    is_common = counts > _COMMON_SHARE * second.shape[0]
    common, rare = np.flatnonzero(is_common), np.flatnonzero((counts > 0) & ~is_common)
    dense, scattered = second[:, common].toarray(), second[:, rare]
    # NumPy halves the work of an array times its own transpose.
    own_dense, own_scattered = (dense, scattered) if first is second else (first[:, common].toarray(), first[:, rare])
    products = own_dense @ dense.T
    products += (own_scattered @ scattered.T).toarray()
    return products


def likeness(first: Matrix, second: Matrix, decay: float) -> NDArray[np.float32]:
    """[first, second]: 1 for the same and 0 for unrelated. With a `decay`, close lookalikes count most."""
    cosines: Matrix = _sparse_products(first, second) if sparse.issparse(first) else first @ second.T
    return np.expm1(decay * cosines) / np.float32(np.expm1(decay)) if decay else cosines


@dataclass(frozen=True)
class Kernel:
    """Variances, where a video's luck has 1."""

    variances: dict[str, float]  # by representation
    decays: dict[str, float]
    level: float  # of the channel

    @classmethod
    def fit(
        cls, history: History, surprises: NDArray[np.float64], representations: Mapping[str, Representation]
    ) -> "Kernel":
        """By marginal likelihood, from each representation's prior. A small table stays near the priors."""
        from scipy.optimize import minimize

        decays = {name: each.decay for name, each in representations.items()}
        prior = np.log([*(each.variance for each in representations.values()), 1.0])
        blocks = _blocks(history, surprises, representations)
        count = sum(len(outcomes) for _, outcomes in blocks)

        def loss(logs: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            """The scale of all variances is at its best throughout."""
            variances = np.exp(logs)
            determinant, squares, traces, fits = 0.0, 1e-9, np.zeros(len(logs)), np.zeros(len(logs))
            for parts, outcomes in blocks:
                factor = linalg.cho_factor(np.tensordot(variances, parts, 1) + np.eye(len(outcomes)), lower=True)
                inverse = linalg.cho_solve(factor, np.eye(len(outcomes)))
                weights = inverse @ outcomes
                determinant, squares = determinant + np.log(np.diag(factor[0])).sum(), squares + outcomes @ weights
                traces, fits = traces + np.tensordot(parts, inverse, 2), fits + parts @ weights @ weights
            distance = (logs - prior) / _PRIOR_DEVIATION
            slopes = variances * (traces - count * fits / squares) / 2 + distance / _PRIOR_DEVIATION
            return determinant + count * np.log(squares) / 2 + distance @ distance / 2, slopes

        bounds = np.column_stack([prior - 6, prior + 3])
        *variances, level = np.exp(minimize(loss, prior, jac=True, bounds=bounds, options={"ftol": 1e-5}).x).tolist()
        return cls(dict(zip(representations, variances, strict=True)), decays, level)


def _blocks(
    history: History, surprises: NDArray[np.float64], representations: Mapping[str, Representation]
) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Stretches of the history: each one's covariances [representations + 1, videos, videos], and its outcomes.

    Duplicates and the arms of one test would teach that videos repeat each other, which new ones do not.
    """
    frame = history.frame.with_columns(surprise=surprises).unique(["channel_series", "key"], maintain_order=True)
    frame = frame.filter(frame["test"].is_null() | frame["test"].is_first_distinct())
    frame = frame.filter(frame["channel_series"].is_duplicated())
    stretches, blocks = list(frame.iter_slices(_BLOCK)), []
    for rows in stretches[:: 1 + len(stretches) // _MOST_BLOCKS]:
        series = rows["channel_series"].rle_id().to_numpy()
        matrices = [(each.matrix(rows), each.decay) for each in representations.values()]
        parts = np.stack(
            [*(likeness(matrix, matrix, decay) for matrix, decay in matrices), np.ones((len(series),) * 2)]
        )
        parts[:, np.eye(len(series), dtype=bool)] = 1
        blocks.append((parts * (series[:, None] == series), rows["surprise"].to_numpy()))
    return blocks
