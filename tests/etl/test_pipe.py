"""`Pipe`: its life, its hooks, its report and `IterSink`."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from pipes import USERS, User, each, forever, sifted, until

import cloudpickle
import numpy
import pytest
import tamis.frame as pd
from tamis import (
    BaseHook,
    CSVSink,
    CSVSource,
    EntryStatus,
    FilterRows,
    IterSink,
    IterSource,
    JSONSink,
    JSONSource,
    Pipe,
    PipeStatus,
    PlanError,
    SinkError,
    Source,
    TamisError,
    ValidationError,
    col,
)


class Recorder(BaseHook):
    def __init__(self, log, name="hook", fails=None):
        self.log, self.name, self.fails = log, name, fails

    def note(self, step):
        self.log.append(f"{self.name} {step}")
        if step == self.fails:
            raise KeyError(step)

    def setup(self, store):
        self.note("setup")

    def execute(self, entries, store):
        self.note("execute")
        return entries

    def teardown(self, store):
        self.note("teardown")


def test_files_in_and_out(write, tmp_path):
    out, errors = tmp_path / "out.csv", tmp_path / "errors.jsonl"
    source = CSVSource(write("in.csv", USERS + b"too,many,cells\n"))
    pipe = Pipe(source, CSVSink(out), error_output=JSONSink(errors), schema_model=User)
    report = pipe.report
    assert (report.status, report.total_processed, report.duration) == (PipeStatus.PENDING, 0, 0)
    pipe.start()
    assert pipe.wait() is True
    assert out.read_text() == "name,age\nada,36\ncy,7\ndi,8\n"
    assert [(row["line"], row["stage"]) for row in JSONSource(errors)] == [
        (3, "Validate"),
        (6, "parse"),
    ]
    assert (report.total_processed, report.success_count, report.error_count) == (5, 3, 2)
    assert report.status is PipeStatus.COMPLETED
    assert report.is_finished and not report.has_error and not report.is_alive
    assert report.start_time <= report.end_time
    assert report.items_per_second == 5 / report.duration


@pytest.mark.parametrize("after", [[], [lambda entries: entries]])
def test_a_bad_row_fails_a_run_without_an_error_output(after, tmp_path):
    pipe = Pipe(CSVSource(USERS), CSVSink(tmp_path / "out.csv"), None, User, None, after)
    with pytest.raises(ValidationError) as caught:
        pipe.run()
    assert (caught.value.line, caught.value.column) == (3, "age")
    assert caught.value.__cause__.errors()[0]["type"] == "int_parsing"
    assert (pipe.report.status, pipe.report.exception) == (PipeStatus.FAILED, caught.value)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValidationError):
        pipe.wait()


def test_max_errors_keeps_the_rejects_and_not_the_output(tmp_path):
    sinks = CSVSink(tmp_path / "out.csv"), CSVSink(tmp_path / "bad.csv")
    with pytest.raises(TamisError, match="max_errors"):
        Pipe(CSVSource(USERS), *sinks, User, max_errors=0).run()
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"input": "in.csv"}, TypeError, "CSVSource"),
        ({"output": "out.csv"}, TypeError, "CSVSink"),
        ({"error_output": "bad.csv"}, TypeError, "JSONSink"),
        ({"error_output": CSVSink("out.csv")}, PlanError, "both"),
        ({"max_errors": 1}, PlanError, "error_output"),
        ({"batch_size": 0}, PlanError, "batch_size"),
        ({"schema_model": dict}, TypeError, "BaseModel"),
        ({"pre_validation_hooks": [BaseHook]}, TypeError, r"BaseHook\(\)"),
        ({"pre_validation_hooks": BaseHook()}, TypeError, "list"),
        ({"post_validation_hooks": [lambda: 1]}, TypeError, "entries, store"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        Pipe(**{"input": CSVSource(USERS), "output": CSVSink("out.csv"), **options})


@pytest.mark.parametrize(
    "place", ["input", "output", "error_output", "schema_model", "pre_validation_hooks"]
)
@pytest.mark.parametrize("listed", [False, True])
def test_a_uri_in_the_wrong_place_does_not_show_its_password(place, listed):
    uri = "postgresql://user:hunter2@127.0.0.1/db"
    given = {"input": CSVSource(USERS), "output": IterSink(), place: [uri] if listed else uri}
    with pytest.raises(TypeError) as caught:
        Pipe(**given)
    assert "hunter2" not in str(caught.value)


def test_a_missing_input_raises(write):
    path = write("in.csv", USERS)
    pipe = Pipe(CSVSource(path), IterSink())
    path.unlink()
    with pytest.raises(FileNotFoundError):
        pipe.start()


def test_pipelines_and_frames_are_inputs(write):
    filtered = CSVSource(USERS) | FilterRows(col("name") > "c")
    frame = pd.read_csv(write("in.csv", USERS))
    for source in (filtered, frame[frame["name"] > "c"].sort_values("name")):
        rows = IterSink()
        Pipe(source, rows, schema_model=User, threads=1).run()
        assert list(rows) == [{"name": "cy", "age": 7}, {"name": "di", "age": 8}]


def test_no_model_and_no_hooks_add_no_stage():
    source = CSVSource(USERS)
    assert Pipe(source, IterSink()).explain() == source.explain()
    assert sifted(model=None)[0] == source.collect()


def test_it_can_be_pickled_and_run_again(tmp_path):
    shout = each(lambda entry: entry["raw_data"].update(name="X"))
    pipe = Pipe(CSVSource(USERS), JSONSink(tmp_path / "out.jsonl"), None, None, [shout])
    first, second = pipe.run(), pipe.run()
    assert first is not second
    assert cloudpickle.loads(cloudpickle.dumps(pipe)).run().counts == first.counts == second.counts


def test_entries_before_and_after_validation():
    before, after = [], []
    hooks = [each(lambda entry: before.append(dict(entry)))], [each(after.append)]
    sifted(None, User, *hooks, batch_size=3)
    assert all(re.fullmatch("[0-9a-f]{32}", entry["id"]) for entry in before)
    assert len({entry["id"] for entry in before}) == 4
    assert before[3] == {
        "id": after[3]["id"],
        "position": 3,
        "status": EntryStatus.PENDING,
        "raw_data": {"name": "di", "age": "8"},
        "errors": [],
        "metadata": {},
    }
    assert after[0]["status"] is EntryStatus.VALIDATED
    assert after[0]["validated_data"] == {"name": "ada", "age": 36}
    assert after[1]["status"] is EntryStatus.FAILED
    assert "validated_data" not in after[1]
    [error] = after[1]["errors"]
    assert (error["type"], error["loc"]) == ("validation_error", (1, "age"))


def test_hooks_clean_rows_and_add_columns():
    def clean(entry):
        entry["raw_data"]["age"] = entry["raw_data"]["age"].replace("x", "10")

    def enrich(entry):
        if entry["position"] == 3:
            entry["validated_data"].update(key=uuid.UUID(int=1), state=entry["status"])

    rows, rejects, _ = sifted(before=[each(clean)], after=[each(enrich)], batch_size=1)
    assert rows[1] == {"name": "bob", "age": 10, "key": None, "state": None}
    assert rows[3] == {"name": "di", "age": 8, "key": str(uuid.UUID(int=1)), "state": "validated"}
    assert not rejects


@pytest.mark.parametrize("when", ["before", "after", "both"])
def test_a_hook_can_fail_an_entry(when):
    def refuse(entry):
        if entry["raw_data"]["name"] == "ada":
            entry["status"] = EntryStatus.FAILED
            entry["errors"] = [{"msg": "banned", "loc": ("name",)}]

    before, after = [each(refuse)] * (when != "after"), [each(refuse)] * (when != "before")
    rows, rejects, _ = sifted(before=before, after=after)
    assert [row["name"] for row in rows] == ["cy", "di"]
    assert [(r["line"], r["column"], r["raw"]) for r in rejects] == [
        (2, "name", "ada,36"),
        (3, "age", "bob,x"),
    ]
    assert rejects[0]["error"] == "banned"


def test_a_hook_can_change_a_columns_type():
    pad = each(lambda entry: entry.get("validated_data", {}).update(age="007"))
    assert [row["age"] for row in sifted(after=[pad])[0]] == ["007"] * 3


def test_a_hook_can_mend_a_failed_entry():
    def mend(entry):
        if entry["status"] is EntryStatus.FAILED:
            entry.update(status=EntryStatus.VALIDATED, validated_data={"name": "?", "age": 0})

    rows, rejects, _ = sifted(after=[each(mend)])
    assert (rows[1], rejects) == ({"name": "?", "age": 0}, [])


@pytest.mark.parametrize("after", [[], [lambda entries: entries]])
def test_dropped_added_and_moved_entries_are_accounted_for(after):
    def rearrange(entries):
        _, bob, cy, di = entries
        yield from (di, {**cy, "raw_data": {"name": "twin", "age": 1}}, cy, dict(bob))
        yield from ({"raw_data": {"name": "new", "age": 2}}, {"raw_data": {"name": "bad"}})

    rows, rejects, report = sifted(before=[rearrange], after=after)
    assert [row["name"] for row in rows] == ["di", "twin", "cy", "new"]
    assert [(r["line"], r["raw"]) for r in rejects] == [(3, "bob,x"), (3, '{"name":"bad"}')]
    assert (report.dropped_count, report.added_count, report.error_count) == (1, 3, 2)


def test_dropping_every_entry_keeps_the_models_columns(tmp_path):
    out = tmp_path / "out.csv"
    report = Pipe(CSVSource(USERS), CSVSink(out), None, User, [lambda entries: []]).run()
    assert (out.read_text(), report.dropped_count) == ("name,age\n", 4)


def test_the_store_lasts_for_the_run_and_is_shared():
    totals = []

    class Count(BaseHook):
        def setup(self, store):
            store["sizes"] = store.get("sizes", [])

        def teardown(self, store):
            totals.append(store["sizes"])

    def count(entries, store):
        store["sizes"].append(len(entries))
        return entries

    pipe = Pipe(CSVSource(USERS), IterSink(), None, None, [Count()], [count], batch_size=3)
    pipe.run()
    pipe.run()
    assert totals == [[3, 1], [3, 1]]


def test_a_functions_own_default_is_not_taken_for_the_store():
    rows, _, _ = sifted(model=None, before=[lambda entries, most=1: entries[:most]])
    assert len(rows) == 1


def test_hooks_run_by_priority_and_then_as_listed():
    log = []
    hooks = [Recorder(log, name) for name in "abc"]
    hooks[2].priority = 0
    sifted(before=hooks)
    assert log == [f"{name} {step}" for step in ("setup", "execute", "teardown") for name in "cab"]


@pytest.mark.parametrize("step", ["setup", "execute", "teardown"])
def test_an_exception_in_a_hook_fails_the_run(step, tmp_path):
    log = []
    hooks = [Recorder(log, "a"), Recorder(log, "b", fails=step), Recorder(log, "c")]
    pipe = Pipe(CSVSource(USERS), CSVSink(tmp_path / "out.csv"), IterSink(), None, hooks)
    with pytest.raises(TamisError, match=r"the hook Recorder.* raised KeyError") as caught:
        pipe.run()
    assert isinstance(caught.value.__cause__, KeyError)
    torn_down = [line[0] for line in log if line.endswith("teardown")]
    assert torn_down == (["a"] if step == "setup" else ["a", "b", "c"])
    assert pipe.report.has_error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda entries: None, "return entries"),
        (lambda entries: [entry["raw_data"] for entry in entries], "not an entry"),
        (each(lambda entry: entry.update(status="done")), "'done', not an EntryStatus"),
        (each(lambda entry: entry.update(status=EntryStatus.VALIDATED)), "validated_data"),
        (each(lambda entry: entry.update(raw_data=None)), "leave it out"),
        (each(lambda entry: entry.update(raw_data=[1])), "must be a dict"),
    ],
)
def test_a_hooks_mistake_is_named(hook, message):
    with pytest.raises(TamisError, match=message):
        sifted(model=None, before=[hook])


def test_hooks_see_dicts_as_given_and_do_not_change_them():
    given, seen = [{"name": "a", "age": 1}, {"name": 2, "age": None}, {}], []

    def note(entry):
        seen.append(dict(entry["raw_data"]))
        entry["raw_data"]["name"] = "changed"

    rows, rejects, _ = sifted(IterSource(given), before=[each(note)])
    assert seen == given == [{"name": "a", "age": 1}, {"name": 2, "age": None}, {}]
    assert rows == [{"name": "changed", "age": 1}]
    assert [json.loads(reject["raw"]) for reject in rejects] == given[1:]


@pytest.mark.parametrize("after", [[], [lambda entries: entries]])
def test_the_report_is_live_and_shutdown_stops_the_run(after, tmp_path):
    pipe = Pipe(forever(), CSVSink(tmp_path / "out.csv"), None, User, None, after)
    pipe.start()
    try:
        assert pipe.wait(0.01) is False
        until(lambda: pipe.report.total_processed > 0)
        assert pipe.report.status is PipeStatus.RUNNING
        with pytest.raises(PlanError, match="has been started"):
            pipe.start()
    finally:
        assert pipe.shutdown()
    assert pipe.report.status is PipeStatus.ABORTED
    assert not list(tmp_path.iterdir())


class Ticker(Source):
    _endless = True

    def __init__(self):
        self.stopped, self.given = threading.Event(), 0

    def read(self, plan):
        while not self.stopped.wait(0.001):
            self.given += 1
            yield {"name": "a", "age": self.given}

    def _stop(self):
        self.stopped.set()


def test_an_endless_source_ends_in_good_order(tmp_path):
    source, out = Ticker(), tmp_path / "out.csv"
    with Pipe(source, CSVSink(out), schema_model=User) as pipe:
        until(lambda: source.given > 3)
    assert pipe.report.status is PipeStatus.COMPLETED
    assert CSVSource(out).count() == source.given


def test_a_block_waits_for_its_run_and_raises_its_failure(tmp_path):
    out = tmp_path / "out.csv"
    with pytest.raises(ValidationError), Pipe(CSVSource(USERS), CSVSink(out), None, User):
        pass
    with pytest.raises(KeyError), Pipe(forever(), CSVSink(out), None, User) as stopped:
        raise KeyError
    assert stopped.report.status is PipeStatus.ABORTED
    assert not out.exists()
    log = []
    with Pipe(CSVSource(USERS), CSVSink(out), pre_validation_hooks=[Recorder(log)]) as pipe:
        pipe.run()
    assert (out.read_bytes(), len(log)) == (USERS, 3)


def test_wait_needs_a_start():
    with pytest.raises(PlanError, match="not been started"):
        Pipe(CSVSource(USERS), IterSink()).wait()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_the_run(tmp_path):
    script = """if True:
        import itertools, tamis
        def hook(entries):
            if entries[0]["position"] == 0:
                print("running", flush=True)
            return entries
        rows = tamis.IterSource({"n": n} for n in itertools.count())
        pipe = tamis.Pipe(rows, tamis.CSVSink("out.csv"), pre_validation_hooks=[hook])
        try:
            pipe.run()
        except KeyboardInterrupt:
            pipe.wait()
            print(pipe.report.status.value)
    """
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == "aborted\n"
        finally:
            child.kill()
    assert not list(tmp_path.iterdir())


def test_a_block_does_not_give_up_a_file_in_silence(tmp_path):
    source = CSVSource(USERS + b"bob,x\n" * 9)
    pipe = Pipe(source, JSONSink(tmp_path / "out"), IterSink(1), User)
    with pytest.raises(SinkError, match="was not written"), pipe:
        pass


def test_a_model_and_hooks_can_be_set_later():
    rows = IterSink()
    pipe = Pipe(CSVSource(USERS), rows, IterSink())
    pipe.schema_model = User
    pipe.pre_validation_hooks.append(lambda entries: entries[:2])
    assert (pipe.run().error_count, list(rows)) == (1, [{"name": "ada", "age": 36}])


def rejects_of(hook):
    rejects = IterSink()
    report = Pipe(CSVSource(USERS), IterSink(), rejects, User, [hook]).run()
    return report, list(rejects)


@pytest.mark.parametrize("errors", ["banned", {"msg": "banned"}, ValueError("banned")])
def test_one_error_may_stand_for_the_list(errors):
    def ban(entries):
        entries[0].update(status=EntryStatus.FAILED, errors=errors)
        entries[1]["errors"] = None
        return entries

    first, second = rejects_of(ban)[1]
    assert (first["error"], second["column"]) == ("banned", "age")


@pytest.mark.parametrize(
    "rebuilt",
    [
        lambda entry: {"raw_data": entry["raw_data"]},
        lambda entry: {"id": entry["id"], "raw_data": {**entry["raw_data"]}},
    ],
)
def test_a_rebuilt_entry_keeps_its_record(rebuilt):
    report, (reject,) = rejects_of(lambda entries: map(rebuilt, entries))
    assert (reject["line"], reject["raw"]) == (3, "bob,x")
    assert (report.dropped_count, report.added_count) == (0, 0)


def test_an_entry_that_is_listed_twice_is_two_entries():
    def older(entries):
        for entry in entries:
            entry["raw_data"]["n"] += 1
        return entries

    rows = IterSink()
    Pipe(IterSource([{"n": 1}]), rows, None, None, [lambda entries: entries * 2, older]).run()
    assert list(rows) == [{"n": 2}, {"n": 2}]


def test_one_pipe_may_feed_another(tmp_path):
    between = IterSink(5)
    first = Pipe(IterSource([{"n": 1}] * 3000), between)
    first.start()
    with Pipe(IterSource(between), JSONSink(tmp_path / "out")) as second:
        first.wait()
    assert second.report.success_count == 3000


def test_a_header_in_another_case_reaches_the_model_after_a_hook():
    class Account(User):
        plan: str = "free"

    def check(entries):
        assert [entry["raw_data"]["Plan"] for entry in entries] == ["pro"]
        return entries

    source, rows = CSVSource(b"name,age,Plan\nada,36,pro\n"), IterSink()
    Pipe(source, rows, schema_model=Account, pre_validation_hooks=[check]).run()
    assert [row["plan"] for row in rows] == ["pro"]


def test_an_odd_value_is_the_one_rejected_wherever_a_batch_ends():
    def outcome(batch_size):
        source, good, bad = (
            IterSource([{"k": k} for k in (1, 2, 3, "x", 5)]),
            IterSink(),
            IterSink(),
        )
        Pipe(source, good, bad, pre_validation_hooks=[lambda e: e], batch_size=batch_size).run()
        return [row["k"] for row in good], [row["error"] for row in bad]

    expected = [1, 2, 3, 5], ["a column of int64 cannot hold 'x'"]
    assert [outcome(size) for size in (1, 2, 3, 5)] == [expected] * 4


@pytest.mark.parametrize("text", ["2020-01-02T03:04:05", "2020-01-02T03:04:05.000000006"])
def test_a_numpy_time_from_a_hook_is_a_time_and_not_its_integer(text):
    stamp = each(lambda entry: entry["raw_data"].update(at=numpy.datetime64(text)))
    assert sifted(model=None, before=[stamp])[0][0]["at"].isoformat() == text
