"""The errors that a user can put right."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class PopnetError(Exception):
    """Bad input or settings. The message names the cause and the remedy."""


class MediaError(PopnetError):
    """One video or picture cannot be read. Other files are unaffected."""


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Makes a sentence about that file of a MediaError's reason."""
    try:
        yield
    except MediaError as error:
        raise MediaError(f"{path}: {error}.") from error


def _missing(module: str | None, extra: str) -> PopnetError:
    return PopnetError(f'This needs {module}. In popnet\'s folder, run pip install ".[{extra}]".')


def import_extra(module: str, extra: str) -> Any:
    """A module that only one of popnet's extras installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise _missing(error.name, extra) from error


def require_extra(package: str, extra: str) -> None:
    """For a package that only workers import."""
    if importlib.util.find_spec(package) is None:
        raise _missing(package, extra)
