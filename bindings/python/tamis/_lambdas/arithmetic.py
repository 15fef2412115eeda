"""Python's arithmetic on bools, ints, floats and decimals."""

from __future__ import annotations

import math
from decimal import Decimal, getcontext

from tamis._lambdas.conditions import Condition, always
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import Term, call, cast
from tamis._lambdas.values import (
    FLOAT,
    INT,
    MOST_DIGITS,
    Computed,
    Constant,
    Kind,
    Truth,
    Value,
    computed,
    constant_of,
    described,
    null_where,
    type_of,
)

NUMBERS = (bool, int, float, Decimal)
#: An int of more bits could be too large for a float, which Python raises for.
_MOST_BITS = 1000
_EXACT_BITS = 53
#: The powers of ten up to this one are exact as floats.
_EXACT_PLACES = 22
#: Those of Python's default context, past which it rounds a Decimal.
_DECIMAL_DIGITS = 28


def number(value: Value) -> Computed:
    """A bool is an int."""
    if isinstance(value, Truth):
        term = call("when", value.holds.term(), 1, 0)
        return Computed(INT, null_where(value.is_none, term), value.is_none, bits=1)
    if type_of(value) not in NUMBERS:
        raise NotCompiled(f"it takes {described(value)} for a number")
    if isinstance(value, Constant) and isinstance(value.value, bool):
        return computed(Constant(int(value.value)))
    return computed(value)


def _operand(path: Path, value: Value) -> Computed:
    if isinstance(value, Truth):
        path.require_own_scalars("computes with a bool")
    result = number(value)
    path.defer(result.is_none)
    return result


def binary(path: Path, symbol: str, left: Value, right: Value) -> Computed:
    one, other = _operand(path, left), _operand(path, right)
    types = {one.kind.python, other.kind.python}
    if symbol in ("/", "//", "%"):
        path.defer(_equals(path, right, 0))
    if types == {int}:
        return _of_ints(path, symbol, one, other, right)
    if Decimal not in types:
        return Computed(FLOAT, _of_floats(path, symbol, one.term, other.term, right))
    if float in types or symbol not in ("+", "-", "*"):
        raise NotCompiled(f"it uses {symbol} on {described(left)} and {described(right)}")
    scales = (one.kind.scale, other.kind.scale)
    scale = sum(scales) if symbol == "*" else max(scales)
    return _unrounded(path, call(symbol, one.term, other.term), scale)


def _of_ints(path: Path, symbol: str, one: Computed, other: Computed, right: Value) -> Computed:
    term = call(symbol, one.term, other.term)
    if symbol == "/":
        # Python divides the ints themselves, and the kernel their floats.
        for side in (one, other):
            if side.bits > _EXACT_BITS:
                path.defer(path.test(">", call("abs", side.term), 2**_EXACT_BITS))
        return Computed(FLOAT, term)
    if symbol == "**":
        exponent = constant_of(right, int, "an exponent")
        if exponent < 0:
            raise NotCompiled("it raises an int to a negative power")
        return _int(term, one.bits * exponent)
    most = {"*": one.bits + other.bits, "//": one.bits, "%": other.bits}
    return _int(term, most.get(symbol, max(one.bits, other.bits) + 1))


def _int(term: Term, bits: int) -> Computed:
    if bits > _MOST_BITS:
        raise NotCompiled("its integers can grow far past 64 bits")
    return Computed(INT, term, bits=bits)


def _of_floats(path: Path, symbol: str, one: Term, other: Term, right: Value) -> Term:
    term = call(symbol, one, other)
    if symbol == "//":
        # The kernel breaks ties otherwise in a huge quotient, and can give a zero the other sign.
        path.defer(~_is_below(path, term, 2.0**50))
        return call("when", call("==", term, 0.0), call("*", call("/", one, other), 0.0), term)
    if symbol == "**":
        # For 0.5 the kernel takes a square root, which can differ in the last bit.
        path.defer(_equals(path, right, 0.5))
        # Python raises here, or gives a complex number.
        path.defer(~_is_below(path, term, math.inf))
    return term


def _equals(path: Path, value: Value, wanted: float) -> Condition:
    if isinstance(value, Constant):
        return always(value.value == wanted)
    return path.test("==", number(value).term, wanted)


def _is_below(path: Path, term: Term, bound: float | Decimal) -> Condition:
    """In size. It is false for NaN."""
    return path.test("<", call("abs", term), bound)


def _unrounded(path: Path, term: Term, scale: int) -> Computed:
    """A Decimal, in the rows where it has too few digits for Python to round it."""
    if scale > MOST_DIGITS or getcontext().prec < _DECIMAL_DIGITS:
        raise NotCompiled("its Decimals may be rounded")
    path.defer(~_is_below(path, term, Decimal(f"1E{_DECIMAL_DIGITS - scale}")))
    return Computed(Kind(Decimal, scale), term)


def unary(path: Path, function: str, value: Value) -> Computed:
    """`function` is "negate" or "abs"."""
    given = _operand(path, value)
    term = call(function, given.term)
    if given.kind.python is Decimal:
        return _unrounded(path, term, given.kind.scale)
    return Computed(given.kind, term, bits=given.bits)


def to_int(path: Path, value: Value, rounding: str = "truncate") -> Computed:
    given = _operand(path, value)
    if given.kind == INT:
        return Computed(INT, given.term, bits=given.bits)
    if given.kind == FLOAT:
        path.defer(~_is_below(path, given.term, 2.0**63))
    return Computed(INT, cast(call(rounding, given.term), "Int64"), bits=128)


def to_float(path: Path, value: Value) -> Computed:
    given = _operand(path, value)
    if given.kind == FLOAT:
        return Computed(FLOAT, given.term)
    if given.kind.python is Decimal:
        if given.kind.scale > _EXACT_PLACES:
            raise NotCompiled("it makes a float of a Decimal with many places")
        # The kernel divides the digits by a power of ten, which is right while both are exact.
        path.defer(~_is_below(path, given.term, Decimal(f"1E{15 - given.kind.scale}")))
        # Python's Decimals have a negative zero.
        path.defer(path.test("==", given.term, 0))
    return Computed(FLOAT, call("*", given.term, 1.0))


def rounded(path: Path, value: Value, digits: Value | None = None) -> Computed:
    if digits is None:
        return to_int(path, value, "round")
    path.require_own_scalars("rounds to digits")
    given, places = _operand(path, value), constant_of(digits, int, "the digits of round")
    least = -18 if given.kind == INT else 0
    if given.kind.python is Decimal or not least <= places <= _EXACT_PLACES:
        raise NotCompiled(f"it rounds {described(value)} to {places} digits")
    return Computed(given.kind, call("round", given.term, places), bits=given.bits + 1)


def is_nan(path: Path, value: Value) -> Truth:
    term = to_float(path, value).term
    return Truth(~path.test("==", term, term))
