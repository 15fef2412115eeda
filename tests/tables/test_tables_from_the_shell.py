"""`tamis convert` into related tables and datasets."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import openpyxl
import pyarrow.parquet as pq
import pytest
import test_cli
from test_tables import INVOICES, TABLES, grid

cli = test_cli.cli
pytestmark = pytest.mark.usefixtures("inbox")
CONVERT = "convert inbox --row-tag Invoice"


@pytest.fixture
def inbox(write):
    write("inbox/a.xml", INVOICES)


@pytest.mark.parametrize("out", ["out/", "out", "out.v2/", "out.v2 --to parquet"])
def test_a_folder(cli, out):
    assert f"3 rows read, 3 written to {out.split()[0]}" in cli(f"{CONVERT} {out} --tables").err
    paths = Path(out.split()[0]).iterdir()
    assert {path.stem: grid(pq.read_table(path)) for path in paths} == TABLES


def test_a_workbook_with_a_name_and_stages(cli):
    cli(f"{CONVERT} out.xlsx --tables --name bill --cast no=int --where 'no > 2'")
    book = openpyxl.load_workbook("out.xlsx")
    assert book.sheetnames == ["bill", "bill_Line", "bill_Line_Tax"]
    assert list(book["bill"].values)[1:] == [(1, 3, None)]


@pytest.mark.parametrize(("out", "driver"), [("out.db", sqlite3), ("out.duckdb", duckdb)])
def test_a_database_night_after_night(cli, write, out, driver):
    nightly = f"{CONVERT} {out} --tables --mode append --skip-loaded"
    cli(nightly)
    write("inbox/b.xml", INVOICES.replace(b"0.1", b"0.3"))
    assert cli(nightly).err.endswith("; 1 file already loaded\n")
    with closing(driver.connect(out)) as database:
        taxes = database.execute("SELECT * FROM Invoice_Line_Tax ORDER BY _id").fetchall()
    assert (taxes[:3], taxes[5:]) == (TABLES["Invoice_Line_Tax"][1:], [(6, 6, 0, "0.3")])


def test_explain_writes_nothing(cli):
    assert "Invoice_Line_Tax" in cli(f"{CONVERT} out/ --tables --explain").out
    assert not Path("out").exists()


def test_a_dataset_night_after_night(cli, write):
    def nightly():
        line = "convert days out --partition-by day --max-file-size 1MB --mode append"
        return json.loads(cli(f"{line} --skip-loaded --report -").out)

    write("days/a.csv", "day,n\nmon,1\ntue,2\n")
    assert nightly()["rows_written"] == 2
    write("days/b.csv", "day,n\ntue,3\n")
    report = nightly()
    assert report["files"] == [
        {"name": "days/b.csv", "rows_read": 1, "rows_rejected": 0, "bytes": 12}
    ]
    assert (report["files_already_loaded"], nightly()["status"]) == (1, "completed")
    assert sorted(grid(pq.read_table("out"))[1:]) == [("1", "mon"), ("2", "tue"), ("3", "tue")]


def test_hints_about_a_dataset_name_flags(cli):
    line = "convert orders.csv out/"
    cli(f"{line} --drop Goal")
    for flag in ("--mode append", "--new-columns add"):
        assert flag in cli(line, status=1).err
        line += f" {flag}"
    cli(line)
    assert "--partition-by" in cli(f"{line} --partition-by Status", status=1).err


def test_a_query_writes_a_dataset(cli):
    cli(
        "sql",
        "SELECT Id, Status FROM 'orders.csv' WHERE Id < 4",
        "-o",
        "out/",
        "--partition-by",
        "Status",
    )
    assert sorted(os.listdir("out")) == ["Status=Active", "Status=Closed"]


def test_rejects_gather_in_a_dataset(cli):
    for _ in range(2):
        cli("convert orders.csv out.csv --cast Amount=int --rejects bad/")
    assert pq.read_table("bad")["line"].to_pylist() == [3, 3]


@pytest.mark.parametrize("command", ["peek {}", "convert {} out.csv"])
def test_rival_row_tags_name_the_flag(cli, exports, command):
    said = cli(command.format(exports / "xml/camt053-v8.xml"), status=1).err
    assert "--tables" in said and "tables()" not in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("out.csv --tables", "a folder such as out/, a workbook or a database"),
        ("out.parquet --tables", "a folder such as out/"),
        ("- --tables --to parquet", "holds only one"),
        ("out.db --tables --out-table t", "--name"),
        ("out.xlsx --tables --out-sheet t", "--name"),
        ("out.db --name t", "--name needs --tables"),
        ("out.db", "--out-table"),
        ("out", "end a folder's name with /"),
        ("out.csv --skip-loaded", "--skip-loaded does not apply to csv"),
        ("out.xlsx --partition-by no", "--partition-by does not apply to xlsx"),
        ("out/ --max-file-size large", "--max-file-size"),
        ("out/ --mode upsert", "--mode"),
        ("out/ --tables --partition-by no", "--partition-by"),
        ("- --to parquet --partition-by no", "folder"),
    ],
)
def test_a_mistake_is_told_in_flags_and_writes_nothing(cli, flags, said):
    assert said in cli(f"{CONVERT} {flags}", status=1).err
    assert sorted(os.listdir()) == ["inbox", "orders.csv"]
