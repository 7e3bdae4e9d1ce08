"""A run folder while it is written: locked, resumable, and published in one step."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from popnet.encoders.folders import require_space
from popnet.errors import PopnetError
from popnet.inputs.collection import Inputs
from popnet.outputs import Outputs, input_files
from popnet.predictor.files import RECORD, RUN_FILES, UNFINISHED, RunFiles
from popnet.predictor.migrations import format_1_files
from popnet.settings import Settings

_LEARNED_FROM = ("id", "split", "value", "channel", "format", "followers", "published", "age", "test")
_SPACE_NEEDED = 50_000_000


def fingerprint(rows: pl.DataFrame, settings: Settings, inputs: Inputs) -> str:
    """Changes with anything that would change the model. Paths, logs and the number of workers do not."""
    values = asdict(settings)
    del values["features"]["workers"], values["features"]["timeout"], values["words"]["path"], values["logger"]
    values["recipes"] = {name: each.recipe() for name, each in inputs.items() if inputs.encoded}
    data = rows.select(*_LEARNED_FROM, *(each.key if each.is_file else each.name for each in inputs.columns))
    return hashlib.sha256((json.dumps(values, sort_keys=True) + data.write_csv()).encode()).hexdigest()[:32]


class RunFolder:
    """Checkpoints, logs and results stay in a hidden folder until the run is whole."""

    def __init__(self, path: str | Path, overwrite: bool, tables: Iterable[object]) -> None:
        self._outputs, self._overwrite = Outputs(path, "train", input_files(tables)), overwrite
        self.path = self._outputs.folder
        self.unfinished = self.path / UNFINISHED
        self.results = self.unfinished / "results"

    def _format_version(self) -> int | None:
        """Of the run that is here. None where there is none, or model.json is another program's."""
        try:
            record = RunFiles(self.path).json(RECORD)
        except PopnetError:
            return None
        return record.get("format_version") if {"facts", "settings", "model"} <= record.keys() else None

    def refuse_to_clobber(self) -> None:
        version = self._format_version()
        if version and not self._overwrite:
            raise PopnetError(f"{self.path} holds a finished run. Choose another --out, or add --overwrite.")
        if version == 1 and not self._outputs.has_record:  # that format kept no record, but its names are fixed
            self._outputs.adopt(format_1_files(RunFiles(self.path)))
        self._outputs.require_free(RUN_FILES)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / f"{UNFINISHED}.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout as error:
            raise PopnetError(
                f"Another process is training into {self.path}. Wait, or choose another --out."
            ) from error
        try:
            self.refuse_to_clobber()
            require_space(self.path, _SPACE_NEEDED, "Free some space, or choose another --out.")
            yield
        finally:
            lock.release()

    def begin(self, identity: str) -> bool:
        """Returns whether an interrupted run is being resumed."""
        marker = self.unfinished / "fingerprint"
        if marker.exists() and marker.read_text(encoding="utf-8") == identity:
            shutil.rmtree(self.results / "model", ignore_errors=True)
            return True
        if any(self.unfinished.glob("checkpoints/*/*.*")) and not self._overwrite:
            raise PopnetError(
                f"{self.path} holds an interrupted run with other data or settings. "
                "Repeat its command to resume it, or add --overwrite to start again."
            )
        shutil.rmtree(self.unfinished, ignore_errors=True)
        self.results.mkdir(parents=True)
        marker.write_text(identity, encoding="utf-8")
        return False

    def publish(self) -> None:
        self._outputs.publish(self.results, seal=RECORD)
        shutil.rmtree(self.unfinished)
