import csv
import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from making import encode, headlines, popnet_process

import popnet
from popnet import PopnetError
from popnet.encoders.jobs import read_sizes

KEYS = {"id", "probability", "score", "views", "views_low", "views_high", "inputs_used", "warnings", "error"}


def test_every_row_is_answered_in_order_whatever_its_outcome_or_age(headline_run, saved, cli):
    table = headlines(50, dated=True, seed=3).with_columns(views=pl.lit("soon"))
    status, rows, _ = cli("predict", headline_run.path, saved(table))
    assert status == 0 and [row["id"] for row in rows] == table["id"].to_list()
    assert all(row.keys() >= KEYS and row["views_low"] < row["views"] < row["views_high"] for row in rows)
    ranked = sorted(rows, key=lambda row: row["score"])
    assert (np.diff([row["probability"] for row in ranked]) > 0).all()


def test_a_row_scores_the_same_alone_and_in_a_table(headline_run):
    table = headlines(30, seed=4).drop("views")
    together = headline_run.predict(table)
    for row, expected in list(zip(table.to_dicts(), together, strict=True))[::7]:
        assert headline_run.predict(**row)[0]["score"] == pytest.approx(expected["score"], abs=1e-4)


def test_an_unknown_channel_is_flagged_and_falls_back_on_followers(headline_run):
    with_followers, without = (
        headline_run.predict(headline="a day", channel="Chanel 3", followers=count)[0] for count in (5000, None)
    )
    assert 'nearest name is "Channel 3"' in with_followers["warnings"][0]
    assert with_followers["inputs_used"] == ["headline", "followers"] and with_followers["views"] > 0
    assert without["views"] is None and 0 < without["probability"] < 1


def test_any_headline_gets_a_score(video_run, balloon):
    texts = ["视频 🎬", "سر", "", "\u200b", "long " * 1000, "<script>"]
    rows = video_run.predict(pl.DataFrame({"headline": texts, "video": str(balloon)}))
    assert all(0 < row["probability"] < 1 for row in rows)
    assert rows[2]["inputs_used"] == ["frames"]


def test_a_failed_video_is_never_scored_as_if_seen(video_run, balloon, saved, cli, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(balloon.read_bytes()[:3000])
    status, rows, _ = cli(
        "predict", video_run.path, saved(pl.DataFrame({"video": [str(balloon), "cut.mp4"], "headline": "a"}))
    )
    assert status == 0 and rows[0]["error"] is None
    assert (rows[1]["probability"], rows[1]["score"], rows[1]["views"]) == (None, None, None) and "truncated" in rows[
        1
    ]["error"]
    assert cli("predict", video_run.path, "--video", tmp_path / "cut.mp4")[0] == 2


def test_a_clip_scores_the_same_upright_and_with_a_rotation_flag(video_run, balloon, tmp_path):
    frames = read_sizes(str(balloon), list(range(6)), [None])[0]
    upright = encode(tmp_path / "a.mp4", frames, rate=1, crf="5")
    turned = encode(
        tmp_path / "b.mp4",
        [np.rot90(frame) for frame in frames],
        rate=1,
        crf="5",
        setup=lambda stream: stream.set_display_rotation(-90),
    )
    first, second = (video_run.predict(video=path)[0]["lift"] for path in (upright, turned))
    assert first > 0.4 and second == pytest.approx(first, abs=0.1)


def test_a_moved_run_predicts_the_same_without_its_vectors_or_torch(tmp_path, quick):
    vectors = shutil.copy(quick[1].partition("=")[2], tmp_path / "vectors.txt")
    run = popnet.train(headlines(200), tmp_path / "a", overrides=[*quick, "experiment=paper", f"words.path={vectors}"])
    expected = run.predict(headline="the secret")
    vectors.unlink()
    (tmp_path / "a").rename(tmp_path / "été (1)")
    script = (
        "import json, popnet, sys; print(json.dumps([popnet.load('été (1)').predict(headline='the secret'), "
        "'torch' in sys.modules]))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, timeout=120, check=True
    ).stdout
    assert json.loads(printed) == [expected, False]


def test_a_damaged_or_newer_run_is_refused(headline_run, tmp_path):
    model = shutil.copytree(headline_run.path, tmp_path / "run") / "model"
    (model / "terms/fusion/network.safetensors").write_bytes(b"junk")
    with pytest.raises(PopnetError, match="is damaged"):
        popnet.load(tmp_path / "run").predict(headline="a")
    (model / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(PopnetError, match="newer popnet"):
        popnet.load(tmp_path / "run").predict(headline="a")


def test_text_stays_text_in_a_spreadsheet(headline_run, tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-abc", "plain"]
    headline_run.predict(
        pl.DataFrame({"id": ids, "headline": "agenda minutes", "channel": "Channel 0"}), out=tmp_path / "out.csv"
    )
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["id"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-abc", "plain"]
    assert float(rows[0]["lift"]) < 0


@pytest.mark.parametrize(
    "words",
    [
        ("check", "none.csv"),
        ("predict", "nowhere", "--headline", "a"),
        ("train", "t.csv", "--out", "run"),
        ("check", "t.csv", "seed=x"),
    ],
)
def test_a_mistake_exits_2_with_a_short_message(tmp_path, words):
    (tmp_path / "t.csv").write_text("title,views\na,12k\nb,3m\n")
    result = popnet_process(*words, "--json", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_the_table_is_never_overwritten_by_its_answers(headline_run, saved):
    table = saved(headlines(3))
    with pytest.raises(PopnetError, match="an input of this command"):
        headline_run.predict(table, out=table)


def test_a_cut_metrics_file_is_named(headline_run, tmp_path, cli):
    metrics = shutil.copytree(headline_run.path, tmp_path / "run") / "metrics.json"
    metrics.write_bytes(metrics.read_bytes()[:100])
    status, _, said = cli("evaluate", tmp_path / "run")
    assert status == 2 and "metrics.json is cut off" in said


def test_a_headline_in_another_encoding_is_refused(headline_run, cli):
    status, _, said = cli("predict", headline_run.path, "--headline", os.fsdecode("café".encode("latin-1")))
    assert status == 2 and "The headline is not UTF-8" in said


def test_a_full_disk_is_named_and_keeps_the_earlier_answers(ngram_run, saved, tmp_path):
    resource, out = pytest.importorskip("resource"), tmp_path / "answers.parquet"
    ngram_run.predict(headline="a day", out=out)
    before, limit = out.read_bytes(), partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    result = popnet_process("predict", ngram_run.path, saved(headlines(99)), "--out", out, preexec_fn=limit)
    assert result.returncode == 2 and "disk is full" in result.stderr and out.read_bytes() == before
