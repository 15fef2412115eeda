"""Nodes, and the edges between their ports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from tamis.stream.errors import BuildError

Form = Literal["elements", "batches"]


class Port(NamedTuple):
    """An inlet or an outlet."""

    #: The node's position in its graph.
    node: int
    #: Its position among that node's inlets, or among its outlets.
    number: int


class Edge(NamedTuple):
    outlet: Port
    inlet: Port


class Node(NamedTuple):
    """One source, operator, junction or sink. The native module reads the first three fields."""

    kind: str
    subject: Any
    options: Mapping[str, Any] = MappingProxyType({})
    #: Its label in `explain()` and in errors, as the user wrote it.
    shown: str = ""
    inlets: int = 1
    outlets: int = 1
    #: None if it takes either form.
    takes: Form | None = None
    #: None if it gives the form that it was given.
    gives: Form | None = None
    calls_python: bool = False
    backend: str | None = None
    #: The `pyarrow.Schema` that its input must have.
    input_schema: Any = None


class Wiring(NamedTuple):
    """A graph, with the ports that are still open."""

    nodes: Sequence[Node]
    edges: Sequence[Edge]
    inlets: Sequence[Port]
    outlets: Sequence[Port]

    @staticmethod
    def of(node: Node) -> Wiring:
        inlets = [Port(0, number) for number in range(node.inlets)]
        outlets = [Port(0, number) for number in range(node.outlets)]
        return Wiring([node], [], inlets, outlets)

    def sinks(self) -> list[int]:
        return [number for number, node in enumerate(self.nodes) if not node.outlets]

    def upstream(self) -> list[list[Port]]:
        """For each node, the outlets that are wired to it, in the order of its inlets."""
        upstream: list[list[Port]] = [[] for _ in self.nodes]
        for edge in sorted(self.edges, key=lambda edge: edge.inlet):
            upstream[edge.inlet.node].append(edge.outlet)
        return upstream

    def downstream_order(self) -> list[int]:
        before = {at: [port.node for port in ports] for at, ports in enumerate(self.upstream())}
        try:
            return list(TopologicalSorter(before).static_order())
        except CycleError as error:
            cycle = " -> ".join(self.nodes[at].shown for at in error.args[1])
            raise BuildError(f"a graph cannot have a cycle: {cycle}") from None

    def native_edges(self) -> list[tuple[int, int, int, int]]:
        return [(*outlet, *inlet) for outlet, inlet in self.edges]

    def closed(self, sources: Sequence[Node], sinks: Sequence[Node]) -> Wiring:
        """With a source at each open inlet and a sink at each open outlet, numbered last."""
        first_sink = len(self.nodes) + len(sources)
        edges = list(self.edges)
        for source, inlet in enumerate(self.inlets, len(self.nodes)):
            edges.append(Edge(Port(source, 0), inlet))
        for sink, outlet in enumerate(self.outlets, first_sink):
            edges.append(Edge(outlet, Port(sink, 0)))
        return Wiring([*self.nodes, *sources, *sinks], edges, [], [])


class WiringBuilder:
    """A graph while it is put together."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []

    def add(self, part: Wiring) -> tuple[list[Port], list[Port]]:
        """Copies `part` in, and gives its open inlets and outlets by their new numbers."""
        first = len(self.nodes)

        def moved(port: Port) -> Port:
            return Port(first + port.node, port.number)

        self.nodes += part.nodes
        self.edges += [Edge(moved(outlet), moved(inlet)) for outlet, inlet in part.edges]
        return list(map(moved, part.inlets)), list(map(moved, part.outlets))
