"""A run folder's files, read at one moment, so that retraining into the folder cannot mix two runs."""

import json
from pathlib import Path
from typing import Any, cast

from popnet.errors import PopnetError
from popnet.results import Metrics

RECORD = "model/model.json"  # absent while a run is being replaced
HISTORY, INPUTS, TERMS = "model/history.parquet", "model/inputs", "model/terms"
UNFINISHED = ".popnet-training"
EVALUATION_FILES = ("metrics.json", "report.html", "test_predictions.csv")
RUN_FILES = (RECORD, HISTORY, *EVALUATION_FILES, "config.yaml", "splits.csv")


def is_run(folder: Path) -> bool:
    """Finished or not."""
    return (folder / RECORD).is_file() or (folder / UNFINISHED).is_dir()


def require_run(folder: Path) -> None:
    if (folder / RECORD).is_file():
        return
    if (folder / UNFINISHED).is_dir():
        raise PopnetError(f"{folder} holds an unfinished run. Repeat its train command to resume it.")
    raise PopnetError(f"{folder} is not a run folder. Give the --out of popnet train.")


class RunFiles:
    def __init__(self, folder: Path) -> None:
        require_run(folder)
        self.folder = folder
        # Inputs read their own folders, which may be large.
        paths = [folder / RECORD, *folder.glob("model/*"), *folder.glob(f"{TERMS}/**/*")]
        paths += [folder / name for name in EVALUATION_FILES]
        self._contents = {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in dict.fromkeys(paths) if path.is_file()
        }
        self._has_other_files = any(path.is_file() for path in folder.glob("model/*/**/*") if path not in paths)
        self._require_unchanged()

    def confirm_other_reads(self) -> None:
        """To be called once the inputs have read their folders."""
        if self._has_other_files:
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        record = self.folder / RECORD
        if not record.is_file() or record.read_bytes() != self._contents.get(RECORD):
            raise PopnetError(f"{self.folder} was trained again while it was being read. Open it again.")

    def damaged(self, reason: str) -> PopnetError:
        return PopnetError(f"The run in {self.folder} is damaged ({reason}). Copy it again, or retrain.")

    def __getitem__(self, name: str) -> bytes:
        if name not in self._contents:
            raise self.damaged(f"it has no {name}")
        return self._contents[name]

    def below(self, folder: str) -> dict[str, bytes]:
        return {
            name.removeprefix(f"{folder}/"): each
            for name, each in self._contents.items()
            if name.startswith(f"{folder}/")
        }

    def metrics(self) -> Metrics:
        if "verdict" not in (found := self.json("metrics.json")):
            raise self.damaged("metrics.json holds no figures")
        return cast(Metrics, found)

    def json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self[name]))
        except (ValueError, TypeError) as error:
            raise self.damaged(f"{name} is cut off, or is not JSON") from error
