"""explain: one video into a folder, or each row of a table into its own."""

import re
from functools import partial
from typing import Any, cast

import polars as pl

from popnet.console import progress
from popnet.errors import PopnetError
from popnet.explain.explanation import explain_video, load_gradients, look_at_row
from popnet.outputs import Outputs
from popnet.predictor.predictor import Predictor
from popnet.reports.explanation import write_explanation
from popnet.reports.notebook import shown_explanation
from popnet.results import Explained


def explain_row(
    predictor: Predictor, row: pl.DataFrame, outputs: Outputs, age_days: float | None, words: str
) -> Explained:
    with predictor.warming_up(row, partial(load_gradients, predictor)):
        seen = look_at_row(predictor, row)
    explanation = explain_video(predictor, predictor.prepare(row, age_days, seen=seen), seen, words)
    return shown_explanation(write_explanation(explanation, predictor, outputs))


def explain_rows(
    predictor: Predictor, rows: pl.DataFrame, outputs: Outputs, age_days: float | None, words: str
) -> list[Explained]:
    """A row that fails has an `error`, and the others go on."""
    results = []
    with progress("Explaining", rows.height, "video") as bar:
        for index, name in enumerate(rows["id"]):
            # The number keeps ids apart that differ only in case or in characters that a file name cannot hold.
            subfolder = f"{index + 1:04}-{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[-60:]}"
            try:
                results.append(explain_row(predictor, rows[index], outputs.within(subfolder), age_days, words))
            except PopnetError as error:
                failure: dict[str, Any] = {
                    "id": name,
                    "probability": None,
                    "frames": [],
                    "words": [],
                    "error": str(error),
                }
                results.append(cast(Explained, failure))
            bar.update()
    return results
