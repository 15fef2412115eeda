"""Functions of a whole column, group or row that are formulas, such as `x - x.mean()`.

They are followed with lazy Series in place of their values, and so run natively.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from tamis._lambdas.formulas import follow
from tamis._lambdas.refusals import NotCompiled
from tamis.errors import TamisError
from tamis.expr import Expr, when
from tamis.frame import _dtypes, _kinds
from tamis.frame._calls.batches import has_rows
from tamis.frame._calls.call import Call, method_name, name_of
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.frame._reductions import AGGREGATES
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.series import Series

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "//": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OF_EACH_VALUE = ("abs", "round", "isna", "isnull", "notna", "notnull", "between")
_IN_ORDER = (
    *("cumsum", "cumprod", "cummin", "cummax", "rank"),
    *("shift", "diff", "pct_change", "ffill", "bfill"),
)
_WINDOWS = ("rolling", "expanding", "ewm")
_OF_WINDOWS = ("sum", "mean", "min", "max", "std", "var", "median", "count")
_OF_ANY_KIND = ("count", "nunique", "min", "max", "idxmin", "idxmax")
_ACROSS = ("sum", "prod", "mean", "median", "min", "max", "std", "var", "count")


class Scope(Protocol):
    """Rows in groups, of which there may be just one."""

    @property
    def plan(self) -> Plan: ...
    @property
    def summary(self) -> Plan: ...
    def aggregate(self, function: Any, column: Column, **options: Any) -> Column: ...
    def spread(self, total: Column) -> Column: ...


@dataclass(frozen=True)
class Each:
    """A value for each row."""

    series: Series


@dataclass(frozen=True)
class Total:
    """A value for each group."""

    series: Series
    #: Whether it may be Python's own number and not numpy's, which rounds in another way.
    may_be_pythons: bool = False


@dataclass(frozen=True)
class _Distinct:
    """What `unique` gives, which can only be counted."""

    values: Each


@dataclass(frozen=True)
class _Table:
    """The rows of a group, or one row."""

    plan: Plan


@dataclass(frozen=True)
class _Member:
    """A method that is yet to be called, or what `iloc` or `shape` gives."""

    owner: Any
    name: str


@dataclass(frozen=True)
class _Window:
    window: Any


def of_groups(
    scope: Scope, given: Column | Plan, call: Call, grouped: Callable[[Series], Any]
) -> Each | Total:
    """The function of one column, or of some. `grouped` gives a Series the scope's groups."""
    rules = _Rules(scope, grouped)
    result = _followed(rules, call, _Table(given) if isinstance(given, Plan) else rules.each(given))
    if not isinstance(result, Each | Total):
        raise NotCompiled("it returns no number and no column")
    plan = scope.plan if isinstance(result, Each) else scope.summary
    return replace(result, series=as_series(plan, call.compiled(plan, result.series._column)))


def across(plan: Plan, call: Call) -> Column:
    """A formula over the reductions of each row, such as `row.max() - row.min()`."""
    if not plan.columns or not all(map(_is_number, plan.columns)):
        raise NotCompiled("its rows hold more than numbers")
    result = _followed(_RowRules(plan), call, _Table(plan))
    if not isinstance(result, Total) or not has_rows(plan):
        raise NotCompiled("it returns no number")
    return call.compiled(plan, result.series._column)


def _followed(rules: _Arithmetic, call: Call, argument: Any) -> Any:
    try:
        if name := method_name(call.function):
            return rules.method(argument, name, call.args, call.kwargs)
        if callable(call.function) and _is_numpys(call.function):
            return rules.call(call.function, [argument, *call.args], call.kwargs)
        return follow(rules, call.function, argument, call.args, call.kwargs)
    except (TamisError, TypeError, ValueError, ArithmeticError) as error:
        # The function itself shows whether this is an error in pandas too.
        raise NotCompiled(f"as a formula it raises {type(error).__name__}") from None


def _is_numpys(function: Any) -> bool:
    import numpy as np

    return getattr(np, str(name_of(function)), None) is function


def _is_number(column: Column) -> bool:
    is_plain = column.dtype in (None, INTS_AS_FLOATS)
    return is_plain and _dtypes.numpy_name(column) in ("int64", "float64")


def _is_constant(value: Any) -> bool:
    return not isinstance(value, Each | Total | _Table | _Member | _Window | _Distinct) and (
        _kinds.of_scalar(value) != "other"
    )


def reduction_of(function: Any) -> tuple[str, dict[str, Any]] | None:
    """The aggregate that a function of numpy or of Python is for a Series, with its options."""
    if function is sum:
        return "sum", {"skipna": False}
    if function is len:
        return "size", {}
    if not callable(function) or not _is_numpys(function):
        return None
    name = {"amin": "min", "amax": "max"}.get(function.__name__, function.__name__)
    # Most call the method of the Series, which skips nulls. `median` takes the bare values.
    if name in ("sum", "prod", "mean", "min", "max", "any", "all", "size"):
        return name, {}
    if name == "median":
        return name, {"skipna": False}
    if name.removeprefix("nan") in ("std", "var"):
        return name.removeprefix("nan"), {"ddof": 0}
    if name in ("nansum", "nanprod", "nanmean", "nanmin", "nanmax", "nanmedian"):
        return name.removeprefix("nan"), {}
    return None


class _Arithmetic:
    """The rules for constants and totals. A subclass says how a total is made."""

    def reduce(self, owner: Any, name: str, options: Mapping[str, Any]) -> Total:
        raise NotImplementedError

    def edge(self, owner: Any, which: str) -> Total:
        """The "first" or the "last" value, even if it is null."""
        raise NotImplementedError

    def method(self, owner: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        is_numpys = isinstance(owner, Total) and not owner.may_be_pythons
        if is_numpys and name == "round" and all(map(_is_constant, args)):
            return Total(owner.series.round(*args, **kwargs))
        if name == "quantile" and len(args) == 1:
            args, kwargs = [], {**kwargs, "q": args[0]}
        is_known = name in AGGREGATES and name not in ("size", "first", "last")
        takes_them = is_known and not args and kwargs.keys() <= AGGREGATES[name].keys()
        if takes_them and all(map(_is_constant, kwargs.values())):
            return self.reduce(owner, name, kwargs)
        raise NotCompiled(f"it calls .{name}")

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, ModuleType) and name in vars(owner):
            return vars(owner)[name]
        if not isinstance(owner, Each | Total | _Table | _Window):
            raise NotCompiled(f"it uses .{name} of a {type(owner).__name__}")
        return _Member(owner, name)

    def call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        import numpy as np

        if isinstance(function, _Member):
            return self.method(function.owner, function.name, args, kwargs)
        if function is len and len(args) == 1 and isinstance(args[0], _Distinct):
            return self.reduce(args[0].values, "nunique", {"dropna": False})
        if len(args) == 1 and (known := reduction_of(function)):
            name, options = known
            if kwargs.keys() <= {"ddof"} & options.keys():
                total = self.reduce(args[0], name, {**options, **kwargs})
                return Total(total.series, total.may_be_pythons or function is sum)
        if len(args) == 1 and not kwargs:
            if function is min or function is max:
                return self._extreme(args[0], function.__name__)
            if function is abs or (isinstance(function, np.ufunc) and function.nout == 1):
                return self.combined(function, args)
            if function is float and isinstance(args[0], Total):
                return Total(args[0].series.astype(float), may_be_pythons=True)
        if function is round and len(args) == 2 and not kwargs:
            return self.method(args[0], "round", args[1:], {})
        raise NotCompiled(f"it calls {name_of(function)}")

    def _extreme(self, owner: Any, name: str) -> Total:
        """Python's `min` or `max`, which keeps a NaN that comes first and passes over the rest."""
        best, first = self.reduce(owner, name, {}).series, self.edge(owner, "first").series
        kept = best._plan.apply(
            lambda x, start: when(start.is_not_null()).then(x), best._column, first._column
        )
        return Total(
            as_series(best._plan, best._column.with_value(kept.value)), may_be_pythons=True
        )

    def binary(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol not in _OPERATORS:
            raise NotCompiled(f"it uses {symbol}")
        # A scalar of numpy and a Series differ on division by zero.
        if symbol in ("//", "%") and not (_is_constant(right) and right and math.isfinite(right)):
            raise NotCompiled(f"it uses {symbol} with a divisor that may be zero")
        return self.combined(_OPERATORS[symbol], [left, right])

    def negate(self, value: Any) -> Any:
        return self.combined(operator.neg, [value])

    def combined(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """A function of each value."""
        if not all(isinstance(one, Total) or _is_constant(one) for one in operands):
            raise NotCompiled("it computes with something other than columns and numbers")
        result = function(*(one.series if isinstance(one, Total) else one for one in operands))
        totals = [one for one in operands if isinstance(one, Total)]
        return Total(result, all(one.may_be_pythons for one in totals)) if totals else result


class _RowRules(_Arithmetic):
    """Each row is a group of its cells."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def reduce(self, owner: Any, name: str, options: Mapping[str, Any]) -> Total:
        if not isinstance(owner, _Table) or name not in _ACROSS:
            raise NotCompiled(f"it takes the {name} of a row")
        return Total(getattr(as_frame(owner.plan), name)(axis=1, **options))

    def edge(self, owner: Any, which: str) -> Total:
        return Total(as_series(self._plan, self._plan.columns[0]))


class _Rules(_Arithmetic):
    """For columns in groups."""

    def __init__(self, scope: Scope, grouped: Callable[[Series], Any]) -> None:
        self._scope, self._grouped = scope, grouped

    def each(self, column: Column) -> Each:
        is_other = _kinds.guessed_kind(column) in ("bool", "text", "datetime", "timedelta")
        is_plain = column.dtype is None and not _kinds.is_dictionary(column)
        if not (_is_number(column) or (is_other and is_plain)):
            raise NotCompiled(f"no formula is sure to keep the dtype of {column.label!r}")
        return Each(as_series(self._scope.plan, column))

    def _total(self, name: str, column: Column, **options: Any) -> Total:
        total = as_series(self._scope.summary, self._scope.aggregate(name, column, **options))
        return Total(total, may_be_pythons=name in ("size", "nunique", "idxmin", "idxmax"))

    def reduce(self, owner: Any, name: str, options: Mapping[str, Any]) -> Total:
        if name == "size" and isinstance(owner, _Table):
            return self._total(name, self._scope.plan.literal(0).named(None))
        if not isinstance(owner, Each):
            raise NotCompiled(f"it takes the {name} of something other than a column")
        column = owner.series._column
        if name not in (*_OF_ANY_KIND, "size") and not _kinds.are_numbers(
            _kinds.guessed_kind(column)
        ):
            raise NotCompiled(f"it takes the {name} of values that are no numbers")
        return self._total(name, column, **options)

    def edge(self, owner: Any, which: str) -> Total:
        if not isinstance(owner, Each):
            raise NotCompiled("it takes a whole row")
        return self._total(which, owner.series._column, skipna=False)

    def _extreme(self, owner: Any, name: str) -> Total:
        is_text = isinstance(owner, Each) and _kinds.guessed_kind(owner.series._column) == "text"
        if is_text and has_rows(self._scope.plan.where(Expr.is_null, owner.series._column)):
            raise NotCompiled("it compares text with NaN")
        return super()._extreme(owner, name)

    def attribute(self, owner: Any, name: str) -> Any:
        import pandas as pd

        if isinstance(owner, Each) and name == "size":
            return self.reduce(owner, "size", {})
        if isinstance(owner, _Table) and not hasattr(pd.DataFrame, name) and name != "name":
            return self._column_of(owner, name)
        return super().attribute(owner, name)

    def _column_of(self, table: _Table, label: Any) -> Each:
        plan = table.plan
        is_there = type(label) is str and len(plan.column_names) == 1 and plan.has(label)
        if not is_there or len(found := plan.find([label])) > 1:
            raise NotCompiled("it looks for something other than one column")
        return self.each(found[0])

    def binary(self, symbol: str, left: Any, right: Any) -> Any:
        if symbol == "[]" and isinstance(left, _Table):
            return self._column_of(left, right)
        if symbol == "[]" and isinstance(left, _Member) and type(right) is int:
            if left.name == "shape" and right == 0:
                return self.reduce(left.owner, "size", {})
            if left.name == "iloc" and right in (0, -1):
                return self.edge(left.owner, "last" if right else "first")
        return super().binary(symbol, left, right)

    def _for_each_row(self, operand: Any) -> Any:
        if isinstance(operand, Total):
            return as_series(self._scope.plan, self._scope.spread(operand.series._column))
        if not isinstance(operand, Each) and not _is_constant(operand):
            raise NotCompiled("it computes with something other than columns and numbers")
        return operand.series if isinstance(operand, Each) else operand

    def combined(self, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
        names = {one.series.name for one in operands if isinstance(one, Each)}
        if not names:
            return super().combined(function, operands)
        result = function(*map(self._for_each_row, operands))
        return Each(result.rename(names.pop() if len(names) == 1 else None))

    def method(self, owner: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        are_constants = all(map(_is_constant, [*args, *kwargs.values()]))
        if isinstance(owner, _Window) and name in _OF_WINDOWS and are_constants:
            return self.each(getattr(owner.window, name)(*args, **kwargs)._column)
        if not isinstance(owner, Each):
            return super().method(owner, name, args, kwargs)
        if name == "unique" and not args and not kwargs:
            return _Distinct(owner)
        if name in (*_IN_ORDER, *_WINDOWS) and are_constants:
            result = getattr(self._grouped(owner.series), name)(*args, **kwargs)
            return _Window(result) if name in _WINDOWS else self.each(result._column)
        is_float = _kinds.guessed_kind(owner.series._column) == "float"
        # A total could make floats of integers, and pandas swaps scalar bounds that are reversed.
        is_alike = (name == "fillna" and is_float) or (name == "clip" and are_constants)
        is_elementwise = name in _OF_EACH_VALUE or is_alike
        if is_elementwise and "inplace" not in kwargs:
            named = {key: self._for_each_row(value) for key, value in kwargs.items()}
            method = functools.partial(getattr(type(owner.series), name), **named)
            return self.combined(method, [owner, *args])
        return super().method(owner, name, args, kwargs)
