"""Inputs that only the precedent reads, as bags of words."""

from typing import TYPE_CHECKING

import polars as pl

from popnet.inputs.protocol import Input

if TYPE_CHECKING:
    from scipy import sparse

    from popnet.inputs.representations import Representation

_CHARACTERS_READ = 1000


class TextInput(Input):
    """Each word of its cells counts."""

    def words_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).str.head(_CHARACTERS_READ)

    def _grams(self, frame: pl.DataFrame) -> list["sparse.csr_array"]:
        from popnet.encoders.ngrams import word_grams

        return [word_grams(self.words_of(frame), (1,))]

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import Ngrams

        return [Ngrams(name=self.name, input=self.name, count=self._grams)]


class CategoryInput(TextInput):
    """Each cell counts as a whole."""

    def words_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).str.replace_all(r"\W+", "_")
