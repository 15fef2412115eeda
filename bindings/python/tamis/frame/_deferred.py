"""`numpy.where` and `numpy.select` of lazy Series, which stay lazy when they are assigned."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tamis.frame import _casts, _dtypes, _kinds
from tamis.frame._elementwise import choose
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.frame._wrapping import is_lazy

#: More would nest an expression too deeply.
_MOST_CONDITIONS = 50
_KINDS_OF_CONSTANTS = {
    bool: "bool",
    int: "int",
    np.int64: "int",
    float: "float",
    np.float64: "float",
    str: "text",
}


class DeferredArray(np.lib.mixins.NDArrayOperatorsMixin):
    """numpy's array, computed when it is first used.

    A frame that has the same rows takes it as a column without that.
    """

    ndim = 1

    def __init__(self, plan: Plan | None, compute: Callable[[], Any]) -> None:
        #: None once there is an array, whose values may have been changed since.
        self._pending_plan = plan
        self._compute = compute

    @functools.cached_property
    def _array(self) -> Any:
        array, self._pending_plan = self._compute(), None
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._array.__array__(dtype) if not copy else np.array(self._array, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(map(_computed, options["out"]))
        return getattr(ufunc, method)(*map(_computed, inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        return getattr(self._array, name)

    def __getitem__(self, key: Any) -> Any:
        return self._array[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._array[key] = value

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        items: Iterator[Any] = iter(self._array)
        return items

    def __bool__(self) -> bool:
        return bool(self._array)

    def __repr__(self) -> str:
        return repr(self._array)

    def __str__(self) -> str:
        return str(self._array)

    def __reduce__(self) -> Any:
        return self._array.__reduce__()


def _computed(given: Any) -> Any:
    return given._array if isinstance(given, DeferredArray) else given


def call(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Any of numpy's functions, with a frame or a Series among its arguments."""
    plan = None
    if function is np.where and len(args) == 3:
        plan = _chosen([args[0]], [args[1]], args[2])
    elif function is np.select:
        plan = _selected(*args, **options)
    if plan is None:
        return _as_numpy_would(function, args, options)
    args, options = _as_now(args), {name: _as_now(one) for name, one in options.items()}
    return DeferredArray(plan, lambda: _as_numpy_would(function, args, options))


def _as_numpy_would(function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """It calls the method of that name, such as `mean`, if there is one, or else converts."""
    return np.empty(0).__array_function__(function, (np.ndarray,), tuple(args), options)


def _as_now(given: Any) -> Any:
    """A copy that later assignments do not change."""
    if isinstance(given, list | tuple):
        return list(map(_as_now, given))
    if isinstance(given, DeferredArray):
        return DeferredArray(given._pending_plan, given._compute)
    return given.copy() if is_lazy(given) else given


def _selected(condlist: Any, choicelist: Any, default: Any = 0) -> Plan | None:
    if not isinstance(condlist, list | tuple) or not isinstance(choicelist, list | tuple):
        return None
    is_fit = 0 < len(condlist) == len(choicelist) <= _MOST_CONDITIONS
    return _chosen(condlist, choicelist, default) if is_fit else None


def _plan_of(given: Any) -> Plan | None:
    if isinstance(given, DeferredArray):
        return given._pending_plan
    return given._plan if is_lazy(given) and given.ndim == 1 else None


def _chosen(conditions: Sequence[Any], choices: Sequence[Any], default: Any) -> Plan | None:
    """Each row's choice by the first condition that holds. None if it might not be numpy's."""
    if (plan := _plan_of(conditions[0])) is None:
        return None

    def operand(given: Any) -> Any:
        own = _plan_of(given)
        return own.columns[0] if own is not None and own.rows is plan.rows else given

    tests, branches = list(map(operand, conditions)), list(map(operand, [*choices, default]))
    if not all(isinstance(test, Column) and _kind(test) == "bool" for test in tests):
        return None
    kinds = set(map(_kind, branches))
    # One null in a Series would make floats of all the integers, even if it is not chosen.
    has_no_nulls = not any(map(is_lazy, [*choices, default]))
    if kinds in ({"float"}, {"float", "int"}):
        branches = [_as_float(plan, branch) for branch in branches]
    elif kinds != {"text"} and not (kinds in ({"int"}, {"bool"}) and has_no_nulls):
        return None
    result = branches.pop()
    for test, branch in zip(reversed(tests), reversed(branches), strict=True):
        result = plan.apply(choose, _casts.truth(plan, test), branch, result)
    return plan.single(result.named(None))


def _kind(operand: Any) -> str | None:
    """None for whatever numpy has rules of its own for, such as narrow numbers and categories."""
    if not isinstance(operand, Column):
        is_huge = type(operand) is int and abs(operand) >= 2**63
        return None if is_huge else _KINDS_OF_CONSTANTS.get(type(operand))
    if operand.dtype == INTS_AS_FLOATS:
        return "float"
    if operand.dtype is not None or operand.read_with_none or _kinds.is_dictionary(operand):
        return None
    kind = _kinds.guessed_kind(operand)
    is_wide = _dtypes.numpy_name(operand) in ("int64", "float64")
    return kind if is_wide or kind in ("bool", "text") else None


def _as_float(plan: Plan, operand: Any) -> Any:
    if isinstance(operand, Column):
        return plan.apply(lambda x: x * 1.0, operand)
    return plan.literal(float(operand))
