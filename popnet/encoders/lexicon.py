"""A contextual model's vector for each word on its own."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from popnet.encoders.words import Words


class Lexicon:
    """The model takes seconds over a channel's vocabulary, so those vectors are kept, and a run stores them."""

    def __init__(self, words: Words, stored: bytes | None = None) -> None:
        self._words, self._kept = words, dict[str, NDArray[np.float16]]()
        if stored:
            table = pl.read_parquet(stored)
            self._kept = dict(zip(table["word"].to_list(), table["vector"].to_numpy(), strict=True))

    def vectors(self, words: Sequence[str], *, keep: bool = False) -> NDArray[np.float32]:
        """[words, width], at unit length."""
        new = {}
        if missing := [word for word in words if word not in self._kept]:
            means = self._words.encode(missing).means()
            means /= np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-9)
            new = dict(zip(missing, means.astype(np.float16), strict=True))
        if keep:
            self._kept |= new
        return np.array([new[word] if word in new else self._kept[word] for word in words], np.float32)

    def stored(self) -> bytes:
        file = io.BytesIO()
        pl.DataFrame({"word": list(self._kept), "vector": np.array(list(self._kept.values()))}).write_parquet(file)
        return file.getvalue()
