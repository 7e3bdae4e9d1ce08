"""Linear classifiers on n-gram counts and their stack, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.evaluation.calibration import sigmoid
from popnet.terms.neural import Logits

_CHARACTERS = 2000  # of a description


def texts(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """What is counted. A category is one word."""
    return (
        frame.select(
            "headline",
            pl.col("description").str.head(_CHARACTERS),
            channel=pl.coalesce("channel_name", "channel"),
            category=pl.col("category").str.replace_all(r"\W+", "_"),
        )
        .fill_null("")
        .to_dict()
    )


def counter(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(ngram_range=(1, 3), token_pattern=r"\w+", dtype=np.float32, **settings)


@dataclass(frozen=True)
class Stack:
    vocabularies: dict[str, list[str]]  # text: its n-grams, in the order of the columns
    gives_probability: dict[str, bool]  # member: whether the stack sees its probability, or its margin
    arrays: dict[str, NDArray[np.float64]]  # slopes [n-grams, members]; intercepts, scales, shares [members]; bias [1]

    @cached_property
    def _counters(self) -> dict[str, Any]:
        return {name: counter(vocabulary=grams) for name, grams in self.vocabularies.items()}

    def __call__(self, frame: pl.DataFrame) -> Logits:
        """The stack's logit [videos], and each member's margin, scaled to be about a logit."""
        cells = texts(frame)
        counts = sparse.hstack([each.transform(cells[name]) for name, each in self._counters.items()], format="csr")
        margins = counts @ self.arrays["slopes"] + self.arrays["intercepts"]
        seen = np.where(list(self.gives_probability.values()), sigmoid(margins), margins)
        members = dict(zip(self.gives_probability, (margins / self.arrays["scales"]).T, strict=True))
        return Logits(seen @ self.arrays["shares"] + self.arrays["bias"], members)

    def stored(self) -> Mapping[str, Any]:
        return {"vocabularies": self.vocabularies, "gives_probability": self.gives_probability}
