"""What version 0.1.0 wrote still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest
from tamis import SQLSink, SQLSource, scan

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
