from datetime import datetime

import numpy as np
import polars as pl
import pytest
from making import encode, headlines
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_sample_image

import popnet
from popnet import PopnetError
from popnet.classic.counts import Counts
from popnet.classic.cues import cues_of
from popnet.classic.engineered import TOPIC_NAMES, fixed_features
from popnet.classic.estimators import build_models, build_stack, logistic_regression
from popnet.data.table import TableOptions
from popnet.evaluation.calibration import sigmoid

MEMBERS = ["naive_bayes", "linear_svm", "logistic_regression", "perceptron", "stack"]


def test_the_ngram_leaderboard_is_consistent_and_finds_the_planted_words(saved, cli, tmp_path):
    table = saved(headlines(500, channels=1))
    status, result, _ = cli("compare", table, "--out", tmp_path, "experiment=ngrams", "target.threshold=15000")
    board = {entry["model"]: entry for entry in result["leaderboard"]}
    assert status == 0 and board.keys() == set(MEMBERS) and board["stack"]["auc"] > 0.8
    hits, alarms, misses, rest = (
        board["stack"][key] for key in ("true_positives", "false_positives", "false_negatives", "true_negatives")
    )
    assert hits + misses == (pl.read_csv(table)["views"] > 15_000).sum() and hits + alarms + misses + rest == 500
    assert [board["stack"][key] for key in ("precision", "recall", "f1", "accuracy")] == pytest.approx(
        [hits / (hits + alarms), hits / (hits + misses), 2 * hits / (2 * hits + alarms + misses), (hits + rest) / 500]
    )
    importance = board["logistic_regression"]["importance"]
    assert importance["headline: secret"] > 0 > importance["headline: agenda"]
    page = (tmp_path / "leaderboard.html").read_text(encoding="utf-8")
    assert page.count("image/svg+xml") == 2 and page.count('<tr class="main">') == 1


def test_the_saved_stack_equals_scikit_learns(ngram_run):
    predictor = ngram_run.predictor
    videos, stack = (
        predictor.prepare(predictor.read(headlines(600), TableOptions()).frame),
        predictor.model.terms["stack"],
    )
    train, counts = np.flatnonzero(predictor.recorded["split"] == "train"), Counts(videos.frame)
    features, labels = counts.matrix[:, counts.recurring(train)], videos.frame["views"].to_numpy()[train] > 50_000
    reference = build_stack(build_models(predictor.settings.classic, labels, 0), 0).fit(features[train], labels)
    found = sigmoid(stack.score(videos, predictor.past) / stack.unit)
    np.testing.assert_allclose(found, reference.predict_proba(features)[:, 1], atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_the_logistic_regression_is_at_the_optimum_for_its_c():
    random = np.random.default_rng(0)
    features = random.normal(size=(30, 4))
    labels = features[:, 0] + random.normal(size=30) > 0
    model = logistic_regression(C=0.3, tol=1e-8).fit(features, labels)
    pull = features.T @ (labels - model.predict_proba(features)[:, 1])
    np.testing.assert_allclose(model.coef_[0], 0.3 * pull, atol=1e-4)


def test_an_ngram_run_gives_five_probabilities_and_explains(ngram_run, tmp_path):
    run = popnet.load(ngram_run.path)
    good, bad = (run.predict(headline=text, channel="Channel 2")[0] for text in ("amazing secret", "agenda minutes"))
    assert list(good["probabilities"]) == MEMBERS and good["probabilities"]["stack"] == good["probability"]
    assert all(good["probabilities"][name] > bad["probabilities"][name] for name in MEMBERS)
    words = run.explain(out=tmp_path, headline="secret agenda", channel="Channel 2")["words"]
    assert words[0]["effect"] > 0 > words[1]["effect"]


def test_a_run_meets_the_classics_on_its_own_test_rows(headline_run, dated_table, tmp_path):
    result = popnet.compare(dated_table, tmp_path, run=headline_run)
    (ours,) = (entry for entry in result["leaderboard"] if entry["features"] == "run")
    assert result["videos"] == headline_run.metrics["videos"]
    assert ours["auc"] == pytest.approx(headline_run.metrics["test"]["model"]["auc"])
    with pytest.raises(PopnetError, match="not the table"):
        popnet.compare(dated_table.with_columns(pl.col("views") * 2), tmp_path, run=headline_run)


def test_engineered_features_by_hand():
    frame = pl.DataFrame(
        {
            "headline": ["Angela Merkel visits the good city of Paris"],
            "description": ["the bad"],
            "published": [datetime(2024, 3, 16)],
        }
    )
    features = fixed_features(frame).row(0, named=True)
    # In TextBlob's lexicon good is 0.7 and bad -0.7. Of ten words, nine are distinct and three are stop words.
    expected = {"title words": 8, "description words": 2, "unique word rate": 0.9, "non-stop word rate": 0.7}
    expected |= {"mean word length": 4.2, "named entities": 2, "Saturday": 1, "Monday": 0, "weekend": 1}
    expected |= {"title polarity": 0.7, "min negative polarity": -0.7, "positive word rate": 0.1}
    expected |= {"negative rate among non-neutral": 0.5}
    assert {name: features[name] for name in expected} == pytest.approx(expected)
    assert len(features) + len(TOPIC_NAMES) == 35


def test_with_shuffled_views_smote_and_the_search_leak_nothing(glove, tmp_path):
    table = headlines(300).with_columns(pl.col("views").shuffle(0), description=pl.col("headline").shuffle(1))
    board = popnet.compare(table, tmp_path, overrides=["experiment=engineered", "classic.folds=3", *glove])
    aucs = [entry["auc"] for entry in board["leaderboard"]]
    assert len(aucs) == 5 * 6 and min(aucs) > 0.36 and max(aucs) < 0.64  # 3.5 standard errors
    assert '<tr class="main">' not in (tmp_path / "leaderboard.html").read_text(encoding="utf-8")


def test_cues_of_a_drawn_video(tmp_path):
    lettered = Image.new("RGB", (320, 180), (220, 30, 30))
    ImageDraw.Draw(lettered).text((20, 120), "Breaking news this morning", "white", ImageFont.load_default(20))
    photo = load_sample_image("china.jpg")
    frames = [np.asarray(lettered)] * 4 + [photo[100:280, step : step + 320] for step in range(0, 16, 4)]
    cues = cues_of(str(encode(tmp_path / "a.mp4", frames, rate=2, crf="10")), is_video=True)
    assert [cues[name] for name in ("seconds", "width", "height", "shots")] == [4, 320, 180, 2]
    assert cues["red"] == pytest.approx(0.5, abs=0.05) and cues["rigidity"] == pytest.approx(6 / 7)
    lettered.save(tmp_path / "text.png")
    Image.fromarray(photo).save(tmp_path / "photo.png")
    text, busy = (cues_of(str(tmp_path / name), is_video=False) for name in ("text.png", "photo.png"))
    assert 0.02 < text["text area"] < 0.12 and text["faces"] == 0 and busy["clutter"] > 2 * text["clutter"]


def test_a_face_is_found():
    assert cues_of(str(get_sample_data("grace_hopper.jpg", asfileobj=False)), is_video=False)["faces"] == 1


def test_the_visual_preset_finds_the_balloon_in_deep_features(clips, tmp_path):
    board = popnet.compare(clips, tmp_path, overrides=["experiment=visual", "features.frames=6"])["leaderboard"]
    spearman = {entry["features"]: entry["spearman"] for entry in board}
    assert spearman.keys() == {"deep", "channel", "cues", "all"} and spearman["deep"] > 0.3


def test_named_columns_are_features_but_the_outcome_never_is(tmp_path):
    faces, other = np.random.default_rng(0).normal(size=(2, 200))
    table = pl.DataFrame({"faces": faces, "other": other, "views": (2 ** (10 + faces + 0.3 * other[::-1])).astype(int)})
    (entry,) = popnet.compare(table, tmp_path, overrides=["experiment=visual"], features=["*"])["leaderboard"]
    assert list(entry["importance"]) == ["faces", "other"] and 0.85 < entry["auc"] < 0.99
