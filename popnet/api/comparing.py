"""compare: the classic models on one leaderboard."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from popnet.api.evaluating import tested_rows
from popnet.api.run import Run, load
from popnet.api.tables import extract_usable, read_for
from popnet.classic.blocks import prepare_blocks
from popnet.classic.validation import Fold, Judged, cross_validate, make_folds
from popnet.console import note
from popnet.data import TableSource, each_table
from popnet.data.audit import leak, skip_summary
from popnet.data.catalogue import Catalogue, split_rows, usable_rows
from popnet.data.table import Table
from popnet.errors import PopnetError
from popnet.evaluation.metrics import count_pairs, sample_measures, summarise
from popnet.evaluation.units import with_units
from popnet.inputs.collection import Inputs
from popnet.outputs import Outputs, input_files
from popnet.reports.leaderboard import leaderboard_page
from popnet.reports.tables import write_table
from popnet.results import Leaderboard, Measures
from popnet.settings import compose_settings


def compare(
    table: TableSource,
    out: str | Path,
    *,
    run: Run | str | Path | None = None,
    overrides: Sequence[str] = (),
    **options: Any,
) -> Leaderboard:
    """With `run`, the models learn from that run's train and val rows, and meet it on its test rows and target."""
    settings, outputs = (
        compose_settings([*overrides, "split.least_test=0"]),
        Outputs(out, "compare", input_files(each_table(table))),
    )
    outputs.require_free(f"leaderboard.{suffix}" for suffix in ("csv", "json", "html"))
    classic = settings.classic or compose_settings(["classic=ngrams"]).classic
    assert classic is not None
    rival = run if isinstance(run, Run) or run is None else load(run)
    if rival:
        if "folds" in rival.metrics:
            raise PopnetError(
                f"{rival.path} was cross-validated, so it has no test rows. Train it with split.least_test=0."
            )
        theirs = rival.predictor.settings
        settings = replace(settings, target=theirs.target, min_age_days=theirs.min_age_days)
    read = read_for(table, settings, options, inputs := Inputs.of(settings))
    wanted = {block for names in classic.feature_sets.values() for block in names}
    usable = usable_rows(_split_as(rival, read), settings)
    usable.measure.require_in(read)
    if problem := leak(read, usable.rows.frame):
        raise PopnetError(problem)
    if "deep" in wanted:
        extract_usable(inputs, usable.rows)
    catalogue = split_rows(usable, settings)
    for line in (catalogue.target.describe(), *skip_summary(catalogue.skipped), *catalogue.notes):
        note(line)
    frame = catalogue.frame
    folds, judged = _meet(rival, catalogue) if rival else (make_folds(frame, classic.folds), {})
    judged |= cross_validate(
        frame, prepare_blocks(frame, wanted, settings, inputs), folds, catalogue.target.cut, classic, settings.seed
    )
    rows = with_units(frame[np.concatenate([held for _, held in folds])], frame["channel"])
    board = sorted(_entries(judged, rows, catalogue), key=lambda entry: -(entry["auc"] or 0))
    result: Leaderboard = {
        "leaderboard": board,
        "videos": rows.height,
        **count_pairs(rows, catalogue.target),
        "folds": len(folds),
        "target": catalogue.target.describe(),
    }

    page = leaderboard_page(result, rows["label"].to_numpy(), {key: each.scores for key, each in judged.items()})
    with outputs.drafting() as drafts:
        write_table(pl.DataFrame(board).drop("intervals", "importance"), drafts / "leaderboard.csv")
        (drafts / "leaderboard.json").write_text(json.dumps(result, ensure_ascii=False, indent=1), encoding="utf-8")
        (drafts / "leaderboard.html").write_text(page, encoding="utf-8")
    return {**result, "page": str(outputs.folder / "leaderboard.html")}


def _split_as(run: Run | None, table: Table) -> Table:
    if run is None:
        return table
    known = run.predictor.recorded.unique("id")
    split = pl.col("id").replace_strict(known["id"], known["split"].replace("gap", "test"), default=None)
    # Ages are the run's too: without its youngest videos, the table would seem to have been collected earlier.
    collected = pl.col("collected").fill_null(pl.col("published").max())
    return replace(table, frame=table.frame.with_columns(split=split, collected=collected))


def _meet(run: Run, catalogue: Catalogue) -> tuple[list[Fold], dict[tuple[str, str], Judged]]:
    ours = catalogue.frame.select("id", expected="y").with_row_index("index")
    theirs = tested_rows(run.predictor, None).join(ours, "id", maintain_order="left")
    if theirs.height < 2 or not np.allclose(theirs["y"], theirs["expected"]):
        raise PopnetError(
            f"This is not the table that {run.path} was trained on. Give that table, with the same options."
        )
    judged = Judged(theirs["score"].to_numpy(), theirs["probability"].to_numpy() > 0.5, {})
    return [(catalogue.rows("train", "val"), theirs["index"].to_numpy().astype(np.intp))], {
        ("run", run.path.name): judged
    }


def _entries(judged: dict[tuple[str, str], Judged], rows: pl.DataFrame, catalogue: Catalogue) -> list[Measures]:
    named = {str(number): each for number, each in enumerate(judged.values())}
    scores, calls = (
        {name: getattr(each, part).astype(float) for name, each in named.items()} for part in ("scores", "called")
    )
    samples, labels, entries = sample_measures(rows, scores, calls, catalogue.target), rows["label"].to_numpy(), []
    for (features, model), (name, each) in zip(judged, named.items(), strict=True):
        del samples[name]["calibration_error"]  # margins are no probabilities
        hits, called = int((each.called & labels).sum()), int(each.called.sum())
        counts = {"true_positives": hits, "false_positives": called - hits, "false_negatives": int(labels.sum()) - hits}
        entries.append(
            {
                "features": features,
                "model": model,
                "precision": hits / max(1, called),
                "recall": hits / max(1, int(labels.sum())),
            }
            | summarise(samples[name], rows, each.scores, catalogue.target)
            | counts
            | {"true_negatives": len(labels) - sum(counts.values()), "importance": each.importance}
        )
    return entries
