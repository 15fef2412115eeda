"""What version 0.1.0 wrote still opens, whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tamis import SQLSink, SQLSource, WithFields, col, scan

FOLDER = Path(__file__).resolve().parents[3] / "shared/stored/v1"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent")


def expected(name):
    return json.loads((FOLDER / "rows.json").read_text(encoding="utf-8"))[name]


def as_text(rows):
    return [{name: None if v is None else str(v) for name, v in row.items()} for row in rows]


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(FOLDER.glob("*")) if path.name != "rows.json"],
    ids=lambda path: path.name,
)
def test_a_file_reads_as_it_did(path):
    assert as_text(scan(path)) == expected(path.name)


def test_the_database_takes_an_append(tmp_path):
    source, copy = SQLSource(FOLDER / "rows.db"), tmp_path / "rows.db"
    shutil.copyfile(FOLDER / "rows.db", copy)
    source.write(SQLSink(copy, "t", "append"))
    assert as_text(SQLSource(copy)) == expected("rows.db") * 2
    assert SQLSource(copy).schema() == source.schema()


@pytest.mark.parametrize(("key", "changed"), [("id", "code"), ("code", "id")])
def test_the_database_takes_an_upsert_although_it_has_no_key(tmp_path, key, changed):
    source, copy = SQLSource(FOLDER / "rows.db"), tmp_path / "rows.db"
    shutil.copyfile(FOLDER / "rows.db", copy)

    def stored():
        with closing(sqlite3.connect(copy)) as client:
            client.row_factory = sqlite3.Row
            return list(map(dict, client.execute("SELECT * FROM t")))

    before, step = stored(), {"id": 10, "code": "x"}

    def shifted(name):
        return source | WithFields(**{name: col(name) + step[name]})

    def after_shift(name):
        return [{**row, name: row[name] + step[name]} for row in before]

    shifted(changed).write(SQLSink(copy, "t", "upsert", key=key))
    shifted(key).write(SQLSink(copy, "t", "upsert", key=key))
    assert stored() == after_shift(changed) + after_shift(key)
    assert SQLSource(copy).schema() == source.schema()
