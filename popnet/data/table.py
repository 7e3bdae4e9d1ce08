"""One or more of a user's tables, read into popnet's typed columns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import polars as pl

from popnet.data import TableSource, each_table, exports
from popnet.data.columns import find_column, link_columns, list_columns, map_columns
from popnet.data.downloads import match_media
from popnet.data.giveaways import is_outcome_name, without_counts
from popnet.data.ids import STAND_IN, mended, read_ids, unguarded
from popnet.data.sheets import Sheet, read_sheet
from popnet.data.timeline import read_dates, with_strays_named
from popnet.errors import PopnetError
from popnet.inputs.collection import default_columns
from popnet.inputs.numbers import EMPTY_MARKS, parse_numbers, shows_thousands
from popnet.inputs.protocol import Column

TEXTS = ("given_id", "channel", "channel_name", "format", "split", "test")
NUMBERS = ("views", "followers", "impressions", "clicks", "outcome")
DATES = ("published", "collected")
EXTRA_PREFIX = "feature:"


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. These are the keyword arguments of every verb that takes one."""

    columns: Mapping[str, str] = field(default_factory=dict)  # ours: theirs
    ignore: Sequence[str] = ()
    media: str | Path | None = None  # a folder whose files are matched to rows by id or title
    followers: float | None = None  # for rows that have none
    dates: str | None = None  # day-first or month-first
    features: Sequence[str] = ()  # numeric columns for `compare`; * stands for any text

    def __post_init__(self) -> None:
        for option in ("ignore", "features"):
            if isinstance(names := getattr(self, option), str):
                object.__setattr__(self, option, [name.strip() for name in names.split(",")])
        if self.dates not in (None, "day-first", "month-first"):
            raise PopnetError(f"--dates is {self.dates}, but must be day-first or month-first.")
        if self.followers is not None and not 0 < self.followers < float("inf"):
            raise PopnetError(f"--followers is {self.followers:g}, but must be a number above 0.")


@dataclass(frozen=True)
class Table:
    """Every row that is a video, in order.

    The frame has all of `inputs`, TEXTS, NUMBERS and DATES (null where absent), and
    `table`, `row` and `id`.
    `<column>_problem` says why a cell of NUMBERS or DATES could not be read.
    """

    name: str
    frame: pl.DataFrame
    columns: dict[str, str]
    skipped: pl.DataFrame
    notes: list[str]
    inputs: Sequence[Column]
    ignored: Sequence[str] = ()
    unread: Sequence[str] = ()  # for each input's column, its first cell that could not be read
    sheets: Sequence[tuple[Sheet, dict[str, str]]] = ()  # as they were read, each with our names for its columns
    unmatched: Sequence[str] = ()  # media files that belong to no row

    @property
    def content(self) -> list[str]:
        return _content(self.inputs)


def _content(inputs: Sequence[Column]) -> list[str]:
    """The columns that can be learned from alone, texts first."""
    return [column.name for column in sorted(inputs, key=lambda column: column.is_file) if column.suffices]


def any_of(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def has(frame: pl.DataFrame, column: str) -> bool:
    return frame[column].null_count() < frame.height


def read_table(
    sources: TableSource | Sequence[TableSource],
    options: TableOptions,
    hints: Mapping[str, str] | None = None,
    inputs: Sequence[Column] | None = None,
) -> Table:
    """`hints` are like `options.columns`, but hold only where the table has such a column."""
    several = each_table(sources)
    if not several:
        raise PopnetError("No table was given.")
    inputs = inputs or default_columns()
    for name in (column.name for column in inputs):
        if name in (*TEXTS, *NUMBERS, *DATES, "id") or is_outcome_name(name):
            raise PopnetError(f"An input cannot have the column {name}, which is an outcome or is popnet's own.")
    names = [*options.columns.values(), *(hints or {}).values(), *(column.name for column in inputs)]
    parts = [_read_one(read_sheet(source, names), options, hints or {}, inputs) for source in several]
    frame, strays = with_strays_named(_with_one_spelling(mended(_combine(parts))))
    notes = [*(note for part in parts for note in part.notes), *strays]
    columns = {ours: theirs for part in reversed(parts) for ours, theirs in part.columns.items()}
    unmatched = [path for part in parts for path in part.unmatched]
    if options.media is not None:
        frame, media_notes, left = match_media(frame, Path(options.media).expanduser())
        notes, unmatched = notes + media_notes, unmatched + left
    if unmatched:
        notes.append(f"{len(unmatched):,} media files matched no row (first: {unmatched[0]}).")
    if options.followers is not None:
        frame = frame.with_columns(pl.col("followers").fill_null(float(options.followers)))
    position = pl.int_range(1, pl.len() + 1).cast(pl.String)
    shown = pl.when(~pl.col("id_is_damaged") | ~pl.col("given_id").str.starts_with(STAND_IN)).then("given_id")
    return Table(
        name=", ".join(part.name for part in parts),
        frame=frame.with_columns(id=shown.fill_null("row " + position if "id" in columns else position)),
        columns=columns,
        skipped=pl.concat(part.skipped for part in parts),
        notes=notes,
        inputs=inputs,
        ignored=options.ignore,
        unread=[each for part in parts for each in part.unread],
        sheets=[each for part in parts for each in part.sheets],
        unmatched=unmatched,
    )


def _with_one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """Channels whose names differ in case are one, under the commonest spelling. Ids that come with names stay."""
    names = frame["channel"].filter(frame["channel_name"].is_null()).drop_nulls()
    if (distinct := names.unique()).str.to_lowercase().n_unique() == len(distinct):
        return frame
    counts = names.value_counts().sort("count", "channel", descending=[True, False])
    commonest = counts.select(pl.col("channel").first().over(pl.col("channel").str.to_lowercase())).to_series()
    return frame.with_columns(pl.col("channel").replace(counts["channel"], commonest))


def _combine(parts: list[Table]) -> pl.DataFrame:
    """Tables of videos are stacked. A table of ids and counts alone, as `views` writes, is joined to them."""
    counts = [part for part in parts if "id" in part.columns and not {*part.content} & part.columns.keys()]
    videos = [part for part in parts if all(part is not other for other in counts)]
    frame = pl.concat((part.frame for part in videos or parts), how="diagonal")
    for part in counts if videos else ():
        figures = [name for name in (*NUMBERS, *DATES) if name in part.columns]
        latest = part.frame.drop_nulls("given_id").unique("given_id", keep="last")
        frame = frame.update(latest.select("given_id", *figures), on="given_id")
    return frame


def _extras(sheet: Sheet, patterns: Sequence[str], columns: Mapping[str, str]) -> dict[str, pl.Series]:
    outcomes, extras = {columns.get(name) for name in ("views", "clicks", "outcome", "id", "split")}, {}
    outcomes |= {name for name in sheet.cells.columns if is_outcome_name(name)}
    for pattern in patterns:
        names = [name for name in sheet.cells.columns if fnmatchcase(name, pattern) and name not in outcomes]
        if not names:
            raise PopnetError(f"--features {pattern} matches no column of {sheet.name}, or only outcomes.")
        for name in names:
            extras[EXTRA_PREFIX + name] = numbers = parse_numbers(sheet.cells[name], sheet.name, counts=False)
            if problem := _problems(name, sheet.cells[name], numbers).drop_nulls().first():
                raise PopnetError(f"{sheet.name}: {problem!s}.")
    return extras


def _read_one(sheet: Sheet, options: TableOptions, hints: Mapping[str, str], inputs: Sequence[Column]) -> Table:
    chosen = {ours: theirs for ours, theirs in hints.items() if find_column(sheet.cells, theirs)} | {**options.columns}
    columns = map_columns(sheet.cells, sheet.name, chosen, options.ignore, inputs)
    exports.refuse_views_by_day(sheet, columns, _content(inputs))
    if not columns:
        raise PopnetError(
            f"{sheet.name} has no column that popnet knows among {list_columns(sheet.cells)}. "
            "Name them with --column headline=NAME --column views=NAME."
        )
    absent = pl.repeat(None, sheet.cells.height, dtype=pl.String, eager=True)

    def cells(name: str) -> pl.Series:
        return sheet.cells[columns[name]] if name in columns else absent

    marked = "views" in columns and shows_thousands(cells("views"))
    typed = dict.fromkeys(NUMBERS, absent.cast(pl.Float64))
    typed |= dict.fromkeys(DATES, pl.repeat(None, len(absent), dtype=pl.Datetime("us"), eager=True))
    for name in [name for name in NUMBERS if name in columns]:
        typed[name] = parse_numbers(cells(name), sheet.name, counts=name != "outcome", marks_thousands=marked)
    links = next((sheet.cells[name] for name in link_columns(sheet.cells)), None)
    ids = read_ids(cells("id"), sheet.name, sheet.rows, links)
    order = options.dates or ("month-first" if exports.is_meta(sheet) else None)
    dates, notes = read_dates(
        {name: cells(name) for name in DATES if name in columns}, ids["given_id"], sheet.name, order
    )
    typed, columns = (
        typed | dates,
        {ours: theirs for ours, theirs in columns.items() if ours not in DATES or ours in dates},
    )
    problems = {
        f"{name}_problem": _problems(name, cells(name), values)
        if values.null_count() > cells(name).null_count()
        else absent
        for name, values in typed.items()
    }
    frame = pl.DataFrame(
        {
            name: unguarded(cells(name)) if name in columns else absent
            for name in (*TEXTS, *(each.name for each in inputs))
        }
        | ids.to_dict()
        | typed
        | problems
        | _extras(sheet, options.features, columns)
    ).with_columns(table=pl.lit(sheet.name), row=sheet.rows)
    frame = _clean_texts(frame, cells("post_type"), sheet.folder, inputs)
    for name in [column.name for column in inputs if column.kind == "text" and column.name in columns]:
        if changed := (written := without_counts(frame[name])).ne_missing(frame[name]).sum():
            notes.append(f"Counts of views or reactions were taken out of {changed:,} {name}s of {sheet.name}.")
            frame = frame.with_columns(written)

    frame, unread = _parsed(
        frame, {column: columns[column.name] for column in inputs if column.name in columns}, sheet.name
    )
    reasons, export_notes = exports.other_rows(sheet, columns, _content(inputs), typed["views"])
    skipped = frame.select("table", "row", reason=reasons).drop_nulls()
    frame = frame.filter(reasons.is_null())
    notes += export_notes + exports.date_range_notes(sheet.name, frame)
    unread = unread.filter(reasons.is_null())
    problems_found = []
    for column in inputs:
        if column.name in unread.columns and (count := unread[column.name].count()):
            first = unread.select("row", column.name).drop_nulls().row(0)
            problems_found.append(f'The {column.name} "{first[1][:40]}" cannot be read: it is {column.help}')
            notes.append(f"{sheet.name}, row {first[0]}: {problems_found[-1]}. {count:,} such cells count as empty.")
    return Table(
        sheet.name,
        frame,
        columns,
        skipped,
        notes,
        inputs,
        unread=problems_found,
        sheets=[(sheet, columns)],
        unmatched=sheet.unmatched,
    )


def _parsed(frame: pl.DataFrame, headers: Mapping[Column, str], table: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The frame in its inputs' plain spellings; and by `row`, the cells that could not be read."""
    unread = frame.select("row")
    for column, header in headers.items():
        if column.parse:
            cells = frame[column.name]
            cells = cells.set(cells.str.contains(EMPTY_MARKS).fill_null(False), None)
            parsed = column.parse(cells.alias(header), table)
            unread = unread.with_columns(cells.set(parsed.is_not_null(), None))
            frame = frame.with_columns(parsed.replace("", None).alias(column.name))
    return frame, unread


def _problems(name: str, cells: pl.Series, values: pl.Series) -> pl.Series:
    wanted = "a date. Write it as 2024-03-15" if name in DATES else "a number. Write it in full, as 12000"
    unread = cells.set(values.is_not_null(), None)
    unread = unread.set(unread.str.contains(EMPTY_MARKS).fill_null(False), None).str.head(40)
    return f'{cells.name or name} is "' + unread + f'", which is not {wanted}, or leave the cell empty'


def located(column: str, folder: Path) -> pl.Expr:
    """Media paths are relative to their table, and may have been written on Windows."""
    path = pl.col(column).str.replace_all("\\", "/", literal=True)
    return pl.when(path.str.contains(r"^(/|[A-Za-z]:/)")).then(path).otherwise(f"{folder}{os.sep}" + path).alias(column)


def split_names() -> pl.Expr:
    spellings = {"training": "train", "valid": "val", "validation": "val", "dev": "val", "testing": "test"}
    return pl.col("split").str.to_lowercase().replace(spellings)


def _clean_texts(frame: pl.DataFrame, post_type: pl.Series, folder: Path, inputs: Sequence[Column]) -> pl.DataFrame:
    """Only columns that need it are rewritten, since each rewrite is a copy."""
    cleaned = {
        name: pl.col(name).str.replace_all(r"\r\n?", "\n").str.normalize("NFC")
        for name in ("channel", "channel_name", *(column.name for column in inputs if not column.is_file))
        if has(frame, name) and frame[name].str.contains(r"[\r[:^ascii:]]").any()
    }
    cleaned |= {each.name: located(each.name, folder) for each in inputs if each.is_file and has(frame, each.name)}
    cleaned |= {"split": split_names()} if has(frame, "split") else {}
    if has(frame, "format") or post_type.count():
        kind = pl.col("format").fill_null(pl.when(post_type.str.contains("(?i)video|reel|short")).then(post_type))
        cleaned["format"] = kind.str.contains(exports.SHORT_FORMAT).replace_strict({True: "short", False: "long"})
    return frame.with_columns(**cleaned)
