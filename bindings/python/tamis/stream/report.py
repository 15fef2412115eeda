"""How each node of a stream runs and, on request, what passed through it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tamis.stream._types import MetricsLevel
from tamis.stream._wiring import Node, Wiring


@dataclass(frozen=True)
class NodeReport:
    #: The node's number in `explain()`.
    index: int
    #: The name of its operator, junction or sink.
    kind: str
    #: Whether it runs without Python.
    lowerable: bool
    requested_backend: str | None
    #: An expression always runs on "arrow_rust", whatever was asked for.
    selected_backend: str | None
    #: "native" or "python".
    executor_tier: str


@dataclass(frozen=True)
class NodeMetrics:
    """What one node did. A time that the level leaves out is 0."""

    stage_index: int
    stage_name: str
    #: The node with its arguments.
    effective_name: str
    metrics_level: MetricsLevel
    rows_in: int
    rows_out: int
    batches_in: int
    batches_out: int
    #: From the level "timing".
    processing_time_ns: int = 0
    #: At the level "stalls": time spent waiting for a consumer.
    backpressure_stall_time_ns: int = 0
    #: At the level "stalls".
    queue_depth: int | None = None

    @property
    def elements_in(self) -> int:
        return self.rows_in

    @property
    def elements_out(self) -> int:
        return self.rows_out


@dataclass(frozen=True)
class ExecutionReport:
    nodes: list[NodeReport]
    #: Empty at the level "off".
    node_metrics: list[NodeMetrics] = field(default_factory=list)
    #: The sink's result, if there is a sink and the stream ran.
    output: Any = field(default=None, repr=False)

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    def metrics_snapshot(self) -> list[NodeMetrics]:
        return list(self.node_metrics)


_COUNTS = ("rows_in", "rows_out", "batches_in", "batches_out")
_MEASURES = {
    "counts": _COUNTS,
    "timing": (*_COUNTS, "processing_time_ns"),
    "stalls": (*_COUNTS, "processing_time_ns", "backpressure_stall_time_ns", "queue_depth"),
}


def _kind(node: Node) -> str:
    return "from_arrow" if node.kind == "pipeline" else node.shown.partition("(")[0]


def without_metrics(wiring: Wiring) -> ExecutionReport:
    def of_node(index: int, node: Node) -> NodeReport:
        tier = "python" if node.calls_python else "native"
        selected = node.backend and "arrow_rust"
        return NodeReport(index, _kind(node), not node.calls_python, node.backend, selected, tier)

    return ExecutionReport([of_node(*pair) for pair in enumerate(wiring.nodes)])


def with_metrics(
    wiring: Wiring, level: MetricsLevel, measures: Sequence[Mapping[str, int]], output: Any
) -> ExecutionReport:
    """`measures` are those of a run whose first nodes are the wiring's."""
    metrics = [
        NodeMetrics(at, _kind(node), node.shown, level, **{m: found[m] for m in _MEASURES[level]})
        for at, (node, found) in enumerate(zip(wiring.nodes, measures, strict=False))
    ]
    return ExecutionReport(without_metrics(wiring).nodes, metrics, output)
