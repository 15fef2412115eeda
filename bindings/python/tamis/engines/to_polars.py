"""A pipeline as a polars `LazyFrame`, through polars' interface for IO sources."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from tamis.engines.pushdown import MIRRORED, Condition, Logic, Path, Scans, Test
from tamis.pipeline import Pipeline, RunOptions

Builder = Callable[..., pl.Expr]

#: polars does not say what an expression does, only what its inputs are. So each of these is built
#: from those inputs, to see whether it is the same expression.
_OF_ONE: dict[str, Builder] = {
    "not": pl.Expr.not_,
    "is_null": pl.Expr.is_null,
    "is_not_null": pl.Expr.is_not_null,
}
_OF_TWO: dict[str, Builder] = {
    "and": operator.and_,
    "or": operator.or_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is_in": pl.Expr.is_in,
    "starts_with": lambda text, part: text.str.starts_with(part),
    "ends_with": lambda text, part: text.str.ends_with(part),
    "contains": lambda text, part: text.str.contains(part, literal=True),
}
#: By the ends that `is_between` includes, the comparisons with them.
_BETWEEN: dict[Any, tuple[str, str]] = {
    "both": (">=", "<="),
    "left": (">=", "<"),
    "right": (">", "<="),
    "none": (">", "<"),
}
#: Whatever lies deeper in a filter is left to polars.
_DEEPEST = 50


def to_polars(pipeline: Pipeline, options: RunOptions) -> pl.LazyFrame:
    scans = Scans(pipeline, options)

    def schema() -> pl.Schema:
        return pl.DataFrame(scans.schema.empty_table()).schema

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, first: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # In the schema's order, since the streaming engine of polars 1 takes them by position.
        every = scans.schema.names
        wanted = every if columns is None else sorted(columns, key=scans.schema.get_field_index)
        condition = None if predicate is None else _condition(predicate, 0)
        if first is None and scans.is_exact(condition):
            predicate = None
        tested = [] if predicate is None else predicate.meta.root_names()
        names = list(dict.fromkeys([*wanted, *tested]))
        is_empty = True
        for table in scans.tables(names, condition, first):
            rows = pl.DataFrame(table)
            rows = rows if predicate is None else rows.filter(predicate)
            is_empty = False
            yield rows if names == wanted else rows[wanted]
        if is_empty:
            yield pl.DataFrame(scans.schema_of(wanted).empty_table())

    return register_io_source(read, schema=schema)


def _condition(expr: pl.Expr, depth: int) -> Condition:
    if (path := _path(expr)) is not None:
        return Test("==", path, [True])
    if depth > _DEEPEST:
        return None
    inputs = expr.meta.pop()[::-1]
    if len(inputs) == 3:
        return _between(expr, *inputs)
    builders = {1: _OF_ONE, 2: _OF_TWO}.get(len(inputs), {})
    matching = (name for name, build in builders.items() if expr.meta.eq(build(*inputs)))
    function = next(matching, None)
    if function in ("and", "or", "not"):
        return Logic(function, [_condition(each, depth + 1) for each in inputs])
    if function == "is_not_null":
        return Logic("not", [_test("is_null", *inputs)])
    return None if function is None else _test(function, *inputs)


def _between(expr: pl.Expr, value: pl.Expr, low: pl.Expr, high: pl.Expr) -> Condition:
    for closed, (above, below) in _BETWEEN.items():
        if expr.meta.eq(value.is_between(low, high, closed)):
            return Logic("and", [_test(above, value, low), _test(below, value, high)])
    return None


def _test(function: str, subject: pl.Expr, other: pl.Expr | None = None) -> Condition:
    if other is not None and function in MIRRORED and not subject.meta.root_names():
        function, subject, other = MIRRORED[function], other, subject
    if (path := _path(subject)) is None:
        return None
    if other is None:
        return Test(function, path)
    if other.meta.root_names() or len(constants := pl.select(other).to_series()) != 1:
        return None
    if function == "is_in":
        if not isinstance(constants.dtype, pl.List) or constants[0] is None:
            return None
        constants = constants[0]
    # Python's datetimes would lose the nanoseconds.
    if getattr(constants.dtype, "time_unit", None) == "ns" or constants.is_empty():
        return None
    if getattr(constants.dtype, "time_zone", None) is not None:
        constants = constants.dt.convert_time_zone("UTC")
    try:
        return Test(function, path, constants.to_list())
    except (ValueError, OverflowError):  # a year that Python does not have
        return None


def _path(expr: pl.Expr) -> Path | None:
    """None unless it is a column, or a member of one."""
    name = expr.meta.output_name(raise_if_undetermined=False)
    if name is None or expr.meta.is_column():
        return None if name is None else (name,)
    inputs = expr.meta.pop()
    if len(inputs) != 1 or not expr.meta.eq(inputs[0].struct.field(name)):
        return None
    struct = _path(inputs[0])
    return None if struct is None else (*struct, name)
