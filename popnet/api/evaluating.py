"""A run's figures on videos that it did not learn from."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from popnet.catalog.catalogue import offsets, with_labels
from popnet.catalog.history import History
from popnet.catalog.table import Table, TableOptions, read_table
from popnet.errors import PopnetError
from popnet.evaluation.metrics import sample_measures, summarise
from popnet.evaluation.pairs import Floats
from popnet.evaluation.verdict import judge
from popnet.explain.faithfulness import faithfulness
from popnet.features.videos import Videos
from popnet.outputs import Outputs
from popnet.predictor.files import EVALUATION_FILES
from popnet.predictor.model import Past
from popnet.predictor.predictor import Predictor
from popnet.reports.tables import guard_formulas, write_table

_PREDICTIONS = pl.Schema(
    {"id": pl.String, **dict.fromkeys(("probability", "score", "lift", "outcome"), pl.Float64), "popular": pl.Boolean}
)


def write_metrics(metrics: dict[str, Any], folder: Path) -> None:
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1), encoding="utf-8")


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, Any]
    rows: pl.DataFrame
    probabilities: dict[str, Floats]

    def write(self, folder: Path, predictor: Predictor) -> None:
        from popnet.reports.evaluation import evaluation_page

        write_metrics(self.metrics, folder)
        page = evaluation_page(self.metrics, self.rows, self.probabilities, predictor)
        (folder / "report.html").write_text(page, encoding="utf-8")
        columns = self.rows.select("id", "probability", "score", "lift", outcome="y", popular="label")
        write_table(columns, folder / "test_predictions.csv")


def past_for_testing(predictor: Predictor, known: pl.DataFrame) -> Past:
    """With dates, each video sees all that was mature before it. Without, it sees the train and val rows."""
    return predictor.past_of(known if predictor.dated else known.filter(pl.col("split").is_in(["train", "val"])))


def unseen_videos(predictor: Predictor, table: Table) -> tuple[Videos, Past, dict[str, int]]:
    """The table's rows that the run did not learn from, labelled as its own were, and what was left out."""
    videos, skipped = predictor.measured(table)
    trained, tested = predictor.known.filter(pl.col("split") != "test"), predictor.known.filter(split="test")

    def among(column: str, rows: pl.DataFrame) -> pl.Expr:
        return pl.col(column).is_in(rows[column].drop_nulls().implode()).fill_null(False)

    past = past_for_testing(predictor, predictor.merged(videos) if predictor.dated else predictor.known)
    usual_from = past.history if predictor.dated else History(trained.filter(split="train"), 0)
    frame = videos.frame.with_columns(
        offset=offsets(videos.frame, predictor.model.target.divisor, usual_from),
        seen=among("key", trained) & ~among("given_id", tested),
    )
    frame = with_labels(frame, predictor.model.target)
    usable = frame.select(~pl.col("seen") & pl.col("y").is_not_null() & pl.col("media_error").is_null()).to_series()
    left_out = {"trained_on": int(frame["seen"].sum())}
    left_out["unusable"] = skipped + frame.height - int(usable.sum()) - left_out["trained_on"]
    if not usable.any():
        raise PopnetError(
            f"{table.name} has nothing to evaluate on: the run learned from {left_out['trained_on']:,} of its rows, "
            f"and {left_out['unusable']:,} are unusable. Give a table of other videos."
        )
    return Videos(frame, videos.inputs).select(np.flatnonzero(usable)), past, left_out


def evaluate_videos(predictor: Predictor, videos: Videos, past: Past) -> Evaluation:
    """The frame needs `offset`, `y` and `label`."""
    model, rows = predictor.model, videos.frame
    metrics: dict[str, Any] = {
        "test": {},
        "videos": len(videos),
        "target": model.target.describe(),
        "range_coverage": None,
        "inputs": {name: asdict(evidence) for name, evidence in model.evidence.items()},
        "weights": asdict(model.weights),
        "held_out": model.held_out,
        "notes": predictor.facts["notes"],
    }
    if not len(videos):
        verdict = {
            "content_adds": None,
            "verdict": "There are no test videos, so nothing is known of this model's worth.",
        }
        return Evaluation(metrics | verdict, rows.with_columns(probability=0.0, score=0.0, lift=0.0), {})

    terms = model.terms(videos, past)
    scores = model.weights.contenders(terms)
    probabilities = {name: model.curves[name](score) for name, score in scores.items()}
    samples = sample_measures(rows, scores, probabilities, model.target)
    low, high = model.range(terms.expectation.spread, terms.expectation.known)
    errors = rows["y"].to_numpy() - scores["model"]
    metrics["test"] = {name: summarise(samples[name], rows, scores[name], model.target) for name in scores}
    metrics["range_coverage"] = metrics["test"]["model"]["range_coverage"] = float(
        np.mean((low <= errors) & (errors <= high))
    )
    has_history = (
        model.target.divisor != "test" and bool(terms.expectation.known.any()) and bool(np.ptp(terms.channel) > 1e-6)
    )
    metrics |= judge(samples, len(videos), has_history=has_history)
    rows = rows.with_columns(probability=probabilities["model"], score=scores["model"], lift=model.weights.lift(terms))
    return Evaluation(metrics, rows, probabilities)


def _own_test_rows(predictor: Predictor) -> pl.DataFrame:
    columns = ("headline", "video", "thumbnail", "channel", "followers", "format", "published", "collected")
    return read_table(predictor.known.filter(split="test").select(*columns, id="given_id"), TableOptions()).frame


def evaluate_run(
    predictor: Predictor, table: Table | None, outputs: Outputs | None, explanations: bool
) -> dict[str, Any]:
    """Without a table, the figures are those that the run recorded."""
    if table is None:
        metrics = predictor.files.json("metrics.json")
        metrics |= {"explanations": faithfulness(predictor, _own_test_rows(predictor))} if explanations else {}
        if outputs:
            with outputs.drafting() as drafts:
                for name in EVALUATION_FILES:
                    (drafts / name).write_bytes(predictor.files[name])
                write_metrics(metrics, drafts)
        return metrics
    videos, past, left_out = unseen_videos(predictor, table)
    evaluation = evaluate_videos(predictor, videos, past)
    evaluation.metrics["left_out"] = left_out
    if explanations:
        evaluation.metrics["explanations"] = faithfulness(predictor, videos.frame)
    if outputs:
        with outputs.drafting() as drafts:
            evaluation.write(drafts, predictor)
    return evaluation.metrics


def tested_rows(predictor: Predictor, table: Table | None) -> pl.DataFrame:
    """With `score`, `probability`, `y` and `label`: the run's own test rows, or the table's unseen ones."""
    if table is not None:
        return evaluate_videos(predictor, *unseen_videos(predictor, table)[:2]).rows
    try:
        recorded = pl.read_csv(predictor.files["test_predictions.csv"], schema=_PREDICTIONS)
    except pl.exceptions.PolarsError as error:
        raise predictor.files.damaged("test_predictions.csv cannot be read") from error
    rows = predictor.known.filter(split="test").with_columns(written=guard_formulas("id"))
    return rows.join(
        recorded.rename({"id": "written", "outcome": "y", "popular": "label"}), "written", maintain_order="left"
    )
