"""Arithmetic, comparisons and logic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _align, _kinds
from tamis.frame._arguments import is_across, is_listed, only_defaults, unsupported
from tamis.frame._base import Labelled
from tamis.frame._constants import call
from tamis.frame._plan import labels

if TYPE_CHECKING:
    from typing_extensions import Self

Binary = Callable[[Expr, Expr], Expr]


_UNARY: dict[str, Callable[[Expr], Expr]] = {
    "absolute": Expr.abs,
    "negative": operator.neg,
    "sqrt": lambda x: x**0.5,
    "square": lambda x: x * x,
    "isnan": Expr.is_null,
}
#: The operator behind each of numpy's functions, and the one for swapped operands.
_BINARY = {
    "add": ("add", "radd"),
    "subtract": ("sub", "rsub"),
    "multiply": ("mul", "rmul"),
    "divide": ("truediv", "rtruediv"),
    "floor_divide": ("floordiv", "rfloordiv"),
    "remainder": ("mod", "rmod"),
    "power": ("pow", "rpow"),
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
    """A null stays one only where both sides are null."""
    return lambda left, right: when(left.is_not_null() | right.is_not_null()).then(
        build(left.fill_null(fill), right.fill_null(fill))
    )


def _method(function: Binary, reflected: bool = False) -> Callable[..., Any]:
    def method(
        self: Operators, other: Any, axis: Any = None, fill_value: Any = None, **options: Any
    ) -> Any:
        only_defaults(function.__name__.strip("_"), options)
        build = function
        divides = function in (operator.floordiv, operator.mod) and not reflected
        if divides and isinstance(other, int) and other == 0:
            build = _in_floats(build)
        if (
            function in (operator.truediv, operator.floordiv)
            and _kinds.of_scalar(other) == "timedelta"
        ):
            build = _in_nanoseconds(build)
        if fill_value is not None:
            build = _filling(build, fill_value)
        down_rows = axis is not None and not is_across(axis)
        return self._combine((lambda a, b: build(b, a)) if reflected else build, other, down_rows)

    return method


class Operators(Labelled):
    def _combine(self, build: Binary, other: Any, down_rows: bool) -> Any:
        if isinstance(other, Labelled) and other.ndim > self.ndim:
            unsupported("an operator between a Series and a DataFrame")
        if isinstance(other, Labelled) and (other.ndim == self.ndim or down_rows):
            plan, theirs = _align.unite(self._plan, other._plan)
            if other.ndim < self.ndim:
                return self._of(plan)._compute(build, theirs[0])
            if self.ndim == 1:
                result = plan.apply(build, plan.columns[0], theirs[0])
                same = result.label == theirs[0].label
                return self._of(plan.single(result if same else result.named(None)))
            if labels(plan.columns) != labels(theirs):
                unsupported("an operator between frames with different columns")
            pairs = zip(plan.columns, theirs, strict=True)
            return self._of(plan.having(plan.apply(build, *pair) for pair in pairs))
        if self.ndim == 2 and not down_rows and isinstance(other, Labelled):
            unsupported("a lazy Series across the columns of a DataFrame", "pass axis=0")
        if self.ndim == 2 and not down_rows and is_listed(other):
            own = labels(self._plan.columns)
            across = dict(
                other.items() if hasattr(other, "items") else zip(own, other, strict=True)
            )
            if set(across) != set(own):
                unsupported("an operator with values for other labels than the columns")
            return self._each(lambda one: self._plan.apply(build, one, across[one.label]))
        return self._compute(build, _align.operand(self._plan, other))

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
    __eq__ = eq = _method(operator.eq)
    __ne__ = ne = _method(operator.ne)
    __lt__ = lt = _method(operator.lt)
    __le__ = le = _method(operator.le)
    __gt__ = gt = _method(operator.gt)
    __ge__ = ge = _method(operator.ge)
    __and__ = __rand__ = _method(operator.and_)
    __or__ = __ror__ = _method(operator.or_)
    __xor__ = __rxor__ = _method(_exclusive)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """numpy's functions that are operators stay lazy, and no other falls back to numpy."""
        name = ufunc.__name__
        if method != "__call__" or options or name not in {**_UNARY, **_BINARY}:
            unsupported(f"numpy.{name}", "to_numpy() gives an array")
        if name in _UNARY:
            return self._compute(_UNARY[name])
        forward, reflected = _BINARY[name]
        if inputs[0] is self:
            return getattr(self, f"__{forward}__")(inputs[1])
        return getattr(self, f"__{reflected}__")(inputs[0])

    def __invert__(self) -> Self:
        return self._compute(operator.invert)

    def __neg__(self) -> Self:
        return self._compute(operator.neg)

    def __pos__(self) -> Self:
        return self.copy()

    def abs(self) -> Self:
        return self._compute(Expr.abs)

    def __abs__(self) -> Self:
        return self.abs()

    def round(self, decimals: Any = 0, **options: Any) -> Self:
        """numpy's rounding. A DataFrame also takes a dict, and leaves what is not a number."""
        only_defaults("round", options)
        plan = self._plan
        if not isinstance(decimals, dict):
            numbers = plan if self.ndim == 1 else _kinds.only(plan, *_kinds.NUMBERS)
            decimals = dict.fromkeys(labels(numbers.columns), operator.index(decimals))
        return self._each(
            lambda one: (
                plan.apply(lambda x: call("round_scaled", x, decimals[one.label]), one)
                if one.label in decimals
                else one
            )
        )

    def __round__(self, decimals: int = 0) -> Self:
        return self.round(decimals)
