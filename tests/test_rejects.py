"""Bad records set aside: one shape for all, a limit, and counts that add up."""

import json
import random

import pytest
import tamis
from tamis import (
    CastError,
    CastTypes,
    CSVSource,
    Explode,
    FilterRows,
    JSONSink,
    Limit,
    MapRows,
    ParseError,
    PlanError,
    col,
    scan,
)

SHAPE = ["source", "line", "stage", "column", "error", "raw"]
TO_INT = CastTypes({"n": int})


class Rejects(JSONSink):
    def __init__(self, path):
        super().__init__(path)
        self.path = path

    def rows(self, *names):
        rows = list(map(json.loads, self.path.read_bytes().splitlines()))
        return [tuple(row[name] for name in names) for row in rows] if names else rows


@pytest.fixture
def rejects(tmp_path):
    return Rejects(tmp_path / "rejects.jsonl")


def no_sevens(row):
    if row["n"] == 7:
        raise ValueError("unlucky")
    return row


@pytest.mark.parametrize("optimize", [True, False])
def test_every_kind_of_bad_row_has_one_shape(write, rejects, optimize):
    path = write("t.csv", 'n,s\n1,a\n2,b,c\nx,"d\ne"\n7,f\n3\n4,g\n')
    pipeline = CSVSource(path) | TO_INT | MapRows(no_sevens)
    assert [row["n"] for row in pipeline.collect(rejects=rejects, optimize=optimize)] == [1, 4]
    assert [list(row) for row in rejects.rows()] == [SHAPE] * 4
    assert rejects.rows("source", "line") == [(str(path), line) for line in (3, 4, 6, 7)]
    long, cast, mapped, short = rejects.rows()
    assert (long["raw"], cast["raw"], short["raw"]) == ("2,b,c", 'x,"d\ne"', "3")
    assert (cast["column"], mapped["column"]) == ("n", None)
    assert "unlucky" in mapped["error"]
    assert "7" in mapped["raw"]
    assert len({long["stage"], cast["stage"], mapped["stage"]}) == 3


@pytest.mark.parametrize(
    ("name", "head", "bad", "tail"),
    [
        ("t.csv", b"n,s\n1,a\n", b'2,"open', b"\n3,c\n"),
        ("t.csv", b"n,s\n1,a\n", b'2,"open', b'\n3,"c"\n'),
        ("t.jsonl", b'\n{"n":1}\n', b'{"n":2,', b'\n{"n":3}\n'),
        ("t.jsonl", b'\n{"n":1}\n', b'{"n":"open}', b'\n{"n":3}\n'),
        ("t.jsonl", b'\n{"n":1}\n', b"garbage", b'\n{"n":3}\n'),
        ("t.jsonl", b'{"n":1}\n{"n":3}\n', b'{"n":', b""),
        ("t.json", b'[\n{"n":1},\n', b'{"n":"x"}', b',\n{"n":3}]'),
        ("t.xml", b"<t>\n<r><n>1</n></r>\n", b"<r><n>x</n></r>", b"\n<r><n>3</n></r></t>"),
    ],
)
def test_a_bad_record_takes_no_neighbour_with_it(write, rejects, name, head, bad, tail):
    pipeline = scan(write(name, head + bad + tail)) | TO_INT
    assert [row["n"] for row in pipeline.collect(rejects=rejects)] == [1, 3]
    assert rejects.rows("line", "raw") == [(3, bad.decode())]


def test_a_rejected_record_shapes_no_column(rejects):
    lines = scan(b'{"n":1}\n{"n":"x","extra":1,\n{"n":2}\n')
    assert lines.collect(rejects=rejects) == [{"n": 1}, {"n": 2}]
    inferred = CSVSource(b"n,m\n1,1\nx,y,z\n2,2\n", infer_types=True)
    assert inferred.collect(rejects=rejects) == [{"n": 1, "m": 1}, {"n": 2, "m": 2}]


def test_a_row_with_two_faults_is_rejected_once(rejects):
    pipeline = CSVSource(b"a,b\nx,y\n1,2\n") | CastTypes({"a": int, "b": int})
    assert pipeline.count(rejects=rejects) == 1
    assert rejects.rows("line", "column") == [(2, "a")]


def test_ill_formed_xml_always_stops(rejects):
    with pytest.raises(ParseError):
        tamis.XMLSource(b"<t><r><n>1</n></r><r><n>2</m></r></t>", "r").count(rejects=rejects)


def test_ambiguity_is_not_a_bad_record(rejects):
    with pytest.raises(CastError, match="decimal="):
        (CSVSource(b'n,s\n1,a\n"1,234",b\n') | CastTypes({"n": float})).count(rejects=rejects)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("infer_types", [False, True])
def test_counts_add_up(tmp_path, tuning, rejects, optimize, threads, infer_types):
    tuning(block_size=128, run_size=512)
    kinds = ["5,a", "50,b", "", "x,c", "1,2,3"]
    lines = ["50,b"] * 200 + random.Random(4).choices(kinds, [8, 8, 1, 1, 1], k=2000)
    data = "\n".join(["n,s", *lines, ""]).encode()
    pipeline = CSVSource(data, infer_types=infer_types) | TO_INT | FilterRows(col("n") > 9)
    out = tmp_path / "out.csv"
    report = pipeline.to_csv(out, rejects=rejects, optimize=optimize, threads=threads)
    bad = [(at + 2, line) for at, line in enumerate(lines) if line in kinds[3:]]
    assert report == tamis.Report(
        rows_read=len(lines),
        rows_skipped=lines.count(""),
        rows_filtered=lines.count("5,a"),
        rows_rejected=len(bad),
        rows_written=lines.count("50,b"),
        rows_added=0,
        bytes_read=report.bytes_read,
    )
    assert rejects.rows("line", "raw") == bad
    assert out.read_text() == "n,s\n" + "50,b\n" * report.rows_written


@pytest.mark.parametrize(
    ("stage", "written"),
    [
        (Explode("l"), 20),
        (Limit(3, offset=2), 3),
        (MapRows(lambda row: row if row["n"] else None), 9),
        (MapRows(lambda row: row if all(row.values()) else None), 9),
    ],
    ids=repr,
)
def test_counts_add_up_when_stages_add_or_drop_rows(tmp_path, stage, written):
    data = "".join(f'{{"n":{n},"l":[1,2]}}\n' for n in range(10)).encode()
    report = (scan(data) | stage).to_json(tmp_path / "out.jsonl")
    assert report.rows_written == written
    gone = report.rows_skipped + report.rows_filtered + report.rows_rejected
    assert report.rows_read + report.rows_added == gone + written


def test_max_errors(write, rejects):
    pipeline, out = CSVSource(b"n\n1\nx\ny\n2\n") | TO_INT, write("out.csv", "old")
    for most in (0, 1):
        with pytest.raises(CastError, match=f"max_errors={most}"):
            pipeline.to_csv(out, rejects=rejects, max_errors=most)
        assert out.read_text() == "old"
        assert rejects.rows("raw") == [("x",), ("y",)][: most + 1]
    assert pipeline.to_csv(out, rejects=rejects, max_errors=2).rows_written == 2


def test_rejecting_every_row_fails(write, rejects):
    out = write("out.csv", "old")
    with pytest.raises(CastError, match="every row"):
        (CSVSource(b"n\nx\ny\n") | TO_INT).to_csv(out, rejects=rejects)
    assert (out.read_text(), len(rejects.rows())) == ("old", 2)


def test_a_clean_run_leaves_no_stale_rejects(rejects):
    rejects.path.write_text('{"stale": true}\n')
    assert CSVSource(b"n\n1\n").count(rejects=rejects) == 1
    assert rejects.rows() == []


def test_nothing_past_a_limit_is_rejected(rejects):
    pipeline = CSVSource(b"n\nx\n1\n2\ny\n") | TO_INT | Limit(2)
    assert pipeline.collect(rejects=rejects) == [{"n": 1}, {"n": 2}]
    assert rejects.rows("raw") == [("x",)]


@pytest.mark.parametrize(
    "terminal", ["to_arrow", "to_pandas", "to_polars", "iter_rows", "to_batches"]
)
def test_every_terminal_takes_rejects(rejects, terminal):
    result = getattr(CSVSource(b"n\nx\n1\n") | TO_INT, terminal)(rejects=rejects)
    assert len(result if hasattr(result, "__len__") else list(result)) == 1
    assert rejects.rows("raw") == [("x",)]


@pytest.mark.parametrize(
    ("sink", "name"), [(tamis.CSVSink, "r.csv"), (tamis.ParquetSink, "r.parquet")]
)
def test_any_sink_takes_rejects(tmp_path, sink, name):
    (CSVSource(b"n\nx\n1\n") | TO_INT).count(rejects=sink(tmp_path / name))
    (row,) = scan(tmp_path / name)
    assert (list(row), row["raw"]) == (SHAPE, "x")


def test_options_that_would_lose_rejects_are_refused(rejects):
    with pytest.raises(PlanError, match="rejects="):
        CSVSource(b"n\n1\n").count(max_errors=5)
    with pytest.raises(PlanError, match="both"):
        CSVSource(b"n\n1\n").to_json(rejects.path, rejects=rejects)


def test_rejects_that_cannot_be_written_fail_the_run(write, tmp_path):
    out = write("out.csv", "old")
    with pytest.raises(tamis.SinkError):
        (CSVSource(b"n\nx\n1\n") | TO_INT).to_csv(out, rejects=JSONSink(tmp_path / "no/r.jsonl"))
    assert out.read_text() == "old"


@pytest.mark.parametrize("run_size", [1, 10**6])
def test_a_form_feed_is_its_own_bad_line_of_json(tmp_path, tuning, run_size):
    tuning(run_size=run_size)
    rejects = tmp_path / "rejects.jsonl"
    source = tamis.JSONSource(b'{"a":1}\n{"a":2}\n\f\n{"a":3}\n\f{"a":4}\n{"a":5}\n')
    assert source.collect(rejects=JSONSink(rejects)) == [{"a": n} for n in (1, 2, 3, 5)]
    assert [json.loads(line)["line"] for line in rejects.read_text().split("\n")[:-1]] == [3, 5]
