"""The Lightning modules: one stage trains a branch, the last trains the fusion."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytorch_lightning as lightning
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import ReduceLROnPlateau

from popnet.devices import seed_device
from popnet.errors import PopnetError
from popnet.evaluation.metrics import spearman
from popnet.nets.branches import Items
from popnet.nets.noise import sharing
from popnet.settings import Settings, instantiate
from popnet.training.datamodule import Batch

_OUTLIER_LOGITS = 2.0  # beyond this the outcome's loss is linear, so one viral video does not steer a step


class Stage(lightning.LightningModule):
    """Trains `net`, which reads a batch's inputs and gives a `logit`.

    It logs NAME/train_loss, NAME/val_loss and others, and a plain `val_loss` for callbacks to monitor.
    """

    lr_scale = 1.0
    must_beat_its_start = False

    def __init__(self, net: nn.Module, settings: Settings, *, name: str = "joint", seed: int = 0) -> None:
        super().__init__()
        self.net, self.settings, self.name, self.seed = net, settings, name, seed
        self._training_losses: list[Tensor] = []
        self._validated: list[Tensor] = []  # each [3, batch]: logits, head starts and residuals

    def forward(self, inputs: Mapping[str, Items]) -> Tensor:
        """The logits [batch]."""
        return self.net(inputs).logit

    def losses(self, logits: Tensor, head_start: Tensor, residual: Tensor) -> Tensor:
        """[batch]: of the label and, with its weight, of the continuous outcome."""
        labels = (head_start + residual > 0).float()
        label = functional.binary_cross_entropy_with_logits(head_start + logits, labels, reduction="none")
        outcome = functional.huber_loss(logits, residual, reduction="none", delta=_OUTLIER_LOGITS)
        return label + self.settings.model.outcome_weight * outcome

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        """Each with its factor of the learning rate."""
        return [(self.net, self.lr_scale)]

    def configure_optimizers(self) -> Any:
        entry, groups = dict(self.settings.optimizer), self.parameter_groups()
        if self.trainer.gradient_clip_val and self.trainer.precision != "32-true":
            entry.pop("fused", None)  # Lightning cannot clip for an optimiser that unscales by itself
        weights = [{"params": [each for each in part.parameters() if each.requires_grad]} for part, _ in groups]
        optimizer = instantiate("optimizer", entry, params=weights)
        for group, (_, factor) in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] *= factor
        if not (entry := dict(self.settings.scheduler)):
            return optimizer
        schedule = {"interval": entry.pop("interval", "epoch"), "monitor": "val_loss", "strict": False}
        return [optimizer], [schedule | {"scheduler": instantiate("scheduler", entry, optimizer=optimizer)}]

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Lightning would step a plateau after the epoch's checkpoint, which a resumed run would then miss."""
        if not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()

    def on_train_epoch_start(self) -> None:
        # Dropout depends on the epoch alone, so a resumed run draws what an uninterrupted one would.
        seed_device(self.device, int(np.random.default_rng([self.seed, self.current_epoch]).integers(2**62)))

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch if device.type == "cpu" else super().transfer_batch_to_device(batch, device, dataloader_idx)

    def training_step(self, batch: Batch, _: int) -> Tensor:
        with sharing(batch.shard):
            logits = self(batch.inputs).float()
        loss = (self.losses(logits, batch.head_start, batch.residual) * batch.weights).sum()
        self._training_losses.append(loss.detach())
        interval = max(1, self.trainer.log_every_n_steps)  # type: ignore[attr-defined]
        if (self.global_step + 1) % interval == 0:  # at every step, `log` would slow a small net
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            self.log_dict({f"{self.name}/step_loss": loss, f"{self.name}/learning_rate": rate}, sync_dist=True)
        return loss

    def on_train_epoch_end(self) -> None:
        if self._training_losses:
            self.log(f"{self.name}/train_loss", torch.stack(self._training_losses).mean(), sync_dist=True)
        self._training_losses.clear()

    def validation_step(self, batch: Batch, _: int) -> None:
        self._validated.append(torch.stack([self(batch.inputs).float(), batch.head_start, batch.residual]))

    def validation_loss(self) -> float:
        """Of the validation that is just ending. Every rank has seen all its rows, and rank 0 decides for them."""
        loss = self.trainer.strategy.broadcast(self.losses(*torch.cat(self._validated, dim=1)).mean().item())
        if not np.isfinite(loss):
            raise PopnetError(f"The loss became {loss} in epoch {self.current_epoch + 1}. Lower trainer.learning_rate.")
        return loss

    def on_validation_epoch_end(self) -> None:
        loss, (logits, head_start, residual) = self.validation_loss(), torch.cat(self._validated, dim=1).double().cpu()
        self._validated.clear()
        if self.trainer.sanity_checking:
            return
        guesses, outcomes = head_start + logits, head_start + residual
        measures = {
            "val_loss": loss,
            "val_accuracy": ((guesses > 0) == (outcomes > 0)).double().mean().item(),
            "val_spearman": spearman(guesses.numpy(), outcomes.numpy()),
        }
        self.log("val_loss", loss, logger=False)
        self.log_dict({f"{self.name}/{key}": value for key, value in measures.items()})
        if isinstance(self.logger, TensorBoardLogger):
            curve = f"{self.name}/val_precision_recall"
            self.logger.experiment.add_pr_curve(curve, outcomes > 0, guesses.sigmoid(), self.global_step)
        for config in self.trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, ReduceLROnPlateau):
                config.scheduler.step(loss)


class BranchStage(Stage):
    """One branch, on its one input."""

    def forward(self, inputs: Mapping[str, Items]) -> Tensor:
        (items,) = inputs.values()
        return self.net(items).logit


class TuningStage(BranchStage):
    """A `TunedBranch` whose branch is trained already, so that a random one's gradients do not spoil the encoder."""

    lr_scale = 0.1
    must_beat_its_start = True

    def parameter_groups(self) -> list[tuple[nn.Module, float]]:
        pretrained, branch = map(self.net.get_submodule, ("pretrained", "branch"))
        return [(pretrained, self.settings.finetune.lr_scale), (branch, self.lr_scale)]


class FusionStage(Stage):
    """The fusion, on the finished branches' outputs: for each, one vector of its logit and its embedding."""

    lr_scale = 0.1  # its inputs were fitted to the training rows, so at full rate it overfits within an epoch
    must_beat_its_start = True  # the plain sum of the branches

    def forward(self, inputs: Mapping[str, Items]) -> Tensor:
        outputs = [items.vectors[:, 0].float() for items in inputs.values()]
        return self.net(torch.stack([output[:, 0] for output in outputs], dim=1), [output[:, 1:] for output in outputs])
