"""`--use`: a table's own columns as inputs."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import polars as pl

from popnet.data import TableSource, each_table
from popnet.data.columns import find_column, list_columns, plain, spellings_of
from popnet.data.giveaways import sounds_like_an_outcome
from popnet.data.sheets import read_sheet
from popnet.errors import PopnetError
from popnet.inputs.collection import Inputs
from popnet.inputs.numbers import EMPTY_MARKS, parse_numbers
from popnet.settings import Settings, updated

_NUMERIC_SHARE, _WORDS_OF_A_CATEGORY, _REPEATS_OF_A_CATEGORY = 0.9, 3, 3
# Names that popnet's own columns, inputs and options have.
_TAKEN = re.compile(
    r"age|age_days|value|key|y|label|row|table|group|position|place|usual|offset|unit|mature|known|seen|score|lift|"
    r"probability|error|warnings|surprise|similarity|count|order|text|found|number|outcome|training|model|baseline|"
    r"fusion|precedent|ngrams|meaning|lookalikes|frames|weekday|speech|type|keys|items|values|float|double|half|"
    r"out|top|window|aspect|words|source|history|trust|json|column|columns|ignore|media|dates|use|help|run|features|"
    r"pictures|headlines|candidates|unusual|suggest|writer(_.*)?|"
    r".*_(key|problem|cells|vector|content|lift|error|warning|name|id|age)"
)


def _name_for(column: str) -> str:
    """An identifier, which also serves as an option and a field."""
    name = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", column).lower()).strip("_")
    return name if name.isidentifier() and not _TAKEN.fullmatch(name) else f"own_{name}_column".replace("__", "_")


def _kind(cells: pl.Series, table: str) -> str:
    filled = cells.drop_nulls()
    filled = filled.filter(~filled.str.contains(EMPTY_MARKS))
    if parse_numbers(filled, table, counts=False).count() >= _NUMERIC_SHARE * len(filled):
        return "OwnNumber"
    is_short = (filled.str.count_matches(r"\S+") <= _WORDS_OF_A_CATEGORY).all()
    is_listing = filled.str.contains(r"[,;|]").any()
    repeats = len(filled) >= _REPEATS_OF_A_CATEGORY * filled.n_unique()
    return "OwnCategory" if (is_short or repeats) and not is_listing else "OwnText"


def with_own_columns(settings: Settings, tables: TableSource, options: dict[str, Any]) -> Settings:
    """Takes `use` out of the options, and gives each of its columns an entry under `inputs`."""
    use: Sequence[str] | str = options.pop("use", ())
    names = [name.strip() for name in use.split(",")] if isinstance(use, str) else use
    sheets = [read_sheet(table, names) for table in each_table(tables)] if names else []
    known, entries = spellings_of(Inputs.of(settings).table_columns) if names else {}, {}
    for name in names:
        found = [(sheet, column) for sheet in sheets if (column := find_column(sheet.cells, name))]
        if not found:
            raise PopnetError(
                f"--use {name}: {sheets[0].name} has no such column among {list_columns(sheets[0].cells)}."
            )
        sheet, column = found[0]
        outcomes = {plain(each) for each in (settings.target.column, options.get("columns", {}).get("views")) if each}
        if sounds_like_an_outcome(column) or plain(column) in {*outcomes, *known["views"]}:
            raise PopnetError(f'--use {name}: "{column}" is an outcome. It is not known before publication.')
        if plain(column) not in {spelling for ours, each in known.items() if ours != "post_type" for spelling in each}:
            kind = _kind(pl.concat(each.cells[its] for each, its in found), sheet.name)
            entries[f"inputs.{_name_for(column)}"] = {"_target_": f"popnet.inputs.own.{kind}", "column": column}
    return updated(settings, entries)
