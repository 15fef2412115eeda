"""The progress bar: on a terminal's standard error, or as a notebook's output."""

from __future__ import annotations

import sys
import time
from typing import Any

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_WIDTH = 24


def _notebook_display() -> Any:
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    from IPython.display import display

    return display


class ProgressBar:
    """Shows nothing for the first second, and leaves nothing behind."""

    def __init__(self, forced: bool) -> None:
        self._forced = forced
        self._due = time.monotonic() + _QUIET_SECONDS
        self._drawn = 0
        self._handle: Any = None

    def update(self, done: int, total: int | None, rows: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _REDRAW_SECONDS
        line = f"{rows:,} rows" if rows else "surveying"
        if total:
            share = min(done / total, 1.0)
            line = f"[{'#' * round(share * _WIDTH):-<{_WIDTH}}] {share:4.0%}  {line}"
        self._draw(line)

    def close(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        if self._handle is not None:
            self._handle.update({"text/plain": line}, raw=True)
        elif display := _notebook_display():
            self._handle = display({"text/plain": line}, raw=True, display_id=True)
        elif sys.stderr is not None and (self._forced or sys.stderr.isatty()):
            sys.stderr.write(f"\r{line:<{self._drawn}}" + ("" if line else "\r"))
            sys.stderr.flush()
        self._drawn = len(line)
