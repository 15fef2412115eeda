"""Junctions: where a stream splits, and where streams meet.

A type checker takes their elements for ints, unless a type is given: `Broadcast[str](2)`.
"""

from __future__ import annotations

from typing import Any, Final, Generic, Literal

from tamis.expr import Expr
from tamis.stream._arguments import check_choice, checked_count
from tamis.stream._types import Given, Other
from tamis.stream._wiring import Node


class Junction:
    """The base of the junctions. One is immutable, and each `builder.add` makes a copy."""

    _node: Node

    def __repr__(self) -> str:
        return self._node.shown


class FanOut(Junction, Generic[Given]):
    def _define(self, kind: str, outputs: int, more: str = "", **details: Any) -> None:
        outputs = checked_count("outputs", outputs, least=1)
        shown = f"{kind.title()}({outputs}{more})"
        self._node = Node(kind, outputs, shown=shown, outlets=outputs, **details)


class FanIn(Junction, Generic[Given]):
    def _define(self, kind: str, inputs: int, more: str = "", **options: Any) -> None:
        inputs = checked_count("inputs", inputs, least=1)
        self._node = Node(kind, inputs, options, f"{kind.title()}({inputs}{more})", inlets=inputs)


class Broadcast(FanOut[Given]):
    """Gives everything to every outlet, at the pace of the slowest."""

    def __init__(self, outputs: int) -> None:
        self._define("broadcast", outputs)


class Balance(FanOut[Given]):
    """Deals elements or rows in turn to the outlets that are still open."""

    def __init__(self, outputs: int) -> None:
        self._define("balance", outputs)


class PartitionStrategy:
    MODULO: Final = "modulo"


class Partition(FanOut[Given]):
    """Sends an int to the outlet `value % outputs`, or anything to where an expression says.

    The expression gives an outlet's number, or a bool for 0 and 1. Any other value fails the run.
    """

    def __init__(
        self, outputs: int, strategy: Literal["modulo"] | Expr = PartitionStrategy.MODULO
    ) -> None:
        if isinstance(strategy, Expr):
            self._define("partition", outputs, f", {strategy!r}", options={"by": strategy._node})
        else:
            check_choice(
                "strategy, unless it is an expression,", strategy, [PartitionStrategy.MODULO]
            )
            self._define("partition", outputs, takes="elements")


class Merge(FanIn[Given]):
    """Takes one element or row from each unfinished input in turn.

    An input that has nothing ready is skipped only once another is a million elements ahead.
    """

    def __init__(self, inputs: int) -> None:
        self._define("merge", inputs)


class Concat(FanIn[Given]):
    """All of the first input, then all of the second, and so on."""

    def __init__(self, inputs: int) -> None:
        self._define("concat", inputs)


class Interleave(FanIn[Given]):
    """Takes `segment_size` from each input in turn. With `eager_close`, ends when one does."""

    def __init__(self, inputs: int, segment_size: int = 1, eager_close: bool = False) -> None:
        size, eager = checked_count("segment_size", segment_size, least=1), bool(eager_close)
        more = f", segment_size={size}" * (size != 1) + ", eager_close=True" * eager
        self._define("interleave", inputs, more, segment_size=size, eager_close=eager)


class Zip(Junction, Generic[Given, Other]):
    """Pairs the elements of two inputs as tuples, and ends with the shorter."""

    def __init__(self) -> None:
        self._node = Node("zip", 2, shown="Zip()", inlets=2, takes="elements")
