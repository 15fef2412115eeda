"""What other programs write into Parquet, and what they see in ours."""

from datetime import date, datetime, time

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import (
    ArrowSource,
    FilterRows,
    JSONSource,
    ParquetSink,
    ParquetSource,
    ParseError,
    SinkError,
    col,
)

MOMENT = datetime(2023, 11, 14, 22, 13, 20)


def written(table, **options):
    out = pa.BufferOutputStream()
    pq.write_table(table, out, **options)
    return out.getvalue().to_pybytes()


def test_seconds_and_date64_are_times_to_other_readers(tmp_path):
    row = {"at": MOMENT, "clock": time(22, 13, 20), "day": date(2023, 11, 14)}
    types = {"at": pa.timestamp("s"), "clock": pa.time32("s"), "day": pa.date64()}
    row |= {"inner": dict(row), "all": [MOMENT]}
    types |= {"inner": pa.struct(types), "all": pa.list_(pa.timestamp("s"))}
    ArrowSource(pa.Table.from_pylist([row], pa.schema(types))).to_parquet(path := tmp_path / "a")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as reader:
        assert reader.read_parquet(str(path)).fetchall() == [tuple(row.values())]
    assert pq.read_table(path).to_pylist() == ParquetSource(path).collect() == [row]


def as_int96(table):
    return written(table, use_deprecated_int96_timestamps=True, store_schema=False)


def test_int96_keeps_far_years():
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), MOMENT, None]
    rows = [{"n": 1, "at": moment, "all": [moment]} for moment in moments]
    assert ParquetSource(as_int96(pa.Table.from_pylist(rows))).collect() == rows


def test_int96_keeps_nanoseconds():
    table = pa.table({"at": pa.array([1_700_000_000_000_000_001], pa.timestamp("ns"))})
    assert ParquetSource(as_int96(table)).to_arrow() == table


def test_int96_with_both_is_refused():
    fine = pa.array([1], pa.timestamp("ns"))
    with pytest.raises(ParseError, match="1677 to 2262"):
        ParquetSource(as_int96(pa.table({"a": fine, "b": [datetime(9999, 1, 1)]}))).count()


def version_of(module):
    return tuple(map(int, module.__version__.split(".")[:2]))


@pytest.mark.skipif(version_of(pa) < (27, 0), reason="it edits the bytes that pyarrow 27 writes")
def test_the_bounds_of_old_writers_rule_no_text_out():
    """They compared bytes with a sign, and used the first two fields of the statistics."""
    data = written(pa.table({"t": ["a", "é"]}), store_schema=False)
    # In Thrift's compact form: no nulls, the greatest, the least, and two flags.
    current = b"\x36\x00\x28\x02\xc3\xa9\x18\x01a\x11\x11"
    old = b"\x18\x01a\x18\x02\xc3\xa9\x16\x00\x41\x11"
    assert current in data
    source = ParquetSource(data.replace(current, old))
    for value in ("a", "é"):
        assert (source | FilterRows(col("t") == value)).collect() == [{"t": value}]


def test_page_checksums_are_verified():
    options = {"write_page_checksum": True, "compression": None, "write_statistics": False}
    data = written(pa.table({"iban": ["DE89370400440532013000"]}), **options)
    assert ParquetSource(data).count() == 1
    with pytest.raises(ParseError, match="checksum"):
        ParquetSource(data.replace(b"DE893", b"DE892")).collect()


def table_of_many_pages():
    rows = range(45_000)
    return pa.table(
        {
            "distinct": [n * 7919 % 45_007 for n in rows],
            "repeated": [f"kind {n % 5}" for n in rows],
            "nested": [{"a": n % 3, "b": [n / 2] * (n % 3)} for n in rows],
            "absent": pa.nulls(len(rows), pa.int32()),
        }
    )


@pytest.mark.parametrize("compression", ["zstd", None])
def test_other_programs_read_pages_with_checksums(tmp_path, compression):
    table, path = table_of_many_pages(), tmp_path / "t.parquet"
    ArrowSource(table).write(ParquetSink(path, compression=compression))
    rows = table.to_pylist()
    assert pq.read_table(path, page_checksum_verification=True).to_pylist() == rows
    if version_of(polars) >= (1, 44):  # earlier ones refuse the metadata of floats
        assert polars.read_parquet(path).to_dicts() == rows
    assert duckdb.read_parquet(str(path)).to_arrow_table().to_pylist() == rows
    assert ParquetSource(path).to_arrow().to_pylist() == rows


def test_a_changed_byte_in_any_written_column_is_refused(tmp_path):
    path = tmp_path / "t.parquet"
    ArrowSource(table_of_many_pages()).write(ParquetSink(path, compression=None))
    group, whole = pq.read_metadata(path).row_group(0), path.read_bytes()
    page_ends = []
    for chunk in map(group.column, range(group.num_columns)):
        start = chunk.data_page_offset
        if chunk.has_dictionary_page:
            page_ends.append(start)
            start = chunk.dictionary_page_offset
        page_ends.append(start + chunk.total_compressed_size)
    assert len(page_ends) > group.num_columns
    # The last column's dictionary has no values, and so ends with its header.
    for end in page_ends[:-2] + page_ends[-1:]:
        changed = whole[: end - 1] + bytes([whole[end - 1] ^ 1]) + whole[end:]
        with pytest.raises(OSError, match="checksum"):
            pq.read_table(pa.BufferReader(changed), page_checksum_verification=True)
        with pytest.raises(ParseError, match="checksum"):
            ParquetSource(changed).to_arrow()


@pytest.mark.parametrize(("opener", "closer"), [('{"a":', "}"), ("[", "]")])
def test_what_is_written_is_not_too_deep_to_read(tmp_path, opener, closer):
    def nested(depth):
        return JSONSource(f'{{"a":{opener * depth}1{closer * depth}}}\n'.encode() * 2)

    nested(49).to_parquet(path := tmp_path / "a.parquet")
    assert ParquetSource(path).collect() == pq.read_table(path).to_pylist() == nested(49).collect()
    with pytest.raises(SinkError, match="limit of depth 49"):
        nested(50).to_parquet(path)
