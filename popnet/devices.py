"""The GPU that this process computes on, if it has one that works."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from popnet.console import note
from popnet.errors import PopnetError
from popnet.launch import local_rank

if TYPE_CHECKING:
    import torch

_DRAWING = threading.RLock()


def has_driver() -> bool:
    """Spares machines without one the import of torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@cache
def _probe() -> tuple[str | None, str | None]:
    """The device, or else what is wrong with it. PyTorch also lists a card that is full, or that it has no code for."""
    if not has_driver():
        return None, None
    import torch

    if not torch.cuda.is_available():
        return None, None
    # Under srun --gpus-per-task=1 every task sees one card, which is its own.
    device = f"cuda:{local_rank() % torch.cuda.device_count()}"
    try:
        torch.cuda.set_device(device)
        pixels = torch.ones(1, 1, 8, 8, device=device)
        torch.nn.functional.conv2d(pixels, pixels).add(1).item()
    except RuntimeError as error:
        problem = str(error).partition("\n")[0].rstrip(".")
        note(f"The GPU cannot be used ({problem}).")
        return None, problem
    return device, None


def gpu(accelerator: str = "auto") -> str | None:
    """This rank's own card, as "cuda:0". None where there is none, or `trainer=cpu` declines it."""
    return None if accelerator == "cpu" else _probe()[0]


def require_gpu() -> None:
    device, problem = _probe()
    if device is None:
        raise PopnetError(f"trainer=gpu needs a CUDA GPU, and {problem or 'PyTorch finds none'}. Use trainer=cpu.")


@contextmanager
def enough_memory(remedy: str) -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise PopnetError(f"The GPU ran out of memory. {remedy}") from error


@contextmanager
def own_random_numbers() -> Iterator[None]:
    """For building a module: its draws are the same each time, and move neither the caller's nor another thread's."""
    import torch

    with _DRAWING, torch.random.fork_rng([]):
        seed_device(torch.device("cpu"), 0)
        yield


def seed_device(device: "torch.device", seed: int) -> None:
    """On a CPU, `torch.manual_seed` is slow: it queues a seed, with a stack trace, for each kind of accelerator."""
    import torch

    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)
