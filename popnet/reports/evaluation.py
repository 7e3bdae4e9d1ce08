"""report.html: one evaluation, with its curves, channels and examples."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from popnet.data.targets import Measure
from popnet.evaluation.metrics import calibration_bins, spearman
from popnet.evaluation.pairs import Floats, channel_pairs, pair_count
from popnet.predictor.predictor import Predictor
from popnet.reports.covers import cover_of
from popnet.reports.pages import render
from popnet.reports.shades import AGAINST, FOR
from popnet.reports.trust import popular_in_views
from popnet.results import Metrics

_COLOURS = {"model": FOR, "channel": AGAINST, "followers": "#8a93a3"}
_CURVE_POINTS = 300
_EXAMPLES, _CHANNELS, _LEAST_CHANNEL = 10, 25, 5


def line_chart(title: str, x: str, y: str, lines: Mapping[str, tuple[Floats, Floats]], *, diagonal: bool) -> str:
    """An SVG on the unit square, as a data address."""
    figure = Figure(figsize=(3.6, 3.6))
    axes = figure.add_axes((0.16, 0.13, 0.8, 0.78))  # a layout engine would draw it all twice more
    if diagonal:
        axes.plot([0, 1], [0, 1], ":", color="#c3c9d4")
    for name, points in lines.items():
        axes.plot(*points, label=name, color=_COLOURS.get(name), marker="o" if title == "Calibration" else None, ms=3)
    axes.set(title=title, xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1.01))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    kept = np.unique(np.linspace(0, len(x) - 1, _CURVE_POINTS).astype(int))
    return x[kept], y[kept]


def ranking_charts(labels: np.ndarray, scores: Mapping[str, Floats]) -> dict[str, str]:
    if len(np.unique(labels)) < 2:
        return {}
    roc = {name: _thinned(*roc_curve(labels, values)[:2]) for name, values in scores.items()}
    curves = {name: precision_recall_curve(labels, values) for name, values in scores.items()}
    recall = {name: _thinned(recall[:-1], precision[:-1]) for name, (precision, recall, _) in curves.items()}
    return {
        "ROC": line_chart("ROC", "False positive rate", "True positive rate", roc, diagonal=True),
        "Precision-recall": line_chart("Precision-recall", "Recall", "Precision", recall, diagonal=False),
    }


def _charts(labels: np.ndarray, probabilities: Mapping[str, Floats]) -> dict[str, str]:
    if not len(labels):
        return {}
    drawn = {name: probabilities[name].round(6) for name in _COLOURS}

    def reliability(values: Floats) -> tuple[Floats, Floats]:
        bins = pl.DataFrame({"said": values, "was": labels}).group_by(pl.Series("bin", calibration_bins(values)))
        means = bins.agg(pl.all().mean(), pl.len()).filter(pl.col("len") >= 5).sort("bin")
        return means["said"].to_numpy(), means["was"].to_numpy()

    calibration = {name: reliability(values) for name, values in drawn.items()}
    chart = line_chart("Calibration", "Probability given", "Share that was popular", calibration, diagonal=True)
    return ranking_charts(labels, drawn) | {"Calibration": chart}


def _by_channel(rows: pl.DataFrame, measure: Measure) -> list[dict[str, Any]]:
    sizes = rows["channel"].drop_nulls().value_counts().sort("count", "channel", descending=[True, False])
    results = []
    for channel in sizes.filter(pl.col("count") >= _LEAST_CHANNEL, pl.col("channel") != "")["channel"].head(_CHANNELS):
        videos = rows.filter(channel=channel)
        outcomes, scores = videos["y"].to_numpy(), videos["score"].to_numpy().round(6)
        one_group, gap = np.zeros(videos.height, np.int64), measure.least_gap(outcomes)
        pairs, right = channel_pairs(one_group, outcomes, scores, gap)
        results.append(
            {
                "name": videos["channel_name"][0] or channel,
                "videos": videos.height,
                "accuracy": ((videos["probability"] > 0.5) == videos["label"]).mean(),
                "spearman": spearman(scores, outcomes),
                "pairs": right.sum() / pairs.sum() if pairs.any() else None,
                "pair_count": pair_count(one_group, outcomes, gap),
            }
        )
    return results


def evaluation_page(
    metrics: Metrics, rows: pl.DataFrame, probabilities: Mapping[str, Floats], predictor: Predictor
) -> str:
    """`rows` are the evaluated videos, with `score`, `lift` and `probability`."""
    measure, examples = predictor.model.target.measure, {}
    if rows["lift"].n_unique() > 1:
        ranked, count = rows.sort("lift", descending=True), min(_EXAMPLES, rows.height // 2)
        for title, chosen in (("highest", ranked.head(count)), ("lowest", ranked.tail(count).reverse())):
            examples[f"The content scored {title}"] = [
                row | {"picture": cover_of(row, predictor)} for row in chosen.to_dicts()
            ]
    charts = _charts(rows["label"].to_numpy(), probabilities)
    page = render(
        "report.html",
        metrics=metrics,
        popular=popular_in_views(predictor),
        measure=measure,
        charts=charts,
        channels=_by_channel(rows, measure),
        examples=examples,
    )
    return with_faithfulness(page, metrics)


def with_faithfulness(page: str, metrics: Metrics) -> str:
    """A report, with the tests of its explanations if they were made."""
    section = render("faithfulness.html", tests=metrics["explanations"]) if "explanations" in metrics else ""
    above, end, below = page.rpartition("</main>" if "</main>" in page else "</body>")
    return above + section + end + below
