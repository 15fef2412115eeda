"""A pipe in shards ends as it does in one process, whatever its input and however it fails."""

import gzip
import io
import json
import os
import shutil
import sqlite3
import stat
import threading
import time
from datetime import datetime, timezone
from decimal import Decimal
from xml.sax.saxutils import escape

import pyarrow as pa
import pytest
from loads import ROWS, Person, as_csv, compared, files_in, line_of, people
from pyarrow import parquet
from pydantic import BaseModel
from tamis import (
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    Engine,
    FilterRows,
    IterSink,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    MapRows,
    MultiProcessEngine,
    ParquetSink,
    ParquetSource,
    ParseError,
    Pipe,
    PipeManager,
    PipeStatus,
    PlanError,
    SelectFields,
    SinkError,
    SQLSource,
    TamisError,
    ValidationError,
    XMLSource,
    col,
)

BAD = {0, 1400, 1501, ROWS - 1}
GOOD = [row for row in people() if row["id"] not in BAD]


@pytest.fixture(autouse=True)
def small_runs(tuning):
    tuning(run_size=4096)


def rows_of(content):
    return [json.loads(line) for line in content.splitlines()]


def in_json_lines(write, rows):
    return JSONSource(write("in.jsonl", "\n".join(map(json.dumps, rows))))


def in_json_array(write, rows):
    return JSONSource(write("in.json", json.dumps({"data": rows}, indent=1)), records="data")


def in_xml(write, rows):
    record = '<p id="{}" age="{}"><!-- <p id="0"/> --><note>{}</note></p>\n'
    body = "".join(record.format(row["id"], row["age"], escape(row["note"])) for row in rows)
    return XMLSource(write("in.xml", f"<all>\n{body}</all>"), "p")


def in_parquet(write, rows):
    path = write("in.parquet", b"")
    parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=250)
    return ParquetSource(path)


def in_many_files(write, rows):
    for number, start in enumerate(range(0, len(rows), 700)):
        path = write(f"in/{number}.csv", as_csv(rows[start : start + 700]))
    return CSVSource(path.with_name("*.csv"))


def in_a_table(write, rows):
    with sqlite3.connect(path := write("in.db", b"")) as database:
        database.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, note TEXT, age INTEGER)")
        database.executemany("INSERT INTO people VALUES (:id, :note, :age)", rows)
    return SQLSource(f"sqlite:///{path}", table="people", page_by="id", page_size=400)


@pytest.mark.parametrize(
    "stored", [in_json_lines, in_json_array, in_xml, in_parquet, in_many_files, in_a_table]
)
def test_each_kind_of_input_is_cut(stored, write, tmp_path):
    source = stored(write, people(BAD))
    manager, counts, files = compared(tmp_path, source, workers=3, schema_model=Person)
    assert rows_of(files["out"]) == GOOD
    assert (counts.rows_rejected, len(manager.worker_reports)) == (len(BAD), 3)


def test_a_compressed_file_and_a_limit_go_to_one_worker(write, tmp_path):
    packed = CSVSource(write("a/in.csv.gz", gzip.compress(as_csv(people(BAD)).encode())))
    _, _, files = compared(tmp_path / "a", packed, schema_model=Person)
    assert rows_of(files["out"]) == GOOD
    (tmp_path / "b").mkdir()
    _, _, files = compared(tmp_path / "b", in_a_table(write, people()) | Limit(5, offset=2))
    assert rows_of(files["out"]) == people()[2:7]


def test_types_spellings_and_row_numbers_are_those_of_the_whole_input(write, tmp_path):
    lines = [f"{number},03/04/2025" for number in range(20_000)]
    path = write("in.csv", "\n".join(["n,day", "a,ragged,row", *lines, "0.5,25/04/2025"]))
    source = CSVSource(path, infer_types=True, row_number_column="row") | CastTypes({"day": "date"})
    _, _, files = compared(tmp_path, source)
    assert files["out"].startswith(b'{"n":0.0,"day":"2025-04-03","row":')


def test_categories_decimals_and_zones_survive_the_parts(write, tmp_path):
    class Sale(BaseModel):
        price: Decimal
        at: datetime | None = None

    path = write("in.csv", "price,at\n" + "1.5,\n" * 20_000 + "1.255,2025-01-02T03:04:05Z\n")
    runs = {"kinds": (CSVSource(path) | CastTypes({"price": "category"}), None)}
    runs["sales"] = (CSVSource(path), Sale)
    for name, (source, model) in runs.items():
        pipe = Pipe(source, ParquetSink(tmp_path / name), schema_model=model)
        PipeManager.parallelize_pipe(pipe, 2).run()
    assert pa.types.is_dictionary(parquet.read_schema(tmp_path / "kinds").field("price").type)
    sales = parquet.read_table(tmp_path / "sales").to_pylist()
    assert sales[-2:] == [
        {"price": Decimal("1.5"), "at": None},
        {"price": Decimal("1.255"), "at": datetime(2025, 1, 2, 3, 4, 5, tzinfo=timezone.utc)},
    ]


@pytest.mark.parametrize("kept", [range(ROWS - 5, ROWS), range(0)], ids=["some", "none"])
def test_parts_without_rows(kept, write, tmp_path):
    def reshape(entries):
        for entry in entries:
            entry["raw_data"] = {"id": entry["position"]}
        return [entry for entry in entries if entry["position"] in kept]

    source = CSVSource(write("in.csv", as_csv(people())))
    _, _, files = compared(tmp_path, source, sink=CSVSink, pre_validation_hooks=[reshape])
    assert files["out"].decode().split()[1:] == list(map(str, kept))


def test_a_stage_may_name_a_key_that_only_late_rows_have(write, tmp_path):
    mark = MapRows(lambda row: {**row, "last": True} if row["id"] == str(ROWS - 1) else row)
    source = CSVSource(write("in.csv", as_csv(people()))) | mark | SelectFields(["id", "last"])
    _, _, files = compared(tmp_path, source)
    assert rows_of(files["out"])[-1] == {"id": str(ROWS - 1), "last": True}


def test_an_input_without_rows(write, tmp_path):
    source = CSVSource(write("in.csv", as_csv([])))
    _, _, files = compared(tmp_path, source, sink=CSVSink, schema_model=Person)
    assert files == {"out": b"id,note,age\n", "errors": b""}


@pytest.mark.parametrize("most", [0, 2, 3, 4])
def test_max_errors(most, write, tmp_path):
    source = CSVSource(write("in.csv", as_csv(people(BAD))))
    _, _, files = compared(tmp_path, source, workers=3, schema_model=Person, max_errors=most)
    assert [r["line"] for r in rows_of(files["errors"])] == [*map(line_of, sorted(BAD))][: most + 1]
    assert ("out" in files) == (most == len(BAD))


@pytest.mark.parametrize(("last", "kind"), [("1,2,3", ParseError), ("x,2", CastError)])
def test_the_error_past_max_errors_has_its_own_class(last, kind, write, tmp_path):
    path = write("in.csv", "a,b\ny,1\n" + "1,2\n" * 20_000 + last)
    _, error, _ = compared(tmp_path, CSVSource(path) | CastTypes({"a": int}), max_errors=1)
    assert (error[0], error[4]) == (kind, 20_003)


@pytest.mark.parametrize(("most", "ending"), [(1, "max_errors=1"), (2, "ZeroDivisionError")])
def test_max_errors_and_a_later_exception(most, ending, write, tmp_path):
    def divide(entries):
        return [entry for entry in entries if 1 / (entry["position"] - ROWS + 1)]

    source = CSVSource(write("in.csv", as_csv(people(bad={0, 2000}))))
    options = {"pre_validation_hooks": [divide], "max_errors": most, "batch_size": 100}
    _, error, _ = compared(tmp_path, source, schema_model=Person, **options)
    assert ending in error[1]


@pytest.mark.parametrize("spared", [0, 1])
def test_every_row_rejected_is_judged_over_all_workers(spared, write, tmp_path):
    source = CSVSource(write("in.csv", as_csv(people(bad=range(ROWS - spared)))))
    _, ending, files = compared(tmp_path, source, schema_model=Person)
    assert len(rows_of(files["errors"])) == ROWS - spared
    assert "out" in files if spared else f"every row was rejected ({ROWS} in all)" in ending[1]


def test_rejecting_all_that_a_filter_leaves_is_no_failure(write, tmp_path):
    source = CSVSource(write("in.csv", as_csv(people(bad={0})))) | FilterRows(col("id") == "0")
    _, counts, _ = compared(tmp_path, source, schema_model=Person)
    assert (counts.rows_rejected, counts.rows_written) == (1, 0)


def test_the_first_error_in_the_input_is_raised_though_another_comes_sooner(write, tmp_path):
    def dawdle(entries):
        time.sleep(0.5 * (entries[0]["position"] == 0))
        return entries

    source = CSVSource(write("in.csv", as_csv(people(bad={1200, 1700}))))
    options = {"schema_model": Person, "pre_validation_hooks": [dawdle], "rejects": False}
    _, error, files = compared(tmp_path, source, **options)
    assert (error[0], error[4], files) == (ValidationError, line_of(1200), {})


def test_a_truncated_document_fails_as_it_does_alone(write, tmp_path):
    source = XMLSource(write("in.xml", "<all>" + '<p id="1"/>\n' * 20_000), "p")
    _, error, files = compared(tmp_path, source)
    assert (error[0], files) == (ParseError, {})


def test_the_output_may_replace_the_input_in_a_folder_named_like_a_glob(write):
    path = write("a[1]*/in.csv", as_csv(people()))
    manager = PipeManager.parallelize_pipe(Pipe(CSVSource(path), CSVSink(path)), 2)
    for _ in range(2):
        assert manager.run().success_count == ROWS
    assert files_in(path.parent) == {"in.csv": as_csv(people()).encode()}


@pytest.mark.parametrize(
    "source",
    [
        lambda: IterSource(iter([{"a": "1"}])),
        lambda: CSVSource(io.BytesIO(b"a\n1\n")),
        lambda: CSVSource(b"a\n1\n").to_frame(),
    ],
    ids=["iterator", "file object", "frame"],
)
def test_an_input_of_this_process_is_read_here(source):
    def sign(entries):
        entries[0]["raw_data"]["pid"] = os.getpid()
        return entries

    rows = IterSink()
    PipeManager.parallelize_pipe(Pipe(source(), rows, pre_validation_hooks=[sign]), 2).run()
    assert list(rows) == [{"a": "1", "pid": os.getpid()}]


def test_pipes_succeed_and_fail_apart(tmp_path):
    inputs = [as_csv(people(bad, count=3)).encode() for bad in ((), {1}, ())]
    pipes = [
        Pipe(CSVSource(text), JSONSink(tmp_path / str(number)), schema_model=Person)
        for number, text in enumerate(inputs)
    ]
    manager = PipeManager(pipes, workers=1)
    with pytest.raises(ValidationError):
        manager.run()
    assert [report.status for report in manager.pipe_reports] == [
        "completed",
        "failed",
        "completed",
    ]
    assert manager.get_pipe_report(1).exception is manager.report.exception
    assert sorted(files_in(tmp_path)) == ["0", "2"]
    turns = sorted((report.start_time, report.end_time) for report in manager.worker_reports)
    assert turns[0][1] <= turns[1][0]


@pytest.mark.parametrize("status", [0, 3])
def test_a_worker_that_exits_has_not_succeeded(status, tmp_path):
    hooks = [lambda entries: os._exit(status)]
    pipe = Pipe(CSVSource(b"a\n1\n"), CSVSink(tmp_path / "out"), pre_validation_hooks=hooks)
    with pytest.raises(TamisError, match=f"a worker was lost: it exited with status {status}"):
        PipeManager([pipe]).run()
    assert files_in(tmp_path) == {}


def test_an_exception_that_holds_a_lock_still_arrives(tmp_path):
    def fail(entries):
        raise LookupError("no such key", threading.Lock())

    pipe = Pipe(CSVSource(b"a\n1\n"), CSVSink(tmp_path / "out"), pre_validation_hooks=[fail])
    with pytest.raises(TamisError, match="no such key") as caught:
        PipeManager([pipe]).run()
    assert type(caught.value.__cause__) is LookupError


class Elsewhere(Engine):
    """Its workers see what is left after `hide`."""

    def __init__(self, hide, **options):
        super().__init__(**options)
        self.hide = hide

    def launch(self, order, threads):
        self.hide()
        return MultiProcessEngine().launch(order, threads)


def test_a_worker_that_does_not_share_the_storage_or_the_input_says_so(write, tmp_path):
    path, out = write("in.csv", "a\n1\n"), write("results/out", "older")
    for hide, kind, message in (
        (lambda: shutil.rmtree(*out.parent.glob(".*")), SinkError, "cannot see the storage"),
        (lambda: path.write_text("a\n1\n2\n"), PlanError, "does not see the same file"),
        (path.unlink, PlanError, f"cannot see {path}"),
    ):
        manager = PipeManager([Pipe(CSVSource(path), CSVSink(out))], Elsewhere(hide))
        with pytest.raises(kind, match=f"a worker {message}"):
            manager.run()
        assert files_in(out.parent) == {"out": b"older"}


def test_mistakes_are_named_before_any_worker_starts(tmp_path):
    def pipe(**options):
        return Pipe(CSVSource(b"a\n1\n"), CSVSink(tmp_path / "out"), **options)

    lock = threading.Lock()
    manager = PipeManager([pipe(pre_validation_hooks=[lambda entries: lock and entries])])
    with pytest.raises(PlanError, match=r"cannot be sent to a worker.*lock[\s\S]*setup"):
        manager.start()
    assert manager.report.status is PipeStatus.PENDING
    with pytest.raises(SinkError, match=r"cannot write in .*absent"):
        PipeManager([pipe()], MultiProcessEngine(storage=tmp_path / "absent")).run()
    with pytest.raises(FileNotFoundError):
        PipeManager([Pipe(CSVSource(tmp_path / "absent.csv"), CSVSink(tmp_path / "out"))]).run()
    with pytest.raises(PlanError, match="two pipes cannot both write"):
        PipeManager([pipe(), pipe()])
    with pytest.raises(PlanError, match="workers must be"):
        PipeManager.parallelize_pipe(pipe(), 0)
    with pytest.raises(TypeError, match="takes an instance"):
        PipeManager([pipe()], MultiProcessEngine)
    assert files_in(tmp_path) == {}


@pytest.mark.parametrize("name", ["middle.jsonl", "*.jsonl"])
def test_a_pipe_cannot_read_what_another_writes(name, write, tmp_path):
    first = Pipe(IterSource([{"n": 2}]), JSONSink(write("middle.jsonl", '{"n": 1}')))
    with pytest.raises(PlanError, match="which another writes"):
        PipeManager([first, Pipe(JSONSource(tmp_path / name), IterSink())])


def test_reports_taken_before_the_start_are_live(tmp_path):
    manager = PipeManager([Pipe(IterSource([{"n": 1}]), JSONSink(tmp_path / "out"))])
    (report,) = manager.pipe_reports
    manager.run()
    assert report.success_count == 1


def test_an_unread_iter_sink_does_not_lose_another_pipes_file_in_silence(tmp_path):
    def dawdle(entries):
        time.sleep(0.1)
        return entries

    source = IterSource([{"n": 1}] * 200)
    slow = Pipe(source, JSONSink(tmp_path / "out"), None, None, [dawdle], batch_size=1)
    manager = PipeManager([Pipe(source, IterSink(1)), slow], workers=2)
    with pytest.raises(SinkError, match="was not written"), manager:
        pass


def test_parts_are_private(write, tmp_path):
    modes = []

    def look():
        modes.extend(stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(".*.parts"))

    pipe = Pipe(CSVSource(write("in.csv", "a\n1\n")), CSVSink(tmp_path / "out"))
    PipeManager([pipe], Elsewhere(look)).run()
    assert modes == [0o700]


@pytest.mark.parametrize("managed", [False, True])
def test_a_named_pipe_is_opened_only_by_the_run(managed, tmp_path):
    os.mkfifo(path := tmp_path / "in.csv")
    runnable = Pipe(CSVSource(path), rows := IterSink())
    if managed:
        runnable = PipeManager.parallelize_pipe(runnable, 2)
    with runnable:
        path.write_text("a\n1\n")
    assert list(rows) == [{"a": "1"}]


@pytest.mark.parametrize("share", [0.001, 0.002])
def test_max_errors_as_a_share_is_judged_over_all_workers(share, write, tmp_path):
    source = CSVSource(write("in.csv", as_csv(people(bad={0, 1, 2, 3}))))
    _, _, files = compared(tmp_path, source, workers=3, schema_model=Person, max_errors=share)
    assert ("out" in files, len(rows_of(files["errors"]))) == (share > 4 / ROWS, 4)


@pytest.mark.parametrize("managed", [False, True])
def test_no_sink_destroys_an_input(managed, write, tmp_path):
    first, _ = (write(name, as_csv(people(bad={1}))) for name in ("day1.csv", "day2.csv"))
    (link := tmp_path / "link").symlink_to(first)
    days, before = CSVSource(tmp_path / "day*.csv"), files_in(tmp_path)
    for pipe, message in (
        (Pipe(days, IterSink(9000), CSVSink(first), Person), "which is an input"),
        (Pipe(days, IterSink(9000), CSVSink(link), Person), "which is an input"),
        (Pipe(days, CSVSink(first)), "one of the inputs"),
        (Pipe(CSVSource(first), CSVSink(first), None, None, [lambda entries: []]), "no rows"),
    ):
        with pytest.raises(TamisError, match=message):
            (PipeManager.parallelize_pipe(pipe, 2) if managed else pipe).run()
        assert files_in(tmp_path) == before


def test_all_shards_read_one_version_of_the_input(write, tmp_path):
    path, launches = write("in.csv", as_csv(people())), []

    def replace_before_the_second():
        if launches:
            write("new.csv", as_csv(people()).replace("said", "SAID")).replace(path)
        launches.append(None)

    pipe = Pipe(CSVSource(path), JSONSink(tmp_path / "out"))
    with pytest.raises(ParseError, match=r"changed|not the one that was cut"):
        PipeManager.parallelize_pipe(pipe, 2, Elsewhere(replace_before_the_second)).run()
    assert list(files_in(tmp_path)) == ["in.csv"]


@pytest.mark.parametrize("pattern", ["*.jsonl", "**/*.jsonl"])
def test_a_pipe_cannot_read_a_glob_that_anothers_new_output_would_match(pattern, write, tmp_path):
    write("old.jsonl", '{"n": 1}')
    first = Pipe(IterSource([{"n": 2}]), JSONSink(tmp_path / "new.jsonl"))
    with pytest.raises(PlanError, match="which another writes"):
        PipeManager([first, Pipe(JSONSource(tmp_path / pattern), IterSink())])
