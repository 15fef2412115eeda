"""Spark's filters as expressions, where they keep exactly the same rows."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as spark

from tamis.engines.pushdown import as_handed_over
from tamis.expr import Expr, col

_TESTS: dict[type, Callable[[Expr, Any], Expr]] = {
    spark.EqualTo: operator.eq,
    spark.GreaterThan: operator.gt,
    spark.GreaterThanOrEqual: operator.ge,
    spark.LessThan: operator.lt,
    spark.LessThanOrEqual: operator.le,
    spark.StringStartsWith: lambda text, start: text.str.startswith(start),
    spark.StringEndsWith: lambda text, end: text.str.endswith(end),
    spark.StringContains: lambda text, part: text.str.contains(part, regex=False),
}
#: The types that both compare alike, and the class of their constants. Floats are not among them,
#: since Spark's NaN equals itself and is above every number.
_CONSTANTS = {
    pa.string(): str,
    pa.large_string(): str,
    pa.bool_(): bool,
    pa.date32(): date,
    **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.int64()), int),
}


def condition_of(test: spark.Filter, schema: pa.Schema) -> Expr | None:
    """None for a filter that Spark has to apply. `schema` is the pipeline's own."""
    is_negated = False
    while isinstance(test, spark.Not):
        test, is_negated = test.child, not is_negated
    name, *members = test.attribute
    if members or name not in schema.names:
        return None
    if isinstance(test, spark.IsNull | spark.IsNotNull):
        wants_nulls = isinstance(test, spark.IsNull) != is_negated
        return col(name).is_null() if wants_nulls else col(name).is_not_null()
    passes = _against_constants(test, col(name), _CONSTANTS.get(schema.field(name).type))
    if passes is None or not is_negated:
        return passes
    # In Spark a null fails both a test and its negation.
    return col(name).is_not_null() & ~passes


def _against_constants(test: spark.Filter, column: Expr, constant: type | None) -> Expr | None:
    if constant is str:
        column = as_handed_over(column)
    if isinstance(test, spark.In):
        fits = all(type(value) is constant for value in test.value)
        return column.isin(test.value) if fits else None
    if type(test) in _TESTS and type(test.value) is constant:
        return _TESTS[type(test)](column, test.value)
    return None
