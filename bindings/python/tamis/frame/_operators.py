"""Arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, cast

from tamis.expr import Expr, call, lit, when
from tamis.frame import _align, _dtypes, _kinds
from tamis.frame._arguments import by_name, is_across, is_list_like, only_defaults, unsupported
from tamis.frame._base import FrameBase, lazy
from tamis.frame._constants import python_scalar
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan, labels
from tamis.frame.errors import UnsupportedTypeError

if TYPE_CHECKING:
    from typing_extensions import Self

Binary = Callable[[Expr, Expr], Expr]
#: Computes a column from two operands, each a column or a scalar.
Rule = Callable[[Plan, Any, Any], Column]


#: What pandas' operator methods take after `other`, in a Series and in a DataFrame.
_BY_POSITION = {1: ("level", "fill_value", "axis"), 2: ("axis", "level", "fill_value")}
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


def _method(
    function: Binary,
    kind: Callable[[Binary, Any], Rule] = _arithmetic,
    reflected: bool = False,
    must_match: bool = False,
) -> Callable[..., Any]:
    name = function.__name__.strip("_")

    def method(self: Operators, other: Any, *args: Any, **options: Any) -> Any:
        options = by_name(name, _BY_POSITION[self.ndim], args, options)
        axis, rule = options.pop("axis", None), kind(function, options.pop("fill_value", None))
        only_defaults(name, options)
        down_rows = axis is not None and not is_across(axis, self.ndim)
        if reflected:
            return self._combine(lambda plan, a, b: rule(plan, b, a), other, down_rows)
        return self._combine(rule, other, down_rows, must_match)

    return method


def _in_place(operate: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """`+=` and its kin change the frame itself, which keeps its labels."""

    def method(self: Operators, other: Any) -> Any:
        if not isinstance(result := operate(self, other), FrameBase):
            return result
        plan = self._plan
        columns = _align.aligned_columns(plan, result._plan)
        self._plan = plan.with_columns(map(Column.named, columns, labels(plan.columns)))
        return self

    return method


class Operators(FrameBase):
    def _combine(self, rule: Rule, other: Any, down_rows: bool, must_match: bool = False) -> Any:
        if getattr(other, "ndim", 0) >= self.ndim or down_rows:
            other = lazy(other, self._plan.session)
        if not isinstance(other, FrameBase) and getattr(other, "ndim", 0) > 1:
            unsupported("an operator with an array of several dimensions", "make it a DataFrame")
        if isinstance(other, FrameBase) and other.ndim > self.ndim:
            unsupported("an operator between a Series and a DataFrame")
        if isinstance(other, FrameBase) and (other.ndim == self.ndim or down_rows):
            plan, theirs = _align.outer_align(self._plan, other._plan, must_match)
            if other.ndim < self.ndim:
                return self._of(plan)._map_columns(lambda one: rule(plan, one, theirs[0]))
            if self.ndim == 1:
                [own] = plan.columns
                label = own.label if own.label == theirs[0].label else None
                return self._of(plan.single(rule(plan, own, theirs[0]).named(label)))
            if labels(plan.columns) != labels(theirs):
                unsupported("an operator between frames with different columns")
            pairs = zip(plan.columns, theirs, strict=True)
            return self._of(plan.with_columns(rule(plan, *pair) for pair in pairs))
        if self.ndim == 2 and not down_rows and isinstance(other, FrameBase):
            # Its labels are those of columns, so it is small, and they are needed now.
            other = cast(Any, other).collect()
        if self.ndim == 2 and not down_rows and is_list_like(other):
            names = labels(self._plan.columns)
            across = dict(
                other.items() if hasattr(other, "items") else zip(names, other, strict=True)
            )
            if set(across) != set(names):
                unsupported("an operator with values for other labels than the columns")
            return self._map_columns(lambda one: rule(self._plan, one, across[one.label]))
        given = _align.operand(self._plan, other)
        return self._map_columns(lambda one: rule(self._plan, one, given))

    def _keeping_dtype(self, build: Callable[[Expr], Expr]) -> Self:
        plan = self._plan
        return self._map_columns(
            lambda one: _dtypes.promote_dtype(plan, plan.apply(build, one), one)
        )

    __add__ = add = _method(operator.add)
    __sub__ = sub = subtract = _method(operator.sub)
    __mul__ = mul = multiply = _method(operator.mul)
    __truediv__ = truediv = div = divide = _method(operator.truediv)
    __floordiv__ = floordiv = _method(operator.floordiv)
    __mod__ = mod = _method(operator.mod)
    __pow__ = pow = _method(_power)
    __radd__ = radd = _method(operator.add, reflected=True)
    __rsub__ = rsub = _method(operator.sub, reflected=True)
    __rmul__ = rmul = _method(operator.mul, reflected=True)
    __rtruediv__ = rtruediv = rdiv = _method(operator.truediv, reflected=True)
    __rfloordiv__ = rfloordiv = _method(operator.floordiv, reflected=True)
    __rmod__ = rmod = _method(operator.mod, reflected=True)
    __rpow__ = rpow = _method(_power, reflected=True)
    __maximum__ = _method(_unless_null(lambda a, b: when(a > b).then(a).otherwise(b)))
    __minimum__ = _method(_unless_null(lambda a, b: when(a < b).then(a).otherwise(b)))
    eq = _method(operator.eq, _comparison)
    ne = _method(operator.ne, _comparison)
    lt = _method(operator.lt, _comparison)
    le = _method(operator.le, _comparison)
    gt = _method(operator.gt, _comparison)
    ge = _method(operator.ge, _comparison)
    __eq__ = _method(operator.eq, _comparison, must_match=True)
    __ne__ = _method(operator.ne, _comparison, must_match=True)
    __lt__ = _method(operator.lt, _comparison, must_match=True)
    __le__ = _method(operator.le, _comparison, must_match=True)
    __gt__ = _method(operator.gt, _comparison, must_match=True)
    __ge__ = _method(operator.ge, _comparison, must_match=True)
    __and__ = __rand__ = _method(operator.and_, _logic)
    __or__ = __ror__ = _method(operator.or_, _logic)
    __xor__ = __rxor__ = _method(_exclusive, _logic)
    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)
    __imul__ = _in_place(operator.mul)
    __itruediv__ = _in_place(operator.truediv)
    __ifloordiv__ = _in_place(operator.floordiv)
    __imod__ = _in_place(operator.mod)
    __ipow__ = _in_place(operator.pow)
    __iand__ = _in_place(operator.and_)
    __ior__ = _in_place(operator.or_)
    __ixor__ = _in_place(operator.xor)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self.floordiv(other), self.mod(other)

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return self.rfloordiv(other), self.rmod(other)

    def __matmul__(self, other: Any) -> NoReturn:
        unsupported("the operator @", "multiply, then sum")

    __rmatmul__ = __matmul__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """numpy's functions that are operators stay lazy, and no other falls back to numpy."""
        name = ufunc.__name__
        if method != "__call__" or options or name not in {**_UNARY, **_BINARY}:
            unsupported(f"numpy.{name}", "to_numpy() gives an array")
        if name in _UNARY:
            return self._keeping_dtype(_UNARY[name])
        forward, reflected = _BINARY[name]
        if inputs[0] is self:
            return getattr(self, f"__{forward}__")(inputs[1])
        return getattr(self, f"__{reflected}__")(inputs[0])

    def __invert__(self) -> Self:
        def invert(column: Column) -> Column:
            if not _dtypes.is_nullable(column):
                return self._plan.apply(operator.invert, column)
            return self._plan.apply(_unless_null(operator.invert), column)._replace(dtype=NULLABLE)

        return self._map_columns(invert)

    def __neg__(self) -> Self:
        return self._keeping_dtype(operator.neg)

    def __pos__(self) -> Self:
        return self.copy()

    def abs(self) -> Self:
        return self._keeping_dtype(Expr.abs)

    def __abs__(self) -> Self:
        return self.abs()

    def round(self, decimals: Any = 0, **options: Any) -> Self:
        """numpy's rounding. A DataFrame also takes a dict, and leaves what is not a number."""
        only_defaults("round", options)
        plan = self._plan
        if not isinstance(decimals, dict):
            numbers = plan if self.ndim == 1 else _kinds.columns_of_kinds(plan, *_kinds.NUMBERS)
            decimals = dict.fromkeys(labels(numbers.columns), operator.index(decimals))

        def rounded(column: Column) -> Column:
            digits = decimals[column.label]
            if _dtypes.narrow_type(column) == "float32":
                scale = 10.0**digits
                result = plan.apply(lambda x: (x * scale).cast("float32").round() / scale, column)
            else:
                result = plan.apply(lambda x: call("round_scaled", x, digits), column)
            return _dtypes.promote_dtype(plan, result, column)

        return self._map_columns(lambda one: rounded(one) if one.label in decimals else one)

    def __round__(self, decimals: int = 0) -> Self:
        return self.round(decimals)
