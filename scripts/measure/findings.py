"""Do findings hold, and does review know when to retrain? Prints those figures of docs/benchmarks.md.

python scripts/measure/findings.py DATA WORK [--only PART ...]
Planted effects are synthetic: they are laid over the real titles, pictures and scatter of public tables.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from planted import flower
from running import run_parts
from small_channels import channels
from tables import CASES

import popnet
from popnet.insights.columns import column_habits
from popnet.insights.concepts import concept_habits
from popnet.insights.effects import Comparison
from popnet.insights.findings import find
from popnet.insights.habits import as_matrix
from popnet.insights.summary import compared_videos

QUICK = ["terms.fusion=null", "logger=none", "words=subword"]  # findings do not depend on the model
VIDEOS, SEEDS, EARLIER = 1500, 20, 0.7


@contextmanager
def trained(
    table: pl.DataFrame | Path, overrides: list[str] = QUICK, **options: str
) -> Iterator[tuple[popnet.Run, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        yield popnet.train(table, Path(folder, "run"), overrides=overrides, **options), Path(folder, "out")


def channel(data: Path, name: str) -> pl.DataFrame:
    return next(each for each in channels(data) if each["channel"][0] == name)


def report(name: str, findings: list[list[dict]], word: str) -> None:
    own = [[each for each in found if word in each["name"].lower() and each["confirmed"]] for found in findings]
    inside = sum(any(each["low"] <= 1 <= each["high"] for each in found) for found in own)
    effect = np.mean([each["effect"] for found in own for each in found])
    print(
        f"{name}: confirmed in {sum(map(bool, own))} of {len(own)}, "
        f"with the truth inside in {inside}; mean {effect:.2f}"
    )


def word(data: Path, _: Path) -> None:
    videos, planted, false = channel(data, "Krish Naik").head(VIDEOS).drop("truth"), [], 0
    for seed in range(SEEDS):
        has = pl.Series(np.random.default_rng(seed).permutation(VIDEOS) < VIDEOS // 10)
        headlines = pl.when(has).then(pl.col("headline") + " Zucchini").otherwise("headline")
        with trained(videos.with_columns(headline=headlines, views=pl.col("views") * (1 + has.cast(int)))) as (
            run,
            out,
        ):
            planted.append(run.insights(out=out)["findings"])
        with trained(videos.with_columns(pl.col("views").shuffle(seed))) as (run, out):
            false += any(each["confirmed"] for each in run.insights(out=out)["findings"])
    report("a word", planted, "zucchini")
    print(f"with shuffled views, {false} of {SEEDS} runs confirm anything")


def picture(data: Path, work: Path) -> None:
    """Real thumbnails with shuffled views. A tenth get a flower, as large as a third of their width or more."""
    table = pl.read_csv(data / CASES["yt-thumbnails"].file).head(VIDEOS)
    plain, random = [str(data / "yt-thumbnails" / path) for path in table["thumbnail"]], np.random.default_rng(0)
    (work / "flowers").mkdir(parents=True, exist_ok=True)
    marked = [str(work / "flowers" / f"{number}.jpg") for number in range(VIDEOS // 3)]
    for source, path in zip(plain, marked, strict=False):
        image = Image.open(source).convert("RGB")
        side = int(image.height * random.uniform(0.6, 0.9))
        image.paste(
            flower(random).resize((side, side)),
            (random.integers(image.width - side), random.integers(image.height - side)),
        )
        image.save(path)
    scatter, planted = channel(data, "Krish Naik").head(VIDEOS), []
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        has = np.isin(np.arange(VIDEOS), random.choice(len(marked), VIDEOS // 10, replace=False))
        paths = [marked[row] if has[row] else plain[row] for row in range(VIDEOS)]
        order = random.permutation(VIDEOS)
        videos = scatter.select(
            "published", thumbnail=pl.Series(paths)[order], views=pl.col("views") * pl.Series(1 + has[order])
        )
        with trained(videos) as (run, out):
            planted.append(run.insights(out=out)["findings"])
    report("a picture", planted, "flower")


def lasting(data: Path, _: Path) -> None:
    """A run's history is parted in time. Findings of the earlier part are measured on the later one."""
    for name, options in (("yt-datascience", {"dates": "day-first"}), ("yt-thumbnails", {"ignore": "split"})):
        with trained(data / CASES[name].file, **options) as (run, _):
            frame = compared_videos(run.predictor)
            habits = {"all channels": frame} | {
                each["channel"][0]: each for each in frame.partition_by("channel") if each.height >= 200
            }
            kept: dict[bool, list[bool]] = {True: [], False: []}
            for title, videos in habits.items():
                is_earlier = (videos["published"] <= videos["published"].quantile(EARLIER)).to_numpy()
                earlier, later = videos.filter(is_earlier), videos.filter(~is_earlier)
                found = find(
                    earlier, [*column_habits(run.predictor, earlier), *concept_habits(run.predictor, earlier, [])[0]]
                )
                shares = {each.habit.name: len(each.habit.rows) / earlier.height for each in found if each.confirmed}
                again = [*column_habits(run.predictor, later), *concept_habits(run.predictor, later, [])[0]]
                for each in (each for each in found if each.confirmed):
                    if same := [habit for habit in again if habit.name == each.habit.name]:
                        habit = min(same, key=lambda habit: abs(len(habit.rows) / later.height - shares[habit.name]))
                        effect = (
                            Comparison(later, later["against_usual"].to_numpy())
                            .effects(as_matrix([habit], later.height))
                            .effect[0]
                        )
                        kept[title == "all channels"] += [effect * each.effect > 0] if effect else []
            print(
                f"{name}: pooled, {sum(kept[True])} of {len(kept[True])} keep their sign; "
                f"by channel, {sum(kept[False])} of {len(kept[False])}"
            )


def retraining(data: Path, _: Path) -> None:
    """Real titles with synthetic views, which six words double or halve. In the last 200 videos those may swap."""
    videos, calls = channel(data, "Krish Naik").head(1000), {"changed": 0, "unchanged": 0}
    common = (
        videos["headline"]
        .str.to_lowercase()
        .str.extract_all(r"[a-z]{4,}")
        .explode()
        .value_counts(sort=True)["headline"][:20]
    )
    for seed in range(10):
        random = np.random.default_rng(seed)
        has = np.column_stack([videos["headline"].str.contains(f"(?i){each}") for each in common.sample(6, seed=seed)])
        taste, luck = has @ np.array([1, -1] * 3), 12 + random.normal(0, 1, videos.height)

        def table(lifts: np.ndarray, luck: np.ndarray = luck) -> pl.DataFrame:
            return videos.select(
                "channel", "headline", "published", id=pl.int_range(pl.len()), views=np.exp2(luck + lifts).round()
            )

        with trained(table(taste).head(800)) as (run, out):
            for name, sign in (("changed", -1), ("unchanged", 1)):
                calls[name] += run.review(table(sign * taste).tail(200), out=out)["retrain"]
    print(
        f"retraining is called for in {calls['changed']} of 10 after a change, "
        f"and in {calls['unchanged']} of 10 without"
    )


if __name__ == "__main__":
    run_parts(__doc__, word, picture, lasting, retraining)
