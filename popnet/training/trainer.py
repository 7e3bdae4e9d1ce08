"""Lightning's Trainer, as the settings and the launcher ask for it."""

import inspect
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.plugins.environments import LightningEnvironment
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from popnet import launch
from popnet.console import note
from popnet.devices import gpu, has_driver, require_gpu
from popnet.errors import PopnetError
from popnet.settings import Settings, TrainerSettings, instantiate

CHECKPOINT = "last.ckpt"
_SET_ELSEWHERE = {
    "callbacks": "the group callbacks",
    "logger": "the group logger",
    "devices": "CUDA_VISIBLE_DEVICES, or a launcher with trainer=ddp",
    "num_nodes": "a launcher with trainer=ddp",
}

for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.ERROR)
if not has_driver():  # Lightning sets this on import, and each optimiser step would then look for the missing library
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)


def choose_device(settings: TrainerSettings) -> tuple[str, str]:
    """PyTorch's device and Lightning's precision."""
    if launch.ranks() > 1 and not settings.distributed:
        raise PopnetError(
            f"The launcher started {launch.ranks()} processes. Add trainer=ddp to train with all of them."
        )
    if settings.distributed and not launch.is_launched():
        raise PopnetError(
            "trainer=ddp needs a launcher to start a process for each device, "
            "as in torchrun --nproc-per-node=N -m popnet train ..., or srun."
        )
    if settings.accelerator == "gpu":
        require_gpu()
    if (device := gpu(settings.accelerator)) is None:
        return "cpu", settings.precision.replace("auto", "32-true")
    mixed = "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return device, settings.precision.replace("auto", mixed)


def _callbacks(settings: Settings) -> list[Callback]:
    return [instantiate(f"callback {name}", entry) for name, entry in settings.callbacks.items() if entry]


def check_trainer(settings: Settings) -> None:
    """Finds mistakes in the settings before any slow step."""
    for name in settings.trainer.arguments:
        if name in _SET_ELSEWHERE:
            raise PopnetError(f"trainer.{name} cannot be set. Use {_SET_ELSEWHERE[name]}.")
        if name not in inspect.signature(Trainer.__init__).parameters:
            raise PopnetError(f"The setting trainer.{name} is neither popnet's nor an argument of Lightning's Trainer.")
    if "strategy" in settings.trainer.arguments and not settings.trainer.distributed:
        raise PopnetError("trainer.strategy needs a launcher, and trainer=ddp.")
    if len(set(launch.gathered(choose_device(settings.trainer)[0] == "cpu"))) > 1:
        raise PopnetError("Some ranks have no GPU that works. Free their cards, or add trainer.accelerator=cpu.")
    _callbacks(settings)
    optimizer = instantiate("optimizer", settings.optimizer, params=[torch.zeros(1, requires_grad=True)])
    if entry := {key: value for key, value in settings.scheduler.items() if key != "interval"}:
        instantiate("scheduler", entry, optimizer=optimizer)


class _Alone(LightningEnvironment):
    def teardown(self) -> None:
        """Lightning would delete WORLD_SIZE, which belongs to the launcher."""


class _OwnDevice(_Alone):
    """Each rank as a node with one device. Lightning would otherwise ask every rank to see all of its machine's
    devices, which under srun --gpus-per-task=1 none does."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        return launch.meeting_place()[0]

    @property
    def main_port(self) -> int:
        return launch.meeting_place()[1]

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return launch.rank()


class _ResumingCheckpoint(ModelCheckpoint):
    """Lightning tells callbacks' states apart by their class, so this one leaves room for a user's own."""


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning drafts in the system's temporary folder, from where a move is a copy that a kill can cut off."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        draft = Path(path).with_suffix(".partial")
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            torch.save(checkpoint, file)
        draft.replace(path)


def build_trainer(
    settings: Settings,
    folder: Path,
    logger: Logger | None,
    first: list[Callback],
    *,
    distributed: bool,
    resumable: bool,
    **defaults: Any,
) -> Trainer:
    """`folder` takes the checkpoint. The `first` callbacks precede the settings'."""
    device, precision = choose_device(settings.trainer)
    arguments: dict[str, Any] = {
        "accelerator": torch.device(device).type,
        "devices": 1 if device == "cpu" else [torch.device(device).index],
        "precision": precision,
        "max_epochs": settings.trainer.max_epochs,
        "log_every_n_steps": 10,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "default_root_dir": folder,
        # Always named, or Lightning would take a launcher's variables as an order to distribute.
        "plugins": [_OwnDevice() if distributed else _Alone(), _WholeCheckpoints()],
    }
    arguments |= defaults | settings.trainer.arguments
    if distributed:
        arguments = {"strategy": "ddp"} | arguments | {"num_nodes": launch.ranks(), "use_distributed_sampler": False}
    else:
        arguments.pop("strategy", None)  # a fold is trained by rank 0 alone
    callbacks = [*first, *_callbacks(settings)]
    if arguments.get("enable_checkpointing", True):
        when: dict[str, Any] = {"save_on_train_epoch_end": True, "every_n_epochs": int(resumable)}
        callbacks.append(_ResumingCheckpoint(folder, Path(CHECKPOINT).stem, enable_version_counter=False, **when))
    try:
        return Trainer(logger=logger or DummyLogger(), callbacks=callbacks, **arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise PopnetError(f"Lightning refuses the trainer's settings: {error}") from error


@contextmanager
def plain_interruptions() -> Iterator[None]:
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
    except MisconfigurationException as error:
        raise PopnetError(f"Lightning refuses the settings: {error}") from error
