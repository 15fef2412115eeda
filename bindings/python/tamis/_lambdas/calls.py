"""The attributes, methods and functions that can be compiled. None of them has a side effect."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cache, partial
from types import ModuleType

from tamis._lambdas import arithmetic, containers, dates, text
from tamis._lambdas.choices import either, truth
from tamis._lambdas.comparisons import compare
from tamis._lambdas.conditions import Condition, always
from tamis._lambdas.folding import are_constants, fold
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled, Raises
from tamis._lambdas.values import (
    FLOAT,
    INT,
    TEXT,
    Computed,
    Constant,
    FrameRow,
    Method,
    Truth,
    Value,
    computed,
    described,
    is_none,
    type_of,
)

Rule = Callable[..., Value]


def _bool(path: Path, value: Value) -> Value:
    return Truth(truth(path, value))


def _int(path: Path, value: Value) -> Value:
    if isinstance(value, Computed) and value.kind == TEXT:
        return text.to_number(path, value, INT)
    return arithmetic.to_int(path, value)


def _float(path: Path, value: Value) -> Value:
    if isinstance(value, Computed) and value.kind == TEXT:
        return text.to_number(path, value, FLOAT)
    return arithmetic.to_float(path, value)


def _abs(path: Path, value: Value) -> Value:
    return arithmetic.unary(path, "abs", value)


def _extreme(symbol: str, path: Path, first: Value, second: Value) -> Value:
    """`min` or `max`, which keep the first unless the second beats it."""
    if result := either(path, compare(path, symbol, second, first), second, first):
        return result
    raise NotCompiled(f"it takes min or max of {described(first)} and {described(second)}")


def _is_missing(path: Path, value: Value) -> Condition:
    """None or NaN."""
    if type_of(value) is float:
        return is_none(value) | arithmetic.is_nan(path.where(~is_none(value)), value).holds
    if type_of(value) not in (type(None), bool, int, str, *dates.TYPES):
        raise NotCompiled(f"it asks whether {described(value)} is missing")
    return is_none(value)


def _is_instance(path: Path, value: Value, classes: Value) -> Value:
    path.require_own_scalars("asks for a class")
    asked = classes.value if isinstance(classes, Constant) else None
    if not any(asked is each for each in _SCALARS) or type_of(value) not in _SCALARS:
        raise NotCompiled("it asks for a class other than bool, int, float and str")
    return Truth(
        ~is_none(value) & always(type_of(value) is asked or (type_of(value), asked) == (bool, int))
    )


_SCALARS = (bool, int, float, str)
#: By the function itself and not by its name, which could have been given to another.
_FUNCTIONS: list[tuple[Callable[..., object], Rule]] = [
    (abs, _abs),
    (bool, _bool),
    (dict, containers.copy),
    (float, _float),
    (int, _int),
    (isinstance, _is_instance),
    (len, containers.length),
    (max, partial(_extreme, ">")),
    (min, partial(_extreme, "<")),
    (round, arithmetic.rounded),
    (str, text.to_text),
    (math.isnan, arithmetic.is_nan),
]
#: Compiled only where they make a constant.
_CONSTRUCTORS = (date, datetime, timedelta, Decimal)
_METHODS: dict[type, Mapping[str, Rule]] = {
    str: text.METHODS,
    date: dates.DATE_METHODS,
    datetime: dates.DATETIME_METHODS,
    dict: {"get": containers.get, "copy": containers.copy},
}


def attribute(path: Path, owner: Value, name: str) -> Value:
    if isinstance(owner, Constant):
        if type(owner.value) is ModuleType and name in vars(owner.value):
            return Constant(vars(owner.value)[name])
        if owner.value is timezone and name == "utc":
            return Constant(timezone.utc)
        if owner.value is None and not hasattr(None, name):
            raise Raises(f"None has no attribute {name!r}")
    if isinstance(owner, FrameRow):
        return containers.subscript(path, owner, Constant(name))
    path.defer(is_none(owner))
    if name in _METHODS.get(type_of(owner), ()):
        return Method(owner, name)
    if type_of(owner) in dates.TYPES and (part := dates.part(computed(owner), name)):
        return part
    raise NotCompiled(f"it uses .{name} of {described(owner)}")


def call(
    path: Path, function: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if isinstance(function, Method):
        return _call_method(path, function, arguments, keywords)
    if not isinstance(function, Constant):
        raise NotCompiled(f"it calls {described(function)}")
    called = function.value
    if any(called is each for each in _CONSTRUCTORS):
        return fold(called, arguments, **keywords)
    for known, rule in _FUNCTIONS:
        if called is known:
            if are_constants(*arguments) and not keywords:
                return fold(called, arguments)
            return _apply(called.__name__, rule, [path, *arguments], keywords)
    for test, answer in path.findings.null_tests:
        if called is test and len(arguments) == 1 and not keywords:
            is_missing = _is_missing(path, arguments[0])
            return Truth(is_missing if answer else ~is_missing)
    if getattr(called, "__objclass__", None) is str and arguments and type_of(arguments[0]) is str:
        method = attribute(path, arguments[0], called.__name__)
        return call(path, method, arguments[1:], keywords)
    is_named = inspect.isroutine(called) or inspect.isclass(called)
    raise NotCompiled(f"it calls {called.__name__ if is_named else described(function)}")


def _call_method(
    path: Path, method: Method, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    python = type_of(method.owner)
    if are_constants(method.owner, *arguments) and not keywords:
        return fold(getattr(python, method.name), [method.owner, *arguments])
    owner = method.owner if python is dict else computed(method.owner).term
    return _apply(method.name, _METHODS[python][method.name], [path, owner, *arguments], keywords)


_signature = cache(inspect.signature)


def _apply(name: str, rule: Rule, given: Sequence[object], keywords: Mapping[str, Value]) -> Value:
    if keywords:
        raise NotCompiled(f"it calls {name} with a keyword")
    try:
        _signature(rule).bind(*given)
    except TypeError:
        raise NotCompiled(f"it calls {name} with arguments that no expression takes") from None
    return rule(*given)
