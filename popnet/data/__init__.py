"""Tables, targets and splits."""

from typing import Any

TableSource = Any  # a path, a polars or pandas data frame, or a list of those


def each_table(source: TableSource) -> list[TableSource]:
    return list(source) if isinstance(source, list | tuple) else [source]
