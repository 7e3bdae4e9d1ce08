"""train: extract what is missing, fit, evaluate, report."""

import re
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from omegaconf import OmegaConf

from popnet import launch
from popnet.api.own_columns import with_own_columns
from popnet.api.run import Run
from popnet.api.tables import extract_usable, read_for
from popnet.console import note, progress
from popnet.data import TableSource, each_table
from popnet.data.audit import crossing_rows, leak, skip_summary, split_obstacle, table_obstacle
from popnet.data.catalogue import Catalogue, Usable, folds_of, split_rows, usable_rows
from popnet.data.history import History
from popnet.data.table import Table
from popnet.data.unused import pointers
from popnet.errors import PopnetError
from popnet.inputs.collection import Inputs, default_columns
from popnet.inputs.videos import Videos
from popnet.parts import part_class
from popnet.predictor.files import RunFiles
from popnet.reports.tables import write_table
from popnet.results import Facts
from popnet.settings import Settings, compose_settings, updated
from popnet.terms.protocol import Term
from popnet.threads import torch_threads
from popnet.training.run_folder import RunFolder, fingerprint

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

    from popnet.predictor.storage import Stored
    from popnet.training.fitting import Fit, Start
    from popnet.training.stages import Stages


def train(
    table: TableSource, out: str | Path, *, overrides: Sequence[str] = (), overwrite: bool = False, **options: Any
) -> Run:
    """Trains into the folder `out`, resuming if that holds an interrupted run. `options` are `TableOptions`."""
    return train_with(table, out, compose_settings(overrides), overwrite=overwrite, **options)


def train_with(
    table: TableSource, out: str | Path, settings: Settings, *, overwrite: bool = False, **options: Any
) -> Run:
    started, folder, leads = time.monotonic(), RunFolder(out, overwrite, each_table(table)), launch.rank() == 0
    folder.refuse_to_clobber()
    settings = with_own_columns(settings, table, options)
    read, usable, inputs = read_for_training(table, settings, options)
    with folder.locked() if leads else nullcontext():
        data = TrainingData.of(read, usable, inputs, settings)
        _describe(read, data)
        identity = fingerprint(data.catalogue.mature, data.settings, data.inputs)
        if leads and folder.begin(identity):
            note(f"Resuming the interrupted run in {folder.path}.")
        launch.gathered(None)  # the folder is ready
        named = {
            ours: theirs for ours, theirs in read.columns.items() if ours in (*options.get("columns", ()), "outcome")
        }
        _fit(data, folder, _facts(data, identity, named))
        if leads:
            folder.publish()
    launch.gathered(None)  # the run is whole
    note(f"Trained in {time.monotonic() - started:.0f} s. The report is {folder.path / 'report.html'}")
    return Run(folder.path, trust=True)


def _require_no(problem: str | None) -> None:
    if problem:
        raise PopnetError(problem)


def read_for_training(table: TableSource, settings: Settings, options: dict[str, Any]) -> tuple[Table, Usable, Inputs]:
    """All that is quick, so that mistakes show before any slow step."""
    terms = [part_class(entry, Term) for entry in settings.terms.values() if entry]
    is_encoded, inputs = any(term.reads_vectors for term in terms), Inputs.of(settings)
    if settings.classic and is_encoded:
        raise PopnetError("Of the classic presets only experiment=ngrams can be saved as a run. Use popnet compare.")
    read = read_for(table, settings, options, inputs)
    usable = usable_rows(read, settings)
    _require_no(table_obstacle(read, usable.measure) or leak(read, usable.rows.frame))
    from popnet.training.logs import require_logger
    from popnet.training.trainer import check_trainer

    check_trainer(settings)
    require_logger(settings.logger)
    for each in inputs.values() if is_encoded else ():
        each.adapt_to(usable.rows.frame)
    return read, usable, inputs.only(inputs.found_in(usable.rows.frame, or_in_sources=True), encoded=is_encoded)


@dataclass
class TrainingData:
    """A table's split rows with their inputs' vectors, and the settings as they turned out."""

    catalogue: Catalogue
    inputs: Inputs
    settings: Settings
    known: Videos  # every mature row

    @classmethod
    def of(cls, table: Table, usable: Usable, inputs: Inputs, settings: Settings) -> "TrainingData":
        for each in inputs.values() if inputs.encoded else ():
            each.recipe()  # fetches its weights, so that a wrong name shows before any file is read
        extract_usable(inputs, usable.rows)
        catalogue = split_rows(usable, settings)
        _require_no(split_obstacle(table, catalogue))
        if crossing := crossing_rows(catalogue.frame):
            catalogue.notes.append(
                f"{len(crossing):,} rows have a duplicate in another split, which flatters the test."
            )
        inputs = inputs.only(inputs.found_in(catalogue.frame.filter(split="train")), encoded=inputs.encoded)
        return cls(catalogue, inputs, _resolved(settings, inputs, catalogue), inputs.encode(catalogue.mature))

    @property
    def videos(self) -> Videos:
        """The rows that have an outcome."""
        frame = self.catalogue.frame.with_columns(mature=True, usual=pl.lit(None, pl.Float64))
        return Videos(frame, self.known.select(frame["position"].to_numpy()).inputs)

    def start(self, checkpoints: Path, logger: "Logger | None") -> "tuple[Start, Stages]":
        from popnet.training.fitting import fit_start
        from popnet.training.stages import Stages

        fitted, known = self.videos.split("train", "val").frame, self.known.split("train", "val").frame
        start, is_val = fit_start(fitted, known, self.catalogue.target, self.settings), fitted["split"] == "val"
        rows = np.flatnonzero(~is_val), np.flatnonzero(is_val)
        return start, Stages(start.labels, *rows, self.settings, checkpoints, logger)

    def fit(self, start: "Start", stages: "Stages") -> "Fit | None":
        from popnet.training.fitting import fit_model

        fitted, history = self.videos.split("train", "val"), self.known.split("train", "val")
        return fit_model(fitted, history, self.inputs, start, self.catalogue, stages)


def _resolved(settings: Settings, inputs: Inputs, catalogue: Catalogue) -> Settings:
    """Nothing is left at `auto` or at a branch's name, and only the inputs that the run has are kept."""
    from popnet.training.trainer import choose_device

    device, precision = choose_device(settings.trainer)
    tuned = [name for name in settings.finetune.inputs if name in inputs]
    if settings.finetune.inputs and not tuned:
        raise PopnetError(f"The table has none of finetune.inputs ({', '.join(settings.finetune.inputs)}).")
    changes = {
        "inputs": {name: dict(settings.inputs[name]) for name in inputs},
        "finetune.inputs": tuned,
        "features.precision": settings.features.precision.replace("auto", "fp32"),
        "words.kind": settings.words.kind.replace("auto", "subword"),
        "split.by": catalogue.split_kind,
        "target.divisor": catalogue.target.divisor.key,
        "trainer.accelerator": "cpu" if device == "cpu" else "gpu",
        "trainer.precision": precision,
    }
    for each in inputs.values() if inputs.encoded else ():
        changes |= each.resolved_settings()
    return updated(settings, changes)


def _facts(data: TrainingData, identity: str, named: dict[str, str]) -> Facts:
    frame, columns = data.catalogue.frame, data.inputs.columns
    return Facts(
        fingerprint=identity,
        columns=named,
        notes=data.catalogue.notes,
        options={column.name: column.help for column in columns if column not in default_columns()},
        choices={
            each.name: frame[each.name].drop_nulls().unique().sort().to_list()
            for each in columns
            if each.kind == "category"
        },
        range_coverage=None,
    )


def _describe(table: Table, data: TrainingData) -> None:
    catalogue, trainer = data.catalogue, data.settings.trainer
    sizes = ", ".join(f"{len(catalogue.rows(split)):,} {split}" for split in ("train", "val", "test"))
    sizes = f"{catalogue.frame.height:,} videos, cross-validated" if catalogue.is_small else sizes
    note(f"{table.name}: {sizes} (split: {catalogue.split_kind}). {catalogue.target.describe()}")
    if gap := len(catalogue.rows("gap")):
        is_by_time = catalogue.split_kind == "time"
        why = "were not mature when the test period began" if is_by_time else "have a duplicate in a later split"
        note(f"{gap:,} videos {why}, and serve as history only.")
    for line in (*skip_summary(catalogue.skipped), *catalogue.notes, *pointers(table)):
        note(line)
    note(f"Inputs: {', '.join(data.inputs)}. Training on {trainer.accelerator} ({trainer.precision}).")


def _fit(data: TrainingData, folder: RunFolder, facts: Facts) -> None:
    """Every rank fits; rank 0 also writes the results."""
    from popnet.predictor.storage import Stored
    from popnet.training.logs import opened_logger

    inputs, settings, checkpoints = data.inputs, data.settings, folder.unfinished / "checkpoints"
    with torch_threads(), opened_logger(settings.logger, folder.results) as logger:
        start, stages = data.start(checkpoints, logger)
        for name in settings.finetune.inputs:
            stages.fine_tune(inputs[name], data.videos.split("train", "val"))
        if settings.finetune.inputs:
            data.known = inputs.encode(inputs.extract(data.catalogue.mature).frame)
        if fit := data.fit(start, stages):
            changes = {
                "terms": {name: settings.terms[name] for name in fit.model.terms},
                "logger": _without_passwords(settings.logger),
            }
            stored = Stored(updated(settings, changes), inputs, fit.model, _history(data, fit), facts)
            _report(stored, data.videos, _cross_validate(data, checkpoints), folder.results, logger)


def _history(data: TrainingData, fit: "Fit") -> pl.DataFrame:
    """What the run keeps of every mature row. The train and val rows have lifts from a fit that did not see them."""
    from popnet.predictor.storage import history_columns

    described = fit.model.describe(data.known)
    return history_columns(described.join(fit.lifts, "position", "left", maintain_order="left"), data.inputs)


def _with_lifts(known: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """The history, with the lifts of the rows that were scored for testing."""
    names = [name for name in known.select(pl.selectors.ends_with("_lift")).columns if name in scored.columns]
    return known.with_columns(known[name].clone().scatter(scored["position"], scored[name]) for name in names)


def _cross_validate(data: TrainingData, checkpoints: Path) -> list[pl.DataFrame]:
    """For a small table: each fold's test rows, scored by a model that is fitted whole without them."""
    from popnet.api.evaluating import past_for_testing, score_for_testing

    catalogues, scored = list(folds_of(data.catalogue, data.settings) if data.catalogue.is_small else ()), []
    with progress("Cross-validating", len(catalogues), "fold") as bar:
        for number, catalogue in enumerate(catalogues, 1):
            fold = replace(data, catalogue=catalogue, known=Videos(catalogue.mature, data.known.inputs))
            start, stages = fold.start(checkpoints, None)
            if fit := fold.fit(start, stages.for_fold(f"test {number}", stages.train, stages.val)):
                past = past_for_testing(fit.model.describe(fold.known), fit.model, data.settings.min_age_days)
                scored.append(score_for_testing(fit.model, fold.videos.split("test"), past))
            bar.update()
    return scored


def _without_passwords(entry: dict[str, Any]) -> dict[str, Any]:
    """A tracking server's address may hold one, and runs are shared."""
    return {
        key: re.sub(r"(?<=://)[^/]*@", "", value) if isinstance(value, str) else value for key, value in entry.items()
    }


def _report(stored: "Stored", videos: Videos, folds: list[pl.DataFrame], folder: Path, logger: "Logger | None") -> None:
    from popnet.api.evaluating import evaluate_rows, past_for_testing, score_for_testing
    from popnet.predictor.predictor import Predictor
    from popnet.predictor.storage import save_history, save_model, save_record
    from popnet.terms.past import Past
    from popnet.training.logs import log_results

    if styles := Past(History(stored.known, stored.settings.min_age_days), stored.model.baseline).styles(stored.inputs):
        styles.fill_lexicon()
    save_model(folder, stored)
    # The figures come from the saved files, by the path that every later score takes.
    predictor = Predictor(RunFiles(folder), trust=True)
    past = past_for_testing(predictor.known, predictor.model, stored.settings.min_age_days)
    unseen = score_for_testing(predictor.model, videos.split("test", "gap"), past)
    save_history(folder, _with_lifts(stored.known, unseen))
    if folds:
        evaluation = evaluate_rows(predictor, pl.concat(folds, how="diagonal").sort("position"))
        evaluation.metrics["folds"] = len(folds)
    else:
        evaluation = evaluate_rows(predictor, unseen.filter(split="test"))
    evaluation.write(folder, predictor)
    if logger:
        log_results(logger, predictor, evaluation.metrics, videos.split("val"))
    (folder / "config.yaml").write_text(OmegaConf.to_yaml(asdict(stored.settings)), encoding="utf-8")
    write_table(videos.frame.select("id", "split"), folder / "splits.csv")
    # Test rows change no score, but what they found goes with every answer.
    model = replace(stored.model, evidence=evaluation.metrics["inputs"])
    facts: Facts = {**stored.facts, "range_coverage": evaluation.metrics["range_coverage"]}
    save_record(folder, replace(stored, model=model, facts=facts))
