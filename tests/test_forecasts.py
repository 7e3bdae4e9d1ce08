import numpy as np
import polars as pl
import pytest
from PIL import Image

import popnet
from popnet import PopnetError
from popnet.forecasts import gompertz, models
from popnet.forecasts.series import read_series


def early(*totals, cues=None):
    rows = np.array(totals, float)
    return models.Early(np.arange(1, rows.shape[1] + 1), rows, np.zeros((len(rows), 0)) if cues is None else cues)


def test_mrse_is_the_mean_squared_relative_error():
    assert models.mrse(np.array([150, 50]), np.array([100, 200])) == pytest.approx((0.25 + 0.5625) / 2)


@pytest.mark.parametrize(
    ("learner", "factor"),
    [
        (models.log_linear, 4 * np.exp(np.log(2) ** 2 / 2)),  # log ratios ln 2 and ln 8: mean ln 4, deviation ln 2
        (models.constant_scaling, 40 / 17),  # (1/2 + 1/8) / (1/4 + 1/64)
        (models.growth_profile, 3.2),  # 1 / mean(1/2, 1/8)
    ],
)
def test_szabo_and_hubermans_factors(learner, factor):
    assert learner(early([10], [100]), np.array([20.0, 800]))(early([50])) == pytest.approx([50 * factor])


def test_the_multivariate_model_finds_each_hours_weight():
    # Gains (1, 0), (0, 1) and (2, 2) end at 2, 5 and 14, so the weights are 2 and 5.
    forecast = models.multivariate_linear(early([1, 1], [0, 1], [2, 4]), np.array([2.0, 5, 14]))
    assert forecast(early([10, 13])) == pytest.approx([35])


def test_the_rbf_model_with_one_video():
    # Its gain and its closeness to itself each take a weight of 1 / (2 + penalty) of the 30 views.
    forecast = models.multivariate_rbf(early([10]), np.array([30.0]), width=1, penalty=1)
    assert forecast(early([10], [20])) == pytest.approx([20, 20])


def test_popularity_svr_stays_in_its_tube_and_uses_cues():
    known = early(*[[100]] * 4, cues=np.array([[0.0], [0], [1], [1]]))
    forecast = models.popularity_svr(known, np.array([200.0, 200, 800, 800]), c=30, gamma=1)
    assert forecast(known[1:3]) == pytest.approx([200 * np.exp(0.05), 800 / np.exp(0.05)], rel=0.005)


def test_a_gompertz_curve_by_hand():
    assert gompertz.curve(np.array([-1, 0, 1, 2]), np.log(2), np.log(2)) == pytest.approx([0, 0, 1 / 2, 7 / 8])


def test_gompertz_finds_an_outside_event_and_adds_its_burst():
    hours = np.arange(1, 25)
    totals = 1000 * (1 - np.exp(-0.3 * hours)) + 3000 * (1 - np.exp(-0.2 * np.maximum(hours - 14, 0)))
    assert gompertz.events(hours, totals) == [0, 14]
    assert gompertz.gompertz_forecast(hours, totals, 168, steady=False) == pytest.approx(4000, rel=0.05)


@pytest.fixture(scope="module")
def wide():
    """Synthetic totals that near their end at a pace of their own. The last five videos are 8 hours old."""
    random, hours = np.random.default_rng(0), np.arange(1, 49)
    totals = random.lognormal(10, 1, (205, 1)) * -np.expm1(-random.uniform(0.03, 0.4, (205, 1)) * hours)
    truth, totals[200:, 8:] = totals[200:, -1].copy(), np.nan
    frame = pl.DataFrame(totals.round(), [f"views_{hour}" for hour in hours]).fill_nan(None).cast(pl.Int64)
    return frame.with_columns(id=pl.format("v{}", pl.int_range(pl.len()))), truth


def test_running_videos_are_forecast_by_the_best_model(wide, saved, cli, tmp_path):
    status, result, _ = cli("forecast", saved(wide[0]), "--seen", 6, "--until", 48, "--out", tmp_path / "out")
    assert status == 0 and result["best"] == min(result["val"], key=result["val"].get)
    assert result["test"]["momentum"]["mrse"] < result["test"]["constant_scaling"]["mrse"] / 10
    assert [row["views"] for row in result["forecasts"]] == pytest.approx(wide[1], rel=0.15)
    assert all(row["views_low"] <= row["views"] <= row["views_high"] for row in result["forecasts"])
    assert pl.read_csv(tmp_path / "out/forecasts.csv").to_dicts() == result["forecasts"]
    assert Image.open(tmp_path / "out/forecasts.png").width > 500


def test_a_long_table_in_any_order_equals_the_wide_one(wide):
    table = wide[0].tail(65).sort("id")
    long = table.unpivot(index="id", variable_name="hour", value_name="views").drop_nulls()
    long = long.with_columns(pl.col("hour").str.strip_prefix("views_")).sample(fraction=1, shuffle=True, seed=0)
    first, second = (popnet.forecast(each, seen=6, until=48) for each in (table, long.sort("id", maintain_order=True)))
    assert first == second


def test_views_per_hour_are_not_taken_for_totals():
    table = pl.DataFrame({f"views_{hour}": [100 // hour] * 30 for hour in range(1, 9)})
    with pytest.raises(PopnetError, match="running totals"):
        popnet.forecast(table, seen=2, until=8)


def test_momentum_seeks_the_least_relative_error():
    # Videos that look alike and end at 2 or 8 times their views: the best factor is that of constant scaling.
    forecast = models.momentum(early(*[[50, 100]] * 200), np.tile([200.0, 800], 100))
    assert forecast(early([50, 100])) == pytest.approx([100 * 40 / 17], rel=0.02)


def test_a_later_count_never_fills_an_early_hour(wide):
    series = read_series(
        pl.DataFrame({"views_1": [10], "views_2": [None], "views_3": [30], "views_4": [None], "views_9": [90]}), {}
    )
    np.testing.assert_array_equal(series.known_by(4), [[10, 20, 30, np.nan]])
    table = wide[0].tail(65).with_columns(views_6=pl.when(pl.int_range(pl.len()) >= 10).then("views_6"))
    result = popnet.forecast(table, seen=6, until=48)
    assert (result["uncounted"], result["too_new"], result["videos"]) == (10, 0, 10)
