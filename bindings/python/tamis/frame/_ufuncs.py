"""numpy's universal functions, with numpy's values and dtypes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, lit, when
from tamis.frame import (
    _align,
    _dtypes,
    _in_memory,
    _kinds,
    _matrices,
    _operator_rules,
    _operators,
    _run,
)
from tamis.frame._arguments import unsupported
from tamis.frame._calls import batches
from tamis.frame._calls.call import Call
from tamis.frame._changes import Watch
from tamis.frame._operator_rules import unless_null
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base

Build = Callable[..., Expr]


def _kernel(name: str) -> Build:
    return functools.partial(call, "math", name)


def _is_true(x: Expr) -> Expr:
    """As for NaN, the truth of a null is True."""
    return x != 0


def _is_infinite(x: Expr) -> Expr:
    return (x * 1.0).abs() == math.inf


def _greater(a: Expr, b: Expr) -> Expr:
    return when((a > b) | b.is_null()).then(a).otherwise(b)


def _lesser(a: Expr, b: Expr) -> Expr:
    return when((a < b) | b.is_null()).then(a).otherwise(b)


def _least_multiple(a: Expr, b: Expr) -> Expr:
    divisor = call("math", "gcd", a, b)
    return when(divisor == 0).then(0).otherwise((a // divisor * b).abs())


def _fraction(x: Expr) -> Expr:
    return when(_is_infinite(x)).then(0.0).otherwise(call("math", "fmod", x, 1))


def _truncated_remainder(a: Expr, b: Expr) -> Expr:
    rest = a.abs() % when(b != 0).then(b.abs())
    return when(a < 0).then(-rest).otherwise(rest)


_OPERATORS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_UNARY_OPERATORS: dict[str, Callable[[Plan, Column], Column]] = {
    "absolute": _operator_rules.absolute,
    "negative": _operator_rules.negate,
    "invert": _operator_rules.invert,
    "positive": lambda _, column: column,
    "conjugate": lambda _, column: column,
}
_KERNELS_OF_FLOATS = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "hypot"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "rint", "copysign"),
)
#: Those that give floats, whatever they are given.
_TO_FLOATS: dict[str, Build] = {
    **{name: _kernel(name) for name in _KERNELS_OF_FLOATS},
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / math.pi)),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (math.pi / 180)),
    "fabs": lambda x: (x * 1.0).abs(),
    "float_power": lambda x, y: (x * 1.0) ** y,
    "ldexp": lambda x, y: x * call("math", "exp2", y),
    "heaviside": lambda x, y: when(x == 0).then(y).when(x.is_not_null()).then((x > 0) * 1.0),
}
#: Those that keep integers so. The expressions hold for floats too, which may yet turn up.
_KEEPING_TYPE: dict[str, Build] = {
    "floor": lambda x: (x // 1).fill_null(x),
    "ceil": lambda x: (-(-x // 1)).fill_null(x),
    "trunc": lambda x: call("truncate", x),
    "sign": lambda x: when(x > 0).then(1).when(x < 0).then(-1).otherwise(x.abs()),
    "square": lambda x: x * x,
    "reciprocal": lambda x: when(x.abs() == 1).then(x).otherwise(x * 0),
    "fmod": _truncated_remainder,
    "maximum": unless_null(_greater),
    "minimum": unless_null(_lesser),
    "fmax": _greater,
    "fmin": _lesser,
    "lcm": _least_multiple,
    **{name: _kernel(name) for name in ("gcd", "left_shift", "right_shift")},
}
#: What takes the place of those where an operand is known to be a float.
_OF_FLOATS: dict[str, Build] = {
    **{name: _kernel(name) for name in ("floor", "ceil", "fmod")},
    "reciprocal": lambda x: 1 / x,
}
_TESTS: dict[str, Build] = {
    "isnan": Expr.is_null,
    "isnat": Expr.is_null,
    "isinf": _is_infinite,
    "isfinite": lambda x: x.is_not_null() & ~_is_infinite(x),
    "signbit": lambda x: call("math", "copysign", 1, x) < 0,
    "logical_not": lambda x: ~_is_true(x),
    "logical_and": lambda x, y: _is_true(x) & _is_true(y),
    "logical_or": lambda x, y: _is_true(x) | _is_true(y),
    "logical_xor": lambda x, y: _is_true(x) != _is_true(y),
}
#: The method behind each `reduce` and `accumulate`.
_ALONG_ROWS = {
    "reduce": {
        "add": "sum",
        "multiply": "prod",
        "maximum": "max",
        "minimum": "min",
        "logical_and": "all",
        "logical_or": "any",
    },
    "accumulate": {
        "add": "cumsum",
        "multiply": "cumprod",
        "maximum": "cummax",
        "minimum": "cummin",
    },
}


def apply(
    frame: Base, ufunc: Any, method: str, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """What numpy asks of `frame`, which is the first of the `inputs` that is lazy."""
    name = ufunc.__name__
    options = {
        key: one
        for key, one in options.items()
        if key == "axis" or (one is not None and one is not False)
    }
    if "out" in options and not any(map(is_lazy, options["out"])):
        # As in `array += series`, the result belongs in the caller's array.
        arrays = [one.to_numpy() if is_lazy(one) else one for one in inputs]
        filled = getattr(ufunc, method)(*arrays, **options)
        plan = frame._plan
        if method != "__call__" or ufunc.nout > 1:
            return filled
        given = list(filled.T) if frame.ndim == 2 else [filled]
        each = _align.by_position(plan, _in_memory.of_lists(plan.session, given))
        return frame._of(plan.with_columns(map(Column.named, each, labels(plan.columns))))
    if (own := _ALONG_ROWS.get(method, {}).get(name)) and options.keys() <= {"axis"}:
        if method == "accumulate" and len(set(map(_kinds.guessed_kind, frame._plan.columns))) > 1:
            unsupported(f"numpy.{name}.accumulate of columns of several dtypes", f"call {own}()")
        return getattr(frame, own)(axis=options.get("axis", 0), skipna=False)
    if method != "__call__":
        unsupported(f"numpy.{name}.{method}", "to_numpy() gives an array")
    if options:
        unsupported(f"numpy.{name} with {'=, '.join(options)}=", "to_numpy() gives an array")
    if len(inputs) == 1:
        return _of_one(frame, ufunc)
    if len(inputs) > 2:
        unsupported(f"numpy.{name}", "to_numpy() gives an array")
    is_first = inputs[0] is frame
    return _of_two(frame, ufunc, inputs[1] if is_first else inputs[0], is_first)


def _of_one(frame: Base, ufunc: Any) -> Any:
    plan, name = frame._plan, ufunc.__name__
    if name in _UNARY_OPERATORS:
        return frame._map_columns(functools.partial(_UNARY_OPERATORS[name], plan))
    if name == "modf":
        return tuple(
            frame._map_columns(functools.partial(_to_floats, plan, ufunc, part))
            for part in (_fraction, _kernel("trunc"))
        )
    return frame._map_columns(functools.partial(_computed, plan, ufunc))


def _of_two(frame: Base, ufunc: Any, other: Any, is_first: bool) -> Any:
    name = ufunc.__name__
    if name == "matmul":
        return frame._whole @ other if is_first else _matrices.product_from_left(other, frame)
    if name == "divmod":
        return divmod(frame._whole, other) if is_first else frame._whole.__rdivmod__(other)
    if name in _OPERATORS:
        own = _OPERATORS[name]
        return _operators.operate(frame, own if is_first else _operator_rules.swapped(own), other)
    if hasattr(other, "iloc") and other.ndim != frame.ndim:
        unsupported(f"numpy.{name} of a DataFrame and a Series")

    def rule(plan: Plan, own: Column, given: Any) -> Column:
        return _computed(plan, ufunc, *((own, given) if is_first else (given, own)))

    return frame._of(_operators.combine(frame, rule, other))


def _computed(plan: Plan, ufunc: Any, *operands: Any) -> Column:
    name, kinds = ufunc.__name__, set(map(_kinds.guessed_kind, operands))
    if name in _TO_FLOATS:
        return _to_floats(plan, ufunc, _TO_FLOATS[name], *operands)
    if name in _TESTS:
        build = _TESTS[name]
        if name == "isinf" and kinds & {"datetime", "timedelta"}:
            return plan.apply(lambda _: lit(False), *operands)
        if name == "isfinite" and kinds & {"datetime", "timedelta"}:
            return plan.apply(Expr.is_not_null, *operands)
        if _dtypes.is_nullable(*operands):
            return plan.apply(unless_null(build), *operands)._replace(
                dtype=_dtypes.nullable(*operands)
            )
        return plan.apply(build, *operands)
    if name not in _KEEPING_TYPE:
        return _in_batches(plan, ufunc, *operands)
    if kinds == {"bool"} and name in ("floor", "ceil", "trunc"):
        return plan.apply(lambda x: x, *operands)
    build = _OF_FLOATS[name] if "float" in kinds and name in _OF_FLOATS else _KEEPING_TYPE[name]
    return _dtypes.promote_dtype(plan, plan.apply(build, *operands), *operands)


def _in_batches(plan: Plan, ufunc: Any, *operands: Any) -> Column:
    """A function that the engine lacks, such as one of scipy's, is given a batch at a time."""
    import pandas as pd

    if ufunc.nout > 1:
        unsupported(f"numpy.{ufunc.__name__}", "to_numpy() gives an array")
    columns = [one for one in operands if isinstance(one, Column)]

    def of_batch(batch: pd.DataFrame) -> pd.Series:
        parts = (part for _, part in batch.items())
        return ufunc(*(next(parts) if isinstance(one, Column) else one for one in operands))

    inputs = Watch(plan, columns)
    found = list(map(of_batch, batches.batches(plan, columns)))
    # Without rows, the function still tells the dtype.
    found = found or [of_batch(_run.to_pandas(plan.with_columns(columns)))]
    results = pd.concat(found, ignore_index=True)
    return batches.lined_up(
        plan, results, Call("ufunc", ufunc), "it is not built in", inputs
    ).columns[0]


def _to_floats(plan: Plan, ufunc: Any, build: Build, *operands: Any) -> Column:
    """numpy gives narrow numbers a float that is only as wide as they need."""
    result = plan.apply(build, *operands)
    narrow = _dtypes.narrow_type(*operands)
    if narrow or all(map(_dtypes.is_boolean, operands)):
        import numpy as np

        given = (np.dtype(narrow or bool),) * ufunc.nin + (None,) * ufunc.nout
        own = ufunc.resolve_dtypes(given)[-1].name
        own = "float32" if own == "float16" and _dtypes.is_nullable(*operands) else own
        result = plan.apply(lambda x: x.cast(own), result)
    return result._replace(dtype=_dtypes.nullable(*operands))
