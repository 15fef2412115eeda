"""On several workers, hooks see each row once, and keep no state unless they say so."""

import functools
import hashlib
import itertools
import json
import logging
import random
import sqlite3
import threading
from collections import Counter, UserDict
from contextvars import ContextVar
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated

import pytest
from loads import ROWS, as_csv, compared, files_in, line_of, people
from pydantic import AfterValidator, BaseModel, Field
from tamis import (
    BaseHook,
    CastError,
    CSVSource,
    EntryStatus,
    JSONSink,
    JSONSource,
    MapRows,
    Pipe,
    PipeManager,
    PlanError,
)


@pytest.fixture(autouse=True)
def small_runs(tuning):
    tuning(run_size=4096)


@pytest.fixture
def source(write):
    return CSVSource(write("in/in.csv", as_csv(people())))


def on_workers(source, folder, hook, workers=2):
    pipe = Pipe(source, JSONSink(folder / "out"), pre_validation_hooks=[hook])
    return PipeManager.parallelize_pipe(pipe, workers).run()


def rows_of(content):
    return [json.loads(line) for line in content.splitlines()]


class Number(BaseHook):
    def setup(self, store):
        store["count"] = 0

    def execute(self, entries, store):
        for entry in entries:
            store["count"] += 1
            entry["raw_data"]["number"] = store["count"]
        return entries


class InAttribute(BaseHook):
    count = 0

    def execute(self, entries, store):
        self.count += len(entries)
        return entries


class InSlot:
    __slots__ = ("last",)

    def __call__(self, entries):
        self.last = entries[-1]["position"]
        return entries


class Distinct(BaseHook):
    def setup(self, store):
        store["seen"] = set()

    def execute(self, entries, store):
        store["seen"].update(entry["raw_data"]["age"] for entry in entries)
        return entries


def by_update(entries, store):
    store.update(total=store.get("total", 0) + len(entries))
    return entries


SEEN = set()


def in_global(entries):
    return [each for each in entries if not (each["id"] in SEEN or SEEN.add(each["id"]))]


def with_counter(counter, entries):
    return entries if next(counter) >= 0 else []


def in_closure():
    total = 0

    def count(entries):
        nonlocal total
        total += len(entries)
        return entries

    return count


@pytest.mark.parametrize(
    ("hook", "place"),
    [
        (Number(), "store['count']"),
        (InAttribute(), "attribute count"),
        (InSlot(), "attribute last"),
        (InSlot().__call__, "attribute last"),
        (Distinct(), "store['seen']"),
        (by_update, "store['total']"),
        (functools.partial(with_counter, itertools.count()), "its arguments"),
        (in_closure(), "variable total"),
        (in_global, "variable SEEN"),
    ],
)
def test_a_hook_that_keeps_state_is_an_error(hook, place, source, tmp_path):
    with pytest.raises(PlanError, match="per_worker = True") as caught:
        on_workers(source, tmp_path, hook)
    assert place in caught.value.message
    assert list(files_in(tmp_path)) == ["in"]


class Tally:
    total = 0

    def __init__(self):
        self.count = 0

    def add(self, amount=1):
        self.count += amount
        return self.count

    @classmethod
    def add_to_class(cls):
        cls.total += 1


class Keeping(BaseHook):
    """Keeps what `make` gives, and passes it to `use` for the row at `position`."""

    def __init__(self, make, use, position=10):
        self.make, self.use, self.position = make, use, position

    def setup(self, store):
        self.kept = self.make()

    def execute(self, entries, store):
        if any(entry["position"] == self.position for entry in entries):
            self.use(self.kept)
        return entries


def remember(value):
    SEEN.add(value)


class ThroughMethod(BaseHook):
    def execute(self, entries, store):
        self.note(entries)
        return entries

    def note(self, entries):
        remember(entries[0]["position"])


def through_module(entries):
    import loads

    loads.ROWS += 1
    return entries


def endless():
    yield from itertools.repeat(0)


def counting():
    yield from range(ROWS)


def table_of_ids(path=":memory:"):
    database = sqlite3.connect(path, check_same_thread=False, isolation_level=None, timeout=60)
    database.execute("CREATE TABLE IF NOT EXISTS seen (id)")
    return database


def insert_id(database):
    database.execute("INSERT INTO seen VALUES (1)")


@pytest.mark.parametrize(
    ("hook", "place"),
    [
        (Keeping(Tally, Tally.add), "attribute kept.count"),
        (Keeping(Tally, lambda tally: tally.add_to_class()), "total"),
        (Keeping(lambda: [[[[Tally()]]]], lambda kept: kept[0][0][0][0].add()), "kept[0][0][0][0]"),
        (Keeping(lambda: [Tally() for _ in range(500)], lambda kept: kept[499].add()), "kept[499]"),
        (Keeping(lambda: Counter(range(99)), lambda kept: kept.update([98]), ROWS - 1), "kept[98]"),
        (Keeping(lambda: SimpleNamespace(n=0), lambda kept: setattr(kept, "n", 1)), "kept"),
        (Keeping(lambda: random.Random(1), random.Random.random), "attribute kept"),
        (Keeping(lambda: bytearray(9), lambda kept: kept.__setitem__(3, 1)), "attribute kept"),
        (Keeping(lambda: iter(range(9)), next), "attribute kept"),
        (Keeping(endless, next), "attribute kept"),
        (Keeping(lambda: enumerate(counting()), next), "attribute kept"),
        (Keeping(table_of_ids, insert_id), "attribute kept"),
        (Keeping(lambda: table_of_ids().cursor(), insert_id), "attribute kept"),
        (Keeping(lambda: hashlib.sha256(), lambda kept: kept.update(b"1")), "attribute kept"),
        (Keeping(lambda: threading.local(), lambda kept: setattr(kept, "n", 1)), "kept.n"),
        (Keeping(lambda: ContextVar("n"), lambda kept: kept.set(1)), "attribute kept"),
        (Keeping(lambda: UserDict(f=lambda: 0), lambda kept: kept.update(n=1)), "attribute kept"),
        (ThroughMethod(), "variable SEEN"),
        (through_module, "ROWS"),
    ],
)
def test_state_is_found_inside_objects_and_behind_helpers(hook, place, source, tmp_path):
    with pytest.raises(PlanError, match="per_worker = True") as caught:
        on_workers(source, tmp_path, hook)
    assert place in caught.value.message
    assert list(files_in(tmp_path)) == ["in"]


def test_a_stage_or_a_model_that_keeps_state_is_an_error(source, tmp_path):
    tally = Tally()

    def number(row):
        return {**row, "number": tally.add()}

    class Unique(BaseModel):
        id: Annotated[int, AfterValidator(lambda id: remember(id) or id)]

    out = JSONSink(tmp_path / "out")
    for pipe, message in [
        (Pipe(source | MapRows(number), out), "the function number changes .*tally.count"),
        (Pipe(source, out, schema_model=Unique), "the model Unique changes the variable SEEN"),
    ]:
        with pytest.raises(PlanError, match=message):
            PipeManager.parallelize_pipe(pipe, 2).run()
    assert list(files_in(tmp_path)) == ["in"]
    tally.per_worker = True
    report = PipeManager.parallelize_pipe(Pipe(source | MapRows(number), out), 2).run()
    assert report.success_count == ROWS


def test_the_caches_and_connections_of_libraries_are_no_state(source, tmp_path):
    class Adult(BaseModel):
        age: int = Field(gt=17)

    def tools():
        database = sqlite3.connect(":memory:", check_same_thread=False)
        return logging.getLogger("load"), tmp_path / "a", functools.cache(abs), database, Tally()

    def use(kept):
        log, path, cached, database, tally = kept
        log.debug("%s %s", str(path), hash(path))
        database.execute("SELECT ?", [cached(tally.count)]).fetchall()
        Adult(age=18).model_dump()
        random.random()

    hooks = [Keeping(tools, use)]
    pipe = Pipe(source, JSONSink(tmp_path / "out"), JSONSink(tmp_path / "bad"), Adult, hooks)
    assert PipeManager.parallelize_pipe(pipe, 2).run().counts.rows_read == ROWS


def test_a_threads_own_values_are_watched_in_every_batch(source, tmp_path):
    def local():
        kept = threading.local()
        kept.limit = [1]
        return kept

    def run(use):
        hooks = [Keeping(local, use, ROWS - 1)]
        pipe = Pipe(source, JSONSink(tmp_path / "out"), None, None, hooks, threads=4, batch_size=7)
        return PipeManager.parallelize_pipe(pipe, 2).run()

    assert run(lambda kept: kept.limit).success_count == ROWS
    with pytest.raises(PlanError, match=r"kept\.limit"):
        run(lambda kept: setattr(kept, "limit", [2]))


def test_a_database_in_a_file_is_no_state(source, tmp_path):
    path = tmp_path / "seen.db"
    on_workers(source, tmp_path, Keeping(functools.partial(table_of_ids, path), insert_id))
    assert table_of_ids(path).execute("SELECT * FROM seen").fetchall() == [(1,)]


def test_per_worker_allows_state_to_that_hook_alone(source, tmp_path):
    number, function = Number(), in_closure()
    number.per_worker = function.per_worker = True
    pipe = Pipe(source, JSONSink(tmp_path / "out"), pre_validation_hooks=[number, function])
    manager = PipeManager.parallelize_pipe(pipe, 2)
    manager.run()
    shares = [range(1, report.success_count + 1) for report in manager.worker_reports]
    assert [row["number"] for row in JSONSource(tmp_path / "out")] == [*shares[0], *shares[1]]
    pipe.pre_validation_hooks.append(InAttribute())
    with pytest.raises(PlanError, match="the hook InAttribute"):
        manager.run()


def test_one_worker_may_keep_state(source, tmp_path):
    on_workers(source, tmp_path, Number(), workers=1)
    assert [row["number"] for row in JSONSource(tmp_path / "out")] == list(range(1, ROWS + 1))


def test_what_setup_and_teardown_assign_and_execute_only_reads_is_no_state(source, tmp_path):
    class Lookup(BaseHook):
        def setup(self, store):
            store["names"], self.other = {str(n): f"n{n}" for n in range(50)}, ["other"]

        def execute(self, entries, store):
            for row in (entry["raw_data"] for entry in entries):
                row["name"] = store["names"].get(row["age"], self.other[0])
            return entries

        def teardown(self, store):
            store["names"] = None

    _, counts, _ = compared(tmp_path, source, pre_validation_hooks=[Lookup()])
    assert counts.rows_written == ROWS


def keyed(key_of, log=None):
    """A hook that gives each row the key for its position, and notes the position in `log`."""

    def add_key(entries):
        for entry in entries:
            entry["raw_data"]["key"] = key_of(entry["position"])
        if log is not None:
            with open(log, "a") as file:
                file.write("".join(f"{entry['position']}\n" for entry in entries))
        return entries

    return add_key


def at_the_ends(early, late):
    return lambda position: early if position < 5 else late if position >= ROWS - 5 else None


@pytest.mark.parametrize(
    "options",
    [{}, {"max_errors": 2}, {"rejects": False}, {"batch_size": 7}],
    ids=["rejects", "too many", "no rejects", "many batches"],
)
def test_shards_that_disagree_on_a_type_end_as_one_process(options, source, tmp_path):
    hook = keyed(at_the_ends(1, "x"), tmp_path / "log")
    _, _, files = compared(tmp_path, source, pre_validation_hooks=[hook], **options)
    # Once alone, and once on the workers.
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == sorted([*range(ROWS)] * 2)
    if not options:
        late = [line_of(number) for number in range(ROWS - 5, ROWS)]
        assert [reject["line"] for reject in rows_of(files["errors"])] == late
        assert len(rows_of(files["out"])) == ROWS - 5


def test_a_later_shards_own_rejects_are_judged_by_the_first_shards_type(write, tmp_path):
    def rearrange(entries):
        for entry in entries:
            if entry["position"] % 97 == 50:
                entry.update(status=EntryStatus.FAILED, errors=["refused"])
        return [entry for entry in entries if entry["position"] % 7 != 3]

    hooks = [keyed(lambda at: at if at % 100 == 0 else "x" if at > 200 else None), rearrange]
    text = as_csv(people()).replace("\n2000,", "\na,very,ragged,row\n2000,")
    source = CSVSource(write("in.csv", text))
    _, _, files = compared(tmp_path, source, workers=3, pre_validation_hooks=hooks, batch_size=64)
    keys = [row["key"] for row in rows_of(files["out"])]
    assert {type(key) for key in keys} == {int, type(None)}
    assert max(filter(None, keys)) == ROWS  # the ragged row has a position too


def test_a_models_datetimes_with_and_without_an_offset(write, tmp_path):
    class Event(BaseModel):
        id: int
        at: datetime | None = None

    moment = at_the_ends("2025-01-02T03:04:05", "2025-01-02T03:04:05Z")
    lines = [f"{'x' if n % 500 == 499 else n},{moment(n) or ''}" for n in range(ROWS)]
    source = CSVSource(write("in.csv", "\n".join(["id,at", *lines])))
    manager, counts, _ = compared(tmp_path, source, schema_model=Event)
    assert (counts.rows_rejected, len(manager.worker_reports)) == (10, 2)


def test_a_number_in_one_shard_and_its_text_in_another(source, tmp_path):
    class Keyed(BaseModel):
        key: int | str | None

    hooks = [keyed(at_the_ends(1, "1"))]
    pipe = Pipe(source, JSONSink(tmp_path / "out"), None, Keyed, hooks)
    with pytest.raises(CastError, match="the string '1' and the number 1"):
        PipeManager.parallelize_pipe(pipe, 2).run()
    assert list(files_in(tmp_path)) == ["in"]


def test_a_pydantic_that_cannot_send_models_is_refused(source, tmp_path, monkeypatch):
    monkeypatch.setattr("pydantic.VERSION", "2.11.3")
    with pytest.raises(PlanError, match="upgrade Pydantic"):
        on_workers(source, tmp_path, keyed(int))


def test_shards_whose_types_widen(source, tmp_path):
    _, _, files = compared(tmp_path, source, pre_validation_hooks=[keyed(at_the_ends(1, 0.5))])
    assert rows_of(files["out"])[-1]["key"] == 0.5


def test_an_integer_that_another_shards_floats_would_round(source, tmp_path):
    with pytest.raises(CastError, match=r"^the workers gave column 'key' different types: it hol"):
        on_workers(source, tmp_path, keyed(at_the_ends(2**53 + 1, 0.5)))


def test_a_clash_is_an_error_where_settling_it_would_run_a_function_again(source, tmp_path):
    with pytest.raises(CastError, match="gave column 'key' different types"):
        on_workers(source | MapRows(dict), tmp_path, keyed(at_the_ends(1, "x")))
    assert list(files_in(tmp_path)) == ["in"]
