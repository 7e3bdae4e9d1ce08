"""review, on a synthetic channel whose taste may change."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from kitchen import STRONG, kitchen

import popnet
from popnet import PopnetError
from popnet.reports.trust import input_lines

IDS = ["-AbC_12xyz0", "007", "7301234567890123456", "=1+1"]


@pytest.fixture(scope="module")
def later():
    """The next 150 videos, with ids that spreadsheets like to damage."""
    table = kitchen(150, seed=5).unique("headline", maintain_order=True)
    ids = pl.Series([*IDS, *(f"v{row}" for row in range(table.height - len(IDS)))])
    return table.with_columns(pl.col("published") + timedelta(800), id=ids, collected=date(2024, 1, 1))


def test_without_a_table_it_agrees_with_the_runs_own_figures(kitchen_run, tmp_path, cli):
    status, result, _ = cli("review", kitchen_run.path, "--out", tmp_path)
    metrics, videos = kitchen_run.metrics, result["videos"]
    assert status == 0 and len(videos) == metrics["videos"] == sum(month["count"] for month in result["months"])
    assert result["range_coverage"] == pytest.approx(metrics["range_coverage"])
    assert result["range_coverage"] == pytest.approx(
        np.mean([each["low"] <= each["views"] <= each["high"] for each in videos])
    )
    assert result["pair_accuracy"] == pytest.approx(metrics["test"]["model"]["pair_accuracy"]) and not result["retrain"]
    assert result["bias"] == pytest.approx(
        np.median([np.log2(each["views"] / each["predicted"]) for each in videos]), abs=1e-3
    )


def test_new_videos_get_predicts_numbers_and_learned_ones_are_left_out(kitchen_run, later, tmp_path):
    table = pl.concat([kitchen(20).with_columns(collected=date(2024, 1, 1)), later], how="diagonal")
    result, said = kitchen_run.review(table, out=tmp_path), {row["id"]: row for row in kitchen_run.predict(later)}
    assert len(result["videos"]) > 140 and "that the run learned from" in result["notes"][0] and not result["retrain"]
    for each in result["videos"]:
        assert [each["predicted"], each["low"]] == pytest.approx(
            [said[each["id"]]["views"], said[each["id"]]["views_low"]], abs=1
        )
    with pytest.raises(PopnetError, match=r"nothing to review \(left out: 20 that the run learned from"):
        kitchen_run.review(table.head(20), out=tmp_path)


@pytest.mark.parametrize(
    ("pattern", "factor", "reason"),
    [("|".join(STRONG), 0.25, "Taste has moved"), ("curry|pizza", 4, "misjudges"), ("", 0.4, "level has moved")],
)
def test_a_change_calls_for_retraining(kitchen_run, later, tmp_path, pattern, factor, reason):
    changed = pl.when(pl.col("headline").str.contains(pattern)).then(factor).otherwise(1) * pl.col("views")
    result = kitchen_run.review(later.with_columns(views=changed.round()), out=tmp_path)
    assert result["retrain"] and reason in " ".join(result["reasons"])
    assert "Retraining is due" in (tmp_path / "review.html").read_text(encoding="utf-8")


def test_a_run_that_fails_its_own_test_is_not_sent_back_to_the_same_table(kitchen_run, quick, tmp_path):
    table = kitchen(400)
    is_late = pl.col("published") > table["published"].sort()[330]
    table = table.with_columns(pl.col("views") * pl.when(is_late).then(1).otherwise(100), followers=1000)
    run = popnet.train(table, tmp_path / "run", overrides=[*quick, "terms.fusion=null"])
    failed, passed = (each.review(out=tmp_path / "review") for each in (run, kitchen_run))
    assert failed["retrain"] and "only a newer table" in failed["notes"][-1]
    assert "newer table" not in " ".join(passed["notes"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_what_was_said_is_judged_and_ids_survive(kitchen_run, later, tmp_path, suffix):
    said = {
        row["id"]: row["views"]
        for row in kitchen_run.predict(later.drop("views"), out=tmp_path / f"said{suffix}", age_days=900)
    }
    retitled = later.with_columns(headline=pl.col("headline") + " crispy again")
    result = kitchen_run.review(retitled, out=tmp_path, predictions=tmp_path / f"said{suffix}")
    assert {each["id"]: each["predicted"] for each in result["videos"]} == said and set(IDS) <= said.keys()


def test_a_plan_is_found_by_its_headline_and_the_file_stands_alone(kitchen_run, later, tmp_path, saved):
    plans = later[[7, 3]].select("headline").vstack(pl.DataFrame({"headline": ["=never made"]}))
    said = kitchen_run.predict(plans, out=tmp_path / "said.csv")
    written = pl.read_csv(tmp_path / "said.csv").row(0, named=True)
    assert (written["headline"], written["predicted_on"]) == (later["headline"][7], date.today().isoformat())
    assert written["run"].startswith("kitchen run ")
    numbered = later.with_columns(id=pl.int_range(1, pl.len() + 1))  # the plans' rows are 1, 2 and 3 too
    result = kitchen_run.review(numbered, out=tmp_path, predictions=[tmp_path / "said.csv"])
    assert [(each["id"], each["predicted"]) for each in result["videos"]] == [
        ("8", said[0]["views"]),
        ("4", said[1]["views"]),
    ]
    assert "1 predictions whose video" in result["notes"][0] and "too early" in result["notes"][1]
    with pytest.raises(PopnetError, match="not a file of predictions"):
        kitchen_run.review(later, out=tmp_path, predictions=saved(later))


def test_the_back_catalogue_lists_weak_headlines_by_scores_that_never_saw_them(kitchen_run, quick, tmp_path):
    listed = kitchen_run.review(out=tmp_path)["back_catalogue"]
    assert len(listed) == 10 and all("boring" in each["headline"] for each in listed[:5])
    assert all(each["against_usual"] < min(0, each["better"]["against_usual"]) for each in listed)
    table = kitchen(300)  # row 20 is among the oldest, which no rolling fold holds out
    viral = table.with_columns(pl.col("views") * pl.when(pl.int_range(pl.len()) == 20).then(30).otherwise(1))
    before, after = (
        popnet.train(each, tmp_path / name, overrides=[*quick, "terms.fusion=null"]).predictor.known["headline_lift"]
        for name, each in (("plain", table), ("viral", viral))
    )
    assert not before.has_nulls() and abs(after[20] - before[20]) < 0.1 < 0.4 < (after - before).max()


def test_a_share_of_pairs_comes_with_its_count_or_not_at_all(kitchen_run, later, tmp_path):
    many, few = (kitchen_run.review(later.head(count), out=tmp_path / str(count)) for count in (100, 8))
    for result in (many, few):
        said = kitchen_run.predict(later.filter(pl.col("id").is_in([each["id"] for each in result["videos"]])))
        views = {each["id"]: each["views"] for each in result["videos"]}
        against_usual = np.log2([(views[row["id"]] + 1) / (row["popular_views"] + 1) for row in said])
        assert result["pairs"] == pytest.approx((against_usual[:, None] - against_usual >= 1).sum(), rel=0.01)
    pages = [(tmp_path / name / "review.html").read_text(encoding="utf-8") for name in ("100", "8")]
    assert f"Of {many['pairs']:,} pairs that did clearly differently" in pages[0]
    assert few["pairs"] and "Too few pairs" in pages[1] and "% of " not in pages[1].partition("</table>")[0]
    lines = [next(input_lines(kitchen_run.metrics | {"pairs": count}))[2] for count in (21, 500)]
    assert "too few pairs (21)" in lines[0] and "times in 100" in lines[1]
