"""Numbers as people write them. The decimal mark is decided once for a column."""

import polars as pl

from popnet.errors import PopnetError

EMPTY_MARKS = r"(?i)^(#?n/?a|nan|nat|null|none|\\N|-+|–|—|\?)$"


def _pattern(thousands: str, decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(\{thousands}\d{{2,3}})*\{thousands}\d{{3}}"
    return rf"^[+-]?(({grouped}|\d+)(\{decimal}\d*)?|\{decimal}\d+)([eE][+-]?\d+)?$"


def parse_numbers(cells: pl.Series, source: str, *, counts: bool, marks_thousands: bool = False) -> pl.Series:
    """Floats, null where a cell is empty or no number.

    `counts` are whole, so `407.137` among them is 407137. Among other numbers it is a decimal.
    `marks_thousands` says that the table is known to, which settles a column of nothing but `12.000` and the like.
    """
    if (plain := _finite(cells)).null_count() == cells.null_count() and not cells.str.contains(".", literal=True).any():
        return plain
    text = cells.str.normalize("NFKC").str.replace_all(r"[\s'’%]", "").str.replace("−", "-")
    marked = text.filter(text.str.contains(r"[.,]"))
    if marked.is_empty():
        return _finite(text)
    fits_point, fits_comma = marked.str.contains(_pattern(",", ".")), marked.str.contains(_pattern(".", ","))
    only_point, only_comma = marked.filter(fits_point & ~fits_comma), marked.filter(fits_comma & ~fits_point)
    either = marked.filter(fits_point & fits_comma)

    def refuse(reason: str) -> PopnetError:
        return PopnetError(f"{source}: {cells.name} {reason}. Write its numbers without thousands marks, as 1234.5.")

    if len(only_point) and len(only_comma):
        raise refuse(f'mixes two ways of writing numbers, "{only_point[0]}" and "{only_comma[0]}"')
    decimal_comma = bool(len(only_comma))
    if len(either) and not len(only_point) and not len(only_comma):
        has_comma = either.str.contains(",")
        all_round = len(either) == len(text.drop_nulls()) and either.str.ends_with("000").all()
        if (counts and all_round and not marks_thousands and not has_comma.any()) or (not counts and has_comma.any()):
            raise refuse(f'holds "{either[0]}", which could be a decimal or a number in thousands')
        if counts:
            return _finite(text.str.replace_all(r"^([+-]?\d+)[.,](\d{3})$", "${1}${2}"))
    thousands, decimal = (".", ",") if decimal_comma else (",", ".")
    text = text.set(~text.str.contains(_pattern(thousands, decimal)).fill_null(False), None)
    numbers = _finite(text.str.replace_all(thousands, "", literal=True).str.replace(",", "."))
    doubtful = text.filter(text.is_in(either.implode()) & (numbers != numbers.round()))
    if counts and len(doubtful):
        raise refuse(f'holds "{doubtful[0]}", which could be a decimal or a number in thousands')
    return numbers


def shows_thousands(counts: pl.Series) -> bool:
    """Whether some count has a dot that cannot be a decimal point."""
    return bool((counts.str.contains(r"^\d{1,3}(\.\d{3})+$") & ~counts.str.contains(r"^\d+\.000$")).any())


def _finite(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(False), None)
