"""What each operator makes of two operands that are already lined up, and of one."""

from __future__ import annotations

import datetime
import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tamis.expr import Expr, call, lit, when
from tamis.frame import _casts, _categories, _dtypes, _kinds, _objects, _run
from tamis.frame._constants import DATE_OBJECTS, SPAN_OBJECTS, dtype_of, is_missing, python_scalar
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan
from tamis.frame._time import offsets, periods
from tamis.frame.errors import UnsupportedTypeError

Binary = Callable[[Expr, Expr], Expr]
#: Computes a column from two operands, each a column or a scalar.
Rule = Callable[[Plan, Any, Any], Column]

#: Each comparison, and the one that says the same of swapped operands.
COMPARISONS = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_PARSED_FOR_EQUALITY = ({"datetime", "text"}, {"period", "text"})
_DIVISIONS = (operator.truediv, operator.floordiv)
_ON_BOOLEANS: dict[Binary, Binary] = {operator.add: operator.or_, operator.mul: operator.and_}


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


def _before_filling(plan: Plan, operand: Any) -> Any:
    is_column = isinstance(operand, Column)
    return _dtypes.with_floats_for_gaps(plan, [operand])[0] if is_column else operand


def unless_null(build: Callable[..., Expr]) -> Callable[..., Expr]:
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
        if (moved := _moved_in_time(plan, function, left, right)) is not None:
            return moved
        if fill is None and (dated := _of_dates(plan, function, left, right)) is not None:
            return dated
        build = function
        left, right = _in_common_precision(left, right)
        kinds = [_kinds.guessed_kind(side) for side in (left, right)]
        if function is operator.mul and "text" in kinds and "int" in kinds:
            build = _repeated if kinds[0] == "text" else lambda count, text: _repeated(text, count)
        elif function is operator.mod and kinds[0] == "timedelta":
            build = _remainder_of_time
        elif function in _DIVISIONS and kinds[0] == "timedelta" and kinds[1] in _kinds.NUMBERS:
            build = _unless_by_zero(build)
        elif _are_numpy_booleans(left, right) and function in _ON_BOOLEANS:
            build = unless_null(_ON_BOOLEANS[function])
        elif function in (operator.floordiv, operator.mod) and _is_zero(right):
            build = _zero if _divides_to_zero(plan, left) else _in_floats(build)
        elif function is operator.mod and isinstance(right, Column):
            build = _remainder_or_zero if _divides_to_zero(plan, left, right) else _remainder
        elif function is operator.floordiv and _has_integer_zero(plan, left, right):
            build = _quotient_or_zero if _divides_to_zero(plan, left, right) else _in_floats(build)
        if function in _DIVISIONS and _is_timedelta(right):
            build = _in_nanoseconds(build)
        if fill is not None:
            build = _filling(build, fill)
            left, right = (_before_filling(plan, side) for side in (left, right))
        return _dtypes.promote_dtype(plan, plan.apply(build, left, right), left, right)

    return rule


def _moved_in_time(plan: Plan, function: Binary, left: Any, right: Any) -> Column | None:
    """Times plus or minus an offset, and periods plus or minus steps. None for anything else."""
    if function is operator.add and (not isinstance(left, Column) or _has_periods(right)):
        left, right = right, left
    is_offset = offsets.is_offset(right)
    if not (is_offset or _has_periods(left) or _has_periods(right)):
        return None
    if function is operator.sub and _period_of(left) and _period_of(left) == _period_of(right):
        return _steps_between(plan, left, right)
    kind = _kinds.guessed_kind(right)
    is_span = is_offset or (kind == "timedelta" and not isinstance(right, Column))
    is_move = isinstance(left, Column) and function in (operator.add, operator.sub)
    if not is_move or not (is_span or kind == "int"):
        raise UnsupportedTypeError(
            f"this operator cannot take {_described(left)} and {_described(right)}",
            hint="dt.to_timestamp() gives the start of each period as a datetime",
        )
    if function is operator.sub:
        right = negate(plan, right) if isinstance(right, Column) else -right
    if not is_span:
        return periods.moved(plan, left, right)
    moved = offsets.added(plan, left, right)
    return moved._replace(dtype=OBJECT) if _has_dates(left) else moved


def _has_dates(operand: Any) -> bool:
    """Whether it is a column of Python's `date` objects, or one of those."""
    return (operand.dtype if isinstance(operand, Column) else dtype_of(operand)) == DATE_OBJECTS


def _of_dates(plan: Plan, function: Binary, left: Any, right: Any) -> Column | None:
    """`date` objects move by whole days, and their differences are objects. None for any other."""
    if function is operator.sub and _has_dates(left) and _has_dates(right):
        return plan.apply(function, left, right)._replace(dtype=SPAN_OBJECTS)
    if function is operator.add and _has_dates(right):
        left, right = right, left
    is_move = function in (operator.add, operator.sub) and _kinds.guessed_kind(right) == "timedelta"
    if not (is_move and isinstance(left, Column) and _has_dates(left)):
        return None

    def moved(date: Expr, span: Expr) -> Expr:
        return function(date, span - _remainder_of_time(span, lit(datetime.timedelta(1)))).dt.date()

    return plan.apply(moved, left, right)._replace(dtype=left.dtype)


def _period_of(operand: Any) -> str | None:
    """The dtype of a column of periods, or of one period."""
    if isinstance(operand, Column):
        return operand.period
    return dtype_of(operand) if type(operand).__name__ == "Period" else None


def _steps_between(plan: Plan, left: Any, right: Any) -> Column:
    """Periods less periods, as offsets such as `<3 * MonthEnds>`."""
    import pandas as pd

    step = pd.api.types.pandas_dtype(_period_of(left)).freq
    sides = (
        periods.ordinals(plan, side) if isinstance(side, Column) else side.ordinal
        for side in (left, right)
    )
    found = _objects.mapped(plan, plan.apply(operator.sub, *sides), lambda n: int(n) * step)
    return _casts.with_null(plan, found, pd.NaT)


def _has_periods(operand: Any) -> bool:
    return isinstance(operand, Column) and operand.period is not None


def _are_numpy_booleans(*operands: Any) -> bool:
    """Python's own, which a column of objects holds, are integers in arithmetic."""
    return all(map(_dtypes.is_boolean, operands)) and not _dtypes.holds_objects(*operands)


def _unless_by_zero(build: Binary) -> Binary:
    return lambda left, right: when(right != 0).then(build(left, right))


def _is_zero(operand: Any) -> bool:
    return isinstance(python_scalar(operand), int) and bool(operand == 0)


def _has_integer_zero(plan: Plan, left: Any, right: Any) -> bool:
    """Whether integers are divided by a column with a zero, which makes floats of all results."""
    are_whole = all(_kinds.guessed_kind(side) in ("int", "bool") for side in (left, right))
    if not (are_whole and isinstance(right, Column)):
        return False
    return bool(_run.count(plan.where(operator.eq, right, 0).slice(0, 1)))


def _repeated(text: Expr, count: Expr) -> Expr:
    return call("repeat", text, count)


def _remainder_of_time(span: Expr, step: Expr) -> Expr:
    return span - span // step * step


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


def _quotient_or_zero(left: Expr, right: Expr) -> Expr:
    return when(right == 0).then(left * 0).otherwise(left // right)


def _remainder_or_zero(left: Expr, right: Expr) -> Expr:
    return left % when(right == 0).then(1).otherwise(right)


def _comparison(function: Binary, fill: Any) -> Rule:
    is_equality = function in (operator.eq, operator.ne)

    def rule(plan: Plan, left: Any, right: Any) -> Column:
        build = function if fill is None else _filling(function, fill)
        if not is_equality:
            left, right = _categories.comparable(plan, left, right)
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
            is_time = _kinds.guessed_kind(left) in ("datetime", "timedelta") and not left.categories
            if is_equality and is_time and isinstance(right, str):
                # The text spells no time.
                build = _constantly(function is operator.ne)
        left, right = _in_common_precision(left, right)
        if not _dtypes.is_nullable(left, right):
            return plan.apply(build, left, right)
        if is_missing(right) and type(right).__name__ != "NAType":
            # Only `pd.NA` leaves the answer open. None and NaN just equal nothing.
            build, right = _constantly(function is operator.ne), 0
        return plan.apply(unless_null(build), left, right)._replace(
            dtype=_dtypes.nullable(left, right)
        )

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
        if "int" in map(_kinds.guessed_kind, (left, right)):
            return _bit_by_bit(plan, function, left, right)
        if not _dtypes.is_nullable(left, right):
            return plan.apply(function, left, right)
        build = unless_null(function) if function is _exclusive else three_valued
        return plan.apply(build, left, right)._replace(dtype=_dtypes.nullable(left, right))

    return rule


def _bit_by_bit(plan: Plan, function: Binary, left: Any, right: Any) -> Column:
    """Logic on integers. With booleans on one side, it gives whether any bit is set."""
    name = {operator.and_: "and", operator.or_: "or", _exclusive: "xor"}[function]
    has_booleans = _dtypes.is_boolean(left) or _dtypes.is_boolean(right)
    if _dtypes.holds_objects(left, right) or (has_booleans and _dtypes.is_nullable(left, right)):
        raise UnsupportedTypeError(
            f"cannot combine the bits of {_described(left)} and {_described(right)}",
            hint="give both one dtype, with astype",
        )
    bits = plan.apply(lambda *sides: call("math", f"bitwise_{name}", *sides), left, right)
    if has_booleans:
        return plan.apply(lambda x: x.fill_null(0) != 0, bits)
    return _dtypes.promote_dtype(plan, bits, left, right)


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


def swapped(name: str) -> str:
    """The operator that gives the same for swapped operands: "rsub" for "sub", "gt" for "lt"."""
    return COMPARISONS.get(name) or (name[1:] if name.startswith("r") else f"r{name}")


def rule_of(name: str, fill: Any = None) -> Rule:
    """For a name such as "sub", or "rsub" to swap the operands."""
    function, family = _OPERATORS[name.removeprefix("r")]
    rule = family(function, fill)
    return (lambda plan, left, right: rule(plan, right, left)) if name[0] == "r" else rule


def negate(plan: Plan, column: Column) -> Column:
    if _are_numpy_booleans(column):
        return invert(plan, column)
    build = (lambda x: 0 - x) if _dtypes.is_boolean(column) else operator.neg
    return _dtypes.promote_dtype(plan, plan.apply(build, column), column)


def absolute(plan: Plan, column: Column) -> Column:
    if _dtypes.is_boolean(column):
        return column
    return _dtypes.promote_dtype(plan, plan.apply(Expr.abs, column), column)


def invert(plan: Plan, column: Column) -> Column:
    if column.dtype == OBJECT and _kinds.guessed_kind(column) in ("bool", "int"):
        # To Python, `~True` is -2.
        return plan.apply(lambda x: -1 - x, column)._replace(dtype=OBJECT)
    if _kinds.guessed_kind(column) == "int":
        return _bit_by_bit(plan, _exclusive, column, _all_bits(column))
    if not _dtypes.is_nullable(column):
        return plan.apply(operator.invert, column)
    return plan.apply(unless_null(operator.invert), column)._replace(dtype=column.dtype)


def _all_bits(integers: Column) -> int:
    name = str(_dtypes.numpy_name(integers))
    return 2 ** int(name.removeprefix("uint")) - 1 if name.startswith("uint") else -1


def rounded(plan: Plan, column: Column, digits: int) -> Column:
    """numpy's rounding."""
    if _dtypes.narrow_type(column) == "float32":
        scale = 10.0**digits
        result = plan.apply(lambda x: (x * scale).cast("float32").round() / scale, column)
    else:
        result = plan.apply(lambda x: call("round_scaled", x, digits), column)
    return _dtypes.promote_dtype(plan, result, column)
