"""The default model: what it learns, what it may not know, and what it admits."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from making import headlines

import popnet
from popnet import PopnetError


def predictions(run):
    return pl.read_csv(run.path / "test_predictions.csv")


def test_the_model_beats_the_channel_and_says_so(headline_run):
    metrics = headline_run.metrics
    assert list(metrics["test"]) == ["model", "headline", "fusion", "precedent", "followers", "channel"]
    assert metrics["test"]["model"]["pair_accuracy"] > 0.8
    assert metrics["test"]["channel"]["pair_accuracy"] == pytest.approx(0.5, abs=0.07)
    assert metrics["content_adds"] and metrics["verdict"].startswith("Content adds to the channel's history")
    assert metrics["inputs"]["headline"]["helps"] and not metrics["inputs"]["weekday"]["helps"]
    assert metrics["range_coverage"] == pytest.approx(0.8, abs=0.07)
    assert metrics["test"]["model"]["calibration_error"] < 0.1  # 400 rows give 0.05 by chance alone


def test_the_lift_is_the_planted_one_and_not_the_channels(headline_run):
    asked = pl.DataFrame(
        {
            "headline": ["our new secret garden story", "our new agenda garden story"] * 2,
            "channel": ["Channel 0"] * 2 + ["Channel 3"] * 2,
        }
    )
    lifts = np.reshape([row["lift"] for row in headline_run.predict(asked)], (2, 2))
    np.testing.assert_allclose(lifts, [[1, -1], [1, -1]], atol=0.45)


@pytest.mark.parametrize(
    ("count", "channels", "verdict"), [(1500, 6, "Content adds nothing"), (180, 1, "There is too little data")]
)
def test_content_without_signal_gets_no_weight(tmp_path, with_folds, count, channels, verdict):
    run = popnet.train(headlines(count, channels=channels, dated=True, effect=0), tmp_path, overrides=with_folds)
    assert run.metrics["verdict"].startswith(verdict)
    assert not run.metrics["inputs"]["headline"]["helps"]
    # Few rows cannot rule an effect out, and leave a faint leaning.
    assert run.predict(headline="secret amazing")[0]["lift"] == pytest.approx(0, abs=0.1 if count < 200 else 0)


def test_one_small_channel_still_proves_a_real_effect(tmp_path, with_folds):
    run = popnet.train(
        headlines(180, channels=1, dated=True).drop("followers", "channel"), tmp_path, overrides=with_folds
    )
    assert run.metrics["inputs"]["headline"]["helps"]
    assert run.predict(headline="secret amazing")[0]["views"] > 2 * run.predict(headline="agenda minutes")[0]["views"]


@pytest.mark.parametrize("target", ["per_follower", "usual"])
@pytest.mark.parametrize("split", ["time", "random", "undated"])
def test_a_test_rows_views_reach_only_videos_published_after_it_matured(tmp_path, with_folds, split, target):
    table = headlines(1600, dated=split != "undated")
    overrides = [*with_folds, "trainer.max_epochs=1", f"target={target}", f"split={split.replace('undated', 'random')}"]
    before = predictions(popnet.train(table, tmp_path / "before", overrides=overrides))
    changed = before["id"][len(before) // 2]
    edited = table.with_columns(views=pl.when(pl.col("id") == changed).then(10**9).otherwise("views"))
    after = predictions(popnet.train(edited, tmp_path / "after", overrides=overrides))
    moved = table.join(before.filter((before["score"] - after["score"]).abs() > 1e-9), "id")
    if split == "undated":
        assert moved.is_empty()
    else:
        assert moved["published"].min() >= table.filter(id=changed)["published"][0] + timedelta(days=14)


def test_a_known_video_is_not_in_its_own_history(headline_run, dated_table):
    row = dated_table[1500].drop("published")
    viral = headline_run.path, row.with_columns(views=10**9, published=date(2022, 1, 20), collected=date(2023, 1, 1))
    for asked in (row, row.drop("id")):
        assert popnet.load(*viral).predict(asked)[0]["score"] == pytest.approx(
            headline_run.predict(asked)[0]["score"], abs=0.02
        )
    assert (
        popnet.load(*viral).predict(row.drop("id").with_columns(pl.col("headline") + " day"))[0]["lift"]
        > headline_run.predict(row)[0]["lift"] + 0.2
    )


def test_history_brings_a_channel_up_to_date_and_teaches_a_new_one(headline_run):
    recent = headlines(60, channels=1, seed=7).with_columns(
        pl.col("views") * 16, published=pl.date_range(date(2023, 1, 1), date(2023, 3, 1)), collected=date(2023, 6, 1)
    )
    history = pl.concat([recent, recent.with_columns(id="new" + pl.col("id"), channel=pl.lit("Newcomer"))])
    updated, headline = popnet.load(headline_run.path, history=history), "our garden story"
    (stale,), (fresh,) = (run.predict(headline=headline, channel="Channel 0") for run in (headline_run, updated))
    assert (stale["history_date"], fresh["history_date"]) == ("2022-09-12", "2023-06-01")
    assert fresh["score"] > stale["score"] + 0.5
    assert updated.predict(headline=headline, channel="newcomer")[0]["warnings"] == []


def test_the_saved_run_knows_every_mature_row(headline_run, dated_table):
    assert (
        headline_run.predictor.known.height
        == (dated_table["published"] <= dated_table["published"].max() - timedelta(days=14)).sum()
    )


def test_evaluating_the_training_table_leaves_out_what_was_trained_on(headline_run, dated_table):
    again = headline_run.evaluate(dated_table)
    assert again["videos"] == headline_run.metrics["videos"]
    assert again["left_out"]["trained_on"] == headline_run.predictor.known.height - again["videos"]
    assert again["test"]["model"]["spearman"] == pytest.approx(
        headline_run.metrics["test"]["model"]["spearman"], abs=1e-4
    )
    with pytest.raises(PopnetError, match="nothing to evaluate on"):
        headline_run.evaluate(dated_table.head(500).drop("id"))


def test_clicks_are_compared_within_a_test(tmp_path, quick):
    random, arms = np.random.default_rng(0), headlines(1800, channels=1)
    rate = np.repeat(random.uniform(0.002, 0.05, 600), 3) * np.sqrt(arms["views"] / arms["views"].median())
    table = arms.select("headline", test=np.arange(1800) // 3, impressions=5000, clicks=random.binomial(5000, rate))
    run = popnet.train(table, tmp_path, overrides=[*quick, "target=clicks"])
    model = run.metrics["test"]["model"]
    assert model["clear_pair_accuracy"] > model["pair_accuracy"] > 0.7 and model["pick_gain"] > 0.15
    assert run.predict(headline="secret")[0]["views"] is None


def test_category_and_description_count_where_they_matter(tmp_path, quick):
    table = headlines(1600, effect=0).with_columns(
        category=pl.Series(["Pets", "News", "Music", "Sport", "Cars"] * 320), description=pl.col("headline").reverse()
    )
    run = popnet.train(
        table.with_columns(views=pl.col("views") * (1 + 3 * (pl.col("category") == "Pets"))), tmp_path, overrides=quick
    )
    assert {name for name, evidence in run.metrics["inputs"].items() if evidence["helps"]} == {"category"}
    pets, news = (run.predict(headline="a day", channel="Channel 1", category=name)[0] for name in ("pets", "News"))
    assert pets["score"] - news["score"] == pytest.approx(2, abs=0.3) and "category" in pets["inputs_used"]
