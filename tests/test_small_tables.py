"""Tables too small for a test split."""

from datetime import timedelta

import polars as pl
import pytest
from making import headlines

import popnet
from popnet.cli import show


def channel(count, **options):
    return headlines(count, channels=1, **options).drop("followers", "channel")


def predictions(run):
    return pl.read_csv(run.path / "test_predictions.csv")


@pytest.mark.parametrize(("dated", "tested"), [(True, 18), (False, 30)])
def test_thirty_videos_are_cross_validated_and_all_learned_from(tmp_path, quick, dated, tested):
    table = channel(30, dated=dated)
    run = popnet.train(table, tmp_path, overrides=[*quick, "min_age_days=0"])
    splits = pl.read_csv(tmp_path / "splits.csv")
    assert splits["id"].to_list() == table["id"].to_list() and set(splits["split"]) == {"train", "val"}
    assert (run.metrics["folds"], run.metrics["videos"]) == (4, tested)
    assert predictions(run)["id"].to_list() == table["id"].to_list()[-tested:]
    assert run.headlines(["agenda minutes", "secret amazing"])[0]["headline"] == "secret amazing"
    assert run.evaluate(explanations=True, out=tmp_path / "tested")["explanations"]["words"]["videos"] == 30
    assert "Are the explanations true?" in (tmp_path / "tested" / "report.html").read_text(encoding="utf-8")


def test_a_cross_validated_row_is_scored_without_its_own_views_or_later_ones(tmp_path, quick):
    table, settings = channel(60, dated=True), [*quick, "target=views", "target.threshold=10000"]
    before = predictions(popnet.train(table, tmp_path / "before", overrides=settings))
    edited = table.with_columns(views=pl.when(pl.col("id") == table["id"][40]).then(10**9).otherwise("views"))
    after = predictions(popnet.train(edited, tmp_path / "after", overrides=settings))
    moved = table.join(before.filter((before["score"] - after["score"]).abs() > 1e-9), "id")
    assert moved["published"].min() >= table["published"][40] + timedelta(days=14)


def test_weak_evidence_gives_a_leaning_and_no_claim(tmp_path, quick):
    run = popnet.train(channel(50, dated=True, effect=0.35), tmp_path, overrides=quick)
    ranked = run.headlines(["our agenda minutes", "our secret amazing"])
    assert ranked[0]["headline"] == "our secret amazing" and ranked[0]["score"] > ranked[1]["score"]
    assert [(row["tied_with_best"], row["shown_to_help"]) for row in ranked] == [(True, False)] * 2
    said = " ".join(show.headlines(ranked, ranked.measure))
    assert "only a leaning" in said and "best" not in said


def test_a_daily_channel_trains_although_few_videos_have_a_mature_past(tmp_path, quick):
    table = channel(30).with_columns(published=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len())))
    run = popnet.train(table.with_columns(collected=pl.date(2024, 6, 1)), tmp_path, overrides=quick)
    assert run.predict(headline="secret amazing")[0]["views"] > run.predict(headline="agenda minutes")[0]["views"]


def test_other_channels_lend_a_small_one_what_they_share(tmp_path, quick):
    peers = headlines(600, channels=10)
    own = channel(12, seed=3).filter(~pl.col("headline").str.contains("secret|agenda"))
    table = pl.concat(
        [peers, own.with_columns(channel=pl.lit("Small"), followers=pl.lit(10_000, pl.Int64))], how="diagonal"
    )
    run = popnet.train(table, tmp_path, overrides=[*quick, "terms.fusion=null"])
    good, bad = (run.predict(headline=f"our {word} day", channel="Small")[0] for word in ("secret", "agenda"))
    assert good["score"] - bad["score"] == pytest.approx(2, abs=0.8)
