"""Length, tags, the hour, and a table's own columns."""

import numpy as np
import polars as pl
import pytest
from making import encode, headlines, noise

import popnet
from popnet import PopnetError
from popnet.data.table import TableOptions, read_table

OWN = ["Series", "Guest count", "Props"]


def cells(column, values):
    return read_table(pl.DataFrame({"headline": "a", column: values}), TableOptions())


@pytest.fixture(scope="module")
def table():
    """Each of these doubles the views, and the headline does nothing."""
    random, count = np.random.default_rng(0), 900
    minutes, hour, guests = (
        random.integers(4, 30, count),
        random.integers(24, size=count),
        random.integers(6, size=count),
    )
    tag, series, prop = (
        random.choice(each, count) for each in (["cats", "tax", "news"], ["Lab Notes", "Q&A"], ["drone", "desk"])
    )
    doublings = np.sum(
        [minutes > 16, (hour + 4) % 24 < 8, guests >= 3, tag == "cats", series == "Q&A", prop == "drone"], axis=0
    )
    return headlines(count, channels=3, dated=True, effect=0).with_columns(
        pl.col("views") * pl.Series(2**doublings),
        published=pl.col("published").cast(pl.Datetime) + pl.duration(hours=pl.Series(hour), minutes=5),
        duration=pl.Series([f"{each}:00" for each in minutes]),
        tags=pl.Series([f"daily|{each}" for each in tag]),
        Series=series,
        Props=pl.Series([f"a {each}, a lamp" for each in prop]),
        **{"Guest count": guests, "Watch time (hours)": 1.5, "likeCount": 3},
    )


@pytest.fixture(scope="module")
def run(table, quick, tmp_path_factory):
    return popnet.train(table, tmp_path_factory.mktemp("own"), overrides=[*quick, "terms.fusion=null"], use=OWN)


@pytest.mark.parametrize(
    ("option", "name", "better", "worse"),
    [
        ("--duration", "duration", "PT25M", "480"),
        ("--hour", "hour", "11 pm", "12:30"),
        ("--published", "hour", "2023-01-02 00:30", "2023-01-02 12:30"),
        ("--tags", "tags", "daily, cats", "daily, tax"),
        ("--series", "series", "q&a", "Lab Notes"),
        ("--guest-count", "guest_count", "5", "0"),
        ("--props", "props", "a drone, a lamp", "a desk, a lamp"),
    ],
)
def test_each_input_is_given_for_one_video_and_explained(run, cli, tmp_path, option, name, better, worse):
    video = "--headline", "a day", "--channel", "Channel 1", "--out", tmp_path
    high, low = (cli("explain", run.path, *video, option, value)[1] for value in (better, worse))
    assert high["lift"] - low["lift"] == pytest.approx(1, abs=0.45)
    assert high["shares"][name] > 0 > low["shares"][name] and high["shown_to_help"][name]


def test_a_text_has_word_effects_and_a_table_needs_no_option_again(run, table, tmp_path):
    texts = run.explain(out=tmp_path, headline="a day", channel="Channel 1", props="a drone, a lamp")["texts"]
    assert max(texts["props"], key=lambda word: word["effect"])["word"] == "drone,"
    assert {"series", "guest_count", "props", "hour"} <= set(
        popnet.load(run.path, table).predict(table[-1])[0]["inputs_used"]
    )
    with pytest.raises(PopnetError, match='guest_count "many" cannot be read'):
        run.predict(headline="a day", guest_count="many")


@pytest.mark.parametrize("name", ["Watch time (hours)", "likeCount", "views"])
def test_an_outcome_is_refused_by_its_name(table, name):
    with pytest.raises(PopnetError, match="is an outcome"):
        popnet.check(table, use=[name])


def test_an_outcome_is_refused_under_any_name(table, quick, tmp_path):
    with pytest.raises(PopnetError, match="gives the outcome away"):
        popnet.train(table.with_columns(buzz=pl.col("views") // 30), tmp_path, overrides=quick, use="buzz")
    with pytest.raises(PopnetError, match="no such column"):
        popnet.check(table, use="presenter")


def test_durations_are_read_in_their_usual_spellings():
    spelled = [
        "761",
        "761.4",
        "12:41",
        "0:12:41",
        "PT12M41S",
        "12m 41s",
        "1:00:00",
        "PT1H",
        "3,600",
        "P0D",
        "n/a",
        "long",
    ]
    read = cells("Duration", spelled)
    assert read.frame["duration"].to_list() == ["761"] * 6 + ["3600"] * 3 + [None] * 3
    assert len(read.notes) == 1 and '"long"' in read.notes[0]


def test_tags_are_read_as_exports_write_them():
    spelled = ['"a b"|"c"', "a b, c", "['a b', 'c']", "[none]"]
    assert cells("tags", spelled).frame["tags"].to_list() == ["a b, c"] * 3 + [None]
    assert cells("tags", [["a b", "c"]]).frame["tags"].to_list() == ["a b, c"]


def test_a_files_length_stands_in_for_the_column(run, tmp_path):
    video, given = encode(tmp_path / "a.mp4", noise(2), times=[0, 1500]), {"headline": "a day", "channel": "Channel 1"}
    assert run.predict(video=video, **given)[0]["score"] == run.predict(duration=1500, **given)[0]["score"]
    assert run.predict(video=video, duration=300, **given)[0]["score"] < run.predict(video=video, **given)[0]["score"]


def test_length_tells_shorts_where_a_table_has_both_kinds(quick, tmp_path):
    table, is_short = headlines(80, channels=1, effect=0).drop("followers"), pl.int_range(pl.len()) % 2 == 0
    table = table.with_columns(
        duration=pl.when(is_short).then(25).otherwise(600),
        views=pl.col("views") * pl.when(is_short).then(20).otherwise(1),
    )
    assert popnet.check(table)["formats"] == {"long": 40, "short": 40}
    assert popnet.check(table.with_columns(pl.col("duration") // 5))["formats"] == {"long": 80}
    assert popnet.check(table.with_columns(published=pl.date(2015, 1, 1 + pl.int_range(pl.len()) % 28)))["formats"] == {
        "long": 80
    }
    other = table.filter(~is_short).with_columns(channel=pl.lit("Long"), id="long " + pl.col("id"))
    run = popnet.train(pl.concat([table, other]), tmp_path, overrides=quick)
    for channel, factor in (("Channel 0", 20), ("Long", 1)):
        short, long = (run.predict(headline="a day", channel=channel, duration=seconds)[0] for seconds in (30, 700))
        assert short["usual_views"] / long["usual_views"] == pytest.approx(factor, rel=0.3)


def test_a_deep_check_tells_shorts_by_the_files_lengths(tmp_path):
    videos = [str(encode(tmp_path / f"{n}.mp4", noise(2, n), times=[0, 600 if n % 2 else 20])) for n in range(6)]
    table = headlines(6).with_columns(video=pl.Series(videos))
    assert popnet.check(table, deep=True, overrides=["features.frames=1"])["formats"] == {"long": 3, "short": 3}
