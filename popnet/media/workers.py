"""Single-threaded processes that read media, and are killed if a file hangs them.

They start as `python -m`, so the user's script is not imported again and needs no `__main__` guard.
They end when their input closes, so none outlives its parent.
"""

import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from popnet.errors import MediaError
from popnet.launch import own_cores

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


class _Worker:
    def __init__(self) -> None:
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self.stop = weakref.finalize(self, _stop, self._process)

    def alive(self) -> bool:
        return self._process.poll() is None

    def call[T](self, job: Callable[[], T], timeout: float) -> T:
        watchdog = threading.Timer(timeout, self._process.kill)
        watchdog.start()
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            result = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.stop()
            watchdog.join(0.05)
            if watchdog.is_alive():
                raise MediaError("the decoder crashed on it") from error
            raise MediaError(f"reading it took over {timeout:g} s (features.timeout)") from error
        finally:
            watchdog.cancel()
        if isinstance(result, Exception):
            raise result
        return result


_early: list[_Worker] = []


def start_early(count: int) -> None:
    """Starts workers for whichever pool first wants them, so that they load their libraries while this process does."""
    _early.extend(_Worker() for _ in range(min(count, own_cores())))


def _new_worker() -> _Worker:
    try:
        return _early.pop(0)
    except IndexError:
        return _Worker()


class Workers:
    """Up to `count` processes, started when first needed and kept for later calls. Safe to share among threads."""

    def __init__(self, count: int | None, timeout: float) -> None:
        self.count, self.timeout = count or own_cores(), timeout
        self._idle = queue.LifoQueue[_Worker | None]()
        for _ in range(self.count):
            self._idle.put(None)

    def grow(self, count: int) -> None:
        for _ in range(self.count, count):
            self._idle.put(None)
        self.count = max(self.count, count)

    def start(self) -> None:
        """Starts them all now, so that they load their libraries while the caller does other things."""
        for worker in [self._idle.get() for _ in range(self.count)]:
            self._idle.put(worker or _new_worker())

    def call[T](self, job: Callable[[], T], timeout: float | None = None) -> T:
        """`job` must be picklable: a `partial` of a module's function."""
        worker = self._idle.get()
        try:
            worker = worker if worker and worker.alive() else _new_worker()
            return worker.call(job, timeout or self.timeout)
        except KeyboardInterrupt:
            if worker:
                worker.stop()  # its answer would go to the next caller
            raise
        finally:
            self._idle.put(worker)

    def map[Item, T](
        self, jobs: Iterable[tuple[Item, Callable[[], T]]], timeout: float | None = None
    ) -> Iterator[tuple[Item, T | MediaError]]:
        """Results as they finish. Only a few wait at a time, so memory does not grow with the number of jobs."""

        def attempt(item: Item, job: Callable[[], T]) -> tuple[Item, T | MediaError]:
            try:
                return item, self.call(job, timeout)
            except MediaError as error:
                return item, error

        threads, running = ThreadPoolExecutor(self.count), set[Future[tuple[Item, T | MediaError]]]()
        try:
            for item, job in jobs:
                running.add(threads.submit(attempt, item, job))
                if len(running) >= 2 * self.count:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (future.result() for future in done)
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # whatever a library prints must not mix with the answers
        for library in ("onnxruntime", "popnet.media.video"):
            importlib.import_module(library)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            job = pickle.load(sys.stdin.buffer)
            try:
                result = job()
            except MediaError as error:
                result = error
            except Exception as error:  # a decoder's surprise concerns this file alone
                result = MediaError(f"it could not be read ({type(error).__name__}: {error})")
            try:
                pickle.dump(result, answers, pickle.HIGHEST_PROTOCOL)
                answers.flush()
            except BrokenPipeError:
                os._exit(0)


if __name__ == "__main__":
    _serve()
