"""Stored runs must give the answers that they gave when they were written."""

from pathlib import Path

import polars as pl
import pytest
from making import headlines
from PIL import Image

import popnet
from popnet.predictor.storage import FORMAT_VERSION

RUNS = Path(__file__).with_name("runs")
VIDEO = {"headline": "the secret garden", "channel": "Channel 1"}


def test_the_current_format_has_a_stored_run():
    assert (RUNS / f"format-{FORMAT_VERSION}").is_dir()


@pytest.fixture
def red(tmp_path):
    Image.new("RGB", (32, 18), (200, 30, 30)).save(tmp_path / "red.png")
    return tmp_path / "red.png"


def test_a_default_run_of_format_1(tmp_path, red):
    run = popnet.load(RUNS / "format-1" / "default")
    answer = run.explain(out=tmp_path / "why", thumbnail=red, age_days=658, **VIDEO)
    assert [answer[key] for key in ("score", "views_low", "views_high")] == pytest.approx(
        [5.45198, 321_142, 2_379_061], rel=1e-3
    )
    assert answer["history_date"] == "2022-09-06" and len(answer["similar"]) == 5 and answer["thumbnail"]
    assert answer["range_coverage"] == run.metrics["range_coverage"] > 0
    assert run.evaluate()["test"]["model"]["spearman"] == pytest.approx(0.86309, abs=1e-5)
    assert run.evaluate(headlines(100, channels=2, dated=True, seed=5))["content_adds"]
    pictured = run.predictor.known.filter(~pl.col("key").str.starts_with("Channel"))
    assert pictured.height and pictured["thumbnail_key"].equals(pictured["key"]) and not pictured["video_key"].count()


def test_an_ngram_run_of_format_1():
    probabilities = popnet.load(RUNS / "format-1" / "ngrams").predict(**VIDEO)[0]["probabilities"]
    assert list(probabilities.values()) == pytest.approx([0.67939, 0.82773, 0.83044, 0.77462, 0.73120], abs=1e-4)


def test_a_default_run_of_format_2(tmp_path, red):
    run = popnet.load(RUNS / "format-2" / "default")
    answer = run.explain(out=tmp_path / "why", thumbnail=red, duration=800, **VIDEO)
    keys = "score", "views_low", "views_high", "usual_views", "age_days", "range_coverage"
    assert [answer[key] for key in keys] == pytest.approx([4.05276, 120_321, 1_106_469, 170_561, 165, 0.8205], rel=1e-3)
    assert answer["shares"]["thumbnail"] == pytest.approx(-0.0234, abs=1e-3) and len(answer["similar"]) == 5
    assert run.evaluate()["test"]["model"]["spearman"] == pytest.approx(0.81437, abs=1e-5)


def test_older_runs_rank_headlines_and_are_reviewed_without_held_out_lifts(tmp_path):
    for version in (1, 2):
        run = popnet.load(RUNS / f"format-{version}" / "default")
        best, worse = run.headlines(["the secret amazing garden", "the agenda garden"], channel="Channel 1")
        assert (best["gain"], best["better_than"], worse["tied_with_best"]) == (None, None, False)
        review = run.review(out=tmp_path / str(version))
        assert review["range_coverage"] == pytest.approx(run.metrics["range_coverage"], abs=0.03)
        assert not review["back_catalogue"] and run.insights(out=tmp_path / str(version))["findings"]


def test_a_default_run_of_format_3(tmp_path):
    run = popnet.load(RUNS / "format-3" / "default")
    best = run.headlines([VIDEO["headline"], "the agenda garden"], channel="Channel 1")[0]
    keys = "score", "gain", "better_than", "alike_accuracy"
    assert [best[key] for key in keys] == pytest.approx([2.15022, 0.72943, 0.83673, 0.64516], abs=1e-4)
    review = run.review(out=tmp_path)
    assert (review["range_coverage"], len(review["back_catalogue"])) == (pytest.approx(0.89744, abs=1e-5), 10)


def test_a_run_of_format_4_with_narrowed_words():
    run = popnet.load(RUNS / "format-4" / "default")
    answer, output = run.predict(**VIDEO)[0], run.network()(run.batch(**VIDEO))
    assert [answer["score"], answer["lift"]] == pytest.approx([1.50377, 0.03435], abs=1e-4)
    assert output.branches["headline"].embedding.shape == (1, 8)
    assert popnet.load(RUNS / "format-3" / "default").network().branches["headline"].encoder.width == 8


def test_a_run_of_format_5_whose_graph_reads_distinct_vectors():
    answer = popnet.load(RUNS / "format-5" / "default").predict(**VIDEO)[0]
    assert [answer["score"], answer["lift"]] == pytest.approx([1.53854, 0.06911], abs=1e-4)
