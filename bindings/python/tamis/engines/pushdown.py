"""What an engine's query needs of a pipeline, as stages that the scan fuses.

The filter here keeps every row that the engine's does, and leaves out whatever it cannot be sure
of. Unless it keeps exactly those, the engine's own is applied after it.
"""

from __future__ import annotations

import datetime
import decimal
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types

from tamis._types import check_keywords
from tamis.errors import ParseError
from tamis.expr import Expr, call, col
from tamis.pipeline import Pipeline, RunOptions
from tamis.stages import FilterRows, SelectFields

#: A column's name, and then those of members of structs.
Path = tuple[str, ...]


class Test(NamedTuple):
    """Of a column against constants: a comparison, "is_in", "is_null" or a test of text."""

    function: str
    path: Path
    constants: Sequence[Any] = ()


class Logic(NamedTuple):
    #: "and", "or" or "not", as in SQL.
    function: str
    operands: Sequence[Condition]


#: An engine's filter. None stands for one that is not understood.
Condition = Test | Logic | None

#: Each comparison, and the same with its sides swapped.
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
#: An engine makes a larger set sooner than Python can pass it on.
_MOST_CONSTANTS = 10_000
_GATHERED_BATCHES, _GATHERED_BYTES = 32, 16 << 20


class Scans:
    """The runs of one pipeline for an engine, which is told its schema once."""

    def __init__(self, pipeline: Pipeline, options: RunOptions) -> None:
        check_keywords("the call", options, RunOptions.__annotations__)
        self._pipeline, self._options = pipeline, options

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return self._pipeline.schema(**self._options)

    def schema_of(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema([self.schema.field(name) for name in names])

    def is_exact(self, condition: Condition) -> bool:
        """Whether `tables` gives only the rows that pass."""
        if isinstance(condition, Test):
            is_known = _keeping_test(condition, True, self.schema) is not None
            # Tamis lets a null pass "!=", and the engines differ on NaN.
            is_float = any(isinstance(constant, float) for constant in condition.constants)
            return is_known and condition.function not in (
                ("!=", ">", ">=") if is_float else ("!=",)
            )
        if condition is None or condition.function != "not":
            return condition is not None and all(map(self.is_exact, condition.operands))
        (operand,) = condition.operands
        return isinstance(operand, Test) and operand.function == "is_null"

    def tables(
        self, names: Sequence[str], condition: Condition, first: int | None = None
    ) -> Iterator[pa.Table]:
        """These columns of at least the rows that pass, or of exactly the `first` rows."""
        rows = self._pipeline
        if first is None and (kept := _keeping(condition, True, self.schema)) is not None:
            rows |= FilterRows(kept)
        if list(names) != self.schema.names:
            rows |= SelectFields(names)
        if first is None:
            reader = rows.to_batches(**self._options)
        else:
            # Unlike `Limit`, it keeps the types of the whole input.
            reader = rows.head(first, **self._options).to_reader()
        with reader:
            if reader.schema != self.schema_of(names):
                raise ParseError(
                    f"the columns of {self._pipeline!r} have changed since the query was made",
                    hint="make the query again, or fix the columns with schema=",
                )
            yield from _gathered(reader)


def _gathered(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Ever more batches at a time: each call costs the engine, but it may want only a few rows."""
    batches, size, most = [], 0, 1
    for batch in reader:
        batches.append(batch)
        size += batch.get_total_buffer_size()
        if len(batches) == most or size >= _GATHERED_BYTES:
            yield pa.Table.from_batches(batches)
            batches, size, most = [], 0, min(2 * most, _GATHERED_BATCHES)
    if batches:
        yield pa.Table.from_batches(batches)


def _keeping(condition: Condition, truth: bool, schema: pa.Schema) -> Expr | None:
    """Holds in every row where the engine finds the condition to be `truth`. None holds in all."""
    if condition is None:
        return None
    if isinstance(condition, Test):
        return _keeping_test(condition, truth, schema)
    if condition.function == "not":
        return _keeping(condition.operands[0], not truth, schema)
    each = [_keeping(operand, truth, schema) for operand in condition.operands]
    known = [own for own in each if own is not None]
    if (condition.function == "and") == truth:
        return functools.reduce(operator.and_, known) if known else None
    return functools.reduce(operator.or_, known) if known and len(known) == len(each) else None


def _keeping_test(test: Test, truth: bool, schema: pa.Schema) -> Expr | None:
    function, (name, *members), constants = test
    column, kind = col(name), schema.field(name).type
    for member in members:
        column, kind = column[member], kind.field(member).type
    if len(constants) > _MOST_CONSTANTS:
        return None
    if not all(_compares_alike(kind, function, constant) for constant in constants):
        return None
    if any(isinstance(constant, str) for constant in constants):
        column = as_handed_over(column)
    if truth and types.is_floating(kind) and function in (">", ">="):
        # The engines put NaN above every number.
        return ~call("<=" if function == ">" else "<", column, *constants)
    passes = call(function, column, *constants)
    return passes if truth else ~passes


def as_handed_over(text: Expr) -> Expr:
    """Where JSON's types clash, an engine gets strings in quotes that Tamis's filters ignore."""
    return call("keep_quotes", text)


def _compares_alike(kind: pa.DataType, function: str, constant: object) -> bool:
    """Whether the constant is of the column's own kind, so that no engine converts either."""
    is_equality = function in ("==", "!=", "is_in")
    if isinstance(constant, str):
        is_category = types.is_dictionary(kind) and kind.value_type == pa.string()
        return kind in (pa.string(), pa.large_string()) or (is_category and is_equality)
    if isinstance(constant, bool):
        return kind == pa.bool_() and is_equality
    if isinstance(constant, int):
        return bool(types.is_integer(kind)) and abs(constant) < 2**63
    if isinstance(constant, float):
        # Some sets tell 0.0 from -0.0.
        return kind == pa.float64() and math.isfinite(constant) and function != "is_in"
    if isinstance(constant, decimal.Decimal):
        return types.is_decimal128(kind) and _fits(constant, kind)
    if isinstance(constant, datetime.datetime):
        is_micro = types.is_timestamp(kind) and kind.unit == "us"
        return is_micro and (kind.tz is None) == (constant.tzinfo is None)
    return isinstance(constant, datetime.date) and kind == pa.date32()


def _fits(number: decimal.Decimal, kind: pa.Decimal128Type) -> bool:
    scale = -int(number.as_tuple().exponent)
    return bool(scale <= kind.scale and number.adjusted() < kind.precision - kind.scale)
