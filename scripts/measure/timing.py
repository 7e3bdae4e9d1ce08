"""Time and peak memory of a whole process and its children."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

POPNET = (sys.executable, "-m", "popnet")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def megabytes(process: psutil.Process) -> float:
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6


def measure(*command: object) -> Cost:
    """Runs with an empty feature cache."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=log, env=os.environ | {"POPNET_CACHE": cache}
        )
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, megabytes(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.1)
                break
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{command} failed: {log.read().decode()[-2000:]}")
    return Cost(seconds, peak)


def side_by_side(commands: dict[str, tuple[object, ...]], rounds: int) -> dict[str, Cost]:
    """The median of each. They take turns, so that a noisy minute is shared among them."""
    costs = [{name: measure(*command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: sorted((each[name] for each in costs), key=lambda cost: cost.seconds)[rounds // 2] for name in commands
    }
