"""What runs tell the logger `tamis`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tamis._native import Location
from tamis.errors import CancelledError, summary_of

if TYPE_CHECKING:
    from logging import Logger

# The levels of `logging`.
_DEBUG, _INFO, _WARNING, _ERROR = 10, 20, 30, 40


def _logger() -> Logger | None:
    """None until the program imports `logging`, which is slow to import and has no handlers yet."""
    if "logging" not in sys.modules:
        return None
    import logging

    logger = logging.getLogger("tamis")
    if not logger.handlers:
        # Otherwise Python would print failures for a program that has not asked for a log.
        logger.addHandler(logging.NullHandler())
    return logger


@contextmanager
def logged(
    subject: Callable[[], str], counts: Callable[[], Mapping[str, int]], *, is_minor: bool = False
) -> Iterator[None]:
    """Logs the start and the end of a run. All of a minor one is at the level DEBUG."""
    logger, began = _logger(), time.monotonic()

    def log(level: int, event: str, *details: str) -> None:
        level = _DEBUG if is_minor else level
        if logger is not None and logger.isEnabledFor(level):
            logger.log(level, ": ".join([event, Location.hide_all_in(subject()), *details]))

    def after() -> str:
        return f"after {time.monotonic() - began:.3f} s"

    log(_INFO, "started")
    try:
        yield
    except (CancelledError, KeyboardInterrupt, GeneratorExit):
        log(_WARNING, f"stopped {after()}")
        raise
    except Exception as error:
        # Not the exception itself, whose cause may hold a secret.
        log(_ERROR, f"failed {after()}", summary_of(error))
        raise
    if logger is not None:
        final = counts()
        level = _WARNING if final.get("rows_rejected") else _INFO
        log(level, f"finished {after()}", _listed(final))


def _listed(counts: Mapping[str, int]) -> str:
    shown = {name: n for name, n in counts.items() if n or name in ("rows_read", "rows_written")}
    return " ".join(f"{name}={shown[name]}" for name in sorted(shown))
