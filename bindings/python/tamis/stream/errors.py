"""The errors of streams."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from tamis.errors import (
    CancelledError,
    CastError,
    ParseError,
    PlanError,
    SinkError,
    TamisError,
    ValidationError,
)

_Error = TypeVar("_Error", bound=TamisError)


class BuildError(TamisError):
    """A blueprint cannot mean anything: its wiring, its types or an argument."""


class StreamError(TamisError):
    """A run failed or was cancelled. The user's exception, or Tamis's own, is the `__cause__`.

    Where the cause is a `CastError`, a `ParseError` or the like, this is one too.
    """


class StreamCancelledError(StreamError, CancelledError):
    """A stream was stopped before its end."""


class StreamCastError(StreamError, CastError):
    """A value in a stream does not fit its type."""


class StreamParseError(StreamError, ParseError):
    """A stream's input is ill-formed."""


class StreamPlanError(StreamError, PlanError):
    """A stream cannot mean anything, which only its run could tell."""


class StreamSinkError(StreamError, SinkError):
    """A stream's output cannot be written."""


class StreamValidationError(StreamError, ValidationError):
    """A row of a stream does not fit its model."""


_STREAM_ERRORS: dict[type[TamisError], type[StreamError]] = {
    CancelledError: StreamCancelledError,
    CastError: StreamCastError,
    ParseError: StreamParseError,
    PlanError: StreamPlanError,
    SinkError: StreamSinkError,
    ValidationError: StreamValidationError,
}


def stream_error(error: Exception) -> StreamError:
    """What a stream raises for the failure of its run."""
    kinds = (own for kind, own in _STREAM_ERRORS.items() if isinstance(error, kind))
    return restated(next(kinds, StreamError), error)


def restated(kind: type[_Error], error: Exception) -> _Error:
    """`error` as one of this kind, with the same message and place."""
    if not isinstance(error, TamisError):
        result = kind(f"{type(error).__name__}: {error}")
        result.__cause__ = error
        return result
    result = kind(str(error), text=error.text)
    vars(result).update(vars(error))
    # The bare root class only carries a user's exception.
    is_carrier = type(error) is TamisError and error.__cause__ is not None
    result.__cause__ = error.__cause__ if is_carrier else error
    return result


@contextmanager
def building() -> Iterator[None]:
    """What a pipeline calls a `PlanError` is a `BuildError` here."""
    try:
        yield
    except PlanError as error:
        raise restated(BuildError, error) from error
