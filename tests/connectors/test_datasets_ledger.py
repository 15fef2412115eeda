"""`skip_loaded=True` on a dataset: each file is loaded once, whatever happens in between."""

import hashlib
import json
import os
import random
import re
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest
from dataset_places import InCloud, on_disk_only
from pydantic import BaseModel
from tamis import (
    CastError,
    CastTypes,
    CSVSource,
    IterSource,
    JSONSink,
    JSONSource,
    Limit,
    ParquetSink,
    ParquetSource,
    ParseError,
    Pipe,
    PipeManager,
    PlanError,
    SinkError,
    WithFields,
    XMLSource,
    col,
    stream,
)

REFUSED = (PlanError, SinkError)


@pytest.fixture
def arrive(write):
    """``arrive(name, *ids)`` puts a CSV file in the inbox."""
    return lambda name, *ids: write(f"inbox/{name}", "".join(f"{n}\n" for n in ("id", *ids)))


def sink(place, **options):
    return ParquetSink(place.url, **{"mode": "append", "skip_loaded": True, **options})


def rows(inbox="inbox"):
    return CSVSource(inbox) | CastTypes({"id": int})


def load(place, inbox="inbox", **options):
    """The rows written, and the files left out."""
    report = rows(inbox).write(sink(place), **options)
    return report.rows_written, report.files_already_loaded


def ids(place):
    return sorted(place.by_pyarrow()["id"].to_pylist())


def test_only_new_files_are_loaded_and_nothing_new_is_a_success(place, arrive):
    arrive("b.csv", 1, 2)
    assert load(place) == (2, 0)
    arrive("a.csv", 3)
    arrive("later/b.csv", 4)
    report = rows().write(sink(place))
    assert (report.rows_read, report.files_already_loaded) == (2, 1)
    assert [file["name"] for file in report.to_dict()["files"]] == [
        "inbox/a.csv",
        "inbox/later/b.csv",
    ]
    before = place.files()
    assert load(place) == (0, 3)
    assert (place.files(), ids(place)) == (before, [1, 2, 3, 4])


@pytest.mark.parametrize("place", ["s3"], indirect=True)
@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_an_inbox_in_s3_that_has_been_emptied_is_a_night_without_rows(place, pattern, s3, tmp_path):
    inbox = InCloud(tmp_path, s3)
    # A store has no empty folders, so before the first load this is more likely a misspelling.
    with pytest.raises(FileNotFoundError):
        load(place, inbox.url + pattern)
    inbox.put("a.csv", b"id\n1\n")
    assert load(place, inbox.url + pattern) == (1, 0)
    s3.client().delete_object(Bucket=s3.bucket, Key=f"{inbox.url}a.csv".split("/", 3)[3])
    before = place.files()
    assert load(place, inbox.url + pattern) == (0, 0)
    assert place.files() == before
    inbox.put("b.csv", b"id\n2\n")
    assert load(place, inbox.url + pattern) == (1, 0)
    assert ids(place) == [1, 2]


@on_disk_only
@pytest.mark.parametrize(
    ("kind", "name", "first", "second"),
    [
        (CSVSource, "csv", "id,price\n1,5\n", "id\n2\n"),
        (JSONSource, "jsonl", '{"id": 1, "price": 5}', '{"id": 2}'),
    ],
    ids=["csv", "json"],
)
def test_a_column_that_the_new_files_lack_is_null_once_it_is_declared(
    place, write, kind, name, first, second
):
    doubled = WithFields(twice=col("price").cast(int) * 2)
    declared = kind("inbox", schema={"id": int, "price": int}) | doubled
    write(f"inbox/a.{name}", first)
    declared.write(sink(place))
    write(f"inbox/b.{name}", second)
    with pytest.raises(PlanError, match=r'"price"\nhint: skip_loaded=True reads only .* schema='):
        (kind("inbox") | doubled).write(sink(place))
    declared.write(sink(place))
    assert place.by_pyarrow().to_pylist() == [
        {"id": 1, "price": 5, "twice": 10},
        {"id": 2, "price": None, "twice": None},
    ]


@on_disk_only
def test_a_stage_may_ignore_a_column_that_the_new_files_lack(place, write):
    for name, text in [("a", "id,price\n1,5\n"), ("b", "id\n2\n")]:
        write(f"inbox/{name}.csv", text)
        (rows() | CastTypes({"price": int}, missing="ignore")).write(sink(place))
    assert ParquetSource(place.url).collect() == [{"id": 1, "price": 5}, {"id": 2, "price": None}]


@on_disk_only
@pytest.mark.parametrize(
    ("text", "message"),
    [("id,prize\n2,6\n", 'did you mean "prize"'), ("x,y\n2,6\n", 'no column named "id"')],
    ids=["near miss", "other columns"],
)
def test_a_later_file_with_the_wrong_header_is_not_loaded_as_nulls(place, write, text, message):
    declared = CSVSource("inbox", schema={"id": int, "price": int})
    write("inbox/a.csv", "id,price\n1,5\n")
    declared.write(sink(place))
    write("inbox/b.csv", text)
    with pytest.raises(PlanError, match=message):
        declared.write(sink(place))


@on_disk_only
def test_a_file_is_the_same_when_touched_or_named_in_another_way(place, arrive, tmp_path):
    path = arrive("a.csv", 1)
    load(place)
    os.utime(path, (1, 1))
    assert load(place) == (0, 1)
    path.unlink()
    arrive("a.csv", 1)
    for inbox in ("inbox", "./inbox/", tmp_path / "inbox", "inbox/*.csv", "inbox/a.csv"):
        assert load(place, inbox) == (0, 1)
    assert ids(place) == [1]


@on_disk_only
def test_a_moved_file_is_not_loaded_again(place, arrive):
    arrive("a.csv", 1)
    load(place)
    os.rename("inbox", "moved")
    assert load(place, "moved") == (0, 1)
    assert ids(place) == [1]


@pytest.mark.parametrize("content", [(1, 2), (7,)])
def test_a_changed_file_is_an_error_that_names_the_choices(place, arrive, content):
    arrive("a.csv", 1)
    load(place)
    before = place.files()
    arrive("a.csv", *content)
    arrive("b.csv", 3)
    with pytest.raises((*REFUSED, ParseError), match=r"a\.csv") as caught:
        load(place)
    assert caught.value.hint
    assert place.files() == before


@on_disk_only
def test_a_failed_run_notes_no_file(place, arrive):
    arrive("a.csv", 1)
    arrive("b.csv", "two")
    with pytest.raises(CastError):
        load(place)
    arrive("b.csv", 2)
    assert load(place) == (2, 0)


@on_disk_only
def test_a_rejected_file_is_loaded_once_it_is_mended(place, write):
    def load():
        invoices = XMLSource("inbox", row_tag="i") | CastTypes({"id": int})
        invoices.write(sink(place), rejects=JSONSink("bad.jsonl"))
        return [reject["source"] for reject in JSONSource("bad.jsonl")]

    write("inbox/a.xml", '<r><i id="1"/><i id="x"/></r>')
    write("inbox/b.xml", '<r><i id="2"/><i id')
    assert load() == ["inbox/a.xml", "inbox/b.xml"]
    write("inbox/c.xml", '<r><i id="4"/></r>')
    assert load() == []
    write("inbox/b.xml", '<r><i id="2"/><i id="3"/></r>')
    assert load() == []
    assert ids(place) == [1, 2, 3, 4]


@on_disk_only
def test_a_zips_members_are_files(place):
    for number in (1, 2, 3):
        with zipfile.ZipFile("all.zip", "a") as archive:
            archive.writestr(f"{number}.csv", f"id\n{number}\n")
        assert load(place, "all.zip") == (1, number - 1)
    assert load(place, "all.zip") == (0, 3)
    assert ids(place) == [1, 2, 3]


def test_a_replaced_dataset_forgets_its_files(place, arrive):
    arrive("a.csv", 1)
    load(place)
    IterSource([{"id": 9}]).write(ParquetSink(place.url, mode="replace"))
    assert load(place) == (1, 0)
    assert ids(place) == [1, 9]


@on_disk_only
def test_rows_that_are_not_those_of_whole_files_are_refused(place, arrive):
    arrive("a.csv", 1, 2)
    for pipeline in (IterSource([{"id": 1}]), CSVSource(b"id\n1\n"), rows() | Limit(1)):
        with pytest.raises(PlanError, match="skip_loaded"):
            pipeline.write(sink(place))
    with pytest.raises(PlanError, match="skip_loaded"):
        rows().to_csv("out.csv", rejects=sink(place))
    assert place.files() == {}


class Row(BaseModel):
    id: int


RUNNERS = {
    "pipe": lambda pipe: pipe,
    "shards": lambda pipe: PipeManager.parallelize_pipe(pipe, workers=2),
    "manager": lambda pipe: PipeManager([pipe]),
}


@on_disk_only
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_pipe_loads_each_file_once(place, arrive, runner):
    running = RUNNERS[runner](Pipe(CSVSource("inbox"), sink(place), JSONSink("bad.jsonl"), Row))
    arrive("a.csv", 1, "x")
    assert running.run().success_count == 1
    arrive("b.csv", 2)
    said = running.run().to_dict()
    assert (said["rows_written"], said["files_already_loaded"]) == (1, 1)
    assert said["files"] == [
        {"name": "inbox/b.csv", "rows_read": 1, "rows_rejected": 0, "bytes": 5}
    ]
    said = running.run().to_dict()
    assert (said["status"], said["rows_read"], said["files"]) == ("completed", 0, [])
    assert ids(place) == [1, 2]


@on_disk_only
def test_a_stream_refuses_it(place, arrive):
    arrive("a.csv", 1)
    with pytest.raises(PlanError, match="skip_loaded"):
        stream.Source.from_arrow(rows()).run_with(stream.Sink.write(sink(place))).wait()
    assert place.files() == {}


def invoices(number):
    lines = "".join(f'<line n="{n}"><tax>a</tax><tax>b</tax></line>' for n in range(2))
    each = (f'<invoice id="{number * 100 + n}" day="{n % 3}">{lines}</invoice>' for n in range(50))
    return f"<invoices>{''.join(each)}</invoices>"


#: It forks for each line that it is given, since a start of Python would be most of a run's time.
NIGHTLY = """
    import os, sys, time
    def load():
        rows = XMLSource("inbox", row_tag="invoice") | CastTypes({{"id": int}})
        {write}
    for line in sys.stdin:
        began = time.monotonic()
        if (child := os.fork()) == 0:
            load()
            os._exit(0)
        if float(line):
            time.sleep(float(line))
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(status, time.monotonic() - began, flush=True)
"""
OPTIONS = 'mode="append", skip_loaded=True'
WRITES = {
    "one table": 'rows.write(ParquetSink({url!r}, partition_by="day", ' + OPTIONS + "))",
    "related tables": "rows.tables().write(ParquetSink({url!r}, " + OPTIONS + "))",
}


@pytest.mark.parametrize("kind", WRITES)
def test_a_nightly_load_that_is_killed_and_run_again_has_each_row_once(place, kind, write, python):
    process = python(NIGHTLY.format(write=WRITES[kind].format(url=place.url)))

    def run(kill_after=0):
        print(kill_after, file=process.stdin, flush=True)
        status, seconds = process.stdout.readline().split()
        if int(status) > 0:
            process.stdin.close()
            pytest.fail(process.stderr.read())
        return int(status), float(seconds)

    rng, nights, kills = random.Random(kind), 12 if "://" in place.url else 40, 0
    for night in range(nights):
        write(f"inbox/{night}.xml", invoices(night))
        if night % 4 == 0:
            _, seconds = run()
        else:
            kills += run(kill_after=rng.uniform(0.2, 1.1) * seconds)[0] != 0
    assert run()[0] == 0 and kills

    expected = [night * 100 + n for night in range(nights) for n in range(50)]
    if kind == "one table":
        assert ids(place) == sorted(row["id"] for row in place.by_duckdb()) == expected
        return
    root, lines, taxes = map(place.by_duckdb, ("invoice", "invoice_line", "invoice_line_tax"))
    assert sorted(row["id"] for row in root) == expected
    for parents, children in ((root, lines), (lines, taxes), (taxes, None)):
        keys = sorted(row["_id"] for row in parents)
        assert keys == list(range(1, len(parents) + 1))
        if children is not None:
            assert Counter(row["_parent_id"] for row in children) == dict.fromkeys(keys, 2)


@on_disk_only
@pytest.mark.parametrize("kind", WRITES)
def test_a_kill_in_the_middle_of_a_commit_is_undone(place, kind, write, python):
    """The kill comes as soon as the first of many files has been moved into place."""
    write_rows = WRITES[kind].replace("skip_loaded", 'max_file_size="1KB", skip_loaded')
    script = f"""
        rows = XMLSource("inbox", row_tag="invoice") | CastTypes({{"id": int}})
        {write_rows.format(url=place.url)}
    """
    write("inbox/0.xml", invoices(0))
    assert python(script).wait(60) == 0
    first = place.local() / ("day=0" if kind == "one table" else "invoice")
    before = len(os.listdir(first))
    for night in range(1, 5):
        write(f"inbox/{night}.xml", invoices(night))
    process = python(script)
    while len(os.listdir(first)) == before:
        assert process.poll() is None or len(os.listdir(first)) > before
    process.kill()
    process.wait()
    assert python(script).wait(60) == 0
    found = place.by_pyarrow("" if kind == "one table" else "invoice")["id"].to_pylist()
    assert sorted(found) == [night * 100 + n for night in range(5) for n in range(50)]
    assert not [name for name in place.files() if name.startswith("_tamis/work")]


@on_disk_only
def test_the_ledger_is_stored_as_the_manual_says(place, arrive):
    path = arrive("a.csv", 1, 2)
    load(place)
    [name] = [name for name in place.files() if name.startswith("_tamis")]
    assert re.fullmatch(r"_tamis/ledger/\d{16}-[0-9a-f]{8}\.json", name)
    page = json.loads(place.files()[name])
    [entry] = page["files"]
    assert page == {"version": 1, "table": None, "loaded_at": ANY, "files": [entry]}
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert entry == {"file": str(path), "size": 7, "stamp": ANY, "digest": digest, "rows": 2}

    arrive("b.csv", 3)
    for content in (json.dumps({"version": 2}), "{"):
        place.put(name, content.encode())
        with pytest.raises(SinkError, match=name):
            load(place)
    assert ids(place) == [1, 2]


@on_disk_only
def test_runs_at_the_same_time_load_each_file_once(place, arrive):
    def attempt(_):
        try:
            load(place)
        except SinkError as error:
            assert "run this one again" in error.hint

    for number in range(5):
        arrive(f"{number}.csv", number)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(attempt, range(4)))
    assert ids(place) == list(range(5))
