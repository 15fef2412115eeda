"""What `split` promises of a pipeline's parts, whatever its source and its stages."""

import io
import itertools
import json
import pickle
import sqlite3
from contextlib import closing

import cloudpickle
import pyarrow as pa
import pytest
import tamis.frame as tf
from pydantic import BaseModel
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSource,
    Limit,
    MapBatches,
    MapRows,
    ParquetSink,
    ParquetSource,
    ParseError,
    PlanError,
    SelectFields,
    SQLSource,
    Validate,
    col,
)

ROWS = 400


@pytest.fixture
def numbers(write):
    return CSVSource(write("n.csv", "n,s\n" + "".join(f"{n},s{n}\n" for n in range(ROWS))))


def assert_is_whole(pipeline, count, pickler=cloudpickle):
    parts = [pickle.loads(pickler.dumps(part)) for part in pipeline.split(4)]
    whole = pipeline.to_arrow()
    assert len(parts) == count
    assert [part.schema() for part in parts] == [whole.schema] * count
    assert pa.concat_tables(part.to_arrow() for part in parts).equals(whole)
    return parts


def test_plain_pickle_takes_parts_without_functions(numbers):
    assert_is_whole(numbers | CastTypes({"n": int}) | FilterRows(col("n") > 250), 4, pickle)


def test_a_part_is_small_and_keeps_its_folder(tmp_path, monkeypatch, write):
    write("here/n.jsonl", '{"n": 1}\n' * 100_000)
    monkeypatch.chdir(tmp_path / "here")
    pickles = [pickle.dumps(part) for part in JSONSource("n.jsonl").split(50)]
    monkeypatch.chdir(tmp_path)
    assert max(map(len, pickles)) < 2000
    assert [pickle.loads(each).count() for each in pickles] == [2000] * 50


def test_map_runs_the_tasks(numbers):
    calls = []

    def elsewhere(function, items):
        calls.append(len(items))
        return (pickle.loads(pickle.dumps(function))(item) for item in items)

    assert len(numbers.split(3, map=elsewhere)) == calls[0] == 3


@pytest.mark.parametrize(
    ("arguments", "error"),
    [({"n": 0}, PlanError), ({"n": None}, TypeError), ({"n": 2, "map": 1}, TypeError)],
)
def test_wrong_arguments(numbers, arguments, error):
    with pytest.raises(error):
        numbers.split(**arguments)


def test_a_part_takes_further_stages(numbers, tmp_path):
    import pyarrow.parquet as pq

    pq.write_table(numbers.to_arrow(), tmp_path / "n.parquet", row_group_size=50)
    for source in (numbers, ParquetSource(tmp_path / "n.parquet"), numbers.tables("t")["t"]):
        for part in assert_is_whole(source, 4):
            rows = part.collect()
            assert (part | Limit(2, 1)).collect() == rows[1:3]
            assert part.head(2).to_pylist() == rows[:2]
            assert part.to_frame().iloc[:2].to_arrow().to_pylist() == rows[:2]
            odd = part | FilterRows(col("n").str.endswith("1")) | SelectFields("s") | Limit(2)
            assert odd.collect() == [{"s": row["s"]} for row in rows if row["n"][-1] == "1"][:2]
            assert [row for own in part.split(2) for row in own] == rows


def late_column(row):
    n = int(row["n"])
    return {
        "n": n,
        "rare": divmod(n, 7)[0] if n == 150 else None,
        **({"z": [n]} if n > 350 else {}),
    }


class Numbered(BaseModel):
    n: int
    extra: list[int] | None = None


@pytest.mark.parametrize(
    ("stages", "count"),
    [
        (Limit(300), 1),
        (MapRows(late_column), 4),
        (MapRows(lambda row: late_column(row) if int(row["n"]) > 320 else None), 4),
        (MapRows(lambda row: json.loads("null")), 1),
        (MapRows(late_column) | SelectFields("z"), 1),
        (MapRows(lambda row: {"n": json.loads(row["n"] if row["n"] != "399" else "0.5")}), 1),
        (MapRows(lambda row: {"n": {row["n"] if row["n"] == "399" else "a": 1}}), 1),
        (FilterRows(lambda row: json.loads(row["n"]) % 3 == 0) | SelectFields("s"), 4),
        (MapBatches(lambda batch: batch.select(["s"])), 4),
        (Validate(Numbered), 4),
    ],
)
def test_stages_are_cut_only_where_that_gives_the_rows_of_one_process(numbers, stages, count):
    assert_is_whole(numbers | stages, count)


def test_a_bad_record_before_user_code_is_met_by_the_run(write):
    source = CSVSource(write("n.csv", "n\n" + "1\n" * 300 + "x\n" + "1\n" * 99))
    pipeline = source | CastTypes({"n": int}) | MapRows(late_column)
    with pytest.raises(CastError) as caught:
        [part.collect() for part in pipeline.split(4)]
    assert caught.value.line == 302
    assert len(pipeline.split(4, rejects=True)) == 4


def test_a_function_that_keeps_state_is_refused(numbers):
    counter, seen = itertools.count(), set()

    def is_new(row):
        return row["n"][0] not in seen and not seen.add(row["n"][0])

    for stage in (MapRows(lambda row: {"n": next(counter)}), FilterRows(is_new)):
        with pytest.raises(PlanError, match="each worker has its own copy"):
            (numbers | stage).split(4)
    is_new.per_worker = True
    seen.clear()
    assert len((numbers | FilterRows(is_new)).split(4)) == 4


@pytest.mark.parametrize(
    "make",
    [
        lambda _: CSVSource(io.BytesIO(b"n\n1\n2\n")) | CastTypes({"n": int}),
        lambda _: CSVSource(io.BytesIO(b"n\n1\n2\n")).tables("t")["t"],
        lambda _: IterSource({"n": n} for n in range(9)),
        lambda _: IterSource([{"n": 1}]),
        lambda numbers: ArrowSource(numbers.to_batches()),
        lambda numbers: ArrowSource(numbers.to_arrow()),
        lambda numbers: ArrowSource(tf.DataFrame({"n": [2, 1]}).sort_values("n")),
    ],
)
def test_what_is_not_in_files_is_one_part_that_can_be_sent(make, numbers):
    pipeline = make(numbers)
    assert_is_whole(pipeline, 1, pickle)
    (part,) = pipeline.split(4)
    assert (part | Limit(1)).collect() == pipeline.collect()[:1]


def test_a_part_has_no_tables_and_no_ledger(numbers, tmp_path):
    part = numbers.split(2)[1]
    with pytest.raises(PlanError, match=r"tables\(\)\[name\]\.split\(n\)"):
        (part | SelectFields("n")).tables()
    with pytest.raises(PlanError, match="whole files"):
        part.write(ParquetSink(tmp_path / "out", mode="append", skip_loaded=True))


def test_a_part_refuses_another_version_of_its_file(numbers, write):
    part = numbers.split(2)[1]
    write("n.csv", "n,s\n1,2\n")
    with pytest.raises(ParseError, match="not the one that was cut"):
        part.collect()


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_parts_of_a_database_hold_no_lock_and_notice_a_write(journal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "n.db", isolation_level=None, timeout=0)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE t (n INTEGER)")
        database.execute(f"INSERT INTO t VALUES (NULL), {', '.join(f'({n})' for n in range(99))}")
        assert_is_whole(SQLSource(tmp_path / "n.db"), 1, pickle)
        parts = assert_is_whole(SQLSource(tmp_path / "n.db", page_by="n"), 4, pickle)
        with pytest.raises(PlanError, match="no tables of its own"):
            parts[1].tables()
        database.execute("UPDATE t SET n = 0 WHERE n = 98")
        with pytest.raises(ParseError, match="since it was split"):
            parts[0].collect()
