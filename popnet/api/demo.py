"""demo: make a sample catalogue, train, explain one video."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from popnet.api.drawing import CAUSE, draw_catalogue, draw_clip
from popnet.api.training import train_with
from popnet.console import note
from popnet.errors import PopnetError
from popnet.settings import compose_settings

_CLIPS = 240
_ABOUT = f"This catalogue is synthetic: popnet drew it. The views come from {CAUSE}."
_MARKER = "SYNTHETIC.txt"


def demo_catalogue(folder: str | Path, clips: int = _CLIPS) -> Path:
    """Draws a synthetic catalogue, and new.mp4, which is not in it. Returns the table."""
    folder = Path(folder).expanduser()
    if not (folder / _MARKER).exists():
        for name in ("videos", "videos.csv", "new.mp4", "run", "explanation"):
            if (folder / name).exists():
                raise PopnetError(f"The demo would replace {folder / name}. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(_ABOUT + "\n", encoding="utf-8")
    note(_ABOUT)
    draw_clip(folder / "new.mp4", balloon=True, seed=clips)
    return draw_catalogue(folder, clips)


def demo(folder: str | Path = "popnet-demo", *, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Everything goes into `folder`, replacing an earlier demo there."""
    folder, settings = Path(folder).expanduser(), compose_settings(overrides)
    run = train_with(demo_catalogue(folder), folder / "run", settings, overwrite=True)
    headline = "A morning above the valley: the secret path"
    explanation = run.explain(out=folder / "explanation", video=folder / "new.mp4", headline=headline, channel="Meadow")
    return run.metrics | {
        "synthetic": _ABOUT,
        "explanation": explanation,
        "run": str(folder / "run"),
        "heatmaps": str(folder / "explanation"),
        "tensorboard": str(folder / "run" / "tensorboard"),
    }
