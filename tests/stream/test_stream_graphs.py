"""Junctions against their model, and the checks on wiring."""

import itertools
import random
from typing import NamedTuple

import pytest
import stream_model as model
from stream_tools import Endless, diamond, fan_in, fan_out, finish, run
from tamis.stream import (
    Balance,
    BatchFlow,
    Broadcast,
    BuildError,
    ClosedShape,
    Concat,
    FanInShape,
    FanOutShape,
    Flow,
    FlowShape,
    GraphDsl,
    Interleave,
    Merge,
    Partition,
    Sink,
    Source,
    StreamError,
    Zip,
    col,
)


class Open(NamedTuple):
    """An outlet that is not yet wired, and what the model says will leave it."""

    outlet: object
    values: list
    #: Closing it early would change, at some moment, how a Balance upstream deals.
    is_dealt: bool


class RandomGraph:
    def __init__(self, seed):
        self.rng, self.open, self.expected = random.Random(seed), [], []

    def __call__(self, builder):
        self.builder = builder
        for _ in range(self.rng.randint(1, 3)):
            self.source()
        for _ in range(self.rng.randint(2, 9)):
            self.rng.shuffle(self.open)
            self.rng.choice([self.flow, self.split, self.join, self.join])()
        for one in self.open:
            builder.connect(one.outlet, builder.add(Sink.collect()).inlet())
            self.expected.append(one.values)
        return ClosedShape()

    def attach(self, stage, inputs, outputs, is_dealt=False):
        shape = self.builder.add(stage)
        for one, inlet in zip(inputs, shape.inlets(), strict=True):
            self.builder.connect(one.outlet, inlet)
        is_dealt |= any(one.is_dealt for one in inputs)
        pairs = zip(shape.outlets(), outputs, strict=True)
        self.open += [Open(outlet, values, is_dealt) for outlet, values in pairs]

    def source(self):
        start = self.rng.randint(-50, 50)
        values = range(start, start + self.rng.choice([0, 1, 7, 100, 2500, 2500, 70_000]))
        given = values if self.rng.random() < 0.5 else list(values)
        self.attach(Source.from_iter(given), [], [list(values)])

    def flow(self):
        one = self.open.pop()
        values, n = one.values, self.rng.randint(0, len(one.values))
        choices = [
            (Flow.map_add(n), [value + n for value in values]),
            (Flow.filter_less_than(n), [value for value in values if value < n]),
            (Flow.map(abs, batch_size=1 + len(values) // 20), list(map(abs, values))),
            (Flow.drop(n), values[n:]),
        ] + [(Flow.take(n), values[:n])] * (not one.is_dealt)
        flow, expected = self.rng.choice(choices)
        self.attach(flow, [one], [expected])

    def split(self):
        one, n = self.open.pop(), self.rng.randint(1, 4)
        stage, outputs = self.rng.choice(
            [
                (Broadcast(n), model.broadcast(one.values, n)),
                (Balance(n), model.balance(one.values, n)),
                (Partition(n), model.partition(one.values, n)),
                (Partition(2, col("value") > 40), model.partition(one.values, 2, (40).__lt__)),
            ]
        )
        self.attach(stage, [one], outputs, is_dealt=isinstance(stage, Balance))

    def join(self):
        inputs = [self.open.pop() for _ in range(min(len(self.open), self.rng.randint(2, 3)))]
        lists, n, size = [one.values for one in inputs], len(inputs), self.rng.choice([1, 3, 1000])
        choices = [
            (Merge(n), model.merge(lists)),
            (Concat(n), model.concat(lists)),
            (Interleave(n, size), model.interleave(lists, size)),
        ]
        if not any(one.is_dealt for one in inputs):
            choices.append((Interleave(n, size, True), model.interleave(lists, size, True)))
            choices += [(Zip(), model.zipped(lists))] * 2 * (n == 2)
        stage, expected = self.rng.choice(choices)
        self.attach(stage, inputs, [expected])
        if isinstance(stage, Zip):
            differences = [a - 2 * b for a, b in expected]
            self.attach(Flow.map(lambda p: p[0] - 2 * p[1]), [self.open.pop()], [differences])


@pytest.mark.parametrize("seed", range(150))
def test_a_random_graph_equals_its_model(seed):
    build = RandomGraph(seed)
    graph = GraphDsl.create(build)
    is_equal = list(finish(graph.run())) == build.expected
    assert is_equal, graph.explain()


def test_junctions_on_lists():
    def alone(junction):
        return GraphDsl.create(lambda builder: builder.add(junction))

    inputs = [[1, 2, 3, 4, 5], [], [10, 20]]
    assert alone(Merge(3)).run_fan_in(inputs) == [1, 10, 2, 20, 3, 4, 5]
    assert alone(Concat(3)).run_concat(inputs) == [1, 2, 3, 4, 5, 10, 20]
    assert alone(Interleave(3, 2)).run_interleave(inputs) == [1, 2, 10, 20, 3, 4, 5]
    assert alone(Interleave(3, 2, eager_close=True)).run_interleave(inputs) == [1, 2]
    assert alone(Zip()).run_zip("ab", itertools.count()) == [("a", 0), ("b", 1)]
    by_sign = diamond(Partition(3), Concat(3))
    assert by_sign.run_with_input([-4, -3, -2, -1, 0]) == [-3, 0, -2, -4, -1]
    assert by_sign.run_count_with_input(range(9)) == 9
    assert (by_sign.stage_count(), by_sign.edge_count()) == (2, 3)
    with pytest.raises(BuildError, match="needs 2 open inlets"):
        alone(Merge(3)).run_fan_in([[1], [2]])


@pytest.mark.parametrize(
    ("split", "join", "expected"),
    [
        (Broadcast(2), Concat(2), lambda values: values * 2),
        (Broadcast(2), Interleave(2, 300_000), lambda v: model.interleave([v, v], 300_000)),
        (Broadcast(2), Merge(2), lambda values: model.merge([values, values])),
        (Balance(3), Merge(3), lambda values: values),
    ],
)
def test_a_long_stream_that_rejoins_neither_deadlocks_nor_reorders(split, join, expected):
    is_equal = run(Source.range(700_000).via_graph(diamond(split, join))) == expected(
        list(range(700_000))
    )
    assert is_equal


def test_zip_of_branches_that_drift_far_apart():
    graph = diamond(Broadcast(2), Zip(), Flow.drop(3_000_000))
    pairs = Source.range(3_000_003).via_graph(graph)
    assert run(pairs) == [(3_000_000, 0), (3_000_001, 1), (3_000_002, 2)]


def test_what_concat_holds_back_returns_in_order():
    n = 12_000_000
    twice = Source.range(n).via_graph(diamond(Broadcast(2), Concat(2)))
    assert run(twice.filter(col("value") % 1_000_000 == 7)) == list(range(7, n, 1_000_000)) * 2


def test_merge_passes_over_an_input_that_stays_silent():
    graph = diamond(Broadcast(2), Merge(2), Flow.filter_less_than(0))
    assert run(Source.range(2**62).via_graph(graph).take(3)) == [0, 1, 2]


def test_take_ends_an_endless_source_through_any_junction():
    endless = Source.from_iter(Endless())
    assert run(endless.via_graph(diamond(Broadcast(2), Concat(2))).take(3)) == [0, 1, 2]
    assert run(endless.via_graph(diamond(Balance(2), Zip())).take(2)) == [(0, 1), (2, 3)]
    assert run(fan_in(Zip(), endless, Source.single("a"))) == [(0, "a")]
    sinks = [Flow.take(n).to(Sink.collect()) for n in (1, 3)]
    assert run(endless, fan_out(Partition(2), *sinks)) == ([0], [1, 3, 5])


def test_a_branch_that_ends_leaves_the_others_running():
    sinks = Flow.take(1).to(Sink.collect()), Sink.for_each_count()
    assert run(Source.range(10**6), fan_out(Broadcast(2), *sinks)) == ([0], 10**6)
    first, rest = run(Source.range(10**7), fan_out(Balance(2), *sinks))
    assert first == [0]
    assert rest == 10**7 - 1


@pytest.mark.parametrize("source", [Source.range(50), Source.from_iter(iter(range(50)))])
def test_balance_loses_nothing_to_a_branch_that_ends(source):
    shape = diamond(Balance(3), Merge(3), Flow.take(1), Flow.map_add(0), Flow.take(5))
    assert run(source.via_graph(shape)) == list(range(50))


@pytest.mark.parametrize("by", [col("value"), col("value") - 1, col("value") / 2])
def test_a_partition_to_no_outlet_fails(by):
    with pytest.raises((BuildError, StreamError), match=r"outlet|int"):
        run(Source.range(3), fan_out(Partition(2, by), Sink.collect(), Sink.collect()))


def test_a_graph_holds_graphs_and_is_followed_by_operators():
    inner = diamond(Broadcast(2), Merge(2), Flow.map_multiply(10))
    outer = diamond(Partition(2), Concat(2), inner, Flow.map_add(100).via_graph(inner))
    source = Source.range(4).via_graph(outer).map_add(1)
    assert run(source) == [1, 1, 21, 3, 1011, 102, 1031, 104]


def test_a_graph_with_several_outlets_fits_in_another():
    def signs(builder):
        split, negate = builder.add(Broadcast(2)), builder.add(Flow.map_multiply(-1))
        builder.connect(split.outlet(1), negate.inlet())
        return FanOutShape(split.inlet(), [negate.outlet(), split.outlet(0)])

    assert diamond(GraphDsl.create(signs), Zip()).run_with_input([1, 2]) == [(-1, 1), (-2, 2)]


def test_a_sink_beside_the_main_stream_has_its_result():
    def tapped(builder):
        split = builder.add(Broadcast(2))
        builder.connect(split.outlet(1), builder.add(Sink.fold()).inlet())
        return FlowShape(split.inlet(), split.outlet(0))

    source = Source.range(4).via_graph(GraphDsl.create(tapped)).map_add(1)
    completion = source.run_with(fan_out(Broadcast(2), Sink.collect(), Sink.fold_product()))
    assert finish(completion) == ([1, 2, 3, 4], 24)
    assert completion.results() == (6, [1, 2, 3, 4], 24)


def test_inputs_of_clashing_types_are_refused():
    with pytest.raises(BuildError):
        Source.range(3).via_graph(diamond(Broadcast(2), Zip())).map_add(1)
    with pytest.raises(BuildError):
        fan_in(Merge(2), Source.range(3), fan_in(Zip(), Source.range(3), Source.range(3)))
    with pytest.raises(BuildError, match="both elements and batches"):
        fan_in(Merge(2), Source.range(3), Source.range(3).to_column())
    with pytest.raises(BuildError, match="takes elements, but is given batches"):
        diamond(Broadcast(2), Zip(), BatchFlow.select("a"))
    with pytest.raises(StreamError):
        run(fan_in(Concat(2), Source.range(3), Source.single("a")).map_add(1))


def open_port(builder):
    split = builder.add(Broadcast(2))
    return FlowShape(split.inlet(), split.outlet(0))


def outlet_twice(builder):
    split, join = builder.add(Broadcast(2)), builder.add(Merge(2))
    builder.connect(split.outlet(0), join.inlet(0))
    builder.connect(split.outlet(0), join.inlet(1))


def inlet_twice_in_the_shape(builder):
    join = builder.add(Merge(2))
    return FanInShape([join.inlet(0), join.inlet(0)], join.outlet())


def backwards(builder):
    builder.connect(builder.add(Sink.collect()).inlet(), builder.add(Source.range(3)).outlet())


def cycle(builder):
    join, split = builder.add(Merge(2)), builder.add(Broadcast(2))
    builder.connect(join.outlet(), split.inlet())
    builder.connect(split.outlet(0), join.inlet(0))
    return FlowShape(join.inlet(1), split.outlet(1))


def foreign_port(builder):
    own = builder.add(Flow.identity())
    return GraphDsl.create(lambda other: FlowShape(own.inlet(), other.add(Merge(1)).outlet()))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (open_port, r"not wired: outlet 1 of Broadcast\(2\)"),
        (outlet_twice, r"outlet 0 of Broadcast\(2\).* twice"),
        (inlet_twice_in_the_shape, r"inlet 0 of Merge\(2\).* twice"),
        (backwards, "expected an Outlet"),
        (cycle, "cycle"),
        (foreign_port, "another graph"),
        (lambda builder: builder.add(Broadcast(2)).outlet(2), "no outlet 2"),
        (lambda builder: builder.add(Merge(2)).inlet(-1), "no inlet -1"),
        (lambda builder: None, "shape"),
        (lambda builder: ClosedShape(), "empty"),
        (lambda builder: Broadcast(0), "at least 1"),
        (lambda builder: Interleave(2, 0), "segment_size"),
        (lambda builder: Partition(2, "hash"), "modulo"),
    ],
)
def test_bad_wiring_is_refused(build, message):
    with pytest.raises(BuildError, match=message):
        GraphDsl.create(build)


def test_a_builder_cannot_change_a_finished_graph():
    kept = []
    graph = GraphDsl.create(lambda builder: kept.append(builder) or builder.add(Merge(2)))
    with pytest.raises(BuildError, match="inside"):
        kept[0].add(Zip())
    with pytest.raises(BuildError, match="has 2 and 1"):
        Source.range(3).via_graph(graph)
