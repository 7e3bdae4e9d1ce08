"""Times popnet, beside its peers where it has any. Inputs are made once and kept in --work."""

import argparse
import subprocess
import sys
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from clips import SIZES, make_clip, make_clips, make_pictures
from inputs import headline_run, looped, run_on, synthetic_log, synthetic_table, synthetic_totals, transcoded, video_run
from peers import TIMES
from server import time_headlines, time_videos
from timing import POPNET, Cost, measure, side_by_side

from popnet.encoders import jobs
from popnet.encoders.encoder import Encoder, resolved_backbone
from popnet.encoders.hub import BOTH_TOWERS_FILE, CLIP, PINNED, TWO_TOWERS, from_hub
from popnet.explain.explanation import evidence_in, look_at_row
from popnet.launch import own_cores
from popnet.nets.branches import Items
from popnet.nets.feeding import device_of, gather
from popnet.settings import compose_settings
from popnet.terms.neural import NeuralTerm

PEERS = (sys.executable, Path(__file__).with_name("peers.py"))


def peer_commands(clips: list[Path], work: Path) -> dict[str, tuple[object, ...]]:
    backbone = resolved_backbone(compose_settings(["backbone=resnet50"]).backbone)
    weights = from_hub(f"timm/{backbone.name}", "model.safetensors", backbone.revision)
    graph = Encoder(backbone, "int8").graph.with_name("fp32.onnx")
    return {
        name: (*PEERS, name, model, work / "peer.npy", *clips)
        for name, model in (("usual", weights), ("strongest", graph))
    }


def extract(args: argparse.Namespace) -> None:
    for size in SIZES:
        table, clips = make_clips(args.work, size, 24, args.footage)
        costs = side_by_side({"popnet": (*POPNET, "extract", table), **peer_commands(clips, args.work)}, args.rounds)
        _print_ratios(f"extract, 24 clips, {size}", costs)
        print(f"  its floor: {_floor(clips)}", flush=True)


def _floor(clips: list[Path]) -> str:
    """Decoding and the network with nothing around them, shared evenly among the cores."""
    encoder = Encoder(resolved_backbone(compose_settings(["backbone=resnet50"]).backbone), "auto")
    pixels = np.zeros((len(TIMES), jobs.SIDE, jobs.SIDE, 3), np.uint8)
    decoding = timeit.timeit(lambda: [jobs.read_pixels(str(clip), TIMES) for clip in clips], number=1)
    network = len(clips) * np.median(timeit.repeat(lambda: jobs.run_graph(encoder.graph, pixels, 1), number=1))
    return f"decoding {decoding / own_cores():.1f} s, the network {network / own_cores():.1f} s"


def pictures(args: argparse.Namespace) -> None:
    weights = from_hub(TWO_TOWERS[CLIP], BOTH_TOWERS_FILE, PINNED[TWO_TOWERS[CLIP]])
    Encoder(resolved_backbone(compose_settings(["backbone=clip"]).backbone), "auto")  # prepared once, and not timed
    for count in (50, 500):
        table, paths = make_pictures(args.work, count, args.footage)
        peer = (*PEERS, "timm", weights, args.work / "peer.npy", *paths)
        costs = side_by_side({"popnet": (*POPNET, "extract", table), "timm": peer}, args.rounds)
        _print_ratios(f"extract, {count} thumbnails", costs)


def length(args: argparse.Namespace) -> None:
    """Extraction must not depend on how long a video goes on."""
    (clip,) = make_clips(args.work, "360p", 1, args.footage)[1]
    commands = {}
    for name, video in (("7 s", clip), ("2 h", looped(clip, args.work / "2h.mp4", 7200))):
        (table := args.work / f"{name}.csv").write_text(f"video\n{video}\n", encoding="utf-8")
        commands[f"extract, one video of {name}"] = (*POPNET, "extract", table)
    _print(side_by_side(commands, args.rounds))


def tables(args: argparse.Namespace) -> None:
    commands = {"--help": (*POPNET, "--help")}
    for rows in (200, 100_000, 1_000_000):
        table = synthetic_table(args.work / f"{rows}.csv", rows, 1 + rows // 200)
        commands[f"check, {rows:,} rows"] = (*POPNET, "check", table)
    commands["check, 1,000,000 rows, target=usual"] = (*POPNET, "check", table, "target=usual")
    _print(side_by_side(commands, args.rounds))


def predict(args: argparse.Namespace) -> None:
    _, clips = make_clips(args.work, "720p", 1, args.footage)
    one = ("--video", clips[0], "--headline", "A morning above the valley", "--channel", "Meadow")
    run, by_headline, out = video_run(args.work).path, headline_run(args.work).path, args.work / "out.csv"
    commands = {
        "predict, one 720p video": (*POPNET, "predict", run, *one),
        "the usual script on that video": peer_commands(clips, args.work)["usual"],
        "explain, that video": (*POPNET, "explain", run, *one, "--out", args.work / "explained"),
        "thumbnails, that video": (*POPNET, "thumbnails", run, clips[0], "--out", args.work / "picks"),
        "headlines, two": (*POPNET, "headlines", by_headline, "bada kilo", "mise tuna", "--channel", "channel 3"),
    }
    for rows in (10_000, 100_000):
        table = synthetic_table(args.work / f"{rows}x100.csv", rows, 100)
        commands[f"predict, {rows:,} headlines"] = (*POPNET, "predict", by_headline, table, "--out", out)
        commands[f"evaluate, {rows:,} headlines"] = (*POPNET, "evaluate", by_headline, table)
    _print(side_by_side(commands, args.rounds))


def formats(args: argparse.Namespace) -> None:
    """Videos unlike those that extraction was tuned on."""
    (clip,), run, commands = make_clips(args.work, "1080p", 1, args.footage)[1], video_run(args.work).path, {}
    for name, codec, width, height, options in (
        ("portrait H.264", "libx264", 1080, 1920, {"preset": "veryfast"}),
        ("4K H.264", "libx264", 3840, 2160, {"preset": "veryfast"}),
        ("720p HEVC", "libx265", 1280, 720, {"preset": "veryfast", "x265-params": "log-level=none"}),
        ("720p VP9", "libvpx-vp9", 1280, 720, {"deadline": "realtime", "cpu-used": "8", "b": "2M"}),
    ):
        video = transcoded(clip, args.work / f"{name}.mp4", codec, width, height, **options)
        commands[f"predict, {name}"] = (*POPNET, "predict", run, "--video", video)
        commands[f"the usual script, {name}"] = peer_commands([video], args.work)["usual"]
        commands[f"explain, {name}"] = (*POPNET, "explain", run, "--video", video, "--out", args.work / "explained")
    _print(side_by_side(commands, args.rounds))


def api(args: argparse.Namespace) -> None:
    """Calls on a run that is loaded already."""
    run, by_headline = video_run(args.work), headline_run(args.work)
    clip, table = make_clips(args.work, "720p", 1, args.footage)[1][0], args.work / "10000x100.csv"
    calls = {
        "predict, one headline": lambda: by_headline.predict(headline="bada kilo mise", channel="channel 3"),
        "predict, 10,000 headlines": lambda: by_headline.predict(synthetic_table(table, 10_000, 100)),
        "headlines, two": lambda: by_headline.headlines(["bada kilo", "mise tuna"], channel="channel 3"),
        "explain, a 720p video": lambda: run.explain(video=clip, headline="A morning", out=args.work / "explained"),
        "thumbnails, that video": lambda: run.thumbnails(clip, out=args.work / "picks"),
    }
    for name, call in calls.items():
        print(
            f"Python, {name}: {np.median(timeit.repeat(call, number=1, repeat=1 + args.rounds)[1:]):.3f} s", flush=True
        )


def serve(args: argparse.Namespace) -> None:
    time_headlines(video_run(args.work), args.work, "Meadow", "a run of 160 videos")
    time_headlines(headline_run(args.work), args.work, "channel 3", "a run of 20,000 videos")
    time_videos(video_run(args.work), args.work, make_clips(args.work, "720p", 24, args.footage)[1])


def publisher(args: argparse.Namespace) -> None:
    commands = {}
    for rows in (5000, 20_000):
        run = run_on(synthetic_table(args.work / f"{rows}x100.csv", rows, 100), args.work / f"run-{rows}")
        for verb in ("insights", "review"):
            commands[f"{verb}, {rows:,} videos"] = (*POPNET, verb, run.path, "--out", args.work / verb)
    _print(side_by_side(commands, args.rounds))


def others(args: argparse.Namespace) -> None:
    out, commands = args.work / "others", {"cache": (*POPNET, "cache")}
    for times in (1, 10):
        log = synthetic_log(args.work / f"{times}.log", 500_000 * times)
        totals = synthetic_totals(args.work / f"totals{times}.csv", 1000 * times)
        table = synthetic_table(args.work / f"{3000 * times}x100.csv", 3000 * times, 100)
        commands[f"views, {500_000 * times:,} lines"] = (*POPNET, "views", log, "--out", out / "views.csv")
        commands[f"forecast, {1000 * times:,} videos"] = (*POPNET, "forecast", totals, "--out", out)
        commands[f"compare, {3000 * times:,} headlines"] = (
            *POPNET,
            "compare",
            table,
            "--out",
            out,
            "experiment=ngrams",
        )
    _print(side_by_side(commands, args.rounds))


def train(args: argparse.Namespace) -> None:
    """The shapes of table on which history and pairs could grow faster than the rows."""
    commands, out = {}, ("--out", args.work / "trained", "--overwrite")
    for rows, channels, words in (
        (2_000, 1, 10),
        (20_000, 1, 10),
        (2_000, 2_000, 10),
        (20_000, 20_000, 10),
        (2_000, 10, 700),
    ):
        table = synthetic_table(args.work / f"{rows}x{channels}x{words}.csv", rows, channels, words)
        name = f"train, {rows:,} headlines of {words} words in {channels:,} channels"
        commands[name] = (*POPNET, "train", table, *out)
    _print(side_by_side(commands, args.rounds))


def thumbnails(args: argparse.Namespace) -> None:
    clip = make_clip(args.work / "keyed.mp4", 3, SIZES["1080p"], 6, args.footage, g="60", sc_threshold="0")
    videos = {
        f"thumbnails, {minutes} min at 1080p": looped(clip, args.work / f"{minutes}min.mp4", 60 * minutes)
        for minutes in (1, 10)
    }
    short = make_clips(args.work, "720p", 1, args.footage)[1][0]
    run, out = video_run(args.work).path, ("--out", args.work / "picks")
    commands = {name: (*POPNET, "thumbnails", run, video, *out) for name, video in videos.items()}
    commands["thumbnails without a run, 7 s at 720p"] = (*POPNET, "thumbnails", short, *out)
    commands["openings, 1 min at 1080p"] = (*POPNET, "openings", run, videos["thumbnails, 1 min at 1080p"])
    _print(side_by_side(commands, args.rounds))


def heatmaps(args: argparse.Namespace) -> None:
    """From 18 decoded frames to their maps, in this process. Ours are of the whole score, and captum's of one term."""
    from captum.attr import LayerGradCam

    predictor, (_, clips) = video_run(args.work).predictor, make_clips(args.work, "720p", 1, args.footage)
    row, network = predictor.typed(video=clips[0], headline="A morning"), predictor.model.term(NeuralTerm).network
    seen = look_at_row(predictor, row)
    video, pixels = predictor.prepare(row, seen=seen), seen["frames"].pixels
    items, device = gather(video.inputs, np.array([0]), device_of(network)), device_of(network)
    encoder = predictor.inputs["frames"].encoder
    backbone = encoder.load().to(device)

    def whole(frames: torch.Tensor) -> torch.Tensor:
        return network(
            items | {"frames": Items(backbone(frames).mean(dim=(1, 2))[None], items["frames"].present)}
        ).logit

    ways = {
        "popnet": lambda: evidence_in(predictor, video, {"frames": replace(seen["frames"], maps=encoder.maps(pixels))}),
        "captum": lambda: (
            LayerGradCam(whole, backbone.model.layer4)
            .attribute(torch.tensor(pixels, device=device).float().requires_grad_())
            .cpu()
        ),
    }
    ways["the backbone alone"] = lambda: encoder.maps(pixels)
    rounds = [[timeit.timeit(way, number=1) for way in ways.values()] for _ in range(1 + args.rounds)]
    ours, theirs, floor = np.median(rounds[1:], axis=0)
    print(f"heatmaps, 18 frames: popnet {ours:.2f} s; captum {theirs:.2f} s ({theirs / ours:.1f}×)")
    print(f"  its floor: the backbone {floor:.2f} s", flush=True)


def release(args: argparse.Namespace) -> None:
    """Beside another version, each on its own run. It runs only when named."""
    table, runs = synthetic_table(args.work / "100000x100.csv", 100_000, 100), args.work / "other-version"
    versions = {"popnet": (POPNET, headline_run(args.work).path), "the other": ((args.other,), runs / "run")}
    if not (runs / "run").exists():
        measure(args.other, "train", args.work / "20000x100.csv", "--out", runs / "run")
    for title, words in {
        "predict, 100,000 headlines": lambda run: ("predict", run, table, "--out", runs / f"{run.name}.csv"),
        "evaluate, 100,000 headlines": lambda run: ("evaluate", run, table),
        f"train, {args.table.name}": lambda run: ("train", args.table, "--out", runs / f"{run.name}-2", "--overwrite"),
    }.items():
        commands = {name: (*program, *words(run)) for name, (program, run) in versions.items()}
        _print_ratios(title, side_by_side(commands, args.rounds))


def epochs(args: argparse.Namespace) -> None:
    """Needs 36 GB of disk, so it runs only when named."""
    for kind, count in (("loader", 37_000), ("popnet", 37_000), ("popnet", 3_700), ("popnet", 370_000)):
        subprocess.run(
            [sys.executable, Path(__file__).with_name("epochs.py"), kind, args.work / "epochs", str(count)], check=True
        )


def _print(costs: dict[str, Cost]) -> None:
    for name, cost in costs.items():
        print(f"{name}: {cost}", flush=True)


def _print_ratios(title: str, costs: dict[str, Cost]) -> None:
    ratios = [f"{name} {cost} ({cost.seconds / costs['popnet'].seconds:.2f}×)" for name, cost in costs.items()]
    print(f"{title}: {'; '.join(ratios)}", flush=True)


_USUAL = extract, pictures, length, tables, predict, formats, train, thumbnails, heatmaps, publisher, others, api, serve
PARTS = {part.__name__: part for part in (*_USUAL, release, epochs)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[part.__name__ for part in _USUAL])
    parser.add_argument("--footage", type=Path, help="a folder of videos to cut the clips from; else panned photos")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "popnet-benchmark")
    parser.add_argument("--other", help="for release: the popnet command of another version")
    parser.add_argument("--table", type=Path, help="for release: a table to train on")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if "release" in args.only and not (args.other and args.table):
        parser.error("release needs --other and --table")
    args.work /= "footage" if args.footage else "photos"
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        PARTS[name](args)


if __name__ == "__main__":
    main()
