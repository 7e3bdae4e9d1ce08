"""Findings, on synthetic tables whose causes are known."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from kitchen import STRONG, kitchen
from making import headlines
from PIL import Image
from scipy import stats
from sklearn.datasets import load_sample_image

import popnet
from popnet import PopnetError
from popnet.encoders.hub import CLIP, PINNED, TWO_TOWERS
from popnet.encoders.text_towers import TextTower
from popnet.insights.effects import Comparison, survivors
from popnet.insights.findings import find
from popnet.insights.habits import Habit, as_matrix
from popnet.insights.phrases import phrase_habits


def history(outcomes, channels=1, dated=True):
    rows = np.arange(len(outcomes))
    days = pl.Series([datetime(2020, 1, 1) + timedelta(int(row)) if dated else None for row in rows], dtype=pl.Datetime)
    frame = pl.DataFrame({"key": rows.astype(str), "channel": (rows % channels).astype(str), "published": days})
    return frame.with_columns(format=pl.lit("long"), test=pl.lit(None, pl.String), against_usual=outcomes)


def habits(random, videos, count):
    return [Habit(str(name), "phrase", random.choice(videos, videos // 10, replace=False)) for name in range(count)]


def test_an_effect_is_the_difference_within_channels_with_students_interval():
    random = np.random.default_rng(0)
    has, outcomes = random.random(400) < 0.5, random.normal(size=400)
    matrix = as_matrix([Habit("a", "form", np.flatnonzero(has))], 400)
    found, expected = (
        Comparison(history(outcomes, dated=False), outcomes).effects(matrix),
        stats.linregress(has, outcomes),
    )
    assert (found.effect[0], found.error[0]) == pytest.approx((expected.slope, expected.stderr), rel=0.02)
    # The better channel has the habit in every video, which says nothing of the habit.
    by_channel = as_matrix([Habit("b", "form", np.arange(1, 400, 2))], 400)
    outcomes = outcomes + np.arange(400) % 2
    assert Comparison(history(outcomes, 2), outcomes).effects(by_channel).z[0] == 0


def test_the_correction_is_benjamini_and_hochbergs():
    chances = np.random.default_rng(0).random(200) ** 3
    assert survivors(chances, 0.1).tolist() == (stats.false_discovery_control(chances) <= 0.1).tolist()


def test_a_planted_habit_is_confirmed_and_luck_is_not():
    inside, false = 0, 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        tried, outcomes = habits(random, 1000, 60), random.normal(0, 1.2, 1000)
        false += any(each.confirmed for each in find(history(outcomes), tried))
        outcomes[tried[0].rows] += 1
        first = find(history(outcomes), tried)[0]
        inside += first.habit.name == "0" and first.confirmed and abs(first.effect - 1) <= first.reach
    assert inside >= 18 and false <= 1


def test_one_lucky_stretch_is_not_confirmed_and_a_lost_effect_is_fading():
    random = np.random.default_rng(0)
    outcomes, (steady, lost) = random.normal(0, 0.5, 1500), habits(random, 1500, 2)
    outcomes[steady.rows] += 1
    outcomes[lost.rows] += np.where(lost.rows < 1000, 2, 0.4)
    outcomes[600:612] += 1.5
    twin = Habit("twin", "phrase", steady.rows[:120])
    found = find(history(outcomes), [steady, twin, lost, Habit("series", "phrase", np.arange(600, 612))])
    assert [(each.habit.name, each.fading, each.also) for each in found if each.confirmed] == [
        ("0", False, ["twin"]),
        ("1", True, []),
    ]


def test_phrases_name_things():
    texts = ["The 8 tips of Power BI, part 2 #shorts", "A tip: how to use AI", "北京烤鸭"] * 8 + [None]
    names = {habit.name.split("”")[0][1:] for habit in phrase_habits(pl.Series(texts), "headline")}
    assert {"Power BI", "#shorts", "AI", "how to", "北京烤"} <= names | {name[-8:] for name in names}
    assert not names & {"of", "8", "The", "part", "Power", "BI part", "use", "北"}


def test_a_channels_findings_come_as_a_page(quick, tmp_path, cli):
    random, table = np.random.default_rng(1), kitchen(700)
    by_kim, seconds = random.random(700) < 0.2, random.integers(200, 1400, 700)
    table = table.with_columns(
        pl.col("views") * pl.Series((1 + by_kim) * (1 + (seconds > 1200))),
        presenter=pl.Series(np.where(by_kim, "<b>Kim Lee", "Sam")),
        duration=seconds,
    )
    table = pl.concat([table, kitchen(30, 2, "Other")], how="diagonal")
    run = popnet.train(table, tmp_path / "run", use=["presenter"], overrides=[*quick, "terms.fusion=null"])
    status, result, _ = cli("insights", run.path, "--out", tmp_path, "--channel", "kitchen")
    found = {each["name"]: each for each in result["findings"] if each["confirmed"]}
    assert status == 0 and result["videos"] == table.filter(channel="Kitchen")[:-7].n_unique("headline")
    for name, truth in (("“soup” in the headline", 1), ("“boring” in the headline", -2.46)):
        assert found[name]["low"] < truth < found[name]["high"]
        assert all(name[1:5] in past["headline"] for past in found[name]["examples"])
    (presenter,) = (each for name, each in found.items() if name.startswith("Presenter"))
    assert abs(presenter["effect"]) == pytest.approx(1, abs=0.25) and found["A video over 20 minutes"]["effect"] > 0.7
    assert all(
        any(word in name for word in [*STRONG, "soup", "boring", "Presenter", "minutes"])
        for name, each in found.items()
        if each["effect"] > 0
    )
    assert result["above_usual"][0]["against_usual"] > 2 and result["below_usual"][0]["against_usual"] < -2
    page = (tmp_path / "insights.html").read_text(encoding="utf-8")
    assert "“soup”" in page and "<b>Kim" not in page and "http" not in page
    assert json.loads((tmp_path / "insights.json").read_bytes()) == result
    with pytest.raises(PopnetError, match='nearest name is "Kitchen"'):
        run.insights(out=tmp_path, channel="Kitchn")
    assert not run.insights(out=tmp_path, channel="Other", concepts="a dog")["highest_pictures"]
    assert (
        "Nothing is confirmed" in (page := (tmp_path / "insights.html").read_text(encoding="utf-8"))
        and "no pictures" in page
    )


def test_pictures_are_described_by_concepts_whatever_the_runs_backbone(quick, tmp_path):
    random, rows = np.random.default_rng(0), []
    photos = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]
    for index in range(100):
        is_flower, (left, top) = index % 5 == 0, random.integers(60, size=2).tolist()
        photos[is_flower].crop((100 + left, top, 480 + left, 360 + top)).save(tmp_path / f"{index}.jpg")
        rows.append(
            {"thumbnail": str(tmp_path / f"{index}.jpg"), "views": int(2 ** random.normal(10 + is_flower, 0.3))}
        )
    settings = [*quick, "terms.fusion=null", "split.least_test=0"]
    result = popnet.train(pl.DataFrame(rows), tmp_path / "run", overrides=settings).insights(
        out=tmp_path, concepts=["an orange blossom"]
    )
    first = result["findings"][0]
    assert (first["name"], first["videos"], first["confirmed"]) == (
        "A thumbnail that suggests an orange blossom",
        20,
        True,
    )
    assert first["low"] < 1 < first["high"] and "A thumbnail that suggests flowers" in first["also"]
    assert {(int(past["id"]) - 1) % 5 for past in first["examples"] + result["highest_pictures"]} == {0}
    assert (tmp_path / "insights.html").read_text(encoding="utf-8").count("data:image/jpeg") >= 20


def test_the_text_tower_gives_open_clips_vector():
    """The expected numbers are from open_clip's own encode_text."""
    vectors = TextTower(CLIP, PINNED[TWO_TOWERS[CLIP]]).vectors(["A dog", "a much longer phrase beside it"])
    assert vectors[0, :3] == pytest.approx([0.01270822, 0.00197433, -0.02555239], abs=1e-5)


def test_channels_of_one_video_are_not_said_to_have_a_usual(kitchen_run, quick, tmp_path):
    run = popnet.train(headlines(200, channels=2000), tmp_path / "run", overrides=[*quick, "terms.fusion=null"])
    for each, has_usual in ((run, False), (kitchen_run, True)):
        result = each.insights(out=tmp_path / str(has_usual))
        page = (tmp_path / str(has_usual) / "insights.html").read_text(encoding="utf-8")
        assert result["above_usual"][0]["has_usual"] == ("on the usual" in page) == has_usual
