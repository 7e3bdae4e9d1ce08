"""Results as text for a terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from popnet.reports import wording
from popnet.reports.figures import UNFAITHFUL, as_change, chance
from popnet.reports.trust import faithfulness_line
from popnet.results import (
    Answer,
    CacheContents,
    Check,
    Demo,
    Explained,
    Extracted,
    Forecasts,
    Insights,
    Leaderboard,
    LogCounts,
    Measures,
    Metrics,
    Opening,
    PairCounts,
    PickedThumbnail,
    Pulled,
    RankedHeadline,
    Review,
    Scored,
    SideBySide,
    WordEffect,
)

if TYPE_CHECKING:
    from popnet.data.targets import Measure

_LISTED = 10
_FLAT_MAP = [0.5, 0.5]  # the peak of an input without weight
_MEASURES = {
    "accuracy": "accuracy",
    "spearman": "Spearman",
    "auc": "AUC",
    "f1": "F1",
    "calibration_error": "calibration error",
}
_MEASURES |= {"pair_accuracy": "pairs", "clear_pair_accuracy": "clear pairs"}


def harmless(text: str) -> str:
    """Users' text may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _some(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield f"{len(items):,} {title}:"
        yield from (f"  {item}" for item in items[:_LISTED])
    if len(items) > _LISTED:
        yield "  ... (--json lists all)"


def check(result: Check) -> Iterator[str]:
    yield (
        f"{result['videos']:,} videos with {result['views']:,} views; "
        f"{result['usable']:,} usable, {result['too_young']:,} too young."
    )
    yield "Columns: " + ", ".join(f'{ours} = "{theirs}"' for ours, theirs in result["columns"].items())
    if result["unused"]:
        yield f"Not used: {', '.join(result['unused'])}."
    yield from result["skipped_summary"]
    yield from _some("missing files", [f"row {file['row']}: {file['path']}" for file in result["missing_media"]])
    yield from _some("unreadable files", [file["reason"] for file in result.get("unreadable_media", [])])
    if result["duplicates"]:
        yield f"{result['duplicates']:,} duplicates of another row."
    if crossing := result["duplicates_across_splits"]:
        yield (
            f"{len(crossing):,} rows have a duplicate in another split, "
            f"which flatters the test (first: row {crossing[0]})."
        )
    if result["usable"]:
        splits = (
            f"{split['videos']:,} {name} ({split['popular']:.0%} popular)" for name, split in result["splits"].items()
        )
        yield result["target"]
        yield f"Split ({result['split']}): {', '.join(splits)}."
        if result["cross_validated"]:
            yield "That is too few for a test split, so the model is cross-validated, and then learns from every row."
    yield from result["warnings"]
    yield result["readiness"]


def pull(result: Pulled) -> Iterator[str]:
    yield f"{result['videos']:,} videos, {result['thumbnails']:,} with a thumbnail, are in {result['table']}"
    yield from _some("without one", [f"{failure['id']}: {failure['reason']}" for failure in result["failed"]])


def extract(result: Extracted) -> Iterator[str]:
    yield f"{result['extracted']:,} extracted, {result['cached']:,} already cached, {len(result['failed']):,} failed."
    yield from _some("failed", [failure["reason"] for failure in result["failed"]])


def cache(result: CacheContents) -> Iterator[str]:
    if result["freed_bytes"]:
        yield f"Freed {result['freed_bytes'] / 1e6:,.1f} MB."
    yield f"{result['folder']} holds {result['bytes'] / 1e6:,.1f} MB."
    for entry in result["entries"]:
        recipe = ", ".join(
            f"{name} {value}" for name, value in entry["recipe"].items() if name not in ("revision", "version")
        )
        yield (
            f"  {entry['files']:,} files, {entry['bytes'] / 1e6:,.1f} MB, "
            f"unused for {entry['unused_days']:.0f} days: {recipe}"
        )


def _figure(measures: Measures, key: str) -> str:
    if measures[key] is None:
        return "-"
    low, high = measures["intervals"][key] or (measures[key], measures[key])
    return f"{measures[key]:.3f} ±{(high - low) / 2:.3f}"


def _measures_table(test: Mapping[str, Measures]) -> Iterator[str]:
    keys = [key for key in _MEASURES if key in next(iter(test.values()))]
    rows = [[name, *(_figure(measures, key) for key in keys)] for name, measures in test.items()]
    return columns([["", *(_MEASURES[key] for key in keys)], *rows])


def _pairs(result: PairCounts) -> str:
    clear = f", of which {result['clear_pairs']:,} are clear" if "clear_pairs" in result else ""
    return f'"pairs" rests on {result["pairs"]:,} pairs{clear}.'


def side_by_side(result: SideBySide) -> Iterator[str]:
    yield f"{result['videos']:,} videos that every run was tested on."
    yield from _measures_table(result["test"])
    yield _pairs(result)
    for name, differences in result["differences"].items():
        yield f"{name} less {next(iter(result['test']))}, with paired 95% intervals:"
        for key, gap in differences.items():
            low, high = gap["interval"] or (gap["difference"],) * 2
            yield f"  {_MEASURES[key]:<18} {gap['difference']:+.3f}  ({low:+.3f} to {high:+.3f})"


def metrics(result: Metrics) -> Iterator[str]:
    folds = f", in {result['folds']} folds of cross-validation" if "folds" in result else ""
    yield f"{result['videos']:,} test videos{folds}. {result['target']}"
    if left_out := result.get("left_out"):
        reasons = {
            "that the run trained on": left_out["trained_on"],
            "too young to judge": left_out["too_young"],
            "unusable": left_out["unusable"],
        }
        if counts := [f"{count:,} {reason}" for reason, count in reasons.items() if count]:
            yield f"Left out: {', '.join(counts)}."
    if result["test"]:
        yield from _measures_table(result["test"])
        yield f"± is half of a 95% bootstrap interval. The 80% range held {result['range_coverage']:.0%} of the videos."
    if "pairs" in result:
        yield _pairs(result)
    shown = "Shown to help" if result["content_adds"] else "Shown to help on validation rows only"
    for helps, title in ((True, shown), (False, "Not shown to help")):
        if names := [name for name, evidence in result["inputs"].items() if evidence["helps"] == helps]:
            yield f"{title}: {', '.join(names)}."
    yield from (faithfulness_line(*each) for each in result.get("explanations", {}).items())
    yield result["verdict"]


def answer(row: Answer) -> str:
    if row["error"]:
        return f"not scored: {row['error']}"
    bar = "" if row["popular_views"] is None else f"over {row['popular_views']:,} views; "
    text = f"{chance(row['probability'])} likely to be popular ({bar}score {row['score']:+.2f})"
    if row.get("probabilities"):
        text += " (" + ", ".join(f"{name} {chance(value)}" for name, value in row["probabilities"].items()) + ")"
    if row["views"] is not None:
        text += f"; about {row['views']:,} views, range {row['views_low']:,} to {row['views_high']:,}"
    if row["age_days"] is not None:
        text += f", at {row['age_days']:,.0f} days"
    if row["usual_views"] is not None:
        text += f"; the usual is {row['usual_views']:,}"
    return " ".join([f"{text}.", *([wording.unusual(row["unusual"])] if row["unusual"] else []), *row["warnings"]])


def _range_held(rows: Sequence[Answer]) -> Iterator[str]:
    if rows[0]["range_coverage"] is not None and any(row["views"] is not None for row in rows):
        yield f"Such a range held {rows[0]['range_coverage']:.0%} of the run's test videos."


def _strongest(words: Sequence[WordEffect]) -> str:
    """Empty where no word has an effect."""
    strongest = sorted((word for word in words if abs(word["effect"]) >= 0.005), key=lambda word: -abs(word["effect"]))
    return ", ".join(f"{word['word']} {word['effect']:+.2f}" for word in strongest[:5])


def predictions(rows: Sequence[Answer], out: str | None) -> Iterator[str]:
    failed = [f"{row['id']}: {row['error']}" for row in rows if row["error"]]
    if out:
        yield f"Wrote {len(rows):,} rows to {out}."
        yield from _some("not scored", failed)
        yield from _some(
            "unusual headlines", [f"{row['id']}: {'; '.join(row['unusual'])}" for row in rows if row["unusual"]]
        )
    elif len(rows) == 1:
        yield answer(rows[0])
        yield f"Inputs used: {', '.join(rows[0]['inputs_used'])}."
    else:
        yield from (f"{row['id']}: {answer(row)}" for row in rows)
        yield f"{len(rows) - len(failed):,} scored, {len(failed):,} failed."
    yield from _range_held(rows)
    if rows[0]["history_date"]:
        yield f"History up to {rows[0]['history_date']}."


def explanation(result: Explained) -> Iterator[str]:
    yield answer(result)
    yield from _range_held([result])
    if len(result["frames"]) > 1 and any(frame["peak"] != _FLAT_MAP for frame in result["frames"]):
        frame = max(result["frames"], key=lambda frame: frame["attention"])
        yield f"Most attention: {frame['attention']:.0%} at {frame['time']:.1f} s."
    if words := _strongest(result["words"]):
        yield f"Strongest words: {words}"
    for name, effects in result["texts"].items():
        if words := _strongest(effects):
            yield f"Strongest in the {name.replace('_', ' ')}: {words}"
    if unproven := [name for name in result["inputs_used"] if result["shown_to_help"].get(name) is False]:
        leaning = ", so any effect is only a leaning" if any(result["shares"].get(name) for name in unproven) else ""
        yield f"Not shown to help in this run{leaning}: {', '.join(unproven)}."
    yield from (
        f"{name.capitalize()}: {UNFAITHFUL}." for name, is_so in result["heatmap_faithful"].items() if is_so is False
    )
    yield from columns([[f"{name}:", path] for name, path in result["files"].items()])


def explanations(rows: Sequence[Explained], out: str) -> Iterator[str]:
    failed = [f"{row['id']}: {row['error']}" for row in rows if row["error"]]
    yield f"Explained {len(rows) - len(failed):,} videos in {out}."
    yield from _some("failed", failed)


def demo(result: Demo) -> Iterator[str]:
    yield from metrics(result)
    yield "\nA new clip with both causes:"
    yield from explanation(result["explanation"])
    yield f"\n{result['synthetic']}"
    yield f"Heatmaps:    {result['heatmaps']}"
    yield f"TensorBoard: tensorboard --logdir {result['tensorboard']}"


def _views(row: Scored) -> str:
    return "" if row["views"] is None else f"{row['views']:,} views"


def _standing(is_tied_with_best: bool, ties: int, candidates: int) -> str:
    return "" if not is_tied_with_best or candidates == 1 else "tied" if ties > 1 else "best"


def thumbnails(picks: Sequence[PickedThumbnail]) -> Iterator[str]:
    where = [pick["source"] if pick["time"] is None else f"{pick['time']:.1f} s" for pick in picks]
    rows = [[at, pick["file"], ", ".join(pick["flaws"])] for pick, at in zip(picks, where, strict=True)]
    if any(pick["lift"] for pick in picks):
        rows = [[f"{pick['lift']:+.2f}", _views(pick), *row] for pick, row in zip(picks, rows, strict=True)]
    yield from columns(rows)
    yield from picks[0]["warnings"]
    yield f"Contact sheet: {picks[0]['sheet']}"


def openings(ranked: Sequence[Opening]) -> Iterator[str]:
    ties, rows = sum(row["tied_with_best"] for row in ranked), []
    for place, row in enumerate(ranked):
        if place < _LISTED or not row["start"]:
            effect = [f"{row['lift']:+.2f}", _views(row)] if row["shown_to_help"] else []
            start = f"from {row['start']:g} s" if row["start"] else "as it is"
            rows.append([_standing(row["tied_with_best"], ties, len(ranked)), start, *effect])
    yield from columns(rows)
    yield from ranked[0]["warnings"]
    yield from filter(None, [wording.openings(ranked)])


def headlines(ranked: Sequence[RankedHeadline], measure: "Measure") -> Iterator[str]:
    ties, shown = sum(row["tied_with_best"] for row in ranked), set[str]()
    for row in ranked:
        standing = _standing(row["tied_with_best"], ties, len(ranked))
        lift = f"{row['lift']:+.2f}  " if row["shown_to_help"] else ""
        yield f"{standing:<4}  {lift}{row['headline']}{'  (suggested)' if row['suggested'] else ''}"
        details = [f"unusual: {reason}" for reason in row["unusual"]]
        details += [] if row["better_than"] is None else [wording.standing(row["better_than"])]
        details += [_strongest(row["words"])] if row["shown_to_help"] and not row["unusual"] else []
        details += [
            f"earlier, {as_change(past['against_usual'], measure)} on the usual: {past['headline']}"
            for past in row["examples"]
            if past["id"] not in shown
        ]
        shown |= {past["id"] for past in row["examples"]}
        yield from (" " * (6 + len(lift)) + line for line in details if line)
    yield from ranked[0]["warnings"]
    yield from wording.conclusions(ranked, measure)


def insights(result: Insights, measure: "Measure") -> Iterator[str]:
    yield wording.insights(result)
    yield from columns(
        [
            [
                ("confirmed" if each["confirmed"] else "hunch") + (", fading" if each["fading"] else ""),
                as_change(each["effect"], measure),
                f"({as_change(each['low'], measure)} to {as_change(each['high'], measure)})",
                f"{each['videos']:,} videos",
                each["name"],
            ]
            for each in result["findings"]
        ]
    )
    yield from result["notes"]
    yield f"Page: {result['page']}"


def review(result: Review, measure: "Measure") -> Iterator[str]:
    yield from (wording.tally(result, measure), wording.retraining(result), *result["reasons"], *result["notes"])
    if result["back_catalogue"]:
        yield f"{len(result['back_catalogue'])} old videos are worth a new headline or thumbnail."
    yield f"Page: {result['page']}"


def leaderboard(result: Leaderboard) -> Iterator[str]:
    yield f"{result['videos']:,} held-out videos. {result['target']}"
    keys = ("precision", "recall", "f1", "accuracy")
    rows = [
        [entry["features"], entry["model"], _figure(entry, "auc"), *(f"{entry[key]:.3f}" for key in keys)]
        for entry in result["leaderboard"]
    ]
    yield from columns([["features", "model", "AUC", *keys], *rows])
    yield f"Curves and feature importance: {result['page']}"


def forecast(result: Forecasts) -> Iterator[str]:
    yield f"From hour {result['seen']} to hour {result['until']}, on {result['videos']:,} test videos:"
    rows = [[name, f"{each['mrse']:.4f}", f"{each['spearman']:.3f}"] for name, each in result["test"].items()]
    yield from columns([["", "mRSE", "Spearman"], *rows])
    yield (
        f"Best on validation rows: {result['best']}. "
        f"Its 80% range held {result['range_coverage']:.0%} of the test videos."
    )
    running = [
        f"{each['id']}: {each['views']:,} views ({each['views_low']:,} to {each['views_high']:,})"
        for each in result["forecasts"]
    ]
    yield from _some("still running", running)
    if result["too_new"]:
        yield f"{result['too_new']:,} videos have not reached hour {result['seen']}; a lower --seen forecasts them."
    if result["uncounted"]:
        yield f"{result['uncounted']:,} videos are left out, since they have no count at hour {result['seen']}."


def views(result: LogCounts) -> Iterator[str]:
    yield (
        f"{result['views']:,} views of {result['videos']:,} videos, "
        f"and {result['bytes'] / 1e9:,.2f} GB, in {result['lines']:,} lines."
    )
    yield (
        f"Not counted: {result['failed_requests']:,} failed requests, "
        f"and {result['unreadable_lines']:,} unreadable lines."
    )
    rows = [
        [band["band"], f"{band['videos']:,}", f"{band['views']:.1%}", f"{band['bytes']:.1%}"]
        for band in result["bands"]
    ]
    yield from columns([["", "videos", "views", "bytes"], *rows])
