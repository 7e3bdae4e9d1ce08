"""Times popnet, beside its peers where it has any. Inputs are made once and kept in --work."""

import argparse
import sys
import tempfile
from pathlib import Path

from clips import SIZES, make_clips
from timing import POPNET, side_by_side

from popnet.features.encoder import Encoder
from popnet.features.hub import load_from_hub
from popnet.settings import compose_settings

PEERS = (sys.executable, Path(__file__).with_name("peers.py"))


def peer_commands(clips: list[Path], work: Path) -> dict[str, tuple[object, ...]]:
    backbone = compose_settings().backbone
    weights = load_from_hub(f"timm/{backbone.name}", "model.safetensors", backbone.revision, str)
    graph = Encoder(backbone, "int8").graph.with_name("fp32.onnx")
    return {
        name: (*PEERS, name, model, work / "peer.npy", *clips)
        for name, model in (("usual", weights), ("strongest", graph))
    }


def extract(args: argparse.Namespace) -> None:
    for size in SIZES:
        table, clips = make_clips(args.work, size, 24, args.footage)
        costs = side_by_side({"popnet": (*POPNET, "extract", table), **peer_commands(clips, args.work)}, args.rounds)
        ratios = [f"{name} {cost} ({cost.seconds / costs['popnet'].seconds:.2f}×)" for name, cost in costs.items()]
        print(f"extract, 24 clips, {size}: {'; '.join(ratios)}", flush=True)


PARTS = {part.__name__: part for part in (extract,)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--footage", type=Path, help="a folder of videos to cut the clips from; else panned photos")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "popnet-benchmark")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    args.work /= "footage" if args.footage else "photos"
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        PARTS[name](args)


if __name__ == "__main__":
    main()
