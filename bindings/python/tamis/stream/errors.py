"""The errors of streams."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from tamis.errors import PlanError, TamisError

_Error = TypeVar("_Error", bound=TamisError)


class BuildError(TamisError):
    """A blueprint cannot mean anything: its wiring, its types or an argument."""


class StreamError(TamisError):
    """A run failed or was cancelled. The user's exception, or Tamis's own, is the `__cause__`."""


def restated(kind: type[_Error], error: Exception) -> _Error:
    """`error` as one of this kind, with the same message and place."""
    if not isinstance(error, TamisError):
        result = kind(f"{type(error).__name__}: {error}")
        result.__cause__ = error
        return result
    result = kind(str(error))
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
