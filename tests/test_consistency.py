"""One score and one usual: every number that an editor sees agrees with those beside it."""

import re
import statistics
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import BAD, FILLER, GOOD, encode, headlines, picture
from PIL import Image
from polars.testing import assert_frame_equal

import popnet
from popnet.cli import show

HEADLINES = st.lists(st.sampled_from(GOOD + BAD + FILLER), min_size=1, max_size=6).map(" ".join)
CHANNELS = st.sampled_from(["Channel 0", "Channel 1", "Channel 2"])
WITHOUT = {
    "with everything": [],
    "without dates": ["published"],
    "without followers": ["followers"],
    "without dates and followers": ["published", "followers"],
    "without thumbnails and followers": ["thumbnail", "followers"],
}


@pytest.fixture(scope="module")
def table(pictured):
    """Views grow with the root of a video's age, so that a forecast at the wrong age is far off."""
    ages = (date(2022, 9, 26) - pictured["published"]).dt.total_days() + 1
    return pictured.with_columns(views=(pictured["views"] * ages.sqrt()).cast(pl.Int64))


@pytest.fixture(scope="module", params=WITHOUT)
def run(request, table, quick, tmp_path_factory):
    return popnet.train(table.drop(WITHOUT[request.param]), tmp_path_factory.mktemp("run"), overrides=quick)


@pytest.fixture(scope="module")
def candidates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("candidates")
    return [picture(folder / f"{seed}.jpg", 0.4 + 0.03 * seed, 1000 + seed) for seed in range(8)]


def page_text(path):
    return " ".join(re.sub(r"(?s)<style.*?</style>|<.*?>", " ", path.read_text(encoding="utf-8")).split())


@settings(max_examples=2)
@given(headline=st.none() | HEADLINES, channel=CHANNELS, chosen=st.sets(st.integers(0, 7), min_size=4, max_size=4))
def test_picks_come_in_predicts_order_and_with_its_scores(run, candidates, tmp_path_factory, headline, channel, chosen):
    if not run.predictor.inputs.pictures:
        assert {pick["lift"] for pick in run.thumbnails(candidates[:2], out=tmp_path_factory.mktemp("picks"))} == {None}
        return
    video, pictures = {"headline": headline, "channel": channel}, [candidates[index] for index in chosen]
    picks = run.thumbnails(pictures, out=tmp_path_factory.mktemp("picks"), **video)
    answers = {each: run.predict(thumbnail=each, **video)[0] for each in pictures}
    bare = run.predict(**video)[0]["score"]
    assert [pick["source"] for pick in picks] == sorted(pictures, key=lambda each: -answers[each]["score"])
    for pick in picks:
        answer = answers[pick["source"]]
        assert [pick["score"], pick["lift"]] == pytest.approx([answer["score"], answer["score"] - bare], abs=1e-4)
        assert pick["views"] == pytest.approx(answer["views"], rel=1e-3) and pick["shown_to_help"]


@settings(max_examples=10)
@given(st.lists(HEADLINES, min_size=20, max_size=20), CHANNELS, st.none() | st.floats(0, 2000))
def test_the_chance_is_over_a_half_just_where_the_views_pass_the_cut(run, texts, channel, age_days):
    target = run.predictor.model.target
    for row in run.predict(pl.DataFrame({"headline": texts, "channel": channel}), age_days=age_days):
        divisor = row["usual_views"] if target.divisor.is_usual else 10_000 * (1 + int(channel[-1]))
        assert row["popular_views"] == pytest.approx(divisor * 2**target.cut, rel=1e-3)
        assert (row["probability"] > 0.5) == (row["views"] > row["popular_views"])
        assert row["views"] == pytest.approx(row["baseline_views"] * 2 ** row["lift"], rel=1e-3)


def test_the_usual_is_that_of_the_channels_recent_mature_videos_at_their_age(run, table):
    (answer,), own, newest = (
        run.predict(headline="a day", channel="Channel 1"),
        table.filter(channel="Channel 1"),
        table["published"].max(),
    )
    if run.predictor.dated:
        own = own.filter(pl.col("published") <= newest - timedelta(days=14)).tail(30)
        assert answer["age_days"] == statistics.median((newest - day).days for day in own["published"])
        (older,) = run.predict(headline="a day", channel="Channel 1", age_days=4 * answer["age_days"])
        assert older["usual_views"] / answer["usual_views"] == pytest.approx(older["views"] / answer["views"], rel=1e-3)
        assert older["usual_views"] > 1.2 * answer["usual_views"]
    assert answer["usual_views"] == pytest.approx(own["views"].median(), rel=0.02)
    assert abs(np.log2(answer["baseline_views"] / answer["usual_views"])) < 0.4


def test_shares_and_similar_videos_refer_to_the_stated_usual(run, tmp_path):
    result = run.explain(out=tmp_path, headline="our secret garden", channel="Channel 2")
    shares, usual = result["shares"], result["usual_views"]
    assert result["views"] == pytest.approx(usual * 2 ** (shares["baseline"] + shares["headline"]), rel=1e-3)
    assert ("channel" in shares) == (run.predictor.model.target.divisor.key == "followers")
    assert len(result["similar"]) == 5
    for past in result["similar"]:
        assert past["views_at_age"] == pytest.approx(usual * 2 ** past["against_usual"], rel=1e-3)
        assert run.predictor.dated or past["views_at_age"] == past["views"]
    held = f"held {run.metrics['range_coverage']:.0%} of the test videos"
    assert held in page_text(tmp_path / "explanation.html")


def test_predict_gives_a_tables_published_videos_their_own_ages_and_their_test_scores(headline_run, dated_table):
    ages = (dated_table["published"].max() - dated_table["published"]).dt.total_days().to_list()
    for table in (dated_table.drop("views"), dated_table):
        answers = pl.DataFrame(headline_run.predict(table))
        assert answers["age_days"].to_list() == ages
    tested = pl.read_csv(headline_run.path / "test_predictions.csv").join(answers, "id")
    np.testing.assert_allclose(tested["score"], tested["score_right"], atol=1e-4)
    plans = pl.DataFrame({"headline": "a day", "channel": "Channel 1", "published": ["2030-01-01", "2030-02-01"]})
    default = headline_run.predict(headline="a day", channel="Channel 1")[0]["age_days"]
    assert [row["age_days"] for row in headline_run.predict(plans)] == [default] * 2


def test_a_published_video_gets_one_answer_in_any_slice_of_its_table_and_at_its_own_age(run, table):
    rows = table.drop("thumbnail")[200:]
    (alone,), *others = (run.predict(rows.head(count))[:1] for count in (1, 2, 30, 160))
    others.append(run.predict(rows.head(1), age_days=alone["age_days"]))
    for (answer,) in others:
        assert [answer[key] for key in ("score", "usual_views", "age_days")] == pytest.approx(
            [alone[key] for key in ("score", "usual_views", "age_days")], abs=1e-4
        )


def test_the_youth_of_the_newest_videos_does_not_pull_a_forecast_below_the_usual(quick, tmp_path):
    table = headlines(1500, dated=True, effect=0).drop("followers")
    ages = (table["published"].max() - table["published"]).dt.total_days()
    run = popnet.train(
        table.with_columns(views=pl.col("views") * (ages / 200).clip(0, 1) ** 2), tmp_path, overrides=quick
    )
    for row in run.predict(table.head(6).select("channel", headline=pl.lit("a day"))):
        assert row["views"] == pytest.approx(row["usual_views"], rel=0.15)


def test_a_run_of_one_channel_has_no_share_for_the_channel(quick, tmp_path):
    run = popnet.train(headlines(200, channels=1, dated=True), tmp_path / "run", overrides=quick)
    assert list(run.explain(out=tmp_path / "why", headline="secret")["shares"]) == ["baseline", "headline"]


@pytest.mark.parametrize("aspect", [None, "1:1"])
def test_a_frame_is_scored_as_the_file_that_is_handed_over(thumbnail_run, candidates, tmp_path, aspect, cli):
    video = encode(tmp_path / "a.mp4", [np.asarray(Image.open(each)) for each in candidates], rate=1)
    options = ["--headline", "the secret", "--channel", "Channel 1", *(["--aspect", aspect] if aspect else [])]
    picks = cli("thumbnails", thumbnail_run.path, video, "--out", tmp_path, *options)[1]
    files = pl.DataFrame(
        {"thumbnail": [pick["file"] for pick in picks], "headline": "the secret", "channel": "Channel 1"}
    )
    scores = [row["score"] for row in thumbnail_run.predict(files)]
    assert len(picks) == 3 and [pick["score"] for pick in picks] == pytest.approx(
        sorted(scores, reverse=True), abs=1e-4
    )


@pytest.mark.parametrize("idle", ["thumbnail", "headline"])
def test_an_input_without_signal_has_no_effect_anywhere(pictured, candidates, with_folds, tmp_path, idle):
    table = pictured.with_columns(pl.col(idle).shuffle(0))
    run, other = popnet.train(table, tmp_path / "run", overrides=with_folds), ({"thumbnail", "headline"} - {idle}).pop()
    assert {name for name, found in run.metrics["inputs"].items() if found["helps"]} == {other}
    video = {"thumbnail": candidates[0], "headline": "secret amazing", "channel": "Channel 1"}
    result = run.explain(out=tmp_path / "why", **video)
    assert result["score"] == pytest.approx(run.predict(**video | {idle: None})[0]["score"], abs=1e-5)
    assert result["shares"][idle] == 0 != result["shares"][other] and not result["shown_to_help"][idle]
    page = page_text(tmp_path / "why" / "explanation.html")
    assert f"The {idle}" not in page and f"The {other}" in page and "no weight" in page
    assert ("Strongest words" in " ".join(show.explanation(result))) == (other == "headline")
    picks = run.thumbnails(candidates, out=tmp_path / "picks", headline="a day")
    assert any(pick["lift"] for pick in picks) == picks[0]["shown_to_help"] == (other == "thumbnail")
    assert bool(re.search(r"[+-]\d\.\d\d", " ".join(show.thumbnails(picks)))) == (other == "thumbnail")


def test_batches_on_several_threads_give_the_answers_of_one(headline_run, monkeypatch):
    table = headlines(500, dated=True, seed=3).with_columns(pl.col("published") + timedelta(600))
    table[7, "headline"] = "secret " * 12
    whole, figures = pl.DataFrame(headline_run.predict(table)), headline_run.evaluate(table)
    monkeypatch.setattr("popnet.inputs.videos._BATCH", 70)
    assert whole["unusual"][7].len() and whole["score"].n_unique() > 400
    batched, whole = (each.cast({pl.Int64: pl.Float64}) for each in (pl.DataFrame(headline_run.predict(table)), whole))
    assert_frame_equal(batched, whole, rel_tol=1e-3, abs_tol=1e-4)
    assert headline_run.evaluate(table)["pair_accuracy_without"] == pytest.approx(figures["pair_accuracy_without"])


def test_a_known_video_under_another_headline_is_not_scored_by_its_old_one(headline_run, dated_table):
    """Its history holds it, and in a large table the likenesses of that twin are used where they fit."""
    edited = dated_table.with_columns(pl.col("headline").reverse())
    together = headline_run.predict(edited)
    for row in (900, 1500, 1999):
        assert together[row]["lift"] == pytest.approx(headline_run.predict(edited[row])[0]["lift"], abs=1e-4)
