"""What TensorBoard shows of a finished run, beside each stage's curves."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from popnet.features.videos import Videos
from popnet.predictor.predictor import Predictor

_EXAMPLES = 4


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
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
