"""Does the frame branch find a planted cause, in time and in place?

python scripts/measure/time_axis.py DATA WORK [--set OVERRIDE ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from planted import planted_catalogue

import popnet
from popnet.explain.explanation import evidence_in, look_at_row


def found(run: popnet.Run, folder: Path, clip: dict) -> tuple[float, bool]:
    """The attention on the planted second, and whether the most attended frame's peak is in the picture."""
    row = run.predictor.typed(video=folder / clip["video"])
    seen = look_at_row(run.predictor, row)
    evidence = evidence_in(run.predictor, run.predictor.prepare(row, seen=seen), seen)["frames"]
    times, top = np.array(seen["frames"].times) + 1e-3, int(evidence.attention.argmax())
    during, (x, y) = (times >= clip["start"]) & (times < clip["start"] + 1), evidence.peak(top)
    inside = clip["left"] <= x <= clip["right"] and clip["top"] <= y <= clip["bottom"]
    return evidence.attention[during].sum(), during[top] and inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", nargs="+", default=[], metavar="OVERRIDE")
    args = parser.parse_args()
    table = planted_catalogue(
        args.work, args.data / "clips/videos", sorted((args.data / "yt-trending/images").iterdir())
    )
    popular = pl.read_csv(table).filter(split="test", cause=True).to_dicts()
    with tempfile.TemporaryDirectory() as folder:
        run = popnet.train(table, folder, overrides=args.set)
        attention, inside = np.mean([found(run, args.work, clip) for clip in popular], axis=0)
        print(
            f"accuracy {run.metrics['test']['model']['accuracy']:.3f}, "
            f"attention {attention:.3f}, peak inside {inside:.3f}"
        )


if __name__ == "__main__":
    main()
