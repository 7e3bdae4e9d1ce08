"""Inputs and terms, as the settings name them: a `_target_` class, and its arguments."""

import pkgutil
import re
from collections.abc import Mapping
from typing import Any

from popnet.errors import PopnetError

_OWN = re.compile(r"popnet\.(inputs|terms|classic)\.\w+\.\w+")


def is_own(entry: Mapping[str, Any]) -> bool:
    return bool(_OWN.fullmatch(entry["_target_"]))


def part_class[Part](entry: Mapping[str, Any], kind: type[Part]) -> type[Part]:
    """Hydra's `instantiate` would add a tenth of a second to a cold prediction, and would call anything."""
    target = entry.get("_target_")
    try:
        found = pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise PopnetError(f"The _target_ {target} cannot be imported ({error}). Is it on PYTHONPATH?") from error
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise PopnetError(f"The _target_ {target} is no subclass of {kind.__module__}.{kind.__name__}.")
    return found


def build_parts[Part](entries: Mapping[str, Any], kind: type[Part], **shared: Any) -> dict[str, Part]:
    """An entry that is null is switched off."""
    parts = {}
    for name, entry in entries.items():
        if entry is None:
            continue
        if not name.isidentifier() or not isinstance(entry, Mapping):
            raise PopnetError(f"The part {name} needs a plain name and a class, as in {name}._target_=module.Class.")
        arguments = {key: value for key, value in entry.items() if key != "_target_"}
        try:
            parts[name] = part_class(entry, kind)(**{"name": name} | shared, **arguments)
        except TypeError as error:
            raise PopnetError(f"The part {name} cannot be built: {error}.") from error
    return parts
