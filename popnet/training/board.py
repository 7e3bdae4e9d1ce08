"""What TensorBoard shows of a finished run, beside each stage's curves."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from popnet.explain.explanation import evidence_in, look_at_row
from popnet.explain.words import word_effects
from popnet.inputs.videos import Videos
from popnet.predictor.predictor import Predictor
from popnet.reports.overlay import overlay, shrink
from popnet.reports.sheet import headline_band

_EXAMPLES = 4


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, int | float) else str(value)
    return flat


def log_results(board: SummaryWriter, predictor: Predictor, metrics: Mapping[str, Any], val: Videos) -> None:
    figures = {
        f"test/{name}": value for name, value in metrics["test"].get("model", {}).items() if isinstance(value, float)
    }
    figures |= {f"held_out/{name}": value for name, value in predictor.model.held_out.items()}
    board.add_hparams(_flat(asdict(predictor.settings)), figures, run_name=".")
    for number, row in enumerate(np.argsort(-val.frame["y"].to_numpy())[:_EXAMPLES]):
        _log_example(board, predictor, val.select(np.array([row])), number)


def _log_example(board: SummaryWriter, predictor: Predictor, video: Videos, number: int) -> None:
    """The heatmap strip and the word attention of one of the most popular validation videos."""
    seen = look_at_row(predictor, video.frame)
    for name, evidence in evidence_in(predictor, video, seen).items():
        strip = [
            overlay(shrink(frame, 256), heat) for frame, heat in zip(seen[name].frames, evidence.heat(), strict=True)
        ]
        board.add_image(f"heatmaps/{name}", np.hstack(strip), number, dataformats="HWC")
    if words := word_effects(predictor, video, predictor.past)[0]:
        board.add_image("word_attention/headline", np.asarray(headline_band(words)), number, dataformats="HWC")
        # An indented block, so that TensorBoard's Markdown leaves the words as they are.
        listing = "\n".join(f"    {word.attention:4.0%}  {word.effect:+.2f}  {word.word}" for word in words)
        board.add_text("word_attention", listing, number)
