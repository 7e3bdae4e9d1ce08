"""Sharing the cores among threads: popnet's own, PyTorch's and those of BLAS."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from popnet.launch import own_cores

_COUNTING = threading.Lock()
_limit, _limiters = ExitStack(), 0  # the limit is the process's, so the last thread to leave lifts it
_own = threading.local()


@contextmanager
def torch_threads() -> Iterator[None]:
    """PyTorch starts a thread for each of the machine's cores, whatever its quota."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(min(before, own_cores()))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401 (only libraries that are loaded are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small matrices. NumPy and SciPy each have a pool of threads, which wait on each other's cores."""
    global _limiters
    with _COUNTING:
        if not _limiters:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _limiters += 1
    try:
        yield
    finally:
        with _COUNTING:
            _limiters -= 1
            if not _limiters:
                _limit.close()


@contextmanager
def meanwhile(*loads: Callable[[], object]) -> Iterator[None]:
    """Runs them in a thread, while the block waits for something else, such as a decoder."""
    with ThreadPoolExecutor(1) as thread:
        running = [thread.submit(load) for load in loads]
        yield
    for load in running:
        load.result()


def in_threads[Item, Found](work: Callable[[Item], Found], items: Iterable[Item]) -> list[Found]:
    """In order, a thread to a core. It pays for work on arrays, which lets go of Python's lock."""
    items = list(items)
    if len(items) < 2 or hasattr(_own, "has_a_core"):
        return list(map(work, items))
    with (
        one_blas_thread(),
        ThreadPoolExecutor(own_cores(), initializer=setattr, initargs=(_own, "has_a_core", True)) as threads,
    ):
        return list(threads.map(work, items))
