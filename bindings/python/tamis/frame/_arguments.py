"""Checks of arguments, and refusals of what only pandas has."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable, Sized
from types import FrameType
from typing import Any, Literal, NoReturn, TypedDict

from tamis.frame.errors import UnsupportedOperationError, UnsupportedTypeError

#: Tells an argument that was left out from None.
NOT_GIVEN: Any = object()

Axis = Literal[0, 1, "index", "rows", "columns"] | None
#: Which of several equal rows counts as the original. With False, none does.
Keep = Literal["first", "last", False]
Ties = Literal["first", "last", "all"]


class NumpyOptions(TypedDict, total=False):
    """What numpy passes on, as when `np.sum(series)` calls `series.sum`."""

    dtype: None
    out: None
    keepdims: Literal[False]


def unsupported(what: str, hint: str | None = None) -> NoReturn:
    raise UnsupportedOperationError(f"{what} is not supported", hint=hint)


def refuse(method: str, /, **asked: object) -> None:
    """Raises if the caller has used one of these arguments, which only pandas supports.

    None and False mean that it was not used. For any other default, pass whether the argument
    differs from that: `refuse("astype", errors=errors != "raise")`.
    """
    if used := [f"{name}=" for name, one in asked.items() if one is not None and one is not False]:
        error = UnsupportedOperationError(f"{method} does not support {', '.join(used)}")
        error._is_early = True
        raise error


def refuse_numpy(method: str, given: NumpyOptions) -> None:
    only_defaults(method, given.keys() - NumpyOptions.__annotations__.keys())
    refuse(method, **given)


def refuse_numba(method: str, engine: str | None, engine_kwargs: object) -> None:
    refuse(method, engine=engine not in (None, "cython"), engine_kwargs=engine_kwargs)


def only_defaults(method: str, unexpected: Iterable[str]) -> None:
    """Raises, as Python does, for any of these keywords."""
    for name in unexpected:
        raise UnsupportedTypeError(f"{method}() got an unexpected keyword argument {name!r}")


class UnsupportedAttributeError(UnsupportedOperationError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` answers."""


def no_attribute(owner: str, name: str) -> AttributeError:
    """The error for an attribute that is missing from `owner`, a dotted path in pandas."""
    shown = owner.rpartition(".")[2] or "tamis.frame"
    if name.startswith("_") or not _pandas_has(f"{owner}.{name}".lstrip(".")):
        return AttributeError(f"{shown} has no attribute {name!r}")
    if owner:
        hint = "collect() gives a pandas object, which has it"
    else:
        hint = f"call pandas.{name}, with collect() and from_pandas() to convert"
    return UnsupportedAttributeError(f"{shown}.{name} is not supported", hint=hint)


def _pandas_has(path: str) -> bool:
    try:
        import pandas as pd

        operator.attrgetter(path)(pd)
    except (ImportError, AttributeError):
        return False
    return True


def is_our_frame(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("tamis.")


def callers_frame(level: int = 0) -> FrameType:
    """Where the user has called Tamis, or `level` calls above that."""
    frame = sys._getframe()
    while frame.f_back and is_our_frame(frame):
        frame = frame.f_back
    for _ in range(level):
        frame = frame.f_back or frame
    return frame


def _is_iterable(value: Any) -> bool:
    """The first `isinstance(value, Iterable)` of each type would walk all its subclasses."""
    return getattr(type(value), "__iter__", None) is not None


def is_list_like(value: Any) -> bool:
    """Whether it is several labels or values. A tuple is one label."""
    return (
        _is_iterable(value)
        and not isinstance(value, str | bytes | tuple)
        and not hasattr(value, "_plan")
        and getattr(value, "ndim", 1) > 0
    )


def as_labels(value: Any) -> list[Any]:
    """None, one label or several, as a list."""
    return [] if value is None else list(value) if is_list_like(value) else [value]


def as_items(value: Any) -> list[Any]:
    """As `as_labels`, for a reader's arguments, in which a tuple or a Series is several."""
    return list(value) if _is_iterable(value) and not isinstance(value, str) else as_labels(value)


def one_each(name: str, value: Any, keys: Sized) -> list[Any]:
    """One value for all keys or a list with one for each, as that list."""
    values = list(value) if isinstance(value, list | tuple) else [value] * len(keys)
    if len(values) != len(keys):
        raise ValueError(f"Length of {name} ({len(values)}) != number of keys ({len(keys)})")
    return values


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def is_across(axis: Any, ndim: int = 2) -> bool:
    """Whether `axis` names the columns."""
    check_choice("axis", axis, None, 0, "index", "rows", 1, "columns")
    if ndim == 1 and axis in (1, "columns"):
        raise ValueError(f"No axis named {axis} for object type Series")
    return axis in (1, "columns")
