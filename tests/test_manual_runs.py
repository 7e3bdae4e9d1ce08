"""The manual's commands and Python, run on synthetic files. Small models are added where a command trains."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import polars as pl
import pytest
from inputs import looped
from kitchen import kitchen
from making import picture
from manual import ROOT, blocks, shell_lines
from PIL import Image
from serving import served

import popnet
from popnet.api.drawing import draw_clip

pytestmark = pytest.mark.manual

PAGES = "table", "training", "evaluation", "extending", "explanations", "headlines", "insights", "classic"
# These need a service, a cluster or a terminal. pull is in the walk-through's test, and a writer in test_writer.py.
ELSEWHERE = r"scripts/(demo|test)|popnet pull|popnet serve|tensorboard|srun|.*--writer"


@pytest.fixture(scope="module")
def small():
    return ["words=subword", "backbone=tiny", "features.frames=2", "split.least_test=0", "trainer.patience=1"]


@pytest.fixture(scope="module")
def files(once, small):
    def make(folder):
        draw_clip(folder / "scene.mp4", balloon=True, seed=1000)
        looped(folder / "scene.mp4", folder / "cut.mp4", 18)
        for seed, name in enumerate(("a.jpg", "b.jpg", "c.jpg", "cover.jpg")):
            picture(folder / name, seed / 3, seed)
        pillow_heif.register_heif_opener()
        for name in ("b.png", "c.heic"):
            Image.open(folder / "a.jpg").save(folder / name)
        table = kitchen(150).with_row_index("id").with_columns(guests=pl.col("id") % 4)
        for row in range(table.height):
            picture(folder / f"{row}.jpg", row % 7 / 7, row)
        for row in range(0, table.height, 10):
            draw_clip(folder / f"{row}.mp4", balloon=row % 20 == 0, seed=row)
        video = pl.when(pl.col("id") % 10 == 0).then(pl.format("{}.mp4", "id"))
        views = pl.col("views") * 50_000 // pl.col("views").median().cast(pl.Int64)  # the n-gram preset's cut
        table = table.with_columns(views, thumbnail=pl.format("{}.jpg", "id"), video=video)
        for name, rows in (("videos", table.head(110)), ("newer", table), ("plans", table.tail(30).drop("views"))):
            rows.write_csv(folder / f"{name}.csv")
        table.select("id", "headline").write_csv(folder / "titles.csv")
        request = '10.0.0.1 - - [01/Jan/2024:10:00:00 +0000] "GET /videos/{}.mp4 HTTP/1.1" 200 9 "-" "Firefox"\n'
        (folder / "access.log").write_text("".join(map(request.format, range(100))))
        (folder / "access.log.1.gz").write_bytes(gzip.compress(request.format(7).encode()))
        totals = np.random.default_rng(0).lognormal(4, 1, (60, 168)).cumsum(axis=1).astype(int)
        pl.DataFrame(totals, [f"views_{hour}" for hour in range(1, 169)]).write_csv(folder / "hourly.csv")
        popnet.train(folder / "videos.csv", folder / "RUN", overrides=small)

    return once("the manual's files", make)


@pytest.fixture
def shell(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "conf").symlink_to(ROOT / "conf")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(*words):
        done = subprocess.run(words, capture_output=True, encoding="utf-8")
        assert done.returncode == 0 and "Traceback" not in done.stderr, (words, done.stderr[-2000:])
        return done.stdout

    return run


@pytest.mark.parametrize("name", ["../README", *PAGES])
def test_a_page_runs(name, shell, small):
    page = ROOT / "docs" / f"{name}.md"
    if name == "../README":  # as pull leaves it
        Path("videos").mkdir()
        moved = pl.read_csv("videos.csv").with_columns(pl.col("thumbnail", "video").str.replace("^", "../"))
        moved.write_csv("videos/videos.csv")
    elif name != "training":  # both train it
        shutil.copytree("RUN", "runs/first")
    for source in blocks(page, "python"):
        if file := re.match(r"# (\w+\.py)", source):
            Path(file[1]).write_text(source, encoding="utf-8")
        else:
            shell("python", "-c", source)
    for line in (line.partition("  #")[0] for line in shell_lines(page) if not re.match(ELSEWHERE, line)):
        if re.search(r"(popnet train|train\.py.*table=|popnet extract) ?(videos/)?videos\.csv", line):
            added = ["finetune.max_epochs=1", "backbone=tiny"] if "experiment=finetune" in line else small
            line += " " + shlex.join(added)
        shell("bash", "-c", line)


def test_the_servers_example_runs(shell, tmp_path):
    with served(popnet.load("RUN"), tmp_path) as client:
        script = blocks(ROOT / "docs" / "serving.md", "sh")[1].replace(
            "localhost:8000", client.base_url.netloc.decode()
        )
        assert "frames" in json.loads(shell("bash", "-ec", script))[0]["inputs_used"]
