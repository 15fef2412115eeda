"""Sources: where a stream starts, with the operators that follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, Literal, overload

from tamis._types import SchemaLike
from tamis.expr import Expr
from tamis.stream import _batch_inputs, _element_inputs, _steps, report
from tamis.stream._blueprint import Blueprint
from tamis.stream._operators import Extensible, Kernels, blueprint_of
from tamis.stream._types import Backend, Batch, E, M, MetricsLevel, Out, StreamOptions, U
from tamis.stream._wiring import Node
from tamis.stream.flow import AnyFlow, flow_blueprint
from tamis.stream.runnable import Keep, KeepMode, RunnableGraph
from tamis.stream.runtime import NotUsed, Runtime, StreamCompletion, run_for_report
from tamis.stream.sink import AnySink, BatchSink, Sink, checked_sink

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self, Unpack

    from tamis.stream.graph import GraphBlueprint
    from tamis.stream.shapes import FlowShape


def source_of(blueprint: Blueprint) -> Any:
    return (BatchSource if blueprint.output_type.form == "batches" else Source)(blueprint)


class AnySource(Extensible, Generic[Out]):
    """The base of `Source` and `BatchSource`."""

    __slots__ = ()

    def _then(self, step: Blueprint) -> Any:
        return source_of(self._blueprint.then(step))

    def _with_step(self, step: Callable[..., Node], /, *arguments: Any, **options: Any) -> Self:
        return type(self)(self._blueprint.then(blueprint_of(step, *arguments, **options)))

    @staticmethod
    def from_arrow(data: Any, *, schema: SchemaLike | None = None) -> BatchSource:
        """The rows of a pipeline, a frame, any Arrow object, or an iterable of batches.

        `schema` fixes which columns come out, and their types. An empty iterable needs it.
        """
        return BatchSource(Blueprint.of(_batch_inputs.of_arrow(data, schema)))

    def take(self, n: int) -> Self:
        """Ends the stream after `n` elements or rows, and stops what feeds it."""
        return self._with_step(_steps.take, n)

    def drop(self, n: int) -> Self:
        """Leaves out the first `n` elements or rows."""
        return self._with_step(_steps.drop, n)

    @overload
    def to_mat(
        self, sink: AnySink[Out, M], keep: Literal["right"] = "right"
    ) -> RunnableGraph[StreamCompletion[M]]: ...
    @overload
    def to_mat(
        self, sink: AnySink[Out, M], keep: Literal["left", "none"]
    ) -> RunnableGraph[NotUsed]: ...
    @overload
    def to_mat(
        self, sink: AnySink[Out, M], keep: Literal["both"]
    ) -> RunnableGraph[tuple[NotUsed, StreamCompletion[M]]]: ...
    def to_mat(self, sink: AnySink[Out, M], keep: KeepMode = Keep.RIGHT) -> RunnableGraph[Any]:
        """Joins the source to a sink. `keep` says what `run` will return."""
        return self._runnable(sink, keep)

    @overload
    def run_with(
        self,
        sink: AnySink[Out, M],
        runtime: Runtime | None = None,
        keep: Literal["right"] = "right",
        **options: Unpack[StreamOptions],
    ) -> StreamCompletion[M]: ...
    @overload
    def run_with(
        self,
        sink: AnySink[Out, M],
        runtime: Runtime | None,
        keep: Literal["left", "none"],
        **options: Unpack[StreamOptions],
    ) -> NotUsed: ...
    @overload
    def run_with(
        self,
        sink: AnySink[Out, M],
        runtime: Runtime | None,
        keep: Literal["both"],
        **options: Unpack[StreamOptions],
    ) -> tuple[NotUsed, StreamCompletion[M]]: ...
    def run_with(
        self,
        sink: AnySink[Out, M],
        runtime: Runtime | None = None,
        keep: KeepMode = Keep.RIGHT,
        **options: Unpack[StreamOptions],
    ) -> Any:
        """`to_mat(sink, keep).run(runtime, **options)`."""
        return self._runnable(sink, keep).run(runtime, **options)

    def _runnable(self, sink: AnySink[Out, Any], keep: KeepMode) -> RunnableGraph[Any]:
        return RunnableGraph(self._blueprint.then(checked_sink(sink)._blueprint), sink._pick, keep)

    def execution_report(self, metrics_level: MetricsLevel = "off") -> report.ExecutionReport:
        """How each node runs. Any level but "off" runs the stream, unfused, and writes nothing."""
        wiring = self._blueprint.wiring()
        if metrics_level == "off":
            return report.without_metrics(wiring)
        closed = self.to_mat(Sink.ignore())._wiring
        return run_for_report(wiring, closed, metrics_level, lambda results: None)


class Source(Kernels, AnySource[Out]):
    """An immutable, reusable stream of ints, floats, bools, text or tuples of them."""

    __slots__ = ()

    @staticmethod
    def from_iter(values: Iterable[E]) -> Source[E]:
        """The elements of an iterable, read as they are needed.

        What anything but a sequence or an array gives is kept, on disk if need be, for later runs.
        """
        return Source(Blueprint.of(_element_inputs.of_iterable(values)))

    @staticmethod
    def range(start: int, stop: int | None = None, step: int = 1) -> Source[int]:
        """The integers of Python's `range`."""
        return Source(Blueprint.of(_element_inputs.of_range(start, stop, step)))

    @staticmethod
    def single(value: E) -> Source[E]:
        return Source(Blueprint.of(_element_inputs.of_one(value)))

    def map(self, function: Callable[[Out], E], *, batch_size: int | None = None) -> Source[E]:
        """Replaces each element with what `function` returns. Python is entered once a batch."""
        step = blueprint_of(_steps.map, function, batch_size=batch_size)
        return Source(self._blueprint.then(step))

    def flat_map(
        self, function: Callable[[Out], Iterable[E]], *, batch_size: int | None = None
    ) -> Source[E]:
        """Replaces each element with those of the iterable that `function` returns."""
        step = blueprint_of(_steps.flat_map, function, batch_size=batch_size)
        return Source(self._blueprint.then(step))

    def filter(
        self, function: Callable[[Out], bool] | Expr, *, batch_size: int | None = None
    ) -> Self:
        """Keeps the elements for which `function`, or an expression of `col("value")`, is True."""
        return self._with_step(_steps.filter, function, batch_size=batch_size)

    def to_column(self, name: str = "value") -> BatchSource:
        """The elements as batches of one column."""
        return BatchSource(self._blueprint.then(blueprint_of(_steps.to_column, name)))

    def via(self, flow: AnyFlow[Out, U]) -> Source[U]:
        result: Source[U] = self._then(flow_blueprint(flow))
        return result

    def via_graph(self, graph: GraphBlueprint[FlowShape[Out, U]]) -> Source[U]:
        result: Source[U] = self._then(flow_blueprint(graph))
        return result


class BatchSource(AnySource[Batch]):
    """An immutable, reusable stream of Arrow batches. Expressions follow the rules of pipelines."""

    __slots__ = ()

    def select(self, columns: str | Iterable[str], *, backend: Backend = "arrow_rust") -> Self:
        """Keeps these columns, in this order."""
        return self._with_step(_steps.select, columns, backend=backend)

    def with_column(
        self, name: str, expr: Any, *, replace: bool = False, backend: Backend = "arrow_rust"
    ) -> Self:
        """Adds a computed column. To overwrite one, pass `replace=True`."""
        return self._with_step(_steps.with_column, name, expr, replace=replace, backend=backend)

    def filter(self, expr: Expr, *, backend: Backend = "arrow_rust") -> Self:
        """Keeps the rows for which the expression is true."""
        return self._with_step(_steps.filter_rows, expr, backend=backend)

    def map_batches(
        self, udf: Callable[[pa.RecordBatch], Any], *, output_schema: SchemaLike
    ) -> Self:
        """Calls `udf` on each `pyarrow.RecordBatch`. A result of another schema fails the run."""
        return self._with_step(_steps.map_batches, udf, output_schema=output_schema)

    def elements(self, name: str, of: type[E]) -> Source[E]:
        """The values of one column, cast to int, float, bool or str, as a stream of elements."""
        return Source(self._blueprint.then(blueprint_of(_steps.elements, name, of)))

    @overload
    def via(self, flow: AnyFlow[Batch, Batch]) -> BatchSource: ...  # type: ignore[overload-overlap]
    @overload
    def via(self, flow: AnyFlow[Batch, U]) -> Source[U]: ...
    def via(self, flow: AnyFlow[Batch, Any]) -> Any:
        return self._then(flow_blueprint(flow))

    @overload
    def via_graph(self, graph: GraphBlueprint[FlowShape[Batch, Batch]]) -> BatchSource: ...  # type: ignore[overload-overlap]
    @overload
    def via_graph(self, graph: GraphBlueprint[FlowShape[Batch, U]]) -> Source[U]: ...
    def via_graph(self, graph: GraphBlueprint[Any]) -> Any:
        return self._then(flow_blueprint(graph))

    def schema(self) -> pa.Schema:
        """The exact schema of the batches, which may take a pass over the input."""
        return self._blueprint.schema()

    def run_collect(
        self, runtime: Runtime | None = None, **options: Unpack[StreamOptions]
    ) -> pa.Table:
        """Runs the stream, and gives its rows."""
        return self.run_with(BatchSink.collect(), runtime, **options).wait()

    def count_rows(self, runtime: Runtime | None = None, **options: Unpack[StreamOptions]) -> int:
        return self.run_with(BatchSink.count_rows(), runtime, **options).wait()

    def count_batches(
        self, runtime: Runtime | None = None, **options: Unpack[StreamOptions]
    ) -> int:
        return self.run_with(BatchSink.count_batches(), runtime, **options).wait()
