"""Trains a network stage by stage. Every epoch leaves a checkpoint, and a finished stage is not trained again."""

import logging
import signal
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pytorch_lightning as lightning
import safetensors.torch
import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from scipy.optimize import minimize
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from popnet import launch
from popnet.console import note, progress
from popnet.encoders.encoder import has_gpu
from popnet.encoders.sequences import Rows, Sequences
from popnet.errors import PopnetError
from popnet.nets.branches import Branch, FrameEncoder
from popnet.nets.export import export_network
from popnet.nets.feeding import gather
from popnet.nets.network import Network, build_network
from popnet.settings import Settings, TrainerSettings
from popnet.terms.neural import Neural
from popnet.training.batches import Batches, fits_on_gpu
from popnet.training.modules import BranchStage, Epoch, FusionStage, JointStage, Labels, Stage

T = TypeVar("T")
_STANDARDISING_VIDEOS = 1000
_LEAST_SHARE = 0.05  # keeps a gradient, and so a heatmap, for an input that did not help

for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.ERROR)


def choose_device(settings: TrainerSettings) -> tuple[str, str]:
    """Lightning's accelerator and precision."""
    if launch.ranks() > 1 and not settings.distributed:
        raise PopnetError(
            f"The launcher started {launch.ranks()} processes. Add trainer=ddp to train with all of them."
        )
    if settings.accelerator == "gpu" and not has_gpu():
        raise PopnetError("trainer=gpu needs a CUDA GPU, and PyTorch finds none. Use trainer=cpu.")
    if settings.accelerator == "cpu" or not has_gpu():
        return "cpu", settings.precision.replace("auto", "32-true")
    mixed = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "cuda", settings.precision.replace("auto", mixed)


@contextmanager
def _plain_interruptions() -> Iterator[None]:
    """Lightning turns Ctrl-C into a silent exit, after which it is ignored, and SIGTERM into success."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        note("popnet: stopped. Repeat the command to go on.")
        sys.exit(128 + signal.SIGTERM)
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None


@dataclass(frozen=True)
class Stages:
    """One fit of the network. `folder` holds its checkpoints; a fit without a `board` is silent."""

    inputs: Mapping[str, Sequences]
    goal: Labels
    train: Rows
    val: Rows
    settings: Settings
    folder: Path
    board: SummaryWriter | None
    distributed: bool = False  # every rank takes part

    def fit(self) -> Neural:
        self.folder.mkdir(parents=True, exist_ok=True)
        widths = {name: sequences.width for name, sequences in self.inputs.items()}
        with torch.random.fork_rng(range(torch.cuda.device_count()) if has_gpu() else []):
            torch.manual_seed(self.settings.seed)
            network = build_network(widths, self.settings)
            for name, branch in network.branches.items():
                self._standardise(name, cast(Branch, branch))
            if self.settings.fusion.joint:
                self._run("joint", JointStage, network, self.inputs, self.train, self.val)
            else:
                for name, branch in network.branches.items():
                    train, val = (self._having(name, rows) for rows in (self.train, self.val))
                    if len(train):
                        self._run(
                            name, BranchStage, branch, {name: self.inputs[name]}, train, val if len(val) else train
                        )
                if len(self.inputs) > 1:
                    self._fit_fusion(network)
        return Neural(*export_network(network, widths))

    def _having(self, name: str, rows: Rows) -> Rows:
        return rows[self.inputs[name].lengths[rows] > 0]

    def _standardise(self, name: str, branch: Branch) -> None:
        rows = self._having(name, self.train)
        if not len(rows):  # a small fold may lack a rare input, and must then ignore it
            for parameter in branch.head.parameters():
                nn.init.zeros_(parameter)
        elif isinstance(branch.encoder, FrameEncoder):
            items, present = self.inputs[name].take(rows[:: 1 + len(rows) // _STANDARDISING_VIDEOS])
            branch.encoder.standardise_to(torch.from_numpy(items[present]).float())

    def _fit_fusion(self, network: Network) -> None:
        outputs = {name: self._outputs(name, branch) for name, branch in network.branches.items()}
        logits = np.column_stack([output.tables[0][self.val, 0] for output in outputs.values()]).astype(float)
        head_start, signs = self.goal.head_start[self.val], np.where(self.goal.labels[self.val], 1, -1)

        def loss(shares: np.ndarray) -> float:
            fused = logits @ shares
            misses = self.settings.model.outcome_weight * (fused - self.goal.residual[self.val]) ** 2 / 2
            return (np.logaddexp(0, -signs * (head_start + fused)) + misses).sum() + ((shares - 0.7) ** 2).sum()

        shares = minimize(loss, np.ones(len(outputs)), bounds=[(_LEAST_SHARE, 2)] * len(outputs)).x
        network.fusion.shares = torch.tensor(shares, dtype=torch.float32)
        self._run("fusion", FusionStage, network.fusion, outputs, self.train, self.val)

    @torch.no_grad()
    def _outputs(self, name: str, branch: nn.Module) -> Sequences:
        """Each video's logit and embedding, as a sequence of one vector."""
        sequences, device = self.inputs[name], choose_device(self.settings.trainer)[0]
        rows, vectors = np.arange(len(sequences.lengths)), []
        branch.eval().to(device)
        for batch in np.array_split(rows, 1 + len(rows) // self.settings.trainer.batch_size):
            output = branch(gather({name: sequences}, batch, device)[name])
            vectors.append(torch.cat([output.logit.unsqueeze(1), output.embedding], dim=1).half().cpu().numpy())
        branch.cpu()
        return Sequences(
            [np.concatenate(vectors)], np.zeros_like(rows), rows[:, None].astype(np.int32), np.ones_like(rows)
        )

    def _run(
        self, name: str, kind: type[Stage], net: nn.Module, inputs: Mapping[str, Sequences], train: Rows, val: Rows
    ) -> None:
        finished = self.folder / f"{name}.safetensors"
        if not self._agreed(finished.exists()):
            self._train(name, kind, net, inputs, train, val)
        elif self.board:
            note(f"{name}: already trained.")
        net.cpu().load_state_dict(
            safetensors.torch.load(self._agreed(finished.read_bytes() if launch.rank() == 0 else b""))
        )

    def _agreed(self, value: T) -> T:
        """Rank 0's value, since a shared disk may show its files late to the others."""
        return launch.gathered(value)[0] if self.distributed else value

    def _placement(self, accelerator: str) -> dict[str, Any]:
        if self.distributed:
            devices = launch.ranks() // launch.machines()
            return {
                "strategy": "ddp",
                "devices": devices,
                "num_nodes": launch.machines(),
                "plugins": [launch.cluster()],
                "use_distributed_sampler": False,
            }
        # Named, or Lightning would take a launcher's variables as an order to distribute.
        return {
            "devices": [torch.cuda.current_device()] if accelerator == "cuda" else 1,
            "plugins": [LightningEnvironment()],
        }

    def _train(
        self, name: str, kind: type[Stage], net: nn.Module, inputs: Mapping[str, Sequences], train: Rows, val: Rows
    ) -> None:
        checkpoint, draft = self.folder / f"{name}.ckpt", self.folder / f"{name}.partial"
        settings = self.settings.trainer

        def on_epoch(epoch: Epoch) -> None:
            if self.board:
                for measure, value in epoch.measures.items():
                    self.board.add_scalar(f"{name}/{measure}", value, epoch.number)
                self.board.add_pr_curve(f"{name}/val_precision_recall", epoch.labels, epoch.probabilities, epoch.number)
                self.board.flush()
            bar.set_postfix(val_loss=f"{epoch.measures['val_loss']:.4f}", refresh=False)
            bar.update(epoch.number + 1 - bar.n)
            if not epoch.is_last:
                trainer.save_checkpoint(draft)
            elif launch.rank() == 0:
                draft.write_bytes(
                    safetensors.torch.save({key: value.cpu() for key, value in stage.best.state_dict().items()})
                )
            if launch.rank() == 0:
                draft.replace(checkpoint.with_suffix(".safetensors") if epoch.is_last else checkpoint)

        stage = kind(net.train(), self.goal, self.settings, self.settings.seed + zlib.crc32(name.encode()), on_epoch)
        accelerator, precision = choose_device(settings)
        share = (launch.rank(), launch.ranks()) if self.distributed else (0, 1)
        resident = "cuda" if accelerator == "cuda" and fits_on_gpu(inputs, len(train) + len(val)) else None
        title = name if self.board else f"{self.folder.name}, {name}"
        with (
            _plain_interruptions(),
            warnings.catch_warnings(action="ignore"),
            progress(title, settings.max_epochs, "epoch") as bar,
        ):
            trainer = lightning.Trainer(
                accelerator=accelerator,
                **self._placement(accelerator),
                precision=precision,  # type: ignore[arg-type]
                max_epochs=settings.max_epochs,
                # The fusion must beat its starting point, the plain sum of the branches.
                num_sanity_val_steps=-1 if kind is FusionStage else 0,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                default_root_dir=self.folder,
            )
            trainer.fit(
                stage,
                Batches(inputs, train, settings.batch_size, stage.shuffler, share=share, resident_on=resident),
                Batches(inputs, val, settings.batch_size, resident_on=resident),
                ckpt_path=checkpoint if self._agreed(checkpoint.exists()) else None,
                weights_only=True,
            )
            bar.leave = False
        checkpoint.unlink(missing_ok=True)
        if self.board:
            note(f"{name}: best val loss {float(stage.best_loss):.4f}, after {int(stage.best_epoch) + 1} epochs.")
