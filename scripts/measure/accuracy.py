"""Trains on each public table and prints the mean figures over seeds.

python scripts/measure/accuracy.py DATA [--tables A B] [--seeds 3] [--validation] [--set OVERRIDE ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from tables import CASES, trained

MEASURES = (
    "accuracy",
    "spearman",
    "pair_accuracy",
    "clear_pair_accuracy",
    "pick_gain",
    "calibration_error",
    "range_coverage",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true", help="leave the test rows out altogether")
    parser.add_argument("--set", nargs="+", default=[], metavar="OVERRIDE")
    args = parser.parse_args()
    for name in args.tables:
        results, start = [], time.monotonic()
        for seed in range(args.seeds):
            with trained(args.data, name, [*args.set, f"seed={seed}"], validation=args.validation) as run:
                results.append(run.metrics)
        print(
            f"{name} {' '.join(args.set)}: {(time.monotonic() - start) / args.seeds:.0f} s a run. "
            f"{results[0]['verdict']}"
        )
        for contender, first in results[0]["test"].items():
            means = {
                key: np.mean([each["test"][contender][key] for each in results])
                for key in MEASURES
                if first.get(key) is not None
            }
            print(f"  {contender:<10}", "  ".join(f"{key} {value:.4f}" for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
