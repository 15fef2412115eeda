"""Flows: reusable middles of streams."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, overload

from tamis import _arrow
from tamis._types import SchemaLike
from tamis.stream import _steps, report
from tamis.stream._blueprint import Blueprint, BlueprintOwner
from tamis.stream._operators import Extensible, Kernels, operator
from tamis.stream._types import Batch, Given, In, M, Out, U
from tamis.stream._wiring import Node
from tamis.stream.sink import AnySink, Sink, checked_sink

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.stream import _signatures as typed
    from tamis.stream.graph import GraphBlueprint
    from tamis.stream.shapes import FlowShape


def flow_blueprint(flow: object) -> Blueprint:
    """The blueprint of a flow, or of a graph that can stand for one."""
    blueprint = flow._as_flow() if isinstance(flow, BlueprintOwner) else None
    if blueprint is None:
        raise TypeError(f"expected a flow or a graph, not a {type(flow).__name__}")
    return blueprint


class AnyFlow(Extensible, Generic[In, Out]):
    """The base of `Flow` and `BatchFlow`."""

    __slots__ = ()

    @classmethod
    def _start(cls, step: Blueprint) -> Any:
        classes = {"elements": Flow, "batches": BatchFlow, None: cls}
        return classes[step.output_type.form](step)

    def _as_flow(self) -> Blueprint:
        return self._blueprint

    def _then(self, step: Blueprint) -> Any:
        return self._start(self._blueprint.then(step))

    def to(self, sink: AnySink[Out, M]) -> Sink[In, M]:
        """A sink that passes what it is given through this flow."""
        return Sink(self._blueprint.then(checked_sink(sink)._blueprint), sink._pick)

    def execution_report(self) -> report.ExecutionReport:
        """How each node runs."""
        return report.without_metrics(self._blueprint.wiring())


class Flow(Kernels, AnyFlow[In, Out]):
    """An immutable, reusable chain of operators from `In` to `Out`.

    An operator starts a flow when it is called on the class, and extends one otherwise:
    `Flow.map_add(1).map_multiply(10)` does both.
    """

    __slots__ = ()

    map: ClassVar[typed.Map] = operator(_steps.map)
    filter: ClassVar[typed.Filter] = operator(_steps.filter)
    flat_map: ClassVar[typed.FlatMap] = operator(_steps.flat_map)
    take: ClassVar[typed.Slice] = operator(_steps.take)
    drop: ClassVar[typed.Slice] = operator(_steps.drop)

    if TYPE_CHECKING:

        @staticmethod
        def identity() -> Flow[Given, Given]: ...

        @staticmethod
        def map_batches(
            udf: Callable[[pa.RecordBatch], Any], *, output_schema: SchemaLike
        ) -> BatchFlow: ...

    else:
        # As static methods, they would drop the flow that they are called on.
        identity = operator(_steps.identity)
        map_batches = operator(_steps.map_batches)

    def via(self, next: AnyFlow[Out, U]) -> Flow[In, U]:
        """This flow, and then another."""
        return Flow(self._blueprint.then(flow_blueprint(next)))

    def via_graph(self, graph: GraphBlueprint[FlowShape[Out, U]]) -> Flow[In, U]:
        return Flow(self._blueprint.then(flow_blueprint(graph)))


def _with_input_schema(step: Callable[..., Node]) -> Any:
    """An operator whose first argument may be the schema that its input must have."""

    @functools.wraps(step)
    def declared(*arguments: Any, input_schema: Any = None, **options: Any) -> Node:
        if arguments and hasattr(arguments[0], "__arrow_c_schema__"):
            input_schema, arguments = arguments[0], arguments[1:]
        if input_schema is not None:
            input_schema = _arrow.schema(input_schema)
        return step(*arguments, **options)._replace(input_schema=input_schema)

    return operator(declared)


class BatchFlow(AnyFlow[Batch, Batch]):
    """An immutable, reusable chain of operators on batches, started and extended as a `Flow` is.

    It is checked when it is joined to a source or, with a `pyarrow.Schema` as an operator's first
    argument, at once.
    """

    __slots__ = ()

    select: ClassVar[typed.Select] = _with_input_schema(_steps.select)
    with_column: ClassVar[typed.WithColumn] = _with_input_schema(_steps.with_column)
    filter: ClassVar[typed.FilterRows] = _with_input_schema(_steps.filter_rows)
    map_batches: ClassVar[typed.MapBatches] = operator(_steps.map_batches)
    take: ClassVar[typed.WithCount[BatchFlow]] = operator(_steps.take)
    drop: ClassVar[typed.WithCount[BatchFlow]] = operator(_steps.drop)
    elements: ClassVar[typed.Elements] = operator(_steps.elements)

    then_select: ClassVar[typed.Select] = select
    then_with_column: ClassVar[typed.WithColumn] = with_column
    then_filter: ClassVar[typed.FilterRows] = filter
    then_map_batches: ClassVar[typed.MapBatches] = map_batches

    @overload
    def via(self, next: AnyFlow[Batch, Batch]) -> BatchFlow: ...  # type: ignore[overload-overlap]
    @overload
    def via(self, next: AnyFlow[Batch, U]) -> Flow[Batch, U]: ...
    def via(self, next: AnyFlow[Batch, Any]) -> Any:
        """This flow, and then another."""
        return self._then(flow_blueprint(next))

    @overload
    def via_graph(self, graph: GraphBlueprint[FlowShape[Batch, Batch]]) -> BatchFlow: ...  # type: ignore[overload-overlap]
    @overload
    def via_graph(self, graph: GraphBlueprint[FlowShape[Batch, U]]) -> Flow[Batch, U]: ...
    def via_graph(self, graph: GraphBlueprint[Any]) -> Any:
        return self._then(flow_blueprint(graph))

    def schema(self) -> pa.Schema:
        """The schema of what leaves the flow, where what was declared settles it."""
        return self._blueprint.schema()
