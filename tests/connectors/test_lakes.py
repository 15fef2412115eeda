"""The recipes for Delta Lake and Iceberg in docs/lakes.md, and the limits that it states."""

from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import UnsupportedPyArrowTypeException
from pyiceberg.transforms import IdentityTransform
from tamis import ArrowSource, CastTypes, CSVSource

EVERY_TYPE = pa.table(
    {
        "id": [1, 2],
        "text": ["'; --\n🙂", None],
        "float": [0.1, None],
        "bool": [True, None],
        "decimal": pa.array([Decimal("9" * 30 + ".25"), None], pa.decimal128(38, 2)),
        "date": [date(2024, 2, 29), None],
        "naive": [datetime(2024, 1, 2, 3, 4, 5, 6), None],
        "zoned": [datetime(2024, 1, 2, tzinfo=timezone.utc), None],
        "list": [[1, None], None],
        "struct": [{"a": "x"}, None],
    }
)
GOOD = CSVSource(b"id\n1\n") | CastTypes({"id": int})
FAILS_LATE = CSVSource(b"id\n" + b"1\n" * 2_000_000 + b"x\n") | CastTypes({"id": int})
BAD_RECORD = r"line 2000002.*cannot read"


def check_reads_back(stream):
    """The libraries' streams give their rows once, and then nothing. A source keeps them."""
    source = ArrowSource(stream)
    assert source.collect() == source.collect() == EVERY_TYPE.to_pylist()


@pytest.fixture
def catalog(tmp_path):
    with SqlCatalog("test", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri()) as catalog:
        catalog.create_namespace("shop")
        yield catalog


def test_delta_round_trip(tmp_path):
    write_deltalake(tmp_path, ArrowSource(EVERY_TYPE))
    check_reads_back(DeltaTable(tmp_path).scan())


def test_delta_commits_nothing_of_a_failed_run(tmp_path):
    write_deltalake(tmp_path, GOOD)
    with pytest.raises(Exception, match=BAD_RECORD):
        write_deltalake(tmp_path, FAILS_LATE, mode="overwrite")
    assert ArrowSource(DeltaTable(tmp_path).scan()).collect() == [{"id": 1}]


def test_delta_on_s3(s3):
    url, options = f"s3://{s3.bucket}/delta", {**s3.environment, "AWS_ALLOW_HTTP": "true"}
    write_deltalake(url, ArrowSource(EVERY_TYPE), storage_options=options)
    check_reads_back(DeltaTable(url, storage_options=options).scan())


def test_iceberg_round_trip(catalog):
    source = ArrowSource(EVERY_TYPE)
    table = catalog.create_table("shop.all", source.schema())
    table.append(source.to_batches())
    check_reads_back(table.scan().to_arrow_batch_reader())


def test_iceberg_commits_nothing_of_a_failed_run(catalog):
    table = catalog.create_table("shop.ids", GOOD.schema())
    table.append(GOOD.to_batches())
    with pytest.raises(Exception, match=BAD_RECORD):
        table.append(FAILS_LATE.to_batches())
    assert table.refresh().scan().to_arrow().to_pylist() == [{"id": 1}]


def test_a_partitioned_iceberg_table_takes_a_table_but_no_stream(catalog):
    table = catalog.create_table("shop.parts", GOOD.schema())
    with table.update_spec() as spec:
        spec.add_field("id", IdentityTransform())
    with pytest.raises(NotImplementedError):
        table.append(GOOD.to_batches())
    table.append(GOOD.to_arrow())
    assert table.scan().to_arrow().to_pylist() == [{"id": 1}]


def test_iceberg_needs_microseconds(catalog):
    source = ArrowSource(pa.table({"at": pa.array([1000], pa.timestamp("ns"))}))
    with pytest.raises(UnsupportedPyArrowTypeException, match=r"'at'.*timestamp\[ns\]"):
        catalog.create_table("shop.nano", source.schema())
    coarser = source | CastTypes({"at": "timestamp[us]"})
    table = catalog.create_table("shop.micro", coarser.schema())
    assert str(table.schema().find_type("at")) == "timestamp"
    table.append(coarser.to_batches())
    assert table.scan().to_arrow()["at"].to_pylist() == [datetime(1970, 1, 1, 0, 0, 0, 1)]
