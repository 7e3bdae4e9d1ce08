"""A model as files: JSON, Parquet, and a folder for each input and term. Loading them runs no code."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from popnet.data.ids import bare_ids
from popnet.data.targets import Target
from popnet.errors import PopnetError
from popnet.evaluation.calibration import Curve, Range
from popnet.evaluation.ties import Closeness
from popnet.inputs.collection import Inputs
from popnet.parts import build_parts, is_own
from popnet.predictor.files import HISTORY, INPUTS, RECORD, TERMS, RunFiles
from popnet.predictor.migrations import Contents, add_closeness, from_format_1, index_graphs
from popnet.predictor.model import Model, Weights
from popnet.results import Facts
from popnet.settings import Settings, settings_from
from popnet.terms.baseline import Baseline, Trend
from popnet.terms.protocol import Term

FORMAT_VERSION = 5
_OWN_POOLS = [{"_target_": f"popnet.nets.pooling.{name}"} for name in ("AttentionPool", "MeanPool", "LstmPool")]
_KEPT_COLUMNS = (
    "id", "given_id", "key", "split", "test", "channel", "channel_name", "format", "published", "collected", "age",
    "followers", "views", "clicks", "impressions", "value",
)  # fmt: skip


@dataclass(frozen=True)
class Stored:
    settings: Settings  # with only the inputs and terms that the run has
    inputs: Inputs
    model: Model
    known: pl.DataFrame  # every mature row, from `history_columns`
    facts: Facts


def history_columns(described: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    content = [column for column in inputs.table_columns if column.suffices]
    names = [*(column.name for column in content), *(column.key for column in content if column.is_file)]
    return described.select(*_KEPT_COLUMNS, *names, pl.selectors.ends_with("_vector", "_cells", "_content", "_lift"))


def save_record(run: Path, stored: Stored) -> None:
    """model.json: all but the history, the inputs and the terms."""
    model = {name: part for name, part in vars(stored.model).items() if name not in ("inputs", "terms")}
    model |= {"target": stored.model.target.stored(), "encoded": stored.inputs.encoded}
    record = {"format_version": FORMAT_VERSION, "facts": stored.facts, "settings": stored.settings, "model": model}
    (run / RECORD).write_text(json.dumps(record, default=asdict, indent=1), encoding="utf-8")


def save_history(run: Path, known: pl.DataFrame) -> None:
    history = io.BytesIO()  # polars would report a full disk as an error of its own
    known.write_parquet(history)
    (run / HISTORY).parent.mkdir(exist_ok=True)
    (run / HISTORY).write_bytes(history.getbuffer())


def save_model(run: Path, stored: Stored) -> None:
    """`run` has no model yet."""
    for kind, parts in ((INPUTS, stored.inputs if stored.inputs.encoded else {}), (TERMS, stored.model.terms)):
        for name, part in parts.items():
            (run / kind / name).mkdir(parents=True)
            part.save(run / kind / name)
            with suppress(OSError):  # it holds files
                (run / kind / name).rmdir()
    save_history(run, stored.known)
    save_record(run, stored)


def _contents(files: RunFiles) -> Contents:
    record = files.json(RECORD)
    if record["format_version"] > FORMAT_VERSION:
        raise PopnetError(f"{files.folder} was written by a newer popnet. Upgrade popnet to open it.")
    known = pl.read_parquet(files[HISTORY])
    if record["format_version"] <= 2:
        add_closeness(record)
        known = known.with_columns(bare_ids(known["given_id"]).alias("given_id"))  # those kept links whole
    if record["format_version"] == 1:
        contents = from_format_1(record, known, files)
    else:
        folders = {name: files.folder / INPUTS / name for name in record["settings"]["inputs"]}
        terms = {name: files.below(f"{TERMS}/{name}") for name in record["settings"]["terms"]}
        contents = Contents(record, known, folders, terms)
    if record["format_version"] <= 4:
        index_graphs(contents)
    return contents


def _require_trust(settings: Settings, run: Path) -> None:
    foreign = [entry for entry in (*settings.inputs.values(), *settings.terms.values()) if not is_own(entry)]
    if {key: value for key, value in settings.pooling.items() if key != "regions"} not in _OWN_POOLS:
        foreign.append(settings.pooling)
    if foreign:
        raise PopnetError(
            f"{run} uses {foreign[0].get('_target_')}, which is not one of popnet's own parts, "
            "and loading it runs that code. If you trust the run, add --trust (in Python, trust=True)."
        )


def _model(values: Mapping[str, Any], inputs: Inputs, terms: dict[str, Term]) -> Model:
    typed = {
        "target": Target.from_stored(values["target"]),
        "baseline": Baseline(**values["baseline"] | {"trend": Trend(**values["baseline"]["trend"])}),
        "followers": Trend(**values["followers"]),
        "weights": Weights(**values["weights"]),
        "curves": {name: Curve(**curve) for name, curve in values["curves"].items()},
        "closeness": [Closeness(**level) for level in values["closeness"]],
        "range": Range(**values["range"]),
    }
    return Model(**{**values, **typed}, inputs=inputs, terms=terms)


def load_model(files: RunFiles, trust: bool) -> Stored:
    """Only with `trust` is a part from outside popnet imported, since importing runs code."""
    try:
        contents = _contents(files)
        # Stored text is never an interpolation, which could read the environment.
        settings = settings_from(json.loads(json.dumps(contents.record["settings"]).replace("${", "\\\\${")))
        if not trust:
            _require_trust(settings, files.folder)
        values, inputs = contents.record["model"], Inputs.of(settings)
        inputs.encoded = values.pop("encoded")
        for name, each in inputs.items() if inputs.encoded else ():
            each.load(contents.input_folders[name])
        files.confirm_other_reads()
        terms = build_parts(settings.terms, Term, settings=settings, inputs=inputs)
        for name, term in terms.items():
            term.load(contents.term_files[name])
        return Stored(settings, inputs, _model(values, inputs, terms), contents.known, contents.record["facts"])
    except PopnetError:
        raise
    except Exception as error:  # each format has errors of its own
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise files.damaged(reason) from error
