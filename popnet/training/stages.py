"""Trains a network stage by stage. Epochs leave checkpoints, and a finished stage is not trained again."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import safetensors.torch
import torch
from pytorch_lightning.loggers import Logger
from scipy.optimize import minimize
from torch import nn

from popnet import launch
from popnet.console import note, progress
from popnet.devices import enough_memory, seed_device
from popnet.encoders.sequences import Rows, Sequences
from popnet.inputs.protocol import Input
from popnet.inputs.videos import Videos
from popnet.nets.branches import Branch, TunedBranch
from popnet.nets.feeding import gather, standardise
from popnet.nets.network import Network
from popnet.settings import Settings, updated
from popnet.training.callbacks import KeepBest, Progress
from popnet.training.datamodule import Labels, VideoDataModule
from popnet.training.modules import BranchStage, FusionStage, Stage, TuningStage
from popnet.training.trainer import CHECKPOINT, build_trainer, choose_device, plain_interruptions

_LEAST_SHARE = 0.05  # keeps a gradient, and so a heatmap, for an input that did not help


@dataclass(frozen=True)
class Stages:
    """`folder` holds the checkpoints. The stages of a `fold` log nothing, and run on this rank alone."""

    labels: Labels
    train: Rows
    val: Rows
    settings: Settings
    folder: Path
    logger: Logger | None
    fold: str | None = None

    def for_fold(self, name: str, train: Rows, val: Rows) -> "Stages":
        return replace(self, train=train, val=val, folder=self.folder / name, logger=None, fold=name)

    @property
    def _is_distributed(self) -> bool:
        return self.settings.trainer.distributed and self.fold is None

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """The caller's random numbers are put back afterwards."""
        device = torch.device(choose_device(self.settings.trainer)[0])
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            seed_device(device, self.settings.seed)
            with enough_memory("Lower trainer.batch_size or finetune.batch_size, or use trainer=cpu."):
                yield

    def fit_network(self, new_network: Callable[[], Network], inputs: Mapping[str, Sequences]) -> Network:
        with self._seeded():
            network = new_network()
            branches = cast(dict[str, Branch], dict(network.branches.items()))
            for name, branch in branches.items():
                standardise(branch, inputs[name], self.train)
            if self.settings.fusion.joint:
                self._run("joint", Stage, network, inputs)
                return network
            for name, branch in branches.items():
                self._fit_branch(name, BranchStage, branch, inputs[name])
            if len(inputs) > 1:
                self._fit_fusion(network, inputs)
        return network

    def fine_tune(self, tuned: Input, videos: Videos) -> None:
        """Trains a branch on the frozen vectors, and then with the encoder's last blocks, which the input adopts."""
        finetune, frozen = self.settings.finetune, videos.inputs[tuned.name]
        changes = {"trainer.batch_size": finetune.batch_size, "trainer.max_epochs": finetune.max_epochs}
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._seeded():
            read, pretrained = tuned.tunable(videos.frame, self.folder)
            branch = tuned.branch(frozen.width)
            standardise(branch, frozen, self.train)
            self._fit_branch(f"{tuned.name}-frozen", BranchStage, branch, frozen)
            net, tuning = TunedBranch(pretrained=pretrained, branch=branch), updated(self.settings, changes)
            replace(self, settings=tuning)._fit_branch(f"{tuned.name}-tuned", TuningStage, net, read)
        tuned.adopt(pretrained)

    def _fit_branch(self, name: str, kind: type[Stage], net: nn.Module, sequences: Sequences) -> None:
        """On the rows that have its input."""
        train, val = (rows[sequences.lengths[rows] > 0] for rows in (self.train, self.val))
        if len(train):
            replace(self, train=train, val=val if len(val) else train)._run(name, kind, net, {name: sequences})

    def _fit_fusion(self, network: Network, inputs: Mapping[str, Sequences]) -> None:
        outputs = {name: self._outputs(branch, inputs[name]) for name, branch in network.branches.items()}
        logits = np.column_stack([output.tables[0][self.val, 0] for output in outputs.values()]).astype(float)
        head_start, residual = self.labels.head_start[self.val], self.labels.residual[self.val]
        signs = np.where(head_start + residual > 0, 1, -1)

        def loss(shares: np.ndarray) -> float:
            fused = logits @ shares
            misses = self.settings.model.outcome_weight * (fused - residual) ** 2 / 2
            return (np.logaddexp(0, -signs * (head_start + fused)) + misses).sum() + ((shares - 0.7) ** 2).sum()

        shares = minimize(loss, np.ones(len(outputs)), bounds=[(_LEAST_SHARE, 2)] * len(outputs)).x
        network.fusion.shares = torch.tensor(shares, dtype=torch.float32)
        self._run("fusion", FusionStage, network.fusion, outputs)

    @torch.no_grad()
    def _outputs(self, branch: nn.Module, sequences: Sequences) -> Sequences:
        """Each video's logit and embedding, as a sequence of one vector."""
        rows, vectors, device = np.arange(len(sequences.lengths)), [], choose_device(self.settings.trainer)[0]
        branch.eval().to(device)
        for batch in np.array_split(rows, min(len(rows), 1 + len(rows) // self.settings.trainer.batch_size)):
            output = branch(gather({"": sequences}, batch, device)[""])
            vectors.append(torch.cat([output.logit.unsqueeze(1), output.embedding], dim=1).half().cpu().numpy())
        branch.cpu()
        return Sequences(
            [np.concatenate(vectors)], np.zeros_like(rows), rows[:, None].astype(np.int32), np.ones_like(rows)
        )

    def _agreed[T](self, value: T) -> T:
        """Rank 0's value, since a shared disk may show its files late to the others."""
        return launch.gathered(value)[0] if self._is_distributed else value

    def _run(self, name: str, kind: type[Stage], net: nn.Module, inputs: Mapping[str, Sequences]) -> None:
        finished = self.folder / name / "best.safetensors"
        if not self._agreed(finished.exists()):
            seed = self.settings.seed + zlib.crc32(name.encode())
            self._train(kind(net.train(), self.settings, name=name, seed=seed), inputs, finished)
        elif self.fold is None:
            note(f"{name}: already trained.")
        weights = self._agreed(finished.read_bytes() if launch.rank() == 0 else b"")
        net.cpu().load_state_dict(safetensors.torch.load(weights))

    def _train(self, stage: Stage, inputs: Mapping[str, Sequences], finished: Path) -> None:
        settings, checkpoint, best = self.settings, finished.with_name(CHECKPOINT), KeepBest()
        data = VideoDataModule(
            inputs, self.labels, self.train, self.val, batch_size=settings.trainer.batch_size, seed=stage.seed
        )
        title = stage.name if self.fold is None else f"{self.fold}, {stage.name}"
        bar = progress(title, settings.trainer.max_epochs, "epoch")
        with plain_interruptions(), warnings.catch_warnings(action="ignore"), bar:
            trainer = build_trainer(
                settings,
                finished.parent,
                self.logger,
                [best, Progress(bar)],
                distributed=self._is_distributed,
                resumable=self.fold is None,  # only small tables have folds, which are soon trained again
                num_sanity_val_steps=-1 if stage.must_beat_its_start else 0,
            )
            resumed = checkpoint if self._agreed(checkpoint.exists()) else None
            trainer.fit(stage, datamodule=data, ckpt_path=resumed, weights_only=True)
            bar.leave = False
        if launch.rank() == 0:
            weights = best.weights or stage.net.cpu().state_dict()  # the last ones, where nothing was validated
            finished.parent.mkdir(parents=True, exist_ok=True)
            draft = finished.with_suffix(".partial")
            draft.write_bytes(safetensors.torch.save({name: each.contiguous() for name, each in weights.items()}))
            draft.replace(finished)
            checkpoint.unlink(missing_ok=True)
        if self.fold is None and best.weights:
            note(f"{stage.name}: best val loss {best.loss:.4f}, after {best.epoch + 1} epochs.")
