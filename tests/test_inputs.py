"""Where bytes come from: paths, globs, lists, memory, pipes, and each compression."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
from tamis import CastError, CastTypes, CSVSource, FilterRows, ParseError, PlanError, col, scan

ROWS = [{"n": str(n), "s": f"é{n}"} for n in range(500)]
TEXTS = {
    "csv": "n,s\n" + "".join("{n},{s}\n".format(**row) for row in ROWS),
    "jsonl": "".join('{{"n":"{n}","s":"{s}"}}\n'.format(**row) for row in ROWS),
    "json": "[" + ",".join('{{"n":"{n}","s":"{s}"}}'.format(**row) for row in ROWS) + "]",
    "xml": "<t>" + "".join("<r><n>{n}</n><s>{s}</s></r>".format(**row) for row in ROWS) + "</t>",
}
CSV = TEXTS["csv"].encode()


def zipped(*members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, member in enumerate(members):
            archive.writestr(f"member{number}", member)
    return data.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}


class Trickle(io.RawIOBase):
    """It cannot seek, and gives a few bytes at a time."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:7])


@pytest.mark.parametrize("format", TEXTS)
def test_every_kind_of_input(write, format):
    data = TEXTS[format].encode()
    path = write(f"t.{format}", data)
    with path.open("rb") as file:
        for given in (path, str(path), [path], data, bytearray(data), file, Trickle(data)):
            source = scan(given)
            assert source.collect() == source.collect() == ROWS
    assert scan(write("no-extension", data)).collect() == ROWS


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize("compression", COMPRESSORS)
def test_compression(write, tuning, format, compression):
    tuning(block_size=1024)
    data = COMPRESSORS[compression](TEXTS[format].encode())
    for given in (write(f"t.{format}.{compression}", data), data, io.BytesIO(data)):
        assert scan(given).collect() == ROWS


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz", "zst"])
def test_every_member_is_read(compression):
    compress = COMPRESSORS[compression]
    assert CSVSource(compress(CSV[:1001]) + compress(CSV[1001:])).collect() == ROWS


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("cut", [1, 200])
def test_a_truncated_archive_is_an_error(write, compression, cut):
    path = write(f"t.csv.{compression}", COMPRESSORS[compression](CSV)[:-cut])
    with pytest.raises(ParseError) as caught:
        CSVSource(path).count()
    assert caught.value.file == str(path)


def test_a_wrong_checksum_is_an_error():
    data = bytearray(gzip.compress(CSV))
    data[-6] ^= 1
    with pytest.raises(ParseError):
        CSVSource(data).count()


def test_a_zip_of_several_files_is_refused():
    with pytest.raises(tamis.TamisError, match="zip"):
        CSVSource(zipped(CSV, CSV)).count()


@pytest.mark.parametrize("header", ["BZh", "BZh9", "PK", "PAR1"])
def test_text_that_starts_like_an_archive_is_text(write, header):
    assert scan(write("t.csv", f"{header},b\n1,2\n")).collect() == [{header: "1", "b": "2"}]


def test_a_named_pipe_is_surveyed_and_read(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=(CSV + b"7.25,x\n",), daemon=True).start()
    assert scan(path, infer_types=True).to_arrow()["n"].to_pylist() == [*range(500), 7.25]


def test_a_file_object_is_read_from_where_it_stands():
    file = io.BytesIO(b"x,y\n" + CSV)
    file.readline()
    assert CSVSource(file).collect() == ROWS


def test_a_file_object_that_fails_is_the_cause():
    class Failing(io.RawIOBase):
        def readinto(self, buffer):
            raise ZeroDivisionError

    with pytest.raises(tamis.TamisError) as caught:
        CSVSource(Failing()).count()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_text_file_object_is_refused():
    with pytest.raises(TypeError, match="binary"):
        CSVSource(io.StringIO("a\n1\n"))


def test_globs_are_sorted(write, tmp_path):
    for name in ("b", "sub/c", "a"):
        write(f"{name}.csv", f"x\n{name}\n")
    assert [row["x"] for row in scan(tmp_path / "*.csv")] == ["a", "b"]
    assert [row["x"] for row in scan(tmp_path / "**/*.csv")] == ["a", "b", "sub/c"]


def test_a_name_that_looks_like_a_glob_is_a_name(write):
    write("t1.csv", "x\nother\n")
    assert scan(write("t[1].csv", CSV)).collect() == ROWS


@pytest.mark.parametrize("name", ["absent.csv", "absent*.csv"])
def test_a_missing_file(write, tmp_path, name):
    for given in (tmp_path / name, [write("t.csv", CSV), tmp_path / name]):
        with pytest.raises(FileNotFoundError, match="absent"):
            CSVSource(given).count()


def test_files_line_up_by_name_whatever_their_dialect():
    files = [b"a,b\n1,x\n", gzip.compress(b"Title\n\nc;b;a\r\nz;y;2.5\r\n"), b"", b"a,b\n"]
    assert CSVSource(files, infer_types=True).collect() == [
        {"a": 1, "b": "x", "c": None},
        {"a": 2.5, "b": "y", "c": "z"},
    ]


def test_parquet_files_line_up_by_name(tmp_path):
    pq.write_table(pa.table({"a": pa.array([1], pa.int32()), "b": ["x"]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"c": [True], "a": [2**40]}), tmp_path / "2.parquet")
    assert scan(tmp_path / "*.parquet").collect() == [
        {"a": 1, "b": "x", "c": None},
        {"a": 2**40, "b": None, "c": True},
    ]


def test_an_error_names_the_file_that_it_is_in(write):
    paths = [write("a.csv", "n\n1\n2\n3\n"), write("b.csv", "n\n1\nx\n")]
    with pytest.raises(CastError) as caught:
        (CSVSource(paths) | CastTypes({"n": int})).count()
    assert (caught.value.file, caught.value.line) == (str(paths[1]), 3)


@pytest.mark.parametrize("format", [*TEXTS, "parquet"])
def test_source_and_row_number_columns(tmp_path, tuning, format):
    tuning(block_size=512)
    paths = [tmp_path / f"{name}.{format}" for name in "ab"]
    for path in paths:
        if format == "parquet":
            pq.write_table(pa.Table.from_pylist(ROWS), path, row_group_size=100)
        else:
            path.write_bytes(TEXTS[format].encode())
    source = scan(paths, source_column="file", row_number_column="row")
    assert (source | FilterRows(col("n") == "321")).collect() == [
        {**ROWS[321], "file": str(path), "row": 322} for path in paths
    ]


@pytest.mark.parametrize("option", ["source_column", "row_number_column"])
def test_an_added_column_never_hides_one(option):
    with pytest.raises(PlanError, match=option):
        CSVSource(CSV, **{option: "n"}).collect()


def test_a_source_sees_its_file_change(write):
    source = CSVSource(write("t.csv", "a\n1\n"), infer_types=True)
    assert source.collect() == [{"a": 1}]
    write("t.csv", "b;a\nx;y\n")
    assert source.collect() == [{"b": "x", "a": "y"}]


TRUNCATE = """
import os, sys, tamis
path = sys.argv[1]
try:
    for number, batch in enumerate(tamis.CSVSource(path).to_batches(threads=2)):
        if number == 0:
            os.truncate(path, 2_000_000)
except tamis.ParseError as error:
    print(error)
"""


def test_a_file_truncated_while_it_is_read_is_an_error(write, tuning):
    tuning(block_size=4096, run_size=4096)
    path = write("t.csv", b"a,b\n" + b"1,x\n" * 1_000_000)
    done = subprocess.run([sys.executable, "-c", TRUNCATE, path], capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert str(path) in done.stdout.decode()


def test_a_file_that_cannot_be_parsed_says_so_before_any_column_is_missed(write):
    path = write("t.json", '// exported today\n[\n {\n  "a": 1\n }\n]\n')
    with pytest.raises(ParseError) as caught:
        (scan(path) | CastTypes({"a": int})).count()
    assert caught.value.line == 1


def test_explain_shows_no_plan_for_a_file_that_cannot_be_surveyed():
    with pytest.raises(ParseError, match="entities="):
        scan(b"<t><r><a>&auml;</a></r><r><a>x</a></r></t>").explain()


def test_other_xml_under_a_workbooks_name_is_read_as_xml(write):
    assert scan(write("rows.xls", TEXTS["xml"])).collect() == ROWS
