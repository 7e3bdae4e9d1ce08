"""The entry point: picks the command, prints its result, and turns a user's mistake into one message."""

import argparse
import contextlib
import errno
import gc
import json
import os
import sys
from collections.abc import Sequence

from popnet.cli.arguments import Parser
from popnet.cli.commands import COMMANDS, Action, NothingSucceeded, Outcome
from popnet.cli.show import harmless
from popnet.errors import PopnetError
from popnet.launch import rank
from popnet.media.workers import start_early

_ON_MEDIA = ("extract", "thumbnails", "openings")


def _choose_command(words: Sequence[str]) -> str:
    listing = "\n".join(f"  {name:<11} {command.__doc__}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="popnet",
        description="Predict a social video's popularity from its first seconds, headline and channel, and see why.",
        epilog=f"commands:\n{listing}\n\npopnet COMMAND --help describes each.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    return parser.parse_args(words[:1] or ["--help"]).command


def parsed(words: Sequence[str]) -> tuple[Action, argparse.Namespace]:
    name = _choose_command(words)
    parser = Parser(prog=f"popnet {name}", description=COMMANDS[name].__doc__, allow_abbrev=False)
    parser.words = words[1:]
    action = COMMANDS[name](parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON document")
    args = parser.parse_intermixed_args(words[1:])
    return action, args


def _print(outcome: Outcome, as_json: bool) -> None:
    result, lines = outcome
    if rank() > 0:
        return
    print(
        json.dumps(result, ensure_ascii=False, allow_nan=False) if as_json else harmless("\n".join(lines)), flush=True
    )


def _describe(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left" in str(error):
        return "The disk is full. Free some space and repeat the command; finished work is kept."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."


def run_command(words: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    action, args = parsed(words)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # a library's chatter must not reach the result
            outcome = action(args)
        _print(outcome, args.json)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader, such as head, has had enough
    except (PopnetError, OSError) as error:
        if isinstance(error, NothingSucceeded):
            _print(error.outcome, args.json)
        print(f"popnet: {harmless(_describe(error) if isinstance(error, OSError) else str(error))}", file=sys.stderr)
        return 2
    except UnicodeEncodeError as error:
        around = error.object[max(0, error.start - 30) : error.end + 10].splitlines()[0]
        print(f"popnet: the name or text at {around!r} is not UTF-8. Rename or retype it.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("popnet: interrupted. Repeat the command to go on.", file=sys.stderr)
        return 130
    return 0


def _workers_wanted(words: Sequence[str]) -> int:
    if not words or {"-h", "--help"} & set(words):
        return 0
    if words[0] in _ON_MEDIA:
        return 2
    return 1 if {"--video", "--thumbnail"} & set(words) else 0


def main() -> int:
    """Tuned for a process of its own, whose time may go mostly to starting and ending."""
    words = sys.argv[1:]
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    start_early(_workers_wanted(words))
    status = run_command(words)
    if "pytorch_lightning" not in sys.modules:  # a user's callback may count on being collected, to close its files
        gc.freeze()  # the last collections would take a third of a second
    return status
