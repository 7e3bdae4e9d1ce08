"""A run folder while it is written: locked, resumable, and published in one step."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from popnet.errors import PopnetError
from popnet.features.folders import require_space
from popnet.predictor import MODEL_FOLDER
from popnet.settings import Settings

_UNFINISHED = "unfinished"
_WRITTEN = (
    MODEL_FOLDER,
    "tensorboard",
    "config.yaml",
    "metrics.json",
    "report.html",
    "splits.csv",
    "test_predictions.csv",
)
_LEARNED_FROM = (
    "id", "split", "value", "headline", "video_key", "thumbnail_key", "channel", "format", "followers", "published",
    "age", "description", "category", "test",
)  # fmt: skip
_SPACE_NEEDED = 50_000_000


def fingerprint(rows: pl.DataFrame, settings: Settings, words: str | None) -> str:
    """Changes with anything that would change the model. Paths and the number of workers do not."""
    values = asdict(settings)
    values["words"]["path"] = words
    del values["features"]["workers"], values["features"]["timeout"]
    data = rows.select(_LEARNED_FROM).write_csv()
    return hashlib.sha256((json.dumps(values, sort_keys=True) + data).encode()).hexdigest()[:32]


class RunFolder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self.unfinished = path / _UNFINISHED
        self.results = self.unfinished / "results"

    def refuse_to_clobber(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise PopnetError(f"--out {self.path} is a file. Name a folder.")
        if (self.path / MODEL_FOLDER / "model.json").exists():
            if not self._overwrite:
                raise PopnetError(f"{self.path} holds a finished run. Choose another --out, or add --overwrite.")
        elif not (self.unfinished / "fingerprint").exists():
            for name in _WRITTEN:
                if (self.path / name).exists():
                    raise PopnetError(
                        f"{self.path} is not a run, and its {name} would be replaced. Choose another --out."
                    )

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=0)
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
        resuming = marker.exists() and marker.read_text(encoding="utf-8") == identity
        if not resuming:
            if any(self.unfinished.glob("checkpoints/*/*")) and not self._overwrite:
                raise PopnetError(
                    f"{self.path} holds an interrupted run with other data or settings. "
                    "Repeat its command to resume it, or add --overwrite to start again."
                )
            shutil.rmtree(self.unfinished, ignore_errors=True)
            self.unfinished.mkdir()
            marker.write_text(identity, encoding="utf-8")
            if not (self.path / MODEL_FOLDER).exists():
                shutil.rmtree(self.path / "tensorboard", ignore_errors=True)
        shutil.rmtree(self.results, ignore_errors=True)
        self.results.mkdir()
        return resuming

    @property
    def board(self) -> Path:
        """A run that is being overwritten keeps its logs, like all else, until the new one is whole."""
        return (self.unfinished if (self.path / MODEL_FOLDER).exists() else self.path) / "tensorboard"

    def publish(self) -> None:
        """The model goes last, so a folder that has one is complete."""
        retired = self.unfinished / "retired"
        shutil.rmtree(retired, ignore_errors=True)
        retired.mkdir()
        if (self.unfinished / "tensorboard").exists():
            (self.unfinished / "tensorboard").rename(self.results / "tensorboard")
        for name in _WRITTEN:
            if (self.path / name).exists() and (self.results / name).exists():
                (self.path / name).rename(retired / name)
        for name in reversed(_WRITTEN):
            if (self.results / name).exists():
                (self.results / name).rename(self.path / name)
        shutil.rmtree(self.unfinished)
