"""The manual's commands and links."""

import re
import shlex
import zipfile

import polars as pl
import pytest
from kitchen import kitchen
from making import picture
from manual import ROOT, shell_lines
from stand_in import jpeg

from popnet.cli.arguments import tables_and_overrides
from popnet.cli.main import parsed
from popnet.settings import compose_settings

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    return [shlex.split(line, comments=True)[1:] for line in shell_lines(page) if line.startswith("popnet ")]


def test_the_walk_through_runs_as_written(site, cli, quick, tmp_path, monkeypatch):
    """But for the pictures' host, and small models."""
    monkeypatch.chdir(tmp_path)
    videos = kitchen(260).select(
        pl.format("aB{}xYzQ", pl.int_range(10_000, 10_260)).alias("Content"),
        pl.col("headline").alias("Video title"),
        pl.col("published").dt.to_string("%b %d, %Y").alias("Video publish time"),
        Views="views",
    )
    for name, count in (("export.zip", 200), ("newer.zip", 260)):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("Table data.csv", videos.head(count).write_csv())
    for seed, name in enumerate("abc"):
        picture(tmp_path / f"{name}.jpg", seed / 2, seed)
    site.answer = lambda name: (200, {}, jpeg(str(int(name[2:7]) % 8)))  # few pictures, which CLIP soon reads
    extra = {"pull": ["--address", site.url + "/{id}", "--allow-private"], "train": [*quick, "terms.fusion=null"]}
    results = {}
    for words in commands(ROOT / "docs" / "walk-through.md"):
        status, results[words[0]], said = cli(*words, *extra.get(words[0], ()))
        assert status == 0, said
    assert results["train"]["inputs"]["headline"]["helps"] and len(results["review"]["videos"]) >= 60
    assert (results["pull"]["thumbnails"], len(results["headlines"]), len(results["thumbnails"])) == (260, 3, 3)


@pytest.mark.parametrize("words", [each for page in PAGES for each in commands(page)], ids=" ".join)
def test_each_command_has_real_options_and_settings(words):
    arguments = parsed(words)[1]
    if overrides := tables_and_overrides(getattr(arguments, "words", []) if words[0] != "explain" else [])[1]:
        assert compose_settings(overrides) != compose_settings()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
