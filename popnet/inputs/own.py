"""A column of the user's, as `--use` names it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import polars as pl

from popnet.inputs.context import CategoryInput, NumberInput, TextInput
from popnet.inputs.numbers import parse_numbers
from popnet.inputs.protocol import Column, Input


def plain_numbers(cells: pl.Series, table: str) -> pl.Series:
    return parse_numbers(cells, table, counts=False).cast(pl.String)


@dataclass(kw_only=True, eq=False)
class Own(Input):
    """Its column has the input's name. `column` is the table's name for it."""

    column: str

    def _describe(self) -> Column:
        return Column(self.name, f'"{self.column}" of the training table', spellings=(self.column,))

    def __post_init__(self) -> None:
        vars(self)["columns"] = (self._describe(),)


class OwnText(Own, TextInput):
    variance: ClassVar[float] = 0.2


class OwnCategory(Own, CategoryInput):
    variance: ClassVar[float] = 0.2

    def _describe(self) -> Column:
        return replace(super()._describe(), kind="category")


class OwnNumber(Own, NumberInput):
    def _describe(self) -> Column:
        return replace(super()._describe(), kind="number", parse=plain_numbers)
