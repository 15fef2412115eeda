"""explain, the diagram and the execution report."""

import itertools
import sqlite3
import time
from contextlib import closing
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from stream_tools import Recorder, diamond, fan_out
from tamis import CSVSink, SQLSink
from tamis.stream import (
    Broadcast,
    BuildError,
    Concat,
    Flow,
    FlowShape,
    GraphDsl,
    Partition,
    Sink,
    Source,
    Zip,
    col,
)

TABLE = pa.table({"n": range(100)})


def test_explain_lists_each_node_and_what_feeds_it():
    graph = diamond(Broadcast(2), Zip(), Flow.map(abs))
    assert graph.explain().splitlines() == [
        "0: Broadcast(2) <- inlet",
        "1: Zip() <- 2, 0.1",
        "2: map(abs) <- 0.0 (Python, unless it compiles for the elements that it is given)",
        "outlet <- 1",
    ]
    job = Source.range(1, 9, 2).map_add(1).to_mat(Sink.fold())
    assert job.explain() == "0: range(1, 9, 2)\n1: map_add(1) <- 0\n2: fold(0) <- 1"
    assert repr(job) == "<RunnableGraph: range(1, 9, 2), map_add(1), fold(0)>"


def test_no_password_is_shown():
    sink = Sink.write(CSVSink("s3://user:hunter2@bucket/a.csv"))
    assert "bucket/a.csv" in sink.explain()
    assert "hunter2" not in sink.explain() + repr(sink) + sink._repr_html_()


def test_the_diagram_keeps_text_as_text_and_its_boxes_apart():
    markup = "</text><script>&"
    branch = Flow.filter_not_equal(markup).take(3)
    source = Source.single(markup).via_graph(diamond(Broadcast(3), Concat(3), branch, branch))
    picture = ElementTree.fromstring(source._repr_html_())
    tags = {element.tag.rpartition("}")[2] for element in picture.iter()}
    assert tags == {"svg", "g", "title", "rect", "text", "path"}
    assert f"single({markup!r})" in [text.text for text in picture.iterfind(".//{*}text")]
    boxes = [
        [float(box.get(name)) for name in ("y", "x", "width")]
        for box in picture.iterfind(".//{*}rect")
    ]
    assert (len(boxes), len(picture.findall("{*}path"))) == (8, 9)
    for (y, x, width), (next_y, next_x, _) in itertools.pairwise(sorted(boxes)):
        assert y < next_y or x + width < next_x


def test_the_report_runs_nothing_unless_metrics_are_asked_for():
    calls = []
    source = (
        Source.from_arrow(TABLE.to_batches(25))
        .filter(col("n") % 5 == 0, backend="auto")
        .map_batches(lambda batch: calls.append(1) or batch, output_schema=TABLE.schema)
    )
    report = source.execution_report()
    assert [(n.index, n.kind, n.lowerable, n.executor_tier) for n in report.nodes] == [
        (0, "from_arrow", True, "native"),
        (1, "filter", True, "native"),
        (2, "map_batches", False, "python"),
    ]
    assert report.nodes[1].requested_backend == "auto"
    assert report.nodes[1].selected_backend == "arrow_rust"
    assert report.metrics_snapshot() == calls == []

    metrics = source.execution_report("counts").metrics_snapshot()
    assert [(m.rows_in, m.rows_out) for m in metrics] == [(0, 100), (100, 20), (20, 20)]
    assert metrics[2].batches_in == metrics[2].batches_out == len(calls)
    assert not any(m.processing_time_ns for m in metrics)
    with pytest.raises(BuildError, match="metrics_level"):
        source.execution_report("all")


def test_a_graphs_report_has_its_output():
    report = diamond(Partition(2), Concat(2), Flow.drop(1)).execution_report(range(5), "counts")
    assert report.output == [2, 4, 1, 3]
    assert [(m.stage_name, m.elements_in, m.elements_out) for m in report.node_metrics] == [
        ("Partition", 5, 5),
        ("Concat", 4, 4),
        ("drop", 3, 2),
    ]


@pytest.mark.parametrize("level", ["off", "counts", "timing", "stalls"])
def test_asking_for_a_report_never_writes(level, tmp_path):
    path, recorder = tmp_path / "out.db", Recorder()
    table = Sink.write(SQLSink(f"sqlite:///{path}", "t", mode="append"))
    job = Source.range(5).to_mat(fan_out(Broadcast(2), table, Sink.write(recorder)))
    job.execution_report(level)
    assert (path.exists(), recorder.ending) == (False, None)
    completion = job.run(metrics_level=level)
    reports = completion.execution_report(), job.execution_report(level)
    for report in reports:
        counts = [node.rows_in for node in report.node_metrics]
        assert counts == ([] if level == "off" else [0, 5, 5, 5])
        assert report.nodes[2].kind == "write"
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM t").fetchone() == (5,)
    assert (completion.wait(), recorder.rows) == ((5, 5), 5)


def test_the_report_of_a_source_or_a_graph_leaves_the_sinks_inside_it_alone():
    def tapped(builder):
        fan = builder.add(Broadcast(2))
        builder.connect(fan.outlet(0), builder.add(Sink.write(recorder)).inlet())
        return FlowShape(fan.inlet(), fan.outlet(1))

    recorder = Recorder()
    graph = GraphDsl.create(tapped)
    assert graph.execution_report(range(3)).output == [0, 1, 2]
    assert Source.range(3).via_graph(graph).execution_report("counts").node_metrics[2].rows_in == 3
    assert (recorder.rows, recorder.ending) == (0, None)


def test_timings_point_at_the_slow_node():
    slow = Sink.write(Recorder(lambda batch: time.sleep(batch.num_rows / 1e7)))
    job = Source.range(3_000_000).to_mat(fan_out(Broadcast(2), slow, Sink.for_each_count()))
    report = job.run(metrics_level="stalls").execution_report()
    source, broadcast, write, count = report.node_metrics
    assert report.output == (3_000_000, 3_000_000)
    assert write.processing_time_ns >= 0.3e9 > count.processing_time_ns
    assert source.backpressure_stall_time_ns + broadcast.backpressure_stall_time_ns > 0
    assert write.queue_depth is not None
