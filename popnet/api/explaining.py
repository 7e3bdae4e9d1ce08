"""explain: one video into a folder, or each row of a table into its own."""

import re
from typing import cast

import polars as pl

from popnet.console import progress
from popnet.errors import PopnetError
from popnet.explain.explanation import explain_video, look_at_row
from popnet.outputs import Outputs
from popnet.predictor.predictor import Predictor
from popnet.reports.explanation import write_explanation
from popnet.reports.notebook import shown_explanation
from popnet.results import Explained
from popnet.terms.neural import NeuralTerm


def explain_row(
    predictor: Predictor, row: pl.DataFrame, outputs: Outputs, age_days: float | None, words: str
) -> Explained:
    neural = predictor.model.term(NeuralTerm)
    needs_gradients = neural and any(
        neural.name in predictor.model.terms_moved_by(name) for name in predictor.inputs.pictures
    )
    with predictor.warming_up(lambda: neural and needs_gradients and neural.network):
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
                failure = {"id": name, "probability": None, "error": str(error)}
                results.append(cast(Explained, failure | {"frames": [], "words": []}))
            bar.update()
    return results
