"""Datasets of Parquet, on disk and in clouds, read back by pyarrow, DuckDB and Tamis."""

import random
import signal
from datetime import date
from operator import itemgetter

import pyarrow as pa
import pyarrow.dataset
import pytest
from dataset_places import on_disk_only
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSink,
    ParquetSink,
    ParquetSource,
    PlanError,
    SinkError,
    col,
)

SALES = [
    {"id": 1, "year": 2024, "city": "Oslo"},
    {"id": 2, "year": 2025, "city": "Lyon"},
    {"id": 3, "year": 2024, "city": "Lyon"},
]
MORE = [{"id": 4, "year": 2025, "city": "Lyon"}, {"id": 5, "year": 2026, "city": "Rome"}]
REFUSED = (PlanError, SinkError)


def load(place, rows, **options):
    return IterSource(rows).write(ParquetSink(place.url, **options))


def in_order(rows):
    return sorted(rows, key=itemgetter("id"))


def assert_holds(place, rows):
    assert in_order(place.by_pyarrow().to_pylist()) == rows
    assert in_order(place.by_duckdb()) == rows
    assert in_order(ParquetSource(place.url).collect()) == rows


def folders_of(place):
    return sorted({name.rpartition("/")[0] for name in place.parts()})


@pytest.mark.parametrize(
    ("partition_by", "folders"),
    [
        (None, [""]),
        ("year", ["year=2024", "year=2025"]),
        (["year", "city"], ["year=2024/city=Lyon", "year=2024/city=Oslo", "year=2025/city=Lyon"]),
    ],
)
def test_partitions(place, partition_by, folders):
    assert load(place, SALES, partition_by=partition_by).rows_written == 3
    assert folders_of(place) == folders
    assert list(place.files()) == place.parts()
    assert_holds(place, SALES)


def test_awkward_values_in_partitions(place):
    values = [
        "a/b",
        "..",
        ".",
        "a=b",
        "50%",
        "%41",
        "a b",
        " ",
        "a+b",
        "é日本",
        "a\\b",
        "a:b*?",
        "a#b",
    ]
    values += ["line\nbreak", "_hidden", "Oslo", "oslo", "'\"", None, ""]
    rows = [{"id": number, "key": value} for number, value in enumerate(values)]
    load(place, rows, partition_by="key")
    assert all(name.count("/") == 1 and name.startswith("key=") for name in place.parts())
    assert_holds(place, rows)


@on_disk_only
@pytest.mark.parametrize("value", ["__HIVE_DEFAULT_PARTITION__", "x" * 300])
def test_a_value_that_no_folder_can_hold_is_refused(place, value):
    with pytest.raises(SinkError, match="key"):
        load(place, [{"id": 1, "key": "a"}, {"id": 2, "key": value}], partition_by="key")
    assert place.files() == {}


@on_disk_only
def test_partitions_of_other_types(place):
    rows = [
        {"id": 1, "day": date(2025, 1, 31), "paid": True, "n": -5, "code": "007"},
        {"id": 2, "day": None, "paid": False, "n": 2**40, "code": "7"},
    ]
    load(place, rows, partition_by=["day", "paid", "n", "code"])
    assert folders_of(place)[0] == "day=2025-01-31/paid=true/n=-5/code=007"
    typed = pyarrow.dataset.partitioning(pa.Table.from_pylist(rows).schema.remove(0), flavor="hive")
    assert in_order(place.by_pyarrow(partitioning=typed).to_pylist()) == rows
    assert [row["code"] for row in in_order(ParquetSource(place.url).collect())] == ["007", "7"]


@on_disk_only
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"partition_by": "yaer"}, "yaer"),
        ({"partition_by": ["year", "year"]}, "year"),
        ({"partition_by": "tags"}, "tags"),
        ({"max_file_size": "large"}, "max_file_size"),
        ({"max_file_size": 0}, "max_file_size"),
        ({"mode": "upsert"}, "mode"),
    ],
)
def test_a_wrong_option_writes_nothing(place, options, said):
    with pytest.raises(PlanError, match=said):
        load(place, [{**row, "tags": ["a"]} for row in SALES], **options)
    assert not place.local().exists()


@on_disk_only
def test_more_partitions_than_the_process_may_open_files(place, printed):
    printed(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        rows = IterSource({{"id": n, "key": n * 7 % 1500}} for n in range(30_000))
        rows.write(ParquetSink({place.url!r}, partition_by="key"))
    """)
    assert len(folders_of(place)) == 1500
    rows = [{"id": n, "key": n * 7 % 1500} for n in range(30_000)]
    assert in_order(place.by_pyarrow().to_pylist()) == rows


@pytest.mark.parametrize("size", ["300KB", 300_000])
def test_files_are_cut_by_size_and_their_names_keep_the_order(place, size):
    rng = random.Random(1)
    table = pa.table({"id": range(20_000), "noise": [rng.randbytes(100) for _ in range(20_000)]})
    ArrowSource(table).write(ParquetSink(place.url, max_file_size=size))
    sizes = list(map(len, place.files().values()))
    assert min(sizes[:-1]) > 150_000 and max(sizes) < 375_000
    assert place.by_pyarrow().equals(table)
    assert ParquetSource(place.url).to_arrow().equals(table)


def test_modes(place):
    load(place, SALES, partition_by="year")
    before = place.files()
    with pytest.raises(REFUSED, match='mode="append"'):
        load(place, MORE, partition_by="year")
    assert place.files() == before

    load(place, MORE, partition_by="year", mode="append")
    assert place.files().items() > before.items()
    assert_holds(place, SALES + MORE)

    load(place, MORE, partition_by="city", mode="replace")
    assert folders_of(place) == ["city=Lyon", "city=Rome"]
    assert_holds(place, MORE)


def test_appends_are_read_in_their_order(place):
    for number in range(12):
        load(place, [{"id": number}], mode="append")
    assert [row["id"] for row in ParquetSource(place.url)] == list(range(12))


def test_no_rows_make_a_dataset_that_has_its_columns(place):
    nothing = IterSource(SALES) | FilterRows(col("id") > 9)
    nothing.write(ParquetSink(place.url))
    assert place.by_pyarrow().column_names == ["id", "year", "city"]
    load(place, SALES, mode="append")
    nothing.write(ParquetSink(place.url, mode="append"))
    assert_holds(place, SALES)


def test_other_files_are_never_removed(place):
    others = {"README.md": b"a", "year=2024/notes.txt": b"b", "_SUCCESS": b"", ".git/x": b"c"}
    load(place, SALES, partition_by="year")
    for name, content in others.items():
        place.put(name, content)
    load(place, MORE, partition_by="year", mode="replace")
    assert place.files().items() > others.items()
    assert in_order(place.by_duckdb()) == MORE


def test_an_append_takes_the_columns_by_name(place):
    load(place, SALES)
    load(place, [dict(reversed(row.items())) for row in MORE], mode="append")
    load(place, [{"id": 6, "year": None}], mode="append")
    assert_holds(place, [*SALES, *MORE, {"id": 6, "year": None, "city": None}])


@pytest.mark.parametrize(
    ("row", "options", "said"),
    [
        ({"id": 4, "year": 2025, "city": "Rome", "zip": "1"}, {}, 'new_columns="add"'),
        ({"id": "four", "year": 2025, "city": "Rome"}, {}, "id"),
        ({"id": 4.5, "year": 2025, "city": "Rome"}, {}, "id"),
        (MORE[0], {"partition_by": "city"}, "year"),
        (MORE[0], {"partition_by": None}, "year"),
    ],
)
def test_an_append_that_does_not_fit_is_refused(place, row, options, said):
    load(place, SALES, partition_by="year")
    before = place.files()
    with pytest.raises((*REFUSED, CastError), match=said):
        load(place, [row], **{"partition_by": "year", "mode": "append", **options})
    assert place.files() == before


def test_new_columns(place):
    load(place, SALES)
    load(place, [{**MORE[0], "zip": "69001"}], mode="append", new_columns="add")
    load(place, MORE[1:], mode="append")
    rows = [{**row, "zip": "69001" if row["id"] == 4 else None} for row in SALES + MORE]
    assert ParquetSource(place.url).collect() == rows
    assert in_order(place.by_duckdb(options=", union_by_name = true")) == rows


@pytest.mark.parametrize("mode", ["fail", "append", "replace"])
def test_a_failed_run_leaves_the_dataset_as_it_was(place, mode, tuning):
    if mode != "fail":
        load(place, SALES, partition_by="year")
    before = place.files()
    tuning(block_size=301, run_size=997)
    lines = "".join(f"{n},{2020 + n % 9},c{n}\n" for n in range(3000))
    rows = CSVSource(f"id,year,city\n{lines}x,2025,c\n".encode())
    sink = ParquetSink(place.url, partition_by="year", max_file_size="4KB", mode=mode)
    with pytest.raises(CastError, match="line 3002"):
        (rows | CastTypes({"id": int, "year": int})).write(sink)
    assert place.files() == before


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_readers_see_nothing_of_a_run_and_sigterm_leaves_nothing(place, mode, python):
    load(place, SALES, partition_by="year")
    before = place.files()
    process = python(f"""
        import os, time, pyarrow
        class Stalling(Source):
            def columns(self):
                return {{"id": int, "year": int, "city": str}}
            def read(self, plan):
                for year in range(2020, 2030):
                    cities = [os.urandom(50).hex() for _ in range(2000)]
                    years = [year] * 2000
                    yield pyarrow.table({{"id": range(2000), "year": years, "city": cities}})
                print("stalled", flush=True)
                time.sleep(60)
        sink = ParquetSink({place.url!r}, partition_by="year", max_file_size="50KB", mode={mode!r})
        Stalling().write(sink, threads=1)
    """)
    assert process.stdout.readline() == "stalled\n", process.stderr.read()
    assert_holds(place, SALES)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM
    assert place.files() == before


@on_disk_only
def test_a_dataset_and_the_runs_other_files(place, write):
    load(place, SALES)
    before = place.files()
    with pytest.raises(PlanError):
        ParquetSource(place.url).write(ParquetSink(place.url, mode="append"))
    with pytest.raises(PlanError):
        sink = ParquetSink(place.url, mode="append")
        IterSource(MORE).write(sink, rejects=ParquetSink(f"{place.url}bad.parquet"))
    assert place.files() == before
    IterSource(MORE).write(sink, rejects=JSONSink("bad.jsonl"))
    assert_holds(place, SALES + MORE)
