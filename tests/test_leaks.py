"""Ways in which an outcome could reach its own score, or a figure could flatter."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from making import headlines, picture

import popnet
from popnet import PopnetError
from popnet.cli import show
from popnet.data.catalogue import build_catalogue
from popnet.data.folds import make_folds
from popnet.data.identity import with_keys
from popnet.data.table import TableOptions, read_table
from popnet.settings import compose_settings


def catalogue(frame, *overrides):
    return build_catalogue(read_table(frame, TableOptions()), compose_settings(overrides))


@pytest.mark.parametrize("columns", [[], ["published", "followers"], ["published", "id"]])
def test_a_history_does_not_make_training_rows_test_rows(quick, tmp_path, columns):
    table = headlines(300, dated=True).drop(columns)
    run = popnet.train(table, tmp_path, overrides=quick)
    plain, updated = run.evaluate(table), popnet.load(run.path, history=table).evaluate(table)
    assert updated["left_out"] == plain["left_out"] and updated["videos"] == run.metrics["videos"]
    assert updated["test"]["model"]["spearman"] == pytest.approx(run.metrics["test"]["model"]["spearman"], abs=1e-3)
    if columns:  # without dates nothing rolls forward, so new rows may not see each other either
        new = headlines(100, seed=9).drop(columns, strict=False).with_columns(pl.col("headline") + " anew")
        assert popnet.load(run.path, history=new).evaluate(new)["test"] == run.evaluate(new)["test"]


def test_training_rows_are_known_without_their_ids_and_channels(headline_run, dated_table):
    with pytest.raises(PopnetError, match="learned from 500 of its rows"):
        headline_run.evaluate(dated_table.head(500).drop("id", "channel"))


def test_a_history_keeps_known_ages_and_namesakes(headline_run, dated_table):
    again = popnet.load(headline_run.path, dated_table[1500:1600]).predictor.known
    assert again.sort("id")["age"].equals(headline_run.predictor.known.sort("id")["age"])
    namesake = dated_table[10].drop("id").with_columns(published=date(2023, 1, 1), collected=date(2023, 3, 1))
    assert popnet.load(headline_run.path, namesake).predictor.known.height == again.height + 1


def test_young_videos_are_no_history_however_many_they_are(headline_run, capsys):
    young = headlines(40, channels=1, seed=7).with_columns(
        views=1, published=date(2023, 1, 1), collected=date(2023, 1, 4)
    )
    video = {"headline": "a day", "channel": "Channel 0"}
    assert popnet.load(headline_run.path, young).predict(**video) == headline_run.predict(**video)
    assert "40 videos of The data frame are under 14 days old" in capsys.readouterr().err
    mature = headlines(35, seed=8).with_columns(published=date(2022, 12, 1), collected=date(2023, 1, 4))
    result = headline_run.evaluate(pl.concat([young, mature], how="vertical_relaxed"))
    assert (result["videos"], result["left_out"]) == (35, {"trained_on": 0, "too_young": 40, "unusable": 0})
    assert "Left out: 40 too young to judge." in show.metrics(result)


@pytest.mark.parametrize(
    ("title", "headline"),
    [
        ("3.2K views · 21 reactions | Tiny pie | Pot", "Tiny pie | Pot"),
        ("19M views · 1,204 reactions · 3 shares ｜ Tiny pie", "Tiny pie"),
        ("1,2 Mio. Aufrufe · 40 Reaktionen | Kuchen", "Kuchen"),
        ("Tiny pie | 12K views · 9 likes", "Tiny pie"),
        ("10 Plays | Best of the week", "10 Plays | Best of the week"),
        ("5 ingredients · 10 minutes | Pasta", "5 ingredients · 10 minutes | Pasta"),
        ("How I got 1M views | Q&A", "How I got 1M views | Q&A"),
        ("3 views of Paris", "3 views of Paris"),
    ],
)
def test_a_platforms_counts_are_no_part_of_the_headline(title, headline):
    assert read_table(pl.DataFrame({"title": [title], "views": 1}), TableOptions()).frame["headline"][0] == headline


def test_single_counts_go_where_many_rows_have_one():
    table = headlines(20).with_columns(title=pl.format("{} reactions | {}", "views", "headline"))
    assert read_table(table.drop("headline"), TableOptions()).frame["headline"].equals(table["headline"])


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("headline", pl.format("Part 2: {} ({}K megtekintés)", "headline", (pl.col("views") / 1000).round(1))),
        (
            "description",
            pl.format("Liked by {} people since 2020", pl.col("views") // (30 + pl.int_range(pl.len()) % 9)),
        ),
        ("category", pl.col("views").bin_ranks(3, labels=["flop", "fair", "hit"]).cast(pl.String)),
        ("category", (pl.col("views") / pl.col("followers")).bin_ranks(2, labels=["flop", "hit"]).cast(pl.String)),
    ],
)
def test_an_input_that_gives_the_outcome_away_stops_training(tmp_path, column, text):
    table = headlines(200, dated=True).with_columns(text.alias(column))
    assert not popnet.check(table)["can_train"]
    for verb in (popnet.train, popnet.compare):
        with pytest.raises(PopnetError, match=f"The {column} column of .* gives the outcome away"):
            verb(table, tmp_path)


def test_episode_numbers_in_a_growing_channel_give_nothing_away():
    episode = pl.int_range(1, pl.len() + 1)
    table = headlines(300, channels=1, dated=True, effect=0)
    table = table.with_columns(headline=pl.format("Episode {}", episode), views=pl.col("views") * episode**2)
    assert popnet.check(table)["can_train"]


def test_duplicates_share_a_key_and_different_videos_do_not():
    rows = [
        ("a.mp4", "1.jpg", "A"), ("a.mp4", "2.jpg", "B"), (None, "2.jpg", "C"),  # one video under two thumbnails
        (None, "3.jpg", "D"), (None, "4.jpg", "d"), (None, "4.jpg", "E"), (None, None, "E"),  # the same, without files
        ("b.mp4", "5.jpg", "F"),
        ("c.mp4", "5.jpg", "F"),  # another episode
    ]  # fmt: skip
    frame = read_table(pl.DataFrame(rows, ["video", "thumbnail", "headline"], orient="row"), TableOptions()).frame
    assert with_keys(frame)["key"].rle_id().to_list() == [0, 0, 0, 1, 1, 1, 1, 2, 3]


@pytest.mark.parametrize("split", ["random", "time", "channel"])
def test_reposts_under_other_thumbnails_never_cross_a_made_split_or_a_fold(split):
    number = pl.int_range(pl.len())
    table = headlines(400, channels=20, dated=True).with_columns(
        video=pl.format("{}.mp4", number % 347), thumbnail=pl.format("{}.jpg", number)
    )
    made = catalogue(table, f"split={split}")
    used = made.frame.filter(pl.col("split") != "gap")
    assert used.group_by("video").agg(pl.col("split").n_unique())["split"].max() == 1
    assert split != "channel" or used.group_by("channel").agg(pl.col("split").n_unique())["split"].max() == 1
    fitted = used.filter(pl.col("split") != "test")
    folds = make_folds(fitted, made.split_kind)
    for fold, rows in enumerate(folds.fitted.T):
        assert rows.any() and not set(fitted["video"].filter(rows)) & set(fitted["video"].filter(folds.fold == fold))


def test_what_a_row_is_taken_for_does_not_depend_on_its_batch(thumbnail_run, pictured):
    row = pictured[200].select("thumbnail", "channel", headline=pl.lit("a day"))
    scores = [thumbnail_run.predict(pl.concat([row] * count))[0]["score"] for count in (1, 20, 21)]
    by_id = thumbnail_run.predict(row.with_columns(id=pictured["id"][200:201]))[0]["score"]
    assert scores == pytest.approx([by_id] * 3, abs=1e-5)


def test_a_known_video_under_a_new_thumbnail_is_no_test_video(thumbnail_run, pictured, tmp_path):
    again = pictured.head(3).drop("id").with_columns(collected=pl.col("published") + timedelta(days=99))
    again = again.with_columns(thumbnail=pl.Series([picture(tmp_path / f"{n}.png", 0.5, 2000 + n) for n in range(3)]))
    with pytest.raises(PopnetError, match="learned from 3 of its rows"):
        thumbnail_run.evaluate(again)


def test_an_arms_score_never_sees_the_other_arms_of_its_test(with_folds, tmp_path):
    random, arms = np.random.default_rng(0), headlines(900, channels=1).unique("headline", maintain_order=True)
    clicks = random.binomial(5000, 0.02 * np.sqrt(arms["views"] / arms["views"].median()))
    table = arms.select("id", "headline", test=np.arange(arms.height) // 3, impressions=5000, clicks=clicks)
    run = popnet.train(table, tmp_path, overrides=[*with_folds, "target=clicks"])
    own, other = (
        popnet.load(run.path, table.filter(test=test).with_columns(clicks=pl.Series([4000, 1, 1]))) for test in (7, 8)
    )
    for asked in (table.filter(test=7), table.filter(test=7).select("headline", "impressions")):
        plain, after_own, after_other = ([row["score"] for row in each.predict(asked)] for each in (run, own, other))
        assert after_own == pytest.approx(plain, abs=1e-4) and after_other != pytest.approx(plain, abs=1e-3)
