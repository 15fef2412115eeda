"""Graphs: junctions, flows, sources and sinks, wired port by port."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from tamis.stream import _element_inputs, report
from tamis.stream._blueprint import Blueprint, BlueprintOwner
from tamis.stream._checks import check_targets
from tamis.stream._types import Batch, M, MetricsLevel, StreamOptions, T, U
from tamis.stream._wiring import Edge, Port, Wiring, WiringBuilder
from tamis.stream.errors import BuildError
from tamis.stream.flow import AnyFlow
from tamis.stream.junctions import FanIn, FanOut, Junction, Zip
from tamis.stream.runnable import RunnableGraph
from tamis.stream.runtime import Runtime, StreamCompletion, run_for_report
from tamis.stream.shapes import (
    AnyPort,
    ClosedShape,
    FanInShape,
    FanOutShape,
    FlowShape,
    Inlet,
    Outlet,
    Shape,
    SinkShape,
    SourceShape,
    ZipShape,
)
from tamis.stream.sink import AnySink, Sink
from tamis.stream.source import AnySource, BatchSource, Source, source_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

S = TypeVar("S", bound=Shape)
AnyShape = TypeVar("AnyShape", bound=Shape, covariant=True)

_SHAPES: dict[type, type[Shape]] = {
    FanOut: FanOutShape,
    FanIn: FanInShape,
    Zip: ZipShape,
    AnyFlow: FlowShape,
    AnySource: SourceShape,
    AnySink: SinkShape,
}


class GraphBlueprint(BlueprintOwner, Generic[AnyShape]):
    """An immutable graph with open inlets and outlets, for `via_graph` or for a larger graph."""

    __slots__ = ("_shape", "_wiring")

    def __init__(self, blueprint: Blueprint, shape: type[Shape]) -> None:
        super().__init__(blueprint)
        self._shape, self._wiring = shape, blueprint.wiring()

    def stage_count(self) -> int:
        return len(self._wiring.nodes)

    def edge_count(self) -> int:
        return len(self._wiring.edges)

    def _as_flow(self) -> Blueprint:
        self._check_ports(1, "a graph in a stream")
        return self._blueprint

    def _check_ports(self, inlets: int, user: str) -> None:
        found = len(self._wiring.inlets), len(self._wiring.outlets)
        if found != (inlets, 1):
            raise BuildError(
                f"{user} needs {inlets} open inlet{'s' * (inlets != 1)} and 1 open outlet,"
                f" but this graph has {found[0]} and {found[1]}"
            )

    def _with_inputs(self, inputs: Sequence[Iterable[Any]], sink: Sink[Any, Any]) -> Wiring:
        self._check_ports(len(inputs), f"a run on {len(inputs)} input{'s' * (len(inputs) != 1)}")
        sources = list(map(_element_inputs.of_iterable, inputs))
        closed = self._wiring.closed(sources, sink._blueprint.wiring().nodes)
        return Blueprint.of_graph(closed).wiring()

    def _run(
        self, inputs: Sequence[Iterable[Any]], sink: Sink[Any, M], options: StreamOptions
    ) -> M:
        completion: StreamCompletion[M]
        completion = Runtime()._start(self._with_inputs(inputs, sink), sink._pick, options)
        return completion.wait()

    def run_with_input(
        self: GraphBlueprint[FlowShape[T, U]], values: Iterable[T], **options: Unpack[StreamOptions]
    ) -> list[U]:
        """Runs the graph on these elements, and gives those that leave it."""
        return self._run([values], Sink.collect(), options)

    def run_count_with_input(
        self: GraphBlueprint[FlowShape[T, Any]],
        values: Iterable[T],
        **options: Unpack[StreamOptions],
    ) -> int:
        return self._run([values], Sink.for_each_count(), options)

    def run_fan_in(
        self: GraphBlueprint[FanInShape[T]],
        inputs: Iterable[Iterable[T]],
        **options: Unpack[StreamOptions],
    ) -> list[T]:
        """Runs the graph with one iterable at each inlet."""
        return self._run(list(inputs), Sink.collect(), options)

    run_concat = run_interleave = run_fan_in

    def run_zip(
        self: GraphBlueprint[ZipShape[T, U]],
        left: Iterable[T],
        right: Iterable[U],
        **options: Unpack[StreamOptions],
    ) -> list[tuple[T, U]]:
        return self._run([left, right], Sink.collect(), options)

    def execution_report(
        self: GraphBlueprint[FlowShape[T, Any]],
        values: Iterable[T],
        metrics_level: MetricsLevel = "off",
    ) -> report.ExecutionReport:
        """Runs the graph on these elements, writing nothing. `output` holds those that leave it."""
        sink: Sink[Any, Any] = Sink.collect()
        return run_for_report(
            self._wiring, self._with_inputs([values], sink), metrics_level, sink._pick
        )


class GraphBuilder:
    """What `GraphDsl.create` hands to its function. Every port must be used exactly once."""

    def __init__(self) -> None:
        self._graph = WiringBuilder()
        #: The ports that are yet to be connected, in the order that they were made.
        self._unused: dict[AnyPort, None] = {}
        self._is_finished = False

    @overload
    def add(self, stage: FanOut[T]) -> FanOutShape[T]: ...
    @overload
    def add(self, stage: FanIn[T]) -> FanInShape[T]: ...
    @overload
    def add(self, stage: Zip[T, U]) -> ZipShape[T, U]: ...
    @overload
    def add(self, stage: AnyFlow[T, U]) -> FlowShape[T, U]: ...
    @overload
    def add(self, stage: AnySource[T]) -> SourceShape[T]: ...
    @overload
    def add(self, stage: AnySink[T, Any]) -> SinkShape[T]: ...
    @overload
    def add(self, stage: GraphBlueprint[S]) -> S: ...
    def add(self, stage: object) -> Shape:
        """Puts a copy of a junction, flow, source, sink or graph in the graph; gives its ports."""
        self._check_unfinished()
        shape = _shape_of(stage)
        if isinstance(stage, Junction):
            wiring = Wiring.of(stage._node)
        else:
            assert isinstance(stage, BlueprintOwner)
            wiring = stage._blueprint.wiring()
        inlets, outlets = self._graph.add(wiring)
        return shape._of(
            [self._new_port(Inlet, port) for port in inlets],
            [self._new_port(Outlet, port) for port in outlets],
        )

    def connect(self, outlet: Outlet[T], inlet: Inlet[T]) -> None:
        self._check_unfinished()
        self._check_usable(outlet, Outlet)
        self._check_usable(inlet, Inlet)
        self._graph.edges.append(Edge(self._use(outlet, Outlet), self._use(inlet, Inlet)))

    def _check_unfinished(self) -> None:
        if self._is_finished:
            raise BuildError("a builder can only be used inside GraphDsl.create")

    def _new_port(self, kind: type[AnyPort], port: Port) -> Any:
        at, number = port
        name = f"{kind.__name__.lower()} {number} of {self._graph.nodes[at].shown}, node {at}"
        issued = kind(self, port, name)
        self._unused[issued] = None
        return issued

    def _check_usable(self, port: object, kind: type[AnyPort]) -> None:
        if not isinstance(port, AnyPort):
            raise TypeError(
                f"expected an {kind.__name__}, not a {type(port).__name__};"
                " builder.add gives a shape, and its inlet() and outlet() the ports"
            )
        if not isinstance(port, kind):
            raise BuildError(f"expected an {kind.__name__}, not {port.name}")
        if port._owner is not self:
            raise BuildError(f"{port.name}, belongs to another graph")
        if port not in self._unused:
            junction = "Broadcast" if kind is Outlet else "Merge"
            raise BuildError(f"{port.name}, is wired twice", hint=f"put a {junction} there")

    def _use(self, port: AnyPort, kind: type[AnyPort]) -> Port:
        self._check_usable(port, kind)
        del self._unused[port]
        return port._port

    def _finish(self, shape: object) -> Wiring:
        if not isinstance(shape, Shape):
            raise BuildError(
                "the function must return the graph's shape, such as FlowShape(inlet, outlet) or"
                f" ClosedShape(), not a {type(shape).__name__}"
            )
        inlets = [self._use(port, Inlet) for port in shape._inlets]
        outlets = [self._use(port, Outlet) for port in shape._outlets]
        if self._unused:
            raise BuildError(
                f"not wired: {'; '.join(port.name for port in self._unused)}",
                hint="connect each port, or name it in the shape; Sink.ignore() drains an outlet",
            )
        if not self._graph.nodes:
            raise BuildError("the graph is empty")
        return Wiring(self._graph.nodes, self._graph.edges, inlets, outlets)


def _shape_of(stage: object) -> type[Shape]:
    if isinstance(stage, GraphBlueprint):
        return stage._shape
    for kind, shape in _SHAPES.items():
        if isinstance(stage, kind):
            return shape
    raise TypeError(
        f"a graph holds junctions, flows, sources, sinks and graphs, not a {type(stage).__name__};"
        " Source.from_arrow takes a pipeline, and Sink.write its sink"
    )


class GraphDsl:
    @overload
    @staticmethod
    def create(  # type: ignore[overload-overlap]
        build: Callable[[GraphBuilder], ClosedShape],
    ) -> RunnableGraph[StreamCompletion[tuple[Any, ...]]]: ...
    @overload
    @staticmethod
    def create(  # type: ignore[overload-overlap]
        build: Callable[[GraphBuilder], SinkShape[T]],
    ) -> Sink[T, tuple[Any, ...]]: ...
    @overload
    @staticmethod
    def create(  # type: ignore[overload-overlap]
        build: Callable[[GraphBuilder], SourceShape[Batch]],
    ) -> BatchSource: ...
    @overload
    @staticmethod
    def create(  # type: ignore[overload-overlap]
        build: Callable[[GraphBuilder], SourceShape[T]],
    ) -> Source[T]: ...
    @overload
    @staticmethod
    def create(build: Callable[[GraphBuilder], S]) -> GraphBlueprint[S]: ...
    @staticmethod
    def create(build: Callable[[GraphBuilder], Shape]) -> Any:
        """Calls `build`, and checks the wiring and the types. Its shape says what the graph is.

        A `SourceShape` makes a source, a `SinkShape` a sink, a `ClosedShape` a `RunnableGraph`, and
        any other a `GraphBlueprint`. The result of a sink or a closed graph is a tuple, with that
        of each sink in it in the order added.
        """
        builder = GraphBuilder()
        try:
            shape = build(builder)
        finally:
            builder._is_finished = True
        wiring = builder._finish(shape)
        check_targets(wiring.nodes)
        blueprint, sinks = Blueprint.of_graph(wiring), len(wiring.sinks())
        if isinstance(shape, SourceShape):
            return source_of(blueprint)
        if isinstance(shape, SinkShape):
            return Sink(blueprint, lambda results: results[-sinks:])
        if isinstance(shape, ClosedShape):
            return RunnableGraph(blueprint, tuple)
        return GraphBlueprint(blueprint, type(shape))
