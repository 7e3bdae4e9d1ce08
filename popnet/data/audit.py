"""What `check` says of a catalogue, and whether it can be trained on."""

from pathlib import Path
from typing import cast

import polars as pl

from popnet.data.catalogue import Catalogue, cell_problem
from popnet.data.giveaways import giveaway
from popnet.data.table import Table, any_of, has
from popnet.data.targets import Measure
from popnet.data.unused import pointers, unused_columns
from popnet.results import Check, MissingFile, SkippedRow

MOST_FAILURES = 0.05  # of rows, whether from unreadable cells or unreadable media
_LEAST_TRAINING_ROWS = 10
_ENOUGH_FOR_CONTENT = 150


def skip_summary(skipped: pl.DataFrame) -> list[str]:
    """A line for each reason, with its first row. Unreadable cells and files count as one reason a column."""
    kind = (
        pl.col("reason")
        .str.replace(r'(?s)^(.*?) is ".*", which is not.*', "${1}")
        .str.replace(r"(?s)^.+: (it|the|reading) .*", "file")
    )
    groups = skipped.group_by(kind.alias("kind"), maintain_order=True).agg(pl.len(), pl.all().first())
    return [
        f"{group['len']:,} skipped: {group['reason']} (first: {group['table']}, row {group['row']})"
        for group in groups.sort("len", descending=True, maintain_order=True).iter_rows(named=True)
    ]


def leak(table: Table, measured: pl.DataFrame) -> str | None:
    texts = [column.name for column in table.inputs if column.kind in ("text", "category")]
    # One that has a source, such as a file's length, is known beforehand by its nature.
    numbers = [column.name for column in table.inputs if column.kind == "number" and not column.source]
    if found := giveaway(measured, texts, numbers):
        column, how = found
        return (
            f"The {column} column of {table.name} gives the outcome away: {how}. "
            f"That is not known before publication, so take it out, or add --ignore {column}."
        )
    return None


def table_obstacle(table: Table, measure: Measure) -> str | None:
    """Why `train` cannot start, as far as that shows before any file is read."""
    if problem := measure.missing_from(table):
        return problem
    if table.frame.height and not any(has(table.frame, name) for name in table.content):
        return f"{table.name} has no {any_of(table.content)}. Name one with --column headline=NAME, or add --media DIR."
    return unreadable_cells(table, measure)


def unreadable_cells(table: Table, measure: Measure) -> str | None:
    """Where they are too many to skip."""
    unread = table.frame.select("table", "row", problem=cell_problem(measure)).drop_nulls()
    if unread.height > max(1, MOST_FAILURES * table.frame.height):
        return "{}, row {}: {}. ".format(*unread.row(0)) + f"{unread.height:,} rows have such a cell."
    return None


def split_obstacle(table: Table, catalogue: Catalogue) -> str | None:
    """Why `train` cannot go on with these splits."""
    training = catalogue.frame.select("split", "label").filter(split="train")
    if training.height < _LEAST_TRAINING_ROWS or not len(catalogue.rows("val")):
        reasons = skip_summary(catalogue.skipped)
        return (
            f"{table.name} leaves {training.height} videos to train on and {len(catalogue.rows('val'))} to validate; "
            f"at least {_LEAST_TRAINING_ROWS} and 1 are needed. Add videos" + (f"; {reasons[0]}." if reasons else ".")
        )
    if training["label"].n_unique() == 1:
        side = "above" if training["label"][0] else "at or below"
        return (
            f"Every training video of {table.name} is {side} the cut. "
            f"{catalogue.target.describe()} Choose another target."
        )
    return None


def missing_media(table: Table) -> list[MissingFile]:
    """Lists each folder once, which is far quicker than asking after every file."""
    missing = []
    for column in [column.name for column in table.inputs if column.is_file]:
        rows = table.frame.select("row", path=column).drop_nulls()
        parts = rows["path"].str.extract_groups(r"^(?<folder>.*[/\\])(?<name>[^/\\]*)$").struct.unnest()
        for (folder,), files in rows.hstack(parts).group_by("folder", maintain_order=True):
            listed = pl.Series(
                [path.name for path in Path(folder).iterdir()] if Path(folder).is_dir() else [], dtype=pl.String
            )
            unlisted = files.filter(~pl.col("name").is_in(listed.implode())).select("row", "path")
            # A file system may ignore case or accents, so the few that are left are asked after.
            missing += [
                MissingFile(row=row, path=path)
                for row, path in unlisted.iter_rows()
                if listed.is_empty() or not Path(path).exists()
            ]
    return missing


def crossing_rows(frame: pl.DataFrame) -> list[int]:
    """Those with a duplicate in another split."""
    twins = frame.select("key", "split", "row").filter(pl.col("key").is_duplicated(), pl.col("split") != "gap")
    return twins.filter(pl.col("split").n_unique().over("key") > 1)["row"].to_list()


def audit(table: Table, catalogue: Catalogue) -> Check:
    frame = catalogue.frame
    problem = table_obstacle(table, catalogue.target.measure) or split_obstacle(table, catalogue) or leak(table, frame)
    if problem:
        readiness = problem
    elif frame.height < _ENOUGH_FOR_CONTENT:
        readiness = (
            f"{frame.height} videos can be trained on. Under {_ENOUGH_FOR_CONTENT} rarely prove what content adds, "
            "so expect leanings."
        )
    else:
        readiness = f"{frame.height:,} videos are enough to learn from."
    return {
        "videos": sum(catalogue.formats.values()),
        "views": catalogue.views,
        "columns": {ours: theirs.replace("\xad", "") for ours, theirs in table.columns.items() if ours != "post_type"},
        "unused": unused_columns(table),
        "unmatched_media": len(table.unmatched),
        "skipped": cast(list[SkippedRow], catalogue.skipped.select("row", "reason", "table").to_dicts()),
        "skipped_summary": skip_summary(catalogue.skipped),
        "usable": frame.height,
        "too_young": catalogue.too_young,
        "inputs": {name: table.frame[name].count() for name in table.content if has(table.frame, name)},
        "formats": catalogue.formats,
        "missing_media": missing_media(table),
        "duplicates": frame.height - frame["key"].n_unique(),
        "duplicates_across_splits": crossing_rows(frame),
        "divisor": catalogue.target.divisor.key,
        "target": catalogue.target.describe(),
        "split": catalogue.split_kind,
        "cross_validated": catalogue.is_small,
        "splits": {
            split: {"videos": count, "popular": popular}
            for split, count, popular in frame.group_by("split")
            .agg(pl.len(), pl.col("label").mean())
            .sort("split")
            .rows()
        },
        "can_train": problem is None,
        "readiness": readiness,
        "warnings": [*catalogue.notes, *pointers(table)],
    }
