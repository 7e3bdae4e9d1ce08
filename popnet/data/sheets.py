"""Files and data frames as cells of text, with the row numbers that a spreadsheet shows."""

import csv
import gzip
import io
import itertools
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from popnet.data import TableSource
from popnet.data.columns import known_names, plain
from popnet.data.downloads import read_downloads
from popnet.errors import PopnetError

MAX_TABLE_BYTES = 2 * 1024**3
MAX_CELL_LENGTH = 131_072
_HEADER_SEARCH_ROWS = 30
_CHUNK_ROWS = 2_000


@dataclass(frozen=True)
class Sheet:
    name: str
    folder: Path  # media paths are relative to it
    cells: pl.DataFrame  # stripped text, null where empty
    rows: pl.Series


def read_sheet(source: TableSource, names: Collection[str] = ()) -> Sheet:
    """`names` are columns that the user has named, which help to find the header."""
    if not isinstance(source, str | Path):
        return _tidy("The data frame", Path.cwd(), *_numbered(_from_frame(source)))
    path = Path(source).expanduser()
    if path.is_dir():
        return _tidy(str(source), path, *_numbered(read_downloads(path)))
    if not path.exists():
        raise PopnetError(f"{source} does not exist. Give the path of a table.")
    known = known_names() | {plain(name) for name in names}
    try:
        return _tidy(path.name, path.parent, *_read_file(path, known))
    except UnicodeDecodeError as error:
        raise PopnetError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.') from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise PopnetError(f"{path.name} cannot be read: {str(error).splitlines()[0]}. Export it again.") from error


def _read_file(path: Path, known: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet":
        _check_size(path, path.stat().st_size)
        return _numbered(pl.read_parquet(path, glob=False))
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, known)
    if suffix in (".zip", ".xls", ".ods", ".json"):
        raise PopnetError(f"{path.name} is a {suffix} file. Give a CSV, TSV, Parquet, JSON Lines or xlsx table.")
    with io.TextIOWrapper(io.BytesIO(_unpack(path)), encoding="utf-8-sig", newline="") as text:
        if suffix in (".jsonl", ".ndjson"):
            return _read_json_lines(text, path)
        return _read_separated(text, path, known)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise PopnetError(f"{path.name} unpacks to over {MAX_TABLE_BYTES >> 20:,} MB, the limit. Split it in several.")


def _unpack(path: Path) -> bytes:
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as packed:
        # Measured before it is held, so that a file past the limit costs no memory.
        _check_size(path, packed.seek(MAX_TABLE_BYTES + 1))
        packed.rewind()
        return packed.read()


def _find_header(rows: Sequence[Sequence[str | None]], known: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header, and its index. A title may stand above it."""
    merits = [
        (len({plain(cell) for cell in row if cell} & set(known)), sum(bool(cell) for cell in row)) for row in rows
    ]
    best = max(merits, key=lambda merit: merit if merit[0] else (0, min(merit[1], 2)), default=(0, 0))
    return best, merits.index(best) if merits else 0


def _unique(header: Sequence[str | None]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        name = (cell or "").strip() or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _read_separated(text: io.TextIOWrapper, path: Path, known: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    start = [line[: MAX_CELL_LENGTH // 64] for line in itertools.islice(text, _HEADER_SEARCH_ROWS)]
    if "\0" in "".join(start):
        raise PopnetError(f'{path.name} holds NUL bytes, so it is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.')
    headers = {
        mark: _find_header([next(csv.reader([line], delimiter=mark)) for line in start], known) for mark in ",;\t|"
    }
    separator = max(headers, key=lambda mark: (headers[mark][0][0], -headers[mark][1], headers[mark][0][1]))
    above = headers[separator][1]
    text.seek(0)
    records = _records(itertools.islice(text, above, None), separator, path, above + 1)
    header = _unique(next(records, []))
    schema = dict.fromkeys(header, pl.String)
    chunks = [pl.DataFrame(schema=schema)]
    while chunk := list(itertools.islice(records, _CHUNK_ROWS)):
        chunks.append(pl.DataFrame(dict(zip(header, zip(*chunk, strict=True), strict=True)), schema=schema))
    return _numbered(pl.concat(chunks), first=above + 2)


def _records(lines: Iterator[str], separator: str, path: Path, first: int) -> Iterator[list[str]]:
    """The header, then each row at the header's width."""
    row, width = first - 1, 0
    try:
        for row, record in enumerate(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True), first):
            width = width or len(record)
            if len(record) != width:
                if any(cell.strip() for cell in record[width:]):
                    raise PopnetError(
                        f"{path.name}, row {row}: there are {len(record)} cells under {width} column names. "
                        f"Put double quotes around any cell that holds {separator!r}."
                    )
                record = (record + [""] * width)[:width]
            yield record
    except csv.Error as error:
        too_long = (
            f"a cell is longer than the limit of {MAX_CELL_LENGTH:,} characters, or " if "limit" in str(error) else ""
        )
        raise PopnetError(
            f"{path.name}, row {row + 1}: {too_long}a double quote is not closed at the end of its cell. "
            'Inside a quoted cell, write a quote as "".'
        ) from error


def _read_workbook(path: Path, known: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The sheet that looks most like a table of videos; the first of equals."""
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    try:
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        ]
    except fastexcel.FastExcelError as error:
        raise PopnetError(f"{path.name} cannot be read as a workbook. Save it again as xlsx.") from error
    headers = [_find_header(sheet.head(_HEADER_SEARCH_ROWS).rows(), known) for sheet in sheets]
    (_, above), sheet = max(zip(headers, sheets, strict=True), key=lambda pair: pair[0][0][0])
    if sheet.height:
        sheet.columns = _unique(sheet.row(above))
    return _numbered(sheet.slice(above + 1), first=above + 2)


def _read_json_lines(text: io.TextIOWrapper, path: Path) -> tuple[pl.DataFrame, pl.Series]:
    records, rows = [], []
    for row, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            records.append({key: _as_text(value) for key, value in json.loads(line).items()})
        except (ValueError, AttributeError, RecursionError) as error:
            raise PopnetError(f"{path.name}, row {row}: this is not a JSON object. Write one on each line.") from error
        rows.append(row)
    names = dict.fromkeys((name for record in records for name in record), pl.String)
    return pl.DataFrame(records, schema=names), pl.Series(rows, dtype=pl.Int64)


def _as_text(value: object) -> str | None:
    """A list of texts, such as tags, is one cell."""
    if isinstance(value, list):
        return ", ".join(value) or None if all(isinstance(each, str) for each in value) else None
    return None if value is None or isinstance(value, dict) else str(value)


def _from_frame(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "isna"):
        raise PopnetError(f"A table is a path, or a polars or pandas data frame, not a {type(frame).__name__}.")
    filled = frame.astype(object).where(~frame.isna(), None)
    return pl.DataFrame({str(name): pl.Series(map(_as_text, filled[name]), dtype=pl.String) for name in frame.columns})


def _numbered(cells: pl.DataFrame, first: int = 1) -> tuple[pl.DataFrame, pl.Series]:
    return cells, pl.int_range(first, first + cells.height, eager=True)


def _tidy(name: str, folder: Path, cells: pl.DataFrame, rows: pl.Series) -> Sheet:
    def text(column: str, kind: pl.DataType) -> pl.Expr:
        if kind == pl.Object:
            return pl.lit(pl.Series(column, map(_as_text, cells[column]), dtype=pl.String))
        stripped = pl.col(column).cast(pl.String).str.strip_chars()
        return pl.when(stripped != "").then(stripped)

    cells = cells.with_columns(pl.col(pl.List(pl.String)).list.join(", "))
    cells = cells.select(
        text(column, kind) for column, kind in cells.schema.items() if not kind.is_nested() and kind != pl.Binary
    )
    if not cells.width:
        raise PopnetError(f"{name} is empty. It needs a header and one row for each video.")
    for column in cells:
        too_long = (column.str.len_chars() > MAX_CELL_LENGTH).arg_true()
        if len(too_long):
            raise PopnetError(
                f"{name}, row {rows[too_long[0]]}: {column.name} is longer than the limit of "
                f"{MAX_CELL_LENGTH:,} characters. Shorten it."
            )
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return Sheet(name, folder.absolute(), cells.filter(filled), rows.filter(filled))
