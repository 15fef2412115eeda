"""Follows every branch of a function, to find what it returns for which rows."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from tamis._lambdas.bytecode import Branch, Step, steps_of
from tamis._lambdas.choices import truth
from tamis._lambdas.conditions import FALSE, TRUE
from tamis._lambdas.frame import Frame
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled, Raises, too_long
from tamis._lambdas.values import Constant, Value, is_none

#: Frames only stay apart while their values differ in type.
_MOST_FRAMES = 32


class Outcome(NamedTuple):
    """What the function returns for the rows of one path."""

    path: Path
    value: Value


def outcomes(function: object, path: Path, argument: Value) -> list[Outcome]:
    """In the order of the code. Each row has one, unless it is deferred."""
    if not isinstance(function, FunctionType):
        raise NotCompiled("it is not a lambda or a def")
    return _Execution(Frame(function, path, parameters(function, argument), [])).run()


def with_defaults(
    function: FunctionType, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> FunctionType:
    """A copy that has these arguments, which follow the first, as its defaults."""
    try:
        bound = inspect.signature(function, follow_wrapped=False).bind(None, *args, **kwargs)
    except TypeError:
        raise NotCompiled("it does not take these arguments") from None
    bound.apply_defaults()
    code, scope = function.__code__, function.__globals__
    copy = FunctionType(code, scope, function.__name__, bound.args[1:], function.__closure__)
    copy.__kwdefaults__ = bound.kwargs
    return copy


def parameters(function: FunctionType, argument: Value) -> dict[str, Value]:
    """Its variables as a call with one argument starts."""
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    given = dict(zip(reversed(names[: code.co_argcount]), reversed(defaults), strict=False))
    given |= function.__kwdefaults__ or {}
    is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    if is_variadic or not code.co_argcount or not given.keys() >= set(names[1:]):
        raise NotCompiled("it does not take exactly one argument")
    return {names[0]: argument, **{name: Constant(given[name]) for name in names[1:]}}


class _Execution:
    """Jumps only go forward, so one pass sees all the frames that reach an instruction together."""

    def __init__(self, first: Frame) -> None:
        self._first = first
        self._jumped: defaultdict[int, list[Frame]] = defaultdict(list)
        self._outcomes: list[Outcome] = []
        self._errors: list[Raises] = []

    def run(self) -> list[Outcome]:
        frames = [self._first]
        for offset, steps in steps_of(self._first.function.__code__):
            if offset in self._jumped:
                frames = _joined(self._jumped.pop(offset) + frames)
            for step in steps:
                frames = [after for frame in frames if (after := self._advance(frame, step))]
        if not self._outcomes:
            raise NotCompiled(f"it would raise for every row: {self._errors[0]}")
        if self._first.path.findings.deferred is TRUE:
            raise NotCompiled("no expression is sure to agree with it on any row")
        return self._outcomes

    def _advance(self, frame: Frame, step: Step) -> Frame | None:
        """The frame for the next step, if any rows go on to it."""
        try:
            match step.action:
                case "return":
                    self._outcomes.append(Outcome(frame.path, frame.stack.pop()))
                case "jump":
                    self._jumped[step.argument].append(frame)
                case "branch":
                    return self._branch(frame, step.argument)
                case action:
                    getattr(frame, action)(step.argument)
                    return frame
        except Raises as error:
            frame.path.defer(TRUE)
            self._errors.append(error)
        return None

    def _branch(self, frame: Frame, branch: Branch) -> Frame | None:
        value = frame.stack.pop()
        holds = is_none(value) if branch.test == "is_none" else truth(frame.path, value)
        jumps = holds if branch.jumps_if else ~holds
        jumping, staying = frame.where(jumps), frame.where(~jumps)
        if branch.keeps:
            jumping.stack.append(value)
        if jumping.path.rows is not FALSE:
            self._jumped[branch.target].append(jumping)
        return None if staying.path.rows is FALSE else staying


def _joined(frames: list[Frame]) -> list[Frame]:
    """As few frames as can stand for these. Joining from the last keeps an `elif` chain a chain."""
    kept: list[Frame] = []
    for frame in reversed(frames):
        for at, later in enumerate(kept):
            if both := frame.joined(later):
                kept[at] = both
                break
        else:
            kept.append(frame)
        if len(kept) > _MOST_FRAMES:
            raise too_long()
    return kept[::-1]
