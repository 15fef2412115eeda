"""Typed blueprints of streams, and graphs that fan one parse out to many outputs."""

from tamis.errors import TamisError
from tamis.expr import Expr, col, lit, when
from tamis.stream._types import Batch
from tamis.stream.errors import BuildError, StreamError
from tamis.stream.flow import BatchFlow, Flow
from tamis.stream.graph import GraphBlueprint, GraphBuilder, GraphDsl
from tamis.stream.junctions import (
    Balance,
    Broadcast,
    Concat,
    Interleave,
    Merge,
    Partition,
    PartitionStrategy,
    Zip,
)
from tamis.stream.report import ExecutionReport, NodeMetrics, NodeReport
from tamis.stream.runnable import Keep, RunnableGraph
from tamis.stream.runtime import Materializer, NotUsed, Runtime, StreamCompletion
from tamis.stream.shapes import (
    ClosedShape,
    FanInShape,
    FanOutShape,
    FlowShape,
    Inlet,
    Outlet,
    SinkShape,
    SourceShape,
    ZipShape,
)
from tamis.stream.sink import BatchSink, Sink
from tamis.stream.source import BatchSource, Source

__all__ = [
    "Balance",
    "Batch",
    "BatchFlow",
    "BatchSink",
    "BatchSource",
    "Broadcast",
    "BuildError",
    "ClosedShape",
    "Concat",
    "ExecutionReport",
    "Expr",
    "FanInShape",
    "FanOutShape",
    "Flow",
    "FlowShape",
    "GraphBlueprint",
    "GraphBuilder",
    "GraphDsl",
    "Inlet",
    "Interleave",
    "Keep",
    "Materializer",
    "Merge",
    "NodeMetrics",
    "NodeReport",
    "NotUsed",
    "Outlet",
    "Partition",
    "PartitionStrategy",
    "RunnableGraph",
    "Runtime",
    "Sink",
    "SinkShape",
    "Source",
    "SourceShape",
    "StreamCompletion",
    "StreamError",
    "TamisError",
    "Zip",
    "ZipShape",
    "col",
    "lit",
    "when",
]
