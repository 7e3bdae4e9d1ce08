"""This process's place among those that torchrun or srun started. Alone, it is rank 0 of 1."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any


def _launcher() -> str | None:
    if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
        return "torchrun"
    # Only srun sets this. A batch script has SLURM_NTASKS too, but is one process.
    return "srun" if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 else None


def is_launched() -> bool:
    """Also where the launcher started one process."""
    return "TORCHELASTIC_RUN_ID" in os.environ or "SLURM_STEP_NUM_TASKS" in os.environ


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


@cache
def _quota(control_group: Path = Path("/sys/fs/cgroup")) -> float:
    """How many cores' time a container allows, by either version of control groups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such file, or "max"
            allowed, period = map(int, " ".join((control_group / name).read_text() for name in names).split())
            if allowed > 0:
                return allowed / period
    return math.inf


def own_cores() -> int:
    """The cores that this process may use, shared fairly with the other ranks on its machine."""
    total = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else total
    allowed, neighbours = math.ceil(min(allowed, _quota())), ranks() // machines()
    return max(1, min(allowed, total // neighbours) if _launcher() == "srun" else allowed // neighbours)


def meeting_place() -> tuple[str, int]:
    """Rank 0's address and port."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # srun sets neither
        from lightning_fabric.plugins.environments import SLURMEnvironment

        nodes = os.environ.get("SLURM_STEP_NODELIST", "127.0.0.1")
        os.environ.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
        os.environ.setdefault("MASTER_PORT", str(15_000 + int(os.environ.get("SLURM_JOB_ID", 0)) % 10_000))
    return os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])


@cache
def _group() -> Any:
    """Ranks meet on the CPU, and may wait for each other as long as an extraction takes."""
    import atexit

    import torch
    from torch import distributed

    meeting_place()
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, rank=rank(), world_size=ranks())
    atexit.register(lambda: distributed.destroy_process_group() if distributed.is_initialized() else None)
    return distributed.new_group(backend="gloo", timeout=timedelta(days=30))


def gathered[Found](value: Found) -> list[Found]:
    """Every rank's value, once all have got here."""
    if ranks() == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * ranks()
    distributed.all_gather_object(values, value, _group())
    return values


def shared[Key, Given, Found](
    items: Mapping[Key, Given], work: Callable[[dict[Key, Given]], Mapping[Key, Found]]
) -> dict[Key, Found]:
    """Each rank does `work` on its share of the items, and all get the whole result."""
    own = dict(list(items.items())[rank() :: ranks()])
    return {key: found for part in gathered(work(own)) for key, found in part.items()}
