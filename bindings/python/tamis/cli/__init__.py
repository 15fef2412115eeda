"""The `tamis` command. Each subcommand is a module with `add_parser(commands)` and `run(args)`."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from tamis import TamisError, __version__
from tamis._display import printable
from tamis._native import Location
from tamis.cli import convert, describe, messages, peek, sql, streams

_COMMANDS = (peek, describe, convert, sql)

# What a shell reports of a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options
        )

    def error(self, message: str) -> NoReturn:
        message = printable(Location.hide_all_in(message))
        self.exit(1, f"tamis: {message}\nhint: see {self.prog} --help\n")


def _parser() -> _Parser:
    parser = _Parser(
        prog="tamis",
        description="Look into, convert and query big, messy exports, workbooks and databases.",
        epilog="examples:\n"
        "  tamis peek export.xml\n"
        "  tamis convert export.xml orders.parquet --infer-types\n"
        "  tamis sql \"SELECT count(*) FROM 'export.xml'\"\n\n"
        "`tamis COMMAND --help` has the options of each.",
    )
    parser.add_argument("--version", action="version", version=f"tamis {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands).set_defaults(run=command.run)
    return parser


def _is_closed_pipe(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, BrokenPipeError) or _is_closed_pipe(error.__cause__)
    )


def _flush_or_discard_stdout() -> None:
    """Python flushes it again at exit, where a closed pipe would be reported a second time."""
    try:
        streams.flush_output()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line, by default the process's own, and returns its exit status."""
    args = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args.run(args)
        streams.flush_output()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (TamisError, OSError) as error:
        _flush_or_discard_stdout()
        if _is_closed_pipe(error):
            return _PIPE_CLOSED
        streams.report(f"tamis: {messages.describe(error)}")
        return 1
    return 0
