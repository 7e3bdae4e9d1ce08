"""Where popnet keeps what it can make again."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from popnet.errors import PopnetError


def cache_folder() -> Path:
    return Path(os.environ.get("POPNET_CACHE") or platformdirs.user_cache_path("popnet") / "features").expanduser()


def models_folder() -> Path:
    return Path(os.environ.get("POPNET_MODELS") or platformdirs.user_cache_path("popnet") / "models").expanduser()


def prepared(name: str, make: Callable[[Path], None]) -> Path:
    """A folder of prepared weights. `make` fills it once, and nobody sees it half made."""
    name = re.sub(r"[^\w.-]", "-", name)
    folder = models_folder() / name
    if folder.exists():
        return folder
    from filelock import FileLock

    draft = folder.with_name(f"{name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{name}.lock")):
        if not folder.exists():
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def require_space(folder: Path, needed: int, remedy: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise PopnetError(f"{folder} has {free / 1e6:,.0f} MB free, and {needed / 1e6:,.0f} MB are needed. {remedy}")
