"""Sentences that a terminal and a page share."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from popnet.reports.figures import ENOUGH_PAIRS, as_change
from popnet.results import Insights, Opening, RankedHeadline, Review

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
                yield f"On average, expect {as_change(best['gain'], measure)} from the first, against {rival}."
        if best["alike_accuracy"] is not None:
            yield (
                f"Of {best['alike_pairs']:,} held-out pairs of headlines as alike as the first two, "
                f"the run ordered {best['alike_accuracy']:.0%} rightly."
            )
    if any(row["suggested"] for row in ranked):
        yield "Suggestions are scored, not shown to win. Check that they are true of the video."


def insights(result: Insights) -> str:
    held = sum(finding["confirmed"] for finding in result["findings"])
    tried = f"popnet tried {result['searched']:,} habits on {result['videos']:,} videos."
    if held:
        return (
            f"{tried} {held} stood out, and held on videos that had no part in finding {'it' if held == 1 else 'them'}."
        )
    return f"{tried} Nothing is confirmed: no habit both stood out and held on other videos. More videos may show one."


def retraining(result: Review) -> str:
    return "Retraining is due." if result["retrain"] else "There is no sign that retraining is due."


def tally(result: Review, measure: "Measure") -> str:
    parts = [
        f"Of {result['count']:,} videos, the typical one did {as_change(result['bias'] or 0, measure)} on its forecast."
    ]
    if result["range_coverage"] is not None:
        parts.append(f"{result['range_coverage']:.0%} fell in the range.")
    if result["pairs"] >= ENOUGH_PAIRS:
        parts.append(
            f"Of {result['pairs']:,} pairs that did clearly differently, "
            f"popnet picked the better in {result['pair_accuracy']:.0%}."
        )
    elif result["pairs"]:
        parts.append(f"Too few pairs did clearly differently ({result['pairs']}) to tell if popnet picks the better.")
    return " ".join(parts)


def pairs(accuracy: float | None, count: int) -> str:
    """For a table's cell."""
    return f"{accuracy:.0%} of {count:,}" if count >= ENOUGH_PAIRS else "too few"


def openings(ranked: Sequence[Opening]) -> str:
    tied = [row["start"] for row in ranked if row["tied_with_best"]]
    if not ranked[0]["shown_to_help"]:
        return "Openings were not shown to help in this run, so all count as tied."
    return "No later start is clearly better than the cut as it is." if len(tied) > 1 and 0 in tied else ""
