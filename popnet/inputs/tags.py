"""The keywords that a publisher gives a video."""

import polars as pl

from popnet.inputs.context import CHARACTERS_READ, TextInput
from popnet.inputs.protocol import Column


def _listed(cells: pl.Series, _table: str) -> pl.Series:
    """Commas, bars, semicolons and JSON lists all part tags."""
    tags = cells.str.replace(r"(?i)^\[none\]$", "").str.extract_all(r"""[^\s,;|#"'\[\]{}][^,;|#"\[\]{}]*""")
    return tags.list.eval(pl.element().str.strip_chars("' \t\n")).list.join(", ")


class Tags(TextInput):
    columns = (
        Column("tags", "keywords, parted by commas", spellings=("video_tags", "keywords", "hashtags"), parse=_listed),
    )
    variance = 0.3

    def words_of(self, frame: pl.DataFrame) -> pl.Series:
        return self.cells(frame).str.head(CHARACTERS_READ).str.replace_all(",", "", literal=True)
