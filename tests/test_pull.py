"""pull, against a stand-in on loopback. No test reaches any other address."""

import os
import socket
import subprocess
import time
from datetime import datetime

import polars as pl
import pytest
from making import command, headlines, write_rows
from stand_in import jpeg

import popnet
from popnet import PopnetError
from popnet.data.table import TableOptions, read_table
from popnet.pulling.addresses import is_public
from popnet.pulling.observations import ADDRESS, observed


def linked(site, names):
    return pl.DataFrame(
        {"id": names, "title": names, "views": 5, "thumbnail_url": [f"{site.url}/{name}" for name in names]}
    )


def test_a_studio_export_becomes_a_table_that_trains_and_a_newer_one_adds_to_it(site, tmp_path, cli, quick):
    videos = headlines(50, channels=1, dated=True).with_columns(id=pl.format("-aB{}xYz", pl.int_range(10_000, 10_050)))

    def export(name, count, factor, day):
        header = ["Content", "Video title", "Video publish time", "Views", "Watch time (hours)", "Subscribers", "Host"]
        rows = [
            [id, f"@{title}", f"{when:%b %d, %Y}", views * factor, 1.5, 3, "Kim"]
            for id, title, when, views in videos.select("id", "headline", "published", "views").head(count).rows()
        ]
        os.utime(write_rows(tmp_path / name, [header, *rows]), (datetime.fromisoformat(day).timestamp(),) * 2)
        return cli(
            "pull", tmp_path / name, "--out", tmp_path / "out", "--address", site.url + "/{id}", "--allow-private"
        )[1]

    assert [export("a.csv", 40, 1, "2023-01-01T12")[key] for key in ("videos", "thumbnails", "failed")] == [40, 40, []]
    export("a.csv", 40, 1, "2023-02-01T12")
    result = export("b.csv", 50, 2, "2023-06-01T12")
    assert result["thumbnails"] == 50 and site.served == dict.fromkeys(videos["id"], 1)
    table = read_table(result["table"], TableOptions())
    assert "followers" not in table.columns and table.frame["collected"].dt.month().to_list() == [1] * 40 + [6] * 50
    assert table.frame[40:].select("id", "headline").rows() == videos.select("id", "@" + pl.col("headline")).rows()
    assert popnet.check(result["table"], use=["Host"])["views"] == 2 * videos["views"].sum()
    run = popnet.train(result["table"], tmp_path / "run", overrides=[*quick, "terms.fusion=null", "split.least_test=0"])
    assert "thumbnail" in run.metrics["inputs"]


def test_each_kind_of_failure_is_named_and_the_rest_arrive(site, tmp_path):
    answers = {
        "gone": (404, {}, jpeg("gone")),
        "grey": (200, {}, jpeg("grey", (120, 90), grey=True)),
        "page": (200, {}, b"<html>"),
        "cut": (200, {}, jpeg("cut", (300, 300))[:2000]),
        "huge": (200, {}, bytes(21_000_000)),
        "hangs": (None, {}, b""),
        "loop": (302, {"Location": "/loop"}, b""),
        "file": (302, {"Location": "file:///picture.jpg"}, b""),
        "moved": (301, {"Location": "/there"}, b""),
        **{f"same{number}": (200, {}, jpeg("same")) for number in range(5)},
    }
    site.answer = answers.get
    result = popnet.pull(
        linked(site, [*answers, "../up", "CON", "con", *"abcd"]), tmp_path, allow_private=True, timeout=0.5
    )
    reasons = {each["id"]: each["reason"] for each in result["failed"]}
    expected = {
        "gone": "404",
        "grey": "placeholder",
        "page": "not a JPEG",
        "cut": "truncated",
        "huge": "20 MB",
        "hangs": "0.5 s",
    }
    expected |= {
        "loop": "without end",
        "file": "not a web address",
        **{f"same{number}": "placeholder" for number in range(5)},
    }
    assert reasons.keys() == expected.keys() and all(expected[name] in reason for name, reason in reasons.items())
    assert result["thumbnails"] == 8 and {path.name for path in tmp_path.glob("[!.]*")} == {"thumbnails", "videos.csv"}


def test_everyone_waits_when_the_server_says_so(site, tmp_path):
    site.answer = lambda _: (429, {"Retry-After": 1}, b"") if time.monotonic() < site.asked[0][1] + 0.9 else None
    assert popnet.pull(linked(site, list(map(str, range(30)))), tmp_path / "a", allow_private=True)["thumbnails"] == 30
    assert len(site.asked) <= 30 + 8
    site.answer, site.asked = lambda _: (429, {"Retry-After": 3600}, b""), []
    result = popnet.pull(linked(site, list(map(str, range(30)))), tmp_path / "b", allow_private=True)
    assert len(site.asked) <= 8 and len(result["failed"]) == 30 and "pull again later" in result["failed"][0]["reason"]


def test_two_thousand_come_through_refusals_hangs_and_a_kill(site, tmp_path, saved):
    troubles = {
        str(name): (None if name % 500 == 0 else 503, {"Retry-After": 0}, b"") for name in range(250, 2000, 250)
    }
    site.answer = lambda name: troubles.pop(name, None)
    table = saved(linked(site, list(map(str, range(2000)))))
    with subprocess.Popen(
        command("pull", table, "--out", tmp_path / "out", "--allow-private", "--timeout", 1)
    ) as process:
        while len(site.served) < 700 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    kept = {path.name.partition("-")[0] for path in (tmp_path / "out" / "thumbnails").glob("*.jpg")}
    assert 600 < len(kept) < 2000 and pl.read_csv(tmp_path / "out" / "videos.csv").height == 2000
    assert popnet.pull(table, tmp_path / "out", allow_private=True, timeout=1)["thumbnails"] == 2000
    # Only those that were on their way at the kill come again.
    assert {site.served[name] for name in kept} == {1} and site.served.total() <= 2000 + 8
    rows = pl.read_csv(tmp_path / "out" / "videos.csv").select("id", "thumbnail").rows()
    assert all((tmp_path / "out" / path).read_bytes() == jpeg(str(name)) for name, path in rows)


def test_a_table_cannot_reach_this_machine_unless_that_is_asked_for(site, tmp_path, monkeypatch):
    real, lookups = socket.getaddrinfo, []

    def stub(host, *words, **keywords):
        lookups.append(host)
        return real("127.0.0.1", *words, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", stub)
    table = linked(site, ["a", "b"]).with_columns(
        pl.col("thumbnail_url").str.replace(r"127.0.0.1(.*b)$", "pictures.example${1}")
    )
    assert (
        all("--allow-private" in each["reason"] for each in popnet.pull(table, tmp_path)["failed"]) and not site.asked
    )
    lookups.clear()
    assert popnet.pull(table, tmp_path, allow_private=True)["thumbnails"] == 2
    assert lookups.count("pictures.example") == 1  # the connection goes to the address that was checked


def test_a_redirect_is_checked_too(site, tmp_path, monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr("popnet.pulling.addresses.is_public", lambda _: next(verdicts))
    site.answer = {"a": (302, {"Location": "/inner"}, b"")}.get
    assert (
        "--allow-private" in popnet.pull(linked(site, ["a"]), tmp_path)["failed"][0]["reason"] and len(site.asked) == 1
    )


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 ::1 fe80::1 fd00::1"
    assert not any(
        map(is_public, [*private.split(), "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1"])
    )
    assert is_public("1.2.3.4") and is_public("2a00::1") and is_public("64:ff9b::102:304")


def test_youtubes_address_comes_from_an_id_a_link_or_a_small_picture():
    for column, cell in (
        ("id", "aB3dEfGhIjk"),
        ("url", "https://youtu.be/aB3dEfGhIjk"),
        ("thumbnail_link", "https://i.ytimg.com/vi/aB3dEfGhIjk/default.jpg"),
    ):
        table = read_table(pl.DataFrame({column: [cell], "title": ["Soup"]}), TableOptions())
        assert (
            observed(table, datetime(2024, 1, 1), None)[ADDRESS][0]
            == "https://i.ytimg.com/vi/aB3dEfGhIjk/hqdefault.jpg"
        )


def test_a_users_table_is_never_replaced(site, tmp_path, saved):
    mine = saved(linked(site, ["a"]))
    with pytest.raises(PopnetError, match="it is an input"):
        popnet.pull(mine, tmp_path, allow_private=True)
    with pytest.raises(PopnetError, match="neither addresses"):
        popnet.pull(headlines(5), tmp_path / "out")
    assert not site.asked and mine.read_text().startswith("id,title")
