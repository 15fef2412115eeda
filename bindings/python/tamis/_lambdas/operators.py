"""Sends an operator to the rules for the types of its operands."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tamis._lambdas import arithmetic, containers, dates, text
from tamis._lambdas.choices import truth
from tamis._lambdas.folding import are_constants, fold
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled, Raises
from tamis._lambdas.values import Truth, Value, described, is_none, kind_of, type_of

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def binary(path: Path, symbol: str, left: Value, right: Value) -> Value:
    types = {type_of(left), type_of(right)}
    if symbol == "[]":
        return containers.subscript(path, left, right)
    if symbol == "|" and types == {dict}:
        entries = containers.record(right).entries
        return containers.updated(path, containers.copy(path, left), entries)
    if symbol in _LOGIC and types == {bool}:
        path.defer(is_none(left) | is_none(right))
        return Truth(_LOGIC[symbol](truth(path, left), truth(path, right)))
    if symbol in _ARITHMETIC:
        if are_constants(left, right):
            return fold(_ARITHMETIC[symbol], [left, right])
        if type(None) in types and symbol != "%" and (kind_of(left) or kind_of(right)):
            raise Raises(f"it uses {symbol} on None")
        if types <= set(arithmetic.NUMBERS):
            return arithmetic.binary(path, symbol, left, right)
        if types <= set(dates.TYPES):
            return dates.binary(path, symbol, left, right)
        if types == {str} and symbol == "+":
            return text.joined(path, [left, right])
    raise NotCompiled(f"it uses {symbol} on {described(left)} and {described(right)}")


def negate(path: Path, value: Value) -> Value:
    if are_constants(value):
        return fold(operator.neg, [value])
    return arithmetic.unary(path, "negate", value)
