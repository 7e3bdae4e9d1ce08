"""Swappable parts, several processes, and several runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import polars as pl
import pytest
import torch
from making import command, free_port, headlines
from nbclient import NotebookClient
from random_bert import write_random_bert

import popnet
from popnet import PopnetError
from popnet.encoders.sequences import Sequences
from popnet.encoders.word_files import prepared_words, resolved_words
from popnet.encoders.words import Words
from popnet.settings import compose_settings
from popnet.training.datamodule import Batches, Labels, resident

FEW = ["model=paper", "features.frames=3", "features.workers=1", "trainer.max_epochs=3", "backbone=tiny", "logger=none"]


@pytest.mark.parametrize(
    "part",
    [
        "pooling=mean",
        "pooling=lstm",
        "fusion=joint",
        "words=contextual",
        "backbone=dinov2 features.frames=1",
        "+backbone@inputs.frames.backbone=resnet50 pooling=spatial features.frames=1",
    ],
)
def test_every_part_trains_reloads_and_explains(forty, balloon, tmp_path, part):
    popnet.train(forty, tmp_path / "run", overrides=[*FEW, *part.split()])
    run, video = popnet.load(tmp_path / "run"), {"video": balloon, "headline": "A day: the secret path"}
    result = run.explain(out=tmp_path / "why", **video)
    json.dumps(result, allow_nan=False)
    assert result["score"] == pytest.approx(run.predict(**video)[0]["score"], abs=0.02)
    assert result["shares"]["frames"] != 0 and result["shares"]["headline"] != 0
    assert np.ptp(np.load(result["files"]["maps"])["frames_cam"]) > 0
    assert [sum(each["attention"] for each in result[kind]) for kind in ("frames", "words")] == pytest.approx(
        [1, 1], abs=1e-4
    )


def test_contextual_vectors_tell_meaning_across_languages():
    words = Words(prepared_words(resolved_words(compose_settings(["words=contextual"]).words)), 48)
    means = words.encode(
        ["The cat sleeps on the sofa", "Die Katze schläft auf dem Sofa", "Interest rates rose again", None]
    ).means()
    same, other = torch.cosine_similarity(torch.tensor(means[:1]), torch.tensor(means[1:3])).tolist()
    assert same > 0.9 and other < 0.3 and not means[3].any()


def test_the_exported_encoder_equals_pytorchs_own_layers(tmp_path):
    folder = write_random_bert(tmp_path / "bert", ["a", "secret", "garden", "day"], layers=2)
    words, texts = (
        Words(prepared_words(resolved_words(compose_settings(["words=contextual", f"words.path={folder}"]).words)), 48),
        ["a day", "a secret garden day a day"],
    )
    for text in texts:
        states = torch.tensor(words.states_before([text], 2).take(np.array([0]))[0]).float()
        for layer in words.context.bert.layers.values():
            states = layer(states)
        expected = torch.nn.functional.rms_norm(states[:, 1:-1], states.shape[-1:])
        np.testing.assert_allclose(words.encode([text]).take(np.array([0]))[0], expected, atol=0.01)


def test_a_small_table_gets_sentence_vectors(kitchen_run, tmp_path):
    large = popnet.train(headlines(2600, channels=1), tmp_path, overrides=["terms.fusion=null", "logger=none"])
    assert [run.predictor.settings.words.kind for run in (kitchen_run, large)] == ["contextual", "subword"]


def test_stored_settings_cannot_read_the_environment(headline_run, tmp_path):
    record = shutil.copytree(headline_run.path, tmp_path / "run") / "model" / "model.json"
    record.write_text(record.read_text().replace("stanfordnlp/glove", "${oc.env:PATH}"))
    assert popnet.load(tmp_path / "run").predictor.settings.words.repository == "${oc.env:PATH}"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_features_held_on_a_device_give_the_same_batches(device):
    random = np.random.default_rng(0)
    inputs = {
        "frames": Sequences.of([random.random((length, 3)).astype(np.float16) for length in random.integers(0, 5, 60)])
    }
    rows, labels = np.arange(10, 50), Labels(np.zeros(60), np.zeros(60), 1.0)
    on_device = {"frames": resident(inputs["frames"], rows, device)}
    plain, held = (Batches(each, labels, rows, 16, lambda: np.random.default_rng(1)) for each in (inputs, on_device))
    for (expected, *_), (found, *_) in zip(plain, held, strict=True):
        (vectors, present), (held_vectors, held_present) = expected["frames"], found["frames"]
        assert torch.equal(present, held_present.cpu()) and torch.equal(
            vectors[present], held_vectors[held_present].cpu()
        )


def launcher():
    addresses = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    return [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *addresses]


def torchrun(*words):
    started = [*launcher(), "-m", "popnet", *map(str, words), "--json"]
    return json.loads(subprocess.run(started, stdout=subprocess.PIPE, check=True, timeout=240).stdout)


def test_two_ranks_extract_each_video_once_into_one_cache(forty, empty_cache):
    assert torchrun("extract", forty, *FEW) == {"extracted": 40, "cached": 0, "failed": []}
    assert popnet.cache()["entries"][0]["files"] == 40
    assert popnet.extract(forty, overrides=FEW)["cached"] == 40


def test_two_ranks_of_srun_give_one_ranks_losses_and_figures(clips, tmp_path, glove, empty_cache):
    table = clips.with_name("odd.csv")  # its last batch holds one row, and the others an even number
    pl.read_csv(clips).with_columns(split=pl.Series(["train"] * 81 + ["val"] * 8 + ["test"] * 11)).write_csv(table)
    settings = [*FEW, *glove, "logger=csv"]
    slurm = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "1", "MASTER_PORT": str(free_port())}
    processes = [
        subprocess.Popen(
            command(
                "train", table, "--out", tmp_path / "two", *settings, "trainer=ddp", "trainer.accelerator=cpu", "--json"
            ),
            stdout=subprocess.PIPE,
            env=os.environ | slurm | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
        )
        for rank in "01"
    ]
    first, second = (process.communicate(timeout=200)[0] for process in processes)
    assert (second, popnet.cache()["entries"][0]["files"]) == (b"", 100)
    together, alone = (
        json.loads(first),
        popnet.train(table, tmp_path / "one", overrides=[*settings, "trainer=cpu"]).metrics,
    )
    assert together["videos"] == alone["videos"] == 11
    assert together["test"]["model"]["spearman"] == pytest.approx(alone["test"]["model"]["spearman"], abs=1e-4)
    one, two = (
        pl.read_csv(tmp_path / name / "csv/version_0/metrics.csv").select("^.*_loss$") for name in ("one", "two")
    )
    assert {"frames/train_loss", "headline/train_loss", "fusion/val_loss"} <= set(one.columns)
    np.testing.assert_allclose(two.select(one.columns).cast(pl.Float64), one.cast(pl.Float64), atol=1e-4)


def test_the_hydra_script_names_one_folder_for_all_ranks(forty, tmp_path, glove):
    script, vectors = Path(__file__).parents[1] / "scripts" / "train.py", glove[1].partition("=")[2]
    words = f"table={forty}", *FEW, "words=glove", f"words.path='{vectors}'", "trainer=ddp", "trainer.accelerator=cpu"
    subprocess.run([*launcher(), script, *words, "trainer.max_epochs=1"], cwd=tmp_path, check=True, timeout=240)
    (run,) = (tmp_path / "runs").iterdir()
    assert popnet.load(run).metrics["videos"] == 8


def test_runs_are_set_side_by_side_with_paired_intervals(headline_run, dated_table, tmp_path, quick, cli):
    plain = popnet.train(dated_table, tmp_path / "plain", overrides=[*quick, "model=paper"])
    result = cli("evaluate", plain.path, headline_run.path)[1]
    (first, second), (gap,) = result["test"].values(), result["differences"].values()
    assert second["spearman"] == pytest.approx(headline_run.metrics["test"]["model"]["spearman"])
    assert (
        gap["spearman"]["difference"] == pytest.approx(second["spearman"] - first["spearman"])
        and gap["spearman"]["interval"][0] > 0
    )
    assert popnet.evaluate([plain, headline_run], headlines(300, dated=True, seed=8))["videos"] > 250
    with pytest.raises(PopnetError, match="different outcomes"):
        popnet.evaluate(
            [plain, popnet.train(dated_table, tmp_path / "raw", overrides=[*quick, "model=paper", "target=views"])]
        )


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_the_notebooks_run_and_show_pictures_and_tables(path, tmp_path):
    done = NotebookClient(nbformat.read(path, 4), timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = "".join(
        output.get("data", {}).get("text/html", "") for cell in done.cells for output in cell.get("outputs", [])
    )
    assert "<table" in shown and "data:image/png" in shown
