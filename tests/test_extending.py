"""An input and a term from outside the package. Both are the files that docs/extending.md shows."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from making import headlines
from serving import served

import popnet
from popnet import PopnetError
from popnet.encoders.sequences import Sequences
from popnet.inputs.protocol import Column, Input

MANUAL = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def documented(tmp_path, monkeypatch):
    """Puts the manual's files on the import path, of this process and of a server."""
    names = re.findall(r"(?s)```python\n(# (\w+)\.py\n.*?)```", MANUAL)
    for source, name in names:
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    yield
    for _, name in names:
        sys.modules.pop(name, None)


def test_an_input_gets_its_column_option_field_and_explanation(documented, saved, quick, tmp_path, cli):
    guests = np.random.default_rng(0).integers(0, 4, 500)
    table = headlines(500, effect=0).with_columns(Gäste=guests, views=pl.col("views") * 2**guests)
    entry, run = "+inputs.guests._target_=my_input.Guests", tmp_path / "run"
    status, metrics, _ = cli("train", saved(table), "--out", run, *quick, entry)
    assert status == 0 and {name for name, proof in metrics["inputs"].items() if proof["helps"]} == {"guests"}

    del sys.modules["my_input"]
    status, _, said = cli("predict", run, "--guests", 3)
    assert status == 2 and "--trust" in said and "my_input" not in sys.modules
    none, three = (
        cli("predict", run, "--trust", "--channel", "Channel 1", "--guests", count)[1][0] for count in (0, 3)
    )
    assert three["score"] - none["score"] == pytest.approx(3, abs=0.6) and "guests" in three["inputs_used"]
    why = cli("explain", run, "--trust", "--channel", "Channel 1", "--guests", 3, "--out", tmp_path / "why")[1]
    assert why["shares"]["guests"] == pytest.approx(three["lift"], abs=1e-4) and why["shown_to_help"]["guests"]
    assert "Guests" in (tmp_path / "why" / "explanation.html").read_text(encoding="utf-8")

    with served(popnet.load(run, trust=True), tmp_path, "--trust") as client:
        assert client.post("/api/predict", json={"channel": "Channel 1", "guests": 3}).json() == [three]
        assert 'name="guests"' in client.get("/").text
    other = popnet.train(table.with_columns(pl.col("Gäste").reverse()), tmp_path / "other", overrides=[*quick, entry])
    assert other.predictor.facts["fingerprint"] != popnet.load(run, trust=True).predictor.facts["fingerprint"]


class Likes(Input):
    columns = (Column("likes", "not known before publication"),)


class Length(Input):
    columns = (Column("headline", "its length counts"),)

    def encode(self, frame):
        counts = frame["headline"].str.count_matches(r"\S+").clip(0, 9)
        return Sequences.of([np.eye(10)[[] if count is None else [count]] for count in counts])


def test_word_effects_include_another_input_that_reads_the_headline(quick, tmp_path):
    table = headlines(600, effect=0).rename({"headline": "title"})
    table = table.with_columns(views=pl.col("views") * 2 ** pl.col("title").str.count_matches(" ").cast(pl.Int64))
    run = popnet.train(table, tmp_path, overrides=[*quick, f"+inputs.length._target_={__name__}.Length"])
    (ranked,), shorter = run.headlines(["a new day at our home"]), run.predict(headline="new day at our home")[0]
    assert ranked["words"][0]["effect"] == pytest.approx(ranked["score"] - shorter["score"], abs=1e-4)
    assert run.predictor.model.weighs("length")


def test_a_term_is_fitted_weighed_saved_and_explained(documented, quick, tmp_path):
    table = headlines(500, effect=0).with_columns(pl.col("headline") + pl.Series(["!", ""] * 250).shuffle(0))
    table = table.with_columns(views=pl.col("views") * (1 + 3 * pl.col("headline").str.ends_with("!")))
    entry = [
        "+terms.marks._target_=my_term.Marks",
        "+terms.marks.mark='!'",
        "terms.fusion=null",
        "terms.precedent=null",
    ]
    metrics = popnet.train(table, tmp_path / "run", overrides=[*quick, *entry]).metrics
    assert list(metrics["test"]) == ["model", "marks", "followers", "channel"] and metrics["content_adds"]
    with pytest.raises(PopnetError, match=r"my_term\.Marks.*--trust"):
        popnet.load(tmp_path / "run").predict(headline="a day")
    why = popnet.load(tmp_path / "run", trust=True).explain(
        out=tmp_path / "why", headline="a day !", channel="Channel 1"
    )
    assert [word["effect"] for word in why["words"]] == pytest.approx([0, 0, 2], abs=0.3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+inputs.own._target_=nowhere.Own", "cannot be imported"),
        ("+terms.own._target_=pathlib.Path", "is no subclass of"),
        (f"+inputs.likes._target_={__name__}.Likes", "is an outcome"),
        ("+inputs.headline.colour=red", "cannot be built"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, override, message):
    with pytest.raises(PopnetError, match=message):
        popnet.train(headlines(100), tmp_path, overrides=[override])


def test_a_stored_entry_cannot_call_what_popnet_imports(ngram_run, tmp_path):
    record = shutil.copytree(ngram_run.path, tmp_path / "run") / "model" / "model.json"
    record.write_text(record.read_text().replace("popnet.classic.stack.Stack", "popnet.classic.stack.Path"))
    with pytest.raises(PopnetError, match="is no subclass of"):
        popnet.load(tmp_path / "run").predict(headline="a day")


def test_each_picture_input_may_have_its_own_backbone(pictured, clips, quick, tmp_path):
    videos = [str(clips.parent / path) for path in pl.read_csv(clips)["video"][:40]]
    own = ["+backbone@inputs.thumbnail.backbone=timm", "features.frames=1", "model=paper"]
    popnet.train(pictured.head(40).with_columns(video=pl.Series(videos)), tmp_path, overrides=[*quick, *own])
    batch = popnet.load(tmp_path).batch(video=videos[0], thumbnail=pictured["thumbnail"][0])
    assert [batch[name].vectors.shape[-1] for name in ("frames", "thumbnail")] == [96, 512]
    config = yaml.safe_load((tmp_path / "config.yaml").read_text(encoding="utf-8"))
    assert re.fullmatch("[0-9a-f]{40}", config["inputs"]["thumbnail"]["backbone"]["revision"])
    assert not re.search(r": (auto|main)\b", yaml.dump(config))


def test_a_pooling_trains_but_loads_only_when_trusted(documented, clips, balloon, quick, tmp_path, cli):
    own = ["model=paper", "features.frames=6", "pooling._target_=my_parts.StrongestFrame", "+pooling.sharpness=5"]
    popnet.train(clips, tmp_path / "run", overrides=[*quick, *own])
    del sys.modules["my_parts"]
    status, _, said = cli("predict", tmp_path / "run", "--video", balloon)
    assert status == 2 and "--trust" in said and "my_parts" not in sys.modules
    assert cli("predict", tmp_path / "run", "--video", balloon, "--trust")[1][0]["inputs_used"] == ["frames"]


def test_vectors_beyond_16_bits_are_refused():
    with pytest.raises(PopnetError, match="within ±65,000"):
        Sequences.of([np.array([[1e6]])])
