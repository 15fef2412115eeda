"""Formats from outside: a Python source that takes the plan, a Python sink, and finding them."""

import operator
import os
import subprocess
import sys

import pyarrow as pa
import pytest
import tamis
from tamis import CastTypes, CSVSource, FilterRows, Limit, RenameFields, ScanPlan, SelectFields, col

ROWS = [{"n": n, "name": f"item {n}", "size": str(n * 5)} for n in range(20)]
OPS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Indifferent(tamis.Source):
    def __init__(self):
        self.plans = []

    def columns(self):
        return {"n": int, "name": str, "size": str}

    def read(self, plan):
        self.plans.append(plan)
        rows = [row for row in ROWS if all(OPS[op](row[k], v) for k, op, v in plan.filters)]
        for row in rows[: plan.limit]:
            yield row if plan.columns is None else {name: row[name] for name in plan.columns}


class Eager(Indifferent):
    def accept(self, plan):
        return plan


class Memory(tamis.Sink):
    def __init__(self, fails_in=None):
        self.fails_in, self.calls, self.rows = fails_in, [], []

    def _called(self, name):
        self.calls.append(name)
        if name == self.fails_in:
            raise ZeroDivisionError

    def open(self, schema):
        self.schema = schema
        self._called("open")
        return self

    def write(self, batch):
        self.rows += batch.to_pylist()
        self._called("write")

    def commit(self):
        self._called("commit")

    def abort(self):
        self._called("abort")


def test_a_source_is_offered_the_plan_in_its_own_names():
    source = Eager()
    pipeline = (
        source | RenameFields({"n": "id"}) | FilterRows(col("id") > 17) | SelectFields("name")
    )
    assert pipeline.collect() == [{"name": "item 18"}, {"name": "item 19"}]
    assert source.plans == [ScanPlan(["n", "name"], (("n", ">", 17),))]
    assert "takes the columns, n > 17" in pipeline.explain()


def test_a_source_is_offered_a_limit():
    source = Eager()
    assert (source | Limit(2, offset=3)).collect() == ROWS[3:5]
    assert source.plans[-1].limit == 5


def test_a_source_gets_only_what_it_accepted():
    source = Indifferent()
    pipeline = source | FilterRows(col("n") == 3) | Limit(1)
    assert "none of the plan" in pipeline.explain()
    assert pipeline.collect() == [ROWS[3]]
    assert source.plans == [ScanPlan()]


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        (Limit(5) | FilterRows(col("n") > 2), [3, 4]),
        (FilterRows(col("n") % 5 == 0) | Limit(2), [0, 5]),
        (FilterRows(col("size") > 85), [18, 19]),
        (FilterRows((col("n") < 1) | (col("n") > 18)), [0, 19]),
        (FilterRows(tamis.lit(2) > col("n")), [0, 1]),
        (FilterRows(lambda row: row["n"] > 9) | Limit(1), [10]),
        (FilterRows(lambda row: row["name"].casefold() == "item 10") | Limit(1), [10]),
        (tamis.WithFields(n=-col("n")) | FilterRows(col("n") > -2), [0, -1]),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_taking_the_plan_changes_no_result(stages, expected):
    for source in (Eager(), Indifferent()):
        assert [row["n"] for row in source | stages] == expected
        assert (source | stages).count() == len(expected)


def test_a_source_that_is_asked_for_no_columns_is_still_counted():
    assert Eager().count() == len(ROWS)


def test_a_source_without_columns_mixes_dicts_and_tables():
    class Mixed(tamis.Source):
        def read(self, plan):
            yield {"a": 1}
            yield pa.table({"b": ["x"], "a": [2.5]})

    assert Mixed().collect() == [{"a": 1, "b": None}, {"a": 2.5, "b": "x"}]


def test_a_source_that_fails_is_the_cause():
    class Failing(Indifferent):
        def read(self, plan):
            yield from ROWS
            raise ZeroDivisionError

    sink = Memory()
    with pytest.raises(tamis.TamisError, match="Failing") as caught:
        Failing().write(sink)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert "commit" not in sink.calls


@pytest.mark.parametrize("row", [{"n": "seven"}, {"n": 1.5}, ["n"]], ids=str)
def test_a_row_that_breaks_the_declared_columns_is_an_error(row):
    class Wrong(Indifferent):
        def read(self, plan):
            yield row

    with pytest.raises(tamis.TamisError, match="Wrong"):
        Wrong().collect()


def test_a_sink_gets_the_schema_every_row_in_order_and_one_commit(tuning):
    tuning(block_size=256, run_size=256)
    sink, data = Memory(), b"n\n" + b"".join(b"%d\n" % n for n in range(3000)) + b"0.5\n"
    assert CSVSource(data, infer_types=True).write(sink).rows_written == 3001
    assert sink.schema == pa.schema({"n": pa.float64()})
    assert [row["n"] for row in sink.rows] == [*range(3000), 0.5]
    assert [call for call in sink.calls if call != "write"] == ["open", "commit"]


@pytest.mark.parametrize("step", ["open", "write", "commit"])
def test_a_sink_that_fails_is_aborted_and_is_the_cause(step):
    sink = Memory(fails_in=step)
    with pytest.raises(tamis.SinkError) as caught:
        Eager().write(sink)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert sink.calls[sink.calls.index(step) + 1 :] == ([] if step == "open" else ["abort"])


def test_a_bad_record_aborts_a_sink_unless_another_takes_it():
    pipeline = CSVSource(b"n\n1\nx\n") | CastTypes({"n": int})
    aborted, sink, rejects = Memory(), Memory(), Memory()
    with pytest.raises(tamis.CastError):
        pipeline.write(aborted)
    assert "commit" not in aborted.calls
    assert aborted.calls.count("open") == aborted.calls.count("abort")
    pipeline.write(sink, rejects=rejects)
    assert (sink.rows, [row["raw"] for row in rejects.rows]) == ([{"n": 1}], ["x"])


def test_register_format(monkeypatch):
    monkeypatch.setattr("tamis.registry._registered", {})
    tamis.register_format(
        "Echo", lambda path, **more: tamis.IterSource([{path: more["n"]}]), ".eko"
    )
    assert tamis.scan("a.EKO", n=1).collect() == [{"a.EKO": 1}]
    assert tamis.scan("a.csv", format="echo", n=2).collect() == [{"a.csv": 2}]
    with pytest.raises(tamis.PlanError, match="echo"):
        tamis.scan("a.csv", format="unknown")


PLUGIN = """
import tamis

class Fixed(tamis.Source):
    def __init__(self, path):
        self.path = path

    def read(self, plan):
        with open(self.path) as lines:
            yield from ({"code": line[:2], "name": line[2:].strip()} for line in lines)
"""


def test_an_entry_point_serves_scan_and_the_command_line(write, tmp_path):
    write("fixed.py", PLUGIN)
    write("fixed-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: fixed\nVersion: 1\n")
    write("fixed-1.dist-info/entry_points.txt", "[tamis.formats]\nfw = fixed:Fixed\n")
    path = write("t.fw", "FRFrance\n")

    def output(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-m", "tamis", *arguments]
        return subprocess.check_output(command, env=environment, text=True, timeout=60)

    assert output("convert", path, "-") == "code,name\nFR,France\n"
    assert output("peek", path).endswith(f"tamis.scan({str(path)!r}).to_arrow()\n")
