"""train: extract what is missing, fit, evaluate, report."""

import time
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from omegaconf import OmegaConf

from popnet import launch
from popnet.api.run import Run
from popnet.api.tables import read_for
from popnet.console import note
from popnet.data import TableSource
from popnet.data.audit import MOST_FAILURES, crossing_rows, leak, skip_summary, split_obstacle, table_obstacle
from popnet.data.catalogue import Catalogue, Selection, split_rows, usable_rows
from popnet.data.table import Table, has
from popnet.encoders.extraction import MEDIA_COLUMNS, Extractor
from popnet.encoders.word_files import prepared_words
from popnet.encoders.words import Words
from popnet.errors import PopnetError
from popnet.inputs.videos import INPUT_COLUMNS, Videos, attach_inputs
from popnet.predictor.files import RunFiles
from popnet.reports.tables import write_table
from popnet.settings import Settings, compose_settings
from popnet.training.run_folder import RunFolder, fingerprint

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

    from popnet.predictor.storage import Stored


def train(
    table: TableSource, out: str | Path, *, overrides: Sequence[str] = (), overwrite: bool = False, **options: Any
) -> Run:
    """Trains into the folder `out`, resuming if that holds an interrupted run. `options` are `TableOptions`."""
    return train_with(table, out, compose_settings(overrides), overwrite=overwrite, **options)


def train_with(
    table: TableSource, out: str | Path, settings: Settings, *, overwrite: bool = False, **options: Any
) -> Run:
    started, folder = time.monotonic(), RunFolder(out, overwrite)
    folder.refuse_to_clobber()
    read = read_for(table, settings, options)
    usable = usable_rows(read, settings)
    _require_no(table_obstacle(read, usable.measure) or leak(read, usable.rows.frame))
    from popnet.training.stages import choose_device

    device = choose_device(settings.trainer)
    names = [name for name, column in INPUT_COLUMNS.items() if has(usable.rows.frame, column)]
    if settings.classic:
        _require_storable(settings, names)
        names = []
    words_folder = prepared_words(settings.words) if "headline" in names else None
    leads = launch.rank() == 0
    with folder.locked() if leads else nullcontext():
        extractor = Extractor(settings)
        extract_usable(extractor, names, usable.rows)
        catalogue = split_rows(usable, settings)
        _require_no(split_obstacle(read, catalogue))
        if crossing := crossing_rows(catalogue.frame):
            catalogue.notes.append(
                f"{len(crossing):,} rows have a duplicate in another split, which flatters the test."
            )
        _describe(read, catalogue, names, device)
        identity = fingerprint(catalogue.mature, settings, words_folder.name if words_folder else None)
        if leads and folder.begin(identity):
            note(f"Resuming the interrupted run in {folder.path}.")
        words = Words(words_folder, settings.words.max_tokens) if words_folder else None
        known = attach_inputs(catalogue.mature, names, extractor, words)
        named = {
            ours: theirs for ours, theirs in read.columns.items() if ours in (*options.get("columns", ()), "outcome")
        }
        launch.gathered(None)  # the folder is ready
        _fit(catalogue, known, settings, folder, {"fingerprint": identity, "columns": named})
        if leads:
            folder.publish()
    launch.gathered(None)  # the run is whole
    note(f"Trained in {time.monotonic() - started:.0f} s. The report is {folder.path / 'report.html'}")
    return Run(folder.path, trust=True)


def _fit(catalogue: Catalogue, known: Videos, settings: Settings, folder: RunFolder, facts: dict[str, Any]) -> None:
    """Every rank fits; rank 0 also writes the results."""
    from torch.utils.tensorboard import SummaryWriter

    from popnet.predictor.storage import Stored
    from popnet.training.fitting import fit_model

    frame = catalogue.frame.with_columns(mature=True, usual=pl.lit(None, pl.Float64))
    videos = Videos(frame, known.select(catalogue.frame["position"].to_numpy()).inputs)
    fitted, history = videos.split("train", "val"), known.split("train", "val")
    checkpoints = folder.unfinished / "checkpoints"
    with SummaryWriter(str(folder.results / "tensorboard")) if launch.rank() == 0 else nullcontext() as board:
        model = fit_model(fitted, history, catalogue.target, catalogue.split_kind, settings, checkpoints, board)
        if model and board:
            categories = catalogue.frame["category"].drop_nulls().unique().sort().to_list()
            facts = facts | {"notes": catalogue.notes, "categories": categories, "range_coverage": None}
            _report(Stored(settings, model, model.precedent.describe(known), facts), videos, folder.results, board)


def _require_no(problem: str | None) -> None:
    if problem:
        raise PopnetError(problem)


def _require_storable(settings: Settings, names: list[str]) -> None:
    classic = settings.classic
    if (
        settings.model.baseline
        or not classic
        or not classic.stack
        or list(classic.feature_sets.values()) != [["ngrams"]]
    ):
        raise PopnetError("Of the classic presets only experiment=ngrams can be saved as a run. Use popnet compare.")
    if "headline" not in names:
        raise PopnetError("experiment=ngrams needs a headline column.")


def extract_usable(extractor: Extractor, inputs: Collection[str], rows: Selection) -> None:
    """Extracts the media of these inputs and forgets any other. Rows whose files fail are skipped."""
    unused = [column for name, column in MEDIA_COLUMNS.items() if name not in inputs]
    rows.frame = rows.frame.with_columns(pl.lit(None, pl.String).alias(column) for column in unused)
    result = extractor.extract(rows.frame)
    with_media = rows.frame.select(pl.coalesce("video", "thumbnail").count()).item()
    if len(result.failed) > MOST_FAILURES * with_media:
        raise PopnetError(
            f"The media of {len(result.failed):,} of {with_media:,} videos cannot be read, which is over "
            f"{MOST_FAILURES:.0%}; the first is {result.failed[0]['reason']}. popnet check --deep lists them all."
        )
    rows.frame = result.frame
    rows.skip(pl.col("media_error").is_not_null(), pl.col("media_error"))
    if result.failed:
        rows.notes.append(f"{len(result.failed):,} videos were left out because their media could not be read.")


def _describe(table: Table, catalogue: Catalogue, names: list[str], device: tuple[str, str]) -> None:
    sizes = ", ".join(f"{len(catalogue.rows(split)):,} {split}" for split in ("train", "val", "test"))
    gap = len(catalogue.rows("gap"))
    note(f"{table.name}: {sizes} (split: {catalogue.split_kind}). {catalogue.target.describe()}")
    why = (
        "have a duplicate in a later split"
        if catalogue.split_kind != "time"
        else "were not mature when the test period began"
    )
    lines = [f"{gap:,} videos {why}, and serve as history only."] if gap else []
    for line in (*lines, *skip_summary(catalogue.skipped), *catalogue.notes):
        note(line)
    note(f"Inputs: {', '.join(names) or 'n-gram counts'}. Training on {device[0]} ({device[1]}).")


def _report(stored: "Stored", videos: Videos, folder: Path, board: "SummaryWriter") -> None:
    from popnet.api.evaluating import evaluate_videos, past_for_testing
    from popnet.predictor.model import Evidence
    from popnet.predictor.predictor import Predictor
    from popnet.predictor.storage import save_model, save_record
    from popnet.training.board import log_results

    save_model(folder, stored)
    # The figures come from the saved files, by the path that every later score takes.
    predictor = Predictor(RunFiles(folder), trust=True)
    evaluation = evaluate_videos(predictor, videos.split("test"), past_for_testing(predictor, predictor.known))
    evaluation.write(folder, predictor)
    log_results(board, predictor, evaluation.metrics, videos.split("val"))
    (folder / "config.yaml").write_text(OmegaConf.to_yaml(asdict(stored.settings)), encoding="utf-8")
    write_table(videos.frame.select("id", "split"), folder / "splits.csv")
    # Test rows change no score, but what they found goes with every answer.
    claims = {name: Evidence(**found) for name, found in evaluation.metrics["inputs"].items()}
    margin = stored.model.tie_margin if "headline" in claims and claims["headline"].helps else None
    facts = stored.facts | {"range_coverage": evaluation.metrics["range_coverage"]}
    save_record(folder, replace(stored, model=replace(stored.model, evidence=claims, tie_margin=margin), facts=facts))
