"""Stored runs must give the answers that they gave when they were written."""

from pathlib import Path

import pytest
from making import headlines
from PIL import Image

import popnet
from popnet.predictor.storage import FORMAT_VERSION

RUNS = Path(__file__).with_name("runs")
VIDEO = {"headline": "the secret garden", "channel": "Channel 1"}


def test_the_current_format_has_a_stored_run():
    assert (RUNS / f"format-{FORMAT_VERSION}").is_dir()


def test_a_default_run_of_format_1(tmp_path):
    run = popnet.load(RUNS / "format-1" / "default")
    Image.new("RGB", (32, 18), (200, 30, 30)).save(tmp_path / "red.png")
    answer = run.explain(out=tmp_path / "why", thumbnail=tmp_path / "red.png", **VIDEO)
    assert [answer[key] for key in ("score", "views_low", "views_high", "usual_views")] == pytest.approx(
        [5.45198, 321_142, 2_379_061, 51_983], rel=1e-3
    )
    assert answer["history_date"] == "2022-09-06" and len(answer["similar"]) == 5 and answer["thumbnail"]
    assert run.evaluate()["test"]["model"]["spearman"] == pytest.approx(0.86309, abs=1e-5)
    assert run.evaluate(headlines(100, channels=2, dated=True, seed=5))["content_adds"]


def test_an_ngram_run_of_format_1():
    probabilities = popnet.load(RUNS / "format-1" / "ngrams").predict(**VIDEO)[0]["probabilities"]
    assert list(probabilities.values()) == pytest.approx([0.67939, 0.82773, 0.83044, 0.77462, 0.73120], abs=1e-4)
