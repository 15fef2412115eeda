"""The node of each operator. An element is the column "value", so a kernel is an expression."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, get_args

from tamis._types import SchemaLike, name_list
from tamis.expr import Expr, col, lit
from tamis.stages import (
    FilterRows,
    MapBatches,
    RenameFields,
    SelectFields,
    Stage,
    WithFields,
    _name_of,
)
from tamis.stream._arguments import check_choice, checked_count, checked_number
from tamis.stream._types import Backend
from tamis.stream._wiring import Node
from tamis.stream.errors import BuildError

_VALUE = "value"


class _RequireAbsent(Stage):
    """Refuses an input that has this column, as soon as its columns are known."""

    def __init__(self, name: str) -> None:
        self._specs = (("require_absent", name, {}),)


def _stages_node(stage: Stage, shown: str, **details: Any) -> Node:
    return Node("stages", list(stage._specs), shown=shown, **details)


def identity() -> Node:
    return _stages_node(Stage(), "identity()")


def take(n: int) -> Node:
    """Ends the stream after `n` elements or rows, and stops what feeds it."""
    return Node("take", checked_count("n", n), shown=f"take({n})")


def drop(n: int) -> Node:
    """Leaves out the first `n` elements or rows."""
    return Node("drop", checked_count("n", n), shown=f"drop({n})")


def _python_node(kind: str, function: Callable[[Any], Any], batch_size: int | None) -> Node:
    shown = f"{kind}({_name_of(function)})"
    options = {
        "batch_size": None if batch_size is None else checked_count("batch_size", batch_size, 1)
    }
    return Node(kind, function, options, shown, takes="elements", calls_python=True)


def map(function: Callable[[Any], Any], *, batch_size: int | None = None) -> Node:
    """Replaces each element with what `function` returns."""
    return _python_node("map", function, batch_size)


def flat_map(function: Callable[[Any], Any], *, batch_size: int | None = None) -> Node:
    """Replaces each element with those of the iterable that `function` returns."""
    return _python_node("flat_map", function, batch_size)


def filter(function: Callable[[Any], bool] | Expr, *, batch_size: int | None = None) -> Node:
    """Keeps the elements for which `function`, or an expression of `col("value")`, is True."""
    if isinstance(function, Expr):
        return _stages_node(FilterRows(function), f"filter({function!r})")
    return _python_node("filter", function, batch_size)


def arithmetic(name: str, operation: Callable[[Expr, Any], Expr]) -> Callable[[float], Node]:
    def step(n: float) -> Node:
        """Computes natively. An integer that overflows fails the run."""
        n = checked_number(name, n)
        stage = WithFields({_VALUE: operation(col(_VALUE), n)})
        return _stages_node(stage, f"{name}({n!r})", takes="elements")

    step.__name__ = step.__qualname__ = name
    return step


def comparison(name: str, operation: Callable[[Expr, Any], Expr]) -> Callable[[Any], Node]:
    def step(n: Any) -> Node:
        """Keeps the elements that pass this comparison with `n`. It runs natively."""
        stage = FilterRows(operation(col(_VALUE), n))
        return _stages_node(stage, f"{name}({n!r})", takes="elements")

    step.__name__ = step.__qualname__ = name
    return step


def to_column(name: str) -> Node:
    stage = RenameFields({_VALUE: name})
    return _stages_node(stage, f"to_column({name!r})", takes="elements", gives="batches")


def elements(name: str, of: type) -> Node:
    """The values of one column, cast to int, float, bool or str, as a stream of elements."""
    if of not in (int, float, bool, str):
        raise BuildError(f"a column's elements can be int, float, bool or str, not {of!r}")
    # Selecting first lets a failed cast name the column, and frees the name "value".
    stage = SelectFields(name) | WithFields({name: col(name).cast(of)})
    shown = f"elements({name!r}, {of.__name__})"
    return _stages_node(
        stage | RenameFields({name: _VALUE}), shown, takes="batches", gives="elements"
    )


def _batch_node(stage: Stage, shown: str, backend: Backend, **details: Any) -> Node:
    check_choice("backend", backend, get_args(Backend))
    return _stages_node(stage, shown, takes="batches", backend=backend, **details)


def select(columns: str | Iterable[str], *, backend: Backend = "arrow_rust") -> Node:
    """Keeps these columns, in this order."""
    names = name_list(columns)
    return _batch_node(SelectFields(names), f"select({names!r})", backend)


def with_column(
    name: str, expr: Any, *, replace: bool = False, backend: Backend = "arrow_rust"
) -> Node:
    """Adds a computed column. To overwrite one, pass `replace=True`."""
    shown = f"with_column({name!r}, {lit(expr)!r})"
    stage = WithFields({name: expr})
    return _batch_node(stage if replace else _RequireAbsent(name) | stage, shown, backend)


def filter_rows(expr: Expr, *, backend: Backend = "arrow_rust") -> Node:
    """Keeps the rows for which the expression is true."""
    if not isinstance(expr, Expr):
        raise TypeError(
            f'batches are filtered by an expression, such as col("n") > 1, not {expr!r};'
            " map_batches calls a function"
        )
    return _batch_node(FilterRows(expr), f"filter({expr!r})", backend)


def map_batches(udf: Callable[[Any], Any], *, output_schema: SchemaLike) -> Node:
    """Calls `udf` on each `pyarrow.RecordBatch`. A result of another schema fails the run."""
    if output_schema is None:
        raise BuildError("map_batches needs the output_schema of what its function returns")
    shown = f"map_batches({_name_of(udf)})"
    return _stages_node(MapBatches(udf, output_schema), shown, takes="batches", calls_python=True)
