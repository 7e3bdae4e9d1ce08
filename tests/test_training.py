import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
import torch
from filelock import FileLock
from making import command, headlines
from serving import hear_ctrl_c
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import popnet
from popnet import PopnetError
from popnet.devices import gpu
from popnet.training import modules


def board(run):
    return EventAccumulator(str(run / "tensorboard"), size_guidance={"scalars": 0}).Reload()


def losses(run):
    events = board(run)
    return {
        tag: {event.step: event.value for event in events.Scalars(tag)}
        for tag in events.Tags()["scalars"]
        if "loss" in tag
    }


def weights(run):
    return (run / "model/terms/fusion/network.safetensors").read_bytes()


@pytest.fixture(scope="module")
def paper(glove):
    return [
        "experiment=paper",
        *glove,
        "trainer=cpu",
        "trainer.max_epochs=5",
        "trainer.patience=2",
        "features.frames=2",
        "features.workers=1",
        "backbone=tiny",
    ]


def interrupt(monkeypatch, stage, epoch):
    def stop(self, *_):
        if isinstance(self, stage) and self.current_epoch == epoch:
            raise InterruptedError

    monkeypatch.setattr(modules.Stage, "on_train_batch_start", stop, raising=False)


def test_the_paper_model_learns_the_words_and_the_seed_decides_the_result(tmp_path, paper):
    table = headlines(600, channels=1)
    runs = [
        popnet.train(table, tmp_path / str(index), overrides=[*paper, f"seed={seed}"])
        for index, seed in enumerate((1, 1, 2))
    ]
    assert runs[0].metrics["test"]["model"]["spearman"] > 0.6
    assert runs[0].metrics == runs[1].metrics
    assert weights(runs[0].path) == weights(runs[1].path) != weights(runs[2].path)


@pytest.mark.parametrize(
    ("stage", "epoch", "scheduler"),
    [(modules.BranchStage, 2, "cosine"), (modules.FusionStage, 1, "plateau"), (modules.FusionStage, 1, "none")],
)
def test_a_resumed_run_gives_the_losses_of_an_uninterrupted_one(
    tmp_path, forty, paper, monkeypatch, stage, epoch, scheduler
):
    paper = [*paper, f"scheduler={scheduler}"]
    popnet.train(forty, tmp_path / "straight", overrides=paper)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        interrupt(patch, stage, epoch)
        popnet.train(forty, tmp_path / "resumed", overrides=paper)
    (checkpoint,) = (tmp_path / "resumed").rglob("*.ckpt")
    assert torch.load(checkpoint, weights_only=True)["epoch"] == epoch - 1
    with pytest.raises(PopnetError, match="unfinished run"):
        popnet.load(tmp_path / "resumed")
    with pytest.raises(PopnetError, match="other data or settings"):
        popnet.train(forty, tmp_path / "resumed", overrides=[*paper, "seed=9"])

    moved = shutil.copytree(tmp_path / "resumed", tmp_path / "moved")
    before = checkpoint.read_bytes()
    popnet.train(forty, moved, overrides=paper)
    assert losses(moved) == losses(tmp_path / "straight")
    assert len(board(moved).Scalars("frames/val_loss")) == len(losses(moved)["frames/val_loss"])  # no epoch ran twice
    assert weights(moved) == weights(tmp_path / "straight")
    assert checkpoint.read_bytes() == before


def test_a_stage_that_is_killed_as_it_stops_gets_no_further_epoch(tmp_path, paper, monkeypatch):
    def stop(_):
        raise InterruptedError

    table, overrides = headlines(300, effect=0, channels=1), [*paper, "trainer.max_epochs=60"]
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(modules.Stage, "on_train_end", stop, raising=False)
        popnet.train(table, tmp_path / "resumed", overrides=overrides)
    resumed, straight = (
        popnet.train(table, tmp_path / name, overrides=overrides).path for name in ("resumed", "straight")
    )
    assert losses(resumed) == losses(straight) and weights(resumed) == weights(straight)


def test_training_resumes_after_being_killed(tmp_path, saved, paper):
    table, overrides = saved(headlines(400)), [*paper, "trainer.max_epochs=8", "trainer.patience=8"]
    with subprocess.Popen(command("train", table, "--out", tmp_path / "killed", *overrides)) as process:
        while not list(tmp_path.rglob("*.ckpt")) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    assert not (tmp_path / "killed" / "model").exists()
    runs = [popnet.train(table, tmp_path / name, overrides=overrides) for name in ("killed", "straight")]
    assert weights(runs[0].path) == weights(runs[1].path)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_in_an_epoch_says_how_to_go_on(tmp_path, saved, paper, sent, status):
    words = "train", saved(headlines(400)), "--out", tmp_path, *paper, "trainer.max_epochs=999", "trainer.patience=999"
    with subprocess.Popen(command(*words), stderr=subprocess.PIPE, encoding="utf-8", preexec_fn=hear_ctrl_c) as process:
        while not list(tmp_path.rglob("*.ckpt")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(sent)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == status and said.endswith("Repeat the command to go on.\n")


def test_training_stops_early_and_keeps_the_best_epoch(tmp_path, paper, capsys):
    popnet.train(headlines(300, effect=0, channels=1), tmp_path, overrides=[*paper, "trainer.max_epochs=60"])
    curve = losses(tmp_path)["headline/val_loss"]
    best = min(curve, key=curve.get)
    assert len(curve) == list(curve).index(best) + 3 < 60
    assert f"best val loss {curve[best]:.4f}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "epochs"), [([], 7), (["model=paper"], 10), (["callbacks.early_stopping.from_rows=10000"], 10)]
)
def test_a_large_table_stops_once_epochs_add_little_to_what_was_gained(tmp_path, quick, monkeypatch, overrides, epochs):
    losses = [2.0, 1.5, 1.2, 1.0, 0.98, 0.96, 0.94, 0.92, 0.9, 0.88]  # from the fourth, under a tenth in three epochs
    monkeypatch.setattr("popnet.training.modules.Stage.validation_loss", lambda stage: losses[stage.current_epoch])
    large = [*quick, "callbacks.early_stopping.from_rows=100", "trainer.max_epochs=10", "logger=tensorboard"]
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):  # what was gained must survive this
        interrupt(patch, modules.BranchStage, 5)
        popnet.train(headlines(200), tmp_path, overrides=[*large, *overrides])
    popnet.train(headlines(200), tmp_path, overrides=[*large, *overrides])
    assert len(board(tmp_path).Scalars("headline/val_loss")) == epochs


def test_a_finished_run_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path, paper, monkeypatch):
    table = headlines(100)
    first = weights(popnet.train(table, tmp_path, overrides=paper).path)
    with pytest.raises(PopnetError, match="--overwrite"):
        popnet.train(table, tmp_path, overrides=paper)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        interrupt(patch, modules.BranchStage, 1)
        popnet.train(table, tmp_path, overrides=[*paper, "seed=5"], overwrite=True)
    assert weights(popnet.load(tmp_path).path) == first
    assert weights(popnet.train(table, tmp_path, overrides=[*paper, "seed=5"], overwrite=True).path) != first
    assert losses(tmp_path) and not (tmp_path / ".popnet-training").exists()


def test_a_folder_in_use_or_with_other_peoples_files_is_refused(tmp_path, paper):
    with FileLock(tmp_path / ".popnet-training.lock"), pytest.raises(PopnetError, match="Another process"):
        popnet.train(headlines(100), tmp_path, overrides=paper)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(PopnetError, match=r"report\.html would be replaced"):
        popnet.train(headlines(100), tmp_path, overrides=paper)


def test_training_goes_on_without_a_few_failed_videos_and_stops_at_many(tmp_path, clips, paper):
    def with_missing(count):
        path = (
            pl.when(pl.int_range(pl.len()) < count)
            .then(pl.lit("gone-") + pl.col("id"))
            .otherwise(f"{clips.parent}/" + pl.col("video"))
        )
        return pl.read_csv(clips).with_columns(video=path)

    with pytest.raises(PopnetError, match="6 of 100 videos cannot be read"):
        popnet.train(with_missing(6), tmp_path, overrides=paper)
    assert "5 videos were left out" in popnet.train(with_missing(5), tmp_path, overrides=paper).metrics["notes"][0]
    assert pl.read_csv(tmp_path / "splits.csv").height == 95


def test_tensorboard_has_curves_settings_heatmaps_and_words(video_run):
    tags = board(video_run.path).Tags()
    stages = ("frames", "headline", "fusion")
    assert {
        f"{stage}/{measure}"
        for stage in stages
        for measure in ("train_loss", "val_loss", "val_accuracy", "val_spearman")
    } <= set(tags["scalars"])
    assert {f"{stage}/val_precision_recall" for stage in stages} <= set(tags["tensors"])
    assert {"heatmaps/frames", "word_attention/headline"} <= set(tags["images"])
    assert (
        b"trainer.learning_rate" in board(video_run.path).PluginTagToContent("hparams")["_hparams_/session_start_info"]
    )


def test_the_hydra_script_sweeps_past_a_job_that_fails(tmp_path, saved, paper):
    script, table = Path(__file__).parents[1] / "scripts" / "train.py", saved(headlines(100))
    overrides = [f"words.path='{each.partition('=')[2]}'" if each.startswith("words.path") else each for each in paper]
    sweep = [sys.executable, script, "-m", f"table={table}", *overrides, "logger=none", "seed=1,-1,2"]
    result = subprocess.run(sweep, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=200)
    assert result.returncode == 2 and "seed must not be negative" in result.stderr
    runs = [popnet.load(path.parent) for path in sorted(tmp_path.glob("runs/*/*/model"))]
    assert [run.predictor.settings.seed for run in runs] == [1, 2]


def test_bf16_autocast_learns_too(tmp_path, paper):
    run = popnet.train(headlines(600, channels=1), tmp_path, overrides=[*paper, "trainer.precision=bf16-mixed"])
    assert run.metrics["test"]["model"]["spearman"] > 0.6


@pytest.mark.skipif(bool(gpu()), reason="needs a machine without a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(PopnetError, match="finds none"):
        popnet.train(headlines(100), tmp_path, overrides=["trainer=gpu"])


@pytest.mark.gpu
def test_a_gpu_trains_in_mixed_precision_and_explains(tmp_path, clips, balloon, capsys):
    run = popnet.train(clips, tmp_path / "run", overrides=["trainer=gpu"])
    assert "Training on gpu" in (said := capsys.readouterr().err) and "mixed" in said
    assert run.metrics["test"]["model"]["spearman"] > 0.6
    result = run.explain(out=tmp_path / "why", video=balloon, headline="the secret path", words="integrated-gradients")
    assert len(result["words"]) == 3 and sum(frame["attention"] for frame in result["frames"]) == pytest.approx(
        1, abs=1e-3
    )
