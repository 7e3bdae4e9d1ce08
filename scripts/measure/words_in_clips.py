"""Synthetic clips of real footage whose only cause is one word, spoken (by espeak-ng) or written.

python scripts/measure/words_in_clips.py DATA WORK [--only spoken written] [--clips 160]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw
from planted import RATE, load_footage

import popnet
from popnet.media.writing import write_video
from popnet.reports.fonts import font

CAUSE, OTHERS = "secret", ("simple", "famous", "little", "modern", "silent", "recent")
OPENERS, THINGS = ("Today we show", "Here is", "Look at", "Let us try"), ("garden", "recipe", "village", "machine")
SETTINGS = {"spoken": "inputs.speech.whisper=openai/whisper-base", "written": "inputs.screen_text.ocr=true"}


def make_clip(path: Path, footage: np.ndarray, text: str, kind: str, random: np.random.Generator) -> None:
    """Written words are in view for two of its four seconds."""
    first, corner, frames = random.integers(2 * RATE), (random.integers(5, 20), random.integers(5, 170)), []
    for index, pixels in enumerate(footage[: 4 * RATE]):
        picture = Image.fromarray(pixels)
        if kind == "written" and first <= index < first + 2 * RATE:
            ImageDraw.Draw(picture).text(corner, text, "white", font(18), stroke_width=2, stroke_fill="black")
        frames.append(np.asarray(picture))
    write_video(silent := path.with_name("silent.mp4"), frames, RATE)
    voice = ["-v", f"en-us+{random.choice(['m1', 'm3', 'f2', 'f4'])}", "-s", str(random.integers(130, 170))]
    sound = subprocess.check_output(["espeak-ng", *voice, "--stdout", text if kind == "spoken" else " "])
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", silent, "-i", "-", "-c:v", "copy", path], input=sound, check=True
    )


def measure(kind: str, args: argparse.Namespace) -> None:
    footage, random, rows = load_footage(args.data / "clips/videos", seconds=7), np.random.default_rng(0), []
    for index in range(args.clips):
        text = f"{random.choice(OPENERS)} our {CAUSE if index % 2 else random.choice(OTHERS)} {random.choice(THINGS)}"
        make_clip(path := args.work / f"{kind}-{index}.mp4", footage[random.integers(len(footage))], text, kind, random)
        rows.append({"video": str(path), "views": int(random.lognormal(np.log(20_000 if index % 2 else 2_000), 0.3))})
    table, settings = pl.DataFrame(rows), [SETTINGS[kind], "features.frames=2"]
    start = time.monotonic()
    popnet.extract(table, overrides=[SETTINGS[kind], "inputs.frames=null"])
    seconds = (time.monotonic() - start) / args.clips
    with tempfile.TemporaryDirectory() as folder:
        run, tops = popnet.train(table, Path(folder, "run"), overrides=settings), []
        for row in pl.read_csv(run.path / "test_predictions.csv")["id"]:
            if row % 2 == 0:  # ids count from 1
                texts = run.explain(out=Path(folder, "why"), video=rows[row - 1]["video"])["texts"]
                words = [word for each in texts.values() for word in each]
                tops.append(bool(words) and CAUSE in max(words, key=lambda word: word["effect"])["word"].lower())
        accuracy = run.metrics["test"]["model"]["accuracy"]
    print(f"{kind}: accuracy {accuracy:.2f}; the word is top in {sum(tops)} of {len(tops)}; {seconds:.2f} s a clip")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--clips", type=int, default=160)
    arguments = parser.parse_args()
    arguments.work = arguments.work.absolute()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for each in arguments.only:
        measure(each, arguments)
