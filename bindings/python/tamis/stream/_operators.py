"""Operators that start a flow when called on its class, and extend one when called on it."""

from __future__ import annotations

import functools
import operator as python
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from tamis.stream import _steps
from tamis.stream._blueprint import Blueprint, BlueprintOwner
from tamis.stream._wiring import Node
from tamis.stream.errors import building

if TYPE_CHECKING:
    from tamis.stream._signatures import Arithmetic, Comparison


def blueprint_of(step: Callable[..., Node], /, *arguments: Any, **options: Any) -> Blueprint:
    with building():
        return Blueprint.of(step(*arguments, **options))


class Extensible(BlueprintOwner):
    """A source or a flow."""

    __slots__ = ()

    @classmethod
    def _start(cls, step: Blueprint) -> Any:
        raise TypeError(f"call this on a {cls.__name__}, or on the class Flow to start a flow")

    def _then(self, step: Blueprint) -> Any:
        raise NotImplementedError


class _Operator:
    def __init__(self, step: Callable[..., Node]) -> None:
        self._step = step

    def __get__(self, stream: Extensible | None, owner: type[Extensible]) -> Callable[..., Any]:
        @functools.wraps(self._step)
        def apply(*arguments: Any, **options: Any) -> Any:
            step = blueprint_of(self._step, *arguments, **options)
            return owner._start(step) if stream is None else stream._then(step)

        return apply


def operator(step: Callable[..., Node]) -> Any:
    """The attribute's annotation gives its type."""
    return _Operator(step)


def _arithmetic(name: str, operation: Callable[[Any, Any], Any]) -> Any:
    return operator(_steps.arithmetic(name, operation))


def _comparison(name: str, operation: Callable[[Any, Any], Any]) -> Any:
    return operator(_steps.comparison(name, operation))


class Kernels(Extensible):
    """The native operators on elements. Neighbours are fused into one pass over each batch."""

    __slots__ = ()

    map_add: ClassVar[Arithmetic] = _arithmetic("map_add", python.add)
    map_subtract: ClassVar[Arithmetic] = _arithmetic("map_subtract", python.sub)
    map_multiply: ClassVar[Arithmetic] = _arithmetic("map_multiply", python.mul)
    filter_equal: ClassVar[Comparison] = _comparison("filter_equal", python.eq)
    filter_not_equal: ClassVar[Comparison] = _comparison("filter_not_equal", python.ne)
    filter_less_than: ClassVar[Comparison] = _comparison("filter_less_than", python.lt)
    filter_less_or_equal: ClassVar[Comparison] = _comparison("filter_less_or_equal", python.le)
    filter_greater_than: ClassVar[Comparison] = _comparison("filter_greater_than", python.gt)
    filter_greater_or_equal: ClassVar[Comparison] = _comparison(
        "filter_greater_or_equal", python.ge
    )
