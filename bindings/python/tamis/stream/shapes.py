"""Typed ports, and the shapes that they make at the edge of a junction or a graph."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tamis.stream._types import In, Out, T, U
from tamis.stream._wiring import Port
from tamis.stream.errors import BuildError

if TYPE_CHECKING:
    from typing_extensions import Self

_End = TypeVar("_End")


class AnyPort:
    """The base of `Inlet` and `Outlet`. Only `builder.add` makes them."""

    __slots__ = ("_name", "_owner", "_port")

    def __init__(self, owner: object, port: Port, name: str) -> None:
        self._owner, self._port, self._name = owner, port, name

    @property
    def name(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<{self._name}>"


class Inlet(AnyPort, Generic[In]):
    __slots__ = ()


class Outlet(AnyPort, Generic[Out]):
    __slots__ = ()


def _numbered(ports: Sequence[_End], index: int, what: str) -> _End:
    if not 0 <= operator.index(index) < len(ports):
        raise BuildError(f"there is no {what} {index}: they go from 0 to {len(ports) - 1}")
    return ports[index]


class Shape:
    """The open ports of something in a graph, or of the graph itself."""

    __slots__ = ("_inlets", "_outlets")

    def __init__(self, inlets: Iterable[Inlet[Any]], outlets: Iterable[Outlet[Any]]) -> None:
        self._inlets, self._outlets = tuple(inlets), tuple(outlets)

    @classmethod
    def _of(cls, inlets: Iterable[Inlet[Any]], outlets: Iterable[Outlet[Any]]) -> Self:
        shape = cls.__new__(cls)
        Shape.__init__(shape, inlets, outlets)
        return shape

    def inlets(self) -> list[Inlet[Any]]:
        return list(self._inlets)

    def outlets(self) -> list[Outlet[Any]]:
        return list(self._outlets)

    def inlet_count(self) -> int:
        return len(self._inlets)

    def outlet_count(self) -> int:
        return len(self._outlets)


class _OneInlet(Shape, Generic[In]):
    __slots__ = ()

    def inlet(self) -> Inlet[In]:
        return self._inlets[0]


class _OneOutlet(Shape, Generic[Out]):
    __slots__ = ()

    def outlet(self) -> Outlet[Out]:
        return self._outlets[0]


class ClosedShape(Shape):
    """No open port: the graph holds its sources and sinks."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__([], [])


class SourceShape(_OneOutlet[Out]):
    __slots__ = ()

    def __init__(self, outlet: Outlet[Out]) -> None:
        super().__init__([], [outlet])


class SinkShape(_OneInlet[In]):
    __slots__ = ()

    def __init__(self, inlet: Inlet[In]) -> None:
        super().__init__([inlet], [])


class FlowShape(_OneInlet[In], _OneOutlet[Out]):
    __slots__ = ()

    def __init__(self, inlet: Inlet[In], outlet: Outlet[Out]) -> None:
        super().__init__([inlet], [outlet])


class FanOutShape(_OneInlet[T]):
    __slots__ = ()

    def __init__(self, inlet: Inlet[T], outlets: Iterable[Outlet[T]]) -> None:
        super().__init__([inlet], outlets)

    def outlet(self, index: int) -> Outlet[T]:
        return _numbered(self._outlets, index, "outlet")

    def outlets(self) -> list[Outlet[T]]:
        return list(self._outlets)


class FanInShape(_OneOutlet[T]):
    __slots__ = ()

    def __init__(self, inlets: Iterable[Inlet[T]], outlet: Outlet[T]) -> None:
        super().__init__(inlets, [outlet])

    def inlet(self, index: int) -> Inlet[T]:
        return _numbered(self._inlets, index, "inlet")

    def inlets(self) -> list[Inlet[T]]:
        return list(self._inlets)


class ZipShape(_OneOutlet[tuple[T, U]]):
    __slots__ = ()

    def __init__(self, in0: Inlet[T], in1: Inlet[U], outlet: Outlet[tuple[T, U]]) -> None:
        super().__init__([in0, in1], [outlet])

    def in0(self) -> Inlet[T]:
        return self._inlets[0]

    def in1(self) -> Inlet[U]:
        return self._inlets[1]
