"""A frame gives the data that it read, or raises, whatever then happens to its files."""

import os

import openpyxl
import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import assert_same

OLD = pandas.DataFrame({"item": ["bolt", "nut"], "price": [1, 2]})
NEW = pandas.DataFrame({"item": ["bolt", "nut", "cog"], "price": [10, 20, 30]})
SAVE = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "json": lambda table, path: table.to_json(path, orient="records"),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}
READ = {"csv": pd.read_csv, "json": pd.read_json, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
OPEN = {
    "reader": lambda path: READ[str(path).rpartition(".")[2]](path),
    "sql": lambda path: pd.connect().sql(f"SELECT * FROM '{path}' ORDER BY item"),
    "table": lambda path: pd.connect().table(str(path)),
    "pipeline": lambda path: (tamis.scan(path) | tamis.CastTypes({"price": int})).to_frame(),
}


def aged(path):
    """A small file that has only just been written would be held in memory."""
    os.utime(path, (0, 0))
    return path


every_format = pytest.mark.parametrize("format", SAVE)
every_way = pytest.mark.parametrize("way", OPEN)


@every_format
@every_way
def test_another_working_folder(tmp_path, monkeypatch, format, way):
    (tmp_path / "other").mkdir()
    SAVE[format](OLD, tmp_path / f"sales.{format}")
    SAVE[format](NEW, tmp_path / "other" / f"sales.{format}")
    monkeypatch.chdir(tmp_path)
    frame = OPEN[way](f"sales.{format}")
    monkeypatch.chdir("other")
    assert_same(frame, OLD)


def test_a_relative_folder_and_glob(write, tmp_path, monkeypatch):
    write("t/year=2024/a.csv", "n\n1\n")
    write("other/t/year=2024/a.csv", "n\n2\n")
    monkeypatch.chdir(tmp_path)
    frames = [pd.read_csv("t"), pd.read_csv("t/*/*.csv", hive_partitioning=True)]
    monkeypatch.chdir("other")
    for frame in frames:
        assert frame.to_dict("list") == {"n": [1], "year": [2024]}


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
@every_way
@pytest.mark.parametrize("renamed", [False, True])
def test_a_file_that_another_program_changes(tmp_path, format, way, renamed):
    SAVE[format](OLD, path := tmp_path / f"sales.{format}")
    frame = OPEN[way](aged(path))
    SAVE[format](NEW, written := tmp_path / "new" if renamed else path)
    os.replace(written, path)
    with pytest.raises(tamis.ParseError, match="changed"):
        frame.collect()
    assert OPEN[way](path).price.sum() == NEW.price.sum()


def pivot_of_a_file_that_then_grows(write, rows):
    path = aged(write("a.csv", "r,c,v\n" + "".join(f"{n},a,1\n" for n in range(rows))))
    pivot = pd.read_csv(path).pivot_table(index="r", columns="c", values="v", aggfunc="sum")
    with path.open("a") as file:
        file.write("0,a,10\n0,b,5\n")
    return pivot


def test_a_small_pivot_table_keeps_what_it_read(write):
    assert pivot_of_a_file_that_then_grows(write, 1).to_dict() == {"a": {0: 1}}


def test_a_large_pivot_table_misses_no_new_label(write):
    pivot = pivot_of_a_file_that_then_grows(write, 100_001)
    with pytest.raises(tamis.ParseError, match="changed"):
        pivot.collect()


@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_a_file_that_arrives_later_is_not_read(write, pattern):
    frame = pd.read_csv(write("t/a.csv", "n\n1\n").parent / pattern)
    write("t/b.csv", "n,late\n2,x\n")
    assert frame.to_dict("list") == {"n": [1]}


@every_format
@every_way
def test_saving_over_its_input_applies_its_steps_once(tmp_path, format, way):
    SAVE[format](OLD, path := tmp_path / f"sales.{format}")
    frame = OPEN[way](aged(path))
    before, doubled = frame.copy(), OLD.assign(price=OLD.price * 2)
    frame["price"] *= 2
    for _ in range(2):
        SAVE[format](frame, path)
        assert_same(frame, doubled)
        assert_same(READ[format](path), doubled)
    assert_same(before, OLD)


def test_another_frame_of_the_replaced_file_raises(write):
    path = aged(write("sales.csv", OLD.to_csv(index=False)))
    frame, other = pd.read_csv(path), pd.read_csv(path)
    frame.assign(price=frame.price * 2).to_csv(path, index=False)
    with pytest.raises(tamis.ParseError, match="changed"):
        other.collect()


@pytest.mark.parametrize("pattern", ["", "*.csv"])
@pytest.mark.parametrize("method", ["to_csv", "write_csv"])
def test_an_output_is_not_one_of_several_inputs(write, pattern, method):
    write("t/a.csv", "n\n1\n")
    path = write("t/all.csv", "n\n2\n")
    for frame in (
        pd.read_csv(path.parent / pattern),
        pd.connect().table(f"{path.parent}/{pattern}"),
    ):
        with pytest.raises(tamis.PlanError, match=r"all\.csv"):
            getattr(frame.groupby("n").size(), method)(path)
    assert path.read_text() == "n\n2\n"


def test_no_rows_never_replace_the_input(write):
    frame = pd.read_csv(path := write("a.csv", "n\n1\n"))
    with pytest.raises(tamis.TamisError, match="no rows"):
        frame[frame.n > 1].to_csv(path)
    assert path.read_text() == "n\n1\n"


def test_rejects_never_replace_the_input(write):
    path = write("a.csv", "n\n1\nx\n")
    with pytest.raises(tamis.PlanError, match="rejects"):
        (pd.read_csv(path) | tamis.CastTypes({"n": int})).count(rejects=tamis.CSVSink(path))
    assert path.read_text() == "n\n1\nx\n"


def test_other_sheets_are_only_discarded_on_request(tmp_path):
    with pandas.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        OLD.to_excel(writer, sheet_name="old")
        NEW.to_excel(writer, sheet_name="new")
    frame = pd.read_excel(path, "old")
    with pytest.raises(tamis.SinkError, match='mode="replace"'):
        frame.to_excel(path, sheet_name="old")
    assert openpyxl.load_workbook(path).sheetnames == ["old", "new"]
    frame.to_excel(path, sheet_name="old", mode="replace")
    assert openpyxl.load_workbook(path).sheetnames == ["old"]
