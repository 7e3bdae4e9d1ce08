"""Inputs that only the precedent reads: texts, categories and numbers."""

from typing import TYPE_CHECKING, ClassVar

import polars as pl

from popnet.inputs.protocol import Input

if TYPE_CHECKING:
    from popnet.inputs.representations import Representation

CHARACTERS_READ = 1000


class TextInput(Input):
    """Each word of its cells counts."""

    variance: ClassVar[float] = 0.0  # see Representation
    phrase_lengths: ClassVar[tuple[int, ...]] = (1,)

    def words_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).str.head(CHARACTERS_READ)

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import Words

        return [
            Words(
                name=self.name, input=self.name, cells=self.words_of, sizes=self.phrase_lengths, variance=self.variance
            )
        ]


class CategoryInput(TextInput):
    """Each cell counts as a whole."""

    variance: ClassVar[float] = 0.1

    def words_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).str.replace_all(r"\W+", "_")


class NumberInput(Input):
    """Its column's `parse` must leave plain numbers."""

    variance: ClassVar[float] = 0.15
    period: ClassVar[float | None] = None

    def numbers_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).cast(pl.Float64, strict=False)

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import Bumps

        return [
            Bumps(name=self.name, input=self.name, numbers=self.numbers_of, period=self.period, variance=self.variance)
        ]
