"""Result tables as files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from popnet.errors import PopnetError

_FORMULA = r"^[=+\-@\t\r]"
SUFFIXES = (".csv", ".parquet", ".jsonl")


def check_table_path(path: Path, sources: Sequence[object]) -> None:
    if any(isinstance(source, str | Path) and Path(source).resolve() == path.resolve() for source in sources):
        raise PopnetError(f"--out {path} is the table itself. Name another file.")
    if path.suffix.lower() not in SUFFIXES:
        raise PopnetError(f"--out {path} must end in {', '.join(SUFFIXES)}.")


def guard_formulas(columns: str | type[pl.DataType]) -> pl.Expr:
    return pl.col(columns).str.replace(f"({_FORMULA})", "'${1}")


def write_table(frame: pl.DataFrame, path: Path) -> int:
    """Returns how many CSV cells were given an apostrophe, so that a spreadsheet does not run them as formulas."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, guarded = path.with_name(f"{path.name}.partial"), 0
    if path.suffix.lower() == ".parquet":
        frame.write_parquet(draft)
    elif path.suffix.lower() == ".jsonl":
        frame.write_ndjson(draft)
    else:
        frame = frame.unnest([name for name, kind in frame.schema.items() if kind == pl.Struct])
        frame = frame.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
        guarded = sum(int(column.str.contains(_FORMULA).sum()) for column in frame.select(pl.col(pl.String)))
        frame.with_columns(guard_formulas(pl.String)).write_csv(draft)
    draft.replace(path)
    return guarded
