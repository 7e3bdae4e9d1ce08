"""Predict a social video's popularity from its first seconds, its headline and its channel, and see why."""

import os
from typing import TYPE_CHECKING, Any

from popnet.errors import PopnetError, import_extra

if TYPE_CHECKING:
    from popnet.api.comparing import compare
    from popnet.api.datamodule import TableDataModule
    from popnet.api.demo import demo, demo_catalogue
    from popnet.api.forecasting import forecast
    from popnet.api.logs import views
    from popnet.api.picking import thumbnails
    from popnet.api.pulling import pull
    from popnet.api.run import Run, evaluate, load
    from popnet.api.tables import cache, check, extract
    from popnet.api.training import train
    from popnet.web.serving import serve

__all__ = [
    "PopnetError",
    "Run",
    "TableDataModule",
    "cache",
    "check",
    "compare",
    "demo",
    "demo_catalogue",
    "evaluate",
    "extract",
    "forecast",
    "load",
    "pull",
    "serve",
    "thumbnails",
    "train",
    "views",
]

# These libraries report usage unless told otherwise before they are imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# PyTorch's and NumPy's threads spin while they wait, which takes the cores from each other and from polars.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # 2**16 cycles

_MODULES = {
    "Run": "api.run",
    "TableDataModule": "api.datamodule",
    "cache": "api.tables",
    "check": "api.tables",
    "compare": "api.comparing",
    "demo": "api.demo",
    "demo_catalogue": "api.demo",
    "evaluate": "api.run",
    "extract": "api.tables",
    "forecast": "api.forecasting",
    "load": "api.run",
    "pull": "api.pulling",
    "serve": "web.serving",
    "thumbnails": "api.picking",
    "train": "api.training",
    "views": "api.logs",
}


def __getattr__(name: str) -> Any:
    """Each verb is imported when first used, since some need libraries that take seconds to load."""
    if name not in _MODULES:
        raise AttributeError(f"module 'popnet' has no attribute {name!r}")
    return getattr(import_extra(f"popnet.{_MODULES[name]}", "serve" if name == "serve" else "all"), name)
