"""How much a picture looks like each of some training pictures.

Likeness is the cubed cosine, so only close lookalikes count, such as a series' template. A linear model misses them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MOST_CENTRES, _LEAST_CENTRES = 5000, 256
_MOST_CELLS = 50_000_000  # of pictures × centres, in training
_JITTER = 0.01  # duplicates would make the likenesses singular


@dataclass(frozen=True)
class Nystroem:
    vectors: NDArray[np.float16]  # [centres, components], of unit length

    @classmethod
    def among(cls, vectors: NDArray[np.float32]) -> "Nystroem":
        count = np.clip(_MOST_CELLS // len(vectors), _LEAST_CENTRES, _MOST_CENTRES)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(vectors.any(axis=1)))
        return cls(vectors[rows[:count]].astype(np.float16))

    def __call__(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """[pictures, components] to [pictures, centres]."""
        cosines = vectors @ self.vectors.astype(np.float32).T
        return cosines * cosines * cosines

    def basis(self) -> NDArray[np.float32]:
        """[centres, centres]. A ridge on likenesses in this basis is kernel ridge regression (Nyström's)."""
        from scipy import linalg

        likeness = self(self.vectors.astype(np.float32)) + _JITTER * np.eye(len(self.vectors), dtype=np.float32)
        return linalg.lapack.strtri(linalg.cholesky(likeness))[0] if len(likeness) else likeness
