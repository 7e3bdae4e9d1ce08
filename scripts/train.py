#!/usr/bin/env python
"""popnet train as a native Hydra program, for multirun, sweepers and launchers.

python scripts/train.py table=videos.csv out=runs/first experiment=paper
python scripts/train.py -m table=videos.csv seed=0,1,2
"""

import argparse
import sys
import traceback
from datetime import datetime

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from popnet import PopnetError, launch
from popnet.api.training import train_with
from popnet.cli import show
from popnet.settings import settings_from

failed_jobs = []


def train(config: DictConfig) -> float:
    values = OmegaConf.to_container(config, resolve=True)
    table, out, overwrite, options = (values.pop(name) for name in ("table", "out", "overwrite", "read"))
    if table is None:
        raise PopnetError("Name the table with table=FILE.")
    out = out or HydraConfig.get().runtime.output_dir
    run = train_with(table, out, settings_from(values), overwrite=overwrite, **options)
    if launch.rank() == 0:
        print("\n".join(show.metrics(run.metrics)))
    return run.metrics["held_out"]["spearman"]


@hydra.main(config_path="pkg://popnet.conf", config_name="script", version_base="1.3")
def main(config: DictConfig) -> float:
    """Returns Spearman on the validation rows, for a sweeper to maximise. A job that fails gives the worst there is."""
    try:
        return train(config)
    except Exception as error:
        print(f"popnet: {error}" if isinstance(error, PopnetError) else traceback.format_exc(), file=sys.stderr)
        if launch.ranks() > 1:  # the other ranks may still be in this job, and would wait for ever
            sys.exit(2)
        failed_jobs.append(HydraConfig.get().job.override_dirname)
        return -1.0


if __name__ == "__main__":
    # Every rank must name the same folder, so rank 0's clock is read.
    started = launch.gathered(datetime.now())[0]
    OmegaConf.register_new_resolver("started", lambda pattern: started.strftime(pattern))
    argparse.ArgumentParser._check_help = lambda *_: None  # Python 3.14 rejects the lazy help text of Hydra 1.3
    main()
    sys.exit(2 if failed_jobs else 0)
