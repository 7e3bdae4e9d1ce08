"""Bounded queues of work, so that overload is refused at once and typing never waits behind a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anyio import CapacityLimiter, to_thread

from popnet.web.refusal import Refusal


class WorkQueue:
    """Only the event loop calls it, so its count needs no lock."""

    def __init__(self, threads: CapacityLimiter, places: int) -> None:
        self.threads, self._free = threads, places

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._free:
            raise Refusal(503, "The server is busy. Try again in a moment.")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

    async def run[T](self, work: Callable[..., T], *arguments: object) -> T:
        with self.place():
            return await to_thread.run_sync(work, *arguments, limiter=self.threads)
