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
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popnet.features.folders import cache_folder, require_space
from popnet.features.sequences import Sequences

_ENTRY = np.dtype([("key", "S32"), ("length", "<i4")])
_RECIPE = "recipe.json"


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
        shards = [index.with_suffix(".features") for index in sorted(self.folder.glob("*.index"))]
        counts = {shard: self._whole_entries(shard) for shard in shards if shard.exists()}
        if any(counts.get(shard, 0) < count for shard, count in self._counts.items()):  # pruned meanwhile
            self._places, self._counts = {}, {}
        for shard, count in counts.items():
            seen = self._counts.get(shard, 0)
            entries = np.fromfile(shard.with_suffix(".index"), _ENTRY, count - seen, offset=seen * _ENTRY.itemsize)
            for slot, (key, length) in enumerate(entries.tolist(), seen):
                self._places.setdefault(key.decode(errors="replace"), (shard, slot, length))
        self._counts = counts
        if counts and os.access(self.folder, os.W_OK):
            os.utime(self.folder)  # pruning goes by last use

    def sequences(self, keys: Sequence[str | None]) -> Sequences:
        """A key that is not held gives an absent input."""
        places = [self._places.get(key or "") for key in keys]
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
        self.folder.mkdir(parents=True, exist_ok=True)
        require_space(self.folder, expected * self._record_bytes, "Run popnet cache --prune, or set POPNET_CACHE.")
        with ExitStack() as stack:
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
        return self.folder / f"{machine}-{number}.features"


def describe_cache() -> list[dict[str, Any]]:
    """One entry for each way of extracting."""
    return [
        {
            "folder": str(recipe.parent),
            "recipe": json.loads(recipe.read_text(encoding="utf-8") or "{}"),
            "files": sum(index.stat().st_size // _ENTRY.itemsize for index in recipe.parent.glob("*.index")),
            "bytes": sum(path.stat().st_size for path in recipe.parent.iterdir()),
            "unused_days": (time.time() - recipe.parent.stat().st_mtime) / 86_400,
        }
        for recipe in sorted(cache_folder().glob(f"{'[0-9a-f]' * 16}/{_RECIPE}"))
    ]


def prune_cache(unused_days: float) -> list[dict[str, Any]]:
    """Deletes, and returns, the entries unused for that long. One that is being written is left."""
    from filelock import FileLock, Timeout

    def is_written(lock: Path) -> bool:
        try:
            with FileLock(lock, timeout=0):
                return False
        except Timeout:
            return True

    stale = [entry for entry in describe_cache() if entry["unused_days"] >= unused_days]
    stale = [entry for entry in stale if not any(map(is_written, Path(entry["folder"]).glob("*.lock")))]
    for entry in stale:
        shutil.rmtree(entry["folder"])
    return stale
