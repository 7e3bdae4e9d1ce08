"""demo: make a sample catalogue, train, explain one video."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from popnet.api.demo_catalogue import CAUSE, draw_catalogue, draw_clip
from popnet.api.training import train_with
from popnet.console import note
from popnet.errors import PopnetError
from popnet.settings import compose_settings

_CLIPS = 240
_MARKER = "SYNTHETIC.txt"


def demo(folder: str | Path = "popnet-demo", *, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Everything goes into `folder`, replacing an earlier demo there."""
    folder, settings = Path(folder).expanduser(), compose_settings(overrides)
    if not (folder / _MARKER).exists():
        for name in ("videos", "videos.csv", "new.mp4", "run", "explanation"):
            if (folder / name).exists():
                raise PopnetError(f"The demo would replace {folder / name}. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    about = f"This catalogue is synthetic: popnet drew it. The views come from {CAUSE}."
    (folder / _MARKER).write_text(about + "\n", encoding="utf-8")
    note(about)
    run = train_with(draw_catalogue(folder, _CLIPS), folder / "run", settings, overwrite=True)
    draw_clip(folder / "new.mp4", balloon=True, seed=_CLIPS)
    headline = "A morning above the valley: the secret path"
    explanation = run.explain(out=folder / "explanation", video=folder / "new.mp4", headline=headline, channel="Meadow")
    return run.metrics | {
        "synthetic": about,
        "explanation": explanation,
        "run": str(folder / "run"),
        "heatmaps": str(folder / "explanation"),
        "tensorboard": str(folder / "run" / "tensorboard"),
    }
