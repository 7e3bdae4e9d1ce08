from datetime import timedelta
from operator import itemgetter

import numpy as np
import polars as pl
import pytest
from making import headlines
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import normalize

from popnet.data.catalogue import build_catalogue
from popnet.data.history import History
from popnet.data.table import TableOptions, read_table
from popnet.data.targets import DIVISORS, Target, measure_of
from popnet.evaluation.metrics import interval, sample_measures
from popnet.evaluation.units import with_units
from popnet.evaluation.verdict import judge
from popnet.inputs.collection import Inputs
from popnet.inputs.nystroem import Nystroem
from popnet.inputs.representations import Words
from popnet.inputs.videos import Videos
from popnet.settings import compose_settings
from popnet.terms.kernel import Kernel, likeness
from popnet.terms.ridge import fit_ridges
from popnet.terms.similar import Similar

VIEWS = Target(measure_of("views"), DIVISORS["none"], 0.0)


def test_ridge_equals_a_mixed_model_solved_directly():
    random = np.random.default_rng(0)
    features, outcomes, groups = (
        random.normal(size=(40, 5)).astype(np.float32),
        random.normal(size=40),
        np.arange(40) % 7,
    )
    fitted = np.arange(40) < 30
    joint = np.column_stack([features, np.eye(7)[groups]])[fitted]
    expected = np.linalg.solve(
        joint.T @ joint + np.diag([2.0] * 5 + [1.5] * 7), joint.T @ (outcomes[fitted] - outcomes[fitted].mean())
    )
    np.testing.assert_allclose(
        fit_ridges(features, outcomes, groups, fitted[:, None], np.array([2.0]), 1.5)[:, 0], expected[:5], atol=3e-3
    )


@pytest.mark.parametrize(("dated", "arms"), [(True, 1), (False, 1), (False, 60)])
@pytest.mark.parametrize("channels", [2, 25])
def test_similar_videos_equal_a_gaussian_process_solved_for_each_video(dated, arms, channels):
    frame = build_catalogue(
        read_table(headlines(300, channels=channels, dated=dated), TableOptions()), compose_settings()
    ).frame.with_columns(test=(pl.int_range(pl.len()) // arms).cast(pl.String))
    ngrams, history = Inputs.of(compose_settings())["headline"].representations()[0], History(frame, 14)
    ngrams.fit(Videos(frame, {}))
    similar = Similar(
        history, history.frame["y"].to_numpy(), {"ngrams": ngrams}, [Kernel({"ngrams": 1.0}, {"ngrams": 0}, 1.0)]
    )
    lifts = similar.lifts(frame, {"ngrams": ngrams.matrix(frame)})["ngrams"]
    for index in range(0, frame.height, 13):
        row = frame.row(index, named=True)
        past = frame.filter(pl.col("key") != row["key"], pl.col("test") != row["test"], channel=row["channel"]).unique(
            "key", keep="first", maintain_order=True
        )
        past = past.filter(pl.col("published") + timedelta(days=14) <= row["published"]) if dated else past
        theirs, own = ngrams.matrix(past).toarray(), ngrams.matrix(frame[index]).toarray()[0]
        guess = (theirs @ own + 1) @ np.linalg.solve(theirs @ theirs.T + 1 + np.eye(past.height), past["y"].to_numpy())
        assert lifts[index] == pytest.approx(guess - past["y"].sum() / (past.height + 2), abs=2e-3)


def test_the_kernel_finds_the_variances_that_made_the_outcomes():
    random, count = np.random.default_rng(0), 3000
    groups = {name: random.integers(12, size=count) for name in ("strong", "idle")}
    channels = np.arange(count) // 60
    frame = pl.DataFrame({name: each.astype(str) for name, each in (groups | {"channel": channels}).items()})
    frame = frame.with_columns(
        key=np.arange(count), format=pl.lit("long"), published=pl.lit(None, pl.Datetime), test=None
    )
    outcomes = random.normal(0, 2**0.5, (50, 12))[channels, groups["strong"]] + random.normal(0, 2, 50)[channels]
    history = History(frame.with_columns(y=outcomes + random.normal(size=count)), 0)
    words = {name: Words(name=name, input=name, cells=itemgetter(name), variance=0.5) for name in groups}
    for each in words.values():
        each.fit(Videos(frame, {}))
    kernel = Kernel.fit(history, history.frame["y"].to_numpy(), words)
    assert [kernel.variances["strong"], kernel.level] == pytest.approx([2, 4], rel=0.3) and kernel.variances[
        "idle"
    ] < 0.1


def measured(scores, outcomes, channels):
    rows = pl.DataFrame({"y": outcomes, "label": outcomes > 0, "channel": channels.astype(str)})
    rows = with_units(
        rows.with_columns(key=pl.int_range(pl.len()).cast(pl.String), test=None, published=None), rows["channel"]
    )
    return sample_measures(rows, scores, {name: 1 / (1 + np.exp(-values)) for name, values in scores.items()}, VIEWS)


def test_measures_equal_their_definitions():
    random = np.random.default_rng(0)
    outcomes, channels = random.normal(size=200).round(1), random.geometric(0.3, 200)
    scores = (outcomes + random.normal(size=200)).round()
    ours = {key: values[0] for key, values in measured({"model": scores}, outcomes, channels)["model"].items()}
    shares, sizes = [], []
    for rows in (np.flatnonzero(channels == channel) for channel in set(channels)):
        if pairs := [
            (np.sign(scores[a] - scores[b]) + 1) / 2 for a in rows for b in rows if outcomes[a] - outcomes[b] > 0.99
        ]:
            shares.append(np.mean(pairs))
            sizes.append(len(rows))
    errors = 1 / (1 + np.exp(-scores)) - (outcomes > 0)
    tenths = (10 / (1 + np.exp(-scores))).astype(int)
    assert ours == pytest.approx(
        {
            "accuracy": np.mean((scores > 0) == (outcomes > 0)),
            "spearman": spearmanr(scores, outcomes)[0],
            "auc": roc_auc_score(outcomes > 0, scores),
            "f1": f1_score(outcomes > 0, scores > 0),
            "calibration_error": sum(abs(errors[tenths == tenth].sum()) for tenth in range(10)) / 200,
            "pair_accuracy": np.average(shares, weights=sizes),
        }
    )


def test_intervals_are_as_wide_as_repeated_samples_show():
    random, estimates, widths = np.random.default_rng(0), [], []
    for _ in range(60):
        outcomes = random.normal(0, 2, 150)
        samples = measured({"model": outcomes + random.normal(0, 3, 150)}, outcomes, np.arange(150) % 5)["model"]
        estimates.append([samples[key][0] for key in ("spearman", "auc", "pair_accuracy")])
        widths.append([np.ptp(interval(samples[key])) for key in ("spearman", "auc", "pair_accuracy")])
    np.testing.assert_allclose(np.mean(widths, axis=0), 3.92 * np.std(estimates, axis=0), rtol=0.25)


def test_the_verdict_says_when_followers_explain_the_label():
    random = np.random.default_rng(0)
    followers = random.normal(size=300)
    samples = measured(
        dict.fromkeys(("model", "channel", "followers"), followers),
        followers + random.normal(0, 0.5, 300),
        np.arange(300),
    )
    assert judge(samples, 300, 300, proven=[], has_history=True, has_baseline=True).sentence.startswith(
        "Followers alone explain most of the label"
    )


def test_a_ridge_on_nystroem_features_is_kernel_ridge_regression():
    random = np.random.default_rng(0)
    known, new = (normalize(random.normal(size=(count, 16))).astype(np.float32) for count in (60, 5))
    outcomes, kernel = random.normal(size=60), Nystroem.among(known)
    ridge = Ridge(1, fit_intercept=False).fit(kernel(known) @ kernel.basis(), outcomes)
    expected = KernelRidge(1, kernel="poly", degree=3, gamma=1, coef0=0).fit(known, outcomes).predict(new)
    np.testing.assert_allclose(ridge.predict(kernel(new) @ kernel.basis()), expected, atol=0.01)


def test_likeness_of_sparse_rows_is_their_cosine_however_common_each_feature():
    random = np.random.default_rng(0)
    first, second = (
        random.random((rows, 300)) * (random.random((rows, 300)) < np.geomspace(0.002, 1, 300)) for rows in (7, 90)
    )
    np.testing.assert_allclose(likeness(sparse.csr_array(first), sparse.csr_array(second), 0), first @ second.T)


def test_a_ridge_in_bands_on_several_threads_is_scikit_learns(monkeypatch):
    monkeypatch.setattr("popnet.terms.ridge._CELLS_A_BAND", 100)
    monkeypatch.setattr("popnet.terms.ridge._TOLERANCE", 1e-10)
    random = np.random.default_rng(0)
    features = sparse.random_array((300, 80), density=0.1, dtype=np.float32, format="csr", rng=random)
    outcomes = features @ random.normal(size=80) + random.normal(size=300)
    found = fit_ridges(features, outcomes, np.zeros(300, np.intp), np.ones((300, 1), bool), np.array([4.0]), 0.0)
    assert found[:, 0] == pytest.approx(Ridge(4.0).fit(features.toarray(), outcomes).coef_, abs=1e-3)
