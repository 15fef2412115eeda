"""Frames read and write s3:// URLs, on MinIO."""

import io
import os
import runpy
from pathlib import Path

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from parity import assert_same

TABLE = pandas.DataFrame({"n": [1, 2, 3], "year": [2024, 2025, 2025], "city": ["a b", "é", "x"]})


@pytest.fixture(scope="module")
def server():
    servers = runpy.run_path(str(Path(__file__).parents[1] / "connectors" / "servers.py"))
    try:
        with servers["S3"]() as running:
            yield running
    except servers["Unavailable"] as cause:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no S3 server: {cause}")


@pytest.mark.parametrize(
    ("name", "write", "options", "read"),
    [
        ("a.csv", "to_csv", {"index": False}, "read_csv"),
        ("b.csv", "write_csv", {}, "read_csv"),
        ("a.json", "to_json", {"orient": "records"}, "read_json"),
        ("a.parquet", "to_parquet", {}, "read_parquet"),
        ("b.parquet", "write_parquet", {}, "read_parquet"),
        ("a.xlsx", "to_excel", {"index": False}, "read_excel"),
    ],
)
def test_each_writer_and_reader(server, name, write, options, read):
    url, store = f"s3://{server.bucket}/{name}", {"storage_options": server.storage_options}
    getattr(pd.from_pandas(TABLE), write)(url, **options, **store)
    stored = server.client().get_object(Bucket=server.bucket, Key=name)["Body"].read()
    assert_same(getattr(pandas, read)(io.BytesIO(stored)), TABLE)
    assert_same(getattr(pd, read)(url, **store), TABLE)


def test_xml(server):
    server.client().put_object(
        Bucket=server.bucket, Key="a.xml", Body=b"<r><o n='1'/><o n='2'/></r>"
    )
    frame = pd.read_xml(f"s3://{server.bucket}/a.xml", storage_options=server.storage_options)
    assert frame.n.tolist() == [1, 2]


def test_write_parquet_replaces_an_object_only_when_told(server):
    url, store = f"s3://{server.bucket}/kept.parquet", {"storage_options": server.storage_options}
    frame = pd.from_pandas(TABLE)
    frame.write_parquet(url, **store)
    with pytest.raises(FileExistsError):
        frame.limit(1).write_parquet(url, **store)
    assert len(pd.read_parquet(url, **store)) == 3
    frame.limit(1).write_parquet(url, overwrite=True, **store)
    assert len(pd.read_parquet(url, **store)) == 1


def test_folders_globs_and_partitions(server, tmp_path):
    pq.write_to_dataset(pa.table(TABLE), tmp_path, partition_cols=["year", "city"])
    (tmp_path / "_SUCCESS").touch()
    client = server.client()
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        client.upload_file(path, server.bucket, f"sales/{path.relative_to(tmp_path).as_posix()}")

    def read(path, **options):
        url = f"s3://{server.bucket}/{path}"
        return pd.read_parquet(url, order_by="n", storage_options=server.storage_options, **options)

    assert_same(read("sales"), TABLE)
    assert_same(read("sales/"), TABLE)
    assert_same(read("sales/**/*.parquet"), TABLE)
    latest = TABLE[1:].reset_index(drop=True)
    assert_same(read("sales/year=2025/*/*.parquet", hive_partitioning=True), latest)
    store = dict(server.storage_options)
    login = f"{store.pop('access_key_id')}:{store.pop('secret_access_key')}"
    found = pd.read_parquet(
        f"s3a://{login}@{server.bucket}/sales", order_by="n", storage_options=store
    )
    assert_same(found, TABLE)
    for absent in ("absent", "absent/"):
        with pytest.raises(FileNotFoundError):
            read(absent)
