import gzip
import json
from datetime import datetime

import polars as pl
import pytest
from making import write_rows

import popnet
from popnet import PopnetError
from popnet.data import sheets
from popnet.data.table import TableOptions, read_table

HEADER = ["video_id", "title", "view_count", "channel_subscribers", "publishedAt"]
ROWS = [
    ["007", 'Soup, "fast"; good', "1203450", "12000", "2024-03-15"],
    ["122900000000000701", "Crème\nbrûlée", "845", "12000", "2024-04-02"],
    ["-abc", "视频 🎬", "407137", "12500", "2024-05-30"],
]
COLUMNS = ["id", "headline", "views", "followers", "published"]
EXPECTED = [
    (name, title, float(views), float(followers), datetime.fromisoformat(day))
    for name, title, views, followers, day in ROWS
]


def read(source, **options):
    return read_table(source, TableOptions(**options))


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("above", [[], [["Report, March; 2024"], []]])
def test_separators_titles_and_empty_rows_change_nothing(tmp_path, separator, above):
    rows = [*above, [name.upper() for name in HEADER], ROWS[0], [], [""] * 5, *ROWS[1:]]
    frame = read(write_rows(tmp_path / "t.csv", rows, delimiter=separator)).frame
    assert frame.select(COLUMNS).rows() == EXPECTED
    assert frame["row"].to_list() == [len(above) + row for row in (2, 5, 6)]


@pytest.mark.parametrize("kind", ["csv.gz", "parquet", "jsonl", "xlsx", "bom.csv", "frame"])
def test_every_format_reads_alike(tmp_path, kind):
    path, clean = tmp_path / f"t[1].{kind}", write_rows(tmp_path / "clean.csv", [HEADER, *ROWS]).read_bytes()
    frame = pl.DataFrame(EXPECTED, schema=HEADER, orient="row")
    {
        "csv.gz": lambda: path.write_bytes(gzip.compress(clean)),
        "bom.csv": lambda: path.write_bytes(b"\xef\xbb\xbf" + clean),
        "parquet": lambda: frame.write_parquet(path),
        "jsonl": lambda: frame.write_ndjson(path),
        "xlsx": lambda: frame.write_excel(path, position="A3"),
        "frame": lambda: None,
    }[kind]()
    assert read(frame if kind == "frame" else path).frame.select(COLUMNS).rows() == EXPECTED


def test_a_channels_id_wins_and_outcomes_are_never_columns():
    frame = pl.DataFrame(
        {"Titel": ["a"], "channel": ["Name"], "channel_id": ["UC1"], "likes": [3], "Plays": [5], "x": ["b"]}
    )
    assert read(frame).columns == {
        "headline": "Titel",
        "views": "Plays",
        "channel": "channel_id",
        "channel_name": "channel",
    }
    assert read(frame, columns={"headline": "x"}, ignore="channel").columns == {"headline": "x", "views": "Plays"}


def test_ids_are_row_numbers_without_the_column():
    assert read(pl.DataFrame({"title": ["a", "b"]})).frame["id"].to_list() == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title,views\nCrème,1\n".encode("cp1252"), "not UTF-8"),
        ("title,views\na,1\n".encode("utf-16"), "not UTF-8"),
        (b"", "is empty"),
        (b"title,views\na,1\nb, c,2\n", "row 3: there are 3 cells under 2"),
        (b'title,views\n"a,1\nb,2\n', "row 2: a double quote is not closed"),
        (b"id,title,views\n1.229E+17,a,1\n", "rounded by a spreadsheet"),
        (b"title,views,views\na,1,2\n", "two different columns"),
        (b"title,views\n" + b"x" * 200_000 + b",1\n", "row 2: a cell is longer than the limit"),
        (b"one,two\n1,2\n", "no column that popnet knows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(PopnetError, match=message):
        read(tmp_path / "t.csv")


def test_a_table_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TABLE_BYTES", 1 << 20)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"title,views\n" + b"a,1\n" * 500_000))
    with pytest.raises(PopnetError, match="unpacks to over 1 MB"):
        read(tmp_path / "t.csv.gz")


def test_the_latest_observation_of_an_id_wins():
    def table(views, day):
        return pl.DataFrame({"id": ["a", day], "title": ["A", "B"], "views": [views, 1], "collected": [day] * 2})

    assert popnet.check([table(70, "2024-06-01"), table(90, "2024-01-01")])["views"] == 70 + 1 + 1


STUDIO = [
    ["aB3dE5gH7jK", "Total mess", "Jul 7, 2024", "500", "12"],
    ["-B3dE5gH7jZ", "Bread", "Aug 31, 2024", "200", "-1"],
]


@pytest.mark.parametrize(
    ("header", "total"),
    [
        (["Content", "Video title", "Video publish time", "Views", "Subscribers"], "Total"),
        (
            [
                "Vi\xaddeo",
                "Vi\xaddeo\xadti\xadtel",
                "Veröffentlichungszeitpunkt des Videos",
                "Auf\xadru\xadfe",
                "Abonnenten",
            ],
            "Ge\xadsamt",
        ),
        (["Contenu", "Nom", "Heure de publication de la vidéo", "Vues", "Abonnés"], "Ensemble"),
    ],
)
def test_a_studio_export_has_no_followers_and_its_total_is_no_video(tmp_path, header, total):
    rows = [header, [total, "", "", "900", "11"], *STUDIO, ["Showing top 500 results"]]
    result = popnet.check(write_rows(tmp_path / "t.csv", rows))
    assert (result["videos"], result["views"]) == (2, 700)
    assert set(result["columns"]) == {"id", "headline", "published", "views"}
    assert "cut off" in result["warnings"][0]


@pytest.mark.parametrize(
    "rows",
    [
        [["Date", "Views"], ["2020-03-01", "795"]],
        [
            ["Date", "Content", "Video title", "Video publish time", "Views"],
            *([day, *STUDIO[0][:4]] for day in ("2024-09-01", "2024-09-02")),
        ],
    ],
)
def test_views_by_day_are_refused(tmp_path, rows):
    with pytest.raises(PopnetError, match="table by video"):
        popnet.check(write_rows(tmp_path / "t.csv", rows))


def test_a_meta_export_keeps_videos_and_reels_and_is_month_first(tmp_path):
    header = ["Post ID", "Page name", "Title", "Publish time", "Post type", "Date", "Views"]
    rows = [
        [str(index), "Page", "a", "07/02/2025 03:58", kind, "Lifetime", "10"]
        for index, kind in enumerate(["Videos", "Reels", "Photos"])
    ]
    frame = read(write_rows(tmp_path / "t.csv", [header, *rows])).frame
    assert frame.select("format", "published").rows() == [
        (kind, datetime(2025, 7, 2, 3, 58)) for kind in ("long", "short")
    ]


def test_views_over_a_date_range_are_pointed_out():
    days = [f"2023-{month:02}-15" for month in range(1, 13)]
    lifetime = pl.DataFrame({"title": days, "published": days, "views": [5000] * 12})
    assert not popnet.check(lifetime)["warnings"]
    assert "date range" in popnet.check(lifetime.with_columns(views=pl.Series([20] * 9 + [5000] * 3)))["warnings"][0]


def test_a_folder_of_downloads_is_a_table(tmp_path):
    info = {
        "id": "abc",
        "title": "v1.2",
        "view_count": 7,
        "channel_follower_count": 90,
        "upload_date": "20240315",
        "epoch": 1720000000,
    }
    (tmp_path / "v1.2 [abc].info.json").write_text(json.dumps(info | {"media_type": "short"}))
    (tmp_path / "list.info.json").write_text(json.dumps({"_type": "playlist", "id": "UC"}))
    for name in ("v1.2 [abc].webm", "v1.2 [abc].webp"):
        (tmp_path / name).touch()
    assert read(tmp_path).frame.select(
        "id", "views", "followers", "published", "format", "video", "thumbnail"
    ).rows() == [
        (
            "abc",
            7,
            90,
            datetime(2024, 3, 15),
            "short",
            str(tmp_path / "v1.2 [abc].webm"),
            str(tmp_path / "v1.2 [abc].webp"),
        )
    ]


def test_media_is_matched_by_id_or_title_but_never_by_a_shared_title(tmp_path):
    names = ["Other [aB3dE5gH7jK].mp4", "why_ this works.MOV", "Live.mp4", "4.mp4"]
    for name in names:
        (tmp_path / name).touch()
    frame = pl.DataFrame(
        {"id": ["aB3dE5gH7jK", "1", "2", "3", "4"], "title": ["x", "Why: this works?", "Live", "Live", "y"]}
    )
    assert read(frame, media=tmp_path).frame["video"].to_list() == [
        name and str(tmp_path / name) for name in (*names[:2], None, None, names[3])
    ]
