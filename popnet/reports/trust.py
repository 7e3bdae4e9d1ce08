"""An evaluation in plain words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from popnet.reports.figures import ENOUGH_PAIRS, rounded
from popnet.results import Faithfulness, Metrics

if TYPE_CHECKING:
    from popnet.predictor.predictor import Predictor

_PLURALS = {"headline": "Headlines", "thumbnail": "Thumbnails", "frames": "Openings"}
_NAMES = {"frames": "opening", "duration": "length"}


def input_lines(metrics: Metrics) -> Iterator[tuple[str, bool, str]]:
    """Each input's title, whether it was shown to help, and a sentence. Those that help come first."""
    pairs, without = metrics["test"].get("model", {}).get("pair_accuracy"), metrics.get("pair_accuracy_without", {})
    count = metrics.get("pairs", ENOUGH_PAIRS)  # format 1 did not count them
    for name, proof in sorted(
        metrics["inputs"].items(), key=lambda pair: (not pair[1]["helps"], pair[0] not in _PLURALS)
    ):
        said, sentence = _NAMES.get(name, name.replace("_", " ")), ""
        if proof["helps"] and count < ENOUGH_PAIRS:
            sentence = f"The test videos make too few pairs ({count}) to say how often it picks the better."
        elif proof["helps"] and pairs is not None:
            sentence = f"Of two videos it picks the better {100 * pairs:.0f} times in 100"
            sentence += "." if (rest := without.get(name)) is None else f"; without the {said}, {100 * rest:.0f}."
            if rest is not None and round(100 * rest) >= round(100 * pairs):
                sentence += " So it helped in training, but on these videos the other inputs do as well alone."
        elif not proof["helps"]:
            sentence = "Any effect that it shows is only a leaning." if name in without else ""
        yield _PLURALS.get(name, said.capitalize()), proof["helps"], sentence


def popular_in_views(predictor: "Predictor") -> str | None:
    """For the one channel, or a middling one. None where the target's own sentence says it, or views cannot."""
    import polars as pl

    target, channels = predictor.model.target, predictor.channels.table
    if not target.measure.is_views or not target.divisor.phrase or channels.is_empty():
        return None
    empty = predictor.inputs.with_keys_of(predictor.typed(format="long"), {})[[0] * channels.height]
    rows = empty.with_columns(channels["channel"], format=pl.lit(None, pl.String))
    known = predictor.identify(predictor.complete(rows)).drop_nulls("offset").sort("offset", "channel")
    if known.is_empty():
        return None
    middle = known.row(known.height // 2, named=True)
    views = f"a popular video has over {rounded(2 ** (target.cut + middle['offset']) - 1)} views"
    return f"Today, {views}." if channels.height == 1 else f"On a middling channel, {middle['channel_name']}, {views}."


def faithfulness_line(name: str, test: Faithfulness) -> str:
    if name == "randomised_head":
        found = f"maps correlate {test['correlation']:.2f} with those of random weights"
    else:
        found = f"removing the top lowers the score by {test['top_drop']:.3f}, at random by {test['random_drop']:.3f}"
    return f"Explanations, {name.replace('_', ' ')}: {found} ({'passed' if test['passed'] else 'FAILED'})."
