"""Nodes, and the edges between their ports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from tamis.stream.errors import BuildError

#: A node's number, and that of one of its inlets or outlets.
Port = tuple[int, int]
Form = Literal["elements", "batches"]


class Node(NamedTuple):
    """One source, operator, junction or sink. The first three parts are the native module's."""

    kind: str
    subject: Any
    options: Mapping[str, Any] = MappingProxyType({})
    #: As the user wrote it.
    shown: str = ""
    inlets: int = 1
    outlets: int = 1
    #: None for either.
    takes: Form | None = None
    #: None for what it was given.
    gives: Form | None = None
    calls_python: bool = False
    backend: str | None = None
    #: The `pyarrow.Schema` that its input must have.
    input_schema: Any = None


class Wiring(NamedTuple):
    """A graph, with the ports that are still open."""

    nodes: Sequence[Node]
    edges: Sequence[tuple[Port, Port]]
    inlets: Sequence[Port]
    outlets: Sequence[Port]

    @staticmethod
    def of(node: Node) -> Wiring:
        inlets = [(0, number) for number in range(node.inlets)]
        return Wiring([node], [], inlets, [(0, number) for number in range(node.outlets)])

    def sinks(self) -> list[int]:
        return [number for number, node in enumerate(self.nodes) if not node.outlets]

    def feeders(self) -> list[list[Port]]:
        """For each node, the outlets that are wired to it, in the order of its inlets."""
        feeders: list[list[Port]] = [[] for _ in self.nodes]
        for outlet, (node, _) in sorted(self.edges, key=lambda edge: edge[1]):
            feeders[node].append(outlet)
        return feeders

    def downstream_order(self) -> list[int]:
        before = {at: [node for node, _ in ports] for at, ports in enumerate(self.feeders())}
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
        edges = [
            *self.edges,
            *(((at, 0), inlet) for at, inlet in enumerate(self.inlets, len(self.nodes))),
            *((outlet, (at, 0)) for at, outlet in enumerate(self.outlets, first_sink)),
        ]
        return Wiring([*self.nodes, *sources, *sinks], edges, [], [])


class Assembly:
    """A graph while it is put together."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.edges: list[tuple[Port, Port]] = []

    def add(self, part: Wiring) -> tuple[list[Port], list[Port]]:
        """Copies `part` in, and gives its open inlets and outlets by their new numbers."""
        first = len(self.nodes)

        def moved(port: Port) -> Port:
            return first + port[0], port[1]

        self.nodes += part.nodes
        self.edges += [(moved(outlet), moved(inlet)) for outlet, inlet in part.edges]
        return list(map(moved, part.inlets)), list(map(moved, part.outlets))
