"""What is said of headlines, in a terminal and on a page alike."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from popnet.reports.figures import as_change
from popnet.results import RankedHeadline

if TYPE_CHECKING:
    from popnet.data.targets import Measure


def unusual(reasons: Sequence[str]) -> str:
    return f"The headline is unusual ({'; '.join(reasons)}), so its lift is drawn toward zero and the range is wider."


def standing(better_than: float) -> str:
    tenths = min(int(10 * better_than + 0.5), 9)
    return f"better than {tenths} in 10 of the channel's own" if tenths else "behind nearly all of the channel's own"


def conclusions(ranked: Sequence[RankedHeadline], measure: "Measure") -> Iterator[str]:
    best = ranked[0]
    if not best["shown_to_help"]:
        leaning = " The order is only a leaning." if any(row["lift"] for row in ranked) else ""
        yield f"Headlines were not shown to help in this run, so all ordinary ones count as tied.{leaning}"
    elif sum(not row["unusual"] for row in ranked) > 1:
        if best["gain"] is not None:
            own = sum(not row["suggested"] and not row["unusual"] for row in ranked)
            rival = "your own" if own == 1 else "a blind choice among yours"
            if own > 1 or best["suggested"]:
                yield f"Expect {as_change(best['gain'], measure)} from the first, against {rival}."
        if best["alike_accuracy"] is not None:
            yield (
                f"Of {best['alike_pairs']:,} held-out pairs of headlines as alike as the first two, "
                f"the run ordered {best['alike_accuracy']:.0%} rightly."
            )
    if any(row["suggested"] for row in ranked):
        yield "Suggestions are scored, not shown to win. Check that they are true of the video."
