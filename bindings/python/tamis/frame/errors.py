"""The errors of frames, and all others of `pandas.errors`."""

from __future__ import annotations

from typing import Any

from tamis.errors import ParseError, TamisError

#: So that `except pd.errors.ParserError` catches what the readers raise.
ParserError = ParseError


class UnsupportedOperationError(TamisError, NotImplementedError):
    """pandas has this method or argument, and Tamis does not."""

    #: Whether no call that it passes through may fall back to pandas.
    _is_final = False
    #: Whether it was raised at sight of the arguments, before any function among them was called.
    _is_early = False


class UnsupportedTypeError(UnsupportedOperationError, TypeError):
    """The operation does not take columns of these types, or would mix types in one."""


class UnorderedOperationError(TamisError):
    """The operation depends on the order of rows that have none."""


class AlignmentError(TamisError):
    """Frames of two sessions, or with indexes of different levels, cannot be lined up."""


class MergeError(TamisError, ValueError):
    """The keys of a merge are ill-specified, or are not as `validate` demands."""


class SessionClosedError(TamisError):
    """The frame's session is closed."""


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import pandas as pd

    return getattr(pd.errors, name)
