"""The one rule for every command: popnet replaces or removes only what it recorded writing, and never an input.

Results are drafted in a hidden folder and then moved into place. A hidden record beside them holds each file's
digest, so a file that was edited since is no longer popnet's.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from popnet.errors import PopnetError

FileIdentity = tuple[int, int]  # device and inode, which links and spellings of a path share


def _digest(path: Path) -> str | None:
    """None for anything but an ordinary file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(path: str | Path) -> FileIdentity | None:
    try:
        status = Path(path).expanduser().stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def input_files(sources: Iterable[object]) -> frozenset[FileIdentity]:
    """Of the sources that are paths. Data frames and empty cells are passed over."""
    return frozenset(filter(None, (_identity(source) for source in sources if isinstance(source, str | Path))))


def short_name(text: str, length: int = 8) -> str:
    """Stands for any text within a file's name."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:length]


class Outputs:
    """The files that one `owner`, such as a command, keeps in a folder. Names are relative, with forward slashes."""

    def __init__(self, folder: str | Path, owner: str, inputs: frozenset[FileIdentity] = frozenset()) -> None:
        self.folder, self._owner, self._inputs = Path(folder).expanduser().absolute(), owner, inputs
        if self.folder.exists() and not self.folder.is_dir():
            raise PopnetError(f"{self.folder} is a file. Give --out a folder.")
        self._record = self.folder / f".popnet-{owner}.json"

    def within(self, name: str) -> "Outputs":
        """The same owner's files in a subfolder."""
        return Outputs(self.folder / name, self._owner, self._inputs)

    @property
    def has_record(self) -> bool:
        return self._record.exists()

    def _recorded(self) -> dict[str, list[str]]:
        """Each name's digests. A folder may come from someone else, so no name may lead out of it."""
        try:
            record = dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}
        folder = self.folder.resolve()
        return {name: digests for name, digests in record.items() if folder in (folder / name).resolve().parents}

    def _write_record(self, record: dict[str, list[str]]) -> None:
        with tempfile.TemporaryDirectory(prefix=".popnet-", dir=self.folder) as drafts:
            Path(drafts, "record").write_text(json.dumps(record), encoding="utf-8")
            Path(drafts, "record").replace(self._record)

    def adopt(self, names: Iterable[str]) -> None:
        """Records files that are known by other means to be the owner's."""
        self._write_record({name: [digest] for name in names if (digest := _digest(self.folder / name))})

    def _objection(self, name: str, recorded: dict[str, list[str]]) -> str | None:
        """Why what stands under this name must stay, if anything does."""
        path = self.folder / name
        if not os.path.lexists(path):
            return None
        if _identity(path) in self._inputs:
            return "it is an input of this command"
        if name in recorded:
            return None if _digest(path) in recorded[name] else "it was changed after popnet wrote it"
        if not path.is_symlink() and path.is_file() and not path.stat().st_size:  # as mktemp leaves it
            return None
        return "popnet has no record that this command wrote it"

    def require_free(self, names: Iterable[str]) -> None:
        """Lets a command refuse before its slow work. Publishing asks again."""
        recorded = self._recorded()
        for name in names:
            for parent in (self.folder / name).parents:
                if parent.is_file():
                    raise PopnetError(f"{parent} is a file, where popnet needs a folder. Move it, or write elsewhere.")
            if objection := self._objection(name, recorded):
                raise PopnetError(
                    f"{self.folder / name} would be replaced, but {objection}. Move it, or write elsewhere."
                )

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """Yields an empty folder, whose files are published if the block succeeds."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".popnet-", dir=self.folder) as drafts:
            yield Path(drafts)
            self.publish(Path(drafts))

    def publish(self, drafts: Path, seal: str | None = None) -> None:
        """Moves the drafts into place, and removes the owner's earlier files, which would pass for new ones.

        The file named `seal` is absent while the others change, so whoever finds it finds them whole.
        """
        files = {path.relative_to(drafts).as_posix(): _digest(path) for path in drafts.rglob("*")}
        new = {name: [digest] for name, digest in files.items() if digest}
        self.require_free(new)
        earlier = self._recorded()
        # Both versions are on record during the moves, so that an interruption leaves no file unaccounted for.
        self._write_record(earlier | {name: digests + earlier.get(name, []) for name, digests in new.items()})
        if seal:
            (self.folder / seal).unlink(missing_ok=True)
        for name in earlier.keys() - new.keys():
            if not self._objection(name, earlier):
                self._remove(name)
        for name in sorted(new, key=lambda name: name == seal):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).replace(self.folder / name)
        self._write_record({name: digests for name, digests in earlier.items() if (self.folder / name).exists()} | new)

    def _remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # a folder that holds anything else stays
            for parent in Path(name).parents[:-1]:
                (self.folder / parent).rmdir()
