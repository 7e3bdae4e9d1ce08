"""Features on disk, found by a file's content.

Each way of extracting has its own folder of shards. A shard is two files that only grow: the features, and
an index whose entry is written after them. Readers trust whole index entries alone, so a killed writer or a
full disk loses nothing finished and exposes nothing half written. A lock gives each shard one writer.
"""

import hashlib
import itertools
import json
import os
import platform
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popnet.encoders.folders import cache_folder, require_space, writable
from popnet.encoders.sequences import Sequences
from popnet.results import CacheEntry

_ENTRY = np.dtype([("key", "S32"), ("length", "<i4")])
_RECIPE = "recipe.json"
_MAKE_ROOM = "Run popnet cache --prune, or set POPNET_CACHE."
_SHARD_FILE = re.compile(r"[0-9a-f]{8}-\d+(\.[0-9a-f]{8})?\.(features|index|lock)")


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


class FeatureCache:
    def __init__(self, recipe: Mapping[str, Any], length: int, width: int) -> None:
        """`recipe` is everything that the features depend on besides the file."""
        self._recipe = json.dumps(recipe, sort_keys=True)
        self.folder = cache_folder() / _digest(self._recipe, 16)
        self._length, self._width = length, width
        self._record_bytes = 2 * length * width
        self._places: dict[str, tuple[Path, int, int]] = {}  # key: shard, slot, length
        self._counts: dict[Path, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def _whole_entries(self, shard: Path) -> int:
        return min(
            shard.with_suffix(".index").stat().st_size // _ENTRY.itemsize, shard.stat().st_size // self._record_bytes
        )

    def refresh(self) -> None:
        """Learns of entries that were added since the last look, by any process."""
        counts = {}
        for index in sorted(self.folder.glob("*.index")):
            with suppress(FileNotFoundError):  # being made, or being pruned
                counts[index.with_suffix(".features")] = self._whole_entries(index.with_suffix(".features"))
        if any(counts.get(shard, 0) < count for shard, count in self._counts.items()):  # pruned meanwhile
            self._places, self._counts = {}, {}
        for shard, count in counts.items():
            seen = self._counts.get(shard, 0)
            entries = np.fromfile(shard.with_suffix(".index"), _ENTRY, count - seen, offset=seen * _ENTRY.itemsize)
            for slot, (key, length) in enumerate(zip(entries["key"], entries["length"].tolist(), strict=True), seen):
                self._places.setdefault(key.decode(errors="replace"), (shard, slot, length))
        self._counts = counts
        if counts and os.access(self.folder, os.W_OK):
            os.utime(self.folder)  # pruning goes by last use

    def sequences(self, keys: Sequence[str | None]) -> Sequences:
        """None gives an absent input. A key that is not held is a KeyError."""
        places = [self._places[key] if key else None for key in keys]
        numbers = {shard: number for number, shard in enumerate({place[0]: 0 for place in places if place})}
        tables = [
            np.asarray(np.memmap(shard, np.float16, "r", shape=(self._counts[shard] * self._length, self._width)))
            for shard in numbers
        ]
        found = np.array([(numbers[p[0]], p[1], p[2]) if p else (0, 0, 0) for p in places], np.intp).reshape(-1, 3)
        index = (found[:, 1:2] * self._length + np.arange(self._length)).astype(np.int32)
        return Sequences(tables or [np.zeros((self._length, self._width), np.float16)], found[:, 0], index, found[:, 2])

    @contextmanager
    def writing(self, expected: int) -> Iterator[Callable[[str, NDArray[np.float16]], None]]:
        """Yields `add(key, features [length, width])`, which returns once the entry is safe on disk."""
        with ExitStack() as stack:
            with writable(self.folder):
                require_space(self.folder, expected * self._record_bytes, _MAKE_ROOM)
                shard = self._claim_shard(stack)
                (self.folder / _RECIPE).write_text(self._recipe, encoding="utf-8")
                for path in (shard, shard.with_suffix(".index")):
                    path.touch()
            data, index = (stack.enter_context(path.open("r+b")) for path in (shard, shard.with_suffix(".index")))
            count = self._whole_entries(shard)
            data.seek(count * self._record_bytes)
            index.truncate(index.seek(count * _ENTRY.itemsize))

            def add(key: str, features: NDArray[np.float16]) -> None:
                data.write(features.tobytes().ljust(self._record_bytes, b"\0"))
                data.flush()
                os.fsync(data.fileno())
                index.write(np.array((key, len(features)), _ENTRY).tobytes())
                index.flush()

            yield add

    def _claim_shard(self, stack: ExitStack) -> Path:
        from filelock import FileLock, Timeout

        # Locks are unreliable between machines, so each machine has its own shards.
        machine = _digest(platform.node(), 8)
        for number in itertools.count():
            try:
                stack.enter_context(FileLock(self.folder / f"{machine}-{number}.lock", timeout=0))
                break
            except Timeout:
                continue
        # A pruned shard's name never comes back, or a reader would take new entries for those that it knew.
        fresh = self.folder / f"{machine}-{number}.{secrets.token_hex(4)}.features"
        return next(self.folder.glob(f"{machine}-{number}.*features"), fresh)


def _own_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name == _RECIPE or _SHARD_FILE.fullmatch(path.name)]


def describe_cache() -> list[CacheEntry]:
    """One entry for each way of extracting."""
    return [
        {
            "folder": str(recipe.parent),
            "recipe": json.loads(recipe.read_text(encoding="utf-8") or "{}"),
            "files": sum(index.stat().st_size // _ENTRY.itemsize for index in recipe.parent.glob("*.index")),
            "bytes": sum(path.stat().st_size for path in _own_files(recipe.parent)),
            "unused_days": (time.time() - recipe.parent.stat().st_mtime) / 86_400,
        }
        for recipe in sorted(cache_folder().glob(f"{'[0-9a-f]' * 16}/{_RECIPE}"))
    ]


def prune_cache(unused_days: float) -> list[CacheEntry]:
    """Deletes, and returns, the entries unused for that long. One that is being written is left."""
    from filelock import FileLock, Timeout

    def is_written(folder: Path) -> bool:
        try:
            for lock in _own_files(folder):
                if lock.suffix == ".lock":
                    with FileLock(lock, timeout=0):
                        pass
        except Timeout:
            return True
        return False

    stale = [entry for entry in describe_cache() if entry["unused_days"] >= unused_days]
    stale = [entry for entry in stale if not is_written(Path(entry["folder"]))]
    for entry in stale:
        folder = Path(entry["folder"])
        for path in _own_files(folder):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds someone else's file
            folder.rmdir()
    return stale
