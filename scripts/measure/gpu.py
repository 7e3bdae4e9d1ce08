"""Runs every GPU path against the CPU's results, and times it against plain fp32. All inputs are synthetic.

scripts/gpu-check [--only CHECK ...] [--rehearse]

A check that fails does not stop the others. --rehearse puts the CPU in the GPU's place, to try this program itself.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from pytorch_lightning import Callback, Trainer
from random_bert import write_random_bert

import popnet
from popnet import devices
from popnet.api.drawing import draw_catalogue, draw_clip
from popnet.encoders import jobs
from popnet.encoders.backbone import OnDevice, load_backbone
from popnet.encoders.encoder import resolved_backbone
from popnet.encoders.word_files import prepared_words, resolved_words
from popnet.encoders.words import Words
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.nets.grad_cam import grad_cam
from popnet.settings import BackboneSettings, compose_settings

VIDEO = {"headline": "A morning above the valley: the secret path", "channel": "Meadow"}


def require(holds: bool, what: str) -> str:
    if not holds:
        raise AssertionError(what)
    return what


def seconds(work: Callable[[], object], rounds: int = 2) -> float:
    """The quickest round, since the first one also loads kernels."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def least_cosine(first: np.ndarray, second: np.ndarray) -> float:
    first, second = (torch.tensor(each).float().reshape(len(each), -1) for each in (first, second))
    return torch.cosine_similarity(first, second).min().item()


def has_weights(resolve: Callable[[], object]) -> bool:
    try:
        resolve()
    except popnet.PopnetError:
        return False
    return True


@dataclass
class Checks:
    work: Path
    device: str

    @cached_property
    def table(self) -> Path:
        draw_clip(self.work / "new.mp4", balloon=True, seed=1000)
        return draw_catalogue(self.work, 100 if self.device == "cpu" else 200)

    @cached_property
    def settings(self) -> list[str]:
        """Pretrained weights where the machine has them, and random ones where not."""
        backbone, words = compose_settings(["backbone=resnet50"]).backbone, compose_settings(["words=contextual"]).words
        settings = ["words=contextual", "features.frames=6", "trainer.max_epochs=10", "model=paper", "logger=csv"]
        if self.device == "cpu":
            settings.append("backbone=tiny")
        else:
            is_pretrained = has_weights(lambda: load_backbone(resolved_backbone(backbone)))
            settings += ["backbone=resnet50", f"backbone.pretrained={is_pretrained}"]
        if self.device == "cpu" or not has_weights(lambda: prepared_words(resolved_words(words))):
            vocabulary = pl.read_csv(self.table)["headline"].str.to_lowercase().str.extract_all(r"\w+").explode()
            settings.append(f"words.path={write_random_bert(self.work / 'bert', vocabulary.to_list(), layers=4)}")
        print("Settings:", *settings)
        return settings

    @property
    def on_gpu(self) -> list[str]:
        return [*self.settings, "trainer=cpu" if self.device == "cpu" else "trainer=gpu"]

    def train(self, name: str, *overrides: str) -> popnet.Run:
        return popnet.train(self.table, self.work / name, overrides=overrides, overwrite=True)

    @cached_property
    def run(self) -> popnet.Run:
        return self.train("gpu", *self.on_gpu)

    def score_on_the_cpu(self, run: popnet.Run) -> float:
        """In a process that sees no GPU, as a laptop does."""
        code = f"import popnet, sys; print(popnet.load(sys.argv[1]).predict(video=sys.argv[2], **{VIDEO})[0]['score'])"
        words = [sys.executable, "-P", "-c", code, run.path, self.work / "new.mp4"]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        return float(subprocess.run(words, env=environment, stdout=subprocess.PIPE, check=True, timeout=240).stdout)

    def backbone(self) -> str:
        return self._backbone(resolved_backbone(compose_settings(self.settings).backbone))

    def towers(self) -> str:
        found = []
        for name in ("clip", "siglip2"):
            settings = resolved_backbone(compose_settings([f"backbone={name}"]).backbone)
            is_pretrained = has_weights(partial(load_backbone, settings))
            found.append(f"{name}: {self._backbone(replace(settings, pretrained=is_pretrained))}")
        return ". ".join(found)

    def _backbone(self, settings: BackboneSettings) -> str:
        pixels = np.concatenate(
            [jobs.read_pixels(str(path), [0, 2, 4, 5]) for path in sorted(self.table.parent.glob("videos/*"))[:4]]
        )
        reference = OnDevice(load_backbone(settings), "cpu", half=False)(pixels, pooled=True)
        half, full = (OnDevice(load_backbone(settings), self.device, half=each) for each in (True, False))
        cosines = [least_cosine(each(pixels, pooled=True), reference) for each in (half, full)]
        many, plain = (
            np.tile(pixels, (1 if self.device == "cpu" else 16, 1, 1, 1)),
            load_backbone(settings).to(self.device),
        )
        ours = seconds(lambda: half(many, pooled=True))
        theirs = seconds(lambda: plain(torch.tensor(many, device=self.device)).mean(dim=(1, 2)).cpu())
        found = f"cosine to the CPU {cosines[0]:.5f} in fp16, {cosines[1]:.6f} in fp32"
        require(cosines[0] > 0.995 and cosines[1] > 0.99999, found)
        return f"{found}; {len(many) / ours:,.0f} frames a second, {theirs / ours:.1f}× plain fp32"

    def words(self) -> str:
        folder = prepared_words(resolved_words(compose_settings(self.settings).words))
        texts, readers = (
            pl.read_csv(self.table)["headline"].to_list(),
            [Words(folder, 48, each) for each in (self.device, "cpu")],
        )
        cosine = least_cosine(*(reader.encode(texts).means() for reader in readers))
        ours, theirs = (seconds(lambda: reader.encode(texts * 5)) for reader in readers)  # noqa: B023
        return require(cosine > 0.999, f"cosine to the CPU {cosine:.5f}; {theirs / ours:.1f}× its speed")

    def extraction(self) -> str:
        took, count = [], pl.read_csv(self.table).height
        for precision in ("auto", "fp32"):
            start = time.perf_counter()
            result = popnet.extract(self.table, overrides=[*self.on_gpu, f"features.precision={precision}"])
            require(result["extracted"] + result["cached"] == count, f"{precision}: {result}")
            took.append(time.perf_counter() - start)
        return f"{count / took[0]:.0f} clips a second, {took[1] / took[0]:.1f}× fp32"

    def training(self) -> str:
        plain = "features.precision=fp32", "trainer.precision=32-true"
        cases = {
            "mixed": self.on_gpu,
            "fp32": [*self.on_gpu, *plain],
            "the CPU": [*self.settings, *plain, "trainer=cpu"],
        }
        cases["fp16, clipped"] = [*self.on_gpu, "trainer.precision=16-mixed", "+trainer.gradient_clip_val=1"]
        cases["the default model"] = [*self.on_gpu, "model=default", "trainer.max_epochs=4"]
        found, took = {}, {}
        for name, overrides in cases.items():
            popnet.extract(self.table, overrides=overrides)
            start = time.perf_counter()
            found[name] = self.train(name, *overrides).metrics["test"]["model"]["spearman"]
            took[name] = time.perf_counter() - start
        said = "; ".join(f"{name}: Spearman {found[name]:.2f} in {took[name]:.0f} s" for name in cases)
        return require(min(found.values()) > found["the CPU"] - 0.2, said)

    def resuming(self) -> str:
        stopping = f"+callbacks.stop._target_={__name__}.StopOnce"
        try:
            self.train("resumed", *self.on_gpu, stopping)
        except InterruptedError:
            resumed = self.train("resumed", *self.on_gpu, stopping)
        scores = [run.predict(video=self.work / "new.mp4", **VIDEO)[0]["score"] for run in (resumed, self.run)]
        return require(abs(scores[0] - scores[1]) < 0.1, "score {:.3f}; uninterrupted {:.3f}".format(*scores))

    def prediction(self) -> str:
        here, there = (
            self.run.predict(video=self.work / "new.mp4", **VIDEO)[0]["score"],
            self.score_on_the_cpu(self.run),
        )
        return require(abs(here - there) < 0.3, f"score {here:.3f}; without a GPU {there:.3f}")

    def explanations(self) -> str:
        predictor, video = self.run.predictor, self.work / "new.mp4"
        seen = look_at_row(predictor, row := predictor.typed(video=video, **VIDEO))
        prepared = predictor.prepare(row, seen=seen)
        with ThreadPoolExecutor(4) as threads:  # as the server's requests come
            cams = list(threads.map(lambda _: evidence_in(predictor, prepared, seen)["frames"].cam, range(8)))
        reference = grad_cam(self.run.network(), prepared.inputs, "frames", seen["frames"].maps)
        cosine = least_cosine(np.stack(cams), np.stack([reference] * len(cams)))
        method = "integrated-gradients" if importlib.util.find_spec("captum") else "deletion"
        took = seconds(lambda: self.run.explain(out=self.work / "why", video=video, words=method, **VIDEO))
        picks = self.run.thumbnails(video, out=self.work / "picks")
        found = f"heatmaps' cosine to the CPU {cosine:.5f}; explain with {method} {took:.1f} s; {len(picks)} picks"
        return require(cosine > 0.99 and torch.backends.cudnn.enabled, found)

    def finetuning(self) -> str:
        start, tuning = time.perf_counter(), ("finetune.inputs=[frames,headline]", "finetune.max_epochs=2")
        run = self.train("finetuned", *self.on_gpu, *tuning)
        took, spearman = time.perf_counter() - start, run.metrics["test"]["model"]["spearman"]
        here, there = run.predict(video=self.work / "new.mp4", **VIDEO)[0]["score"], self.score_on_the_cpu(run)
        found = f"Spearman {spearman:.2f} in {took:.0f} s; score {here:.3f}, and without a GPU {there:.3f}"
        return require(
            abs(here - there) < 0.3 and spearman > self.run.metrics["test"]["model"]["spearman"] - 0.2, found
        )

    def ranks(self) -> str:
        count = 2 if self.device == "cpu" else torch.cuda.device_count()
        launcher = [
            sys.executable,
            "-P",
            "-m",
            "torch.distributed.run",
            f"--nproc-per-node={count}",
            "--master-addr=127.0.0.1",
        ]
        accelerator = f"trainer.accelerator={'cpu' if self.device == 'cpu' else 'gpu'}"
        words = [
            "-m",
            "popnet",
            "train",
            self.table,
            "--out",
            self.work / "ranks",
            *self.settings,
            "trainer=ddp",
            accelerator,
        ]
        subprocess.run([*launcher, *words], cwd=self.work, stdout=subprocess.DEVNULL, check=True, timeout=240)
        logs = [next(path.glob("csv/*/metrics.csv")) for path in (self.work / "ranks", self.run.path)]
        many, one = (pl.read_csv(log, infer_schema_length=None)["frames/val_loss"].drop_nulls()[0] for log in logs)
        return require(abs(many - one) < 0.02, f"{count} ranks' first loss {many:.4f}; one process's {one:.4f}")


class StopOnce(Callback):
    has_stopped = False

    def on_train_epoch_start(self, trainer: Trainer, _: object) -> None:
        if trainer.current_epoch == 1 and not StopOnce.has_stopped:
            StopOnce.has_stopped = True
            raise InterruptedError


NAMES = (
    "backbone",
    "towers",
    "words",
    "extraction",
    "training",
    "prediction",
    "explanations",
    "resuming",
    "finetuning",
    "ranks",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rehearse", action="store_true")
    args, failures, start = parser.parse_args(), 0, time.monotonic()
    if (device := "cpu" if args.rehearse else devices.gpu()) is None:
        parser.error("there is no CUDA GPU that works; --rehearse runs on the CPU")
    print(
        "The CPU, as a rehearsal" if args.rehearse else torch.cuda.get_device_name(device),
        "with torch",
        torch.__version__,
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"POPNET_CACHE": f"{folder}/cache", "POPNET_MODELS": f"{folder}/models"}
        checks = Checks(Path(folder), device)
        for name in args.only:
            try:
                print(f"ok      {name}: {getattr(checks, name)()}", flush=True)
            except Exception:
                failures += 1
                print(f"FAILED  {name}:\n{traceback.format_exc()}", flush=True)
    print(f"{len(args.only) - failures} passed, {failures} failed, in {time.monotonic() - start:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
