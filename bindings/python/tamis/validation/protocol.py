"""The native stage "process": what its processor is given, and what that returns."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from tamis import _native
from tamis.stages import Row, Spec, Stage
from tamis.validation.passthrough import DictRecords, ReadPieces, passthrough_pipeline
from tamis.validation.plain import plain, row_as_text

Records = _native.Records | DictRecords
#: Where in a row something is wrong, and what.
Problem = tuple[tuple[Any, ...], str]
#: Pydantic's types of error for a value that it cannot read as a number or a date.
_UNPARSED = {
    "int_parsing",
    "float_parsing",
    "date_type",
    "date_parsing",
    "date_from_datetime_parsing",
    "datetime_type",
    "datetime_parsing",
    "datetime_from_date_parsing",
}


class Process(Stage):
    def __init__(
        self, processor: BatchProcessor, name: str, shown: str, options: dict[str, Any]
    ) -> None:
        spec = ("process", processor, {**options, "stage": name, "shown": shown})
        _native.Pipeline.check_stage(spec)
        self._specs, self._shown = (spec,), (f"{name}({shown})",)


class Failure(NamedTuple):
    record: int
    column: str | None
    message: str
    raw: str | None
    cause: BaseException | None
    #: Whether the model could not parse a number or a date, as a cast before it might.
    is_misspelt: bool = False


class Outcome(NamedTuple):
    """See `_native.Records`."""

    checked: _native.Checked | None
    rows: list[Row | None]
    origins: list[int] | None
    failures: list[Failure]
    added: int


class BatchProcessor(ABC):
    """The Python side of the stage "process", which the native module calls for each batch."""

    #: Converts a value of a type that no column holds.
    plain = staticmethod(plain)

    @abstractmethod
    def process(self, records: Records, stop_at_failure: bool) -> Outcome: ...

    def pipeline_over_dicts(
        self, name: str, read: ReadPieces, specs: Sequence[Spec]
    ) -> _native.Pipeline:
        """The native pipeline for an `IterSource` whose first stage is this one."""
        return passthrough_pipeline(name, read, specs)


def _details_of(error: BaseException | None) -> list[Any]:
    """What Pydantic has found wrong, if the error is Pydantic's."""
    core = sys.modules.get("pydantic_core")
    if core is None or not isinstance(error, core.ValidationError):
        return []
    return list(error.errors(include_url=False, include_context=False, include_input=False))


def problems_of(error: Exception) -> list[Problem]:
    found = [(each["loc"], each["msg"]) for each in _details_of(error)]
    return found or [((), f"the model raised {type(error).__name__}: {error}")]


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
    if raw is None and isinstance(records, DictRecords):
        raw = row_as_text(records.given[record])
    return Failure(record, column or None, message, raw, cause, _is_misspelling(cause))


def _is_misspelling(error: BaseException | None) -> bool:
    return any(each["type"] in _UNPARSED for each in _details_of(error))
