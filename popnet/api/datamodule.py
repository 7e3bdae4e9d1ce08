"""A table as a LightningDataModule, for training in one's own code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from popnet.api.own_columns import with_own_columns
from popnet.api.training import TrainingData, read_for_training
from popnet.data import TableSource
from popnet.nets.feeding import standardise
from popnet.nets.network import Network, build_network
from popnet.settings import compose_settings
from popnet.training.datamodule import VideoDataModule


class TableDataModule(VideoDataModule):
    """The train and val rows that `popnet.train` would learn from. `options` are `TableOptions`."""

    def __init__(self, table: TableSource, *, overrides: Sequence[str] = (), **options: Any) -> None:
        settings = with_own_columns(compose_settings(overrides), table, options)
        self._data = TrainingData.of(*read_for_training(table, settings, options), settings)
        self.settings, (_, stages) = self._data.settings, self._data.start(Path(), None)
        inputs, size = self._data.videos.split("train", "val").inputs, settings.trainer.batch_size
        super().__init__(inputs, stages.labels, stages.train, stages.val, batch_size=size, seed=settings.seed)

    def new_network(self) -> Network:
        """An untrained one for these inputs, scaled to their training rows."""
        branches = {name: self._data.inputs[name].branch(each.width) for name, each in self.inputs.items()}
        for name, branch in branches.items():
            standardise(branch, self.inputs[name], self.train_rows)
        return build_network(branches, self.settings.model)
