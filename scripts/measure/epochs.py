"""One epoch of the frame branch on synthetic features: popnet's batches, or a DataLoader over one .npy a video.

python epochs.py popnet|loader FOLDER VIDEOS
"""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader

from popnet.encoders.cache import FeatureCache
from popnet.inputs.collection import Inputs
from popnet.nets.branches import Items
from popnet.settings import compose_settings
from popnet.training.datamodule import Batches, Labels

FRAMES, WIDTH = 18, 2048
FEATURES = np.random.default_rng(0).gamma(0.5, size=(64, FRAMES, WIDTH)).astype(np.float16)


class Files(torch.utils.data.Dataset):
    def __init__(self, folder: Path, count: int) -> None:
        self.paths = [folder / f"{index}.npy" for index in range(count)]
        folder.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(self.paths):
            if not path.exists():
                np.save(path, FEATURES[index % len(FEATURES)].astype(np.float32))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Items, torch.Tensor]:
        return Items(torch.from_numpy(np.load(self.paths[index])), torch.ones(FRAMES, dtype=torch.bool)), torch.tensor(
            index % 2.0
        )


def popnet_batches(folder: Path, count: int, size: int) -> Iterable:
    os.environ["POPNET_CACHE"] = str(folder)
    cache, keys = FeatureCache({"media": "synthetic"}, FRAMES, WIDTH), [f"{index:032x}" for index in range(count)]
    cache.refresh()
    missing = [index for index, key in enumerate(keys) if key not in cache]
    with cache.writing(len(missing)) as add:
        for index in missing:
            add(keys[index], FEATURES[index % len(FEATURES)])
    cache.refresh()
    labels = Labels(np.zeros(count), np.random.default_rng(0).random(count).round(), 1.0)
    batches = Batches({"frames": cache.sequences(keys)}, labels, np.arange(count), size, np.random.default_rng)
    return lambda: ((batch.inputs["frames"], batch.residual) for batch in batches)


def main(kind: str, folder: Path, count: int) -> None:
    settings = compose_settings()
    size = settings.trainer.batch_size
    if kind == "popnet":
        epoch = popnet_batches(folder / "shards", count, size)
    else:
        epoch = DataLoader(Files(folder / "files", count), size, shuffle=True).__iter__
    branch = Inputs.of(settings)["frames"].branch(WIDTH).train()
    optimiser, seconds, private = torch.optim.AdamW(branch.parameters(), fused=True), [], 0
    for _ in range(2):
        start = time.perf_counter()
        for items, labels in epoch():
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(branch(items).logit, labels).backward()
            optimiser.step()
            memory = psutil.Process().memory_info()
            private = max(private, memory.rss - getattr(memory, "shared", 0))
        seconds.append(time.perf_counter() - start)
    print(
        f"epoch, {count:,} videos, {kind}: {min(seconds):.2f} s, "
        f"{private / 1e6:,.0f} MB besides the system's file cache"
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
