"""Linear streams of elements, against Python's own lists."""

import itertools
import math
import operator
import random
import time

import pytest
import tamis
from stream_tools import Endless, Wrapped, finish, in_new_process, run
from tamis import CastError, TamisError
from tamis.stream import BuildError, Flow, Keep, NotUsed, Runtime, Sink, Source, StreamError, col

ARITHMETIC = {
    "map_add": operator.add,
    "map_subtract": operator.sub,
    "map_multiply": operator.mul,
}
COMPARISONS = {
    "filter_equal": operator.eq,
    "filter_not_equal": operator.ne,
    "filter_less_than": operator.lt,
    "filter_less_or_equal": operator.le,
    "filter_greater_than": operator.gt,
    "filter_greater_or_equal": operator.ge,
}
LARGEST = 2**63 - 1


def random_operator(rng, values):
    """An operator's name, its arguments, and what it makes of `values`."""
    name = rng.choice([*ARITHMETIC, *COMPARISONS, "map", "filter", "flat_map", "take", "drop"])
    size = {"batch_size": rng.choice([None, 1 + len(values) // 50, 1000])}
    if name in ARITHMETIC:
        n = rng.randint(-5, 5)
        return name, n, {}, [ARITHMETIC[name](value, n) for value in values]
    if name in COMPARISONS:
        n = rng.choice(values or [0])
        return name, n, {}, [value for value in values if COMPARISONS[name](value, n)]
    if name == "map":
        return name, lambda x: x // 2, size, [value // 2 for value in values]
    if name == "filter":
        return name, lambda x: x % 3 > 0, size, [value for value in values if value % 3]
    if name == "flat_map":
        return name, lambda x: [x] * (x % 3), size, [v for v in values for _ in range(v % 3)]
    n = rng.randint(0, len(values) + 2)
    return name, n, {}, values[:n] if name == "take" else values[n:]


@pytest.mark.parametrize("seed", range(60))
def test_a_chain_means_its_operators_in_order(seed):
    rng = random.Random(seed)
    values = range(-20, rng.choice([-20, 30, 3000, 70_000]))
    start = Source.range(values.start, values.stop) if seed % 2 else Source.from_iter(list(values))
    source, flow, expected = start, Flow, list(values)
    for _ in range(rng.randint(1, 6)):
        name, argument, options, expected = random_operator(rng, expected)
        source = getattr(source, name)(argument, **options)
        flow = getattr(flow, name)(argument, **options)
    assert run(source) == expected
    assert run(start.via(flow)) == expected
    assert run(start, flow.to(Sink.fold_sum(7))) == sum(expected, 7)
    assert run(source, Sink.for_each_count()) == len(expected)


@pytest.mark.parametrize(
    "arguments",
    [(5,), (0,), (-3,), (2, 9), (9, 2), (9, 2, -3), (LARGEST - 5, LARGEST, 2), (0, LARGEST, 2**62)],
)
def test_range_is_pythons(arguments):
    assert run(Source.range(*arguments)) == list(range(*arguments))
    assert run(Source.from_iter(range(*arguments))) == list(range(*arguments))


@pytest.mark.parametrize(
    "values",
    [
        [1, -LARGEST - 1, LARGEST],
        [0.5, -1e300, math.inf],
        [True, False],
        ["", "é", "a\0b", "007"],
        [(1, "a"), (2, "b")],
        [((1, 2.5), True), ((3, 4.5), False)],
        [],
    ],
    ids=repr,
)
def test_elements_keep_their_values_and_types(values):
    assert repr(run(Source.from_iter(values))) == repr(values)
    assert repr(run(Source.from_iter(values).map(lambda x: x))) == repr(values)
    assert repr(run(Source.range(len(values)).map(values.__getitem__))) == repr(values)
    for value in values:
        assert repr(run(Source.single(value))) == repr([value])


@pytest.mark.parametrize("batch_size", [None, 1])
@pytest.mark.parametrize(
    "values", [[1, "a"], [1, True], [2**53 + 1, 0.5], [2**64], [(1, 2), (1,)], [object()]]
)
def test_awkward_elements_come_back_unchanged_or_fail(values, batch_size):
    source = Source.range(len(values)).map(values.__getitem__, batch_size=batch_size)
    try:
        found = run(source)
    except StreamError:
        return
    assert repr(found) == repr(values)


def test_kernels_take_floats_and_text():
    assert run(Source.range(3).map_multiply(0.5).filter_greater_than(0)) == [0.5, 1.0]
    assert run(Source.from_iter(["b", "a", "c"]).filter_less_than("c")) == ["b", "a"]
    assert run(Source.range(7).filter(col("value") % 3 == 0)) == [0, 3, 6]


def test_kernels_take_any_64_bit_integer_as_n():
    lowest = -(2**63)
    source = Source.range(3).map_add(n=lowest).via(Flow.filter_greater_than(n=lowest))
    assert source.run_with(Sink.collect()).wait() == [lowest + 1, lowest + 2]


def test_folds():
    assert run(Source.range(5), Sink.fold()) == 10
    assert run(Source.range(5), Sink.fold(initial=5)) == 15
    assert run(Source.range(1, 21), Sink.fold_product()) == math.factorial(20)
    assert run(Source.range(0), Sink.fold_product(3)) == 3
    assert run(Source.from_iter([]), Sink.fold_sum()) == 0
    assert run(Source.from_iter([0.5, 0.25]), Sink.fold_sum(1)) == 1.75
    assert run(Source.range(3), Sink.fold_sum(0.5)) == 3.5
    assert run(Source.range(5), Sink.ignore()) == NotUsed()


@pytest.mark.parametrize(
    "source",
    [
        Source.single(LARGEST).map_add(1),
        Source.single(LARGEST).map_add(1).map_subtract(1),
        Source.single(LARGEST).map_add(1).filter_less_than(0),
        Source.range(-5, 0).map_subtract(LARGEST),
        Source.range(100_000).map_multiply(LARGEST // 99_998),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sink", [Sink.collect(), Sink.for_each_count()], ids=repr)
def test_overflow_in_a_kernel_fails(source, sink):
    with pytest.raises(StreamError, match="overflow") as caught:
        run(source, sink)
    assert isinstance(caught.value.__cause__, CastError)


def test_overflow_in_a_fold_fails():
    with pytest.raises(StreamError, match="overflow"):
        run(Source.from_iter([LARGEST, 1]), Sink.fold_sum())
    with pytest.raises(StreamError, match="overflow"):
        run(Source.range(1, 22), Sink.fold_product())


def test_what_lies_beyond_take_cannot_fail():
    assert run(Source.from_iter([1, LARGEST]).map_add(1).take(1)) == [2]
    assert run(Source.from_iter([1, 0]).map(lambda x: 6 // x).take(1)) == [6]


@pytest.mark.parametrize("name", ["map", "filter", "flat_map"])
@pytest.mark.parametrize("error", [ValueError("no"), StopIteration(), CastError("mine")], ids=repr)
def test_a_users_exception_is_the_cause(name, error):
    def fail(value):
        raise error

    with pytest.raises(StreamError) as caught:
        run(getattr(Source.range(3), name)(fail))
    assert caught.value.__cause__ is error


def test_a_filter_must_return_a_bool_and_a_flat_map_an_iterable():
    with pytest.raises(StreamError, match="bool"):
        run(Source.range(3).filter(lambda x: x % 2))
    with pytest.raises(StreamError, match="iterable"):
        run(Source.range(3).flat_map(lambda x: x))


def test_take_ends_an_endless_source():
    assert run(Source.from_iter(Endless()).filter_greater_than(5000).take(2)) == [5001, 5002]
    assert run(Source.from_iter(itertools.count()).take(0)) == []
    assert run(Source.range(LARGEST).drop(3).take(2)) == [3, 4]
    assert run(Source.single(1).flat_map(itertools.repeat).take(3)) == [1, 1, 1]


def test_take_calls_the_maps_before_it_only_as_often_as_it_needs():
    seen = []

    def note(value):
        seen.append(value)
        return value

    assert run(Source.range(10_000).map(note).map(note).take(2)) == [0, 1]
    assert sorted(seen) == [0, 0, 1, 1]


def test_blueprints_are_immutable_and_reusable():
    values = [1, 2]
    source, flow = Source.from_iter(values), Flow.map_add(1)
    values.append(3)
    assert run(source.via(flow.map_add(10))) == [12, 13]
    assert run(source.via(flow).via(flow.identity()).via(Flow.identity())) == [3, 4]
    job = source.to_mat(Sink.collect())
    assert [finish(each) for each in [job.run(), job.run()]] == [[1, 2], [1, 2]]


def test_an_iterator_is_read_lazily_and_serves_later_runs():
    endless = Endless()
    source = Source.from_iter(iter(endless))
    assert endless.given == 0
    assert run(source.take(3)) == [0, 1, 2]
    assert run(source.take(20_000)) == list(range(20_000))
    short = Source.from_iter(iter(range(100_000)))
    assert run(short) == run(short) == list(range(100_000))


@pytest.mark.parametrize("wrap", [iter, Wrapped])
def test_what_can_be_read_only_once_is_kept_for_later_runs(wrap):
    source = Source.from_iter(wrap(iter(range(150_000))))
    completions = [source.run_with(Sink.collect()) for _ in range(3)]
    assert [*map(finish, completions), run(source)] == [list(range(150_000))] * 4


def test_the_elements_before_an_iterators_failure_come_out():
    assert run(Source.from_iter(60 // (5 - n) for n in range(9)).take(5)) == [12, 15, 20, 30, 60]


def test_an_iterator_that_failed_fails_again():
    source = Source.from_iter(1 // n for n in (1, 0))
    for _ in range(2):
        with pytest.raises(StreamError) as caught:
            run(source)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_keep():
    source, sink = Source.range(3), Sink.fold()
    with Runtime() as runtime:
        assert source.to_mat(sink, Keep.LEFT).run(runtime) == NotUsed()
        assert source.run_with(sink, runtime, "none") == NotUsed()
        assert finish(source.to_mat(sink, keep=Keep.RIGHT).run(runtime)) == 3
        left, right = source.run_with(sink, runtime, Keep.BOTH)
        assert (left, finish(right)) == (NotUsed(), 3)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Source.range(0, 5, 0), BuildError, "step"),
        (lambda: Source.range(2**63), BuildError, "64-bit"),
        (lambda: Source.range(1.5), TypeError, "integer"),
        (lambda: Source.from_iter(5), TypeError, "iterable"),
        (lambda: Source.range(3).take(-1), BuildError, "at least 0"),
        (lambda: Flow.drop(True), BuildError, "whole number"),
        (lambda: Flow.map(abs, batch_size=0), BuildError, "batch_size"),
        (lambda: Flow.map(3), TypeError, "function"),
        (lambda: Flow.map_add("1"), TypeError, "int or a float"),
        (lambda: Flow.map_add(2**63), BuildError, "64 bits"),
        (lambda: Source.map_add(1), TypeError, "Flow"),
        (lambda: Source([1, 2]), TypeError, "static methods"),
        (lambda: Source.range(3).filter(col("n") > 1), BuildError, "value"),
        (lambda: Source.range(3).via(abs), TypeError, "flow"),
        (lambda: Source.range(3).to_mat(Sink.arrow_collect()), BuildError, "to_column"),
        (lambda: Source.range(3).to_mat(tamis.CSVSink("a.csv")), TypeError, "Sink.write"),
        (lambda: Source.range(3).to_mat(Sink.fold(), "all"), BuildError, "keep"),
        (lambda: Source.range(3).run_with(Sink.fold(), Keep.LEFT), TypeError, "Runtime"),
        (lambda: Sink.fold(op=max), BuildError, "op="),
        (lambda: Sink.fold_sum("0"), TypeError, "int or a float"),
        (lambda: Sink.fold_sum(2**63), BuildError, "64"),
        (lambda: Sink.write("a.csv"), TypeError, "CSVSink"),
    ],
)
def test_a_bad_blueprint_is_refused_when_it_is_built(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_the_error_tree_and_expressions_are_those_of_pipelines():
    assert issubclass(BuildError, TamisError) and issubclass(StreamError, TamisError)
    assert tamis.stream.col is tamis.col


def test_a_long_chain_is_built_in_linear_time():
    def timed(length):
        start = time.process_time()
        source, flow = Source.range(3), Flow.identity()
        for _ in range(length):
            source, flow = source.map_add(1), Flow.map_add(2).via(flow)
        return time.process_time() - start, source.via(flow)

    (short, source), (long, _) = timed(200), timed(1600)
    assert long < short * 8 * 3
    assert run(source) == [600, 601, 602]


def test_element_streams_do_not_import_pyarrow():
    done = in_new_process("""
        import sys
        source = Source.range(9).map_add(1).map(str).filter_not_equal("3")
        source.explain(), source.execution_report("counts")
        print(source.run_with(Sink.for_each_count()).wait(), "pyarrow" in sys.modules)
    """)
    assert done.stdout == "8 False\n", done.stderr


def test_numpy_scalars_are_elements():
    import numpy as np

    given = [np.bool_(True), np.float32(0.5), np.int8(3)]
    assert [(type(x), x) for x in run(Source.from_iter(given))] == [
        (bool, True),
        (float, 0.5),
        (int, 3),
    ]
