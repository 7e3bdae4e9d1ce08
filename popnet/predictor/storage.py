"""A model as files: JSON, safetensors, ONNX and Parquet. Loading them runs no code."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl
import safetensors.numpy

from popnet.catalog.targets import Target
from popnet.errors import PopnetError
from popnet.features.word_files import prepared_words
from popnet.predictor.model import Evidence, Model, Weights
from popnet.scorers.baseline import Baseline, Trend
from popnet.scorers.calibration import Curve, Range
from popnet.scorers.neural import Neural
from popnet.scorers.precedent import Precedent
from popnet.scorers.stack import Stack
from popnet.settings import Settings, settings_from

FORMAT_VERSION = 1
_OWN_POOLS = [{"_target_": f"popnet.nets.pooling.{name}"} for name in ("AttentionPool", "MeanPool", "LstmPool")]
_KEPT_COLUMNS = (
    "id", "given_id", "key", "split", "test", "channel", "channel_name", "format", "published", "collected", "age",
    "followers", "views", "clicks", "impressions", "value", "headline", "video", "thumbnail",
)  # fmt: skip


@dataclass(frozen=True)
class Stored:
    settings: Settings
    model: Model
    known: pl.DataFrame  # every mature row, from `Precedent.describe`
    facts: dict[str, Any]  # fingerprint, columns, notes, categories


def history_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(*_KEPT_COLUMNS, pl.selectors.ends_with("_vector", "_content"))


def words_folder(folder: Path, settings: Settings) -> Path:
    """Vectors from `words.path` travel with the model; those from the hub are named by the settings."""
    return folder / "words" if settings.words.path else prepared_words(settings.words)


def save_model(folder: Path, stored: Stored) -> None:
    model = stored.model
    folder.mkdir()
    precedent, arrays = model.precedent.stored()
    parts = {name: part for name, part in vars(model).items() if name != "learner"} | {"precedent": precedent}
    record = {"format_version": FORMAT_VERSION, "facts": stored.facts, "settings": stored.settings, "model": parts}
    (folder / "model.json").write_text(json.dumps(record, default=asdict, indent=1), encoding="utf-8")
    if isinstance(model.learner, Stack):
        (folder / "stack.json").write_text(json.dumps(model.learner.stored()), encoding="utf-8")
        (folder / "stack.safetensors").write_bytes(safetensors.numpy.save(model.learner.arrays))
    else:
        (folder / "network.onnx").write_bytes(model.learner.graph)
        (folder / "network.safetensors").write_bytes(model.learner.weights)
    (folder / "precedent.safetensors").write_bytes(safetensors.numpy.save(arrays))
    history_columns(stored.known).write_parquet(folder / "history.parquet")
    if stored.settings.words.path and "headline" in model.widths:
        shutil.copytree(prepared_words(stored.settings.words), folder / "words")


def _load_learner(folder: Path, settings: Settings) -> Neural | Stack:
    if settings.classic:
        arrays = safetensors.numpy.load((folder / "stack.safetensors").read_bytes())
        return Stack(**json.loads((folder / "stack.json").read_bytes()), arrays=arrays)
    neural = Neural((folder / "network.onnx").read_bytes(), (folder / "network.safetensors").read_bytes())
    safetensors.numpy.load(neural.weights), neural.session
    return neural


def load_model(folder: Path, trust: bool) -> Stored:
    """Only with `trust` is a part from outside popnet imported, since importing runs code."""
    try:
        record = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise PopnetError(f"{folder.parent} was written by a newer popnet. Upgrade popnet to open it.")
        # Stored text is never an interpolation, which could read the environment.
        literal = json.loads(json.dumps(record["settings"]).replace("${", "\\\\${"))
        settings, parts = settings_from(literal), record["model"]
        if settings.pooling not in _OWN_POOLS and "frames" in parts["widths"] and not trust:
            raise PopnetError(
                f"{folder.parent} uses {settings.pooling.get('_target_')}, which is not one of popnet's own parts, "
                "and loading it runs that code. If you trust the run, add --trust (in Python, trust=True)."
            )
        arrays = safetensors.numpy.load((folder / "precedent.safetensors").read_bytes())
        typed = {
            "target": Target(**parts["target"]),
            "learner": _load_learner(folder, settings),
            "baseline": Baseline(**parts["baseline"] | {"trend": Trend(**parts["baseline"]["trend"])}),
            "followers": Trend(**parts["followers"]),
            "precedent": Precedent.from_stored(parts["precedent"], arrays),
            "weights": Weights(**parts["weights"]),
            "curves": {name: Curve(**curve) for name, curve in parts["curves"].items()},
            "range": Range(**parts["range"]),
            "evidence": {name: Evidence(**evidence) for name, evidence in parts["evidence"].items()},
        }
        known = pl.read_parquet(folder / "history.parquet", glob=False)
        return Stored(settings, Model(**parts | typed), known, record["facts"])
    except PopnetError:
        raise
    except Exception as error:  # each format has errors of its own
        reason = str(error).partition("\n")[0]
        raise PopnetError(f"The model in {folder} is damaged ({reason}). Copy the run again, or retrain.") from error
