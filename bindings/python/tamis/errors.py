"""The error tree."""

from __future__ import annotations

import errno
import os

from tamis._native import Location


class TamisError(Exception):
    """The root of every error that Tamis raises, but for those of the operating system.

    The message gives the place, the cause and a hint. The attributes hold the same parts, each
    None where it does not apply. An exception of the user's own code is the `__cause__`.
    """

    #: The cause alone, without the place or the hint.
    message: str | None = None
    file: str | None = None
    #: From 1: where the record starts, or where the syntax breaks.
    line: int | None = None
    #: The column's name or, for a syntax error in XML or JSON, the byte in the line.
    column: str | int | None = None
    #: The offending text.
    text: str | None = None
    hint: str | None = None

    def __init__(
        self,
        message: str = "",
        *,
        file: str | None = None,
        line: int | None = None,
        column: str | None = None,
        text: str | None = None,
        hint: str | None = None,
    ) -> None:
        # An address may have been given in any place, and so end up in any message.
        message = Location.hide_all_in(str(message))
        super().__init__(message if hint is None else f"{message}\nhint: {hint}")
        self.message, self.file, self.line = message, file, line
        self.column, self.text, self.hint = column, text, hint


class PlanError(TamisError):
    """The pipeline cannot mean anything: an unknown column, a clash of types, a bad option."""


class UnknownOptionError(PlanError, TypeError):
    """A keyword that the call does not take. It is also what Python raises for one."""


class ParseError(TamisError):
    """The input is ill-formed, truncated, ambiguous or past a limit."""


class CastError(TamisError):
    """A value does not fit its type, or arithmetic on it overflows."""


class ValidationError(TamisError):
    """A row does not fit its model."""


class SinkError(TamisError):
    """The output cannot be written, or cannot hold a value."""


class CancelledError(TamisError):
    """The run was stopped before its end, and its outputs were left as they were."""


_CLASSES: dict[str, type[TamisError]] = {
    "Cancelled": CancelledError,
    "Plan": PlanError,
    "Parse": ParseError,
    "Cast": CastError,
    "Validation": ValidationError,
    "Sink": SinkError,
}
_NUMBERS = {
    "NotFound": errno.ENOENT,
    "IsADirectory": errno.EISDIR,
    "PermissionDenied": errno.EACCES,
}


def _from_native(
    kind: str,
    number: int | None,
    full: str,
    message: str,
    file: str | None,
    line: int | None,
    column: str | int | None,
    text: str | None,
    hint: str | None,
) -> Exception:
    number = _NUMBERS.get(kind, number)
    if number is not None:
        return OSError(number, os.strerror(number) + (f" ({hint})" if hint else ""), file)
    if kind in ("KeyError", "ValueError"):
        return (KeyError if kind == "KeyError" else ValueError)(message)
    if kind == "Other":
        return OSError(full)
    if kind == "Build":
        from tamis.stream.errors import BuildError

        _CLASSES[kind] = BuildError
    if kind.endswith("Error"):
        from tamis.frame import errors

        _CLASSES[kind] = getattr(errors, kind)
    error = _CLASSES.get(kind, TamisError)(full)
    error.message, error.file, error.line = Location.hide_all_in(message), file, line
    error.column = Location.hide_all_in(column) if isinstance(column, str) else column
    error.text, error.hint = text, hint and Location.hide_all_in(hint)
    return error


def wrong_type(expected: str, given: object) -> TypeError:
    """For an argument of another kind, which may well be an address in the wrong place."""
    shown = Location(os.fspath(given)) if isinstance(given, str | os.PathLike) else given
    return TypeError(f"{expected}, not {Location.hide_all_in(repr(shown))}")
