"""Arrow's types as Spark's."""

from __future__ import annotations

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from tamis.engines.cluster_types import converted_schema

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_MOST_DIGITS = 38


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(converted_schema(schema, "Spark", _held_as), prefer_timestamp_ntz=True)


def arrow_schema(schema: StructType) -> pa.Schema:
    """The one schema in which Spark takes batches of these columns."""
    return to_arrow_schema(schema, timezone="UTC")


def _held_as(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_time(kind):
        # Spark's type for times of day is off unless a setting turns it on.
        return pa.string()
    if pa.types.is_decimal(kind):
        return kind if 0 <= kind.scale <= kind.precision <= _MOST_DIGITS else None
    return (
        None if pa.types.is_interval(kind) or pa.types.is_nested(kind) else _WIDER.get(kind, kind)
    )
