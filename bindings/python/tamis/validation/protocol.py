"""The native stage "process": what its adapter is given, and what it returns."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tamis import _native
from tamis._given import GivenRecords
from tamis.errors import PlanError
from tamis.stages import Row, Stage
from tamis.validation.plain import plain

Records = _native.Records | GivenRecords
#: Where in a row something is wrong, and what.
Problem = tuple[tuple[Any, ...], str]


class Process(Stage):
    def __init__(self, adapter: object, name: str, shown: str, options: dict[str, Any]) -> None:
        spec = ("process", adapter, {**options, "stage": name, "shown": shown})
        _native.Pipeline.check_stage(spec)
        self._specs, self._shown = (spec,), (f"{name}({shown})",)


class Failure(NamedTuple):
    record: int
    column: str | None
    message: str
    raw: str | None
    cause: BaseException | None


class Outcome(NamedTuple):
    """See `_native.Records`."""

    checked: _native.Checked | None
    rows: list[Row | None]
    origins: list[int] | None
    failures: list[Failure]
    added: int


def problems_of(error: Exception) -> list[Problem]:
    from pydantic_core import ValidationError

    if not isinstance(error, ValidationError):
        return [((), f"the model raised {type(error).__name__}: {error}")]
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return [(each["loc"], each["msg"]) for each in found]


def failure(
    records: Records,
    record: int,
    problems: Sequence[Problem],
    cause: BaseException | None,
    raw: str | None = None,
) -> Failure:
    """The column is the first problem's. Where there are several, each message names its own."""
    dotted = [(".".join(map(str, place)), message) for place, message in problems]
    column, message = dotted[0]
    if len(dotted) > 1:
        message = "; ".join(f"{place}: {text}" if place else text for place, text in dotted)
    if raw is None and isinstance(records, GivenRecords):
        raw = as_text(records.given[record])
    return Failure(record, column or None, message, raw, cause)


def as_text(row: Any) -> str:
    """A row that never was text, for the `raw` of a reject."""
    try:
        text = json.dumps(plain(row), ensure_ascii=False, separators=(",", ":"), default=str)
    except (ValueError, RecursionError, PlanError):
        text = repr(row)
    return text.encode(errors="backslashreplace").decode()
