"""Every engine, on a real cluster of two workers, does what one process does."""

import json
import os
import signal
import sqlite3
import sys
from pathlib import Path

import pytest
from loads import ROWS, Person, Stall, as_csv, compared, eventually, files_in, line_of, people
from pydantic import BaseModel, field_validator
from tamis import (
    CSVSource,
    IterSink,
    JSONSink,
    JSONSource,
    Pipe,
    PipeManager,
    PipeStatus,
    PlanError,
    SQLSink,
    TamisError,
    ValidationError,
)

sys.path.append(str(Path(__file__).parents[1] / "connectors"))


@pytest.fixture(autouse=True)
def small_runs(tuning):
    tuning(run_size=4096)


@pytest.fixture(scope="module")
def s3():
    import servers

    try:
        with servers.S3() as server:
            yield server
    except servers.Unavailable as cause:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no S3 server: {cause}")


@pytest.fixture
def stalled(engine, write, tmp_path):
    """A manager whose two workers are under way, its hook, and its folder with an older output."""
    stall, out = Stall(tmp_path / "signs"), write("results/out", "older")
    source = CSVSource(write("in.csv", as_csv(people(bad={1}))))
    errors = JSONSink(out.with_name("errors"))
    pipe = Pipe(source, JSONSink(out), errors, Person, [stall], batch_size=5)
    manager = PipeManager.parallelize_pipe(pipe, 2, engine())
    manager.start()
    try:
        eventually(lambda: len(stall.pids()) == 2 or not manager.is_running)
        assert not manager.wait(0)
        yield manager, stall, out.parent
    finally:
        manager.shutdown()


def test_output_order_rejects_and_counts_with_relative_paths(engine, tmp_path, monkeypatch):
    class Shouted(BaseModel):
        id: int
        note: str
        age: int

        @field_validator("age")
        @classmethod
        def is_born(cls, age):
            if age < 0:
                raise ValueError("not born")
            return age

    def drop_and_mark(entries):
        for entry in entries:
            if entry["position"] > ROWS - 9 and "validated_data" in entry:
                entry["validated_data"]["late"] = entry["position"]
        return [entry for entry in entries if entry["position"] % 10 != 5]

    monkeypatch.chdir(tmp_path)
    bad = range(0, ROWS, 100)
    Path("in.csv").write_text(as_csv(people(bad)) + "one,too,many,values\n")
    hooks = {"schema_model": Shouted, "post_validation_hooks": [drop_and_mark]}
    manager, counts, files = compared(Path(), CSVSource("in.csv"), engine(), **hooks)

    kept = [row for row in people() if row["id"] not in bad and row["id"] % 10 != 5]
    assert [json.loads(line) for line in files["out"].splitlines()] == [
        {**row, "late": row["id"] if row["id"] > ROWS - 9 else None} for row in kept
    ]
    rejects = [json.loads(line) for line in files["errors"].splitlines()]
    assert [reject["line"] for reject in rejects] == [*map(line_of, bad), line_of(ROWS)]
    assert {reject["source"] for reject in rejects} == {"in.csv"}
    assert (counts.rows_written, counts.rows_filtered) == (len(kept), ROWS // 10)
    assert [report.success_count > 0 for report in manager.worker_reports] == [True, True]


def test_max_errors_holds_over_all_workers(engine, write, tmp_path):
    source = CSVSource(write("in.csv", as_csv(people(bad={1, 2, ROWS - 3, ROWS - 2, ROWS - 1}))))
    _, error, files = compared(tmp_path, source, engine(), schema_model=Person, max_errors=3)
    assert (error[0], error[4]) == (ValidationError, line_of(ROWS - 2))
    assert list(files) == ["errors"]


def test_an_exception_keeps_its_class_and_cause(engine, write, tmp_path):
    class Refused(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")
            self.code = code

    def refuse(entries):
        if entries[-1]["position"] == ROWS - 1:
            raise Refused(code=7) from KeyError("deep")
        return entries

    source = CSVSource(write("in/in.csv", as_csv(people())))
    pipe = Pipe(source, JSONSink(tmp_path / "out"), pre_validation_hooks=[refuse])
    manager = PipeManager.parallelize_pipe(pipe, 2, engine())
    with pytest.raises(TamisError, match="the hook refuse raised Refused: code 7") as caught:
        manager.run()
    cause = caught.value.__cause__
    assert (type(cause), cause.code, repr(cause.__cause__)) == (Refused, 7, "KeyError('deep')")
    assert ", in refuse" in cause.__notes__[0]
    assert manager.report.status is PipeStatus.FAILED
    assert list(files_in(tmp_path)) == ["in"]


def test_the_report_is_live_and_shutdown_stops_the_workers(stalled):
    manager, stall, folder = stalled
    assert os.getpid() not in stall.pids()
    eventually(lambda: all(report.total_processed for report in manager.worker_reports))
    assert 0 < manager.report.total_processed < ROWS
    assert manager.report.status is PipeStatus.RUNNING
    assert manager.shutdown()
    assert manager.report.status is PipeStatus.ABORTED
    assert files_in(folder) == {"out": b"older"}
    eventually(lambda: sorted(stall.pids("ended")) == sorted(stall.pids()), seconds=5)


def test_a_killed_worker_leaves_all_or_nothing(stalled):
    manager, stall, folder = stalled
    os.kill(stall.pids()[0], signal.SIGKILL)
    stall.release()
    if "Dask" in repr(manager.engine):  # which runs the shard again
        manager.wait()
        files = files_in(folder)
        assert [json.loads(line) for line in files.pop("out").splitlines()] == [
            row for row in people() if row["id"] != 1
        ]
        assert json.loads(files.pop("errors"))["line"] == line_of(1)
        assert (files, manager.report.total_processed) == ({}, ROWS)
    else:
        with pytest.raises(TamisError, match="a worker was lost"):
            manager.wait()
        assert manager.report.status is PipeStatus.FAILED
        assert files_in(folder) == {"out": b"older"}


def test_several_pipes_and_named_storage(engine, write, tmp_path):
    (storage := tmp_path / "storage").mkdir()
    source = CSVSource(write("in.csv", as_csv(people(count=5))))
    rows, database = IterSink(), tmp_path / "out.db"
    sinks = (rows, SQLSink(f"sqlite:///{database}", "people"), JSONSink(tmp_path / "out"))
    pipes = [Pipe(source, sink, schema_model=Person) for sink in sinks]
    with PipeManager(pipes, engine(storage=storage)) as manager:
        assert list(rows) == people(count=5)
    assert sqlite3.connect(database).execute("SELECT sum(id) FROM people").fetchone() == (10,)
    assert [report.success_count for report in manager.pipe_reports] == [5, 5, 5]
    assert manager.report.success_count == 15
    assert files_in(storage) == {}


def test_a_cluster_is_never_assumed_to_share_a_temporary_folder(engine):
    rows = IterSink()
    manager = PipeManager([Pipe(CSVSource(b"a\n1\n"), rows)], engine())
    if manager.engine.is_local:
        manager.run()
        assert list(rows) == [{"a": "1"}]
    else:
        with pytest.raises(PlanError, match=r"nowhere to put their results[\s\S]*storage="):
            manager.start()


def test_input_parts_and_output_in_s3(engine, s3, tmp_path):
    client, prefix, options = s3.client(), tmp_path.name, {"storage_options": s3.storage_options}
    client.put_object(Bucket=s3.bucket, Key=f"{prefix}/in.csv", Body=as_csv(people(bad={7})))
    url = f"s3://{s3.bucket}/{prefix}"
    sinks = [JSONSink(f"{url}/{name}.jsonl", **options) for name in ("out", "errors")]
    pipe = Pipe(CSVSource(f"{url}/in.csv", **options), *sinks, schema_model=Person)
    chosen = engine(storage=url, **options) if engine().is_local else engine()
    manager = PipeManager.parallelize_pipe(pipe, 2, chosen)
    assert manager.run().error_count == 1
    assert len(manager.worker_reports) == 2
    assert JSONSource(f"{url}/out.jsonl", **options).collect() == people()[:7] + people()[8:]
    listed = client.list_objects_v2(Bucket=s3.bucket, Prefix=f"{prefix}/")["Contents"]
    assert [Path(item["Key"]).name for item in listed] == ["errors.jsonl", "in.csv", "out.jsonl"]
