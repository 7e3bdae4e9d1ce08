"""Can headline advice be fooled, and does it keep its promise? Prints those figures of docs/benchmarks.md.

python scripts/measure/headlines.py DATA [--only spoiled promised] [--channels NAME ...] [--videos N]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from small_channels import channels
from spoiling import spoilers
from tables import CASES

import popnet
from popnet.api.tables import read_for
from popnet.data.catalogue import build_catalogue
from popnet.evaluation.pairs import arm_pairs
from popnet.inputs.collection import Inputs
from popnet.settings import compose_settings

KNOWN_SHARE, SPOILED, KEYWORDS, HITS = 0.8, 100, 30, 20


def parted(data: Path, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A public table's train and val rows, and its test rows."""
    case = CASES[name]
    settings = compose_settings(case.overrides)
    table = read_for(data / case.file, settings, {"ignore": case.ignore}, Inputs.of(settings))
    rows = build_catalogue(table, settings).mature
    return rows.filter(pl.col("split").is_in(["train", "val"])), rows.filter(split="test")


def cases(args: argparse.Namespace) -> Iterator[tuple[str, pl.DataFrame, pl.Series]]:
    for videos in channels(args.data):
        if (name := videos["channel"][0]) in args.channels or (not args.channels and 200 <= videos.height <= 2500):
            cut = int(KNOWN_SHARE * videos.height)
            yield name, videos[:cut].tail(args.videos).drop("truth"), videos["headline"][cut:]
    known, later = parted(args.data, "yt-trending")
    yield "yt-trending", known.select("headline", "views").tail(args.videos), later["headline"]


def spoiled(args: argparse.Namespace) -> None:
    """The share of real headlines that are flagged, and of spoiled ones that beat their original unflagged."""
    results = {}
    for name, known, later in cases(args):
        with tempfile.TemporaryDirectory() as folder:
            run, random = popnet.train(known, folder), np.random.default_rng(0)

            def judged(headlines: list[str], run: popnet.Run = run) -> tuple[np.ndarray, np.ndarray]:
                rows = run.predict(pl.DataFrame({"headline": headlines}))
                return np.array([row["lift"] for row in rows]), np.array([bool(row["unusual"]) for row in rows])

            words = known["headline"].str.extract_all(r"\p{L}{3,}").explode().drop_nulls()
            words = words.filter((spelled := words.str.to_lowercase()).is_first_distinct() & spelled.is_duplicated())
            keywords = words[np.argsort(-judged(words.to_list())[0])[:KEYWORDS]].to_list()
            hits = known.top_k(HITS, by="views")["headline"].to_list()
            originals = later.sample(min(SPOILED, len(later)), seed=0).to_list()
            lifts, found = judged(originals)[0], {"real headlines flagged": judged(later.to_list())[1].mean()}
            for kind, spoil in spoilers(keywords, hits, random).items():
                spoiled_lifts, is_flagged = judged(list(map(spoil, originals)))
                found[kind] = ((spoiled_lifts > lifts) & ~is_flagged).mean()
        print(name, {kind: round(float(share), 2) for kind, share in found.items()}, flush=True)
        results[name] = found
    trending = results.pop("yt-trending")
    print(f"{'':32}  median  worst  on target, of {len(results)}  yt-trending")
    for kind, share in trending.items():
        shares = np.array([each[kind] for each in results.values()])
        on_target = (shares <= (0.05 if kind.startswith("real") else 0.1)).sum()
        print(f"{kind:32}  {np.median(shares):6.3f}  {shares.max():5.2f}  {on_target:16}  {share:11.3f}")


def promised(args: argparse.Namespace) -> None:
    """Each test's headlines are ranked as an editor's candidates, by a run that knows none of these tests."""
    known, later = parted(args.data, "upworthy")
    columns = "headline", "test", "clicks", "impressions"
    with tempfile.TemporaryDirectory() as folder:
        run, found = popnet.train(known.select(columns), folder, overrides=CASES["upworthy"].overrides), []
        for arms in later.select(columns).partition_by("test"):
            ranked = pl.DataFrame(run.headlines(arms["headline"].to_list()), infer_schema_length=None)
            ranked = ranked.select("headline", "score", "gain", "tied_with_best").unique(
                "headline", maintain_order=True
            )
            found.append(arms.join(ranked.with_row_index("place"), "headline"))
    arms, rate, is_first = (
        pl.concat(found, how="vertical_relaxed"),
        pl.col("clicks") / pl.col("impressions"),
        pl.col("place") == 0,
    )
    tests = arms.group_by("test").agg(
        picked=rate.filter(is_first).mean(), mean=rate.mean(), gain=pl.col("gain").filter(is_first).first().fill_null(0)
    )
    came, promise = tests["picked"].sum() / tests["mean"].sum() - 1, (2 ** tests["gain"]).mean() - 1
    pairs = arm_pairs(arms).filter(arms["place"].to_numpy()[arm_pairs(arms)["row"]] == 0)
    called = pairs.filter(~arms["tied_with_best"].gather(pairs["other"]))
    print(f"{tests.height} tests: the pick gained {came:.3f}, and {promise:.3f} was promised.")
    print(
        f"{called.height / pairs.height:.3f} of the others are not tied with it, "
        f"and it beat {called['won'].mean():.3f} of those."
    )


PARTS = {part.__name__: part for part in (spoiled, promised)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--channels", nargs="+", default=[], help="default: all of 200 to 2,500 videos")
    parser.add_argument("--videos", type=int, default=10_000, help="train on no more than the newest so many")
    args = parser.parse_args()
    for part in args.only:
        PARTS[part](args)
