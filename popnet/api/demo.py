"""demo: make a sample catalogue, train, explain one video."""

from collections.abc import Sequence
from pathlib import Path

from popnet.api.drawing import CAUSE, draw_catalogue, draw_clip
from popnet.api.training import train_with
from popnet.console import note
from popnet.errors import PopnetError
from popnet.outputs import Outputs
from popnet.results import Demo
from popnet.settings import compose_settings

_CLIPS = 240
_ABOUT = f"This catalogue is synthetic: popnet drew it. The views come from {CAUSE}."
_MARKER = "SYNTHETIC.txt"


def demo_catalogue(folder: str | Path, clips: int = _CLIPS) -> Path:
    """Draws a synthetic catalogue, and new.mp4, which is not in it. Returns the table."""
    outputs = Outputs(folder, "demo")
    outputs.require_free([_MARKER, "videos.csv", "new.mp4"])
    note(_ABOUT)
    with outputs.drafting() as drafts:
        (drafts / _MARKER).write_text(_ABOUT + "\n", encoding="utf-8")
        draw_clip(drafts / "new.mp4", balloon=True, seed=clips)
        table = draw_catalogue(drafts, clips)
    return outputs.folder / table.name


def demo(folder: str | Path = "popnet-demo", *, overrides: Sequence[str] = ()) -> Demo:
    """Everything goes into `folder`, replacing an earlier demo there."""
    folder, settings = Path(folder).expanduser(), compose_settings(overrides)
    if (folder / "run").exists() and not Outputs(folder, "demo").has_record:
        raise PopnetError(f"The demo would replace {folder / 'run'}. Name another folder.")
    run = train_with(demo_catalogue(folder), folder / "run", settings, overwrite=True)
    headline = "A morning above the valley: the secret path"
    explanation = run.explain(out=folder / "explanation", video=folder / "new.mp4", headline=headline, channel="Meadow")
    return {
        **run.metrics,
        "synthetic": _ABOUT,
        "explanation": explanation,
        "run": str(folder / "run"),
        "heatmaps": str(folder / "explanation"),
        "tensorboard": str(folder / "run" / "tensorboard"),
    }
