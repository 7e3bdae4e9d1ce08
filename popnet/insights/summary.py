"""All that `insights` says of a run's videos."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from popnet.data.history import USUAL_AT_LEAST
from popnet.errors import PopnetError
from popnet.insights.columns import column_habits
from popnet.insights.concepts import concept_habits
from popnet.insights.findings import Found, find
from popnet.predictor.model import lift_column
from popnet.predictor.predictor import Predictor
from popnet.results import Finding, Insights, PastVideo

_EXAMPLES, _LISTED, _FIRST_VIDEOS = 5, 5, 10
_MOST_CONCEPTS, _LONGEST_CONCEPT = 50, 200


def compared_videos(predictor: Predictor, channel: str | None = None) -> pl.DataFrame:
    """The history without duplicates, with `against_usual` and `has_usual`.

    A channel's first videos are set against its first ten. Where most have no such channel, the baseline stands in.
    """
    history = predictor.past.history
    frame = history.frame if channel is None else history.frame.filter(channel=predictor.channels.required(channel))
    frame = frame.unique(["channel_series", "key", "test"], keep="first", maintain_order=True)
    value = pl.col("value")
    early = pl.when(pl.len() > USUAL_AT_LEAST).then(value - value.head(_FIRST_VIDEOS).median()).over("channel_series")
    frame = frame.with_columns(
        against_usual=pl.coalesce(pl.Series(history.against_usual(frame), nan_to_null=True), early)
    )
    frame = frame.with_columns(has_usual=pl.col("against_usual").is_not_null())
    if frame["against_usual"].null_count() > frame.height / 2:
        frame = frame.with_columns(pl.col("against_usual").fill_null(value - predictor.past.expect(frame).value))
    return frame.drop_nulls("against_usual")


def past_videos(rows: pl.DataFrame, **more: pl.Expr | str) -> list[PastVideo]:
    views, published = pl.col("views").cast(pl.Int64), pl.col("published").dt.to_string("%F")
    columns = "id", "headline", "thumbnail", "video", views, published, "against_usual", "has_usual"
    return cast(list[PastVideo], rows.select(*columns, **more).to_dicts())


def _finding(found: Found, frame: pl.DataFrame) -> Finding:
    """Examples are the plainest cases of a concept, and otherwise the newest that went the finding's way."""
    habit = found.habit
    rows = frame[habit.rows].with_columns(clarity=0 if habit.clarity is None else pl.Series(habit.clarity))
    went_its_way = pl.col("against_usual") * found.effect >= found.effect**2 / 2
    examples = rows.sort(went_its_way, "clarity", "published", descending=True, maintain_order=True).head(_EXAMPLES)
    return Finding(
        name=habit.name,
        kind=habit.kind,
        videos=len(habit.rows),
        effect=found.effect,
        low=found.effect - found.reach,
        high=found.effect + found.reach,
        confirmed=found.confirmed,
        fading=found.fading,
        also=found.also,
        examples=past_videos(examples),
    )


def _ends(frame: pl.DataFrame, column: str, **more: str) -> tuple[list[PastVideo], list[PastVideo]]:
    """The highest and the lowest."""
    ranked = frame.drop_nulls(column).sort(column, descending=True, maintain_order=True)
    count = min(_LISTED, ranked.height // 2)
    return past_videos(ranked.head(count), **more), past_videos(ranked.tail(count).reverse(), **more)


def summarise(predictor: Predictor, channel: str | None, concepts: Sequence[str]) -> Insights:
    asked = list(dict.fromkeys(" ".join(each.split()) for each in concepts))
    if len(asked) > _MOST_CONCEPTS or not all(0 < len(each) <= _LONGEST_CONCEPT for each in asked):
        raise PopnetError(f"Give up to {_MOST_CONCEPTS} concepts of 1 to {_LONGEST_CONCEPT} characters each.")
    frame = compared_videos(predictor, channel)
    pictured, notes = concept_habits(predictor, frame, asked)
    habits = [*column_habits(predictor, frame), *pictured]
    findings = [_finding(found, frame) for found in find(frame, habits)] if habits else []
    highest, lowest = list[PastVideo](), list[PastVideo]()
    for name in sorted(predictor.inputs.pictures, key=lambda name: not predictor.inputs.pictures[name].times):
        if predictor.model.shown_to_help.get(name) and lift_column(name) in frame.columns:
            has_it = pl.col(predictor.inputs.pictures[name].column.name).is_not_null()
            highest, lowest = _ends(frame.filter(has_it), lift_column(name), lift=lift_column(name))
    if predictor.inputs.pictures and not highest:
        notes.append("No pictures are listed by score, since the run has no held-out scores that were shown to help.")
    above, below = _ends(frame, "against_usual")
    names = frame.select(pl.coalesce("channel_name", "channel")).to_series()
    return Insights(
        findings=findings,
        videos=frame.height,
        channels=frame["channel"].n_unique(),
        channel=(names[-1] or None) if frame["channel"].n_unique() == 1 else None,
        searched=len({habit.name for habit in habits}),
        above_usual=above,
        below_usual=below,
        highest_pictures=highest,
        lowest_pictures=lowest,
        notes=notes,
    )
