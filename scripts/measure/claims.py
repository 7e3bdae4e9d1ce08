"""How often is something claimed of synthetic tables whose headlines have no effect?

python scripts/measure/claims.py [--tables 40] [--only KIND ...]
"""

import argparse
import tempfile
from datetime import date, timedelta

import numpy as np
import polars as pl

import popnet

WORDS = [f"{start}{end}" for start in ("ba", "ko", "mi", "tu", "re", "sol") for end in ("n", "ra", "lo", "pe", "ski")]


def table(seed: int, videos: int, channels: int, *, dated: bool) -> pl.DataFrame:
    """Each channel has a level and favourite words of its own. With dates, both wander over time."""
    random, rows = np.random.default_rng(seed), []
    for channel in range(channels):
        level, taste = random.normal(12, 1.5), random.normal(0, 1.5, len(WORDS))
        for index in range(videos // channels):
            if dated:
                level, taste = level + random.normal(0, 0.1), taste + random.normal(0, 0.1, len(WORDS))
            words = random.choice(WORDS, 6, p=np.exp(taste) / np.exp(taste).sum())
            row = {"headline": " ".join(words), "channel": f"Channel {channel}", "followers": 1000}
            row["views"] = int(2 ** (level + random.normal()))
            rows.append(row | ({"published": date(2020, 1, 1) + timedelta(days=3 * index)} if dated else {}))
    return pl.DataFrame(rows)


def arms(seed: int) -> pl.DataFrame:
    """A test's arms share most of their words, and their click rate."""
    random, stories = np.random.default_rng(seed), table(seed, 200, 1, dated=False)["headline"].to_list()
    rates = np.repeat(random.uniform(0.005, 0.05, len(stories)), 3)
    headlines = [f"{story} {random.choice(WORDS)}" for story in stories for _ in range(3)]
    return pl.DataFrame(
        {"headline": headlines, "test": np.arange(len(rates)) // 3, "clicks": random.binomial(3000, rates)}
    ).with_columns(impressions=3000)


KINDS = {
    "one channel": (lambda seed: table(seed, 600, 1, dated=False), []),
    "one dated channel": (lambda seed: table(seed, 600, 1, dated=True), []),
    "known channels": (lambda seed: table(seed, 750, 25, dated=False), []),
    "five unseen channels": (lambda seed: table(seed, 750, 25, dated=False), ["split=channel"]),
    "the same, paper model": (lambda seed: table(seed, 750, 25, dated=False), ["split=channel", "model=paper"]),
    "A/B tests": (arms, ["target=clicks", "words=subword"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS))
    args = parser.parse_args()
    for name in args.only:
        (make, overrides), adds, helps = KINDS[name], 0, 0
        for seed in range(args.tables):
            with tempfile.TemporaryDirectory() as folder:
                metrics = popnet.train(make(seed), folder, overrides=["model.width=16", *overrides]).metrics
            adds += bool(metrics["content_adds"])
            helps += any(evidence["helps"] for evidence in metrics["inputs"].values())
        print(f'{name}: of {args.tables}, "content adds" {adds} and "shown to help" {helps}', flush=True)


if __name__ == "__main__":
    main()
