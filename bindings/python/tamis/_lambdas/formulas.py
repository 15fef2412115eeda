"""Follows a function that has no branches, and leaves the meaning of each operation to its caller.

The function itself is never called, so one that turns out to be no formula has had no effect.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any, Protocol

from tamis._lambdas.bytecode import steps_of
from tamis._lambdas.execution import parameters, with_defaults
from tamis._lambdas.frame import Frame
from tamis._lambdas.path import Findings, Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.values import Constant, Value

_STEPS = frozenset(
    (
        *("load_constant", "load_local", "store_local", "load_global", "load_enclosed"),
        *("load_attribute", "name_keywords", "call", "binary", "compare", "negate"),
    )
)


class Rules(Protocol):
    """What operations mean. Each raises `NotCompiled` for what it does not know."""

    def attribute(self, owner: Any, name: str) -> Any: ...
    def call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...
    def binary(self, symbol: str, left: Any, right: Any) -> Any: ...
    def negate(self, value: Any) -> Any: ...


def follow(
    rules: Rules, function: Any, argument: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """What `function(argument, *args, **kwargs)` gives under these rules."""
    if not isinstance(function, FunctionType):
        return rules.call(function, [argument, *args], kwargs)
    function = with_defaults(function, args, kwargs)
    variables = parameters(function, Constant(argument))
    frame = _Formula(function, Path(Findings()), variables, [])
    frame.rules = rules
    for _, steps in steps_of(function.__code__):
        for action, given in steps:
            if action == "return":
                return _held(frame.stack.pop())
            if action not in _STEPS:
                raise NotCompiled("it is more than a formula")
            getattr(frame, action)(given)
    raise NotCompiled("it does not return")


def _held(value: Value) -> Any:
    assert isinstance(value, Constant)
    return value.value


class _Formula(Frame):
    """Every value on its stack is a `Constant`, which holds whatever the rules have made."""

    rules: Rules

    def _objects(self, count: int) -> list[Any]:
        return list(map(_held, self._take(count)))

    def load_attribute(self, name: str) -> None:
        self.load_constant(self.rules.attribute(_held(self.stack.pop()), name))

    def call(self, count: int) -> None:
        keywords = dict(zip(self.keywords, self._objects(len(self.keywords)), strict=True))
        function, *arguments = self._objects(1 + count - len(keywords))
        self.keywords = ()
        self.load_constant(self.rules.call(function, arguments, keywords))

    def binary(self, symbol: str) -> None:
        self.load_constant(self.rules.binary(symbol, *self._objects(2)))

    compare = binary

    def negate(self, _: None) -> None:
        self.load_constant(self.rules.negate(_held(self.stack.pop())))
