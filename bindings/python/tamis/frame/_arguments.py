"""Checks of arguments, and refusals of what only pandas has."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, NoReturn

from tamis.frame._signatures import ACCEPTED, LACKING, TAKES_ANY_KEYWORD
from tamis.frame.errors import UnsupportedOperationError, UnsupportedTypeError

#: Tells an argument that was left out from None.
NOT_GIVEN: Any = object()


def _no_such_argument(method: str, name: str) -> NoReturn:
    raise UnsupportedTypeError(f"{method}() got an unexpected keyword argument {name!r}")


def only_defaults(method: str, options: Mapping[str, Any]) -> None:
    """Refuses each option that asks for more than the method does, or that pandas lacks."""
    accepted = ACCEPTED.get(method, {})
    for name in options:
        if name not in accepted and method != TAKES_ANY_KEYWORD:
            _no_such_argument(method, name)
    refused = [
        f"{name}="
        for name, value in options.items()
        if not (isinstance(value, int | str | None) and value in accepted.get(name, ()))
    ]
    if refused:
        raise UnsupportedOperationError(f"{method} does not support {', '.join(refused)}")


def source_options(reader: str, kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a kind of source has. Any other must be at pandas' default."""
    code = kind.__init__.__code__
    own = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    known = {*own, *kind._common.__annotations__}
    only_defaults(reader, {name: value for name, value in given.items() if name not in known})
    return {name: value for name, value in given.items() if name in known}


def unsupported(what: str, hint: str | None = None) -> NoReturn:
    raise UnsupportedOperationError(f"{what} is not supported", hint=hint)


def _refuse_by_position(method: str, value: Any) -> NoReturn:
    raise UnsupportedTypeError(
        f"{method} does not support {value!r} as an argument by position",
        hint="give options by keyword, as in sum(axis=1)",
    )


def by_name(
    method: str, names: Sequence[str], args: Sequence[Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options, with the arguments by position under the `names` that pandas gives them."""
    if len(args) > len(names):
        _refuse_by_position(method, args[len(names)])
    if repeated := [name for name in names[: len(args)] if name in options]:
        raise TypeError(f"{method} got multiple values for argument {repeated[0]!r}")
    return dict(zip(names, args, strict=False), **options)


def _checking_arguments(name: str, method: Callable[..., Any], most: int) -> Callable[..., Any]:
    @functools.wraps(method)
    def checked(self: object, /, *args: Any, **options: Any) -> Any:
        if len(args) > most:
            _refuse_by_position(name, args[most])
        if options and name in ACCEPTED and name != TAKES_ANY_KEYWORD:
            owner = type(self).__name__
            for option in options.keys() & LACKING.get(owner, {}):
                if name in (LACKING[owner][option] or (name,)):
                    _no_such_argument(f"{owner}.{name}", option)
        return method(self, *args, **options)

    return checked


class KeywordOptions:
    """Its subclasses' methods refuse options by position, and those of another class's method."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                code = member.__code__
                rest = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
                if rest == inspect.CO_VARKEYWORDS:
                    setattr(cls, name, _checking_arguments(name, member, code.co_argcount - 1))


class UnsupportedAttributeError(UnsupportedOperationError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` answers."""


def no_attribute(owner: str, name: str) -> AttributeError:
    """The error for an attribute that is missing from `owner`, a dotted path in pandas."""
    shown = owner.rpartition(".")[2] or "tamis.frame"
    if name.startswith("_") or not _pandas_has(f"{owner}.{name}".lstrip(".")):
        return AttributeError(f"{shown} has no attribute {name!r}")
    if name in ("resample", "Grouper"):
        hint = 'group by a period, as in df.groupby(df["day"].dt.to_period("M"))'
    elif owner:
        hint = "collect() gives a pandas object, which has it"
    else:
        hint = f"call pandas.{name}; collect() and from_pandas() convert between the two"
    return UnsupportedAttributeError(f"{shown}.{name} is not supported", hint=hint)


def _pandas_has(path: str) -> bool:
    try:
        import pandas as pd

        operator.attrgetter(path)(pd)
    except (ImportError, AttributeError):
        return False
    return True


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
