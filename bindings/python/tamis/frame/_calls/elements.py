"""A function of each value of a column."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.expr import Expr
from tamis.frame import _dtypes, _kinds
from tamis.frame._calls import batches
from tamis.frame._calls.call import Call, calling, collected
from tamis.frame._calls.compiled import Cells, compiled
from tamis.frame._changes import Watch
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    import pandas as pd


def map_column(
    plan: Plan, column: Column, function: Callable[[Any], Any], na_action: str | None = None
) -> Column:
    """`function` of each value, in the dtype that pandas finds for the results."""
    return of_values(plan, [column], Call("map", function), na_action)[0]


def of_values(
    plan: Plan, columns: Sequence[Column], call: Call, na_action: str | None = None
) -> list[Column]:
    """As `map_column`, for several columns and with further arguments."""
    found = _results(plan, columns, call, na_action)
    return [one if isinstance(one, Column) else one.as_column() for one in found]


def expanded(plan: Plan, column: Column, call: Call) -> Column | Plan:
    """As `of_values`, but if the function returns Series, those are the rows of a plan."""
    import pandas as pd

    if column.categories is not None and not batches.has_rows(plan):
        return column
    [found] = _results(plan, [column], call, None)
    if isinstance(found, Column):
        return found
    if not isinstance(found.results[0], pd.Series):
        return found.as_column()
    table = pd.DataFrame(found.results).reset_index(drop=True)
    return batches.lined_up(plan, table, call, found.reason, found.inputs)


class _Results(NamedTuple):
    """What a function that was not compiled has returned for each row."""

    plan: Plan
    label: Hashable
    call: Call
    reason: str
    results: list[Any]
    #: That of the values that it was given.
    dtype: Any
    inputs: Watch

    def as_column(self) -> Column:
        found = batches.inferred(self.results, self.dtype)
        return (
            batches.lined_up(self.plan, found, self.call, self.reason, self.inputs)
            .columns[0]
            .named(self.label)
        )


def _results(
    plan: Plan, columns: Sequence[Column], call: Call, na_action: str | None
) -> Iterator[Column | _Results]:
    def run(batch: pd.DataFrame) -> list[Any]:
        return _called(batch.iloc[:, 0], call, na_action)

    attempts = compiled(plan, call, [Cells([column], run) for column in columns])
    for column, attempt in zip(columns, attempts, strict=True):
        if isinstance(attempt, Column):
            yield attempt.named(column.label)
        elif column.categories is not None or _kinds.is_dictionary(column):
            yield _of_categories(plan, column, call, na_action).named(column.label)
        else:
            yield _in_batches(plan, column, call, run, attempt)


def _in_batches(
    plan: Plan, column: Column, call: Call, run: Callable[[pd.DataFrame], list[Any]], reason: str
) -> Column | _Results:
    plan.require_order(f"{call.method} with a function that is not compiled")
    results, dtype, inputs = [], None, Watch(plan, [column])
    for batch in batches.batches(plan, [column]):
        results += run(batch)
        dtype = batch.dtypes.iloc[0]
    if not results:
        return column
    if is_lazy(results[0]):
        results = list(map(collected, results))
    return _Results(plan, column.label, call, reason, results, dtype, inputs)


def _called(cells: pd.Series, call: Call, na_action: str | None) -> list[Any]:
    function, given = call.bound, cells.tolist()
    with calling():
        if na_action is None:
            return list(map(function, given))
        pairs = zip(given, cells.isna().tolist(), strict=True)
        return [cell if is_null else function(cell) for cell, is_null in pairs]


def _of_categories(plan: Plan, column: Column, call: Call, na_action: str | None) -> Column:
    """As in pandas, the function is called once for each category, and once for null."""
    import pandas as pd

    categories = column.categories or _dtypes.with_pandas_dtype(plan, column, "category").categories
    assert categories is not None
    count = len(categories.shown)
    has_null = batches.has_rows(plan.where(Expr.is_null, column))
    codes = [*range(count), *[-1] * has_null]
    every = pd.Series(pd.Categorical.from_codes(codes, categories.shown, categories.ordered))
    with calling():
        results = every.map(call.bound, na_action)
    known = batches.held(plan, results, call, "it is given categories")
    at = plan.apply(lambda code: code.fill_null(count), categories.codes(plan, column))
    return plan.lookup([at], known.replace(index=known.row_labels), known.columns[0])
