"""Options that several commands share, and the keywords that they become."""

import argparse
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from popnet.errors import PopnetError
from popnet.predictor.files import RECORD

_OVERRIDE = re.compile(r"~\w[\w.]*$|[+~]*[\w.@/]+=")
_OF_VIDEO = "video:"
_VIDEO_OPTIONS = {
    "channel": "its name or id",
    "format": "short or long",
    "published": "the planned date, as 2024-03-15",
    "id": "keeps a video that the run knows out of its own history",
}


class Parser(argparse.ArgumentParser):
    words: Sequence[str] = ()  # that it is about to parse


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument("--column", action="append", default=[], metavar="OURS=THEIRS", help="such as headline=Titel")
    group.add_argument("--ignore", action="append", default=[], metavar="A,B", help="columns to leave out")
    group.add_argument("--media", metavar="DIR", help="match the files in this folder to rows, by id or title")
    group.add_argument("--followers", type=float, metavar="N", help="the channel's followers, where none are given")
    group.add_argument("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")


def add_tables_and_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="TABLE", help="tables, then settings such as experiment=paper seed=1"
    )
    add_table_options(parser)


def add_use(parser: argparse.ArgumentParser) -> None:
    meaning = "also learn from this column: numbers, categories or text"
    parser.add_argument("--use", action="append", default=[], metavar="NAME", help=meaning)


def add_run(parser: argparse.ArgumentParser, meaning: str = "the --out of popnet train") -> None:
    parser.add_argument("run", metavar="RUN", help=meaning)
    parser.add_argument("--history", action="append", metavar="TABLE", help="newer results of the channels")
    parser.add_argument("--trust", action="store_true", help="let the run import a part from outside popnet")
    add_table_options(parser)


def _runs_own_options(words: Sequence[str]) -> dict[str, str]:
    """Those of a run's inputs from outside popnet. They are read as text, so nothing of the run is imported."""
    for word in words:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return dict(json.loads(Path(word, RECORD).expanduser().read_bytes())["facts"]["options"])
    return {}


def add_video_options(parser: Parser, without: tuple[str, ...] = ()) -> None:
    from popnet.inputs.collection import default_columns

    group = parser.add_argument_group("one video")
    options = (
        {column.name: column.help for column in default_columns()} | _runs_own_options(parser.words) | _VIDEO_OPTIONS
    )
    for name, meaning in options.items():
        if name not in without:
            with suppress(argparse.ArgumentError):  # a name that the command uses itself needs a table
                flag, text = f"--{name.replace('_', '-')}", meaning.replace("%", "%%")
                group.add_argument(flag, dest=_OF_VIDEO + name, metavar=name.upper(), help=text)
    group.add_argument(
        "--age-days",
        type=float,
        metavar="N",
        help="the age to predict at (default: that of the channel's recent videos)",
    )


def tables_and_overrides(words: list[str]) -> tuple[list[str], list[str]]:
    overrides = [word for word in words if _OVERRIDE.match(word) and not Path(word).exists()]
    return [word for word in words if word not in overrides], overrides


def columns(args: argparse.Namespace) -> dict[str, str]:
    for pair in args.column:
        if "=" not in pair:
            raise PopnetError(f"--column {pair} needs both names, as in --column headline=Titel.")
    return dict(pair.split("=", 1) for pair in args.column)


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {
        "columns": columns(args),
        "ignore": [name.strip() for names in args.ignore for name in names.split(",") if name.strip()],
        "media": args.media,
        "followers": args.followers,
        "dates": args.dates,
    }
    return {name: value for name, value in options.items() if value not in (None, [], {})}


def video_options(args: argparse.Namespace) -> dict[str, Any]:
    given = {name.removeprefix(_OF_VIDEO): value for name, value in vars(args).items() if name.startswith(_OF_VIDEO)}
    given |= {name: getattr(args, name, None) for name in ("followers", "age_days")}
    return {name: value for name, value in given.items() if value is not None}


def add_writer(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a language model that rewrites headlines; its key goes in POPNET_WRITER_KEY")
    group.add_argument("--writer", metavar="URL", help="an OpenAI-style API, such as http://localhost:11434/v1")
    group.add_argument("--writer-model", metavar="NAME")
    group.add_argument("--writer-timeout", type=float, metavar="SECONDS", help="default: 30")


def writer_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("writer", "writer_model", "writer_timeout")}


def add_window(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--window", metavar="FROM-TO", help="in seconds, as 10-40; a single number means up to then")


def window(text: str | None) -> tuple[float, float] | None:
    if not text:
        return None
    match = re.fullmatch(r"(?:(\d+\.?\d*)[-:,])?(\d+\.?\d*)?", text)
    if not match:
        raise PopnetError(f"--window is {text}, but must be in seconds, as in --window 10-40.")
    return float(match[1] or 0), float(match[2] or "inf")
