"""Fine-tuning, on the tiny backbone and a tiny text encoder with random weights."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import torch
from making import BAD, FILLER, GOOD, headlines
from random_bert import write_random_bert

import popnet
from popnet import PopnetError
from popnet.encoders.backbone import load_backbone
from popnet.encoders.encoder import resolved_backbone
from popnet.nets.tuning import TunedBackbone
from popnet.settings import compose_settings
from popnet.training import modules


@pytest.fixture(scope="module")
def finetune(tmp_path_factory):
    folder = write_random_bert(tmp_path_factory.mktemp("bert"), GOOD + BAD + FILLER, layers=3)
    return [
        "experiment=finetune", "backbone=tiny", f"words.path={folder}", "trainer=cpu", "model.width=16",
        "trainer.max_epochs=2", "finetune.max_epochs=2", "finetune.lr_scale=0.2", "features.precision=fp32",
        "features.workers=1", "logger=none",
    ]  # fmt: skip


@pytest.fixture(scope="module")
def table(pictured):
    return pictured.head(120).drop("published")


@pytest.fixture(scope="module")
def tuned(table, finetune, tmp_path_factory):
    return popnet.train(table, tmp_path_factory.mktemp("tuned") / "run", overrides=[*finetune, "model=paper"])


def changed(run, name):
    (file,) = (run.path / "model" / "inputs" / name).glob("*.safetensors")
    return safetensors.numpy.load_file(file)


def test_a_run_holds_the_last_blocks_and_only_those(tuned):
    assert {name.partition(".")[0] for name in changed(tuned, "headline")} == {"1", "2"}
    assert {name.split(".")[1] for name in changed(tuned, "thumbnail")} == {"layer3", "layer4"}
    assert tuned.predictor.settings.finetune.inputs == ["thumbnail", "headline"]


def test_a_moved_run_predicts_and_explains_with_its_own_weights(tuned, table, finetune, tmp_path, monkeypatch):
    video = {"thumbnail": table["thumbnail"][0], "headline": "the secret garden", "channel": "Channel 1"}
    frozen = popnet.train(table, tmp_path / "frozen", overrides=[*finetune, "model=paper", "finetune.inputs=[]"])
    for name, items in tuned.batch(**video).items():
        assert not np.allclose(items.vectors, frozen.batch(**video)[name].vectors, atol=1e-3)
    expected = tuned.predict(**video)[0]["score"]
    for variable in ("POPNET_CACHE", "POPNET_MODELS"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    why = popnet.load(shutil.copytree(tuned.path, tmp_path / "moved")).explain(out=tmp_path / "why", **video)
    assert why["score"] == pytest.approx(expected, abs=1e-3) and why["shares"]["thumbnail"] != 0
    assert np.ptp(np.load(why["files"]["maps"])["thumbnail_cam"]) > 0 and len(why["words"]) == 3


def test_fine_tuning_resumes_exactly(tuned, table, finetune, tmp_path, monkeypatch):
    def stop(self, *_):
        if self.current_epoch == 1:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(modules.TuningStage, "on_train_batch_start", stop, raising=False)
        popnet.train(table, tmp_path, overrides=[*finetune, "model=paper"])
    assert popnet.train(table, tmp_path, overrides=[*finetune, "model=paper"]).metrics == tuned.metrics


def test_the_default_model_on_tuned_frames_is_weighed_on_val_rows_alone(clips, balloon, finetune, tmp_path, capsys):
    run = popnet.train(
        clips, tmp_path, overrides=[*finetune, "finetune.inputs=[frames]", "features.frames=2", "finetune.max_epochs=1"]
    )
    assert "frames-tuned: best val loss" in capsys.readouterr().err
    assert (run.metrics["held_out"]["accuracy"] * 10).is_integer()  # there are ten
    assert run.predict(video=balloon, channel="Ridge")[0]["error"] is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [(["finetune.inputs=[headline]"], "no layers to fine-tune"), (["finetune.inputs=[frames]"], "has none of")],
)
def test_what_cannot_be_tuned_is_named(quick, tmp_path, overrides, message):
    with pytest.raises(PopnetError, match=message):
        popnet.train(headlines(100), tmp_path, overrides=[*quick, *overrides])


@pytest.mark.parametrize("name", ["test_convnext", "mobilenetv3_small_050", "test_vit"])
def test_every_weight_that_is_to_learn_gets_a_gradient(name):
    settings = compose_settings(["backbone=tiny", f"backbone.name={name}", "finetune.blocks=1"])
    tuned = TunedBackbone(load_backbone(resolved_backbone(settings.backbone)), settings.finetune).train()
    tuned(255 * torch.rand(2, 1, 224 * 224 * 3), torch.ones(2, 1, dtype=torch.bool))[0].sum().backward()
    learning = [weight for weight in tuned.parameters() if weight.requires_grad]
    assert all(weight.grad is not None for weight in learning) and any(weight.ndim > 1 for weight in learning)
    assert len(learning) < len(list(tuned.parameters())) / 3
