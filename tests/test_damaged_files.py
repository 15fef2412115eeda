"""Files that are damaged, or of another kind, among several of each format."""

import gzip
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame
from tamis import ArrowSource, CSVSource, ExcelSource, FilterRows, JSONSink, ParquetSource, col

PAGE = b"<!DOCTYPE html>\n<html>\n<body>\n<h1>502 Bad Gateway</h1>\n</body>\n</html>\n"
PDF = b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n%%EOF\n"
ROWS = 40


def rows_of(*numbers):
    return [{"id": n * 100 + row, "name": f"row {row}"} for n in numbers for row in range(ROWS)]


def write_parquet(path, rows):
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, path, row_group_size=10, write_page_checksum=True)


def write_arrow(path, rows):
    table = pa.Table.from_pylist(rows)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=10)


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [list(rows[0]), *(list(row.values()) for row in rows)]:
        book.active.append(row)
    book.save(path)


def write_csv(path, rows):
    path.write_text("id,name\n" + "".join(f"{row['id']},{row['name']}\n" for row in rows))


FORMATS = {
    "parquet": (write_parquet, ParquetSource),
    "arrow": (write_arrow, ArrowSource),
    "xlsx": (write_workbook, ExcelSource),
    "csv": (write_csv, lambda path: CSVSource(path, infer_types=True)),
}


def folder_of(tmp_path, extension, count=4):
    """The source of a new folder, and its files."""
    write, source = FORMATS[extension]
    (tmp_path / "in").mkdir()
    paths = [tmp_path / "in" / f"{number}.{extension}" for number in range(count)]
    for number, path in enumerate(paths):
        write(path, rows_of(number))
    return source(tmp_path / "in"), paths


def damage_last_rows(path):
    """Leaves the columns, and the rows before the last ten, as they are."""
    data = bytearray(path.read_bytes())
    if path.suffix == ".parquet":
        chunk = pq.read_metadata(path).row_group(3).column(1)
        data[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 0xFF
    else:
        data[data.rindex(b"row 39")] = 0xFF
    path.write_bytes(data)


@pytest.fixture
def rejects(tmp_path):
    return JSONSink(tmp_path / "rejects.jsonl")


def rejected(tmp_path):
    lines = (tmp_path / "rejects.jsonl").read_text().splitlines()
    return [json.loads(line)["source"] for line in lines]


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("content", [PAGE, PDF, b"PK\3\4 and no more"], ids=["page", "pdf", "zip"])
def test_a_file_of_another_kind_is_one_reject_or_an_error(tmp_path, rejects, extension, content):
    source, paths = folder_of(tmp_path, extension)
    for number in (0, 2):
        paths[number].write_bytes(content)
    with pytest.raises(tamis.ParseError, match=rf"0\.{extension}"):
        source.collect()
    report = source.to_parquet(tmp_path / "out.parquet", rejects=rejects)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == rows_of(1, 3)
    assert rejected(tmp_path) == [str(paths[0]), str(paths[2])]
    assert (report.rows_read, report.rows_rejected, report.rows_written) == (82, 2, 80)


def test_a_page_with_a_table_or_a_pdf_is_no_workbook(tmp_path, rejects):
    source, paths = folder_of(tmp_path, "xlsx", 2)
    paths[0].write_text("<html><table><tr><td>Access denied<tr><td>Call us</table></html>")
    (tmp_path / "in" / "2.xls").write_bytes(PDF)
    assert source.collect(rejects=rejects) == rows_of(1)
    assert rejected(tmp_path) == [str(paths[0]), str(tmp_path / "in" / "2.xls")]
    with pytest.raises(tamis.ParseError, match=r"(?s)web page.*extension \.xls"):
        source.collect()
    assert ExcelSource(paths[0].rename(tmp_path / "page.xls")).count() == 1


@pytest.mark.parametrize("extension", ["parquet", "arrow", "xlsx"])
def test_a_cut_file_is_one_reject(tmp_path, rejects, extension):
    source, paths = folder_of(tmp_path, extension)
    paths[1].write_bytes(paths[1].read_bytes()[:-50])
    assert source.collect(rejects=rejects) == rows_of(0, 2, 3)
    assert rejected(tmp_path) == [str(paths[1])]


@pytest.mark.parametrize("extension", ["parquet", "arrow", "csv"])
@pytest.mark.parametrize("threads", [1, 3])
def test_damage_near_its_end_keeps_all_of_a_files_rows_back(tmp_path, rejects, extension, threads):
    source, paths = folder_of(tmp_path, extension)
    damage_last_rows(paths[0])
    damage_last_rows(paths[2])
    options = {"rejects": rejects, "threads": threads}
    batches = source.to_batches(**options)
    assert [row for batch in batches for row in batch.to_pylist()] == rows_of(1, 3)
    assert rejected(tmp_path) == [str(paths[0]), str(paths[2])]
    assert (source | tamis.Limit(5)).collect(**options) == rows_of(1)[:5]
    assert (source | FilterRows(col("id") > 234)).collect(**options) == rows_of(3)


@pytest.mark.parametrize("extension", FORMATS)
def test_a_damaged_file_counts_once_against_max_errors(tmp_path, rejects, extension):
    source, paths = folder_of(tmp_path, extension)
    for number in (1, 3):
        paths[number].write_bytes(PDF)
    for enough in (2, 0.025):
        assert source.collect(rejects=rejects, max_errors=enough) == rows_of(0, 2)
    with pytest.raises(tamis.ParseError, match=r"3\.\w+.*more than max_errors=1 "):
        source.collect(rejects=rejects, max_errors=1)
    with pytest.raises(tamis.ParseError, match=r"1\.\w+.*\(2 of 82\)"):
        source.collect(rejects=rejects, max_errors=0.024)


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize("count", [1, 2])
def test_a_run_fails_if_no_file_is_whole(tmp_path, rejects, extension, count):
    source, paths = folder_of(tmp_path, extension, count)
    for path in paths:
        path.write_bytes(b"\xfe\0\xff" * 9)
    with pytest.raises(tamis.ParseError, match=rf"0\.{extension}"):
        source.collect(rejects=rejects)


def test_a_damaged_member_of_an_archive_is_one_reject(tmp_path, rejects):
    _, paths = folder_of(tmp_path, "parquet")
    damage_last_rows(paths[1])
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number, path in enumerate(paths):
            archive.write(path, f"n={number}/part.parquet")
    source = ParquetSource(tmp_path / "all.zip") | FilterRows(col("n") < 3)
    assert source.collect(rejects=rejects) == [
        {**row, "n": number} for number in (0, 2) for row in rows_of(number)
    ]
    assert rejected(tmp_path) == [f"{tmp_path}/all.zip#n=1/part.parquet"]


def test_a_file_that_changes_during_the_run_is_no_reject(tmp_path, rejects):
    source, paths = folder_of(tmp_path, "parquet", 12)
    for path in paths:
        pq.write_table(pa.table({"id": range(100_000)}), path)
    batches = source.to_batches(rejects=rejects, threads=1)
    next(iter(batches))
    paths[-1].write_bytes(paths[-1].read_bytes()[:100])
    with pytest.raises(Exception, match="changed"):
        list(batches)


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_shards_reject_a_file_once(tmp_path, rejects, extension):
    source, paths = folder_of(tmp_path, extension)
    paths[0].write_bytes(PAGE)
    damage_last_rows(paths[2])
    pipe = tamis.Pipe(source, tamis.ParquetSink(tmp_path / "out.parquet"), rejects)
    tamis.PipeManager.parallelize_pipe(pipe, workers=2).run()
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == rows_of(1, 3)
    assert rejected(tmp_path) == [str(paths[0]), str(paths[2])]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf\r\n<HTML><BODY>Sign in, please</BODY></HTML>",
        b"<br />\n<b>Warning</b>: no such table\n",
        b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
        b'{"error": "too many requests", "status": 429}',
        b'[\n  {\n    "id": 1\n  }\n]',
        b"404: Not Found\n",
        b"Forbidden",
        gzip.compress(PAGE, mtime=0),
    ],
    ids=["page", "warning", "xml", "object", "array", "message", "word", "compressed"],
)
def test_what_a_failed_download_leaves_is_not_csv(tmp_path, rejects, content):
    source, paths = folder_of(tmp_path, "csv", 2)
    paths[0].write_bytes(content)
    with pytest.raises(tamis.ParseError, match=r"0\.csv.* not a table"):
        source.collect()
    assert source.collect(rejects=rejects) == rows_of(1)
    assert rejected(tmp_path) == [str(paths[0])]


def test_a_frame_is_not_advised_rejects(tmp_path):
    _, paths = folder_of(tmp_path, "csv", 2)
    paths[1].write_bytes(PAGE)
    with pytest.raises(tamis.ParseError, match=r"(?s)1\.csv.*take it out of the input$"):
        tamis.frame.read_csv(tmp_path / "in").to_pandas()


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (b"", 0),
        (b"id", 0),
        (b"note\n", 0),
        (b"note\nhello\n", 1),
        (b"<DATE>,<LOW>\n1,2\n", 1),
        (b"[id]\n1\n", 1),
    ],
)
def test_a_csv_file_with_other_columns_or_no_rows_is_read(tmp_path, content, rows):
    source, paths = folder_of(tmp_path, "csv", 2)
    paths[0].write_bytes(content)
    assert source.count() == ROWS + rows
