"""What popnet adds to Lightning's own callbacks."""

from functools import partial
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, WeightAveraging
from torch import Tensor
from tqdm import tqdm

from popnet.training.modules import Stage

_LEAST_GAIN = 1e-4


def _move_toward(steps: int, averages: list[Tensor], currents: list[Tensor], count: Tensor) -> None:
    """The tensors are of one type."""
    if averages[0].is_floating_point():
        torch._foreach_lerp_(averages, currents, max(1 / steps, 2 / (int(count) + 2)))
    else:  # counters
        torch._foreach_copy_(averages, currents)


class RunningAverage(WeightAveraging):
    """Of weights and buffers, over about the last `steps`. It is shorter at first, to forget the random start."""

    def __init__(self, steps: int) -> None:
        super().__init__(use_buffers=True, multi_avg_fn=partial(_move_toward, steps))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """The average stays where the module is now, which Lightning has yet to move."""
        super().setup(trainer, pl_module.to(trainer.strategy.root_device), stage)


class DiminishingReturns(EarlyStopping):
    """On a large table an epoch must also add a `share` of what all since the first have gained.

    A network without a baseline is the whole model, and is trained for every gain.
    """

    def __init__(self, share: float, from_rows: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._share, self._from_rows, self._least = share, from_rows, abs(self.min_delta)
        self._first: float | None = None

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        stage, data = cast(Stage, pl_module), cast(Any, trainer).datamodule
        applies = stage.settings.model.baseline and len(data.train_rows) >= self._from_rows
        if applies and not trainer.sanity_checking and self.monitor in trainer.callback_metrics:
            sign, now = (1 if self.mode == "max" else -1), trainer.callback_metrics[self.monitor].item()
            self._first = now if self._first is None else self._first
            self.min_delta = sign * max(self._least, self._share * sign * (now - self._first))
        super().on_validation_end(trainer, pl_module)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"first": self._first}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._first = state_dict["first"]


class KeepBest(Callback):
    """Holds the weights of the best validation. It must come first, to see the ones that were validated.

    They are part of its state, so that one checkpoint resumes a stage wherever its folder has gone. ModelCheckpoint
    would keep them under an absolute path, and cannot count a stage's starting point.
    """

    def __init__(self) -> None:
        self.loss, self.epoch, self.has_stopped = float("inf"), -1, False
        self.weights: dict[str, Tensor] = {}

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        stage = cast(Stage, pl_module)
        if trainer.sanity_checking and not stage.must_beat_its_start:
            return
        if (loss := stage.validation_loss()) < self.loss - _LEAST_GAIN:
            self.loss, self.epoch = loss, -1 if trainer.sanity_checking else trainer.current_epoch
            self.weights = {name: value.to("cpu", copy=True) for name, value in stage.net.state_dict().items()}
        for stopping in trainer.early_stopping_callbacks if trainer.sanity_checking else ():
            if stopping.monitor == "val_loss":
                stopping.best_score = torch.tensor(loss)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["has_stopped"] = trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self.has_stopped = checkpoint["has_stopped"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = self.has_stopped  # a stage that was killed as it ended gets no further epoch

    def state_dict(self) -> dict[str, Any]:
        return {"loss": self.loss, "epoch": self.epoch, "weights": self.weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


class Progress(Callback):
    """Counts epochs, and their parts where they are slow."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar

    def on_train_batch_end(self, trainer: Trainer, *arguments: Any) -> None:
        done = trainer.current_epoch + (arguments[-1] + 1) / trainer.num_training_batches
        self._bar.update(round(done, 2) - self._bar.n)
        self._bar.n = round(done, 2)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if "val_loss" in trainer.callback_metrics:
            self._bar.set_postfix(val_loss=f"{trainer.callback_metrics['val_loss']:.4f}", refresh=False)
