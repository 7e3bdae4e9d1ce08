"""What a researcher can change of the training, and use in code of their own."""

import numpy as np
import polars as pl
import pytest
import pytorch_lightning as lightning
import torch
from making import headlines
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import popnet
from popnet import PopnetError
from popnet.nets.pooling import MeanPool
from popnet.training.modules import Stage


class Spy(lightning.Callback):
    norms = []  # noqa: RUF012

    def on_train_batch_end(self, trainer, module, *_):
        self.norms.append(nn.utils.get_total_norm([each.grad for each in module.parameters()]).item())


class NormedPool(MeanPool):
    def __init__(self, width):
        super().__init__(width)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, items, present):
        return super().forward(self.norm(items.transpose(1, 2)).transpose(1, 2), present)


@pytest.fixture(scope="module")
def paper(quick):
    return [*quick, "model=paper"]


def curve(run, name):
    (log,) = run.path.glob("csv/*/metrics.csv")
    return pl.read_csv(log, infer_schema_length=None).select("step", name).drop_nulls()


def test_the_losses_are_those_of_the_first_release(paper, tmp_path):
    run = popnet.train(headlines(600), tmp_path, overrides=[*paper, "logger=csv"])
    assert curve(run, "headline/val_loss")["headline/val_loss"].to_list() == pytest.approx(
        [0.6829, 0.6923, 0.6729], abs=1e-3
    )


def test_a_logger_a_schedule_a_trainer_argument_and_a_callback(paper, tmp_path):
    own = [
        "logger=csv",
        "scheduler=cosine",
        "+trainer.gradient_clip_val=0.01",
        f"+callbacks.spy._target_={__name__}.Spy",
    ]
    run = popnet.train(headlines(460), tmp_path, overrides=[*paper, *own, "optimizer=sgd"])
    assert len(Spy.norms) == 3 * 21 and max(Spy.norms) == pytest.approx(0.01, rel=1e-3)
    steps, rates = curve(run, "headline/learning_rate")
    np.testing.assert_allclose(rates, 0.005 * (1 + np.cos(np.pi * (steps.to_numpy() // 21) / 3)) / 2, rtol=1e-5)
    assert curve(run, "test/spearman")["test/spearman"][0] == pytest.approx(run.metrics["test"]["model"]["spearman"])
    assert not (tmp_path / "tensorboard").exists()


def test_mlflow_gets_curves_settings_and_figures_in_one_run(paper, tmp_path, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    run = popnet.train(headlines(200), "run", overrides=[*paper, "logger=mlflow"])
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    (logged,) = client.search_runs([client.get_experiment_by_name("popnet").experiment_id])
    assert len(client.get_metric_history(logged.info.run_id, "headline/val_loss")) == 3
    assert logged.data.metrics["test/spearman"] == run.metrics["test"]["model"]["spearman"]
    assert (logged.data.params["model.width"], logged.info.status) == ("16", "FINISHED")


def test_tensorboard_has_steps_the_rate_and_the_projector(headline_run):
    folder = headline_run.path / "tensorboard"
    events = EventAccumulator(str(folder)).Reload()
    assert [event.step for event in events.Scalars("headline/step_loss")][:3] == [9, 19, 29]
    assert events.Scalars("headline/learning_rate")[0].value == pytest.approx(0.005)
    vectors, labels = (next(folder.glob(f"*/headline/{name}.tsv")) for name in ("tensors", "metadata"))
    assert np.loadtxt(vectors).shape == (len(labels.read_text().splitlines()) - 1, 32)
    assert str(vectors.relative_to(folder)) in (folder / "projector_config.pbtxt").read_text()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+trainer.gradient_clip=1", "nor an argument of Lightning"),
        ("+trainer.devices=2", "launcher"),
        ("+trainer.gradient_clip_algorithm=tight", "Lightning refuses"),
        ("+optimizer.momentum=1", "optimizer torch.optim.AdamW cannot be built"),
        ("+callbacks.own._target_=nowhere.Own", "callback own nowhere.Own cannot be built"),
        ("+trainer.strategy=ddp_spawn", "needs a launcher"),
        ("trainer=ddp", "needs a launcher"),
    ],
)
def test_a_wrong_setting_of_the_training_is_named(paper, tmp_path, override, message):
    with pytest.raises(PopnetError, match=message):
        popnet.train(headlines(100), tmp_path, overrides=[*(each for each in paper if each != "trainer=cpu"), override])


@pytest.mark.parametrize(
    "overrides",
    [
        "logger=none callbacks=none +trainer.enable_checkpointing=false",
        "+trainer.check_val_every_n_epoch=2 scheduler=plateau",
    ],
)
def test_training_needs_none_of_the_defaults(paper, tmp_path, overrides):
    run = popnet.train(headlines(600, channels=1), tmp_path, overrides=[*paper, *overrides.split()])
    assert run.metrics["test"]["model"]["spearman"] > 0.4


def test_lightnings_own_callbacks_work_in_every_stage_and_fold(with_folds, tmp_path):
    kinds = {"rate": "LearningRateMonitor", "all": "ModelCheckpoint"}
    own = [f"+callbacks.{name}._target_=pytorch_lightning.callbacks.{kind}" for name, kind in kinds.items()]
    run = popnet.train(
        headlines(200), tmp_path, overrides=[*with_folds, *own, "+callbacks.all.save_top_k=-1", "logger=csv"]
    )
    assert len(list(tmp_path.rglob("*.ckpt"))) == 3 and curve(run, "lr-AdamW").height


def test_a_poolings_running_statistics_are_saved_with_its_weights(clips, paper, tmp_path):
    overrides = [*paper, "features.frames=6", "inputs.headline=null", f"pooling._target_={__name__}.NormedPool"]
    norm = popnet.train(clips, tmp_path, overrides=overrides).network().branches["frames"].pool.norm
    assert norm.running_mean.abs().sum() > 0 and norm.num_batches_tracked > 0


def test_a_runs_network_and_batch_give_its_fusion(headline_run):
    table, model = headlines(8, seed=3), headline_run.predictor.model
    logits = headline_run.network()(headline_run.batch(table)).logit
    videos = headline_run.predictor.prepare(headline_run.predictor.typed(headline=table["headline"].to_list()))
    fusion = model.terms["fusion"]
    np.testing.assert_allclose(
        logits.detach() * fusion.unit, fusion.score(videos, headline_run.predictor.past), atol=1e-4
    )
    assert logits.requires_grad


def test_a_table_trains_in_ones_own_trainer(paper, tmp_path):
    torch.manual_seed(0)
    data = popnet.TableDataModule(headlines(600, channels=1), overrides=paper)
    trainer = lightning.Trainer(
        max_epochs=6, accelerator="cpu", logger=False, default_root_dir=tmp_path, enable_progress_bar=False
    )
    trainer.fit(Stage(data.new_network(), data.settings), datamodule=data)
    assert trainer.callback_metrics["joint/val_spearman"] > 0.5
