"""Where popnet keeps what it can make again."""

import errno
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs

from popnet.errors import PopnetError


def cache_folder() -> Path:
    return Path(os.environ.get("POPNET_CACHE") or platformdirs.user_cache_path("popnet") / "features").expanduser()


def models_folder() -> Path:
    return Path(os.environ.get("POPNET_MODELS") or platformdirs.user_cache_path("popnet") / "models").expanduser()


def is_unwritable(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)


@contextmanager
def writable(folder: Path) -> Iterator[None]:
    """Makes one of popnet's own folders. If the block cannot write there, it says how to choose another."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        if not is_unwritable(error):
            raise
        raise PopnetError(
            f"popnet cannot write to {folder} ({error.strerror}). "
            "Set POPNET_CACHE and POPNET_MODELS to folders that you can write to."
        ) from error


def prepared(name: str, make: Callable[[Path], None]) -> Path:
    """A folder of prepared weights. `make` fills it once, and nobody sees it half made."""
    name = re.sub(r"[^\w.-]", "-", name)
    folder = models_folder() / name
    if folder.exists():
        return folder
    from filelock import FileLock

    draft = folder.with_name(f"{name}.partial")
    with ExitStack() as stack:
        with writable(folder.parent):
            stack.enter_context(FileLock(folder.with_name(f"{name}.lock")))
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def require_space(folder: Path, needed: int, remedy: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        sizes = f"{math.floor(free / 1e5) / 10:,.1f} MB free, and {math.ceil(needed / 1e5) / 10:,.1f} MB are needed"
        raise PopnetError(f"{folder} has {sizes}. {remedy}")
