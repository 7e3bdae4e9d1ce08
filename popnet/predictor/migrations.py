"""Runs of earlier formats, brought up to date in memory. Their files are never changed."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from omegaconf import OmegaConf

from popnet.errors import PopnetError
from popnet.predictor.files import RECORD, RUN_FILES, RunFiles

_FILE_KEYS = r"^([0-9a-f]{32})(?:\x1f([0-9a-f]{32}))?$"
_INPUTS = {
    name: f"popnet.inputs.{name}.{name.capitalize()}"
    for name in ("frames", "thumbnail", "headline", "description", "category", "weekday")
}
_TERMS = {
    "fusion": "popnet.terms.neural.NeuralTerm",
    "precedent": "popnet.terms.precedent.Precedent",
    "stack": "popnet.classic.stack.Stack",
}
_INPUT_OF = {"ngrams": "headline", "meaning": "headline", "lookalikes": "thumbnail"}  # the others have its name
_ADDED_SETTINGS = {
    "optimizer": {"_target_": "torch.optim.AdamW"},
    "finetune": {"inputs": [], "blocks": 1, "lr_scale": 1.0, "batch_size": 1, "max_epochs": 1, "augment": False},
}
_FORMAT_1_FILES = (
    *(
        f"model/{name}"
        for name in ("network.onnx", "network.safetensors", "precedent.safetensors", "stack.json", "stack.safetensors")
    ),
    *(
        f"model/words/{name}"
        for name in ("words.json", "vectors.npy", "tokenizer.json", "config.json", "model.safetensors")
    ),
)


@dataclass(frozen=True)
class Contents:
    """A run in the current format's terms, before anything is built from it."""

    record: dict[str, Any]
    known: pl.DataFrame
    input_folders: dict[str, Path]
    term_files: dict[str, dict[str, bytes]]


def add_closeness(record: dict[str, Any]) -> None:
    """Formats 1 and 2 measured one tie margin, on any two videos."""
    record["model"]["closeness"] = [{"overlap": 0.0, "margin": record["model"]["tie_margin"]}]


def index_graphs(contents: Contents) -> None:
    """Up to format 4 a network's graph read each video's own vectors. It now looks them up among the distinct ones."""
    for files in contents.term_files.values():
        if {"term.json", "network.onnx", "network.safetensors"} <= files.keys():
            files["network.onnx"] = _indexed(files["network.onnx"])


def _indexed(stored: bytes) -> bytes:
    import onnx
    from onnx.helper import make_node, make_tensor_value_info

    model = onnx.load_from_string(stored)
    for feed in [each for each in model.graph.input if each.name.endswith(".vectors")]:
        index, taken = feed.name.removesuffix("vectors") + "index", f"{feed.name}.taken"
        for node in model.graph.node:
            node.input[:] = [taken if name == feed.name else name for name in node.input]
        model.graph.node.insert(0, make_node("Gather", [feed.name, index], [taken]))
        model.graph.input.append(make_tensor_value_info(index, onnx.TensorProto.INT64, [None, None]))
        feed.CopyFrom(make_tensor_value_info(feed.name, onnx.TensorProto.FLOAT16, [None, None]))
    return model.SerializeToString()


def _with_file_keys(known: pl.DataFrame) -> pl.DataFrame:
    """Format 1's `key` held the video's and the thumbnail's."""
    first, second = (pl.col("key").str.extract(_FILE_KEYS, group) for group in (1, 2))
    has_video = pl.col("video").is_not_null()
    return known.with_columns(
        video_key=pl.when(has_video).then(first), thumbnail_key=pl.when(has_video).then(second).otherwise(first)
    )


def _terms(
    model: dict[str, Any], files: RunFiles, *, is_stack: bool
) -> tuple[dict[str, dict[str, bytes]], dict[str, list[str]]]:
    """Each term's files, and the inputs that it reads. Their values are taken out of `model`."""
    unit, widths, precedent = model.pop("unit"), model.pop("widths"), model.pop("precedent")
    if is_stack:
        values = files.json("model/stack.json") | {"unit": unit}
        stack = {"term.json": json.dumps(values).encode(), "arrays.safetensors": files["model/stack.safetensors"]}
        return {"stack": stack}, {"stack": list(values["vocabularies"])}
    network = {name: files[f"model/{name}"] for name in ("network.onnx", "network.safetensors")}
    terms = {"fusion": network | {"term.json": json.dumps({"unit": unit, "widths": widths, "silenced": []}).encode()}}
    reads = {"fusion": list(widths)}
    if names := precedent.pop("views"):
        # It compared videos by each representation apart.
        kernels = [{"variances": {name: 1.0}, "decays": {name: 0.0}, "level": 1.0} for name in names]
        described = json.dumps(precedent | {"representations": names, "kernels": kernels}).encode()
        terms["precedent"] = {"term.json": described, "arrays.safetensors": files["model/precedent.safetensors"]}
        weighed = {signal.partition(".")[0] for signal, weight in precedent["weights"].items() if weight}
        reads["precedent"] = [_INPUT_OF.get(name, name) for name in weighed]
    return terms, reads


def _range_coverage(files: RunFiles) -> float | None:
    try:
        return files.json("metrics.json").get("range_coverage")
    except PopnetError:  # no score needs the figures
        return None


def from_format_1(record: dict[str, Any], known: pl.DataFrame, files: RunFiles) -> Contents:
    """It keeps its scores, its backbone and its preprocessing."""
    settings, model, facts = record["settings"], record["model"], record["facts"]
    is_stack = bool(settings["classic"])
    terms, reads = _terms(model, files, is_stack=is_stack)
    had = {*model["evidence"], *(name for names in reads.values() for name in names)}
    settings |= _ADDED_SETTINGS | {
        "inputs": {name: {"_target_": target} for name, target in _INPUTS.items() if name in had},
        "terms": {name: {"_target_": _TERMS[name]} for name in terms},
    }
    settings["features"]["as_shown"], settings["split"]["least_test"] = False, 0
    if "frames" not in had:  # it never built its pooling
        settings["pooling"] = {"_target_": "popnet.nets.pooling.AttentionPool"}
    weights = model["weights"]
    shares = {name: weights["precedent" if name == "precedent" else "fusion"] for name in terms}
    model |= {"reads": reads, "encoded": not is_stack, "starts_from_usual": False}
    model["weights"] = {"baseline": weights["baseline"], "level": weights["level"], "terms": shares}
    model["curves"]["stack"] = model["curves"]["fusion"]
    facts |= {"options": {}, "choices": {"category": facts.pop("categories")}, "range_coverage": _range_coverage(files)}
    return Contents(record, _with_file_keys(known), dict.fromkeys(had, files.folder / "model"), terms)


def format_1_files(files: RunFiles) -> list[str]:
    """Those that popnet wrote, of which that format kept no record. An edit shows only in config.yaml."""
    logs = [f"tensorboard/{path.name}" for path in files.folder.glob("tensorboard/events.out.tfevents.*")]
    config, written = files.folder / "config.yaml", OmegaConf.to_yaml(files.json(RECORD)["settings"])
    is_edited = config.is_file() and config.read_text(encoding="utf-8", errors="replace") != written
    return [name for name in (*RUN_FILES, *_FORMAT_1_FILES, *logs) if name != config.name or not is_edited]
