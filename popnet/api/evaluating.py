"""A run's figures on videos that it did not learn from."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from popnet.data.history import History
from popnet.data.table import Table, TableOptions, has
from popnet.errors import PopnetError
from popnet.evaluation.metrics import count_pairs, pair_accuracy, sample_measures, summarise
from popnet.evaluation.pairs import Floats
from popnet.evaluation.units import effective_count, with_units
from popnet.evaluation.verdict import judge
from popnet.inputs.videos import Videos
from popnet.outputs import Outputs
from popnet.predictor.files import EVALUATION_FILES
from popnet.predictor.model import Model, lift_column
from popnet.predictor.predictor import Predictor
from popnet.reports.tables import guard_formulas, write_table
from popnet.results import LeftOut, Metrics, Proof
from popnet.terms.past import Past

_SCORE, _PROBABILITY = "score of ", "probability of "
_TELLING_VIEWS = 100  # two videos may well share a lower count
_PREDICTIONS = pl.Schema(
    {"id": pl.String, **dict.fromkeys(("probability", "score", "lift", "outcome"), pl.Float64), "popular": pl.Boolean}
)


def write_metrics(metrics: Metrics, folder: Path) -> None:
    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1), encoding="utf-8")


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    rows: pl.DataFrame
    probabilities: dict[str, Floats]

    def write(self, folder: Path, predictor: Predictor) -> None:
        from popnet.reports.evaluation import evaluation_page

        write_metrics(self.metrics, folder)
        page = evaluation_page(self.metrics, self.rows, self.probabilities, predictor)
        (folder / "report.html").write_text(page, encoding="utf-8")
        columns = self.rows.select(
            "id", "probability", "score", "lift", outcome="y", popular="label", low="low", high="high"
        )
        write_table(columns, folder / "test_predictions.csv")


def past_for_testing(known: pl.DataFrame, model: Model, min_age_days: float) -> Past:
    """With dates, each video sees all that was mature before it. Without, it sees no row that was held out."""
    if not has(known, "published"):
        known = known.filter(~pl.col("split").fill_null("").is_in(["test", "gap"]))
    return Past(History(known, min_age_days), model.baseline)


def _among(column: str, rows: pl.DataFrame) -> pl.Expr:
    return pl.col(column).is_in(rows[column].drop_nulls().implode()).fill_null(False)


def was_learned(predictor: Predictor) -> pl.Expr:
    """Of rows that have a `key`."""
    trained, tested = predictor.recorded.filter(pl.col("split") != "test"), predictor.recorded.filter(split="test")
    # A repost that was set aside to keep the test clean did not teach its twin.
    learned = trained.filter((pl.col("split") != "gap") | ~_among("key", tested))
    # A row is also known by its headline and its very count, under whatever id and channel.
    count = pl.when(pl.col("views") > _TELLING_VIEWS).then(pl.concat_str("headline", "views", separator="\x1f"))
    is_counted = count.is_in(learned.select(count).to_series().drop_nulls().implode()).fill_null(False)
    return ((_among("key", learned) | is_counted) & ~_among("given_id", tested)) | _among("given_id", trained)


def unseen_videos(predictor: Predictor, table: Table) -> tuple[Videos, Past, LeftOut]:
    """The table's rows that the run did not learn from, labelled as its own were, and what was left out."""
    rows, young = predictor.measured(table)
    if rows.frame.is_empty():
        raise PopnetError(
            f"Every video of {table.name} is under {predictor.mature_days:g} days old. Evaluate it later."
        )
    videos = predictor.prepare(rows.frame, published=True)
    rules = predictor.model, predictor.settings.min_age_days
    if predictor.dated:
        past = past_for_testing(predictor.merged(videos), *rules)
        usual_from = past.history
    else:  # --history may hold the very rows that are to be judged
        past = past_for_testing(
            predictor.known.filter(pl.col("split").is_not_null() | ~_among("key", videos.frame)), *rules
        )
        usual_from = History(past.history.frame.filter(pl.col("split").ne_missing("val")), 0)
    frame = videos.frame.with_columns(
        offset=predictor.model.target.divisor.offsets(videos.frame, usual_from), seen=was_learned(predictor)
    )
    frame = predictor.model.target.labelled(frame)
    usable = frame.select(~pl.col("seen") & pl.col("y").is_not_null() & pl.col("media_error").is_null()).to_series()
    seen = int(frame["seen"].sum())
    unusable = rows.skipped.height - young + frame.height - seen - int(usable.sum())
    left_out = LeftOut(trained_on=seen, too_young=young, unusable=unusable)
    if not usable.any():
        raise PopnetError(
            f"{table.name} has nothing to evaluate on: the run learned from {left_out['trained_on']:,} of its rows, "
            f"{young:,} are too young, and {left_out['unusable']:,} are unusable. Give a table of other videos."
        )
    return Videos(frame, videos.inputs).select(np.flatnonzero(usable)), past, left_out


def _with_units(predictor: Predictor, rows: pl.DataFrame) -> pl.DataFrame:
    fitted = predictor.recorded.filter(pl.col("split").is_in(["train", "val"]))
    return with_units(rows.with_columns(predictor.model.target.divisor.test()), fitted["channel"])


def _inputs(model: Model, content_adds: bool | None) -> dict[str, Proof]:
    """What validation rows showed stands unless the test rows deny it."""
    return {
        name: {"helps": helps and content_adds is not False, "z": model.evidence[name]["z"]}
        for name, helps in model.shown_to_help.items()
    }


def score_for_testing(model: Model, videos: Videos, past: Past) -> pl.DataFrame:
    """The frame, which needs `offset`, `y` and `label`, with what the model and each contender say of its rows."""
    if not len(videos):
        return videos.frame.with_columns(probability=0.0, score=0.0, lift=0.0, low=0.0, high=0.0)
    terms = model.scores(videos, past, of_all=True, lifts=[name for name in model.inputs if model.weighs(name)])
    scores = model.weights.contenders(terms)
    low, high = model.bounds(terms)
    errors = videos.frame["y"].to_numpy() - scores["model"]
    return videos.frame.with_columns(
        *(pl.Series(_SCORE + name, score) for name, score in scores.items()),
        *(pl.Series(_PROBABILITY + name, model.curves[name](score)) for name, score in scores.items()),
        *(pl.Series(lift_column(name), lift) for name, lift in terms.lifts.items()),
        probability=model.curves["model"](scores["model"]),
        score=scores["model"],
        lift=model.weights.lift(terms),
        low=scores["model"] + low,
        high=scores["model"] + high,
        is_in_range=(low <= errors) & (errors <= high),
        has_history=terms.expectation.known > 0,
    )


def _by_contender(rows: pl.DataFrame, prefix: str) -> dict[str, Floats]:
    return {name.removeprefix(prefix): rows[name].to_numpy() for name in rows.columns if name.startswith(prefix)}


def evaluate_rows(predictor: Predictor, scored: pl.DataFrame) -> Evaluation:
    """`scored` is from `score_for_testing`."""
    model, rows = predictor.model, _with_units(predictor, scored)
    metrics: Metrics = {
        "test": {},
        "videos": rows.height,
        "target": model.target.describe(),
        "range_coverage": None,
        "inputs": _inputs(model, None),
        "weights": {"baseline": model.weights.baseline, "level": model.weights.level} | model.weights.terms,
        "held_out": model.held_out,
        "notes": predictor.facts["notes"],
        "content_adds": None,
        "verdict": "There are no test videos, so nothing is known of this model's worth.",
    }
    if rows.is_empty():
        return Evaluation(metrics, rows, {})
    scores, probabilities = _by_contender(rows, _SCORE), _by_contender(rows, _PROBABILITY)
    samples = sample_measures(rows, scores, probabilities, model.target)
    metrics["test"] = {name: summarise(samples[name], rows, scores[name], model.target) for name in scores}
    metrics["range_coverage"] = metrics["test"]["model"]["range_coverage"] = float(
        rows["is_in_range"].to_numpy().mean()
    )
    has_history = (
        not model.target.divisor.compares_arms and rows["has_history"].any() and bool(np.ptp(scores["channel"]) > 1e-6)
    )
    verdict = judge(
        samples,
        rows.height,
        effective_count(rows["unit"].to_numpy()),
        proven=[name for name, helps in model.shown_to_help.items() if helps],
        has_history=has_history,
        has_baseline=bool(model.weights.baseline),
    )
    metrics = {
        **metrics,
        **count_pairs(rows, model.target),
        "inputs": _inputs(model, verdict.adds),
        "pair_accuracy_without": {
            name: pair_accuracy(rows, scores["model"] - rows[lift_column(name)].fill_null(0).to_numpy(), model.target)
            for name in model.inputs
            if lift_column(name) in rows.columns
        },
        "content_adds": verdict.adds,
        "content_gain": verdict.gain,
        "verdict": verdict.sentence,
    }
    return Evaluation(metrics, rows, probabilities)


def _tested(predictor: Predictor) -> pl.DataFrame:
    """The run's test rows or, where it was cross-validated, all."""
    return predictor.recorded if "folds" in predictor.files.metrics() else predictor.recorded.filter(split="test")


def _own_test_rows(predictor: Predictor) -> pl.DataFrame:
    content = [column.name for column in predictor.inputs.table_columns if column.suffices]
    columns = *content, "channel", "followers", "format", "published", "collected", "views", "impressions"
    return predictor.read(_tested(predictor).select(*columns, id="given_id"), TableOptions()).frame


def evaluate_run(predictor: Predictor, table: Table | None, outputs: Outputs | None, explanations: bool) -> Metrics:
    """Without a table, the figures are those that the run recorded."""
    if explanations:
        from popnet.explain.faithfulness import faithfulness  # imports torch
    if table is None:
        metrics = predictor.files.metrics()
        if explanations:
            metrics["explanations"] = faithfulness(predictor, _own_test_rows(predictor))
        if outputs:
            with outputs.drafting() as drafts:
                for name in EVALUATION_FILES:
                    (drafts / name).write_bytes(predictor.files[name])
                write_metrics(metrics, drafts)
                if explanations:
                    from popnet.reports.evaluation import with_faithfulness

                    page = with_faithfulness(predictor.files["report.html"].decode(), metrics)
                    (drafts / "report.html").write_text(page, encoding="utf-8")
        return metrics
    videos, past, left_out = unseen_videos(predictor, table)
    evaluation = evaluate_rows(predictor, score_for_testing(predictor.model, videos, past))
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
        return _with_units(predictor, score_for_testing(predictor.model, *unseen_videos(predictor, table)[:2]))
    try:
        recorded = pl.read_csv(predictor.files["test_predictions.csv"], schema_overrides=_PREDICTIONS)
        recorded = recorded.select(
            *_PREDICTIONS, pl.col("^(low|high)$").cast(pl.Float64)
        )  # formats 1 and 2 have no range
    except pl.exceptions.PolarsError as error:
        raise predictor.files.damaged("test_predictions.csv cannot be read") from error
    rows = _tested(predictor).with_columns(written=guard_formulas("id"))
    recorded = recorded.rename({"id": "written", "outcome": "y", "popular": "label"})
    return _with_units(predictor, rows.join(recorded, "written", maintain_order="left"))
