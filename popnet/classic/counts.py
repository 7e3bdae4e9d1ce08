"""N-gram counts."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from popnet.errors import PopnetError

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


class Counts:
    """Every n-gram of every row, counted once. Each fit then keeps those that recur in its own training rows."""

    def __init__(self, frame: pl.DataFrame) -> None:
        counters = {name: (counter(), cells) for name, cells in texts(frame).items() if cells.str.contains(r"\w").any()}
        self.matrix = sparse.hstack([each.fit_transform(cells) for each, cells in counters.values()], format="csr")
        self.grams = pl.concat(
            pl.DataFrame({"gram": each.get_feature_names_out().tolist()}).with_columns(text=pl.lit(name))
            for name, (each, _) in counters.items()
        )

    def recurring(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        columns = np.flatnonzero(np.bincount(self.matrix[rows].indices, minlength=self.grams.height) >= 2)
        if not len(columns):
            raise PopnetError("No word occurs in two training videos, so n-grams can learn nothing. Add videos.")
        return columns
