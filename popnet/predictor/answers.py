"""Scores as the answers that users get."""

import numpy as np
import polars as pl

from popnet.errors import PopnetError
from popnet.inputs.videos import Videos
from popnet.predictor.model import Scores
from popnet.predictor.predictor import Predictor
from popnet.terms.baseline import Floats

_NUMBERS = (
    "probability", "score", "lift", "views", "views_low", "views_high", "usual_views", "baseline_views", "popular_views"
)  # fmt: skip


def as_views(values: Floats) -> pl.Series:
    """From the scale of `value`; null for NaN."""
    return pl.Series(np.maximum(2**values - 1, 0).round(), nan_to_null=True).cast(pl.Int64, strict=False)


def _inputs_present(predictor: Predictor, videos: Videos) -> dict[str, pl.Series]:
    """Content counts wherever it is given, and context where it has weight."""
    return {
        name: pl.Series(videos.inputs[name].lengths > 0)
        if name in videos.inputs
        else each.cells(videos.frame).is_not_null()
        for name, each in predictor.inputs.items()
        if each.is_content or predictor.model.weighs(name)
    }


def _baseline_present(predictor: Predictor, videos: Videos, known: np.ndarray) -> dict[str, pl.Series]:
    model, frame = predictor.model, videos.frame
    if model.weighs("channel"):  # a term may read its name
        return {"channel": frame["channel"].is_not_null() & (frame["channel"] != "")}
    if not model.weights.baseline or model.target.divisor.compares_arms:
        return {}
    followers = {"followers": frame["followers"].is_not_null()} if "followers" in model.baseline.trend.knots else {}
    return {"channel": pl.Series(known > 0)} | followers


def _errors(predictor: Predictor) -> pl.Expr:
    needed = " or ".join(column.name for column in predictor.inputs.columns if column.suffices)
    nothing = pl.when(~pl.col("has_content") & ~pl.col("has_baseline")).then(
        pl.lit(f"nothing to score: this run needs a {needed}")
    )
    return pl.coalesce("media_error", "followers_problem", "published_problem", nothing)


def _warnings(predictor: Predictor) -> pl.Expr:
    target = predictor.model.target
    warnings = [pl.col("channel_warning")]
    if target.measure.is_views:
        no_views = f"Views cannot be given, since {target.divisor.unknown_because}."
        warnings.append(pl.when(pl.col("offset").is_null()).then(pl.lit(no_views)))
    warnings.append(
        pl.when(~pl.col("has_content")).then(pl.lit("No content was given, so this is the channel's baseline."))
    )
    return pl.concat_list(warnings).list.drop_nulls()


def answers(predictor: Predictor, videos: Videos, scores: Scores | None = None) -> pl.DataFrame:
    """One row for each video. A row that failed has an `error` and no numbers."""
    model, scores = predictor.model, scores or predictor.model.scores(videos, predictor.past)
    score, known = model.weights.score(scores), scores.expectation.known
    low, high = model.bounds(scores)
    offset = videos.frame["offset"].to_numpy()
    values = {
        "views": score + offset,
        "views_low": score + low + offset,
        "views_high": score + high + offset,
        "usual_views": videos.frame["usual"].to_numpy(),
        "baseline_views": model.weights.base(scores) + offset,
        "popular_views": model.target.cut + offset,
    }
    content, baseline = _inputs_present(predictor, videos), _baseline_present(predictor, videos, known)
    frame = videos.frame.with_columns(
        **{
            name: as_views(each) if model.target.measure.is_views else pl.lit(None, pl.Int64)
            for name, each in values.items()
        },
        probability=model.curves["model"](score),
        score=score,
        lift=model.weights.lift(scores),
        unusual=scores.doubts.reasons(),
        has_content=pl.any_horizontal(False, *content.values()),
        has_baseline=pl.any_horizontal(False, *baseline.values()),
        inputs_used=pl.concat_list(
            pl.when(used).then(pl.lit(name)) for name, used in (content | baseline).items()
        ).list.drop_nulls(),
    ).with_columns(warnings=_warnings(predictor), error=_errors(predictor))
    members = []
    for name, term in model.terms.items():
        if term.shows_parts:
            each = {
                part: model.curves[part](model.weights.base(scores) + found)
                for part, found in term.parts(videos).items()
            }
            probabilities = pl.DataFrame(each | {name: frame["probability"]}).to_struct()
            members = [pl.when(pl.col("error").is_null()).then(probabilities).alias("probabilities")]
    scored, no_texts = pl.col("error").is_null(), pl.lit([], pl.List(pl.String))
    return frame.select(
        "id",
        *(pl.when(scored).then(name).alias(name) for name in _NUMBERS),
        *members,
        range_coverage=pl.lit(predictor.facts["range_coverage"], pl.Float64),
        age_days=pl.col("age").round(1),
        history_date=pl.lit(predictor.history_date, pl.String),
        inputs_used=pl.when(scored).then("inputs_used").otherwise(no_texts),
        unusual=pl.when(scored).then("unusual").otherwise(no_texts),
        warnings=pl.when(scored).then("warnings").otherwise(no_texts),
        error="error",
    )


def require_scored(answered: pl.DataFrame) -> pl.DataFrame:
    for error in answered["error"].drop_nulls():
        raise PopnetError(f"{error[0].upper()}{error[1:]}.")
    return answered
