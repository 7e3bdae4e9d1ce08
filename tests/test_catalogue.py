import math
import statistics
from datetime import timedelta

import polars as pl
import pytest
from making import headlines

import popnet
from popnet.data.catalogue import build_catalogue
from popnet.data.table import TableOptions, read_table
from popnet.settings import compose_settings


def catalogue(frame, *overrides):
    return build_catalogue(read_table(frame, TableOptions()), compose_settings(overrides))


def test_the_label_is_cut_at_the_median_of_the_training_rows():
    frame = pl.DataFrame(
        {
            "title": list("abcdef"),
            "views": [9, 19, 39, 14, 24, 9999],
            "followers": 10,
            "split": ["train"] * 3 + ["Validation", "test", "test"],
        }
    )
    made = catalogue(frame)
    assert made.target.cut == pytest.approx(1.0)
    assert made.frame["label"].to_list() == [False, False, True, False, True, True]
    assert made.frame["split"].to_list() == ["train"] * 3 + ["val", "test", "test"]


def test_unusable_rows_are_skipped_each_with_its_reason():
    frame = headlines(40).cast(pl.String)
    frame[0, "views"], frame[1, "views"], frame[2, "followers"], frame[3, "headline"], frame[4, "views"] = (
        "12k",
        None,
        "0",
        " ",
        "-5",
    )
    reasons = {row["row"]: row["reason"] for row in popnet.check(frame)["skipped"]}
    assert reasons.pop(1).startswith('views is "12k", which is not a number')
    assert reasons == {2: "no views", 3: "no followers", 4: "no headline, video or thumbnail", 5: "negative views"}


@pytest.mark.parametrize(
    ("frame", "overrides", "divisor"),
    [
        (headlines(60), [], "followers"),
        (headlines(60).drop("followers"), [], "usual"),
        (headlines(60, channels=30).drop("followers"), [], "none"),
        (headlines(60, dated=True).drop("followers", "channel"), [], "usual"),
        (headlines(60), ["target.threshold=50000"], "none"),
    ],
)
def test_the_divisor_is_decided_once_a_table(frame, overrides, divisor):
    assert catalogue(frame, *overrides).target.divisor.key == divisor


def test_a_fixed_cut_and_a_quantile_and_a_column():
    frame = headlines(200).with_columns(retention=pl.col("views") % 97 / 100)
    assert catalogue(frame, "target.threshold=50000").frame["label"].to_list() == (frame["views"] > 50_000).to_list()
    assert catalogue(frame, "target.quantile=0.75").frame.filter(split="train")["label"].mean() == pytest.approx(
        0.25, abs=0.01
    )
    cut = popnet.check(frame, overrides=["target=column", "target.column=retention", "target.threshold=0.5"])
    assert sum(split["videos"] * split["popular"] for split in cut["splits"].values()) == pytest.approx(
        (frame["retention"] > 0.5).sum()
    )


def test_age_runs_to_the_collection_date_and_a_young_table_is_kept_whole():
    frame = headlines(100, dated=True)  # ten days apart
    assert catalogue(frame).frame.height == 98
    assert catalogue(frame.with_columns(collected=pl.col("published") + timedelta(days=14))).frame.height == 100
    young = catalogue(frame.with_columns(collected=pl.col("published") + timedelta(days=2)))
    assert young.frame.height == 100
    assert "all are kept" in young.notes[0]


@pytest.mark.parametrize("dated", [True, False])
def test_the_usual_is_the_median_of_the_channels_known_videos(dated):
    frame = headlines(300, channels=3, dated=dated).with_columns(pl.col("headline") + pl.col("id"))
    frame[3, "headline"] = frame[9, "headline"] = frame[0, "headline"]
    made = catalogue(frame, "target=usual")
    rows = made.mature.to_dicts()
    for row in made.frame.to_dicts():
        past = [other for other in rows if other["channel"] == row["channel"] and other["headline"] != row["headline"]]
        if dated:
            past = [other for other in past if other["published"] + timedelta(days=14) <= row["published"]][-30:]
        else:
            past = [other for other in past if other["split"] == "train"]
        if len(past) < 3:  # a channel's first videos are set against each other
            first = [other for other in rows if other["channel"] == row["channel"]][:10]
            assert row["offset"] == pytest.approx(
                statistics.mean(each["value"] for each in first if each["id"] != row["id"])
            )
            continue
        assert row["offset"] == pytest.approx(statistics.median(math.log2(other["views"] + 1) for other in past))


def test_shorts_have_their_own_usual():
    frame = pl.DataFrame(
        {"title": list(map(str, range(40))), "channel": "a", "format": ["Short", "long"] * 20, "views": [1023, 15] * 20}
    )
    assert catalogue(frame).frame["offset"].to_list() == [10, 4] * 20


def test_a_split_by_time_tests_the_newest_and_fits_only_what_was_mature_by_then():
    frame = catalogue(headlines(1000, dated=True).with_columns(pl.col("headline") + pl.col("id"))).frame
    test, val, train = (frame.filter(split=split)["published"] for split in ("test", "val", "train"))
    assert train.max() < val.min() and val.max() + timedelta(days=14) <= test.min()
    assert [len(rows) / frame.height for rows in (train, val, test)] == pytest.approx([0.7, 0.1, 0.2], abs=0.02)


@pytest.mark.parametrize(("split", "together"), [("random", "headline"), ("channel", "channel")])
def test_a_made_split_keeps_groups_together(split, together):
    frame = catalogue(
        headlines(600, channels=20).with_columns(headline="title " + (pl.int_range(600) % 200).cast(pl.String)),
        f"split={split}",
    ).frame
    assert frame.group_by(together).agg(pl.col("split").n_unique())["split"].max() == 1
    assert frame["split"].n_unique() == 3


def test_check_finds_missing_media_and_duplicates_across_a_given_split(tmp_path, saved):
    (tmp_path / "a.mp4").write_bytes(b"not a video")
    table = saved(
        pl.DataFrame({"video": ["a.mp4", "b.mp4", "a.mp4"], "views": [1, 2, 3], "split": ["train", "val", "test"]})
    )
    result = popnet.check(table)
    assert result["missing_media"] == [{"row": 3, "path": str(tmp_path / "b.mp4")}]
    assert (result["duplicates"], result["duplicates_across_splits"], result["can_train"]) == (1, [2, 4], False)
    assert "unreadable_media" not in result
    assert [failure["id"] for failure in popnet.check(table, deep=True)["unreadable_media"]] == ["1", "2", "3"]


@pytest.mark.parametrize(
    "text", ["title,views\n", "title,views\na,1\n", "title\na\n", "views,published\n,2024-01-01\n"]
)
def test_check_succeeds_on_any_readable_table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert popnet.check(tmp_path / "t.csv")["can_train"] is False
