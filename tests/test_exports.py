"""Exports as they come. Every table here is synthetic, in the shape of a real one."""

import json
import zipfile
from datetime import UTC, date, datetime, timedelta

import av
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from making import encode, headlines, noise, write_rows
from PIL import Image

import popnet
from popnet import PopnetError
from popnet.data.table import TableOptions, read_table

DAYS = [datetime(2023, 11, 3, 10, 30, tzinfo=UTC) + timedelta(9 * number) for number in range(20)]
TIKTOKS = [str((int(day.timestamp()) << 32) + 12_345 + number) for number, day in enumerate(DAYS)]


def read(source, **options):
    return read_table(source, TableOptions(**options))


@pytest.mark.parametrize(
    "names",
    [
        (
            "video_id",
            "caption_text",
            "video_view_count",
            "owner_username",
            "taken_at_timestamp",
            "owner.follower_count",
        ),
        ("videoId", "text", "playCount", "authorMeta.name", "createTimeISO", "authorMeta.fans"),
        ("VIDEOID", "TEXT", "PLAYCOUNT", "authorname", "createtime", "authorfans"),
        ("aweme_id", "desc", "statistics.play_count", "author.uniqueId", "create_time", "authorStats.followerCount"),
        ("shortCode", "Video Title (Original)", "numViews", "Account username", "Video Publish Timestamp", "Page subs"),
    ],
)
def test_columns_are_known_by_the_words_of_their_names(names):
    decoys = {
        "channel_view_count": 9,
        "author.createTime": "2001-01-01",
        "music.title": "x",
        "Average view duration": 3,
    }
    decoys |= {"Subscribers gained": 1, "music.id": 4, "authorMeta.following": 2}
    table = read(pl.DataFrame([decoys | dict(zip(names, ("a1", "Soup", 120, "pot", "2024-03-15", 50), strict=True))]))
    assert table.columns == dict(
        zip(("id", "headline", "views", "channel", "published", "followers"), names, strict=True)
    )


@pytest.mark.parametrize("form", ["array.json", "wrapped.json", "lines.json", "lines.jsonl", "nested.parquet"])
def test_nested_records(tmp_path, form):
    records = [
        {
            "id": int(name),
            "desc": f"Soup {name}",
            "stats": {"playCount": 7, "x": {"y": 9}},
            "hashtags": [{"name": "a"}, {"name": "b"}],
        }
        for name in TIKTOKS
    ]
    if form.endswith("parquet"):
        pl.DataFrame(records).write_parquet(tmp_path / form)
    else:
        whole = json.dumps({"errors": [], "data": {"items": records}} if "wrapped" in form else records, indent=1)
        (tmp_path / form).write_text("\n".join(map(json.dumps, records)) if "lines" in form else whole)
    frame = read(tmp_path / form).frame
    assert (frame["id"].to_list(), frame["views"].sum()) == (TIKTOKS, 140)
    assert frame["tags"][0] == (None if form.endswith("parquet") else "a, b")
    assert read(tmp_path / form, columns={"views": "stats.x.y"}).frame["views"].sum() == 180


def test_studios_zip_and_its_unpacked_folder_give_the_table_by_video(tmp_path):
    members = {
        "Chart data.csv": "Date,Content,Video title,Duration,Views\n2024-03-01,aB3dEfGhIjk,Soup,60,2",
        "Table data.csv": "Content,Video title,Views,Watch time (hours)\nTotal,,30,1\n"
        "aB3dEfGhIjk,Soup,10,1\nxY3dEfGhIjk,Pie,20,0",
        "Totals.csv": "Date,Views\n2024-03-01,2",
    }
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
        archive.extractall(tmp_path / "export")
    for source in ("export.zip", "export"):
        assert read(tmp_path / source).frame.select("headline", "views").rows() == [("Soup", 10), ("Pie", 20)]


def test_tiktok_studio_has_ids_in_links_and_dates_without_years(tmp_path):
    rows = [
        ["June 1", f"Soup {name}", f"https://www.tiktok.com/@pot/video/{name}?lang=en", f"{day:%B} {day.day}", 10]
        for name, day in zip(TIKTOKS, DAYS, strict=True)
    ]
    path = write_rows(tmp_path / "t.csv", [["Time", "Video title", "Video link", "Post time", "Total views"], *rows])
    (tmp_path / "media").mkdir()
    for name in (*TIKTOKS[:3], "stranger"):
        (tmp_path / "media" / f"{name}.mp4").touch()
    frame = read(path, media=tmp_path / "media").frame
    assert frame.select("id", pl.col("published").dt.date()).rows() == [
        (name, day.date()) for name, day in zip(TIKTOKS, DAYS, strict=True)
    ]
    assert frame["video"].count() == 3 and popnet.check(path, media=tmp_path / "media")["unmatched_media"] == 1
    without = read(path, ignore=["Video link"])
    assert "published" not in without.columns and '"November 3", which has no year' in without.notes[0]


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("https://www.youtube.com/watch?t=3&v=-B3dEfGhIjk", "-B3dEfGhIjk"),
        ("https://youtu.be/aB3dEfGhIjk?si=x", "aB3dEfGhIjk"),
        ("https://youtube.com/shorts/aB3dEfGhIjk", "aB3dEfGhIjk"),
        ("https://www.instagram.com/reel/C-x_9/", "C-x_9"),
        ("https://www.facebook.com/pot/videos/soup/1234567890/", "1234567890"),
        ("https://example.org/a/1", "https://example.org/a/1"),
    ],
)
def test_ids_are_found_inside_links(link, name):
    assert read(pl.DataFrame({"url": [link], "title": ["Soup"]})).frame["id"][0] == name


def test_instagram_has_its_caption_in_the_description_and_rows_that_are_no_videos():
    kinds = ["IG reel", "IG story", "IG carousel", "IG image", "IG reel"]
    table = read(
        pl.DataFrame({"Post ID": list("12345"), "Description": list("abcde"), "Post type": kinds, "Views": [5] * 5})
    )
    assert table.frame.select("headline", "format").rows() == [("a", "short"), ("e", "short")]


def test_crowdtangles_links_and_scheduled_streams_are_no_videos():
    kinds = ["Native Video", "YouTube", "Video", "Live Video Scheduled", "Live Video Complete", "Native Video"]
    table = read(pl.DataFrame({"Message": list("abcdef"), "Type": kinds, "Post Views": [5, 0, 0, 0, 7, 0]}))
    assert table.frame["headline"].to_list() == ["a", "e", "f"]


def test_takeout_is_scored_with_its_lengths_in_milliseconds(headline_run):
    table = pl.DataFrame(
        {"Video ID": ["a"], "Approx Duration (ms)": [93_000], "Video Title (Original)": ["our secret"]}
    )
    assert read(table).frame["duration"][0] == "93" and headline_run.predict(table)[0]["inputs_used"] == ["headline"]


@pytest.mark.parametrize("first", [date(2017, 11, 12), date(2017, 12, 30), date(2018, 2, 27)])
def test_trending_dates_are_read_so_that_they_follow_publication(first):
    seen = [first + timedelta(days) for days in range(2, 6)]
    table = pl.DataFrame(
        {
            "video_id": "a",
            "title": "Soup",
            "publish_time": str(first),
            "views": range(4),
            "trending_date": [f"{day:%y.%d.%m}" for day in seen],
        }
    )
    assert read(table).frame["collected"].dt.date().to_list() == seen


def test_collection_before_publication_is_never_believed():
    table = pl.DataFrame(
        {"title": ["a", "b"], "published": ["2024-04-20", "2024-04-25"], "scraped_at": ["03/05/2024"] * 2}
    )
    assert read(table).frame["collected"][0] == datetime(2024, 5, 3)
    wrong = read(table.with_columns(scraped_at=pl.lit("2020-01-01")))
    assert "collected" not in wrong.columns and "before publication" in wrong.notes[0]


@pytest.mark.parametrize("year", [2023, 2062])
def test_one_mistyped_year_moves_no_other_age(year):
    table = headlines(200, dated=True)
    slip = table.with_columns(
        pl.when(pl.int_range(pl.len()) == 50).then(date(year, 12, 1)).otherwise("published").alias("published")
    )
    clean, found = popnet.check(table), popnet.check(slip)
    assert found["too_young"] == clean["too_young"] + 1 and f"row 51: {year}-12-01" in found["warnings"][0]


def test_one_date_on_every_row_is_no_date_and_35_rows_train():
    found = popnet.check(headlines(200).with_columns(published=date(2024, 1, 1)))
    assert (found["split"], found["too_young"]) == ("random", 0) and "Every video is dated 2024-01-01" in found[
        "warnings"
    ][0]
    days = pl.Series([date(2024, 1, 1) + timedelta(2 * day) for day in range(35)])
    assert popnet.check(headlines(35, channels=2).with_columns(published=days))["can_train"]


def test_channels_that_differ_in_case_are_one():
    table = pl.DataFrame({"title": list("abcd"), "channel": ["kitchen", "Kitchen", "Kitchen", "Garage"]})
    assert read(table).frame["channel"].to_list() == ["Kitchen"] * 3 + ["Garage"]


def test_damaged_ids_neither_merge_nor_split_videos(tmp_path):
    names = [17_900_000_000_000_001 + 3 * number for number in range(12)]
    whole = pl.DataFrame({"id": list(map(str, names)), "title": [f"Soup {name}" for name in names], "views": 10})
    with xlsxwriter.Workbook(tmp_path / "rounded.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([whole.columns, *((float(f"{name:.15g}"), f"Soup {name}", 20) for name in names)]):
            sheet.write_row(row, 0, cells)
    for tables in (tmp_path / "rounded.xlsx", [whole, tmp_path / "rounded.xlsx"]):
        assert [popnet.check(tables)[key] for key in ("videos", "views")] == [12, 240]
    broken = pl.DataFrame({"id": ["#NAME?"] * 3, "title": ["Soup", "Pie", "Pie"], "views": [5, 6, 7]})
    earlier = pl.DataFrame({"id": ["-B3dEfGhIjk"], "title": ["Soup"], "views": [1]})
    assert [popnet.check([earlier, broken])[key] for key in ("videos", "views")] == [2, 12]


def test_ids_that_were_saved_as_floats_are_the_same_ids():
    table = read(pl.DataFrame({"id": ["1041.0", "v1.0"], "title": ["Soup", "Stew"], "views": [5, 6]}))
    assert table.frame["given_id"].to_list() == ["1041", "v1.0"]


@pytest.mark.parametrize(
    ("name", "cell", "seconds"),
    [("Duration (ms)", each, "93") for each in ("93.000", "93 000", "93000 ms", "９３０００")]
    + [("duration", "９３", "93"), ("duration", "9.3E+01", "93"), ("duration", "٩٣", None)],
)
def test_a_duration_is_read_as_people_save_it(name, cell, seconds):
    assert read(pl.DataFrame({"title": ["Soup"], name: [cell]})).frame["duration"].to_list() == [seconds]


def test_a_stray_cell_in_the_far_corner_is_refused_at_once(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["title", "views"])
        sheet.write(1_048_575, 16_383, "x")
    with pytest.raises(PopnetError, match="column XFD and row 1,048,576"):
        read(tmp_path / "far.xlsx")


def test_check_names_what_it_did_not_use(cli, saved):
    table = headlines(60, dated=True).rename({"published": "Wann", "channel": "Marke", "followers": "Gefolge"})
    _, found, _ = cli(
        "check", saved(table.with_columns(likes=pl.col("views"), thumbnail_url=pl.lit("https://example.org/a.jpg")))
    )
    assert found["unused"] == ["Marke", "Gefolge", "Wann", "likes", "thumbnail_url"]
    said = " ".join(found["warnings"])
    assert (
        all(hint in said for hint in ("published=Wann", "channel=Marke", "followers=Gefolge", "popnet pull"))
        and "likes" not in said
    )


def test_downloads_are_found_by_their_content(tmp_path):
    for name in ("a", "b", "c"):
        info = {"id": name, "title": "Video by pot.example", "description": f"Soup {name}", "view_count": 5}
        (tmp_path / f"Soup [{name}].info.json").write_text(json.dumps(info))
    encode(tmp_path / "a.mp4", noise(2)).rename(tmp_path / "Soup [a].f137.mp4")
    encode(tmp_path / "b.mp4", noise(2)).rename(tmp_path / "Soup [b].unknown_video")
    encode(tmp_path / "stranger.mp4", noise(2))
    with av.open(str(tmp_path / "Soup [a].f13.mp4"), "w") as sound:
        stream, frame = (
            sound.add_stream("aac", 8000),
            av.AudioFrame.from_ndarray(np.zeros((1, 1024), "f"), "fltp", "mono"),
        )
        frame.rate = 8000
        sound.mux([*stream.encode(frame), *stream.encode()])
    Image.fromarray(noise(1)[0]).save(tmp_path / "Soup [c].image", "JPEG")
    table = read(tmp_path)
    assert table.frame.select("headline", pl.col("video", "thumbnail").str.extract(r"\](.*)")).rows() == [
        ("Soup a", ".f137.mp4", None),
        ("Soup b", ".unknown_video", None),
        ("Soup c", None, ".image"),
    ]
    assert table.unmatched == [str(tmp_path / "stranger.mp4")]


@pytest.mark.parametrize("address", ["https://www.youtube.com/@pot?si=x", "youtube.com/@pot", "@pot"])
def test_a_channels_address_gets_the_way_in(cli, address, tmp_path):
    for words in (["check"], ["train", "--out", tmp_path]):
        status, _, message = cli(*words, address)
        assert (
            status == 2
            and "YouTube Studio" in message
            and "popnet pull" in message
            and "yt-dlp --skip-download" in message
        )
