"""`skip_loaded=True`, for a table and for related tables."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from each_database import MYSQL, SERVERS, numbers, only
from orders import as_lines, order
from tamis import CastTypes, JSONSource, MapBatches, SinkError, SQLSink, TamisError

LEDGER = "_tamis_ledger"


class Inbox:
    """A folder of files, each with the orders that have some numbers."""

    def __init__(self, db, folder, is_related):
        self.db, self.folder, self._is_related = db, folder, is_related
        folder.mkdir()

    def add(self, name, *numbers):
        path = self.folder / f"{name}.jsonl"
        path.write_text(as_lines(order(number, notes=["a"]) for number in numbers))
        return path

    def load(self, mode="fail", table="t", *, stage=None, skip_loaded=True, **options):
        source = JSONSource(self.folder)
        source = source | stage if stage else source
        rows = source.tables() if self._is_related else source
        return rows.write(self.db.sink(mode, table, skip_loaded=skip_loaded, **options))

    def numbers(self, table="t"):
        return sorted(number for (number,) in self.db.rows("number", table))

    def entries(self):
        found = self.db.rows("table_name, file", LEDGER)
        return [(table, file.rpartition("/")[2].removesuffix(".jsonl")) for table, file in found]


@pytest.fixture(params=["one table", "related tables"])
def inbox(request, db, tmp_path):
    return Inbox(db, tmp_path / "inbox", request.param == "related tables")


@pytest.fixture
def plain_inbox(db, tmp_path):
    return Inbox(db, tmp_path / "inbox", is_related=False)


def test_each_file_is_loaded_once(inbox):
    inbox.add("a", 1, 2)
    inbox.add("b", 3)
    assert inbox.load().files_already_loaded == 0
    report = inbox.load()
    assert (report.rows_written, report.files_already_loaded) == (0, 2)
    inbox.add("c", 4)
    assert inbox.load().files_already_loaded == 2
    assert inbox.numbers() == [1, 2, 3, 4]
    assert inbox.entries() == [("t", "a"), ("t", "b"), ("t", "c")]
    assert [name for name in inbox.db.tables() if name.startswith("_")] == [LEDGER]


@only("sqlite")
@pytest.mark.parametrize("options", [{}, {"mode": "upsert", "key": "number"}])
def test_an_empty_export_is_a_night_without_rows(inbox, options):
    for number in (1, 2):
        (inbox.folder / f"empty-{number}.json").write_text("[]")
        assert inbox.load(**options).rows_written == 0
        inbox.add(number, number)
        inbox.load(**options)
    assert inbox.numbers() == [1, 2]


def test_the_layout_is_as_the_manual_has_it(db, plain_inbox):
    path = plain_inbox.add("a", 1, 2)
    plain_inbox.load()
    (entry,) = db.source(table=LEDGER).collect()
    assert " ".join(entry) == "version table_name entry file size stamp digest row_count loaded_at"
    assert (entry["version"], entry["size"], entry["row_count"]) == (1, path.stat().st_size, 2)
    assert abs(datetime.now(timezone.utc) - entry["loaded_at"]) < timedelta(minutes=10)
    assert db.primary_key(LEDGER) == ["table_name", "entry"]
    assert len(db.source(table=None).collect()) == 2


def test_a_files_name_may_be_long_and_odd(db, plain_inbox):
    plain_inbox.folder = plain_inbox.folder.joinpath(*["ä'\"%s?" * 30] * 6)
    plain_inbox.folder.mkdir(parents=True)
    for number, name in enumerate(["a", "A", "a ", "😀", "😁"]):
        plain_inbox.add(name, number)
        assert plain_inbox.load().rows_written == 1


@only("sqlite", "mariadb")
def test_each_table_has_entries_of_its_own(inbox):
    inbox.add("a", 1)
    inbox.load()
    inbox.load(table="u")
    inbox.add("b", 2)
    inbox.load("replace", "u")
    assert (inbox.numbers(), inbox.numbers("u")) == ([1], [1, 2])
    assert inbox.entries() == [("t", "a"), ("u", "a"), ("u", "b")]


def test_a_name_in_another_case_is_what_the_database_takes_it_for(db, plain_inbox):
    plain_inbox.add("a", 1)
    plain_inbox.load()
    plain_inbox.add("b", 2)
    assert plain_inbox.load(table="T").rows_written == (2 if db.kind in SERVERS else 1)
    assert plain_inbox.load(table="T").rows_written == 0


@only("sqlite")
def test_the_default_mode_refuses_a_table_that_the_ledger_does_not_know(inbox):
    first = inbox.add("a", 1)
    inbox.load(skip_loaded=False)
    assert LEDGER not in inbox.db.tables()
    first.unlink()
    inbox.add("b", 2)
    with pytest.raises(SinkError, match="exists"):
        inbox.load()
    inbox.load("append")
    inbox.add("c", 3)
    inbox.load()
    assert inbox.numbers() == [1, 2, 3]


@only("sqlite")
def test_a_changed_file_is_loaded_again_once_its_entry_is_deleted(inbox):
    inbox.add("a", 1)
    inbox.load("upsert", key="number")
    inbox.add("a", 1, 2)
    with pytest.raises(TamisError, match=r"a\.jsonl.*changed"):
        inbox.load("upsert", key="number")
    inbox.db.run(f"DELETE FROM {LEDGER} WHERE table_name = 't' AND file LIKE '%a.jsonl'")
    inbox.load("upsert", key="number")
    assert inbox.numbers() == [1, 2]


@pytest.mark.parametrize("skip_loaded", [True, False])
def test_replace_loads_every_file_and_resets_the_entries(inbox, skip_loaded):
    gone = inbox.add("a", 1)
    inbox.add("b", 2)
    inbox.load()
    gone.unlink()
    inbox.load("replace", skip_loaded=skip_loaded)
    assert inbox.numbers() == [2]
    assert inbox.entries() == ([("t", "b")] if skip_loaded else [])
    assert [name for name in inbox.db.tables() if name.startswith("_")] == [LEDGER]


@only("sqlite", "postgres", "mariadb")
def test_the_entries_of_a_dropped_table_do_not_count(inbox):
    gone = inbox.add("a", 1)
    inbox.add("b", 2)
    inbox.load()
    inbox.db.drop(*(name for name in inbox.db.tables() if name != LEDGER))
    gone.unlink()
    inbox.load()
    assert (inbox.numbers(), inbox.entries()) == ([2], [("t", "b")])


@only("sqlite", "mariadb")
def test_a_table_that_is_made_anew_without_the_option_has_no_entries(db, plain_inbox):
    plain_inbox.add("a", 1)
    plain_inbox.load()
    db.drop("t")
    numbers(1).write(db.sink())
    assert plain_inbox.entries() == []


@pytest.mark.parametrize("mode", ["append", "replace"])
@only("sqlite", "postgres", "mariadb")
def test_a_failed_run_leaves_the_ledger_as_it_was(inbox, mode):
    inbox.add("a", 1)
    inbox.load(key="number")
    inbox.add("b", 2, 2)
    before = inbox.db.contents()
    with pytest.raises(SinkError, match="also that of row"):
        inbox.load(mode, key="number")
    assert inbox.db.contents() == before


def test_rows_are_not_kept_without_their_entries(inbox):
    inbox.add("a", 1)
    inbox.load()
    inbox.db.run(f"CREATE UNIQUE INDEX one_of_each ON {LEDGER} (row_count)")
    inbox.add("b", 2)
    with pytest.raises(SinkError, match=r"(?i)unique|duplicate"):
        inbox.load()
    assert inbox.numbers() == [1]


@pytest.mark.parametrize("mode", ["append", "replace"])
@only("sqlite", "mariadb")
def test_a_newer_ledger_is_refused(db, plain_inbox, mode):
    plain_inbox.add("a", 1)
    plain_inbox.load()
    db.run(f"UPDATE {LEDGER} SET version = 2", f"ALTER TABLE {LEDGER} RENAME COLUMN file TO path")
    plain_inbox.add("b", 2)
    with pytest.raises(SinkError, match=r"has version 2.*\nhint: upgrade Tamis"):
        plain_inbox.load(mode)
    assert plain_inbox.numbers() == [1]


@pytest.mark.parametrize("is_first_night", [True, False])
@only("sqlite", "postgres", "mariadb")
def test_a_run_that_another_has_overtaken_loads_nothing(inbox, is_first_night):
    if not is_first_night:
        inbox.add("a", 1)
        inbox.load()
    inbox.add("b", 2)
    rivals = [inbox.load]

    def overtake(batch):
        while rivals:
            rivals.pop()()
        return batch

    with pytest.raises(SinkError, match=r"another run has meanwhile loaded .*b\.jsonl"):
        inbox.load(stage=MapBatches(overtake))
    assert inbox.numbers() == ([2] if is_first_night else [1, 2])


@only(*SERVERS)
@pytest.mark.parametrize("tables", ["tt", "tu"])
def test_first_loads_at_the_same_time(inbox, tables):
    inbox.add("a", *range(2000))
    together = threading.Barrier(2, timeout=60)

    def load(table):
        together.wait()
        return inbox.load(table=table)

    with ThreadPoolExecutor(2) as pool:
        failures = [run.exception() for run in [pool.submit(load, table) for table in tables]]
    for failure in filter(None, failures):
        assert tables == "tt"
        assert "another run" in str(failure)
    assert inbox.entries() == [(table, "a") for table in sorted(set(tables))]
    assert all(inbox.numbers(table) == list(range(2000)) for table in tables)


@only(*SERVERS)
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_rejects_may_go_to_a_table_beside_the_ledger(db, write, mode):
    for night in "12":
        folder = write(f"inbox/{night}.jsonl", as_lines([order(night), order("x")])).parent
        orders = (JSONSource(folder) | CastTypes({"number": int})).tables()
        orders.write(db.sink(skip_loaded=True), rejects=db.sink(mode, "rejects"))
    assert db.rows("number") == [(1,), (2,)]
    assert len(db.rows(table="rejects")) == (2 if mode == "append" else 1)


@only(*MYSQL)
def test_entries_change_with_the_table_though_mysql_cannot_move_them_at_once(db, plain_inbox):
    """The trigger stops a replace where a crash could: the table is new, and the ledger old."""
    gone = plain_inbox.add("a", 1)
    plain_inbox.load()
    gone.rename(gone.with_suffix(".away"))
    plain_inbox.add("b", 2)
    db.run(f"CREATE TRIGGER halt BEFORE DELETE ON {LEDGER} FOR EACH ROW SIGNAL SQLSTATE '45000'")
    plain_inbox.load("replace")
    db.run("DROP TRIGGER halt")
    assert (plain_inbox.numbers(), plain_inbox.entries()) == ([2], [("t", "a")])
    assert plain_inbox.load().rows_written == 0
    gone.with_suffix(".away").rename(gone)
    plain_inbox.load()
    assert (plain_inbox.numbers(), plain_inbox.entries()) == ([1, 2], [("t", "a"), ("t", "b")])
    assert db.tables() == [LEDGER, "t"]


@only("postgres")
def test_a_user_who_may_not_read_the_ledger_can_make_tables(db, plain_inbox):
    plain_inbox.add("a", 1)
    plain_inbox.load()
    db.run("CREATE USER guest PASSWORD 'guest-pw'", "GRANT CREATE ON SCHEMA public TO guest")
    try:
        uri = db.uri.replace(f"{db.server.user}:{db.server.password}", "guest:guest-pw")
        assert numbers(2).write(SQLSink(uri, "own")).rows_written == 2
    finally:
        db.run("DROP OWNED BY guest", "DROP USER guest")
