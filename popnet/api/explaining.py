"""explain: one video into a folder, or each row of a table into its own."""

import re
from typing import Any

import polars as pl

from popnet.console import progress
from popnet.errors import PopnetError
from popnet.explain.explanation import as_video, explain_video, look_at_row
from popnet.outputs import Outputs
from popnet.predictor.predictor import Predictor
from popnet.reports.explanation import write_explanation
from popnet.reports.notebook import Explained


def explain_row(
    predictor: Predictor, row: pl.DataFrame, outputs: Outputs, age_days: float | None, words: str
) -> dict[str, Any]:
    with predictor.loading("words", *["network"] * predictor.model.reads_pictures):
        seen = look_at_row(predictor, row)
    explanation = explain_video(predictor, as_video(predictor, row, seen, age_days), seen, words)
    return Explained(write_explanation(explanation, predictor, outputs))


def explain_rows(
    predictor: Predictor, rows: pl.DataFrame, outputs: Outputs, age_days: float | None, words: str
) -> list[dict[str, Any]]:
    """A row that fails has an `error`, and the others go on."""
    results = []
    with progress("Explaining", rows.height, "video") as bar:
        for index, name in enumerate(rows["id"]):
            # The number keeps ids apart that differ only in case or in characters that a file name cannot hold.
            subfolder = f"{index + 1:04}-{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[-60:]}"
            try:
                results.append(explain_row(predictor, rows[index], outputs.within(subfolder), age_days, words))
            except PopnetError as error:
                results.append({"id": name, "probability": None, "frames": [], "words": [], "error": str(error)})
            bar.update()
    return results
