"""A function of each value of a column."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._lambdas.refusals import NotCompiled
from tamis.expr import Expr
from tamis.frame import _dtypes, _kinds
from tamis.frame._calls import batches
from tamis.frame._calls.call import Call, calling, collected
from tamis.frame._calls.compiled import Cells, compiled
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    import pandas as pd


def map_column(
    plan: Plan, column: Column, function: Callable[[Any], Any], na_action: str | None = None
) -> Column:
    """`function` of each value, in the dtype that pandas finds for the results."""
    return of_values(plan, column, Call("map", function), na_action)


def of_values(plan: Plan, column: Column, call: Call, na_action: str | None = None) -> Column:
    """As `map_column`, with further arguments."""
    found = _results(plan, column, call, na_action)
    return found if isinstance(found, Column) else found.as_column()


def expanded(plan: Plan, column: Column, call: Call) -> Column | Plan:
    """As `of_values`, but if the function returns Series, those are the rows of a plan."""
    import pandas as pd

    if column.categories is not None and not batches.has_rows(plan):
        return column
    found = _results(plan, column, call, None)
    if isinstance(found, Column):
        return found
    if not isinstance(found.results[0], pd.Series):
        return found.as_column()
    table = pd.DataFrame(found.results).reset_index(drop=True)
    return batches.lined_up(plan, table, call, found.reason)


class _Results(NamedTuple):
    """What a function that was not compiled has returned for each row."""

    plan: Plan
    label: Hashable
    call: Call
    reason: str
    results: list[Any]
    #: That of the values that it was given.
    dtype: Any

    def as_column(self) -> Column:
        found = batches.inferred(self.results, self.dtype)
        return (
            batches.lined_up(self.plan, found, self.call, self.reason).columns[0].named(self.label)
        )


def _results(plan: Plan, column: Column, call: Call, na_action: str | None) -> Column | _Results:
    if column.categories is None and _kinds.is_dictionary(column):
        column = _dtypes.with_pandas_dtype(plan, column, "category")
    if column.categories is not None:
        return _of_categories(plan, column, call, na_action).named(column.label)

    def run(batch: pd.DataFrame) -> list[Any]:
        return _called(batch.iloc[:, 0], call, na_action)

    try:
        return compiled(plan, call, Cells([column], run)).named(column.label)
    except NotCompiled as refusal:
        reason = str(refusal)

    results, dtype = [], None
    for batch in batches.batches(plan, [column]):
        results += run(batch)
        dtype = batch.dtypes.iloc[0]
    if not results:
        return column
    if is_lazy(results[0]):
        results = list(map(collected, results))
    return _Results(plan, column.label, call, reason, results, dtype)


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

    categories = column.categories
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
