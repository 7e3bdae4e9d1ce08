"""Several runs on the same videos, with paired intervals."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from popnet.data.targets import Target
from popnet.errors import PopnetError
from popnet.evaluation.metrics import count_pairs, interval, sample_measures, summarise
from popnet.results import Difference, SideBySide


def side_by_side(tested: Mapping[str, pl.DataFrame], target: Target) -> SideBySide:
    """`tested` holds each run's evaluated rows. Differences are from the first run."""
    first, *others = tested
    rows = tested[first].unique("id", maintain_order=True)
    for name in others:
        rows = rows.filter(pl.col("id").is_in(tested[name]["id"].implode()))
    if rows.height < 2:
        raise PopnetError("These runs share no test videos. Give a table of videos that none of them trained on.")
    aligned = {
        name: rows.select("id").join(each.unique("id"), "id", maintain_order="left") for name, each in tested.items()
    }
    for name in others:
        if not np.allclose(aligned[name]["y"], rows["y"]) or not aligned[name]["label"].equals(rows["label"]):
            raise PopnetError(
                f"{first} and {name} have different outcomes or cuts for the same ids, so they cannot be compared."
            )
    scores, probabilities = (
        {name: each[column].to_numpy() for name, each in aligned.items()} for column in ("score", "probability")
    )
    samples = sample_measures(rows, scores, probabilities, target)

    def difference(name: str) -> dict[str, Difference]:
        gaps = {key: values - samples[first][key] for key, values in samples[name].items()}
        return {
            key: {"difference": float(gap[0]), "interval": interval(gap)}
            for key, gap in gaps.items()
            if np.isfinite(gap[0])
        }

    return {
        "videos": rows.height,
        **count_pairs(rows, target),
        "test": {name: summarise(samples[name], rows, scores[name], target) for name in tested},
        "differences": {name: difference(name) for name in others},
    }
