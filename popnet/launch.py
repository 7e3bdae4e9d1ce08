"""This process's place among those that torchrun or srun started. Alone, it is rank 0 of 1."""

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from popnet.errors import PopnetError

Key = TypeVar("Key")
Given = TypeVar("Given")
Found = TypeVar("Found")


def _launcher() -> str | None:
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        return "torchrun"
    # Only srun sets this. A batch script has SLURM_NTASKS too, but is one process.
    return "srun" if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 else None


def _variable(under_torchrun: str, under_srun: str, alone: int) -> int:
    launcher = _launcher()
    return int(os.environ[under_torchrun if launcher == "torchrun" else under_srun]) if launcher else alone


def rank() -> int:
    return _variable("RANK", "SLURM_PROCID", 0)


def local_rank() -> int:
    return _variable("LOCAL_RANK", "SLURM_LOCALID", 0)


def ranks() -> int:
    return _variable("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", 1)


def machines() -> int:
    return _variable("GROUP_WORLD_SIZE", "SLURM_STEP_NUM_NODES", 1)


def own_cores() -> int:
    """The cores that this process may use, shared fairly with the other ranks on its machine."""
    total = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else total
    neighbours = ranks() // machines()
    return max(1, min(allowed, total // neighbours) if _launcher() == "srun" else allowed // neighbours)


def cluster() -> Any:
    """Lightning's view of the launcher."""
    from lightning_fabric.plugins import environments

    if _launcher() == "srun":
        if "SLURM_NTASKS_PER_NODE" not in os.environ:
            raise PopnetError("Lightning needs srun --ntasks-per-node=N, in place of --ntasks.")
        return environments.SLURMEnvironment(auto_requeue=False)
    return environments.TorchElasticEnvironment() if _launcher() else environments.LightningEnvironment()


@cache
def _group() -> Any:
    """Ranks meet on the CPU, and may wait for each other as long as an extraction takes."""
    import atexit

    import torch
    from torch import distributed

    if _launcher() == "srun":
        os.environ.update(MASTER_ADDR=cluster().main_address, MASTER_PORT=str(cluster().main_port))
    if torch.cuda.is_available():
        torch.cuda.set_device(local_rank() % torch.cuda.device_count())
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, rank=rank(), world_size=ranks())
    atexit.register(lambda: distributed.destroy_process_group() if distributed.is_initialized() else None)
    return distributed.new_group(backend="gloo", timeout=timedelta(days=30))


def gathered(value: Found) -> list[Found]:
    """Every rank's value, once all have got here."""
    if ranks() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * ranks()
    distributed.all_gather_object(values, value, _group())
    return values


def shared(items: Mapping[Key, Given], work: Callable[[dict[Key, Given]], Mapping[Key, Found]]) -> dict[Key, Found]:
    """Each rank does `work` on its share of the items, and all get the whole result."""
    own = dict(list(items.items())[rank() :: ranks()])
    return {key: found for part in gathered(work(own)) for key, found in part.items()}
