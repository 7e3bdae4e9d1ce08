"""The errors that a user can put right."""

import importlib
from typing import Any


class PopnetError(Exception):
    """Bad input or settings. The message names the cause and the remedy."""


class MediaError(PopnetError):
    """One video or picture cannot be read. Other files are unaffected."""


def import_extra(module: str, extra: str) -> Any:
    """A module that only one of popnet's extras installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise PopnetError(f'This needs {error.name}. In popnet\'s folder, run pip install ".[{extra}]".') from error
