"""Uploads and results on disk, each in a folder that is found by a secret id and expires."""

import secrets
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from popnet.inputs.pictures import Seen
from popnet.web.refusal import Refusal

_MOST_ITEMS = 500


@dataclass
class Item:
    folder: Path
    kind: str  # video, picture or picks
    seen: dict[str, Seen] = field(default_factory=dict)  # by input, an upload's features without its pixels
    size: int = 0
    used: float = field(default_factory=time.monotonic)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        """An upload's file. Formats are told by content."""
        return self.folder / self.kind


class UploadStore:
    def __init__(self, folder: Path, keep_seconds: float, most_bytes: int) -> None:
        self.folder, self.keep_seconds, self._most_bytes = folder, keep_seconds, most_bytes
        self._items = OrderedDict[str, Item]()  # the longest unused first
        self._lock = threading.Lock()

    @contextmanager
    def new(self, kind: str) -> Iterator[Item]:
        """The item is kept only if the block succeeds."""
        item = Item(self.folder / secrets.token_hex(16), kind)
        item.folder.mkdir()
        try:
            yield item
        except BaseException:
            shutil.rmtree(item.folder, ignore_errors=True)
            raise
        item.size, item.used = sum(path.stat().st_size for path in item.folder.iterdir()), time.monotonic()
        with self._lock:
            self._items[item.id] = item
        self.sweep()

    def get(self, name: str, kind: str, field: str | None = None) -> Item:
        with self._lock:
            item = self._items.get(name)
            if item is None or item.kind != kind:
                raise Refusal(404, f"That {kind} has expired, or was never uploaded. Send it again.", field)
            item.used = time.monotonic()
            self._items.move_to_end(name)
        return item

    def sweep(self) -> None:
        """Deletes what has expired and, while the store is over its bounds, the longest unused."""
        gone = []
        with self._lock:
            size = sum(item.size for item in self._items.values())
            for item in list(self._items.values()):
                is_full = len(self._items) > _MOST_ITEMS or size > self._most_bytes
                if not is_full and time.monotonic() - item.used < self.keep_seconds:
                    break
                size -= item.size
                gone.append(self._items.pop(item.id))
        for item in gone:
            shutil.rmtree(item.folder, ignore_errors=True)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
