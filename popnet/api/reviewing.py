"""review: a ledger of predictions and outcomes from one of three sources, and what it says."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from popnet.api.evaluating import tested_rows, was_learned
from popnet.data import TableSource
from popnet.data.table import Table
from popnet.errors import PopnetError
from popnet.predictor.predictor import Predictor
from popnet.results import Review
from popnet.review.back_catalogue import back_catalogue, packaging
from popnet.review.retraining import LEAST_VIDEOS, reasons_to_retrain
from popnet.review.said import as_ledger, matched, run_mark
from popnet.review.tally import LEDGER, by_month, listed, tally

LeftOut = dict[str, int]  # a reason, and its videos


def _level(predictor: Predictor) -> pl.Expr:
    """What a score is against. A test's mean is known only afterwards."""
    return pl.col("value").mean().over("test") if predictor.model.target.divisor.compares_arms else pl.col("offset")


def _own_test(predictor: Predictor) -> pl.DataFrame:
    rows, error = tested_rows(predictor, None), pl.col("y") - pl.col("score")
    if "low" not in rows.columns:
        expectation = predictor.past.expect(rows)
        low, high = predictor.model.range(expectation.spread, expectation.known)
        rows = rows.with_columns(low=pl.col("score") + low, high=pl.col("score") + high)
    under, over = (pl.col(end) - pl.col("score") for end in ("low", "high"))
    return rows.with_columns(error=error, guess=pl.col("value") - error, under=under, over=over)


def _rescored(predictor: Predictor, rows: pl.DataFrame, left_out: LeftOut) -> pl.DataFrame:
    """As `predict` scores them."""
    videos = predictor.prepare(rows, published=True)
    is_new = ~videos.frame.select(was_learned(predictor)).to_series()
    left_out["that the run learned from"] = int((~is_new).sum())
    if not len(videos := videos.select(np.flatnonzero(is_new))):
        return videos.frame.select(error=pl.lit(None, pl.Float64)).clear()
    model, scores = predictor.model, predictor.model.scores(videos, predictor.past)
    score, (under, over) = model.weights.score(scores), model.bounds(scores)
    guess = pl.when(pl.col("media_error").is_null()).then(_level(predictor) + score)
    return videos.frame.with_columns(
        score=score, lift=model.weights.lift(scores), guess=guess, error=pl.col("value") - guess, under=under, over=over
    )


def _as_said(
    predictor: Predictor, rows: pl.DataFrame | None, predictions: Sequence[TableSource], left_out: LeftOut
) -> pl.DataFrame:
    """No file is read. Without `rows`, the outcomes are the history's."""
    videos = predictor.known.with_columns(offset=0.0)
    if rows is not None:
        unread = {column.key: pl.lit(None, pl.String) for column in predictor.inputs.table_columns if column.is_file}
        videos = predictor.identify(predictor.complete(rows.with_columns(**unread)), published=True)
    found, left_out["predictions whose video has no result yet"] = matched(
        predictions, videos.with_columns(level=_level(predictor)), predictor
    )
    is_hindsight = was_learned(predictor) & pl.col("run").str.ends_with(run_mark(predictor)).fill_null(False)
    left_out["that the run had learned from"] = found.select(is_hindsight.sum()).item()
    return as_ledger(found.filter(~is_hindsight), predictor)


def review_run(predictor: Predictor, table: Table | None, predictions: Sequence[TableSource]) -> Review:
    rows, left_out, target = None, LeftOut(), predictor.model.target
    if table is not None:
        selection, young = predictor.measured(table)
        rows, left_out[f"under {predictor.mature_days:g} days old"] = selection.frame, young
        left_out["unusable"] = selection.skipped.height - young
        if rows.is_empty():
            raise PopnetError(
                f"Every video of {table.name} is under {predictor.mature_days:g} days old. Review it later."
            )
    if predictions:
        ledger = _as_said(predictor, rows, predictions, left_out)
    else:
        ledger = _own_test(predictor) if rows is None else _rescored(predictor, rows, left_out)
    left_out["without a forecast"] = ledger["error"].null_count()
    counts = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    if not ledger["error"].count():
        hint = "Give a table of videos that were published after the run was trained."
        raise PopnetError(f"There is nothing to review{f' (left out: {counts})' if counts else ''}. {hint}")
    ledger = ledger.drop_nulls("error").select(LEDGER)
    notes = [f"Left out: {counts}."] if counts else []
    if ledger.height < LEAST_VIDEOS:
        notes.append(f"With under {LEAST_VIDEOS} videos, it is too early to tell whether retraining is due.")
    if not packaging(predictor):
        notes.append(
            "No back catalogue is listed, since the run has no held-out scores of packaging that was shown to help."
        )
    reasons = reasons_to_retrain(ledger, target.measure)
    if reasons and table is None and not predictions:
        notes.append("These are the run's own test videos, so only a newer table will train a different run.")
    return Review(
        videos=listed(ledger, target),
        **tally(ledger, target),
        months=by_month(ledger, target),
        retrain=bool(reasons),
        reasons=reasons,
        back_catalogue=back_catalogue(predictor),
        notes=notes,
    )
