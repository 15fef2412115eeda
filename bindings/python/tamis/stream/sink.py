"""Sinks: where a stream ends, and what it results in."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic

from tamis import sinks
from tamis.stream._arguments import checked_number
from tamis.stream._blueprint import Blueprint, BlueprintOwner
from tamis.stream._types import Batch, Collected, In, Number, Result
from tamis.stream._wiring import Form, Node
from tamis.stream.errors import BuildError
from tamis.stream.runtime import NotUsed

if TYPE_CHECKING:
    import pyarrow as pa

#: Picks a sink's result from the tuple of all the stream's results. Its own come last.
Pick = Callable[[tuple[Any, ...]], Any]
_LAST: Pick = operator.itemgetter(-1)


def _sink_blueprint(
    kind: str, shown: str, takes: Form | None = None, subject: Any = None
) -> Blueprint:
    return Blueprint.of(Node(kind, subject, shown=shown, outlets=0, takes=takes))


def _fold_blueprint(kind: str, name: str, initial: float) -> Blueprint:
    initial = checked_number(name, initial)
    return _sink_blueprint(kind, f"{name}({initial!r})", "elements", initial)


class AnySink(BlueprintOwner, Generic[In, Result]):
    """The base of `Sink` and `BatchSink`."""

    __slots__ = ("_pick",)

    def __init__(self, blueprint: Blueprint, pick: Pick = _LAST) -> None:
        super().__init__(blueprint)
        self._pick = pick


class Sink(AnySink[In, Result]):
    """An immutable, reusable end of a stream, which takes `In` and gives a `Result`."""

    __slots__ = ()

    @staticmethod
    def collect() -> Sink[Collected, list[Collected]]:
        """The elements, as a list."""
        return Sink(_sink_blueprint("collect", "collect()", "elements"))

    @staticmethod
    def fold(initial: Number = 0, op: None = None) -> Sink[Number, Number]:  # type: ignore[assignment]
        """The same as `fold_sum`."""
        if op is not None:
            raise BuildError(
                "fold takes no op=", hint="use fold_sum or fold_product, or collect and reduce"
            )
        return Sink(_fold_blueprint("sum", "fold", initial))

    @staticmethod
    def fold_sum(initial: Number = 0) -> Sink[Number, Number]:  # type: ignore[assignment]
        """The sum. An integer that overflows fails the run."""
        return Sink(_fold_blueprint("sum", "fold_sum", initial))

    @staticmethod
    def fold_product(initial: Number = 1) -> Sink[Number, Number]:  # type: ignore[assignment]
        """The product. An integer that overflows fails the run."""
        return Sink(_fold_blueprint("product", "fold_product", initial))

    @staticmethod
    def for_each_count() -> Sink[object, int]:
        """The number of elements or rows."""
        return Sink(_sink_blueprint("count", "for_each_count()"))

    @staticmethod
    def ignore() -> Sink[object, NotUsed]:
        """Runs the stream to its end and keeps nothing."""
        return Sink(_sink_blueprint("ignore", "ignore()"))

    @staticmethod
    def write(sink: sinks.Sink) -> Sink[object, int]:
        """Writes to any sink of pipelines, and gives the number of rows.

        Elements are the column "value". Nothing is committed until every branch has ended.
        """
        if not isinstance(sink, sinks.Sink):
            raise TypeError(
                f'write takes a sink, such as CSVSink("out.csv"), not a {type(sink).__name__}'
            )
        has_repr = type(sink).__repr__ is not object.__repr__
        shown = repr(sink) if has_repr else type(sink).__name__
        return Sink(_sink_blueprint("write", f"write({shown})", subject=sink))

    @staticmethod
    def arrow_collect() -> BatchSink[pa.Table]:
        return BatchSink.collect()

    @staticmethod
    def arrow_count_rows() -> BatchSink[int]:
        return BatchSink.count_rows()

    @staticmethod
    def arrow_count_batches() -> BatchSink[int]:
        return BatchSink.count_batches()


class BatchSink(AnySink[Batch, Result]):
    """An immutable, reusable end of a stream of batches."""

    __slots__ = ()

    @staticmethod
    def collect() -> BatchSink[pa.Table]:
        """The rows, as a `pyarrow.Table`."""
        return BatchSink(_sink_blueprint("table", "arrow_collect()", "batches"))

    @staticmethod
    def count_rows() -> BatchSink[int]:
        return BatchSink(_sink_blueprint("count", "arrow_count_rows()", "batches"))

    @staticmethod
    def count_batches() -> BatchSink[int]:
        """The number of batches that arrive, which a stream is free to split or leave out."""
        return BatchSink(_sink_blueprint("count_batches", "arrow_count_batches()", "batches"))

    @staticmethod
    def ignore() -> BatchSink[NotUsed]:
        return BatchSink(_sink_blueprint("ignore", "ignore()", "batches"))


def checked_sink(sink: object) -> AnySink[Any, Any]:
    if isinstance(sink, sinks.Sink):
        raise TypeError(f"a {type(sink).__name__} ends a stream as Sink.write(sink)")
    if not isinstance(sink, AnySink):
        raise TypeError(f"expected a sink, such as Sink.collect(), not a {type(sink).__name__}")
    return sink
