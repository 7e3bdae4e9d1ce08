import os
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
import torchvision
from making import command, encode, noise, popnet_process
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_images

import popnet
from popnet import PopnetError
from popnet.data.table import TableOptions, read_table
from popnet.devices import gpu
from popnet.encoders import jobs
from popnet.encoders.encoder import Encoder, resolved_backbone
from popnet.encoders.hub import from_hub
from popnet.errors import MediaError
from popnet.inputs.collection import Inputs
from popnet.media.workers import Workers
from popnet.settings import compose_settings

FEW = ["features.frames=3"]
RESNET = resolved_backbone(compose_settings(["backbone=resnet50"]).backbone)


def make_table(folder, count):
    folder.mkdir(exist_ok=True)
    names = [encode(folder / f"{index}.mp4", noise(6, index), rate=1).name for index in range(count)]
    pl.DataFrame({"video": names}).write_csv(folder / "videos.csv")
    return folder / "videos.csv"


def features_of(table):
    inputs = Inputs.of(compose_settings(FEW))
    frame = inputs.extract(read_table(table, TableOptions()).frame).frame
    return inputs["frames"].encode(frame).take(np.arange(frame.height))[0]


def photos():
    """Mirrored, so that they are not the crops that int8 was calibrated on."""
    return np.stack(
        [np.asarray(Image.fromarray(photo[::-1, ::-1]).resize((224, 224))) for photo in load_sample_images().images]
    )


def reference_features(pixels):
    backbone, model = RESNET, torchvision.models.resnet50().eval()
    model.load_state_dict(load_file(from_hub(f"timm/{backbone.name}", "model.safetensors", backbone.revision)))
    model.fc = torch.nn.Identity()
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.no_grad():
        return model(normalise(torch.tensor(pixels).permute(0, 3, 1, 2) / 255))


@pytest.mark.parametrize(
    ("precision", "least"), [("fp32", 0.99999), ("int8", 0.985), pytest.param("auto", 0.999, marks=pytest.mark.gpu)]
)
def test_features_agree_with_torchvisions_resnet50(precision, least):
    features = Encoder(RESNET, precision, gpu()).features(photos())
    assert torch.cosine_similarity(torch.tensor(features).float(), reference_features(photos())).min() > least


def test_the_batched_path_that_feeds_a_gpu_gives_each_video_its_own_features(tmp_path, empty_cache, monkeypatch):
    table = make_table(tmp_path / "a", 3)
    encode(tmp_path / "a" / "1.mp4", noise(3, 9), rate=1)
    monkeypatch.setattr("popnet.inputs.pictures.gpu", lambda _: "cpu")
    inputs = Inputs.of(compose_settings([*FEW, "features.precision=fp32"]))
    frame = inputs.extract(read_table(table, TableOptions()).frame).frame
    items, present = inputs["frames"].encode(frame).take(np.arange(3))
    assert inputs["frames"].encoder.graph is None
    expected = reference_features(np.concatenate([jobs.read_pixels(path, [0, 2, 4]) for path in frame["video"]]))
    assert present.sum(axis=1).tolist() == [3, 2, 3]
    np.testing.assert_allclose(items[present], expected, atol=0.01, rtol=0.01)


def test_a_moved_file_is_cached_and_a_changed_one_or_another_sampling_is_not(tmp_path, empty_cache):
    def tally(table, overrides=FEW):
        result = popnet.extract(table, overrides=overrides)
        return result["extracted"], result["cached"]

    assert tally(make_table(tmp_path / "a", 3)) == (3, 0)
    table = (tmp_path / "a").rename(tmp_path / "b") / "videos.csv"
    assert tally(table) == (0, 3)
    encode(tmp_path / "b" / "0.mp4", noise(6, 99), rate=1)
    assert tally(table) == (1, 2)
    assert tally(table, [*FEW, "features.seconds=3"]) == (3, 0)


def test_a_bad_file_fails_alone_and_is_tried_again(tmp_path, empty_cache):
    table = make_table(tmp_path / "a", 3)
    (tmp_path / "a" / "0.mp4").write_bytes(b"junk" * 100)
    (tmp_path / "a" / "2.mp4").unlink()
    for extracted in (1, 0):
        result = popnet.extract(table, overrides=FEW)
        assert (result["extracted"], [failure["id"] for failure in result["failed"]]) == (extracted, ["1", "3"])
    assert "does not exist" in result["failed"][1]["reason"]


def test_a_job_that_hangs_or_crashes_fails_alone():
    jobs = [("hangs", partial(time.sleep, 600)), ("crashes", partial(os._exit, 1)), ("works", partial(abs, -3))]
    results = dict(Workers(1, timeout=2).map(jobs))
    assert "over 2 s" in str(results["hangs"]) and "crashed" in str(results["crashes"]) and results["works"] == 3
    assert isinstance(results["hangs"], MediaError)


def test_a_killed_extraction_keeps_what_it_finished(tmp_path, empty_cache, monkeypatch):
    table = make_table(tmp_path / "a", 16)
    with subprocess.Popen(command("extract", table, *FEW, "features.workers=1")) as process:
        while not sum(entry["files"] for entry in popnet.cache()["entries"]) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    finished = popnet.cache()["entries"][0]["files"]
    for path in (*empty_cache.glob("*/*.features"), *empty_cache.glob("*/*.index")):
        with path.open("ab") as file:
            file.write(b"\xff" * 7)  # half-written
    assert 0 < finished < 16
    assert popnet.extract(table, overrides=FEW) == {"extracted": 16 - finished, "cached": finished, "failed": []}
    resumed = features_of(table)
    monkeypatch.setenv("POPNET_CACHE", str(tmp_path / "other"))
    np.testing.assert_array_equal(resumed, features_of(table))


def test_a_disk_that_fills_up_loses_nothing_finished(tmp_path, empty_cache):
    resource = pytest.importorskip("resource")
    table, room = make_table(tmp_path / "a", 6), int(2.5 * 3 * 2048 * 2)
    Encoder(RESNET, "auto")
    full = popnet_process(
        "extract", table, *FEW, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    )
    assert full.returncode == 2 and "disk is full" in full.stderr and "Traceback" not in full.stderr
    assert popnet.extract(table, overrides=FEW) == {"extracted": 4, "cached": 2, "failed": []}


def test_disk_space_is_checked_first(tmp_path, empty_cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100))
    with pytest.raises(PopnetError, match=r"0\.0 MB free, and 0\.1 MB are needed"):
        popnet.extract(make_table(tmp_path / "a", 1), overrides=FEW)


def test_two_processes_share_a_cache(tmp_path, empty_cache, monkeypatch):
    table = make_table(tmp_path / "a", 6)
    processes = [subprocess.Popen(command("extract", table, *FEW)) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert popnet.extract(table, overrides=FEW)["cached"] == 6
    shared = features_of(table)
    monkeypatch.setenv("POPNET_CACHE", str(tmp_path / "other"))
    np.testing.assert_array_equal(shared, features_of(table))


def test_pruning_removes_stale_features_and_nothing_else(tmp_path, empty_cache, cli):
    popnet.extract(make_table(tmp_path / "a", 2), overrides=FEW)
    (empty_cache / "notes.txt").write_text("mine")
    assert cli("cache", "--prune", "--unused-days", 1)[1]["entries"][0]["files"] == 2
    assert cli("cache", "--prune")[1]["entries"] == []
    assert [path.name for path in empty_cache.iterdir()] == ["notes.txt"]


def test_pruning_leaves_a_users_file_among_the_features(tmp_path, empty_cache):
    popnet.extract(make_table(tmp_path / "a", 1), overrides=FEW)
    (folder,) = empty_cache.iterdir()
    (folder / "notes.lock").write_text("mine")
    assert popnet.cache(prune=True)["entries"] == []
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("notes.lock", "mine")]


@pytest.mark.parametrize("refilled", [False, True], ids=["pruned", "pruned and refilled"])
def test_features_pruned_during_a_job_are_extracted_again(tmp_path, empty_cache, refilled):
    table, inputs = make_table(tmp_path / "a", 3), Inputs.of(compose_settings(FEW))
    frame = inputs.extract(read_table(table, TableOptions()).frame.head(2)).frame
    expected = inputs["frames"].encode(frame).take(np.arange(2))[0]
    popnet.cache(prune=True)
    if refilled:
        popnet.extract(pl.DataFrame({"video": [str(tmp_path / "a" / f"{n}.mp4") for n in (2, 1)]}), overrides=FEW)
    items, present = inputs["frames"].encode(frame).take(np.arange(2))
    assert present.all() and (items == expected).all()
    popnet.cache(prune=True)
    encode(tmp_path / "a" / "0.mp4", noise(6, 99), rate=1)
    with pytest.raises(PopnetError, match="removed from"):
        inputs["frames"].encode(frame)


@pytest.mark.parametrize("variable", ["POPNET_CACHE", "POPNET_MODELS"])
def test_a_cache_that_cannot_be_written_names_both_variables(tmp_path, monkeypatch, variable):
    table = make_table(tmp_path / "a", 1)
    monkeypatch.setenv(variable, str(table / "below a file"))  # root may write anywhere else
    with pytest.raises(PopnetError, match="Set POPNET_CACHE and POPNET_MODELS"):
        popnet.extract(table, overrides=FEW)


@pytest.mark.parametrize("name", ["resnet50.typo", "typo"])
def test_an_unknown_backbone_is_named(tmp_path, monkeypatch, name):
    monkeypatch.setenv("POPNET_MODELS", str(tmp_path / "models"))
    with pytest.raises(PopnetError, match=f"is {name}, which is not a pretrained model"):
        popnet.extract(make_table(tmp_path / "a", 1), overrides=[f"backbone.name={name}"])


def test_a_script_needs_no_main_guard_and_extracts_without_lightning(tmp_path, empty_cache):
    table = make_table(tmp_path / "a", 2)
    lines = (
        f"import popnet, sys\nprint(popnet.extract({str(table)!r})['extracted'], 'pytorch_lightning' in sys.modules)\n"
    )
    (tmp_path / "script.py").write_text(lines)
    assert (
        subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120).stdout
        == "2 False\n"
    )
