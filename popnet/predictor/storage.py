"""A model as files: JSON, safetensors, ONNX and Parquet. Loading them runs no code."""

import io
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
import safetensors.numpy

from popnet.data.targets import Target
from popnet.encoders.word_files import prepared_words
from popnet.errors import PopnetError
from popnet.evaluation.calibration import Curve, Range
from popnet.predictor.files import RECORD, WORDS, RunFiles
from popnet.predictor.migrations import from_format_1
from popnet.predictor.model import Evidence, Model, Weights
from popnet.settings import Settings, settings_from
from popnet.terms.baseline import Baseline, Trend
from popnet.terms.neural import Neural
from popnet.terms.precedent import Precedent
from popnet.terms.stack import Stack

FORMAT_VERSION = 2
_OWN_POOLS = [{"_target_": f"popnet.nets.pooling.{name}"} for name in ("AttentionPool", "MeanPool", "LstmPool")]
_KEPT_COLUMNS = (
    "id", "given_id", "key", "split", "test", "channel", "channel_name", "format", "published", "collected", "age",
    "followers", "views", "clicks", "impressions", "value", "headline", "video", "thumbnail", "video_key",
    "thumbnail_key",
)  # fmt: skip


@dataclass(frozen=True)
class Stored:
    settings: Settings
    model: Model
    known: pl.DataFrame  # every mature row, from `Precedent.describe`
    facts: dict[str, Any]  # fingerprint, columns, notes, categories; range_coverage, as found on the test rows


def history_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(*_KEPT_COLUMNS, pl.selectors.ends_with("_vector", "_content"))


def words_folder(run: Path, settings: Settings) -> Path:
    """Vectors from `words.path` travel with the model; those from the hub are named by the settings."""
    return run / WORDS if settings.words.path else prepared_words(settings.words)


def save_record(run: Path, stored: Stored) -> None:
    """model.json: all but the arrays and the history."""
    parts = {name: part for name, part in vars(stored.model).items() if name != "learner"}
    parts["target"] = stored.model.target.stored()
    parts["precedent"] = stored.model.precedent.stored()[0]
    record = {"format_version": FORMAT_VERSION, "facts": stored.facts, "settings": stored.settings, "model": parts}
    (run / RECORD).write_text(json.dumps(record, default=asdict, indent=1), encoding="utf-8")


def save_model(run: Path, stored: Stored) -> None:
    model, history = stored.model, io.BytesIO()
    history_columns(stored.known).write_parquet(history)
    contents = {
        "model/precedent.safetensors": safetensors.numpy.save(model.precedent.stored()[1]),
        "model/history.parquet": history.getvalue(),
    }
    if isinstance(model.learner, Stack):
        contents["model/stack.json"] = json.dumps(model.learner.stored()).encode()
        contents["model/stack.safetensors"] = safetensors.numpy.save(model.learner.arrays)
    else:
        contents |= {"model/network.onnx": model.learner.graph, "model/network.safetensors": model.learner.weights}
    (run / "model").mkdir(exist_ok=True)
    for name, content in contents.items():
        (run / name).write_bytes(content)
    save_record(run, stored)
    if stored.settings.words.path and "headline" in model.widths:
        shutil.copytree(prepared_words(stored.settings.words), run / WORDS, dirs_exist_ok=True)


def _load_learner(files: RunFiles, settings: Settings) -> Neural | Stack:
    if settings.classic:
        return Stack(**files.json("model/stack.json"), arrays=safetensors.numpy.load(files["model/stack.safetensors"]))
    neural = Neural(files["model/network.onnx"], files["model/network.safetensors"])
    safetensors.numpy.load(neural.weights), neural.session
    return neural


def load_model(files: RunFiles, trust: bool) -> Stored:
    """Only with `trust` is a part from outside popnet imported, since importing runs code."""
    try:
        record = files.json(RECORD)
        if record["format_version"] > FORMAT_VERSION:
            raise PopnetError(f"{files.folder} was written by a newer popnet. Upgrade popnet to open it.")
        known = pl.read_parquet(files["model/history.parquet"])
        if record["format_version"] == 1:
            record, known = from_format_1(record, known, files)
        # Stored text is never an interpolation, which could read the environment.
        literal = json.loads(json.dumps(record["settings"]).replace("${", "\\\\${"))
        settings, parts = settings_from(literal), record["model"]
        if settings.pooling not in _OWN_POOLS and "frames" in parts["widths"] and not trust:
            raise PopnetError(
                f"{files.folder} uses {settings.pooling.get('_target_')}, which is not one of popnet's own parts, "
                "and loading it runs that code. If you trust the run, add --trust (in Python, trust=True)."
            )
        arrays = safetensors.numpy.load(files["model/precedent.safetensors"])
        typed = {
            "target": Target.from_stored(parts["target"]),
            "learner": _load_learner(files, settings),
            "baseline": Baseline(**parts["baseline"] | {"trend": Trend(**parts["baseline"]["trend"])}),
            "followers": Trend(**parts["followers"]),
            "precedent": Precedent.from_stored(parts["precedent"], arrays),
            "weights": Weights(**parts["weights"]),
            "curves": {name: Curve(**curve) for name, curve in parts["curves"].items()},
            "range": Range(**parts["range"]),
            "evidence": {name: Evidence(**evidence) for name, evidence in parts["evidence"].items()},
        }
        return Stored(settings, Model(**parts | typed), known, record["facts"])
    except PopnetError:
        raise
    except Exception as error:  # each format has errors of its own
        raise files.damaged(str(error).partition("\n")[0]) from error
