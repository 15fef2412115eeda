"""Keys, upserts and new columns, checked through each database's own client."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from each_database import MYSQL, SERVERS, SQL, numbers, only
from tamis import (
    ArrowSource,
    DuckDBSink,
    IterSource,
    Pipe,
    PipeStatus,
    PlanError,
    SinkError,
    SQLSink,
    WithFields,
    col,
)


def rows(*values, names=("id", "v")):
    return IterSource([dict(zip(names, row, strict=True)) for row in values])


def upsert(db, source, key="id", **options):
    return source.write(db.sink("upsert", key=key, **options))


def fails(db, source, sink, message):
    """The write must fail, and leave the database as it was."""
    tables = db.tables()
    before = db.rows() if "t" in tables else None
    with pytest.raises(SinkError, match=message) as caught:
        source.write(sink)
    assert db.tables() == tables
    assert before is None or db.rows() == before
    return caught.value


@pytest.fixture(params=["with a key", "without a key"])
def create(request, db):
    """Makes `t` with a primary key, and then without one, as release 0.1.0 did."""
    return lambda source, key="id": source.write(
        db.sink(key=key if request.param == "with a key" else None)
    )


@pytest.mark.parametrize("mode", ["fail", "append", "replace", "upsert"])
def test_a_new_table_has_the_key(db, mode):
    if mode == "replace":
        numbers(2).write(db.sink(key="n"))
    rows((1, "a"), (1, "b")).write(db.sink(mode, key=["v", "id"]))
    assert db.primary_key() == ["v", "id"]
    assert db.rows() == [(1, "a"), (1, "b")]
    assert db.tables() == ["t"]


def test_no_rows_make_a_table_and_change_none(db):
    upsert(db, numbers(0), "n")
    assert db.primary_key() == ["n"]
    upsert(db, numbers(2), "n")
    assert upsert(db, numbers(0), "n").rows_written == 0
    assert db.rows() == [(0,), (1,)]


def test_the_last_row_with_a_key_wins(db, create):
    create(rows((1, "old"), (2, "old"), (3, "old")))
    report = upsert(db, rows((2, "first"), (4, "first"), (2, "last"), (3, None), (4, "last")))
    assert db.rows() == [(1, "old"), (2, "last"), (3, None), (4, "last")]
    assert report.rows_written == 5


def test_rows_may_be_nothing_but_their_key(db, create):
    create(numbers(2), "n")
    upsert(db, numbers(3), "n")
    assert db.rows() == [(0,), (1,), (2,)]


def test_random_nights_agree_with_a_dict(db, create):
    chance, model = random.Random(19), {(0, "a"): -1}
    create(rows((0, "a", -1), names=("id", "code", "v")), ["id", "code"])
    codes = ["a", "A", "a ", "á", "", "ss", "ß", "😀", "😁"]
    for night in range(3):
        made = [
            (chance.randrange(300), chance.choice(codes), night * 10**4 + n) for n in range(2000)
        ]
        model |= {(number, code): value for number, code, value in made}
        table = rows(*made, names=("id", "code", "v")).to_arrow()
        # So many batches that they reach the database in several inserts.
        upsert(db, ArrowSource(pa.Table.from_batches(table.to_batches(3))), ["code", "id"])
        assert db.rows() == sorted(((*key, value) for key, value in model.items()), key=repr)


@pytest.mark.parametrize("kind", [pa.int64(), pa.string()], ids=str)
def test_stale_statistics_do_not_make_a_merge_slow(db, create, kind):
    """To compare every row with every other would take minutes."""

    def night(number, keys):
        return ArrowSource(pa.table({"id": pa.array(keys).cast(kind), "v": [number] * len(keys)}))

    size = 30_000
    create(night(0, [0]))
    if db.kind in MYSQL:
        db.run("ALTER TABLE t STATS_AUTO_RECALC = 0", "ANALYZE TABLE t")
    else:
        db.run("ANALYZE t")
    began = time.monotonic()
    upsert(db, night(1, [*range(size), 0]))
    upsert(db, night(2, [*range(10, size + 10), 10]))
    assert time.monotonic() - began < 20
    assert db.run("SELECT v, count(*) FROM t GROUP BY v ORDER BY v") == [(1, 10), (2, size)]


KEYS = {
    "decimal": [Decimal("1.10"), Decimal("1.11")],
    "float": [0.1, 0.1 + 2**-56],
    "bool": [False, True],
    "date": [date(2025, 1, 1), date(2025, 1, 2)],
    "instant": [datetime(2025, 1, 1, microsecond=n, tzinfo=timezone.utc) for n in (1, 2)],
    "bytes": [b"\xff", b"\xff\0"],
    "long text": ["é" * 700 + end for end in "ab"],
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_each_type(db, create, kind):
    one, other = KEYS[kind]
    create(rows((one, "old"), (other, "old")))
    upsert(db, rows((other, "first"), (other, "last")))
    assert db.rows("v") == [("last",), ("old",)]
    assert db.run("SELECT v FROM t ORDER BY id") == [("old",), ("last",)]
    fails(db, rows((one, "x")), db.sink("append", key="id"), "is already in the table")


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_time_is_the_same_key_in_any_unit(db, create, zone):
    def night(unit):
        times = pa.array(range(0, 10**5, 10), pa.timestamp("s", zone))
        columns = {"id": [1] * len(times), "at": times.cast(pa.timestamp(unit, zone))}
        return ArrowSource(pa.table({**columns, "v": [unit] * len(times)}))

    create(night("ms"), ["id", "at"])
    began = time.monotonic()
    for unit in ("s", "us"):
        upsert(db, night(unit), ["id", "at"])
        assert db.run("SELECT v, count(*) FROM t GROUP BY v") == [(unit, 10**4)]
    assert time.monotonic() - began < 20, "the rows that share an id were compared in pairs"


def test_an_upsert_stores_values_as_an_append_does(db, create):
    values = {kind: pair[0] for kind, pair in KEYS.items()}
    values |= {"list": [1], "struct": {"a": "b"}, "duration": timedelta(seconds=1)}
    source = IterSource([{"id": 1, **values}])
    source.write(db.sink(table="plain"))
    blank = pa.Table.from_pylist([{"id": 1}], source.schema())
    create(ArrowSource(blank))
    upsert(db, source)
    assert db.source().to_arrow() == db.source(table="plain").to_arrow()

    db.run("DROP TABLE t")
    create(IterSource([{"id": 1}]))
    upsert(db, source, new_columns="add")
    assert db.source().to_arrow() == db.source(table="plain").to_arrow()


def test_names_stay_names(db, create):
    key, value, new = 'k" = 1; -- {0}', "`v` ? %s $1 :x", "it's {} \\"
    names = (key, value, "number", "held", "given")
    create(rows((1, "old", 1, 1, 1), names=names), key)
    source = rows((1, "a", 2, 3, 4, 5), (1, "b", 6, 7, 8, 9), names=(*names, new))
    upsert(db, source, key, new_columns="add")
    assert db.rows(", ".join(map(db.quote, (*names, new)))) == [(1, "b", 6, 7, 8, 9)]

    table = ["a.b\"`'; --"]
    for word in ("old", "new"):
        rows((1, word)).write(db.sink("upsert", table, key="id"))
    assert db.run(f"SELECT * FROM {db.quote(table[0])}") == [(1, "new")]


def test_a_key_finds_its_column_in_another_case(db):
    db.run("CREATE TABLE t (id INT, v TEXT, PRIMARY KEY (Id))", "INSERT INTO t VALUES (1, 'old')")
    upsert(db, rows((1, "new"), names=("ID", "V")), "ID")
    assert db.rows() == [(1, "new")]


def test_a_table_can_be_upserted_from_itself(db, create):
    create(numbers(20_000), "n")
    upsert(db, db.source() | WithFields(twice=col("n") * 2), "n", new_columns="add")
    assert db.run("SELECT count(*) FROM t WHERE twice = n * 2") == [(20_000,)]


# Errors


@pytest.mark.parametrize("mode", ["append", "replace", "upsert"])
def test_a_null_key_is_refused(db, mode):
    rows((1, "old")).write(db.sink(key="id"))
    source = rows((5, "a"), (6, "b"), (None, "c"))
    error = fails(db, source, db.sink(mode, key="id"), "row 3, column 'id': a key cannot be null")
    assert error.column == "id"


@pytest.mark.parametrize("mode", ["fail", "append", "replace"])
def test_a_repeated_key_is_refused_outside_an_upsert(db, mode):
    if mode != "fail":
        rows((1, "old")).write(db.sink(key="id"))
    source = rows((5, "a"), (6, "b"), (5, "c"))
    message = r"row 3: the key \(id='5'\) is also that of row 1"
    assert 'mode="upsert"' in fails(db, source, db.sink(mode, key="id"), message).hint


def test_an_append_refuses_a_key_that_the_table_has(db, create):
    create(rows((1, "old")))
    sink = db.sink("append", key="id")
    fails(db, rows((2, "a"), (1, "b")), sink, r"row 2: the key \(id='1'\) is already in the table")
    rows((2, "a")).write(sink)
    assert db.rows() == [(1, "old"), (2, "a")]


def test_a_key_that_is_not_the_tables_is_refused(db):
    rows((1, "a")).write(db.sink(key=["id", "v"]))
    fails(db, rows((1, "b")), db.sink("upsert", key="id"), r"is \(id, v\), not \(id\)")
    sink = db.sink("upsert", key="w", new_columns="add")
    fails(db, rows((1, "b", 2), names=("id", "v", "w")), sink, "the table has no column 'w'")


def test_a_key_that_repeats_in_the_table_replaces_nothing(db):
    rows((1, "a"), (1, "b"), (2, "c")).write(db.sink())
    fails(db, rows((2, "x"), (1, "y")), db.sink("upsert", key="id"), "row 2: .* of 2 rows")


def test_the_rows_need_a_flat_column_for_the_key(db):
    for key, message in {"code": "no column 'code' for the key", "v": "'v' is nested"}.items():
        fails(db, rows((1, [2])), db.sink(key=key), message)


@pytest.mark.parametrize("sink", [SQLSink, DuckDBSink])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "upsert"}, "needs key="),
        ({"key": []}, "one or more columns"),
        ({"key": ["a", "a"]}, "each of them once"),
        ({"new_columns": True}, 'must be "fail" or "add"'),
        ({"mode": "append", "missing_columns": "null"}, 'only for mode="upsert"'),
    ],
)
def test_options_that_mean_nothing(sink, options, message):
    with pytest.raises(PlanError, match=message):
        sink("shop.db", "t", **options)


# Tables that others have made


@pytest.mark.parametrize("unique", ["in the table", "an index"])
def test_a_unique_column_serves_as_the_key(db, unique):
    code = db.quote("the code")
    clause = "UNIQUE" if unique == "in the table" else ""
    db.run(f"CREATE TABLE t (id INT PRIMARY KEY, {code} VARCHAR(9) {clause}, v INT)")
    if unique == "an index":
        db.run(f"CREATE UNIQUE INDEX by_code ON t ({code})")
    db.run("INSERT INTO t VALUES (7, 'a', 1)")
    upsert(db, rows(("a", 2), names=("the code", "v")), "the code")
    assert db.rows() == [(7, "a", 2)]


@only("sqlite", "postgres")
@pytest.mark.parametrize("index", ["(code) WHERE v > 5", "(code, abs(v))"])
def test_an_index_that_lets_keys_repeat_does_not(db, index):
    db.run("CREATE TABLE t (id INT PRIMARY KEY, code TEXT, v INT)")
    db.run(f"CREATE UNIQUE INDEX by_code ON t {index}")
    source = rows((1, "a"), names=("id", "code"))
    fails(db, source, db.sink("upsert", key="code"), r"is \(id\), not \(code\)")


def test_a_clash_in_another_unique_column_undoes_everything(db):
    conflict = "ON CONFLICT REPLACE" if db.kind == "sqlite" else ""
    db.run(f"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9) UNIQUE {conflict})")
    db.run("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    sink = db.sink("upsert", key="id", new_columns="add")
    for clash in (rows((1, "x", 0), (3, "b", 0), names=["id", "v", "w"]), rows((1, "b"))):
        fails(db, clash, sink, "(?i)unique|duplicate")


@only(*SQL)
def test_rows_that_refer_to_a_replaced_row_stay(db):
    rows((1, "old")).write(db.sink(key="id"))
    reference = "FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE"
    db.run(f"CREATE TABLE child (id BIGINT, {reference})", "INSERT INTO child VALUES (1)")
    try:
        upsert(db, rows((1, "new")))
        assert db.run("SELECT v FROM child JOIN t USING (id)") == [("new",)]
    finally:
        db.run("DROP TABLE child")


def test_values_in_columns_that_the_input_lacks_are_asked_about(db, create):
    create(rows((1, "old", None), (2, "old", "note"), (3, "old", "note"), names=("id", "v", "w")))
    upsert(db, rows((1, "new"), (4, "new")))
    message = r"row 2: the key \(id='2'\) is that of a row with a value in 'w'"
    error = fails(db, rows((1, "x"), (2, "x")), db.sink("upsert", key="id"), message)
    assert [remedy.value for remedy in error.remedies] == ["keep", "null"]
    upsert(db, rows((2, "new")), missing_columns="keep")
    upsert(db, rows((3, "new")), missing_columns="null")
    assert db.rows() == [(1, "new", None), (2, "new", "note"), (3, "new", None), (4, "new", None)]


@pytest.mark.parametrize("missing", ["fail", "null"])
def test_columns_that_the_database_fills_are_left_to_it(db, missing):
    numbered = {
        "sqlite": "INTEGER",
        "postgres": "INT GENERATED ALWAYS AS IDENTITY",
        "duckdb": "INT DEFAULT nextval('numbers')",
    }.get(db.kind, "INT AUTO_INCREMENT")
    if db.kind == "duckdb":
        db.run("CREATE SEQUENCE numbers")
    stored = "VIRTUAL" if db.kind == "duckdb" else "STORED"
    db.run(
        f"CREATE TABLE t (n {numbered} PRIMARY KEY, id INT UNIQUE, v INT, state INT DEFAULT 0,"
        f" twice INT GENERATED ALWAYS AS (v * 2) {stored})",
        "INSERT INTO t (id, v, state) VALUES (5, 1, 9)",
    )
    upsert(db, rows((7, 4), (5, 2), (6, 3)), missing_columns=missing)
    assert db.rows() == [(1, 5, 2, 9, 4), (2, 7, 4, 0, 8), (3, 6, 3, 0, 6)]


@only("postgres")
def test_types_that_the_server_reads_from_text(db):
    db.run("CREATE TABLE t (id uuid PRIMARY KEY, v numeric(4, 1)[])")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    upsert(db, rows((key, "{1}")))
    upsert(db, rows((key, "{2}"), (key.upper(), "{3.5}")))
    assert db.rows("id::text, v") == [(key, [Decimal("3.5")])]
    fails(db, rows((key, "{1.25}")), db.sink("upsert", key="id"), "column 'v'.*cannot hold")


# Collations

LAX = {
    "sqlite": "TEXT COLLATE NOCASE",
    "duckdb": "TEXT COLLATE NOCASE",
    "postgres": "TEXT COLLATE lax",
    **dict.fromkeys(MYSQL, "VARCHAR(9) COLLATE utf8mb4_general_ci"),
}


def create_lax(db, key):
    if db.kind == "postgres":
        options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        db.run(f"CREATE COLLATION IF NOT EXISTS lax ({options})")
    db.run(f"CREATE TABLE t (id {LAX[db.kind]} {key}, v INT)", "INSERT INTO t VALUES ('a', 0)")


def test_a_collation_does_not_make_keys_equal(db):
    create_lax(db, "")
    upsert(db, rows(("A", 1), ("a ", 2), ("b", 3), ("B", 4)))
    assert db.rows() == [("A", 1), ("B", 4), ("a ", 2), ("a", 0), ("b", 3)]


@only("sqlite", "postgres")
def test_keys_that_an_index_cannot_tell_apart_are_refused(db):
    create_lax(db, "PRIMARY KEY")
    for source in (rows(("A", 1)), rows(("b", 1), ("B", 2))):
        fails(db, source, db.sink("upsert", key="id"), "(?i)unique")


@only(*MYSQL)
@pytest.mark.parametrize("other", ["A", "a ", "á"])
def test_mysql_names_the_collation_that_cannot_tell_keys_apart(db, other):
    create_lax(db, "PRIMARY KEY")
    sink, why = db.sink("upsert", key="id"), "collation of 'id', utf8mb4_general_ci"
    fails(db, rows((other, 1)), sink, rf"row 1: .*'{other}'.* the table's \(id='a'\).*{why}")
    fails(db, rows((f"x{other}", 1), ("xa", 2)), sink, rf"row 2: .*'x{other}'\) of row 1.*{why}")
    rows(("a", 1), ("a", 2)).write(sink)
    assert db.rows() == [("a", 2)]


@only(*MYSQL)
def test_long_keys_in_mysql(db):
    fails(db, rows(("x" * 769, 1)), db.sink(key="id"), r"varchar\(768\) cannot hold .*too long")
    start = "x" * 5000
    rows((f"{start}a", 0)).write(db.sink())
    upsert(db, rows((f"{start}a", 1), (f"{start}b", 2), (f"{start}c", 3), (f"{start}b", 4)))
    assert db.rows("right(id, 1), v") == [("a", 1), ("b", 4), ("c", 3)]


@only(*MYSQL)
def test_mysql_refuses_a_table_that_cannot_undo_an_upsert(db):
    db.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT) ENGINE MyISAM")
    fails(db, rows((1, "a")), db.sink("upsert", key="id"), "MyISAM may not undo")


@only(*MYSQL)
def test_a_server_that_requires_keys(db):
    setting = "sql_require_primary_key" if db.kind == "mysql" else "innodb_force_primary_key"
    db.run(f"SET GLOBAL {setting} = ON")
    try:
        rows((1, "old")).write(db.sink())
        upsert(db, rows((1, "first"), (1, "last"), (2, "new")))
        assert db.rows() == [(1, "last"), (2, "new")]
        rows((1, "a")).write(db.sink("replace", key="id"))
        assert db.primary_key() == ["id"]
    finally:
        db.run(f"SET GLOBAL {setting} = OFF")


def test_a_table_in_a_named_schema(db):
    schema = {"sqlite": "main", "duckdb": "main", "postgres": "public"}.get(db.kind, "tamis")
    uri = db.uri.removesuffix("tamis") if db.kind in MYSQL else db.uri
    sink = type(db.sink())(uri, [schema, "t"], "upsert", key="id", new_columns="add")
    rows((1, "old")).write(sink)
    rows((1, "a", 1), (1, "b", 2), names=("id", "v", "w")).write(sink)
    assert db.rows() == [(1, "b", 2)]


# New columns


@pytest.mark.parametrize("options", [{"mode": "append"}, {"mode": "upsert", "key": "id"}], ids=str)
def test_new_columns_are_added_when_asked_for(db, options):
    rows((1, "old")).write(db.sink())
    source = rows((2, 7, "😀"), names=("id", "n", "w"))
    error = fails(db, source, db.sink(**options), "no column named 'n'")
    assert 'new_columns="add"' in error.hint
    source.write(db.sink(**options, new_columns="add"))
    assert db.rows("id, v, n, w") == [(1, "old", None, None), (2, None, 7, "😀")]


def test_every_column_may_be_new(db):
    rows((1, "old")).write(db.sink())
    numbers(1).write(db.sink("append", new_columns="add"))
    assert db.rows() == [(1, "old", None), (None, None, 0)]


@only("postgres")
def test_a_new_column_keeps_its_name(db):
    numbers(1).write(db.sink())
    sink = db.sink("append", new_columns="add")
    fails(db, IterSource([{"x" * 64: 1}]), sink, "would change the column name")


@only(*MYSQL)
def test_a_new_column_takes_any_text_in_a_latin1_table(db):
    db.run("CREATE TABLE t (id INT) CHARACTER SET latin1")
    rows((1, "😀")).write(db.sink("append", new_columns="add"))
    assert db.rows() == [(1, "😀")]


# Checkpoints, rivals and crashes


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_a_writer_keeps_its_key_after_a_checkpoint(db, mode):
    first, second = (pa.record_batch({"id": [1], "v": [word]}) for word in ("a", "b"))
    writer = db.sink(mode, key="id").open(first.schema)
    writer.write(first)
    writer.checkpoint()
    writer.write(second)
    if mode == "upsert":
        writer.commit()
    else:
        with pytest.raises(SinkError, match=r"row 2: .* is already in the table"):
            writer.commit()
        writer.abort()
    assert db.rows() == [(1, "b" if mode == "upsert" else "a")]


@only(*SERVERS)
def test_loads_at_once_add_each_key_once(db, create):
    create(numbers(0, v=pa.array([], pa.int64())), "n")
    sources = [numbers(3000, v=[load] * 3000) for load in range(4)]
    with ThreadPoolExecutor(len(sources)) as pool:
        list(pool.map(lambda source: upsert(db, source, "n"), sources))
    counts = "SELECT count(*), count(DISTINCT n), count(DISTINCT v) FROM t"
    assert db.run(counts) == [(3000, 3000, 1)]


@only(*SERVERS)
@pytest.mark.parametrize("names", [("id", "v"), ("id", "w")], ids=["an update", "a new column"])
def test_a_merge_that_waits_for_a_lock_can_be_cancelled(db, names):
    rows((1, "old")).write(db.sink(key="id"))
    sink = db.sink("upsert", key="id", new_columns="add", missing_columns="keep")
    pipe = Pipe(rows((1, "new"), (2, "new"), names=names), sink)
    waiting = (
        "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        if db.kind == "postgres"
        else "SELECT 1 FROM information_schema.processlist WHERE info RLIKE '^(UPDATE|ALTER)'"
    )
    with db.server.connect() as other, other.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute(
            f"SELECT * FROM t {'FOR SHARE' if db.kind == 'postgres' else 'LOCK IN SHARE MODE'}"
        )
        pipe.start()
        while not db.run(waiting):
            assert not pipe.wait(0.05)
        assert pipe.shutdown()
        cursor.execute("ROLLBACK")
    assert pipe.report.status is PipeStatus.ABORTED
    upsert(db, rows((3, "next")))
    assert db.rows() == [(1, "old"), (3, "next")]


def test_a_killed_upsert_is_whole_or_absent(db, python):
    size, chance = 20_000, random.Random(5)
    numbers(size, night=[0] * size).write(db.sink(key="n"))

    def start(night):
        """A load that replaces every row and adds as many, and says when it has sent them all."""
        process = python(f"""
            import pyarrow as pa
            sink = {type(db.sink()).__name__}({db.uri!r}, "t", "upsert", key="n")
            batch = pa.record_batch({{"n": range({2 * size}), "night": [{night}] * {2 * size}}})
            writer = sink.open(batch.schema)
            writer.write(batch)
            print(flush=True)
            writer.commit()
        """)
        assert process.stdout.readline() == "\n", process.stderr.read()
        return process

    def state():
        return db.run("SELECT night, count(*) FROM t GROUP BY night")

    process, began = start(1), time.monotonic()
    assert process.wait() == 0
    seconds = time.monotonic() - began
    for night, share in enumerate([0, chance.uniform(0, 0.4), chance.uniform(0.4, 0.9)], 2):
        db.run(f"DELETE FROM t WHERE n >= {size}")
        before, process = state(), start(night)
        time.sleep(share * seconds)
        process.kill()
        process.wait()
        assert state() in (before, [(night, 2 * size)])
    upsert(db, numbers(2 * size, night=[9] * 2 * size), "n")
    assert state() == [(9, 2 * size)]
    assert db.tables() == ["t"]
