"""Trains on a few videos of one channel, and orders its next 60 by lift.

python scripts/measure/small_channels.py DATA [--videos 30 60] [--validation] [--shuffled] [--peers] [--set ...]
The newest five are dropped. The truth is log views less the median of the 31 videos around it in time.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from tables import CASES

import popnet
from popnet.evaluation.pairs import channel_pairs

ORDERED, DROPPED, LEAST, PEER_VIDEOS = 60, 5, 130, 120


def channels(data: Path) -> list[pl.DataFrame]:
    videos = pl.read_csv(data / CASES["yt-datascience"].file).select(
        channel="Channel_Name",
        headline="Title",
        views="Views",
        published=pl.col("Published_date").str.to_date("%d-%m-%Y"),
    )
    value = (pl.col("views") + 1).log(2)
    videos = videos.drop_nulls().reverse().sort("published", maintain_order=True)
    videos = videos.with_columns(truth=(value - value.rolling_median(31, center=True, min_samples=1)).over("channel"))
    return videos.partition_by("channel")


def trials(args: argparse.Namespace, count: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """What is trained on, and what is ordered. Validation takes up to four earlier stretches of each channel."""
    found = channels(args.data)
    for videos, skipped in itertools.product(found, (60, 150, 240, 330) if args.validation else (0,)):
        before = videos[: -DROPPED - skipped]
        if videos.height >= LEAST and before.height >= count + ORDERED:
            known, later = before[-ORDERED - count : -ORDERED], before[-ORDERED:]
            peers = [
                each.filter(pl.col("published") <= known["published"].max()) for each in found if each is not videos
            ]
            yield pl.concat([known, *(each.tail(PEER_VIDEOS) for each in peers if args.peers)]).drop("truth"), later


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--videos", type=int, nargs="+", default=[30, 60, 120, 500])
    for flag in ("validation", "shuffled", "peers"):
        parser.add_argument(f"--{flag}", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], metavar="OVERRIDE")
    args = parser.parse_args()
    for count in args.videos:
        pairs, claims, cases = [], [], list(trials(args, count))
        for seed, (known, later) in enumerate((cases * 40)[:40] if args.shuffled else cases):
            table = known.with_columns(pl.col("views").shuffle(seed)) if args.shuffled else known
            with tempfile.TemporaryDirectory() as folder:
                run = popnet.train(table, folder, overrides=args.set)
                lifts = np.array([row["lift"] for row in run.predict(later.select("channel", "headline"))])
            claims.append(any(proof["helps"] for proof in run.metrics["inputs"].values()))
            total, right = channel_pairs(np.zeros(ORDERED, np.int64), later["truth"].to_numpy(), lifts.round(6), 1.0)
            pairs.append(right.sum() / total.sum())
        print(f"{count} videos: pairs {np.mean(pairs):.3f} in {len(pairs)} runs, of which {sum(claims)} claim an input")


if __name__ == "__main__":
    main()
