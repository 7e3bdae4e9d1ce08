import json
import os
import shutil

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests themselves run side by side

import numpy as np
import polars as pl
import pytest
from filelock import FileLock
from hypothesis import settings
from kitchen import kitchen, with_hit
from making import BAD, FILLER, GOOD, headlines, with_thumbnails
from serving import served
from stand_in import picture_host

import popnet
from popnet.api.drawing import draw_catalogue, draw_clip
from popnet.cli.main import run_command
from popnet.devices import gpu

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not gpu():
        pytest.skip("needs a CUDA GPU")
    for marker, program in (("browser", "chromium"), ("nginx", "nginx"), ("espeak", "espeak-ng")):
        if item.get_closest_marker(marker) and not shutil.which(program):
            pytest.skip(f"needs {program} on the PATH")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Has a folder filled by the first of the test processes that asks for it."""
    common = tmp_path_factory.getbasetemp()
    common = common.parent if "PYTEST_XDIST_WORKER" in os.environ else common

    def made(name, make):
        with FileLock(common / f"{name}.lock"):
            if not (common / f"{name}.done").exists():
                (common / name).mkdir(exist_ok=True)
                make(common / name)
                (common / f"{name}.done").touch()
        return common / name

    return made


@pytest.fixture(scope="session", autouse=True)
def shared_cache(once):
    os.environ["POPNET_CACHE"] = str(once("cache", lambda _: None))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POPNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def glove(tmp_path_factory):
    """Overrides for small random word vectors, which make training quick."""
    path, random = tmp_path_factory.mktemp("words") / "vectors (é), 1.txt", np.random.default_rng(0)
    lines = [" ".join([word, *map(str, random.normal(size=16).round(3))]) for word in GOOD + BAD + FILLER]
    path.write_text("\n".join(lines), encoding="utf-8")
    return ["words=glove", f"words.path={path}"]


@pytest.fixture(scope="session")
def with_folds(glove):
    """Small models. On a small table the network is cross-validated, as by default."""
    small = "trainer.max_epochs=3", "model.width=16", "backbone=tiny"
    return [*glove, *small, "trainer=cpu", "logger=none", "features.workers=1"]


@pytest.fixture(scope="session")
def quick(with_folds):
    """The network is trained once, and not seven times."""
    return [*with_folds, "+terms.fusion.enough_val_rows=0"]


@pytest.fixture(scope="session")
def dated_table():
    return headlines(2000, dated=True)


@pytest.fixture(scope="session")
def headline_run(tmp_path_factory, dated_table, quick):
    """The default model on dated headlines of six channels."""
    return popnet.train(
        dated_table, tmp_path_factory.mktemp("headlines") / "run", overrides=[*quick, "logger=tensorboard"]
    )


@pytest.fixture(scope="session")
def kitchen_run(once):
    """With the default words."""
    table, settings = with_hit(kitchen(400)), ["terms.fusion=null", "logger=none"]
    return popnet.load(once("kitchen run", lambda folder: popnet.train(table, folder, overrides=settings)))


@pytest.fixture(scope="session")
def clips(once):
    """The demo's synthetic catalogue, in which a balloon brings the views."""
    return once("clips", lambda folder: draw_catalogue(folder, 100)) / "videos.csv"


@pytest.fixture(scope="session")
def forty(clips, once):
    rows = pl.read_csv(clips).head(40).with_columns(video=f"{clips.parent}/" + pl.col("video"))
    return once("forty", lambda folder: rows.write_csv(folder / "forty.csv")) / "forty.csv"


@pytest.fixture(scope="session")
def video_run(clips, once):
    """The default model and the default words, on six frames of each clip."""
    settings = ["features.frames=6", "trainer.max_epochs=12", "split.least_test=0"]
    return popnet.load(once("video run", lambda folder: popnet.train(clips, folder, overrides=settings)))


@pytest.fixture(scope="session")
def pictured(tmp_path_factory):
    """Headlines with thumbnails."""
    return with_thumbnails(headlines(360, channels=3, dated=True), tmp_path_factory.mktemp("thumbnails"))


@pytest.fixture(scope="session")
def thumbnail_run(pictured, quick, tmp_path_factory):
    return popnet.train(pictured, tmp_path_factory.mktemp("pictured") / "run", overrides=quick)


@pytest.fixture(scope="session")
def balloon(tmp_path_factory):
    path = tmp_path_factory.mktemp("new") / "balloon.mp4"
    draw_clip(path, balloon=True, seed=1000)
    return path


@pytest.fixture(scope="session")
def ngram_run(tmp_path_factory):
    return popnet.train(headlines(600), tmp_path_factory.mktemp("ngrams") / "run", overrides=["experiment=ngrams"])


@pytest.fixture(scope="session")
def server(video_run, tmp_path_factory):
    with served(video_run, tmp_path_factory.mktemp("server"), "--max-upload-mb", 2) as client:
        yield client


@pytest.fixture
def site():
    with picture_host() as server:
        yield server


@pytest.fixture
def cli(capsys):
    """Runs a command with --json in this process. Returns its status, its result and its messages."""

    def run(*words):
        status = run_command([*map(str, words), "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else None, printed.err

    return run


@pytest.fixture
def saved(tmp_path):
    def save(frame: pl.DataFrame, name="videos.csv"):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return save
