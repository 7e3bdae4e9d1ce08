#!/usr/bin/env python
"""popnet train as a native Hydra program, for multirun, sweepers and launchers.

python scripts/train.py table=videos.csv out=runs/first experiment=paper
python scripts/train.py -m table=videos.csv seed=0,1,2
"""

import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from popnet import PopnetError
from popnet.api.training import train_with
from popnet.cli import show
from popnet.launch import rank
from popnet.settings import settings_from


@hydra.main(config_path="pkg://popnet.conf", config_name="script", version_base="1.3")
def main(config: DictConfig) -> float:
    """Returns Spearman on the validation rows, for a sweeper to maximise."""
    values = OmegaConf.to_container(config, resolve=True)
    table, out, overwrite, options = (values.pop(name) for name in ("table", "out", "overwrite", "read"))
    try:
        if table is None:
            raise PopnetError("Name the table with table=FILE.")
        out = out or HydraConfig.get().runtime.output_dir
        run = train_with(table, out, settings_from(values), overwrite=overwrite, **options)
    except PopnetError as error:
        print(f"popnet: {error}", file=sys.stderr)
        sys.exit(2)
    if rank() == 0:
        print("\n".join(show.metrics(run.metrics)))
    return run.metrics["held_out"]["spearman"]


if __name__ == "__main__":
    main()
