"""JSON and other nested records as cells of text. A nested field has a dotted name."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from popnet.errors import PopnetError

_MOST_FIELDS = 2000


def as_text(value: object) -> str | None:
    """A list of texts, such as tags, is one cell. So is a list of objects that each have a name."""
    if isinstance(value, list):
        texts = [each.get("name", each.get("title")) if isinstance(each, dict) else each for each in value]
        return ", ".join(map(str, texts)) or None if all(isinstance(each, str) for each in texts) else None
    return None if value is None or isinstance(value, dict) else str(value)


def _fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", as_text(value)


def _as_cells(records: list[dict[str, str | None]], name: str) -> pl.DataFrame:
    names = dict.fromkeys((field for record in records for field in record), pl.String)
    if len(names) > _MOST_FIELDS:
        raise PopnetError(f"{name} has over {_MOST_FIELDS:,} different fields, the limit. Keep those of the videos.")
    return pl.DataFrame(records, schema=names)


def read_json_lines(lines: Iterable[str], name: str) -> tuple[pl.DataFrame, pl.Series]:
    records, rows = [], []
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            records.append(dict(_fields(json.loads(line))))
        except (ValueError, AttributeError, RecursionError) as error:
            raise PopnetError(f"{name}, row {row}: this is not a JSON object. Write one on each line.") from error
        rows.append(row)
    return _as_cells(records, name), pl.Series(rows, dtype=pl.Int64)


def _lists(value: object) -> Iterator[list[Any]]:
    """Of objects: the value itself, or those that it wraps."""
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        yield value
    elif isinstance(value, dict):
        for each in value.values():
            yield from _lists(each)


def read_json(text: str, name: str) -> tuple[pl.DataFrame, pl.Series]:
    """An array of objects, or an object whose longest such array holds the videos. Scrapers also write lines."""
    try:
        records = [dict(_fields(each)) for each in max(_lists(json.loads(text)), key=len, default=[])]
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", None) == "Extra data":
            return read_json_lines(text.split("\n"), name)
        raise PopnetError(f"{name} is not JSON ({error}). Export it again.") from error
    if not records:
        raise PopnetError(f"{name} holds no array of videos.")
    return _as_cells(records, name), pl.int_range(1, len(records) + 1, eager=True)


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame
