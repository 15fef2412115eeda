"""Refusals of the assignments that would otherwise change nothing."""

from __future__ import annotations

import dis
import sys
from typing import TYPE_CHECKING, Any

from tamis.frame._arguments import unsupported
from tamis.frame.errors import UnsupportedOperationError


class NoNewAttributes:
    """An object that takes no new public attribute, since nothing would read it."""

    # A type checker would take this as leave to set anything.
    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None:
            if not name.startswith("_") and not isinstance(
                getattr(type(self), name, None), property
            ):
                self._set_other_attribute(name, value)
            else:
                object.__setattr__(self, name, value)

    def _set_other_attribute(self, name: str, value: Any) -> None:
        unsupported(f"setting the attribute {name!r} of a {type(self).__name__}")


def is_chained(target: object, yardstick: object) -> bool:
    """Whether the statement is like `df["a"][mask] = 1`, whose target nobody can read afterwards.

    A `__setitem__` calls it with two of its locals. Nothing else refers to `yardstick`, and only
    the statement itself to a target that is about to be discarded.
    """
    if sys.getrefcount(target) > sys.getrefcount(yardstick) + 1:
        return False
    caller = sys._getframe(2)
    is_statement = dis.opname[caller.f_code.co_code[caller.f_lasti]] == "STORE_SUBSCR"
    # Since Python 3.14, a statement borrows the reference of a local variable.
    return is_statement and not any(value is target for value in caller.f_locals.values())


def chained_error() -> UnsupportedOperationError:
    return UnsupportedOperationError(
        "chained assignment, which changes only a copy, is not supported",
        hint='assign in one step, as in df.loc[mask, "a"] = 1',
    )
