"""Result tables as files."""

import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from popnet.errors import PopnetError
from popnet.outputs import Outputs, input_files, short_name

_FORMULA = r"^[=+\-@\t\r]"
SUFFIXES = (".csv", ".parquet", ".jsonl")


class TableFile:
    """The one table that a command writes. A path that cannot be used is refused at once."""

    def __init__(self, path: str | Path, command: str, inputs: Iterable[object]) -> None:
        path = Path(path).expanduser()
        self._name = path.name
        self._outputs = Outputs(path.parent, f"{command}-{short_name(path.name)}", input_files(inputs))
        self._outputs.require_free([path.name])
        if path.suffix.lower() not in SUFFIXES:
            raise PopnetError(f"--out {path} must end in {', '.join(SUFFIXES)}.")

    def write(self, frame: pl.DataFrame) -> int:
        with self._outputs.drafting() as drafts:
            return write_table(frame, drafts / self._name)


def guard_formulas(columns: str | type[pl.DataType]) -> pl.Expr:
    return pl.col(columns).str.replace(f"({_FORMULA})", "'${1}")


def write_table(frame: pl.DataFrame, path: Path) -> int:
    """Returns how many CSV cells were given an apostrophe, so that a spreadsheet does not run them as formulas."""
    file, guarded = io.BytesIO(), 0  # polars would report a full disk as an error of its own
    if path.suffix.lower() == ".parquet":
        frame.write_parquet(file)
    elif path.suffix.lower() == ".jsonl":
        frame.write_ndjson(file)
    else:
        frame = frame.unnest([name for name, kind in frame.schema.items() if kind == pl.Struct])
        frame = frame.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
        guarded = sum(int(column.str.contains(_FORMULA).sum()) for column in frame.select(pl.col(pl.String)))
        frame.with_columns(guard_formulas(pl.String)).write_csv(file)
    path.write_bytes(file.getbuffer())
    return guarded
