"""Spark trusts the filters that it has pushed, so the scan must keep exactly their rows."""

import pyarrow as pa
import pytest
from pyspark.sql import datasource as spark
from tamis import ArrowSource, FilterRows
from tamis.engines.spark_filters import condition_of

N, S = ("n",), ("s",)
TABLE = pa.table({"n": [1, None, 2], "s": ["ab", None, "b"]})


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        (spark.In(N, (1, 3)), [1]),
        (spark.Not(spark.In(N, (1, 3))), [2]),
        (spark.Not(spark.EqualTo(S, "b")), [1]),
        (spark.Not(spark.StringStartsWith(S, "a")), [2]),
        (spark.Not(spark.Not(spark.LessThan(N, 2))), [1]),
        (spark.Not(spark.IsNull(S)), [1, 2]),
        (spark.Not(spark.IsNotNull(S)), [None]),
    ],
)
def test_a_null_fails_a_test_and_its_negation(test, kept):
    rows = ArrowSource(TABLE) | FilterRows(condition_of(test, TABLE.schema))
    assert rows.to_arrow()["n"].to_pylist() == kept
