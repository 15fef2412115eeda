"""Arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

from tamis.expr import Expr, call, lit, when
from tamis.frame import _align, _dtypes, _kinds
from tamis.frame._arguments import Axis, is_across, is_list_like, refuse, unsupported
from tamis.frame._constants import python_scalar
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan, labels
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.errors import UnsupportedTypeError

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base

F = TypeVar("F", bound="Base")
F_co = TypeVar("F_co", covariant=True)
Binary = Callable[[Expr, Expr], Expr]
#: Computes a column from two operands, each a column or a scalar.
Rule = Callable[[Plan, Any, Any], Column]

_PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_PARSED_FOR_EQUALITY = ({"datetime", "text"}, {"period", "text"})
_UNARY: dict[str, Callable[[Expr], Expr]] = {
    "absolute": Expr.abs,
    "negative": operator.neg,
    "sqrt": lambda x: x**0.5,
    "square": lambda x: x * x,
    "exp": lambda x: math.e**x,
    "floor": lambda x: (x // 1).fill_null(x),
    "ceil": lambda x: (-(-x // 1)).fill_null(x),
    "isnan": Expr.is_null,
}
_ON_BOOLEANS: dict[Binary, Binary] = {operator.add: operator.or_, operator.mul: operator.and_}
#: The operator behind each of numpy's functions, and the one for swapped operands.
_BINARY = {
    "add": ("add", "radd"),
    "subtract": ("sub", "rsub"),
    "multiply": ("mul", "rmul"),
    "divide": ("truediv", "rtruediv"),
    "floor_divide": ("floordiv", "rfloordiv"),
    "remainder": ("mod", "rmod"),
    "power": ("pow", "rpow"),
    "maximum": ("maximum", "maximum"),
    "minimum": ("minimum", "minimum"),
    "bitwise_and": ("and", "rand"),
    "bitwise_or": ("or", "ror"),
    "equal": ("eq", "eq"),
    "not_equal": ("ne", "ne"),
    "less": ("lt", "gt"),
    "less_equal": ("le", "ge"),
    "greater": ("gt", "lt"),
    "greater_equal": ("ge", "le"),
}


def _exclusive(left: Expr, right: Expr) -> Expr:
    return (left | right) & ~(left & right)


def _power(base: Expr, exponent: Expr) -> Expr:
    """1 to any power, and anything to the power of 0, is 1: even NaN."""
    return (base**exponent).fill_null(when((base == 1) | (exponent == 0)).then(1))


def _in_floats(build: Binary) -> Binary:
    return lambda left, right: build(left.cast(float), right)


def _in_nanoseconds(build: Binary) -> Binary:
    return lambda *sides: build(*(side.cast("duration[ns]").cast(int) for side in sides))


def _filling(build: Binary, fill: Any) -> Binary:
    """Applies `fill_value=`: a null is filled unless the other side is null too."""
    return lambda left, right: when(left.is_not_null() | right.is_not_null()).then(
        build(left.fill_null(fill), right.fill_null(fill))
    )


def _unless_null(build: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *sides: when(functools.reduce(operator.and_, map(Expr.is_not_null, sides))).then(
        build(*sides)
    )


def _in_common_precision(left: Any, right: Any) -> tuple[Any, ...]:
    """Beside float32, numpy rounds a scalar to that first."""
    if _dtypes.narrow_type(left, right) != "float32":
        return left, right
    import numpy as np

    return tuple(np.float32(v) if isinstance(v, float) else v for v in (left, right))


def _arithmetic(function: Binary, fill: Any) -> Rule:
    def rule(plan: Plan, left: Any, right: Any) -> Column:
        build = function
        left, right = _in_common_precision(left, right)
        if _dtypes.is_boolean(left) and _dtypes.is_boolean(right) and function in _ON_BOOLEANS:
            build = _unless_null(_ON_BOOLEANS[function])
        elif function in (operator.floordiv, operator.mod) and _is_zero(right):
            build = _zero if _divides_to_zero(plan, left) else _in_floats(build)
        elif function is operator.mod and isinstance(right, Column):
            build = _remainder_or_zero if _divides_to_zero(plan, left, right) else _remainder
        if function in (operator.truediv, operator.floordiv) and _is_timedelta(right):
            build = _in_nanoseconds(build)
        build = build if fill is None else _filling(build, fill)
        return _dtypes.promote_dtype(plan, plan.apply(build, left, right), left, right)

    return rule


def _is_zero(operand: Any) -> bool:
    return isinstance(python_scalar(operand), int) and bool(operand == 0)


def _is_timedelta(operand: Any) -> bool:
    return not isinstance(operand, Column) and _kinds.of_scalar(operand) == "timedelta"


def _remainder(left: Expr, right: Expr) -> Expr:
    """Null where it divides by zero, for integers too."""
    return left % when(right.cast(float) != 0).then(right)


def _divides_to_zero(plan: Plan, left: Any, *right: Column) -> bool:
    """Whether these are integers and `left` has a nullable dtype, for which `x // 0` is 0."""
    sides = [left, *right]
    return (
        _dtypes.is_nullable(left)
        and all(
            one.dtype != INTS_AS_FLOATS and _kinds.guessed_kind(one) != "float" for one in sides
        )
        and set(_kinds.of_columns(plan, sides)) == {"int"}
    )


def _zero(left: Expr, right: Expr) -> Expr:
    return left * 0


def _remainder_or_zero(left: Expr, right: Expr) -> Expr:
    return left % when(right == 0).then(1).otherwise(right)


def _comparison(function: Binary, fill: Any) -> Rule:
    is_equality = function in (operator.eq, operator.ne)

    def rule(plan: Plan, left: Any, right: Any) -> Column:
        build = function if fill is None else _filling(function, fill)
        if _kinds.are_never_equal(plan, left, right):
            if not is_equality:
                raise UnsupportedTypeError(
                    f"cannot order {_described(left)} against {_described(right)}",
                    hint="one is not a number; astype, to_numeric or to_datetime converts it",
                )
            build = _constantly(function is operator.ne)
        if is_equality and isinstance(left, Column):
            _kinds.require_one_time_form(left, [right], *_PARSED_FOR_EQUALITY)
        if isinstance(right, str) and not _is_plain_time(left, right):
            right = _kinds.coerce_literal(plan, left, right)
        for side in (left, right):
            if isinstance(side, Column) and not is_equality:
                side.require_order_of_values("< or >")
        left, right = _in_common_precision(left, right)
        if not _dtypes.is_nullable(left, right):
            return plan.apply(build, left, right)
        return plan.apply(_unless_null(build), left, right)._replace(dtype=NULLABLE)

    return rule


def _is_plain_time(column: Column, text: str) -> bool:
    """The engine reads such text in the column's exact type, which a scan can filter by."""
    return column.dtype is None and bool(_PLAIN_TIME.fullmatch(text))


def _constantly(verdict: bool) -> Binary:
    return lambda *_: lit(verdict)


def _described(operand: Any) -> str:
    return f"the column {operand.label!r}" if isinstance(operand, Column) else repr(operand)


def _logic(function: Binary, fill: Any) -> Rule:
    def three_valued(left: Expr, right: Expr) -> Expr:
        """The result, where it is the same whatever a null stands for."""
        low, high = (function(left.fill_null(v), right.fill_null(v)) for v in (False, True))
        return when(low == high).then(low)

    def rule(plan: Plan, left: Any, right: Any) -> Column:
        if not _dtypes.is_nullable(left, right):
            return plan.apply(function, left, right)
        build = _unless_null(function) if function is _exclusive else three_valued
        return plan.apply(build, left, right)._replace(dtype=NULLABLE)

    return rule


class _Operator(NamedTuple):
    function: Binary
    #: Makes the rule, given the function and `fill_value=`.
    family: Callable[[Binary, Any], Rule] = _arithmetic


_OPERATORS = {
    "add": _Operator(operator.add),
    "sub": _Operator(operator.sub),
    "mul": _Operator(operator.mul),
    "truediv": _Operator(operator.truediv),
    "floordiv": _Operator(operator.floordiv),
    "mod": _Operator(operator.mod),
    "pow": _Operator(_power),
    "maximum": _Operator(_unless_null(lambda a, b: when(a > b).then(a).otherwise(b))),
    "minimum": _Operator(_unless_null(lambda a, b: when(a < b).then(a).otherwise(b))),
    "eq": _Operator(operator.eq, _comparison),
    "ne": _Operator(operator.ne, _comparison),
    "lt": _Operator(operator.lt, _comparison),
    "le": _Operator(operator.le, _comparison),
    "gt": _Operator(operator.gt, _comparison),
    "ge": _Operator(operator.ge, _comparison),
    "and": _Operator(operator.and_, _logic),
    "or": _Operator(operator.or_, _logic),
    "xor": _Operator(_exclusive, _logic),
}


def _rule(name: str, fill: Any = None) -> Rule:
    """For a name such as "sub", or "rsub" to swap the operands."""
    function, family = _OPERATORS[name.removeprefix("r")]
    rule = family(function, fill)
    return (lambda plan, left, right: rule(plan, right, left)) if name[0] == "r" else rule


def _combine(
    plan: Plan, ndim: int, rule: Rule, other: Any, down_rows: bool, must_match: bool = False
) -> Plan:
    """`rule` of each column and its part of `other`. A Series goes across unless `down_rows`."""
    if getattr(other, "ndim", 0) >= ndim or down_rows:
        other = lazy(other, plan.session)
    if not is_lazy(other):
        if getattr(other, "ndim", 0) > 1:
            unsupported("an operator with an array of several dimensions", "make it a DataFrame")
    elif other.ndim > ndim:
        unsupported("an operator between a Series and a DataFrame")
    elif other.ndim == ndim or down_rows:
        both, theirs = _align.outer_align(plan, other._plan, must_match)
        if other.ndim < ndim:
            return both.map_columns(lambda one: rule(both, one, theirs[0]))
        if ndim == 1:
            [own] = both.columns
            label = own.label if own.label == theirs[0].label else None
            return both.single(rule(both, own, theirs[0]).named(label))
        if labels(both.columns) != labels(theirs):
            unsupported("an operator between frames with different columns")
        return both.with_columns(
            rule(both, *pair) for pair in zip(both.columns, theirs, strict=True)
        )
    else:
        # Its labels are those of columns, so it is small, and they are needed now.
        other = other.collect()
    if ndim == 2 and not down_rows and is_list_like(other):
        names = labels(plan.columns)
        across = dict(other.items() if hasattr(other, "items") else zip(names, other, strict=True))
        if set(across) != set(names):
            unsupported("an operator with values for other labels than the columns")
        return plan.map_columns(lambda one: rule(plan, one, across[one.label]))
    given = _align.operand(plan, other)
    return plan.map_columns(lambda one: rule(plan, one, given))


def operate(frame: F, name: str, other: Any) -> F:
    """An operator as its symbol does it, for which a comparison needs equal labels."""
    must_match = _OPERATORS[name.removeprefix("r")].family is _comparison
    return frame._of(_combine(frame._plan, frame.ndim, _rule(name), other, False, must_match))


def symbol(name: str) -> Callable[[F, Any], F]:
    """The special method of an operator, such as `__add__`."""
    return lambda frame, other: operate(frame, name, other)


def in_place(name: str) -> Callable[[F, Any], F]:
    """`+=` and its kin change the frame itself, which keeps its labels."""

    def method(frame: F, other: Any) -> F:
        plan = frame._plan
        columns = _align.aligned_columns(plan, operate(frame, name, other)._plan)
        frame._plan = plan.with_columns(map(Column.named, columns, labels(plan.columns)))
        return frame

    return method


class _BoundMethod(Protocol[F_co]):
    def __call__(
        self, other: Any, *, axis: Axis = ..., level: None = ..., fill_value: Any = ...
    ) -> F_co: ...


class Method(Protocol):
    """How a type checker sees `add` and its kin."""

    def __get__(self, frame: F, owner: type[F]) -> _BoundMethod[F]: ...


def _by_method(frame: F, name: str, other: Any, axis: Axis, level: None, fill: Any) -> F:
    refuse(name, level=level)
    down_rows = axis is not None and not is_across(axis, frame.ndim)
    return frame._of(_combine(frame._plan, frame.ndim, _rule(name, fill), other, down_rows))


def _described_method(name: str, method: Callable[..., Any]) -> Method:
    method.__name__ = method.__qualname__ = name
    method.__doc__ = "The operator, lined up by label. `fill_value` stands in for a lone null."
    return cast(Method, method)


def frame_method(name: str) -> Method:
    def method(
        self: F, other: Any, axis: Axis = "columns", level: None = None, fill_value: Any = None
    ) -> F:
        return _by_method(self, name, other, axis, level, fill_value)

    return _described_method(name, method)


def series_method(name: str) -> Method:
    def method(
        self: F, other: Any, level: None = None, fill_value: Any = None, axis: Axis = 0
    ) -> F:
        return _by_method(self, name, other, axis, level, fill_value)

    return _described_method(name, method)


def ufunc(frame: F, name: str, inputs: Sequence[Any]) -> F:
    """One of numpy's functions."""
    if name in _UNARY:
        return frame._of(keeping_dtype(frame._plan, _UNARY[name]))
    if name not in _BINARY:
        unsupported(f"numpy.{name}", "to_numpy() gives an array")
    forward, reflected = _BINARY[name]
    if inputs[0] is frame:
        return operate(frame, forward, inputs[1])
    return operate(frame, reflected, inputs[0])


def keeping_dtype(plan: Plan, build: Callable[[Expr], Expr]) -> Plan:
    return plan.map_columns(lambda one: _dtypes.promote_dtype(plan, plan.apply(build, one), one))


def invert(plan: Plan, column: Column) -> Column:
    if not _dtypes.is_nullable(column):
        return plan.apply(operator.invert, column)
    return plan.apply(_unless_null(operator.invert), column)._replace(dtype=NULLABLE)


def rounded(plan: Plan, column: Column, digits: int) -> Column:
    """numpy's rounding."""
    if _dtypes.narrow_type(column) == "float32":
        scale = 10.0**digits
        result = plan.apply(lambda x: (x * scale).cast("float32").round() / scale, column)
    else:
        result = plan.apply(lambda x: call("round_scaled", x, digits), column)
    return _dtypes.promote_dtype(plan, result, column)
