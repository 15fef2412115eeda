"""Both checkers accept all of this, and it runs."""

from typing import Any

from tamis import IterSource
from tamis.stream import (
    Balance,
    Batch,
    BatchFlow,
    BatchSource,
    Broadcast,
    ClosedShape,
    FanInShape,
    Flow,
    FlowShape,
    GraphBuilder,
    GraphDsl,
    Keep,
    Merge,
    NotUsed,
    Runtime,
    Sink,
    SinkShape,
    Source,
    SourceShape,
    StreamCompletion,
    Zip,
    col,
)
from typing_extensions import assert_type


def spell(n: int) -> str:
    return str(n)


def length(text: str) -> int:
    return len(text)


numbers = Source.range(5)
assert_type(numbers.map_add(1).filter_less_than(3).take(2), Source[int])
assert_type(numbers.map_multiply(0.5).map_add(1), Source[float])
assert_type(numbers.map(spell).filter(lambda text: text.isdigit()), Source[str])
assert_type(numbers.map(spell).filter_equal("1").drop(0), Source[str])
assert_type(numbers.flat_map(lambda n: [n, n + 1]), Source[int])
assert_type(Source.from_iter(["a"]).map(length), Source[int])

assert_type(Flow.map_add(1).map_add(10), Flow[int, int])
assert_type(Flow.map(spell).take(1).map(lambda text: text.upper()).drop(0), Flow[int, str])
assert_type(Flow.map(length).map_add(1).filter(lambda n: n > 1), Flow[str, int])
assert_type(Flow.filter_equal(1).flat_map(spell), Flow[int, str])
assert_type(Flow.map(spell).via(Flow.map(length)), Flow[int, int])
assert_type(numbers.via(Flow.map(spell)), Source[str])
assert_type(numbers.via(Flow.map(lambda n: n + 1)), Source[int])
assert_type(numbers.via(Flow.identity()).via(Flow.take(1)), Source[int])
assert_type(numbers.map(spell).via(Flow.take(1)), Source[str])

with Runtime() as runtime:
    assert_type(numbers.to_mat(Sink.collect()).run(runtime).wait(), list[int])
    assert_type(numbers.map(spell).run_with(Sink.collect(), runtime).wait(), list[str])
    assert_type(numbers.run_with(Sink.fold(), runtime).wait(timeout=60), int)
    assert_type(numbers.map_multiply(0.5).run_with(Sink.fold_sum(0.0)).wait(), float)
    assert_type(numbers.map(spell).run_with(Sink.for_each_count()).wait(), int)
    assert_type(numbers.run_with(Flow.map(spell).to(Sink.collect())).wait(), list[str])
    assert_type(numbers.to_mat(Sink.fold(), Keep.LEFT).run(runtime), NotUsed)
    both = numbers.to_mat(Sink.fold(), Keep.BOTH).run(runtime)
    assert_type(both, tuple[NotUsed, StreamCompletion[int]])

rows = Source.from_arrow(IterSource([{"n": 1}])).with_column("m", col("n") + 1)
assert_type(rows.via(BatchFlow.filter(col("m") > 1).select(["m"])).take(1), BatchSource)
assert_type(rows.elements("m", int), Source[int])
assert_type(rows.via(BatchFlow.elements("m", int).map(spell)), Source[str])
assert_type(rows.run_with(Sink.arrow_count_rows()).wait(), int)


def labelled(builder: GraphBuilder) -> FlowShape[int, tuple[int, str]]:
    split, pair = builder.add(Broadcast(2)), builder.add(Zip[int, str]())
    text = builder.add(Flow.map(spell))
    builder.connect(split.outlet(0), pair.in0())
    builder.connect(split.outlet(1), text.inlet())
    builder.connect(text.outlet(), pair.in1())
    return FlowShape(split.inlet(), pair.outlet())


def counted(builder: GraphBuilder) -> SinkShape[Batch]:
    split = builder.add(Balance[Batch](2))
    builder.connect(split.outlet(0), builder.add(Sink.arrow_count_rows()).inlet())
    builder.connect(split.outlet(1), builder.add(Sink.ignore()).inlet())
    return SinkShape(split.inlet())


def merged(builder: GraphBuilder) -> FanInShape[str]:
    return builder.add(Merge[str](2))


def started(builder: GraphBuilder) -> SourceShape[int]:
    return builder.add(numbers)


def closed(builder: GraphBuilder) -> ClosedShape:
    middle = builder.add(GraphDsl.create(labelled))
    builder.connect(builder.add(numbers).outlet(), middle.inlet())
    builder.connect(middle.outlet(), builder.add(Sink.collect()).inlet())
    return ClosedShape()


assert_type(numbers.via_graph(GraphDsl.create(labelled)), Source[tuple[int, str]])
assert_type(GraphDsl.create(labelled).run_with_input([1]), list[tuple[int, str]])
assert_type(GraphDsl.create(merged).run_fan_in([["a"], ["b"]]), list[str])
assert_type(GraphDsl.create(started), Source[int])
assert_type(rows.run_with(GraphDsl.create(counted)).wait(), tuple[Any, ...])
assert_type(GraphDsl.create(closed).run().wait(), tuple[Any, ...])
