"""How far int8 features are from fp32, and what a run trained on fp32 loses when it scores with int8.

python scripts/measure/precision.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from tables import CASES, trained

from popnet.data.table import TableOptions
from popnet.evaluation.metrics import spearman
from popnet.predictor.answers import answers


def main(data: Path) -> None:
    case = CASES["yt-trending"]
    with trained(data, "yt-trending", ["features.precision=fp32"]) as run:
        predictor, found = run.predictor, []
        rows = predictor.read(data / case.file, TableOptions(ignore=case.ignore)).frame.filter(split="test")
        for precision in ("fp32", "int8"):
            predictor.inputs["thumbnail"] = replace(predictor.inputs["thumbnail"], precision=precision)
            videos = predictor.prepare(rows)
            found.append((videos.inputs["thumbnail"].means(), answers(predictor, videos)))
    (exact, first), (rounded, second) = found
    cosine = (exact * rounded).sum(axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)
    gap = (first["probability"] - second["probability"]).abs().mean()
    ranks = [spearman(each["score"].to_numpy(), rows["views"].cast(pl.Float64).to_numpy()) for each in (first, second)]
    print(f"cosine {cosine.mean():.4f}; probabilities differ by {gap:.4f}; Spearman {ranks[0]:.4f} and {ranks[1]:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
