"""Headline advice cannot be fooled, and promises what held-out pairs gave. The channel is synthetic."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from kitchen import DISHES, DRAFT, HIT, PLAIN, STRONG, WITH, kitchen, with_hit

import popnet
from popnet.cli import show
from popnet.evaluation.ties import Closeness, alike_pairs, measured


@pytest.fixture(scope="module")
def table():
    return with_hit(kitchen(400))


@pytest.fixture
def run(kitchen_run):
    return kitchen_run


@pytest.mark.parametrize(
    ("headline", "reason"),
    [
        (f"{DRAFT} {' '.join(STRONG)}", "stuffed"),
        ("crispy crispy crispy crispy", "repeated"),
        (f"{DRAFT}!!!!!!!!!!!!", "repeated"),
        ("MY CRISPY TART WITH FRESH LEMON", "capitals"),
        ("xkqj vbnwr zzpt qwfgh", "gibberish"),
        ("Как приготовить хрустящий пирог", "another language"),
        ("My crispy motorcycle with brakes", "another subject"),
        (HIT.lower() + "!", "earlier video"),
    ],
)
def test_a_spoiled_headline_is_named_and_never_best(run, headline, reason):
    draft, spoiled = run.headlines([headline, DRAFT])
    assert (draft["headline"], draft["unusual"], draft["tied_with_best"]) == (DRAFT, [], True)
    assert reason in " ".join(spoiled["unusual"]) and not spoiled["tied_with_best"]
    assert (spoiled["gain"], spoiled["better_than"]) == (None, None)
    (answer,) = run.predict(headline=headline)
    assert (answer["unusual"], answer["score"]) == (spoiled["unusual"], pytest.approx(spoiled["score"], abs=1e-4))


def test_an_unusual_headlines_lift_shrinks_and_its_range_widens(run, tmp_path):
    ordinary, stuffed = run.headlines(["My crispy soup with fresh lemon", f"My soup {' '.join(STRONG)}"])
    assert 0 < stuffed["lift"] < ordinary["lift"] / 3
    assert stuffed["views_high"] / stuffed["views_low"] > 1.3 * ordinary["views_high"] / ordinary["views_low"]
    explained = run.explain(out=tmp_path, headline=stuffed["headline"])
    assert explained["shares"]["headline"] == pytest.approx(stuffed["lift"], abs=1e-4)
    assert "stuffed with keywords" in (tmp_path / "explanation.html").read_text() and "stuffed" in show.answer(
        explained
    )


def test_few_later_real_headlines_are_flagged_whatever_comes_with_them(run):
    later = kitchen(300, seed=1).select("headline")
    answers = run.predict(later)
    assert np.mean([bool(row["unusual"]) for row in answers]) <= 0.05
    assert [row["score"] for row in answers[:5]] == pytest.approx(
        [row["score"] for row in run.predict(later.head(5))], abs=1e-3
    )


def test_each_channel_has_its_own_house_style(tmp_path, quick):
    def loud(headline):
        return f"{headline.upper()} новый рецепт!!!!!!!!!!"

    table = pl.concat([kitchen(100), kitchen(100, 1, "Loud", loud), kitchen(3, 2, "Tiny")])
    run = popnet.train(table, tmp_path, overrides=[*quick, "terms.fusion=null", "logger=none"])
    asked = pl.DataFrame({"headline": loud("My easy tart with a lemon"), "channel": ["Kitchen", "Loud", "Tiny"]})
    assert [bool(row["unusual"]) for row in run.predict(asked)] == [True, False, False]


def test_an_old_hits_title_makes_a_new_video(run, table, tmp_path):
    same, marked, longer = (run.predict(headline=HIT + end)[0] for end in ("", "!", " recipe"))
    assert (
        marked["views"] == pytest.approx(same["views"], rel=0.05)
        and abs(longer["score"] - same["score"]) < 0.1 * same["lift"]
    )
    assert run.explain(out=tmp_path, headline=HIT)["similar"][0]["views"] == 1_000_000
    assert not run.predict(table[200])[0]["unusual"]


def test_the_best_stands_among_the_channels_own_with_its_examples(run, table):
    best, worst = run.headlines(["My boring tart with fresh lemon", "We cook crispy soup with fresh beans"])
    assert best["better_than"] > 0.8 and worst["better_than"] < 0.15
    assert (
        0.5 * (best["lift"] - worst["lift"]) / 2
        < best["gain"]
        == -worst["gain"]
        <= (best["lift"] - worst["lift"]) / 2 + 1e-5
    )
    assert best["alike_pairs"] >= 40 and 0.7 < best["alike_accuracy"] < 1 and not worst["tied_with_best"]
    examples = best["examples"]
    assert len(examples) == 4 and examples == sorted(examples, key=lambda past: -past["against_usual"])
    for past in examples:
        assert len(set(past["headline"].split()) & {"cook", "crispy", "soup", "fresh", "beans"}) >= 2
        earlier = table.filter(pl.col("published") <= date.fromisoformat(past["published"]) - timedelta(14))
        assert past["against_usual"] == pytest.approx(
            np.log2(past["views"] / earlier["views"].tail(30).median()), abs=0.1
        )


def test_a_run_that_knows_only_subjects_ties_wordings(tmp_path, quick):
    """Each of 12 dishes has its own level, and the words around it do nothing."""
    random, table = np.random.default_rng(0), kitchen(900).drop("published")
    dishes = random.choice(len(DISHES), table.height)
    subjects = [" ".join(f"{DISHES[dish]}{part}" for part in "abcde") for dish in dishes]
    wordings = [" ".join(random.choice(WITH + PLAIN + STRONG, 3, replace=False)) for _ in dishes]
    table = table.with_columns(
        headline=pl.Series(subjects) + " " + pl.Series(wordings),
        views=2 ** (10 + dishes / 4 + random.normal(0, 0.7, 900)),
    ).with_columns(pl.col("views").round())
    run = popnet.train(table, tmp_path, overrides=[*quick, "terms.fusion=null", "logger=none"])
    any_two, _, alike = run.predictor.model.closeness
    assert any_two.accuracy > 0.7 and alike.accuracy == pytest.approx(0.5, abs=0.1)
    assert any_two.payoff > 0.9 > 0.7 > alike.payoff and (alike.margin or np.inf) > 2 * any_two.margin


def test_the_promise_for_the_best_of_five_allows_for_the_winners_curse():
    random = np.random.default_rng(0)
    worth = random.normal(size=(4000, 5))
    lifts, outcomes = worth + random.normal(size=worth.shape), worth + random.normal(size=worth.shape)
    level = measured(lifts.ravel(), outcomes.ravel(), np.arange(20_000).reshape(-1, 2).T, 0.0, None)
    came = (outcomes[np.arange(4000), lifts.argmax(axis=1)] - outcomes.mean(axis=1)).mean()
    assert level.payoff * (lifts.max(axis=1) - lifts.mean(axis=1)).mean() == pytest.approx(came, rel=0.08)
    assert level.payoff == pytest.approx(0.5, abs=0.03) and level.accuracy == pytest.approx(2 / 3, abs=0.02)
    few = measured(
        lifts.ravel(), outcomes.ravel(), np.arange(10).reshape(-1, 2).T, 0.4, Closeness(0.0, 0.5, payoff=1.0)
    )
    assert few.margin is None or few.margin > 1


def test_alike_pairs_stay_within_their_group():
    frame = pl.DataFrame({"headline": ["a b c", "x y", "a b d", "a b c", "x y z", "q"], "key": list("123456")})
    pairs, overlaps = alike_pairs(frame, np.ones(6, bool), np.array([0, 0, 0, 1, 0, 1]))
    assert pairs.T.tolist() == [[1, 4], [0, 2]] and overlaps.tolist() == pytest.approx([2 / 3, 1 / 2])


def test_without_a_writer_the_deletions_that_help_are_suggested(run, cli):
    status, ranked, _ = cli("headlines", run.path, DRAFT, "--suggest", 1)
    assert status == 0 and [(row["headline"], row["suggested"]) for row in ranked] == [
        ("How to make tart with fresh lemon", True),
        (DRAFT, False),
    ]
    assert ranked[0]["score"] == pytest.approx(run.predict(headline=ranked[0]["headline"])[0]["score"], abs=1e-4)
    assert "scored, not shown to win" in "".join(show.headlines(ranked, run.predictor.model.target.measure))
    (alone,) = run.headlines(["My crispy soup"], suggest=3)
    assert "No deletion helps" in alone["warnings"][0]
