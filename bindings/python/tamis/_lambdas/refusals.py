"""The two ways in which following a function can stop."""

from __future__ import annotations


class NotCompiled(Exception):
    """No expression is sure to do what the function does. The message is what `explain` shows."""


class Raises(Exception):
    """Python would raise in every row that gets here, so those rows go to the function."""


def too_long() -> NotCompiled:
    return NotCompiled("it is too long, or has too many branches")
