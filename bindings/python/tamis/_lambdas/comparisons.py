"""Python's comparisons, which never convert: text is not a number, and None is not in order."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal, FloatOperation, getcontext
from fractions import Fraction
from typing import Any

from tamis._lambdas.arithmetic import NUMBERS, number
from tamis._lambdas.choices import truth
from tamis._lambdas.conditions import FALSE, Condition, always
from tamis._lambdas.folding import are_constants, fold
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled, Raises
from tamis._lambdas.terms import Term, cast
from tamis._lambdas.values import (
    FLOAT,
    INT,
    TEXT,
    Computed,
    Constant,
    Kind,
    Value,
    computed,
    described,
    is_none,
    is_plain,
    term_of_constant,
    type_of,
)

_OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FAMILIES: dict[type, str] = {
    **dict.fromkeys(NUMBERS, "number"),
    **{python: python.__name__ for python in (type(None), str, date, datetime, timedelta)},
}


def compare(path: Path, symbol: str, left: Value, right: Value) -> Condition:
    if symbol == "!=":
        return ~compare(path, "==", left, right)
    if are_constants(left, right):
        return always(fold(_OPERATORS[symbol], [left, right]).value)
    if isinstance(left, Constant):
        symbol, left, right = _MIRRORED[symbol], right, left

    families = {_family(left), _family(right)}
    are_alike = len(families) == 1
    # A column's list or struct is not equal to None, but an object from outside may say that it is.
    is_foreign = any(isinstance(each, Constant) and not _family(each) for each in (left, right))
    if is_foreign or (None in families and "NoneType" not in families):
        raise NotCompiled(f"it compares {described(left)} with {described(right)}")
    if symbol == "==":
        both_none = is_none(left) & is_none(right)
        return both_none | _of_values(path, "==", left, right) if are_alike else both_none
    if not are_alike:
        raise Raises(f"it orders {described(left)} against {described(right)}")
    path.defer(is_none(left) | is_none(right))
    return _of_values(path, symbol, left, right)


def is_identical(path: Path, left: Value, right: Value) -> Condition:
    """`left is right`, which only means something for None, True and False."""
    for value, other in ((left, right), (right, left)):
        if isinstance(other, Constant) and other.value is None:
            return is_none(value)
        if isinstance(other, Constant) and isinstance(other.value, bool):
            path.require_own_scalars("tests a bool with `is`")
            return compare(path, "==", value, other) if type_of(value) is bool else FALSE
    raise NotCompiled("it uses `is` with something other than None, True or False")


def is_among(path: Path, value: Value, items: Sequence[Value]) -> Condition:
    """`value in items`."""
    family = _family(value)
    if family is None:
        raise NotCompiled(f"it looks for {described(value)} in a collection")
    constants = [
        item.value for item in items if isinstance(item, Constant) and is_plain(item.value)
    ]
    # `in` finds a NaN only if it is the very same object.
    if any(constant != constant for constant in constants):
        raise NotCompiled("it looks for a value in a collection that holds a NaN")
    if len(constants) < len(items) and type_of(value) is float:
        path.defer(~compare(path, "==", value, value))

    if len(constants) == len(items) > 1 and isinstance(value, Computed):
        alike = [constant for constant in constants if _family_of_constant(constant) == family]
        nearest = [_at_most(constant, value.kind) for constant in alike]
        wanted = [term_of_constant(near) for near, is_exact in nearest if is_exact]
        found = path.test("is_in", value.term, *wanted) if wanted else FALSE
        return found | value.is_none if None in constants else found
    found = FALSE
    for item in items:
        found |= compare(path, "==", value, item)
    return found


def _family(value: Value) -> str | None:
    """Values of two families are never equal, and have no order. None if that is not known."""
    if isinstance(value, Constant):
        return _family_of_constant(value.value) if is_plain(value.value) else None
    if isinstance(value, Computed) and value.kind.is_utc:
        return "instant"
    return _FAMILIES.get(type_of(value))


def _family_of_constant(plain: object) -> str:
    return "instant" if isinstance(plain, datetime) and plain.tzinfo else _FAMILIES[type(plain)]


def _of_values(path: Path, symbol: str, left: Value, right: Value) -> Condition:
    """Compares two values of one family. It is false where either is None."""
    types = {type_of(left), type_of(right)}
    if types == {bool} and symbol == "==":
        return ~is_none(left) & ~is_none(right) & ~(truth(path, left) ^ truth(path, right))
    one = number(left) if type_of(left) in NUMBERS else computed(left)
    if isinstance(right, Constant):
        return _with_constant(path, symbol, one, right.value)
    if types == {float, Decimal}:
        raise NotCompiled("it compares a float with a Decimal")
    other = number(right) if type_of(right) in NUMBERS else computed(right)
    return path.test(symbol, _operand(symbol, one), other.term)


def _with_constant(path: Path, symbol: str, value: Computed, constant: Any) -> Condition:
    if value.kind == INT and isinstance(constant, float) and not abs(constant) < 2**63:
        return path.test(symbol, value.term, constant)
    near, is_exact = _at_most(constant, value.kind)
    if not is_exact and symbol == "==":
        return FALSE
    if not is_exact:
        symbol = ">" if symbol in (">", ">=") else "<="
    return path.test(symbol, _operand(symbol, value), term_of_constant(near))


def _operand(symbol: str, value: Computed) -> Term:
    # Uncast text that spells numbers or dates fails where it is ordered.
    return cast(value.term, "Utf8") if value.kind == TEXT and symbol != "==" else value.term


def _at_most(constant: Any, kind: Kind) -> tuple[Any, bool]:
    """The greatest value of this kind that is not above the constant, and whether it is equal.

    Python compares numbers of different types exactly, where a kernel would round one of them.
    """
    if type(constant) is kind.python and kind.python in (int, float, str):
        return constant, True
    try:
        if kind.python not in NUMBERS:
            return (constant.astimezone(timezone.utc) if kind.is_utc else constant), True
        if kind == FLOAT and not isinstance(constant, Decimal):
            near = float(constant)
            return (math.nextafter(near, -math.inf) if near > constant else near), near == constant
        is_trapped = isinstance(constant, float) and getcontext().traps[FloatOperation]
        if kind == INT or (kind.python is Decimal and not is_trapped):
            scaled = Fraction(constant) * 10**kind.scale
            whole = math.floor(scaled)
            return (whole if kind == INT else Decimal(f"{whole}E-{kind.scale}")), whole == scaled
    except (OverflowError, ValueError):
        pass
    raise NotCompiled(f"no expression compares {kind.python.__name__} values with {constant!r}")
