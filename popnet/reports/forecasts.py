"""A picture of the forecasters' errors, and of the largest videos that are still running."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from popnet.reports.shades import AGAINST, FOR

_SHOWN = 6


def plot_forecasts(
    result: Mapping[str, Any], forecasts: pl.DataFrame, hours: np.ndarray, totals: np.ndarray, path: Path
) -> None:
    """totals: [forecasts, hours], NaN where not yet known."""
    shown = forecasts.with_row_index().sort("views", descending=True).head(_SHOWN)
    figure = Figure(figsize=(10, 3 + 2.4 * -(-shown.height // 3)), layout="constrained")
    grid = figure.add_gridspec(1 - (-shown.height // 3), 3)
    errors = dict(sorted(((name, each["mrse"]) for name, each in result["test"].items()), key=lambda pair: -pair[1]))
    axes = figure.add_subplot(grid[0, :])
    bars = axes.barh(
        list(errors),
        list(errors.values()),
        color=[FOR if name == result["best"] else "#aab2c0" for name in errors],
    )
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.set_title(
        f"Test mRSE from hour {result['seen']} to hour {result['until']}; red is the one chosen on validation rows",
        fontsize=11,
    )
    for number, video in enumerate(shown.iter_rows(named=True)):
        axes, known = figure.add_subplot(grid[1 + number // 3, number % 3]), totals[video["index"]]
        span = [result["seen"], result["until"]]
        axes.plot(span, [video["seen_views"], video["views"]], ":", color=FOR)
        reach = [[video["views"] - video["views_low"]], [video["views_high"] - video["views"]]]
        axes.errorbar(result["until"], video["views"], reach, fmt="o", color=FOR, capsize=4)
        axes.plot(np.r_[0, hours], np.r_[0, known], color=AGAINST)
        axes.set_title(video["id"][-26:], fontsize=9, parse_math=False)
        axes.set(xlabel="hours", xlim=(0, 1.05 * result["until"]))
        axes.yaxis.set_major_formatter(EngFormatter())
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
