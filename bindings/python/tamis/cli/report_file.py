"""`--report FILE`, which says in JSON how a run ended."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from tamis import IterSource, JSONSink, PlanError, Report, SinkError, TamisError, _native
from tamis.cli import streams
from tamis.cli.messages import describe
from tamis.pipeline import times_as_dict


class ReportFile:
    """It refuses, before the run, a place that cannot be written or that the run uses."""

    def __init__(self, name: str, input: str, outputs: Sequence[str]) -> None:
        if name == "-":
            if "-" in outputs:
                raise PlanError("the report and the rows cannot both go to standard output")
            self._sink = JSONSink(streams.standard_output().buffer)
            return
        path = os.path.realpath(os.path.expanduser(name))
        if "://" in name or not _can_write(os.path.expanduser(name)):
            raise PlanError(
                f"cannot write the report to {_native.Location(name)}",
                hint="name a local file in a folder that exists",
            )
        self._sink = JSONSink(name, format="lines")
        if path in map(_file_of, [input, *outputs]) or self._is_among(input):
            raise PlanError(
                f"the report cannot go to {name}, which is an output or would be an input",
                hint="give it another name, or put it in another folder",
            )

    def _is_among(self, input: str) -> bool:
        """Whether a folder or a glob has the file, or will have it in the next run."""
        if input == "-" or "://" in input:
            return False
        sink = self._sink._to_native()
        files = _native.Input([os.path.expanduser(input)], {}).of_format(None)
        return sink.replaces(files) or sink.is_matched_by(files)

    def of(self, run: Callable[[], Report]) -> Report:
        """Runs it. A failure is reported too, so that an earlier success is not taken for this."""
        began, clock = time.time(), time.monotonic()
        try:
            report = run()
        except (TamisError, OSError, KeyboardInterrupt) as error:
            said = None if isinstance(error, KeyboardInterrupt) else describe(error)
            status = "aborted" if said is None else "failed"
            times = times_as_dict((began, time.monotonic() - clock))
            # The run's own error matters more.
            with suppress(TamisError, OSError):
                self._write({"status": status, "error": said, **times})
            raise
        try:
            self._write({"status": "completed", "error": None, **report.to_dict()})
        except (TamisError, OSError) as error:
            raise SinkError(
                f"the rows are written, but not the report: {describe(error)}"
            ) from error
        return report

    def _write(self, outcome: dict[str, Any]) -> None:
        IterSource([outcome])._write(self._sink, {"progress": False})


def _can_write(path: str) -> bool:
    if os.path.exists(path):
        return not os.path.isdir(path) and os.access(path, os.W_OK)
    folder = os.path.dirname(path) or "."
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def _file_of(name: str) -> str:
    """The path in a name such as `shop.db#orders` or `sqlite:///shop.db`."""
    path = name.split(":///", 1)[-1]
    return os.path.realpath(
        os.path.expanduser(path if os.path.exists(path) else path.split("#")[0])
    )
