"""Scores as the answers that users get."""

import numpy as np
import polars as pl

from popnet.errors import PopnetError
from popnet.inputs.representations import weekday
from popnet.inputs.videos import Videos
from popnet.predictor.predictor import Predictor
from popnet.terms.baseline import Floats
from popnet.terms.stack import Stack, texts

_NUMBERS = (
    "probability", "score", "lift", "views", "views_low", "views_high", "usual_views", "baseline_views", "popular_views"
)  # fmt: skip


def as_views(values: Floats) -> pl.Series:
    """From the scale of `value`; null for NaN."""
    return pl.Series(np.maximum(2**values - 1, 0).round(), nan_to_null=True).cast(pl.Int64, strict=False)


def _content_present(predictor: Predictor, videos: Videos) -> dict[str, pl.Series]:
    if isinstance(stack := predictor.model.learner, Stack):
        return {name: cells != "" for name, cells in texts(videos.frame).items() if name in stack.vocabularies}
    return {name: pl.Series(sequences.lengths > 0) for name, sequences in videos.inputs.items()}


def _has_content(predictor: Predictor, videos: Videos) -> pl.Series:
    return pl.Series(np.any(list(_content_present(predictor, videos).values()), axis=0))


def _inputs_present(predictor: Predictor, videos: Videos, known: np.ndarray) -> dict[str, pl.Series]:
    model, frame, present = predictor.model, videos.frame, _content_present(predictor, videos)
    context = {"description": frame["description"], "category": frame["category"], "weekday": weekday(frame)}
    present |= {
        name: cells.is_not_null() for name, cells in context.items() if name in model.evidence and model.weighs(name)
    }
    if model.weights.baseline and not model.target.divisor.compares_arms:
        present["channel"] = pl.Series(known > 0)
        if "followers" in model.baseline.trend.knots:
            present["followers"] = frame["followers"].is_not_null()
    return present


def _errors(predictor: Predictor, videos: Videos) -> pl.Expr:
    needed = " or ".join(name.replace("frames", "video") for name in _content_present(predictor, videos))
    nothing = pl.when(~_has_content(predictor, videos) & ~pl.col("has_baseline")).then(
        pl.lit(f"nothing to score: this run needs a {needed}")
    )
    return pl.coalesce("media_error", "followers_problem", "published_problem", nothing)


def _warnings(predictor: Predictor, videos: Videos) -> pl.Expr:
    target = predictor.model.target
    warnings = [pl.col("channel_warning")]
    if target.measure.is_views:
        no_views = f"Views cannot be given, since {target.divisor.unknown_because}."
        warnings.append(pl.when(pl.col("offset").is_null()).then(pl.lit(no_views)))
    warnings.append(
        pl.when(~_has_content(predictor, videos)).then(
            pl.lit("No content was given, so this is the channel's baseline.")
        )
    )
    return pl.concat_list(warnings).list.drop_nulls()


def answers(predictor: Predictor, videos: Videos) -> pl.DataFrame:
    """One row for each video. A row that failed has an `error` and no numbers."""
    model, terms = predictor.model, predictor.model.terms(videos, predictor.past)
    score, known = model.weights.score(terms), terms.expectation.known
    low, high = model.range(terms.expectation.spread, known)
    offset = videos.frame["offset"].to_numpy()
    values = {
        "views": score + offset,
        "views_low": score + low + offset,
        "views_high": score + high + offset,
        "usual_views": videos.frame["usual"].to_numpy(),
        "baseline_views": model.weights.base(terms) + offset,
        "popular_views": model.target.cut + offset,
    }
    present = _inputs_present(predictor, videos, known)
    nothing = pl.Series([False] * len(videos))
    frame = videos.frame.with_columns(
        **{
            name: as_views(each) if model.target.measure.is_views else pl.lit(None, pl.Int64)
            for name, each in values.items()
        },
        probability=model.curves["model"](score),
        score=score,
        lift=model.weights.lift(terms),
        has_baseline=present.get("channel", nothing) | present.get("followers", nothing),
        inputs_used=pl.concat_list(
            pl.when(used).then(pl.lit(name)) for name, used in present.items()
        ).list.drop_nulls(),
        warnings=_warnings(predictor, videos),
    ).with_columns(error=_errors(predictor, videos))
    members = []
    if isinstance(model.learner, Stack):
        contenders = model.weights.contenders(terms)
        each = {name: model.curves[name](contenders[name]) for name in terms.branches} | {"stack": frame["probability"]}
        members = [pl.when(pl.col("error").is_null()).then(pl.DataFrame(each).to_struct()).alias("probabilities")]
    scored, no_texts = pl.col("error").is_null(), pl.lit([], pl.List(pl.String))
    return frame.select(
        "id",
        *(pl.when(scored).then(name).alias(name) for name in _NUMBERS),
        *members,
        range_coverage=pl.lit(predictor.facts["range_coverage"], pl.Float64),
        age_days=pl.col("age").round(1),
        history_date=pl.lit(predictor.history_date, pl.String),
        inputs_used=pl.when(scored).then("inputs_used").otherwise(no_texts),
        warnings=pl.when(scored).then("warnings").otherwise(no_texts),
        error="error",
    )


def require_scored(answered: pl.DataFrame) -> pl.DataFrame:
    for error in answered["error"].drop_nulls():
        raise PopnetError(f"{error[0].upper()}{error[1:]}.")
    return answered
