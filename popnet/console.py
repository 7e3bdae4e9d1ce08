"""Notes and progress. Both go to standard error, which leaves standard output to results."""

import sys
import threading

from tqdm import tqdm

from popnet.launch import rank


class _Bar(tqdm):
    """tqdm's own lock is one between processes, for which Python starts a further process."""


_Bar.set_lock(threading.RLock())


def note(message: str) -> None:
    if rank() == 0:
        _Bar.write(message, file=sys.stderr)


def progress(description: str, total: int, unit: str) -> tqdm:
    """A bar that stays hidden for quick work, and is sparing when it writes to a log."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return _Bar(
        desc=description, total=total, unit=unit, file=sys.stderr, delay=1, mininterval=interval, disable=rank() > 0
    )
