"""Related tables in each database, checked through its own client."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from each_database import MYSQL, SERVERS, numbers, only
from orders import TABLES, as_lines, load, order, random_order, rebuilt, refused, tables_of
from tamis import CastTypes, JSONSource, MapRows, PlanError, SinkError, SQLSink, TamisError

FIRST = [order(1, ("bolt", 7, 19), ("nut", 7), notes=["rush"]), order(2), order(3, ("pin",))]
SECOND = [order(4, ("cog", 5), notes=["gift", "late"]), order(5, ("axle",), ("hub", 1, 2))]


def foreign_keys(db):
    """Each child table's parent."""
    listing = {
        "sqlite": 'SELECT name, "table" FROM sqlite_master, pragma_foreign_key_list(name)'
        """ WHERE "from" = '_parent_id' AND "to" = '_id'""",
        "postgres": "SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint"
        " WHERE contype = 'f' AND convalidated",
    }
    standard = (
        "SELECT table_name, referenced_table_name FROM information_schema.key_column_usage"
        " WHERE column_name = '_parent_id' AND referenced_column_name = '_id'"
    )
    return dict(db.run(listing.get(db.kind, standard)))


def indexed_by_parent(db):
    listing = {
        "sqlite": "SELECT tbl_name FROM sqlite_master AS m, pragma_index_info(m.name) AS part"
        " WHERE part.name = '_parent_id'",
        "postgres": "SELECT tablename FROM pg_indexes WHERE indexdef LIKE '%(_parent_id)'",
    }
    standard = (
        "SELECT table_name FROM information_schema.statistics WHERE column_name = '_parent_id'"
    )
    return sorted(name for (name,) in db.run(listing.get(db.kind, standard)))


@pytest.mark.parametrize("mode", ["fail", "replace", "append"])
def test_tables_have_their_rows_and_keys(db, mode):
    earlier = [] if mode == "fail" else [order(0)] if mode == "append" else SECOND
    if earlier:
        load(db, earlier)
    load(db, FIRST, mode)
    assert db.tables() == TABLES
    assert rebuilt(db) == (earlier if mode == "append" else []) + FIRST
    assert [db.primary_key(name) for name in TABLES] == [["_id"]] * 4
    if db.kind != "duckdb":
        assert foreign_keys(db) == {"t_lines": "t", "t_lines_taxes": "t_lines", "t_notes": "t"}
        assert indexed_by_parent(db) == TABLES[1:]


@only("sqlite", "duckdb")
def test_a_plain_write_needs_a_table(db):
    with pytest.raises(PlanError, match="need a table") as caught:
        numbers(1).write(db.sink(table=None))
    assert "table=" in caught.value.hint
    assert db.tables() == []


@only("sqlite")
def test_the_sinks_table_names_the_root(db):
    JSONSource(as_lines(FIRST).encode()).tables().write(db.sink())
    assert rebuilt(db) == FIRST


@only("postgres", "mariadb", "duckdb")
def test_the_sinks_schema_has_every_table(db, write):
    db.run("CREATE SCHEMA sales")
    try:
        path = write("first.jsonl", as_lines(FIRST))
        sink = db.sink("upsert", "sales.t", key="number", skip_loaded=True)
        for source in (path, write("second.jsonl", as_lines([order(1), *SECOND])), path):
            JSONSource(source).tables().write(sink)
        listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'sales'"
        assert sorted(name for (name,) in db.run(listed)) == ["_tamis_ledger", *TABLES]
        assert sorted(db.run("SELECT rate FROM sales.t_lines_taxes")) == [(1,), (2,), (5,)]
        assert db.tables() == []
    finally:
        db.run(f"DROP SCHEMA sales {'' if db.kind in MYSQL else 'CASCADE'}")


@only("sqlite")
def test_the_default_mode_refuses_a_root_that_exists(db):
    load(db, FIRST)
    refused(db, tables_of(*SECOND), db.sink(), "the table 't' exists")


def test_an_append_continues_the_ids(db):
    load(db, FIRST)
    load(db, SECOND, "append")
    assert rebuilt(db) == FIRST + SECOND
    assert db.rows("_id, _parent_id", "t_lines") == [(1, 1), (2, 1), (3, 3), (4, 4), (5, 5), (6, 5)]


@only("sqlite", "duckdb")
def test_the_children_of_a_deleted_row_are_not_given_to_a_new_one(db):
    load(db, FIRST)
    db.run("DELETE FROM t WHERE number = 3")
    load(db, [order(4)], "append")
    assert db.rows("_id") == [(1,), (2,), (4,)]


@only(*SERVERS)
def test_a_server_deletes_a_rows_descendants_with_it(db):
    load(db, FIRST)
    db.run("DELETE FROM t WHERE number = 1")
    assert rebuilt(db) == FIRST[1:]


@pytest.mark.parametrize("mode", ["fail", "append", "replace", "upsert"])
@only("postgres", "mariadb")
def test_rows_may_come_before_their_parents(db, mode, tuning):
    chance = random.Random(3)
    large = order(9, *((f"item {n}", n, n + 1) for n in range(400)), notes=["last"], total=1)
    records = [large, *(random_order(chance, n) for n in range(10, 30))]
    earlier = [] if mode == "fail" else [order(0, ("bolt", 1), total=0)]
    if earlier:
        load(db, earlier)
    tuning(block_size=64, run_size=256)
    load(db, records, mode, key="number" if mode == "upsert" else None)
    assert rebuilt(db) == ([] if mode == "replace" else earlier) + records


def test_new_columns_follow_the_option(db):
    load(db, FIRST)
    wider = [{"number": 4, "city": "Oslo", "lines": [{"item": "cog", "count": 2}], "tags": ["a"]}]
    error = refused(db, tables_of(*wider), db.sink("append"), "table 't'.*no column named 'city'")
    assert 'new_columns="add"' in error.hint
    load(db, wider, "append", new_columns="add")
    assert rebuilt(db) == FIRST + wider


@pytest.mark.parametrize("mode", ["fail", "append", "replace", "upsert"])
@only("sqlite", "postgres", "mariadb", "duckdb")
def test_a_failed_run_leaves_every_table_as_it_was(db, mode, tuning):
    if mode != "fail":
        load(db, FIRST, key="number")
    tuning(block_size=64, run_size=256)
    records = [order(str(n), ("cog", 5), tags=["new"], city="Oslo") for n in [*range(50), "x"]]
    source = JSONSource(as_lines(records).encode()) | CastTypes({"number": int})
    before = db.contents()
    with pytest.raises(TamisError, match="cannot read"):
        source.tables().write(
            db.sink(mode, key="number" if mode == "upsert" else None, new_columns="add")
        )
    assert db.contents() == before


def test_a_failure_in_the_last_table_undoes_the_others(db):
    """By then, MySQL has committed the new table, the new column and the new type."""
    load(db, [order(1, ("bolt", 7), notes=["rush"]) | {"due": None}], key="number")
    db.run("CREATE UNIQUE INDEX one_of_each ON t_lines_taxes (rate)")
    records = [order(1, tags=["new"], city="Oslo", due=30), order(2, ("cog", 5, 5))]
    sink = db.sink("upsert", key="number", new_columns="add")
    refused(db, tables_of(*records), sink, "(?i)unique|duplicate")


def test_an_upsert_replaces_a_row_with_all_its_descendants(db):
    load(db, FIRST + SECOND, key="number")
    # Tonight's input has no taxes and no notes.
    tonight = [order(6, ("gear",)), order(1, ("washer",)), order(5)]
    load(db, tonight, "upsert", key="number")
    assert rebuilt(db) == [tonight[1], *FIRST[1:], SECOND[0], tonight[2], tonight[0]]
    assert db.rows("_id, number")[:5] == [(n, n) for n in range(1, 6)]


@pytest.mark.parametrize("start", ["no table", "with the key", "without the key"])
def test_random_upserts_agree_with_a_dict(db, start):
    chance, model = random.Random(19), {}
    if start != "no table":
        model[0] = order(0, total=0)
        load(db, model.values(), key="number" if start == "with the key" else None)
    for size in (150, 2, 60):
        tonight = [random_order(chance, chance.randrange(100)) for _ in range(size)]
        load(db, tonight, "upsert", key="number")
        model |= {record["number"]: record for record in tonight}
        assert sorted(rebuilt(db), key=lambda r: r["number"]) == [model[n] for n in sorted(model)]


def test_the_key_is_unique_in_a_new_root(db):
    refused(db, tables_of(order(1), order(1)), db.sink(key="number"), "also that of row 1")
    load(db, FIRST, key="number")
    refused(db, tables_of(order(2)), db.sink("append", key="number"), "already in the table")
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        db.run("INSERT INTO t (_id, number) VALUES (99, 1)")
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        db.run("INSERT INTO t (_id, number) VALUES (1, 99)")


@only("sqlite")
def test_a_value_that_the_input_lacks_is_guarded_in_the_root(db):
    load(db, [order(1, ("bolt",), city="Oslo")], key="number")
    refused(db, tables_of(order(1)), db.sink("upsert", key="number"), "value in 'city'")
    load(db, [order(1)], "upsert", key="number", missing_columns="null")
    assert rebuilt(db) == [order(1)]


@only("sqlite")
def test_the_key_names_the_roots_own_data(db):
    refused(db, tables_of(*FIRST), db.sink("upsert", key="item"), "no column 'item' for the key")
    error = refused(db, tables_of({"_id": "a"}), db.sink("upsert", key="_id"), "cannot be _id")
    assert "_id_" in error.hint
    for count in (1, 2):
        load(db, [{"_id": "a", "count": count}], "upsert", key="_id_")
    assert db.rows() == [(1, "a", 2)]


def test_replace_drops_the_roots_tables_and_no_other(db):
    load(db, FIRST)
    tables_of(*SECOND).write(db.sink(table="t_old"))
    db.run("CREATE TABLE t_copy AS SELECT * FROM t_lines")
    others = {name: held for name, held in db.contents().items() if name not in TABLES}
    load(db, [order(9, notes=["only"])], "replace")
    now = db.contents()
    assert (now.pop("t")[1], now.pop("t_notes")[1]) == ([(1, 9)], [(1, 1, 0, "only")])
    assert now == others


@only("sqlite", "mariadb", "duckdb")
def test_tables_that_were_renamed_together_are_another_roots(db):
    load(db, FIRST)
    db.run(*(f"ALTER TABLE {name} RENAME TO old_{name}" for name in TABLES))
    kept = db.contents()
    load(db, SECOND)
    load(db, SECOND, "replace")
    assert rebuilt(db) == SECOND
    assert {name: held for name, held in db.contents().items() if name in kept} == kept


@pytest.mark.parametrize("mode", ["append", "replace"])
@only("sqlite", "postgres")
def test_anothers_table_is_never_taken_for_a_child(db, mode):
    load(db, [order(1)])
    db.run("CREATE TABLE t_notes (_id bigint, _parent_id bigint, _index bigint, value text)")
    refused(db, tables_of(*FIRST), db.sink(mode), "'t_notes' exists, and is not one of those under")


@only("sqlite")
def test_anothers_child_is_never_taken_for_a_root(db):
    load(db, FIRST)
    refused(db, tables_of(order(1)), db.sink("replace", "t_lines"), "as a child of 't'")


@only(*SERVERS)
def test_a_table_of_the_users_that_refers_to_the_root_stays(db):
    load(db, FIRST, key="number")
    db.run(
        "CREATE TABLE remarks (_parent_id bigint, FOREIGN KEY (_parent_id) REFERENCES t (_id))",
        "INSERT INTO remarks VALUES (1)",
    )
    load(db, [order(1)], "upsert", key="number")
    assert db.rows(table="remarks") == [(1,)]
    refused(db, tables_of(*SECOND), db.sink("replace"), "remarks")


@only("sqlite")
def test_a_plain_table_is_a_root_only_when_replaced(db):
    numbers(2).write(db.sink())
    refused(db, tables_of(*FIRST), db.sink("append"), "has no column _id")
    load(db, FIRST, "replace")
    assert rebuilt(db) == FIRST


@only("sqlite", "postgres")
def test_the_children_of_a_dropped_root_are_not_given_to_a_new_one(db):
    load(db, FIRST)
    db.drop("t")
    error = refused(db, tables_of(*SECOND), db.sink("append"), "t_lines")
    assert "drop it" in error.hint


def test_loads_at_the_same_time_share_no_ids(db):
    def some(start):
        chance = random.Random(start)
        return [random_order(chance, start + n) for n in range(200)]

    nights = [some(start) for start in (0, 1000, 2000)]
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(load, db, records, "append") for records in nights]
    for run, records in zip(runs, nights, strict=True):
        # DuckDB has no lock to wait for.
        if db.kind == "duckdb" and isinstance(run.exception(), SinkError):
            load(db, records, "append")
        else:
            run.result()
    found = sorted(rebuilt(db), key=lambda record: record["number"])
    assert found == [record for night in nights for record in night]


@only("sqlite", "duckdb")
def test_the_input_may_be_in_the_same_file(db):
    numbers(3000).write(db.sink(table="numbers"))
    nested = db.source(table="numbers") | MapRows(lambda row: order(row["n"], notes=["a", "b"]))
    for _ in range(2):
        nested.tables().write(db.sink("append"))
    assert rebuilt(db) == [order(n, notes=["a", "b"]) for n in range(3000)] * 2


@only("duckdb")
def test_a_failed_write_leaves_a_new_file_that_another_is_filling(db):
    batch = numbers(2).to_arrow().to_batches()[0]
    failing, filling = (db.sink(table=name).open(batch.schema) for name in ("other", "t"))
    failing.write(batch)
    filling.write(batch)
    failing.abort()
    filling.commit()
    assert db.rows() == [(0,), (1,)]


def test_a_sink_without_a_table_shows_its_options():
    assert (
        repr(SQLSink("a.db", skip_loaded=True)) == "SQLSink('a.db', mode='fail', skip_loaded=True)"
    )
