"""Checks of arguments, and refusals of what only pandas has."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, NoReturn

from tamis.frame.errors import UnsupportedOperationError, UnsupportedTypeError, refuse

#: Tells an argument that was left out from None.
NOT_GIVEN: Any = object()

#: Beside None, the values of pandas' arguments that ask for nothing more than Tamis does.
_HARMLESS: dict[str, tuple[Any, ...]] = {
    "allow_duplicates": (False,),
    "ambiguous": ("raise",),
    "axis": (0, "index", "rows"),
    "bool_only": (False,),
    "cache": (True, False),
    "closed": ("right",),
    "col_fill": ("",),
    "col_level": (0,),
    "copy": (True, False),
    "decimal": (".",),
    "doublequote": (True,),
    "encoding": ("utf-8", "utf8"),
    "engine": ("auto", "pyarrow", "cython"),
    "errors": ("raise",),
    "exact": (True,),
    "group_keys": (True,),
    "inplace": (False,),
    "interpolation": ("linear",),
    "kind": ("quicksort", "mergesort", "stable"),
    "lineterminator": ("\n",),
    "margins": (False,),
    "margins_name": ("All",),
    "method": ("single",),
    "mode": ("w",),
    "na_rep": ("",),
    "nonexistent": ("raise",),
    "numeric_only": (False,),
    "observed": (True,),
    "origin": ("unix",),
    "quotechar": ('"',),
    "regex": (False,),
    "replace": (False,),
    "sort_remaining": (True,),
    "verify_integrity": (False,),
    "yearfirst": (False,),
}
#: The same for pandas' readers, in which None is not always a default.
_HARMLESS_IN_READERS: dict[str, tuple[Any, ...]] = {
    "compression": ("infer",),
    "encoding_errors": ("strict",),
    "engine": (None, "auto", "c", "python", "pyarrow", "openpyxl", "calamine", "xlrd", "ujson"),
    "keep_default_na": (True,),
    "low_memory": (True, False),
    "memory_map": (True, False),
    "na_filter": (True,),
    "on_bad_lines": ("error",),
    "parser": ("lxml", "etree"),
    "skip_blank_lines": (True,),
    "skipfooter": (0,),
}


def only_defaults(method: str, options: Mapping[str, Any], **own: Any) -> None:
    """Refuses each argument of pandas that is not at its default, which `own` gives for some."""

    def is_default(name: str, value: Any) -> bool:
        harmless = (own.get(name), *_HARMLESS.get(name, ()))
        return value is None or (isinstance(value, int | str) and value in harmless)

    if options:
        refuse(method, **{name: v for name, v in options.items() if not is_default(name, v)})


def source_options(reader: str, kind: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a kind of source has. Any other must be at pandas' default."""
    code = kind.__init__.__code__
    own = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    known = {*own, *kind._common.__annotations__}
    others = {name: value for name, value in given.items() if name not in known}
    refuse(reader, **{k: v for k, v in others.items() if v not in _HARMLESS_IN_READERS.get(k, ())})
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


def _counting_arguments(name: str, method: Callable[..., Any], most: int) -> Callable[..., Any]:
    @functools.wraps(method)
    def counted(*args: Any, **options: Any) -> Any:
        if len(args) > most:
            _refuse_by_position(name, args[most])
        return method(*args, **options)

    return counted


class Strict:
    """pandas takes many options by position too. The methods of a subclass refuse those."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                code = member.__code__
                rest = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
                if rest == inspect.CO_VARKEYWORDS:
                    setattr(cls, name, _counting_arguments(name, member, code.co_argcount))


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


def is_listed(value: Any) -> bool:
    """Whether it is several labels or values. A tuple is one label."""
    return (
        _is_iterable(value)
        and not isinstance(value, str | bytes | tuple)
        and not hasattr(value, "_plan")
        and getattr(value, "ndim", 1) > 0
    )


def listed(value: Any) -> list[Any]:
    """None, one label or several, as a list."""
    return [] if value is None else list(value) if is_listed(value) else [value]


def items_of(value: Any) -> list[Any]:
    """As `listed`, for a reader's arguments, in which a tuple or a Series is several."""
    return list(value) if _is_iterable(value) and not isinstance(value, str) else listed(value)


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
