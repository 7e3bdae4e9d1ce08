"""Claims have the error rates that they state, and none denies another."""

import itertools

import numpy as np
import polars as pl
import pytest
from making import headlines

import popnet
from popnet.cli import show
from popnet.data.targets import DIVISORS, Target, measure_of
from popnet.evaluation.held_out import HeldOut, prove
from popnet.evaluation.metrics import count_pairs, sample_measures
from popnet.evaluation.units import effective_count, with_units
from popnet.evaluation.verdict import judge

VIEWS = Target(measure_of("views"), DIVISORS["none"], 0.0)
ROWS = 200


def rows_of(outcomes, channels, *, known=False, dated=False):
    rows = pl.DataFrame({"y": outcomes, "label": outcomes > 0, "channel": channels.astype(str), "test": None})
    number = pl.int_range(pl.len())
    rows = rows.with_columns(key=number.cast(pl.String), published=number.cast(pl.Date) if dated else None)
    return with_units(rows, rows["channel"] if known else rows["channel"].clear())


def draw(kind, random):
    """Values that go together as this kind of table's do."""
    noise = random.normal(size=ROWS)
    if kind == "one wandering channel":
        return noise + np.convolve(random.normal(size=ROWS + 9), np.ones(10), "valid") / 2
    return noise + (kind == "five unseen channels") * 2 * random.normal(size=5).repeat(ROWS // 5)


@pytest.mark.parametrize("kind", ["ungrouped", "five unseen channels", "one wandering channel"])
@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 3), (3, 30, 40)])
def test_of_40_tables_few_without_signal_and_most_with_it_give_a_claim(kind, effect, least, most):
    adds = helps = 0
    channels = np.arange(ROWS) // (ROWS // 5 if kind == "five unseen channels" else ROWS)
    for seed in range(40):
        random = np.random.default_rng(seed)
        signals = {name: draw(kind, random) for name in ("headline", "thumbnail", "weekday")}
        outcomes = draw(kind, random) + effect * signals["headline"]
        rows = rows_of(outcomes, channels, dated=kind == "one wandering channel")
        scores = {"model": signals["headline"], "channel": np.zeros(ROWS), "followers": np.zeros(ROWS)}
        samples, units = (
            sample_measures(rows, scores, dict.fromkeys(scores, np.zeros(ROWS)), VIEWS),
            rows["unit"].to_numpy(),
        )
        adds += bool(judge(samples, ROWS, effective_count(units), proven=[], has_history=False, has_baseline=True).adds)
        held = HeldOut(np.ones(ROWS, bool), outcomes, np.zeros(ROWS, np.int64), units, rolling=True)
        helps += any(evidence["helps"] for evidence in prove([(held, signals)]).values())
    assert least <= adds <= most and (least if kind != "five unseen channels" else 0) <= helps <= most


def test_pairs_are_counted():
    rows = rows_of(np.array([0, 0.5, 1, 3, 0, 9]), np.array([0, 0, 0, 0, 1, 2]))
    assert count_pairs(rows, VIEWS) == {"pairs": 4}


@pytest.mark.parametrize(("gain", "has_baseline"), [*itertools.product([-0.3, 0, 0.3], [True, False])])
def test_content_is_said_to_add_nothing_only_where_no_proof_stands(gain, has_baseline):
    samples = {name: {"spearman": np.full(401, 0.4)} for name in ("channel", "followers")}
    samples["model"] = {"spearman": 0.4 + gain + np.r_[0, np.linspace(-0.1, 0.1, 400)]}
    verdict = judge(samples, 500, 500, proven=["headline"], has_history=True, has_baseline=has_baseline)
    assert verdict.adds is (True if gain > 0 else False if gain < 0 and has_baseline else None)
    assert ("adds nothing" in verdict.sentence) == (verdict.adds is False)


def test_test_rows_that_deny_an_input_withdraw_its_claim_from_the_advice(with_folds, tmp_path):
    learned, reversed_taste = headlines(900), headlines(300, effect=-1, seed=1)
    table = pl.concat([learned.with_columns(split=pl.lit("train")), reversed_taste.with_columns(split=pl.lit("test"))])
    run = popnet.train(table, tmp_path, overrides=with_folds)
    said = "\n".join(show.metrics(run.metrics))
    assert "Content adds nothing" in said and "Shown to help" not in said
    assert f"rests on {run.metrics['pairs']:,} pairs" in said
    ranked = run.headlines(["secret", "agenda"])
    assert [(row["tied_with_best"], row["shown_to_help"]) for row in ranked] == [(True, False)] * 2
