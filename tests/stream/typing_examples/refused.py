"""Both checkers refuse each line that is marked, and no other."""

from tamis import CSVSink, IterSource
from tamis.stream import (
    BatchFlow,
    Broadcast,
    Flow,
    FlowShape,
    GraphBlueprint,
    GraphBuilder,
    Keep,
    Merge,
    Sink,
    Source,
    Zip,
    col,
)


def length(text: str) -> int:
    return len(text)


def flows(numbers: Source[int], words: Source[str], measure: Flow[str, int]) -> None:
    numbers.via(measure)  # refused
    words.via(Flow.map_add(1))  # refused
    measure.via(measure)  # refused
    numbers.via(BatchFlow.select("n"))  # refused
    numbers.map(length)  # refused
    measure.map(length)  # refused
    words.filter(length)  # refused
    words.flat_map(length)  # refused
    numbers.map(lambda n: {n})  # refused
    words.map_add(1)  # refused
    numbers.map_add("1")  # refused
    numbers.filter_equal("1")  # refused
    numbers.with_column("m", col("n"))  # refused


def sinks(numbers: Source[int], words: Source[str]) -> None:
    rows = Source.from_arrow(IterSource([]))
    words.to_mat(Sink.fold())  # refused
    numbers.to_mat(Sink.arrow_collect())  # refused
    numbers.to_mat(CSVSink("out.csv"))  # refused
    rows.to_mat(Sink.fold_sum())  # refused
    rows.via(Flow.map_add(1))  # refused
    numbers.to_mat(Sink.fold(), "all")  # refused
    numbers.to_mat(Sink.fold(), Keep.NONE).run().wait()  # refused
    length(numbers.run_with(Sink.fold()).wait())  # refused


def ports(builder: GraphBuilder, graph: GraphBlueprint[FlowShape[str, int]]) -> FlowShape[int, int]:
    split, join, pair = builder.add(Broadcast(2)), builder.add(Merge(2)), builder.add(Zip())
    builder.connect(pair.outlet(), join.inlet(0))  # refused
    builder.connect(split.outlet(0), builder.add(Merge[str](2)).inlet(0))  # refused
    builder.connect(split.outlet(0), builder.add(graph).inlet())  # refused
    builder.connect(split.outlet(0), builder.add(Sink.arrow_count_rows()).inlet())  # refused
    builder.connect(join.inlet(0), split.outlet(0))  # refused
    builder.add(length)  # refused
    Source.range(3).via_graph(graph)  # refused
    return FlowShape(split.inlet(), pair.outlet())  # refused
