"""The standard streams, which are None in a process that was started with them closed."""

from __future__ import annotations

import sys
from typing import TextIO

from tamis import PlanError


def standard_input() -> TextIO:
    if sys.stdin is None:
        raise PlanError("standard input is closed", hint="name a file instead of -")
    return sys.stdin


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise PlanError("standard output is closed", hint="send it to a file or a pipe")
    return sys.stdout


def flush_output() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def report(line: str) -> None:
    """Prints to standard error. If that is closed, `print` would mix the line into the data."""
    if sys.stderr is not None:
        print(line, file=sys.stderr)
