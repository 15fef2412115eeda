"""Files as pandas writes them, byte for byte or cell for cell."""

import csv
import gzip
import io
import json
import sys
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, assert_same, both, cases, generated

pytestmark = pytest.mark.filterwarnings("ignore:.*epoch.* date format")

FLOATS = [1e-7, 1e16, 1e15, 0.1 + 0.2, 123456789.123456789, -0.0, np.inf, 1.5e-16, -2.5e20, 5e-11]


def levels(d):
    return d.groupby(["g", "b"])[["i", "f"]].agg(["min", "max"])


test_csv = cases(
    [
        lambda d: d.to_csv(),
        lambda d: d.to_csv(sep=";", decimal=",", na_rep="n;a", lineterminator="\r\n"),
        lambda d: d.to_csv(float_format="%.2f", date_format="%d/%m/%Y", index_label=False),
        lambda d: d.to_csv(float_format="{:.3g}".format, columns=["f", "i", "f"]),
        lambda d: d.to_csv(float_format="$%6.1f", header=False),
        lambda d: d.to_csv(quoting=csv.QUOTE_ALL, quotechar="'"),
        lambda d: d.to_csv(quoting=csv.QUOTE_NONNUMERIC),
        lambda d: d.to_csv(quoting=csv.QUOTE_NONE, sep=".", escapechar="\\"),
        lambda d: d.s.to_csv(index=False),
        lambda d: (d.i + d.g).to_csv(),
        lambda d: d.i.where(d.b).to_csv(),
        lambda d: d.astype({"k": "category", "f": "category", "i": "Int64"}).to_csv(),
        lambda d: levels(d).to_csv(),
        lambda d: levels(d).to_csv(index=False),
        lambda d: d.set_index("t")[[]].to_csv(),
    ]
)

test_json = cases(
    [
        lambda d: d.to_json(),
        lambda d: d.to_json(orient="index", indent=2, force_ascii=False),
        lambda d: d.to_json(orient="split", date_format="iso", indent=1),
        lambda d: d.to_json(orient="split", index=False, date_unit="us"),
        lambda d: d.to_json(orient="records", double_precision=1, date_unit="s"),
        lambda d: d.to_json(orient="records", lines=True).strip(),
        lambda d: d.to_json(orient="values"),
        lambda d: d.to_json(orient="table", indent=3),
        lambda d: d.set_index("id").f.to_json(indent=2),
        lambda d: d.f.to_json(orient="split"),
        lambda d: d.s.to_json(orient="records"),
        lambda d: d.groupby("t").i.sum().to_json(),
        lambda d: levels(d).to_json(),
        lambda d: levels(d).to_json(orient="split"),
    ]
)

test_xml = cases(
    [
        lambda d: d.to_xml(),
        lambda d: d.set_index("id").to_xml(attr_cols=["s", "f"], root_name="all", na_rep="-"),
        lambda d: d.to_xml(index=False, attr_cols=["i"], elem_cols=["k"], pretty_print=False),
    ],
    tables=("mixed", "csv"),
)

test_odd_values = cases(
    [
        lambda pd: pd.Series(FLOATS).to_csv(),
        lambda pd: pd.Series(FLOATS, dtype="float32").to_csv(),
        lambda pd: pd.Series(FLOATS).to_csv(float_format="%.2e"),
        lambda pd: pd.Series(FLOATS).to_json(double_precision=10),
        lambda pd: pd.Series(FLOATS).to_json(double_precision=15),
        lambda pd: pd.Series(['a/"\\\b\f\x01😀', "<&>"]).to_json(),
        lambda pd: pd.DataFrame({"a": ['<&>"']}).to_xml(attr_cols=["a"], elem_cols=["a"]),
        lambda pd: pd.Series([[1.5, 2.25], []]).to_json(indent=2),
        lambda pd: pd.Series([["a", "b"], None]).to_csv(),
        lambda pd: pd.Series([1, "a", None, {"k": [1.5]}]).to_json(),
        lambda pd: pd.Series([1, "a", None]).to_csv(),
        lambda pd: pd.Series(pd.date_range("2024", periods=2, tz="CET")).to_json(date_format="iso"),
        lambda pd: pd.Series(pandas.to_timedelta(["1 day 2s", None])).to_json(date_format="iso"),
    ],
    tables=("mixed",),
)


def test_many_pieces_of_json_by_column(tmp_path):
    table, frame = both(generated(50_000))
    frame.to_json(tmp_path / "a.json.gz")
    assert gzip.decompress((tmp_path / "a.json.gz").read_bytes()).decode() == table.to_json()


def test_labels_that_repeat_cannot_be_keys():
    with pytest.raises(ValueError, match="unique"):
        pd.from_pandas(MIXED).set_index("g").to_json()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings_and_appending(encoding, tmp_path):
    for name, one in zip(("theirs", "ours"), both(MIXED), strict=True):
        one.to_csv(tmp_path / name, mode="a", encoding=encoding)
        one.to_csv(tmp_path / name, mode="a", encoding=encoding, header=False)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_failed_write_leaves_the_file_as_it_was(mode, write):
    path = write("a.csv", "old\n")
    with pytest.raises(tamis.TamisError, match="ascii"):
        pd.from_pandas(MIXED).to_csv(path, mode=mode, encoding="ascii")
    with pytest.raises(FileExistsError):
        pd.from_pandas(MIXED).to_csv(path, mode="x")
    assert pandas.read_csv(path).columns.tolist() == ["old"]


def test_compression_that_is_asked_for(tmp_path):
    table, frame = both(MIXED)
    frame.to_csv(tmp_path / "a.csv.zip")
    frame.to_csv(tmp_path / "b", compression="gzip")
    with zipfile.ZipFile(tmp_path / "a.csv.zip") as archive:
        assert archive.read("a.csv").decode() == table.to_csv()
    assert gzip.decompress((tmp_path / "b").read_bytes()).decode() == table.to_csv()


def test_a_file_of_text(capsys):
    pd.from_pandas(MIXED).to_csv(sys.stdout)
    assert capsys.readouterr().out == MIXED.to_csv()


@pytest.mark.parametrize("mode", ["w+", "w+b"])
def test_a_wrapped_file_object(mode):
    with tempfile.NamedTemporaryFile(mode) as file:
        pd.from_pandas(MIXED).k.to_csv(file)
        file.seek(0)
        assert_same(pd.read_csv(file, index_col=0), MIXED[["k"]])


def cells(file):
    def of(sheet):
        merged = sorted(map(str, sheet.merged_cells.ranges))
        rows = [[float(x) if type(x) is int else x for x in row] for row in sheet.values]
        return rows, merged, sheet.freeze_panes, sheet.auto_filter.ref

    return {sheet.title: of(sheet) for sheet in openpyxl.load_workbook(file)}


def saved(frame, **options):
    frame.to_excel(file := io.BytesIO(), **options)
    return repr(cells(file))


test_excel = cases(
    [
        lambda d: saved(d.drop(columns="s")),
        lambda d: saved(d[["k", "f"]], na_rep="-", float_format="%.1f", startrow=2, startcol=1),
        lambda d: saved(d.i / d.i.mod(2), index=False, inf_rep="lots", freeze_panes=(1, 0)),
        lambda d: saved(d[["i", "g"]], header=[2024, "x"], index_label="n", autofilter=True),
        lambda d: saved(levels(d)),
        lambda d: saved(levels(d), merge_cells=False),
        lambda pd: saved(pd.DataFrame({"a": [1.5, "x", True]}, index=[1, 2, "All"])),
    ],
    tables=("mixed",),
)


def test_several_sheets(tmp_path):
    for library in (pandas, pd):
        frame = library.DataFrame(MIXED[["k", "f"]])
        with library.ExcelWriter(tmp_path / f"{library.__name__}.xlsx") as writer:
            frame.to_excel(writer, sheet_name="one")
            frame.f.to_excel(writer, sheet_name="two")
            frame.describe().to_excel(writer, sheet_name="two", startcol=3)
            levels(MIXED).to_excel(writer, sheet_name="pandas' own")
            frame.k.to_excel(writer, sheet_name="one", startcol=4, index=False)
    assert cells(tmp_path / "tamis.frame.xlsx") == cells(tmp_path / "pandas.xlsx")


def test_a_workbook_is_saved_whole_or_not_at_all(tmp_path):
    path, frame = tmp_path / "a.xlsx", pd.DataFrame({"a": [1]})

    def save(*names, **options):
        with pd.ExcelWriter(path, **options) as writer:
            for name in names:
                frame.to_excel(writer, sheet_name=name)

    save("one", "two")
    with pytest.raises(tamis.SinkError):
        save("one", "two", "no/name")
    with pytest.raises(tamis.SinkError, match="two"):
        save("one")
    assert list(cells(path)) == ["one", "two"]
    save("three", mode="replace")
    assert list(cells(path)) == ["three"]


def test_partitions(tmp_path):
    for name, one in zip(("theirs", "ours"), both(MIXED), strict=True):
        one.to_parquet(tmp_path / name, partition_cols=["g"], index=False)
        one[one.b].to_parquet(tmp_path / name, partition_cols=["g"], index=False)
    ours, theirs = (
        pandas.read_parquet(tmp_path / name).sort_values("id", ignore_index=True)
        for name in ("ours", "theirs")
    )
    assert_same(ours, theirs)


def test_parquet_keeps_dtypes():
    table = MIXED.astype({"i": "Int64", "s": "string"})
    table["k"] = pandas.Categorical(table.k, ["c", "b", "unused", "a", "Z"], ordered=True)
    data = pd.from_pandas(table).to_parquet()
    assert_same(pd.read_parquet(data), table)
    assert_same(pandas.read_parquet(io.BytesIO(data))[["i", "s"]], table[["i", "s"]])


def test_to_json_keeps_every_digit_by_default():
    floats = [1 / 3, 1.234e-12, 0.1 + 0.2, 2.5, 1e22]
    assert json.loads(pd.Series(floats).to_json(orient="values")) == floats
