"""Are the picks worth publishing? LABELS is from face_labels.py, on real clips.

python scripts/measure/picks.py RUN LABELS WORK [--only PART ...]
RUN may be "none". `firsts` and `crops` write sheets into WORK, to be judged by eye.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

import popnet
from popnet.advice.scanning import read_timeline, read_whole
from popnet.media.writing import write_video

TALKING_SHARE = 0.4  # of a clip's frames show a face
Labels = dict[str, list[dict[str, Any]]]


def _sheet(rows: list[list[np.ndarray]], size: tuple[int, int], across: int, path: Path) -> None:
    width = size[0] * len(rows[0]) + 12
    sheet = Image.new("RGB", (width * across, (size[1] + 4) * -(-len(rows) // across)), "white")
    for number, pictures in enumerate(rows):
        for place, pixels in enumerate(pictures):
            corner = number % across * width + place * size[0], number // across * (size[1] + 4)
            sheet.paste(ImageOps.contain(Image.fromarray(pixels), size), corner)
    sheet.save(path)


def _ffmpeg_thumbnail(clip: str) -> np.ndarray:
    """FFmpeg's `thumbnail` filter, with its default of the first 100 frames."""
    with av.open(clip) as video:
        graph = av.filter.Graph()
        source = graph.add_buffer(template=video.streams.video[0])
        graph.link_nodes(source, graph.add("thumbnail"), graph.add("buffersink")).configure()
        for frame, _ in zip(video.decode(video=0), range(100), strict=False):
            graph.vpush(frame)
        graph.vpush(None)
        return graph.vpull().to_ndarray(format="rgb24")


def _talking(labels: Labels) -> Labels:
    return {
        clip: frames
        for clip, frames in labels.items()
        if np.mean([bool(frame["faces"]) for frame in frames]) >= TALKING_SHARE
    }


def firsts(pick: Callable[..., Any], labels: Labels, work: Path) -> None:
    """For each clip: the first pick, the middle frame, and FFmpeg's."""
    rows = []
    for clip in labels:
        first = pick(clip, out=work / "picks")[0]
        middle = read_whole(clip, [read_timeline(clip).seconds / 2])[0]
        rows.append([read_whole(first["file"], None)[0], middle, _ffmpeg_thumbnail(clip)])
        print(Path(clip).stem, first["time"], first["flaws"], flush=True)
    _sheet(rows, (160, 284), 4, work / "firsts.png")


def crops(pick: Callable[..., Any], labels: Labels, work: Path) -> None:
    """A pick counts where the labelled frame nearest to it has a face."""
    held, rows = [], []
    for clip, frames in _talking(labels).items():
        picks = pick(clip, out=work / "picks", aspect="16:9")
        rows.append([read_whole(each["file"], None)[0] for each in (picks * 3)[:3]])
        for each in picks:
            if faces := min(frames, key=lambda frame: abs(frame["time"] - each["time"]))["faces"]:
                margins = (np.array([face["features"] for face in faces]) - each["crop"]) * [1, 1, -1, -1]
                held.append((margins >= 0).all(axis=1).any())
    _sheet(rows, (256, 144), 2, work / "crops.png")
    print(f"crops hold eyes and mouth in {sum(held)} of {len(held)} picks with a face, of {len(rows)} clips")


def _smeared(pixels: np.ndarray, box: list[float], random: np.random.Generator) -> np.ndarray:
    """Out of focus, or moved by a twelfth of the face's width in any direction."""
    left, top, right, bottom = np.clip(box, 0, None).astype(int)
    length = max(5, (right - left) // 12)
    streak = np.zeros((length, length), np.float32)
    streak[length // 2] = 1
    streak = cv2.warpAffine(streak, cv2.getRotationMatrix2D([length / 2 - 0.5] * 2, random.uniform(0, 180), 1), None)
    is_motion, result = random.random() < 0.5, pixels.copy()
    soft = (
        cv2.filter2D(pixels, -1, streak / streak.sum()) if is_motion else cv2.GaussianBlur(pixels, (0, 0), length / 4)
    )
    result[top:bottom, left:right] = soft[top:bottom, left:right]
    return result


def smears(pick: Callable[..., Any], labels: Labels, work: Path) -> None:
    """Each is a video of two frames, in a random order."""
    random, wins = np.random.default_rng(0), []
    for clip, frames in _talking(labels).items():
        with_face = [frame for frame in frames if frame["faces"]]
        for frame in with_face[:: -(-len(with_face) // 5)]:
            smeared = sharp = read_whole(clip, [frame["time"]])[0]
            for face in frame["faces"]:
                smeared = _smeared(smeared, face["box"], random)
            is_first = random.random() < 0.5
            write_video(work / "pair.mp4", [sharp, smeared][:: 1 if is_first else -1], 2, crf="16")
            wins.append((pick(work / "pair.mp4", out=work / "picks", top=1)[0]["time"] < 0.5) == is_first)
    print(f"the original beats its smeared copy in {sum(wins)} of {len(wins)}")


def bars(pick: Callable[..., Any], labels: Labels, work: Path) -> None:
    """Both versions are JPEGs. Bars are above and below, or at the sides, in turn."""
    (folder := work / "bars").mkdir(exist_ok=True)
    for number, clip in enumerate(labels):
        for index, pixels in enumerate(read_whole(clip, [1, 5])):
            widths = [(0, 0)] * 3
            widths[index] = (round(0.17 * pixels.shape[index]),) * 2
            for kind, version in (("plain", pixels), ("barred", np.pad(pixels, widths))):
                Image.fromarray(version).save(folder / f"{kind} {number:02} {index}.jpg", quality=92)
    picks = sorted(pick(folder, out=work / "picks"), key=lambda each: each["source"])
    barred, plain = np.reshape([each["lift"] for each in picks], (2, -1))
    print(f"bars move the lift by {np.abs(barred - plain).mean() / plain.std():.3f} of its spread")


PARTS = {part.__name__: part for part in (firsts, crops, smears, bars)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "labels", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    picker = popnet if str(args.run) == "none" else popnet.load(args.run)
    for part in args.only:
        PARTS[part](picker.thumbnails, json.loads(args.labels.read_bytes()), args.work)
