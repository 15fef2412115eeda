"""Bad records in streams: their errors, and `rejects=`."""

import json

import pytest
import tamis
from pydantic import BaseModel
from stream_tools import fan_in, fan_out
from tamis import CastError, CastTypes, CSVSink, CSVSource, IterSink, JSONSink, PlanError, Validate
from tamis.stream import (
    BatchFlow,
    Broadcast,
    Concat,
    Partition,
    Sink,
    Source,
    StreamError,
    col,
)

TEXTS = ["1", "x", "3", "4", "y", "6", "z"]
GOOD = [int(text) for text in TEXTS if text.isdigit()]
TYPED = BatchFlow.with_column("n", col("n").cast(int), replace=True)


@pytest.fixture
def numbers(write):
    return CSVSource(write("in/numbers.csv", "\n".join(["n", *TEXTS, ""])))


@pytest.fixture
def rejects(tmp_path):
    """A sink, whose `rows()` are those of its file."""
    sink = JSONSink(path := tmp_path / "rejects.jsonl")
    sink.rows = lambda: [json.loads(line) for line in path.read_text().splitlines()]
    return sink


class Counted(BaseModel):
    n: int


@pytest.mark.parametrize(
    ("kind", "pipeline"),
    [
        (CastError, CSVSource(b"n\nx\n") | CastTypes({"n": int})),
        (tamis.ParseError, CSVSource(b"a,b\n1,2\n1,2,3\n")),
        (tamis.ValidationError, CSVSource(b"n\nx\n") | Validate(Counted)),
    ],
)
def test_an_error_is_a_stream_error_and_keeps_its_own_class(kind, pipeline):
    with pytest.raises(kind) as alone:
        pipeline.collect()
    with pytest.raises(kind) as caught:
        Source.from_arrow(pipeline).run_collect()
    assert isinstance(caught.value, StreamError)
    assert (str(caught.value), caught.value.line) == (str(alone.value), alone.value.line)


def test_an_overflow_is_a_cast_error_and_a_cancellation_has_its_class():
    with pytest.raises(CastError):
        Source.single(2**62).map_multiply(4).run_with(Sink.collect()).wait()
    completion = Source.range(2**62).run_with(Sink.ignore())
    completion.cancel()
    with pytest.raises(tamis.CancelledError):
        completion.wait()


def test_a_sources_bad_records_are_those_of_its_pipeline(write, rejects):
    pipeline = CSVSource(write("in.csv", "n,m\n1,a\nx,b\n3,c,d\n4,e\n")) | CastTypes({"n": int})
    expected = pipeline.collect(rejects=rejects), rejects.rows()
    found = Source.from_arrow(pipeline).run_collect(rejects=rejects).to_pylist(), rejects.rows()
    assert found == expected
    assert [row["line"] for row in rejects.rows()] == [3, 4]


def test_a_flow_that_follows_a_source_names_the_line(numbers, rejects):
    table = Source.from_arrow(numbers).via(TYPED).run_collect(rejects=rejects)
    assert table["n"].to_pylist() == GOOD
    assert [(row["line"], row["raw"]) for row in rejects.rows()] == [(3, "x"), (6, "y"), (8, "z")]


@pytest.mark.parametrize("level", ["off", "counts"])
def test_a_row_leaves_only_the_branch_where_it_fails(level, numbers, rejects):
    branches = fan_out(Broadcast(2), TYPED.to(Sink.arrow_collect()), Sink.arrow_count_rows())
    job = Source.from_arrow(numbers).to_mat(branches)
    table, count = job.run(rejects=rejects, metrics_level=level).wait()
    assert (table["n"].to_pylist(), count) == (GOOD, len(TEXTS))
    assert [json.loads(row["raw"]) for row in rejects.rows()] == [{"n": text} for text in "xyz"]


def test_a_row_whose_outlet_cannot_be_computed_is_a_reject(numbers, rejects):
    sinks = fan_out(Partition(2, col("n").cast(int) % 2), *[Sink.arrow_collect()] * 2)
    even, odd = Source.from_arrow(numbers).run_with(sinks, rejects=rejects).wait()
    assert (even["n"].to_pylist(), odd["n"].to_pylist()) == (["4", "6"], ["1", "3"])
    assert len(rejects.rows()) == 3


@pytest.mark.parametrize("dropped", [None, 0], ids=["fused", "apart"])
def test_take_gets_its_rows_and_rejects_none_beyond_them(dropped, numbers, rejects):
    source = Source.from_arrow(numbers)
    source = source if dropped is None else source.drop(dropped)
    assert source.via(TYPED).take(3).run_collect(rejects=rejects)["n"].to_pylist() == GOOD[:3]
    assert len(rejects.rows()) == 1


def test_an_element_for_which_a_function_raises_is_a_reject(rejects):
    source = Source.from_iter(TEXTS).map(int, batch_size=100)
    assert source.run_with(Sink.collect(), rejects=rejects).wait() == GOOD
    assert [(row["stage"], row["raw"]) for row in rejects.rows()] == [("map", t) for t in "xyz"]
    assert source.take(3).run_with(Sink.collect(), rejects=rejects).wait() == GOOD[:3]
    assert [row["raw"] for row in rejects.rows()] == ["x"]


@pytest.mark.parametrize(("most", "is_written"), [(5, False), (6, True), (0.4, False), (0.5, True)])
def test_max_errors_holds_over_all_sources(most, is_written, numbers, rejects, tmp_path):
    both = fan_in(Concat(2), *[Source.from_arrow(numbers).via(TYPED)] * 2)
    output = Sink.write(CSVSink(out := tmp_path / "out.csv"))
    completion = both.run_with(output, rejects=rejects, max_errors=most)
    if is_written:
        assert completion.wait() == 2 * len(GOOD)
    else:
        with pytest.raises(CastError, match="max_errors"):
            completion.wait()
    assert (out.exists(), len(rejects.rows())) == (is_written, 6)


def test_rejecting_every_row_fails_and_a_clean_run_replaces_the_rejects(rejects):
    with pytest.raises(StreamError, match="every row was rejected"):
        Source.from_iter("xy").map(int).run_with(Sink.collect(), rejects=rejects).wait()
    assert len(rejects.rows()) == 2
    assert Source.from_iter("12").map(int).run_with(Sink.fold(), rejects=rejects).wait() == 3
    assert rejects.rows() == []


def test_rejects_can_be_iterated_in_each_run(numbers):
    job, rejects = Source.from_arrow(numbers).via(TYPED).to_mat(Sink.ignore()), IterSink(1)
    for _ in range(2):
        completion = job.run(rejects=rejects)
        assert [row["raw"] for row in rejects] == ["x", "y", "z"]
        completion.wait()


def test_mistakes_are_raised_by_the_call_that_starts_the_stream(numbers, tmp_path):
    source, out = Source.from_arrow(CSVSource(tmp_path / "in/*.csv")), CSVSink(tmp_path / "out.csv")
    for options, message in (
        ({"rejects": CSVSink(tmp_path / "in/numbers.csv")}, "input"),
        ({"rejects": out}, "both"),
        ({"max_errors": 1}, "needs rejects="),
    ):
        with pytest.raises(PlanError, match=message):
            source.run_with(Sink.write(out), **options)
    assert [row["n"] for row in numbers] == TEXTS


def test_an_output_does_not_destroy_an_input(numbers, write):
    other = write("in/other.csv", "n\n9\n")
    several, alone = (Source.from_arrow(CSVSource(each)) for each in (other.parent / "*", other))
    for source, message in ((several, "one of the inputs"), (alone.take(0), "no rows")):
        with pytest.raises(StreamError, match=message):
            source.run_with(Sink.write(CSVSink(other))).wait()
        assert other.read_text() == "n\n9\n"
