"""The Lightning modules: one stage trains a branch, the last trains the fusion."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as lightning
import torch
from torch import Tensor, nn
from torch.nn import functional

from popnet.errors import PopnetError
from popnet.evaluation.calibration import sigmoid
from popnet.evaluation.metrics import spearman
from popnet.nets.branches import Items
from popnet.settings import Settings
from popnet.terms.baseline import Floats
from popnet.training.batches import Batch

_AVERAGED_STEPS = 100
_LEAST_GAIN = 1e-4
_OUTLIER_LOGITS = 2.0  # beyond this the outcome's loss is linear, so one viral video does not steer a step


@dataclass(frozen=True)
class Labels:
    """What the networks learn, in logits. Each is [videos]."""

    head_start: Floats  # the baseline's own logit of being popular; the network adds to it
    residual: Floats  # the outcome beyond the baseline

    @property
    def labels(self) -> np.ndarray:
        return self.head_start + self.residual > 0


@dataclass(frozen=True)
class Epoch:
    number: int
    measures: dict[str, float]
    probabilities: Floats
    labels: np.ndarray
    is_last: bool


class Stage(lightning.LightningModule):
    """Trains `net`, validates a running average of its weights, and keeps the best such average.

    All state of early stopping is in the module, so that one checkpoint resumes it exactly.
    """

    head_start: Tensor
    residual: Tensor
    best_loss: Tensor
    best_epoch: Tensor
    pace = 1.0  # of the learning rate

    def __init__(
        self, net: nn.Module, goal: Labels, settings: Settings, seed: int, on_epoch: Callable[[Epoch], None]
    ) -> None:
        super().__init__()
        self.net = net
        self.average, self.best = (copy.deepcopy(net).requires_grad_(False) for _ in range(2))
        self._goal, self._settings, self._seed, self._on_epoch = goal, settings, seed, on_epoch
        for name in ("head_start", "residual"):
            self.register_buffer(name, torch.tensor(getattr(goal, name), dtype=torch.float32), persistent=False)
        self.register_buffer("best_loss", torch.tensor(torch.inf))
        self.register_buffer("best_epoch", torch.tensor(-1))
        self._training_losses: list[Tensor] = []
        self._validated: list[tuple[Tensor, Tensor]] = []

    def logits(self, net: nn.Module, inputs: Mapping[str, Items]) -> Tensor:
        raise NotImplementedError

    def _loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        head_start, residual = self.head_start[rows], self.residual[rows]
        label = functional.binary_cross_entropy_with_logits(head_start + logits, (head_start + residual > 0).float())
        outcome = functional.huber_loss(logits, residual, delta=_OUTLIER_LOGITS)
        return label + self._settings.model.outcome_weight * outcome

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trainer = self._settings.trainer
        return torch.optim.AdamW(
            self.net.parameters(), trainer.learning_rate * self.pace, weight_decay=trainer.weight_decay, fused=True
        )

    def shuffler(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, self.current_epoch])

    def on_train_epoch_start(self) -> None:
        # Dropout depends on the epoch alone, so a resumed run draws what an uninterrupted one would.
        torch.manual_seed(int(self.shuffler().integers(2**62)) + self.global_rank)

    def training_step(self, batch: Batch, _: int) -> Tensor:
        inputs, rows = batch
        loss = self._loss(self.logits(self.net, inputs).float(), rows)
        self._training_losses.append(loss.detach())
        return loss

    @torch.no_grad()
    def on_train_batch_end(self, *_: object) -> None:
        share = max(1 / _AVERAGED_STEPS, 2 / (self.global_step + 1))
        for average, current in zip(self.average.parameters(), self.net.parameters(), strict=True):
            average.lerp_(current, share)

    def validation_step(self, batch: Batch, _: int) -> None:
        inputs, rows = batch
        self._validated.append((self.logits(self.average, inputs).float(), rows))

    def on_validation_epoch_end(self) -> None:
        logits, rows = (torch.cat(parts) for parts in zip(*self._validated, strict=True))
        loss, epoch = self._loss(logits, rows), -1 if self.trainer.sanity_checking else self.current_epoch
        # Every rank validates all rows, so none is padded or counted twice. Rank 0 decides for them.
        loss = loss.new_tensor(self.trainer.strategy.broadcast(loss.item()))
        if not loss.isfinite():
            raise PopnetError(f"The loss became {loss.item()} in epoch {epoch + 1}. Lower trainer.learning_rate.")
        if loss < self.best_loss - _LEAST_GAIN:
            self.best_loss.copy_(loss)
            self.best_epoch.fill_(epoch)
            self.best.load_state_dict(self.average.state_dict())
        self._validated.clear()
        self._validation = loss.item(), logits.double().cpu().numpy(), rows.cpu().numpy()

    def on_train_epoch_end(self) -> None:
        loss, logits, rows = self._validation
        head_start, labels = self._goal.head_start[rows], self._goal.labels[rows]
        measures = {
            "train_loss": torch.stack(self._training_losses).mean().item(),
            "val_loss": loss,
            "val_accuracy": float(np.mean((head_start + logits > 0) == labels)),
            "val_spearman": spearman(head_start + logits, head_start + self._goal.residual[rows]),
        }
        self._training_losses.clear()
        trainer = self._settings.trainer
        is_last = (
            self.current_epoch - int(self.best_epoch) >= trainer.patience
            or self.current_epoch + 1 >= trainer.max_epochs
        )
        self.trainer.should_stop = is_last
        self._on_epoch(Epoch(self.current_epoch, measures, sigmoid(head_start + logits), labels, is_last))


class BranchStage(Stage):
    """The frame, thumbnail or headline branch, on its one input."""

    def logits(self, net: nn.Module, inputs: Mapping[str, Items]) -> Tensor:
        (items,) = inputs.values()
        return net(items).logit


class FusionStage(Stage):
    """The fusion, on the finished branches' outputs: for each, one vector of its logit and its embedding."""

    pace = 0.1  # its inputs were fitted to the training rows, so at full rate it overfits within an epoch

    def logits(self, net: nn.Module, inputs: Mapping[str, Items]) -> Tensor:
        outputs = [items.vectors[:, 0].float() for items in inputs.values()]
        return net(torch.stack([output[:, 0] for output in outputs], dim=1), [output[:, 1:] for output in outputs])


class JointStage(Stage):
    """The branches and the fusion together."""

    def logits(self, net: nn.Module, inputs: Mapping[str, Items]) -> Tensor:
        return net(inputs).logit
