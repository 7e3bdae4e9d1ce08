"""forecast: views to come, from the first hours."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from popnet.data import TableSource
from popnet.data.splits import SPLITS, assign_splits
from popnet.data.table import has
from popnet.errors import PopnetError
from popnet.forecasts.contest import forecast_with, hold_contest
from popnet.forecasts.models import Early
from popnet.forecasts.series import Series, read_series
from popnet.media.workers import Workers
from popnet.outputs import Outputs, input_files
from popnet.reports.tables import write_table
from popnet.results import Forecast, Forecasts
from popnet.settings import compose_settings

_LEAST_TRAINING = 10


def _cues(series: Series) -> np.ndarray:
    from popnet.classic.blocks import measure_cues

    if not has(series.frame, "video") and not has(series.frame, "thumbnail"):
        raise PopnetError("--cues needs a video or thumbnail column.")
    features = compose_settings().features
    cues = measure_cues(series.frame, Workers(features.workers, features.timeout))
    if not cues.width:
        raise PopnetError("--cues was given, but none of the media files can be read.")
    return cues.fill_null(strategy="mean").to_numpy()


def forecast(
    table: TableSource,
    *,
    seen: int = 24,
    until: int = 168,
    out: str | Path | None = None,
    cues: bool = False,
    columns: Mapping[str, str] | None = None,
) -> Forecasts:
    """Learns from the videos that have reached hour `until`, and forecasts the others. `out` is a folder."""
    outputs = None if out is None else Outputs(out, "forecast", input_files([table]))
    if outputs:
        outputs.require_free(["forecasts.csv", "forecasts.png"])
    series = read_series(table, dict(columns or {}))
    if not 0 < seen < until or seen not in series.hours or until not in series.hours:
        raise PopnetError(
            f"--seen {seen} and --until {until} must be rising hours of the table, "
            f"which has {series.hours[0]} to {series.hours[-1]}."
        )
    hours, totals = series.hours[series.hours <= seen], series.known_by(series.hours[-1])
    early = Early(
        hours[hours > 0],
        series.known_by(seen)[:, hours > 0],
        _cues(series) if cues else np.zeros((series.frame.height, 0)),
    )
    final, has_passed = np.maximum(totals[:, series.hours == until][:, 0], 1), np.isfinite(totals[:, len(hours) - 1])
    is_ready = np.isfinite(early.totals).all(axis=1)
    is_done, uncounted = is_ready & np.isfinite(final), int((has_passed & ~is_ready).sum())

    done = series.frame.with_row_index("row").filter(is_done).with_columns(group="id")
    done = assign_splits(done, "given" if has(done, "split") else "random", compose_settings().split, 0)
    train, val, test = (done.filter(split=split)["row"].to_numpy().astype(np.intp) for split in SPLITS)
    if len(train) < _LEAST_TRAINING or not len(val) or not len(test):
        raise PopnetError(
            f"{done.height} videos have reached hour {until}, of which {len(train)} train and {len(test)} test. "
            f"At least {_LEAST_TRAINING} and 1 are needed."
            + (f" {uncounted:,} others have no count at hour {seen}; choose another --seen." if uncounted else "")
        )
    contest, running = hold_contest(early, final, train, val, test, until), np.flatnonzero(is_ready & ~is_done)

    so_far = np.nanmax(totals[running], axis=1, initial=0)  # a video may be past hour `seen`
    guess = (
        forecast_with(contest.learner, early, final, np.flatnonzero(is_done), running) if len(running) else np.zeros(0)
    )
    bounds = {"views": 1, "views_low": contest.factors[0], "views_high": contest.factors[1]}
    forecasts = pl.DataFrame(
        {"id": series.frame["id"].gather(running), "seen_views": early.totals[running, -1].astype(int)}
        | {name: np.maximum(factor * guess, so_far).round().astype(int) for name, factor in bounds.items()}
    )
    result: Forecasts = {
        "test": contest.test,
        "best": contest.best,
        "val": contest.val,
        "range_coverage": contest.range_coverage,
        "seen": seen,
        "until": until,
        "videos": len(test),
        "too_new": int((~has_passed).sum()),
        "uncounted": uncounted,
        "forecasts": cast(list[Forecast], forecasts.to_dicts()),
    }
    if outputs:
        from popnet.reports.forecasts import plot_forecasts

        with outputs.drafting() as drafts:
            write_table(forecasts, drafts / "forecasts.csv")
            plot_forecasts(result, forecasts, series.hours, totals[running], drafts / "forecasts.png")
    return result
