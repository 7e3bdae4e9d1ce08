"""popnet replaces or removes only what it recorded writing, and never an input."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import headlines
from PIL import Image

import popnet
from popnet import PopnetError
from popnet.outputs import Outputs, input_files

NAMES = st.sampled_from(["a.txt", "b.txt", "sub/c.txt", "sub/d.txt"])
STEPS = st.tuples(st.sampled_from(["user", "first", "second"]), st.sets(NAMES, min_size=1), st.sets(NAMES, max_size=1))


def contents(folder):
    """Without popnet's hidden records."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".popnet-" not in str(path))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@given(st.lists(STEPS, min_size=2, max_size=8))
def test_in_any_order_of_writers_each_changes_only_its_own_files(steps):
    with tempfile.TemporaryDirectory() as name:
        folder, held = Path(name), {}  # name: who wrote it last, and what
        for number, (writer, names, inputs) in enumerate(steps):
            new = dict.fromkeys(names, (writer, b"%d" % number))
            own = {name for name, (last, _) in held.items() if last == writer} - inputs
            outputs = Outputs(folder, writer, input_files(folder / name for name in inputs))
            if writer == "user":
                write(folder, dict.fromkeys(names, b"%d" % number))
                held |= new
                continue
            is_free = names & held.keys() <= own
            with contextlib.nullcontext() if is_free else pytest.raises(PopnetError), outputs.drafting() as drafts:
                write(drafts, dict.fromkeys(names, b"%d" % number))
            held = {name: each for name, each in held.items() if name not in own} | new if is_free else held
            assert contents(folder) == {name: content for name, (_, content) in held.items()}


def test_neither_a_link_nor_a_forged_record_reaches_another_file(tmp_path):
    outputs = Outputs(tmp_path / "out", "explain")
    with outputs.drafting() as drafts:
        write(drafts, {"a.txt": b"mine"})
    (record,) = outputs.folder.glob(".popnet-*")
    (outputs.folder / "a.txt").rename(tmp_path / "a.txt")
    (outputs.folder / "a.txt").symlink_to(tmp_path / "a.txt")
    with pytest.raises(PopnetError, match="would be replaced"):
        outputs.require_free(["a.txt"])
    record.write_text(json.dumps({"../a.txt": json.loads(record.read_text())["a.txt"]}))
    with outputs.drafting() as drafts:
        write(drafts, {"b.txt": b"new"})
    assert (tmp_path / "a.txt").read_bytes() == b"mine"


@pytest.fixture
def commands(tmp_path, ngram_run, video_run, balloon):
    """Every command that writes, as a function of its folder."""
    log = tmp_path / "access.log"
    log.write_text('10.0.0.1 - - [01/Jan/2024:00:00:00 +0000] "GET /a.mp4 HTTP/1.1" 200 5 "-" "Firefox"\n')
    growth = np.random.default_rng(0).lognormal(5, 1, (30, 3)).cumsum(axis=1).round()
    totals, ngrams = pl.DataFrame(growth, ["views_1", "views_2", "views_3"]), ["experiment=ngrams"]
    return {
        "train": lambda out: popnet.train(headlines(100), out, overrides=ngrams, overwrite=True),
        "evaluate": lambda out: ngram_run.evaluate(out=out),
        "predict": lambda out: ngram_run.predict(headline="a day", out=out / "answers.csv"),
        "explain": lambda out: video_run.explain(video=balloon, out=out),
        "thumbnails": lambda out: video_run.thumbnails(balloon, out=out),
        "compare": lambda out: popnet.compare(headlines(100), out, run=None, overrides=[*ngrams, "classic.folds=2"]),
        "forecast": lambda out: popnet.forecast(totals, seen=2, until=3, out=out),
        "views": lambda out: popnet.views(log, out / "views.csv"),
        "demo": lambda out: popnet.demo_catalogue(out, clips=2),
    }


@pytest.mark.parametrize(
    "name", ["train", "evaluate", "predict", "explain", "thumbnails", "compare", "forecast", "views", "demo"]
)
def test_no_command_changes_a_file_that_it_did_not_write(tmp_path, commands, name):
    out, command = tmp_path / "out", commands[name]
    command(out)
    written = sorted(contents(out))
    lookalikes = [f"{Path(each).with_suffix('')}_edited{Path(each).suffix}" for each in written]
    users = dict.fromkeys([*lookalikes, *(f"{each}.partial" for each in written), "unfinished/a", ".lock"], b"mine")
    write(out, users)
    command(out)
    assert contents(out).items() >= users.items() and len(contents(out)) == len(users) + len(written)

    named = [each for each in written if not each.startswith("tensorboard")]
    edited = {named[np.random.default_rng(0).integers(len(named))]: b"edited"}
    for folder, files in ((out, edited), (tmp_path / "other", dict.fromkeys(named, b"{}"))):
        write(folder, files)
        before = contents(folder)
        with pytest.raises(PopnetError, match="would be replaced"):
            command(folder)
        assert contents(folder) == before


def test_answers_and_evaluations_replace_neither_a_history_nor_a_run(headline_run, ngram_run, saved, tmp_path):
    history, run = saved(headlines(60, dated=True)), shutil.copytree(headline_run.path, tmp_path / "run")
    ngram_run.evaluate(out=tmp_path / "evaluation")
    before = contents(tmp_path)
    for refused in (
        lambda: popnet.load(run, history).predict(headline="a", out=history),
        lambda: popnet.load(run).predict(headline="a", out=run / "splits.csv"),
        lambda: ngram_run.evaluate(out=run),
        lambda: popnet.load(run).evaluate(out=run),
        lambda: popnet.load(run).evaluate(out=tmp_path / "evaluation"),
    ):
        with pytest.raises(PopnetError, match="would be replaced"):
            refused()
    assert contents(tmp_path) == before


def test_an_earlier_result_that_is_now_the_input_stays(video_run, balloon, tmp_path):
    first, second = (Path(pick["file"]) for pick in video_run.thumbnails(balloon, out=tmp_path, top=2))
    with pytest.raises(PopnetError, match="an input of this command"):
        video_run.thumbnails(first, out=tmp_path)
    video_run.thumbnails(second, out=tmp_path)
    assert Image.open(second).size == (384, 216) and not second.with_name("pick_2_heatmap.jpg").exists()


def test_a_run_of_format_1_can_be_overwritten_and_what_was_added_to_it_stays(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("runs") / "format-1" / "default", tmp_path / "run")
    write(run, {"model/notes.txt": b"mine"})
    config = (run / "config.yaml").read_bytes()
    for name, edited in (("config.yaml", config + b"# mine"), ("splits.csv", headlines(100).write_csv().encode())):
        copy = shutil.copytree(run, tmp_path / name)
        write(copy, {name: edited})
        with pytest.raises(PopnetError, match=f"{name} would be replaced"):
            popnet.train(copy / "splits.csv", copy, overrides=["experiment=ngrams"], overwrite=True)
    popnet.train(headlines(100), run, overrides=["experiment=ngrams"], overwrite=True)
    kept = ("notes.txt", "model.json", "history.parquet", "terms/stack/term.json", "terms/stack/arrays.safetensors")
    assert {name for name in contents(run) if name.startswith("model/")} == {f"model/{name}" for name in kept}


def test_a_tilde_is_the_home_folder(video_run, balloon, tmp_path, monkeypatch):
    shutil.copy(balloon, tmp_path / "cut.mp4")
    video_run.predict(video=balloon)  # the prepared models are found before the home moves
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    video_run.predict(video="~/cut.mp4", out="~/answers.csv")
    assert pl.read_csv(tmp_path / "answers.csv")["inputs_used"].to_list() == ["frames"]
