"""Each command declares its arguments and returns what runs it: a call of the API, and the text for its result."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import popnet
from popnet.cli import arguments, show
from popnet.cli.arguments import Parser
from popnet.errors import PopnetError
from popnet.predictor.files import is_run
from popnet.results import SideBySide

Outcome = tuple[Any, Iterable[str]]  # for --json, and for people
Action = Callable[[Namespace], Outcome]


class NothingSucceeded(PopnetError):
    """Every row failed. The result is still shown."""

    def __init__(self, reason: str, outcome: Outcome) -> None:
        super().__init__(reason.rstrip(".") + ".")
        self.outcome = outcome


def _on_tables(verb: Callable[..., Any], args: Namespace, **keywords: Any) -> Any:
    tables, overrides = arguments.tables_and_overrides(args.words)
    return verb(tables, overrides=overrides, **keywords, **arguments.table_options(args))


def _load(args: Namespace, *, with_table: bool = False) -> "popnet.Run":
    """The options for reading a table serve the history too, but --column only where there is no other table."""
    options = arguments.table_options(args)
    if with_table:
        options = {name: value for name, value in options.items() if name not in ("columns", "ignore")}
    return popnet.load(args.run, args.history, trust=args.trust, **options)


def _subject(args: Namespace) -> dict[str, Any]:
    """The keywords for a table, if one is given, or for one video."""
    tables, overrides = arguments.tables_and_overrides(args.tables)
    if overrides:
        raise PopnetError(f"{overrides[0]} cannot be changed: a run keeps the settings that it was trained with.")
    return arguments.video_options(args) | ({"table": tables} | arguments.table_options(args) if tables else {})


def pull(parser: Parser) -> Action:
    """fetch a table's thumbnails, and write a table that trains"""
    parser.add_argument("tables", nargs="+", metavar="TABLE")
    parser.add_argument("--out", required=True, metavar="DIR", help="a newer export may be pulled into the same one")
    parser.add_argument("--address", metavar="URL", help="of a picture, with {id} in it (default: YouTube's)")
    parser.add_argument("--allow-private", action="store_true", help="let addresses reach this machine and its network")
    parser.add_argument("--collected", metavar="DATE", help="when the views were counted (default: the file's date)")
    parser.add_argument("--timeout", type=float, default=20, metavar="SECONDS", help="for one picture (default: 20)")
    arguments.add_table_options(parser)

    def run(args: Namespace) -> Outcome:
        options = {name: getattr(args, name) for name in ("address", "allow_private", "collected", "timeout")}
        result = popnet.pull(args.tables, args.out, **options, **arguments.table_options(args))
        if not result["thumbnails"]:
            raise NothingSucceeded(f"No picture came: {result['failed'][0]['reason']}", (result, show.pull(result)))
        return result, show.pull(result)

    return run


def check(parser: Parser) -> Action:
    """what was read, what was skipped and why"""
    arguments.add_tables_and_settings(parser)
    arguments.add_use(parser)
    parser.add_argument("--deep", action="store_true", help="also decode each video and picture")

    def run(args: Namespace) -> Outcome:
        result = _on_tables(popnet.check, args, deep=args.deep, use=args.use)
        return result, show.check(result)

    return run


def extract(parser: Parser) -> Action:
    """fill the feature cache"""
    arguments.add_tables_and_settings(parser)

    def run(args: Namespace) -> Outcome:
        result = _on_tables(popnet.extract, args)
        if result["failed"] and not result["extracted"] + result["cached"]:
            raise NothingSucceeded(result["failed"][0]["reason"], (result, show.extract(result)))
        return result, show.extract(result)

    return run


def train(parser: Parser) -> Action:
    """extract what is missing, train, evaluate"""
    arguments.add_tables_and_settings(parser)
    parser.add_argument("--out", required=True, metavar="RUN", help="the run folder; an interrupted run resumes")
    arguments.add_use(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace a run that is there")

    def run(args: Namespace) -> Outcome:
        result = _on_tables(popnet.train, args, out=args.out, overwrite=args.overwrite, use=args.use).metrics
        return result, show.metrics(result)

    return run


def evaluate(parser: Parser) -> Action:
    """a run's figures on its test rows, or on another table"""
    arguments.add_run(parser)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="a table, or more runs to set side by side, or both")
    parser.add_argument("--out", metavar="DIR", help="write report.html, metrics.json and the predictions here")
    parser.add_argument("--explanations", action="store_true", help="also test whether the explanations are faithful")

    def run(args: Namespace) -> Outcome:
        if others := [path for path in args.tables if Path(path, "metrics.json").exists()]:
            if args.out or args.explanations or args.history:
                raise PopnetError("--out, --explanations and --history take one run at a time.")
            runs = [popnet.load(path, trust=args.trust) for path in (args.run, *others)]
            tables = [path for path in args.tables if path not in others] or None
            compared = cast(SideBySide, popnet.evaluate(runs, tables, **arguments.table_options(args)))
            return compared, show.side_by_side(compared)
        result = _load(args, with_table=bool(args.tables)).evaluate(
            out=args.out, explanations=args.explanations, **_subject(args)
        )
        return result, show.metrics(result)

    return run


def predict(parser: Parser) -> Action:
    """score a table, or one video"""
    arguments.add_run(parser)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--out", metavar="FILE", help="write the answers as .csv, .parquet or .jsonl")
    arguments.add_video_options(parser)

    def run(args: Namespace) -> Outcome:
        rows = _load(args, with_table=bool(args.tables)).predict(out=args.out, **_subject(args))
        if all(row["error"] for row in rows):
            raise NothingSucceeded(str(rows[0]["error"]), (rows, []))
        return rows, show.predictions(rows, args.out)

    return run


def explain(parser: Parser) -> Action:
    """why a video gets its score: a page, heatmaps, word effects"""
    arguments.add_run(parser)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="explain each row, in place of one video")
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument(
        "--words", choices=["deletion", "integrated-gradients"], default="deletion", help="how to credit words"
    )
    arguments.add_video_options(parser)

    def run(args: Namespace) -> Outcome:
        result = _load(args, with_table=bool(args.tables)).explain(out=args.out, words=args.words, **_subject(args))
        if args.tables and all(row["error"] for row in result):
            raise NothingSucceeded(result[0]["error"], (result, []))
        return result, show.explanations(result, args.out) if args.tables else show.explanation(result)

    return run


def thumbnails(parser: Parser) -> Action:
    """pick the best frames of a video, or rank pictures"""
    parser.usage = "%(prog)s [RUN] VIDEO [options]"
    arguments.add_run(parser, "the --out of popnet train; without one, craft alone chooses")
    parser.add_argument("sources", nargs="*", metavar="VIDEO", help="one video, or pictures, or a folder of pictures")
    parser.add_argument("--out", default="thumbnails", metavar="DIR", help="default: thumbnails")
    parser.add_argument("--top", type=int, metavar="N", help="how many (default: 3 of a video, or all pictures)")
    arguments.add_window(parser)
    parser.add_argument("--aspect", choices=["16:9", "9:16", "1:1"], help="crop around faces, or else the evidence")
    arguments.add_video_options(parser, without=("thumbnail",))

    def run(args: Namespace) -> Outcome:
        options = {"out": args.out, "top": args.top, "window": arguments.window(args.window), "aspect": args.aspect}
        video = arguments.video_options(args)
        if is_run(Path(args.run).expanduser()):
            picks = _load(args).thumbnails(args.sources, **options, **video)
        elif video or args.history:
            raise PopnetError(
                f"--{min(video, default='history').replace('_', '-')} needs a run, and {args.run} is none."
            )
        else:
            picks = popnet.thumbnails([args.run, *args.sources], **options)
        return picks, show.thumbnails(picks)

    return run


def openings(parser: Parser) -> Action:
    """score other starting points of a cut"""
    arguments.add_run(parser)
    parser.add_argument("source", metavar="VIDEO")
    parser.add_argument("--top", type=int, metavar="N", help="how many (default: all)")
    arguments.add_window(parser)
    arguments.add_video_options(parser, without=("video",))

    def run(args: Namespace) -> Outcome:
        options = {"top": args.top, "window": arguments.window(args.window)} | arguments.video_options(args)
        ranked = _load(args).openings(args.source, **options)
        return ranked, show.openings(ranked)

    return run


def headlines(parser: Parser) -> Action:
    """rank headlines for one video, and suggest others"""
    arguments.add_run(parser)
    parser.add_argument("candidates", nargs="+", metavar="HEADLINE")
    parser.add_argument("--suggest", type=int, default=0, metavar="N", help="add up to N versions of the first")
    arguments.add_writer(parser)
    arguments.add_video_options(parser, without=("headline",))

    def run(args: Namespace) -> Outcome:
        opened, options = _load(args), arguments.writer_options(args) | arguments.video_options(args)
        ranked = opened.headlines(args.candidates, suggest=args.suggest, **options)
        return ranked, show.headlines(ranked, opened.predictor.model.target.measure)

    return run


def insights(parser: Parser) -> Action:
    """what works on a channel: a page of findings"""
    arguments.add_run(parser)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--channel", help="its name or id (default: all of the run's)")
    parser.add_argument("--concept", action="append", default=[], metavar="TEXT", help="also look for this in pictures")

    def run(args: Namespace) -> Outcome:
        opened = _load(args)
        result = opened.insights(out=args.out, channel=args.channel, concepts=args.concept)
        return result, show.insights(result, opened.predictor.model.target.measure)

    return run


def review(parser: Parser) -> Action:
    """predicted against actual, and whether to retrain"""
    arguments.add_run(parser)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="newer results (default: the run's test rows)")
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--predictions", action="append", metavar="FILE", help="judge what predict --out wrote")

    def run(args: Namespace) -> Outcome:
        opened = _load(args, with_table=bool(args.tables))
        result = opened.review(
            args.tables or None, out=args.out, predictions=args.predictions, **arguments.table_options(args)
        )
        return result, show.review(result, opened.predictor.model.target.measure)

    return run


def compare(parser: Parser) -> Action:
    """cross-validate the classic models"""
    arguments.add_tables_and_settings(parser)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--run", metavar="RUN", help="put this run beside them, on its own test rows and target")
    parser.add_argument("--features", default=(), metavar="A,B*", help="numeric columns for experiment=visual")
    parser.add_argument("--trust", action="store_true", help="let the run import a part from outside popnet")

    def run(args: Namespace) -> Outcome:
        rival = args.run and popnet.load(args.run, trust=args.trust)
        result = _on_tables(popnet.compare, args, out=args.out, run=rival, features=args.features)
        return result, show.leaderboard(result)

    return run


def forecast(parser: Parser) -> Action:
    """views to come, from the first hours"""
    parser.add_argument("table", metavar="TABLE", help="running totals: views_1, views_2, ..., or id, hour and views")
    parser.add_argument("--seen", type=int, default=24, metavar="HOURS")
    parser.add_argument("--until", type=int, default=168, metavar="HOURS")
    parser.add_argument("--out", metavar="DIR", help="write forecasts.csv and forecasts.png here")
    parser.add_argument("--cues", action="store_true", help="give Popularity-SVR the visual cues of the table's media")
    parser.add_argument("--column", action="append", default=[], metavar="OURS=THEIRS", help="such as hour=t")

    def run(args: Namespace) -> Outcome:
        result = popnet.forecast(
            args.table, seen=args.seen, until=args.until, out=args.out, cues=args.cues, columns=arguments.columns(args)
        )
        return result, show.forecast(result)

    return run


def views(parser: Parser) -> Action:
    """count views in NGINX access logs"""
    parser.add_argument("logs", nargs="+", metavar="LOG", help="plain or .gz, in any order")
    parser.add_argument("--out", required=True, metavar="TABLE")
    parser.add_argument(
        "--pattern", metavar="REGEX", help="its first group is the video's id (default: a file's or stream's name)"
    )

    def run(args: Namespace) -> Outcome:
        result = popnet.views(args.logs, args.out, pattern=args.pattern)
        return result, show.views(result)

    return run


def serve(parser: Parser) -> Action:
    """a page for editors, and a JSON API"""
    arguments.add_run(parser)
    parser.add_argument("--host", default="127.0.0.1", help="any address but loopback needs a token")
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes a free one")
    parser.add_argument("--token", help="what callers must show (default: POPNET_TOKEN, which other users cannot see)")
    parser.add_argument("--max-upload-mb", type=float, default=1000, metavar="N", help="default: 1000")
    parser.add_argument("--keep-minutes", type=float, default=60, metavar="N", help="after an upload's last use")
    arguments.add_writer(parser)

    def run(args: Namespace) -> Outcome:
        options = {name: getattr(args, name) for name in ("host", "port", "token", "max_upload_mb", "keep_minutes")}
        popnet.serve(_load(args), **options, **arguments.writer_options(args))
        return {}, []

    return run


def demo(parser: Parser) -> Action:
    """make a synthetic catalogue, train, explain one video"""
    parser.add_argument("words", nargs="*", metavar="DIR", help="default: popnet-demo; settings may follow")

    def run(args: Namespace) -> Outcome:
        folders, overrides = arguments.tables_and_overrides(args.words)
        result = popnet.demo(*folders[:1], overrides=overrides)
        return result, show.demo(result)

    return run


def cache(parser: Parser) -> Action:
    """show and prune the feature cache"""
    parser.add_argument("--prune", action="store_true", help="delete cached features; they can be extracted again")
    parser.add_argument("--unused-days", type=float, default=0, metavar="N", help="prune only what went unused so long")

    def run(args: Namespace) -> Outcome:
        result = popnet.cache(prune=args.prune, unused_days=args.unused_days)
        return result, show.cache(result)

    return run


COMMANDS = {
    command.__name__: command
    for command in (
        demo,
        pull,
        check,
        extract,
        train,
        evaluate,
        predict,
        explain,
        thumbnails,
        openings,
        headlines,
        insights,
        review,
        compare,
        forecast,
        views,
        serve,
        cache,
    )
}
