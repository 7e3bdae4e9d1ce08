"""Files and data frames as cells of text, with the row numbers that a spreadsheet shows."""

import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from popnet.data import TableSource
from popnet.data.columns import known_names, plain
from popnet.data.downloads import has_downloads, read_downloads
from popnet.data.names import RULES, fitting
from popnet.data.records import as_text, flattened, read_json, read_json_lines
from popnet.errors import PopnetError

MAX_TABLE_BYTES = 2 * 1024**3
MAX_CELL_LENGTH = 131_072
_HEADER_SEARCH_ROWS = 30
_CHUNK_ROWS = 2_000
_MOST_CELLS = 100_000_000  # of a workbook's sheet, from its first cell to its last
_MOST_MEMBERS, _START_BYTES = 500, 1 << 16
_CHANNEL_ADDRESS = r"(?i)https?://|www\.|(m\.)?(youtube|tiktok|instagram|facebook)\.com/|@[\w.-]+$"
_WAY_IN = (
    "popnet learns from a table of your own videos. In YouTube Studio, open Analytics, Advanced mode, choose Lifetime, "
    "and export the view as CSV. Then run: popnet pull EXPORT.zip --out videos. Or list your channel with: "
    "yt-dlp --skip-download --write-info-json --write-thumbnail -P videos ADDRESS"
)


@dataclass(frozen=True)
class Sheet:
    name: str
    folder: Path  # media paths are relative to it
    cells: pl.DataFrame  # stripped text, null where empty
    rows: pl.Series
    unmatched: Sequence[str] = ()  # media files beside it that belong to no row


def read_sheet(source: TableSource, names: Collection[str] = ()) -> Sheet:
    """`names` are columns that the user has named, which help to find the header."""
    if not isinstance(source, str | Path):
        return _tidy("The data frame", Path.cwd(), *_numbered(_from_frame(source)))
    path = Path(source).expanduser()
    if not path.exists():
        is_address = re.match(_CHANNEL_ADDRESS, str(source))
        raise PopnetError(
            f"{source} is an address. {_WAY_IN}"
            if is_address
            else f"{source} does not exist. Give the path of a table."
        )
    known = known_names() | {plain(name) for name in names}
    if path.is_dir() and has_downloads(path):
        cells, unmatched = read_downloads(path)
        return replace(_tidy(str(source), path, *_numbered(cells)), unmatched=unmatched)
    try:
        if path.is_dir():
            path = _table_in_folder(path, known)
        return _tidy(path.name, path.parent, *_read_file(path, known))
    except UnicodeDecodeError as error:
        raise PopnetError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.') from error
    except (
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        NotImplementedError,
        RuntimeError,
        pl.exceptions.PolarsError,
    ) as error:
        raise PopnetError(f"{path.name} cannot be read: {str(error).splitlines()[0]}. Export it again.") from error


def _table_by_video(starts: Mapping[str, bytes], source: Path, known: Collection[str]) -> str:
    """Of an export's CSV files, given by their first bytes. Studio adds two by day, and Takeout many others."""
    merits = {}
    for name, start in starts.items():
        header, first = (
            next(csv.reader([line]), []) for line in [*start.decode("utf-8-sig", "replace").splitlines(), "", ""][:2]
        )
        if header and not re.fullmatch(r"\d{4}-\d\d-\d\d", "".join(first[:1])):
            merits[name] = sum(plain(cell) in known or any(fitting(ours, [cell]) for ours in RULES) for cell in header)
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        problem = (
            f"several tables ({', '.join(sorted(best)[:3])})" if best else "no table of videos, and no .info.json files"
        )
        raise PopnetError(f"{source} holds {problem}. Give one table, or use yt-dlp --write-info-json.")
    return best[0]


def _is_table(name: str) -> bool:
    return name.lower().endswith(".csv") and not Path(name).name.startswith(".")


def _table_in_folder(folder: Path, known: Collection[str]) -> Path:
    starts = {}
    for path in itertools.islice(
        (each for each in folder.iterdir() if _is_table(each.name) and each.is_file()), _MOST_MEMBERS
    ):
        with path.open("rb") as file:
            starts[path.name] = file.read(_START_BYTES)
    return folder / _table_by_video(starts, folder, known)


def _unzip(path: Path, known: Collection[str]) -> bytes:
    with zipfile.ZipFile(path) as archive:
        names = list(filter(_is_table, archive.namelist()))[:_MOST_MEMBERS]
        name = _table_by_video({name: archive.open(name).read(_START_BYTES) for name in names}, path, known)
        _check_size(path, archive.getinfo(name).file_size)
        return archive.read(name)


def _read_file(path: Path, known: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet":
        _check_size(path, path.stat().st_size)
        return _numbered(pl.read_parquet(path, glob=False))
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, known)
    if suffix in (".xls", ".ods"):
        raise PopnetError(f"{path.name} is a {suffix} file. Give a CSV, TSV, Parquet, JSON or xlsx table.")
    contents = _unzip(path, known) if suffix == ".zip" else _unpack(path)
    with io.TextIOWrapper(io.BytesIO(contents), encoding="utf-8-sig", newline="") as text:
        if suffix in (".jsonl", ".ndjson"):
            return read_json_lines(text, path.name)
        return read_json(text.read(), path.name) if suffix == ".json" else _read_separated(text, path, known)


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


def _check_extent(path: Path, sheet: bytes) -> None:
    """The reader lays out every cell up to the furthest, however empty the rest is."""
    if not (wide := set(re.findall(rb'c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>', sheet))):
        return
    column = max(wide, key=lambda letters: (len(letters), letters)).decode()
    rows = max(map(int, re.findall(rb'<(?:\w+:)?row r="(\d+)"', sheet)), default=1)
    if rows * sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(column))) > _MOST_CELLS:
        raise PopnetError(
            f"{path.name} reaches as far as column {column} and row {rows:,}. Delete the stray cells there."
        )


def _read_workbook(path: Path, known: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The sheet that looks most like a table of videos; the first of equals."""
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            _check_extent(path, archive.read(name))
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


def _from_frame(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "isna"):
        raise PopnetError(f"A table is a path, or a polars or pandas data frame, not a {type(frame).__name__}.")
    filled = frame.astype(object).where(~frame.isna(), None)
    return pl.DataFrame({str(name): pl.Series(map(as_text, filled[name]), dtype=pl.String) for name in frame.columns})


def _numbered(cells: pl.DataFrame, first: int = 1) -> tuple[pl.DataFrame, pl.Series]:
    return cells, pl.int_range(first, first + cells.height, eager=True)


def _tidy(name: str, folder: Path, cells: pl.DataFrame, rows: pl.Series) -> Sheet:
    def text(column: str, kind: pl.DataType) -> pl.Expr:
        if kind == pl.Object:
            return pl.lit(pl.Series(column, map(as_text, cells[column]), dtype=pl.String))
        stripped = pl.col(column).cast(pl.String).str.strip_chars()
        return pl.when(stripped != "").then(stripped)

    cells = flattened(cells).with_columns(pl.col(pl.List(pl.String)).list.join(", "))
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
