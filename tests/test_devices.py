"""What is decided about devices. A stand-in says what the driver would; scripts/gpu-check runs on a real card."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from making import headlines

import popnet
from popnet import PopnetError, devices, launch
from popnet.encoders.backbone import OnDevice, load_backbone
from popnet.encoders.encoder import resolved_backbone
from popnet.inputs.collection import Inputs
from popnet.settings import compose_settings

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 224, 224, 3), np.uint8)


@pytest.fixture
def backbone():
    return load_backbone(resolved_backbone(compose_settings(["backbone=tiny"]).backbone))


@pytest.fixture
def driver(monkeypatch):
    """A machine whose driver lists two cards."""
    monkeypatch.setattr(devices, "has_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    devices._probe.cache_clear()
    yield
    devices._probe.cache_clear()


def test_a_card_that_cannot_compute_is_named_and_passed_over(driver, monkeypatch, tmp_path, capsys):
    def fail(_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch.cuda, "set_device", fail)
    assert devices.gpu() is None and "The GPU cannot be used (CUDA error: no kernel image" in capsys.readouterr().err
    with pytest.raises(PopnetError, match=r"no kernel image .* Use trainer=cpu"):
        popnet.train(headlines(100), tmp_path, overrides=["trainer=gpu"])


@pytest.mark.parametrize(("visible", "expected"), [(2, "cuda:1"), (1, "cuda:0")])
def test_each_rank_takes_its_own_card(driver, monkeypatch, visible, expected):
    for name, value in {"SLURM_STEP_NUM_TASKS": "4", "SLURM_LOCALID": "3"}.items():
        monkeypatch.setenv(name, value)
    ones, chosen = torch.ones, []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: visible)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    assert [devices.gpu()] == chosen == [expected]


def test_trainer_cpu_keeps_every_encoder_off_the_card(monkeypatch):
    monkeypatch.setattr(devices, "_probe", lambda: ("cuda:7", None))
    inputs = Inputs.of(compose_settings(["trainer=cpu", "backbone=tiny", "words=contextual"]))
    assert inputs["frames"].encoder.graph and inputs["headline"].words.encode(["a day"]).lengths[0] == 2


def test_a_full_card_gets_smaller_batches_and_then_a_message(backbone):
    expected, most = OnDevice(backbone, "cpu", half=False)(PIXELS, pooled=True), 2

    def limit(_, arguments):
        if len(arguments[0]) > most:
            raise torch.OutOfMemoryError

    backbone.register_forward_pre_hook(limit)
    np.testing.assert_allclose(OnDevice(backbone, "cpu", half=False)(PIXELS, pooled=True), expected, atol=1e-5)
    most = 0
    with pytest.raises(PopnetError, match="ran out of memory"):
        OnDevice(backbone, "cpu", half=False)(PIXELS, pooled=True)


def test_a_backbone_that_overflows_16_bits_runs_in_32(backbone):
    backbone.scale *= 1e6
    exact, half = (OnDevice(backbone, "cpu", half=half)(PIXELS[:1], pooled=False) for half in (False, True))
    np.testing.assert_array_equal(half, exact)


def test_features_that_are_not_finite_are_never_cached(pictured, empty_cache, monkeypatch):
    monkeypatch.setattr("popnet.inputs.pictures.gpu", lambda _: "cpu")
    monkeypatch.setattr(OnDevice, "_run", lambda _, pixels, pooled: np.full((len(pixels), 4), np.inf, np.float32))
    result = popnet.extract(pictured.head(2), overrides=["backbone=tiny"])
    assert [failure["reason"].endswith("are not finite") for failure in result["failed"]] == [True, True]
    assert popnet.cache()["entries"][0]["files"] == 0


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 96),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 96),
    ],
)
def test_a_containers_quota_bounds_the_cores(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    quota = launch._quota(tmp_path)
    monkeypatch.setattr(launch, "_quota", lambda: quota)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(96), raising=False)
    assert launch.own_cores() == cores


def test_random_weights_are_the_same_while_another_thread_builds_a_network(backbone, headline_run):
    settings = resolved_backbone(compose_settings(["backbone=tiny"]).backbone)
    with ThreadPoolExecutor(1) as thread:
        building = thread.submit(load_backbone, settings)
        while not building.done():
            headline_run.network()
    torch.testing.assert_close(building.result().state_dict(), backbone.state_dict())
