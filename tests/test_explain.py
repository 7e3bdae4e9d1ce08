import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from captum.attr import LayerGradCam
from making import encode
from PIL import Image

import popnet
from popnet.devices import gpu
from popnet.encoders import jobs
from popnet.encoders.backbone import load_backbone
from popnet.encoders.encoder import Encoder
from popnet.encoders.sequences import Sequences
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.explain.grids import Evidence
from popnet.nets.branches import Items
from popnet.nets.feeding import gather
from popnet.nets.grad_cam import grad_cam
from popnet.reports.overlay import overlay
from popnet.terms.neural import NeuralTerm

HEADLINE = "A morning above the valley: the secret path"


def balloon_on(pixels):
    """The middle of the balloon's red, in fractions of the picture, or None."""
    rows, columns = np.nonzero((pixels[..., 0] > 170) & (pixels[..., 1] < 80))
    return (columns.mean() / pixels.shape[1], rows.mean() / pixels.shape[0]) if len(rows) > 100 else None


@pytest.fixture(scope="module")
def explained(video_run, balloon, tmp_path_factory):
    return video_run.explain(out=tmp_path_factory.mktemp("why"), video=balloon, headline=HEADLINE, channel="Meadow")


@pytest.fixture(scope="module")
def looked(video_run, balloon):
    row = video_run.predictor.typed(video=balloon, headline=HEADLINE)
    seen = look_at_row(video_run.predictor, row)
    return video_run.predictor.prepare(row, seen=seen), seen["frames"]


def test_the_explanation_finds_the_planted_second_place_and_word(explained, balloon):
    frames = jobs.read_sizes(str(balloon), list(range(6)), [None])[0]
    top = max(explained["frames"], key=lambda frame: frame["attention"])
    assert top["peak"] == pytest.approx(balloon_on(frames[int(top["time"])]), abs=0.16)
    assert sum(frame["attention"] for frame in explained["frames"]) == pytest.approx(1)
    assert max(explained["words"], key=lambda word: word["effect"])["word"] == "secret"
    assert explained["shares"]["frames"] > explained["shares"]["headline"] > 0
    assert explained["shown_to_help"] == {"frames": True, "headline": True}


def test_the_files_are_whole_and_at_full_size(explained):
    assert {Image.open(frame["heatmap"]).size for frame in explained["frames"]} == {(384, 216)}
    assert np.load(explained["files"]["maps"])["frames_cam"].shape == (6, 7, 7)
    assert len(jobs.read_pixels(explained["files"]["video"], [0, 5.9, 6.1])) == 2
    assert Image.open(explained["files"]["sheet"]).width > 1000


def test_effects_and_shares_are_differences_between_predictions(video_run, balloon, explained):
    def score(**changes):
        return video_run.predict(**{"video": balloon, "headline": HEADLINE, "channel": "Meadow"} | changes)[0]["score"]

    assert explained["score"] == pytest.approx(score(), abs=1e-3)
    assert explained["words"][6]["effect"] == pytest.approx(
        score() - score(headline=HEADLINE.replace("secret ", "")), abs=1e-3
    )
    assert explained["shares"]["frames"] == pytest.approx(score() - score(video=None), abs=1e-3)


def test_the_fp32_heatmap_is_captums_grad_cam(video_run, looked):
    (video, seen), settings, network = looked, video_run.predictor.settings, video_run.network()
    maps = Encoder(settings.backbone, "fp32").maps(seen.pixels)
    inputs = video.inputs | {"frames": Sequences.of([jobs.pool(maps)])}
    ours = grad_cam(network, inputs, "frames", maps)
    backbone, items = load_backbone(settings.backbone), gather(inputs, np.array([0]))

    def whole(pixels):
        return network(
            items | {"frames": Items(backbone(pixels).mean(dim=(1, 2))[None], items["frames"].present)}
        ).logit

    theirs = (
        LayerGradCam(whole, backbone.model.layer4)
        .attribute(torch.tensor(seen.pixels).float().requires_grad_())[:, 0]
        .detach()
        .numpy()
    )
    scale = np.abs(theirs).max(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(ours / scale, theirs / scale, atol=0.01)


def test_a_cells_heat_is_what_the_whole_score_loses_without_it(thumbnail_run, pictured):
    predictor = thumbnail_run.predictor
    row = predictor.typed(thumbnail=pictured["thumbnail"][5], headline="a day", channel="Channel 1")
    seen = look_at_row(predictor, row)
    video, cells = predictor.prepare(row, seen=seen), seen["thumbnail"].maps.reshape(49, -1)
    versions = [(cells.sum(axis=0) - cell)[None].astype(np.float16) / 49 for cell in [0, *cells]]
    copies = video.select(np.zeros(50, int))
    scores = predictor.model.score(
        replace(copies, inputs=copies.inputs | {"thumbnail": Sequences.of(versions)}), predictor.past
    )
    losses, cam = scores[0] - scores[1:], evidence_in(predictor, video, seen)["thumbnail"].cam.ravel()
    assert "precedent" in predictor.model.terms_moved_by("thumbnail")
    np.testing.assert_allclose(cam, losses, atol=0.1 * np.abs(losses).max())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_maps_are_the_same_with_gradients_switched_off(video_run, looked, mode):
    (video, seen), network = looked, video_run.predictor.model.term(NeuralTerm).network
    expected = grad_cam(network, video.inputs, "frames", seen.maps)
    with mode():
        np.testing.assert_array_equal(grad_cam(network, video.inputs, "frames", seen.maps), expected)
    assert not network.training


@pytest.mark.parametrize("level", [0.0, -1.0, 1.0], ids=["zeroed weights", "all against", "all for"])
def test_a_map_without_a_focus_leaves_the_picture_alone(level):
    evidence, grey = (
        Evidence(np.ones(1, np.float32), np.full((1, 7, 7), level, np.float32)),
        np.full((20, 30, 3), 90, np.uint8),
    )
    np.testing.assert_array_equal(overlay(grey, evidence.heat()[0]), grey)
    assert evidence.peak(0) == (0.5, 0.5)


def test_heat_is_each_frames_own_map_scaled_by_its_attention():
    cam = np.zeros((2, 7, 7), np.float32)
    cam[:, 1, 5] = 0.001, 40
    assert Evidence(np.array([0.8, 0.2], np.float32), cam).heat()[:, 1, 5] == pytest.approx([1, 0.25])


def test_a_short_black_clip_is_explained_without_nan_or_a_red_frame(video_run, tmp_path):
    result = video_run.explain(
        out=tmp_path, video=encode(tmp_path / "black.mp4", [np.zeros((64, 36, 3), np.uint8)] * 2, rate=1)
    )
    json.dumps(result, allow_nan=False)
    assert len(result["frames"]) == 2
    assert (np.asarray(Image.open(result["frames"][0]["heatmap"]))[..., 0] > 60).mean() < 0.5


def test_integrated_gradients_add_up_to_the_neural_terms_change(video_run, looked):
    from popnet.explain.words import word_effects

    (video, _), predictor = looked, video_run.predictor
    model, items = predictor.model, gather(video.inputs, np.array([0]))
    blank = items | {"headline": Items(items["headline"].vectors * 0, items["headline"].present)}
    network = video_run.network()
    change = (
        (network(items).logit - network(blank).logit).item()
        * model.terms["fusion"].unit
        * model.weights.terms["fusion"]
    )
    effects = word_effects(predictor, video, "integrated-gradients")[0]
    assert change != 0 and sum(word["effect"] for word in effects) == pytest.approx(change, rel=0.05, abs=1e-3)


def test_pages_are_offline_and_users_text_stays_text(headline_run, video_run, tmp_path):
    result = headline_run.explain(
        out=tmp_path, headline='<script>alert("x")</script> secret 视频 سر 🎬 ' * 120, channel="<b>"
    )
    assert len(result["words"]) == 600
    for page in (tmp_path / "explanation.html", video_run.path / "report.html"):
        text = page.read_text(encoding="utf-8")
        assert "<script" not in text and not re.search(r'(src|href)="(?!data:)', text)
    assert text.count("data:image/svg") == 3 and text.count("data:image/jpeg") == 20
    assert (tmp_path / "explanation.html").read_text(encoding="utf-8").count("not causes") == 1


def test_similar_videos_are_the_channels_own_and_never_the_video_itself(headline_run, dated_table, tmp_path):
    row = dated_table.row(1501, named=True)
    similar = headline_run.explain(out=tmp_path, id=row["id"], headline=row["headline"], channel=row["channel"])[
        "similar"
    ]
    found = dated_table.filter(pl.col("id").is_in([past["id"] for past in similar]))
    assert found["channel"].to_list() == [row["channel"]] * 5 and row["id"] not in found["id"]


def test_a_table_is_explained_row_by_row_inside_the_folder(video_run, balloon, tmp_path):
    table = pl.DataFrame({"id": ["../up", "gone"], "video": [str(balloon), "gone.mp4"]})
    good, bad = video_run.explain(table, out=tmp_path / "out")
    assert good["files"]["page"] == str(tmp_path / "out" / "0001-_up" / "explanation.html")
    assert bad["probability"] is None and "does not exist" in bad["error"]


def test_true_explanations_pass_the_faithfulness_tests_and_inverted_ones_fail(video_run, monkeypatch):
    monkeypatch.setattr("popnet.explain.faithfulness._VIDEOS", 6)
    found = video_run.evaluate(explanations=True)["explanations"]
    assert all(found[name]["passed"] for name in ("words", "frames", "regions", "randomised_head")), found

    def inverted(*arguments):
        return {name: replace(evidence, cam=-evidence.cam) for name, evidence in evidence_in(*arguments).items()}

    monkeypatch.setattr("popnet.explain.faithfulness.evidence_in", inverted)
    assert not video_run.evaluate(explanations=True)["explanations"]["regions"]["passed"]


def test_the_demo_runs_and_says_that_it_is_synthetic(tmp_path, cli, glove):
    status, result, said = cli(
        "demo",
        tmp_path / "demo",
        "features.frames=1",
        "trainer.max_epochs=1",
        "backbone=tiny",
        *glove,
        "+terms.fusion.enough_val_rows=0",
    )
    assert status == 0 and "synthetic" in said
    assert popnet.load(result["run"]).metrics["test"].keys() >= {"frames", "headline", "fusion"}
    assert list((tmp_path / "demo").glob("explanation/frame_*.png")) and list(
        (tmp_path / "demo").glob("run/tensorboard/events*")
    )


def test_a_map_that_fails_its_deletion_test_says_so(video_run, balloon, explained, tmp_path, monkeypatch):
    assert explained["heatmap_faithful"] == {"frames": True}
    for term in video_run.predictor.model.terms.values():
        monkeypatch.setattr(term, "cam", lambda *arguments, cam=term.cam: -cam(*arguments))
    result = video_run.explain(out=tmp_path, video=balloon)
    assert result["heatmap_faithful"] == {"frames": False}
    assert "no better than chance" in (tmp_path / "explanation.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("colour", [(224, 172, 140), (110, 66, 44), (170, 70, 50)], ids=["pale", "dark", "brick"])
def test_heat_shows_in_brightness_alone(colour):
    heat = np.zeros((7, 7), np.float32)
    heat[2, 2] = 1
    grey = np.asarray(Image.fromarray(overlay(np.full((140, 140, 3), colour, np.uint8), heat)).convert("L"))
    assert grey[50, 50] > 2 * int(grey[120, 120])


@pytest.mark.skipif(bool(gpu()), reason="a GPU is driven through torch")
def test_a_video_is_explained_without_torch(video_run, balloon, tmp_path):
    code = (
        "import sys, popnet as p; p.load(sys.argv[1]).explain(out=sys.argv[2], video=sys.argv[3]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, video_run.path, tmp_path, balloon], text=True).split()
    assert "onnxruntime" in loaded and "torch" not in loaded


def test_taking_cells_out_agrees_with_grad_cam(video_run, looked):
    (video, seen), neural = looked, video_run.predictor.model.term(NeuralTerm)
    expected = neural.unit * grad_cam(neural.network, video.inputs, "frames", seen.maps)
    found = neural.cam(video, video_run.predictor.past, "frames", seen.maps)
    np.testing.assert_allclose(found, expected, atol=0.2 * np.abs(expected).max())
