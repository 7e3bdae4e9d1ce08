"""The classic presets on real tables, as they are and with their views shuffled.

python scripts/measure/classics.py DATA
"""

import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import popnet

FEATURES = ["dominant_color.hist*", "face_*", "general.*", "other.*", "rigidity.*", "shot_*", "text_*"]
# preset, file, its column of views, options
CASES = (
    ("ngrams", "yt-trending-daily/videos.csv.gz", "view_count", {}),
    ("engineered", "yt-trending-daily/videos.csv.gz", "view_count", {}),
    ("visual", "fb-visual-2015/features.csv.gz", "views_96", {"features": FEATURES}),
    ("visual", "bilibili/videos.csv", "views", {}),
)


def main(data: Path) -> None:
    for preset, file, views, options in CASES:
        table = pl.read_csv(data / file, infer_schema=False)
        if "facebook_post_id" in table.columns:  # the page is the id's first part
            table = table.with_columns(channel=pl.col("facebook_post_id").str.extract(r"^(\d+)"))
        if "thumbnail" in table.columns:
            table = table.with_columns(thumbnail=f"{(data / file).parent.absolute()}/" + pl.col("thumbnail"))
        for name, rows in (("as it is", table), ("shuffled", table.with_columns(pl.col(views).shuffle(0)))):
            start = time.monotonic()
            with tempfile.TemporaryDirectory() as out:
                overrides = [f"experiment={preset}", *["target=views"] * (preset == "visual" and name == "shuffled")]
                board = popnet.compare(rows, out, overrides=overrides, columns={"views": views}, **options)[
                    "leaderboard"
                ]
            aucs = ", ".join(f"{each['features']} {each['model']} {each['auc']:.3f}" for each in board)
            low, high = board[0]["intervals"]["auc"]
            print(
                f"{preset}, {file}, {name}: {time.monotonic() - start:.0f} s; ±{(high - low) / 2:.3f}; {aucs}",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
