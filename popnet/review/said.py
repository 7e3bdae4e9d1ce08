"""What `predict --out` said at the time, matched with the videos as they turned out."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from popnet.data import TableSource
from popnet.data.ids import read_ids, unguarded
from popnet.data.sheets import read_sheet
from popnet.errors import PopnetError
from popnet.inputs.numbers import parse_numbers
from popnet.predictor.predictor import Predictor

_NUMBERS = ("score", "lift", "views", "views_low", "views_high", "age_days")
_TEXTS = ("headline", "channel", "run")
_SAME_AGE = 0.1  # in doublings


def run_mark(predictor: Predictor) -> str:
    return predictor.facts["fingerprint"][:12]


def for_the_record(answered: pl.DataFrame, rows: pl.DataFrame, predictor: Predictor) -> pl.DataFrame:
    """The answers, with what lets them be read alone."""
    run = f"{predictor.files.folder.name} {run_mark(predictor)}"
    return answered.with_columns(
        rows["headline"], rows["channel"], run=pl.lit(run), predicted_on=pl.lit(date.today().isoformat())
    )


def _read(source: TableSource) -> pl.DataFrame:
    sheet = read_sheet(source, ("id", *_NUMBERS))
    if not {"id", "score", "views", "views_low", "views_high"} <= set(sheet.cells.columns):
        raise PopnetError(f"{sheet.name} is not a file of predictions. Give one that popnet predict --out wrote.")
    absent = pl.repeat(None, sheet.cells.height, dtype=pl.String, eager=True)
    cells = {name: sheet.cells.get_column(name, default=absent) for name in (*_NUMBERS, *_TEXTS)}
    numbers = {f"said_{name}": parse_numbers(cells[name], sheet.name, counts="views" in name) for name in _NUMBERS}
    ids = read_ids(sheet.cells["id"], sheet.name, sheet.rows)["given_id"]
    is_position = ids.str.strip_prefix("row ") == pl.int_range(1, len(ids) + 1, eager=True).cast(pl.String)
    texts = {name: unguarded(cells[name]) for name in _TEXTS}
    return pl.DataFrame({"id": ids, "is_position": is_position, **texts, **numbers}).drop_nulls("said_score")


def matched(sources: Sequence[TableSource], videos: pl.DataFrame, predictor: Predictor) -> tuple[pl.DataFrame, int]:
    """The videos that have a prediction, with its `run` and `said_` columns; and how many predictions found none.

    A plan seldom has its video's id yet, so a headline that only one video has serves too. A row's number is no id
    unless the headlines agree. Of several predictions of a video, the last counts.
    """
    words = pl.col("headline").str.to_lowercase().str.replace_all(r"\s+", " ")
    said = pl.concat(map(_read, sources)).with_columns(words=words)
    videos = videos.with_row_index("number").with_columns(words=words)

    def by(keys: list[str], among: pl.DataFrame) -> pl.DataFrame:
        single = among.drop_nulls(keys).unique(keys, keep="none").select(*keys, "number", theirs="words")
        return said.join(single, keys, "left", maintain_order="left")

    by_id = by(["id"], videos.with_columns(id="given_id"))
    is_trusted = ~pl.col("is_position") | (pl.col("words") == pl.col("theirs")).fill_null(True)
    number = by_id.select(pl.when(is_trusted).then("number")).to_series()
    number = number.fill_null(by(["words", "channel"], videos)["number"])
    is_anywhere = said["channel"].is_null() | (predictor.channels.table.height == 1)
    number = number.fill_null(by(["words"], videos)["number"].set(~is_anywhere, None))
    found = said.select("run", pl.selectors.starts_with("said_"), number=number).drop_nulls("number")
    return videos.join(found.unique("number", keep="last"), "number", maintain_order="left"), number.null_count()


def as_ledger(rows: pl.DataFrame, predictor: Predictor) -> pl.DataFrame:
    """`rows` are from `matched`, with `age`, and a `level` for targets other than views. Each count is brought to the
    age that was predicted for."""
    counted = rows["age"].to_numpy()
    predicted_for = rows["said_age_days"].fill_null(rows["age"]).to_numpy()
    differs = np.abs(np.log2((predicted_for + 1) / (counted + 1))) > _SAME_AGE
    growth = np.where(differs, predictor.model.baseline.growth(rows, counted, predicted_for), 0)
    guess, low, high = ((pl.col(f"said_{name}") + 1).log(2) for name in ("views", "views_low", "views_high"))
    guess = guess if predictor.model.target.measure.is_views else pl.col("said_score") + pl.col("level")
    return rows.with_columns(
        score="said_score",
        lift="said_lift",
        guess=guess,
        under=low - guess,
        over=high - guess,
        error=pl.col("value") + growth - guess,
    )
