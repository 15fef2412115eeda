"""The error tree."""

from __future__ import annotations

import os
from typing import NamedTuple, TypeVar

from tamis._native import Location

_Error = TypeVar("_Error", bound="TamisError")


class Remedy(NamedTuple):
    """Something that the user can do: pass an option, or take a step such as a cast."""

    #: The option's name in a pipeline, or the step's name.
    option: str
    #: None if it is the user's to choose.
    value: bool | int | float | str | list[int] | None = None
    #: Said in place of `option=value`, by an interface that has no words of its own for it.
    wording: str | None = None

    def __str__(self) -> str:
        """As a pipeline's user would write it."""
        if self.wording is not None:
            return str(self.wording)
        if isinstance(self.value, str):
            import json

            return f"{self.option}={json.dumps(self.value, ensure_ascii=False)}"
        return f"{self.option}={'' if self.value is None else self.value}"


class Phrase(str):
    """Text that keeps the prose and remedies it was made of, for other interfaces to render.

    A phrase among the parts is a clause. An interface that lacks an option rewords, or leaves out,
    the innermost clause around it.
    """

    parts: tuple[str | Remedy, ...]

    def __new__(cls, *parts: str | Remedy) -> Phrase:
        phrase = super().__new__(cls, "".join(map(str, parts)))
        phrase.parts = parts
        return phrase

    def reworded(self, text: str) -> Phrase:
        """The same parts, as another interface has rendered them."""
        phrase = Phrase(text)
        phrase.parts = self.parts
        return phrase


def remedies_in(text: str | None) -> tuple[Remedy, ...]:
    """In order, with those of its clauses and of its steps' wordings."""
    found: list[Remedy] = []
    for part in text.parts if isinstance(text, Phrase) else ():
        found += remedies_in(part) if isinstance(part, str) else (part, *remedies_in(part.wording))
    return tuple(found)


def _without_secrets(text: str, quotes_data: bool = False) -> str:
    """A phrase that shows a secret becomes plain text, since its parts would still hold it."""
    hidden = Location.hide_around_data(text) if quotes_data else Location.hide_all_in(text)
    return text if hidden == text else hidden


def _after(heading: str | None, text: str) -> str:
    if heading is None:
        return text
    return Phrase(heading, ": ", text) if isinstance(text, Phrase) else f"{heading}: {text}"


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
    #: All that it says before the hint.
    _statement: str | None = None
    #: The message without the name of the stage that could not be planned.
    _reason: str | None = None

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
        self.file, self.line, self.column, self.text = file, line, column, text
        # An address may have been given in any place, and so end up in any message.
        message = self._redacted(message if isinstance(message, Phrase) else str(message))
        self.message = self._statement = self._reason = message
        super().__init__()
        self._set_hint(hint and _without_secrets(hint))

    def _redacted(self, message: str) -> str:
        is_about_data = self.text is not None or isinstance(self, CastError | ValidationError)
        return _without_secrets(message, quotes_data=is_about_data)

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        """What the hint advises, as data."""
        return remedies_in(self.hint)

    def _set_hint(self, hint: str | None) -> None:
        self.hint = hint
        self.args = (str(self._statement) if hint is None else f"{self._statement}\nhint: {hint}",)

    @classmethod
    def _from_native(
        cls: type[_Error],
        *,
        place: str | None,
        stage: str | None,
        reason: str,
        file: str | None,
        line: int | None,
        column: str | int | None,
        text: str | None,
        hint: str | None,
    ) -> _Error:
        message = _after(stage, reason)
        error = cls(_after(place, message), file=file, line=line, text=text, hint=hint)
        error.message, error._reason = error._redacted(message), error._redacted(reason)
        error.column = _without_secrets(column) if isinstance(column, str) else column
        return error


class PlanError(TamisError):
    """The pipeline cannot mean anything: an unknown column, a clash of types, a bad option."""


class UnknownOptionError(PlanError, TypeError):
    """A keyword that the call does not take. It is also what Python raises for one."""

    #: The keyword, and the name of the class or function that was given it.
    option: str | None = None
    owner: str | None = None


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


def summary_of(error: BaseException) -> str:
    """Its class, message and hint without secrets, for a log or a report."""
    said = f"{type(error).__name__}: {error}".replace("\nhint:", "; hint:")
    return Location.hide_all_in(said)


def wrong_type(expected: str, given: object) -> TypeError:
    """For an argument of another kind, which may well be an address in the wrong place."""
    shown = Location(os.fspath(given)) if isinstance(given, str | os.PathLike) else given
    return TypeError(f"{expected}, not {Location.hide_all_in(repr(shown))}")
