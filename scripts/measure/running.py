"""The command line of a program whose parts each take DATA and WORK."""

import argparse
from collections.abc import Callable
from pathlib import Path


def run_parts(description: str, *parts: Callable[[Path, Path], None]) -> None:
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=named, default=list(named))
    args = parser.parse_args()
    for name in args.only:
        named[name](args.data.absolute(), args.work.absolute())
