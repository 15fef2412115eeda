"""A run reads one version of each file, or fails."""

import gzip
import json
import os
import pickle
import struct
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from tamis import CSVSink, CSVSource, IterSource, MapRows, ParseError, scan

ROWS = 60_000


def content(format, value):
    rows = [{"id": str(n), "v": value} for n in range(ROWS)]
    if format == "parquet":
        out = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows), out, row_group_size=500, compression=None)
        return out.getvalue().to_pybytes()
    if format == "jsonl":
        return "\n".join(map(json.dumps, rows)).encode()
    if format == "xml":
        return f"<d>{''.join('<r id={id!r} v={v!r}/>'.format(**row) for row in rows)}</d>".encode()
    return ("id,v\n" + "".join("{id},{v}\n".format(**row) for row in rows)).encode()


def replace(path, data):
    (new := path.with_name("new")).write_bytes(data)
    os.replace(new, path)


def rewrite(path, data):
    with path.open("r+b") as file:
        file.write(data)


def rewrite_keeping_its_time(path, data):
    before = path.stat()
    rewrite(path, data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def old_file(write, name, data):
    """A file that has only just been written is copied to memory, and so is read as it was."""
    os.utime(path := write(name, data), (1e9, 1e9))
    return path


@pytest.mark.parametrize("format", ["csv", "jsonl", "xml", "parquet"])
@pytest.mark.parametrize("change", [replace, rewrite, rewrite_keeping_its_time])
def test_a_change_between_the_schema_and_the_rows_fails_the_run(write, format, change):
    path = old_file(write, f"a.{format}", content(format, "old"))
    reader = scan(path).to_batches()
    change(path, content(format, "new"))
    with pytest.raises(ParseError, match="replaced, changed or truncated"):
        reader.read_all()
    assert set(scan(path).to_arrow()["v"].to_pylist()) == {"new"}


@pytest.mark.parametrize("format", ["csv", "jsonl", "xml"])
def test_a_rewrite_among_the_rows_fails_the_run(write, tuning, format):
    tuning(run_size=4096)
    path = old_file(write, f"a.{format}", content(format, "old"))
    reader = scan(path).to_batches(threads=1)
    reader.read_next_batch()
    rewrite(path, content(format, "new"))
    with pytest.raises(ParseError, match="replaced, changed or truncated"):
        reader.read_all()


def test_an_open_file_that_is_replaced_is_read_whole_as_it_was(write, tuning):
    tuning(run_size=4096)
    path = old_file(write, "a.csv", content("csv", "old"))
    reader = CSVSource(path).to_batches(threads=1)
    first = reader.read_next_batch()
    replace(path, b"v,id\nnew,1\n")
    assert first["v"].to_pylist() + reader.read_all()["v"].to_pylist() == ["old"] * ROWS


def test_a_later_file_of_a_glob_is_checked_too(write, tmp_path):
    paths = [old_file(write, f"{n}.csv", "a,b\n1,2\n") for n in range(3)]
    reader = CSVSource(tmp_path / "*.csv").to_batches()
    replace(paths[2], b"b,a\n3,4\n")
    with pytest.raises(ParseError, match=r"2\.csv"):
        reader.read_all()


def test_a_file_that_is_rewritten_at_once_never_keeps_its_old_header(write):
    source = CSVSource(path := write("a.csv", "a,b\n1,2\n"))
    for header in ["a,b", "b,a"] * 50:
        path.write_text(f"{header}\n1,2\n")
        assert source.collect() == [dict(zip(header.split(","), "12", strict=True))]


def test_a_query_reads_one_version_of_a_file_that_it_names_twice(write):
    path = old_file(write, "a.csv", "a\n1\n")
    before = pd.read_csv(path)
    replace(path, b"a\n22\n")
    with pytest.raises(ParseError, match="replaced, changed or truncated"):
        pd.concat([before, pd.read_csv(path)]).to_arrow()


@pytest.mark.parametrize("name", ["a.csv", "*.csv", "./a.csv", "../one [1]/a.csv"])
def test_a_relative_path_is_fixed_when_the_source_is_made(write, tmp_path, monkeypatch, name):
    first, second = write("one [1]/a.csv", "a\n1\n"), write("two/a.csv", "a\n2\n")
    monkeypatch.chdir(first.parent)
    source, sink = CSVSource(name, source_column="file"), CSVSink("out.txt")
    monkeypatch.chdir(second.parent)
    rows = [{"a": "1", "file": name.replace("*", "a")}]
    assert source.collect() == pickle.loads(pickle.dumps(source)).collect() == rows
    source.write(sink)
    assert list(tmp_path.glob("*/out.txt")) == [first.with_name("out.txt")]


def test_an_iterable_that_gives_its_rows_once_is_kept():
    class Progress:
        def __init__(self, rows):
            self.rows = rows

        def __iter__(self):
            yield from self.rows

    source = IterSource(Progress({"a": n} for n in range(5000)))
    rows = [{"a": n} for n in range(5000)]
    assert source.collect() == (source | MapRows(dict)).collect() == rows


@pytest.mark.parametrize("padding", [1, 512, 300_000])
def test_zeros_after_a_gzip_member_are_padding(padding):
    data = gzip.compress(b"a\n1\n") + bytes(padding) + gzip.compress(b"2\n") + bytes(padding)
    assert gzip.decompress(data) == b"a\n1\n2\n"
    assert CSVSource(data).collect() == [{"a": "1"}, {"a": "2"}]
    with pytest.raises(ParseError, match="damaged"):
        CSVSource(data + b"junk").collect()


def test_a_zip_in_deflate64(tmp_path):
    """Blocks that are stored as they are mean the same in both kinds of deflate."""
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("a.csv", "a\n1\n")
    data = bytearray((tmp_path / "a.zip").read_bytes())
    for method in (8, data.index(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method, 9)
    assert CSVSource(data).collect() == [{"a": "1"}]
