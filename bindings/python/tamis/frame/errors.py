"""The errors of frames."""

from __future__ import annotations

from tamis.errors import TamisError


class UnsupportedOperationError(TamisError, NotImplementedError):
    """pandas has this method or argument, and Tamis does not."""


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
