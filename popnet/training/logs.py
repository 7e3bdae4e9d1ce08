"""A run's logger, and what it is told of the finished run beside each stage's curves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from pytorch_lightning.loggers import Logger, MLFlowLogger, TensorBoardLogger, WandbLogger
from torch.utils.tensorboard import SummaryWriter

from popnet import launch
from popnet.errors import import_extra
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.explain.words import word_effects
from popnet.inputs.videos import Videos
from popnet.media.scaling import shrink
from popnet.nets.feeding import device_of, gather
from popnet.predictor.predictor import Predictor
from popnet.reports.overlay import overlay
from popnet.reports.sheet import headline_band, picture_band
from popnet.results import Metrics
from popnet.settings import instantiate
from popnet.terms.neural import NeuralTerm

_EXAMPLES, _PROJECTED = 4, 2000
_EXTRAS = {MLFlowLogger.__name__: "mlflow", WandbLogger.__name__: "wandb"}


def require_logger(entry: Mapping[str, Any]) -> None:
    if extra := _EXTRAS.get(str(entry.get("_target_")).rpartition(".")[2]):
        import_extra(extra, extra)


@contextmanager
def opened_logger(entry: Mapping[str, Any], folder: Path) -> Iterator[Logger | None]:
    """One for all stages. A `save_dir` that is null stands for the run's `folder`."""
    place = {"save_dir": str(folder)} if entry.get("save_dir", "") is None else {}
    logger = instantiate("logger", entry, **place) if entry else None
    status = "failed"
    try:
        yield logger
        status = "success"
    finally:
        if logger and launch.rank() == 0:
            logger.finalize(status)
            if isinstance(logger, WandbLogger):  # or the next job of a sweep would go on in the same run
                logger.experiment.finish()


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, int | float) else str(value)
    return flat


def log_results(logger: Logger, predictor: Predictor, metrics: Metrics, val: Videos) -> None:
    figures = {
        f"test/{name}": value for name, value in metrics["test"].get("model", {}).items() if isinstance(value, float)
    }
    figures |= {f"held_out/{name}": value for name, value in predictor.model.held_out.items()}
    settings = _flat(asdict(predictor.settings))
    if not isinstance(logger, TensorBoardLogger):
        logger.log_hyperparams(settings)
        logger.log_metrics(figures)
        return
    logger.experiment.add_hparams(settings, figures, run_name=".")
    if neural := predictor.model.term(NeuralTerm):
        _log_embeddings(logger.experiment, neural, val.select(np.arange(min(len(val), _PROJECTED))))
    for number, row in enumerate(np.argsort(-val.frame["y"].to_numpy())[:_EXAMPLES]):
        _log_example(logger.experiment, predictor, val.select(np.array([row])), number)


@torch.no_grad()
def _log_embeddings(board: SummaryWriter, neural: NeuralTerm, videos: Videos) -> None:
    """For the projector: each branch's embedding of the validation videos."""
    output = neural.network(gather(videos.inputs, np.arange(len(videos)), device_of(neural.network)))
    # The projector reads plain tab-separated lines.
    names = pl.coalesce("headline", "id").str.replace_all(r"\s+", " ").str.head(200)
    channel = pl.coalesce("channel_name", "channel").str.replace_all(r"\s+", " ").fill_null("")
    labels = videos.frame.select(video=names, channel=channel, popular="label", outcome=pl.col("y").round(2))
    for name, branch in output.branches.items():
        board.add_embedding(branch.embedding, labels.rows(), tag=name, metadata_header=labels.columns)


def _log_example(board: SummaryWriter, predictor: Predictor, video: Videos, number: int) -> None:
    """The heatmap strip and the word attention of one of the most popular validation videos."""
    seen = look_at_row(predictor, video.frame)
    for name, evidence in evidence_in(predictor, video, seen).items():
        strip = [
            overlay(shrink(frame, 256), heat) for frame, heat in zip(seen[name].frames, evidence.heat(), strict=True)
        ]
        board.add_image(
            f"heatmaps/{name}",
            np.asarray(picture_band(strip, [""] * len(strip), max(4, len(strip)))),
            number,
            dataformats="HWC",
        )
    if words := word_effects(predictor, video)[0]:
        board.add_image("word_attention/headline", np.asarray(headline_band(words)), number, dataformats="HWC")
        # An indented block, so that TensorBoard's Markdown leaves the words as they are.
        listing = "\n".join("    {attention:4.0%}  {effect:+.2f}  {word}".format(**word) for word in words)
        board.add_text("word_attention", listing, number)
