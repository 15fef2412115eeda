"""A footer that has been read is never taken for that of other bytes."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import FilterRows, ParquetSource, col


def holding(number):
    """Always of one length, so only the statistics in its footer tell what a filter may skip."""
    out = pa.BufferOutputStream()
    pq.write_table(pa.table({"n": [number]}), out, compression=None)
    return out.getvalue().to_pybytes()


def finds(source, number):
    return (ParquetSource(source) | FilterRows(col("n") == number)).collect() == [{"n": number}]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rewritten_file(tmp_path, is_old):
    path = tmp_path / "a.parquet"
    for number in range(5):
        (new := tmp_path / "new").write_bytes(holding(number))
        if is_old:
            os.utime(new, (1e9, 1e9))
        new.replace(path)
        assert finds(path, number)
        assert finds(path, number)


def test_files_of_one_name_size_and_time(tmp_path, monkeypatch):
    for number in range(3):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        (folder / "a.parquet").write_bytes(holding(number))
        os.utime("a.parquet", (1e9, 1e9))
        assert finds("a.parquet", number)


def test_bytes_that_take_the_place_of_others():
    assert all(finds(holding(number), number) for number in range(20))
