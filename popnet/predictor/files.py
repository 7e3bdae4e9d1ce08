"""A run folder's files, read at one moment, so that retraining into the folder cannot mix two runs."""

import json
from pathlib import Path
from typing import Any

from popnet.errors import PopnetError

RECORD = "model/model.json"  # absent while a run is being replaced
WORDS = "model/words"
UNFINISHED = ".popnet-training"
EVALUATION_FILES = ("metrics.json", "report.html", "test_predictions.csv")
MODEL_FILES = (
    "model/history.parquet",
    "model/network.onnx",
    "model/network.safetensors",
    "model/precedent.safetensors",
    "model/stack.json",
    "model/stack.safetensors",
)
RUN_FILES = (RECORD, *MODEL_FILES, *EVALUATION_FILES, "config.yaml", "splits.csv")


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
        names = [name for name in (RECORD, *MODEL_FILES, *EVALUATION_FILES) if (folder / name).is_file()]
        self._contents = {name: (folder / name).read_bytes() for name in names}
        self.require_unchanged()

    def require_unchanged(self) -> None:
        """To be called after reading any other file of the folder."""
        record = self.folder / RECORD
        if not record.is_file() or record.read_bytes() != self._contents.get(RECORD):
            raise PopnetError(f"{self.folder} was trained again while it was being read. Open it again.")

    def damaged(self, reason: str) -> PopnetError:
        return PopnetError(f"The run in {self.folder} is damaged ({reason}). Copy it again, or retrain.")

    def __getitem__(self, name: str) -> bytes:
        if name not in self._contents:
            raise self.damaged(f"it has no {name}")
        return self._contents[name]

    def json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self[name]))
        except (ValueError, TypeError) as error:
            raise self.damaged(f"{name} is cut off, or is not JSON") from error
