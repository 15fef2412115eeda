"""Functions of whole columns: `agg`, `transform` and `apply` along the index.

A function that is no formula is given the lazy Series, so whatever it does runs natively too.
"""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tamis._lambdas.refusals import NotCompiled
from tamis.frame import _align, _reductions, _run
from tamis.frame._arguments import is_list_like
from tamis.frame._calls import formulas
from tamis.frame._calls.call import Call, collected, has_parts, name_of
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy

if TYPE_CHECKING:
    from tamis.frame.series import Series


class _Whole:
    """All rows as one group."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.summary = plan, plan.group()

    def aggregate(self, function: Any, column: Column, **options: Any) -> Column:
        return _reductions.aggregate(self.plan, (), self.summary, function, column, **options)

    def spread(self, total: Column) -> Column:
        return self.plan.lookup((), self.summary, total)


def is_several(func: Any) -> bool:
    """Whether it is a list or a dict of functions."""
    return not callable(func) and (isinstance(func, tuple) or is_list_like(func))


def refuse_nested_names() -> NoReturn:
    import pandas as pd

    raise pd.errors.SpecificationError("nested renamer is not supported")


def by_name(owner: Any, call: Call, **more: Any) -> Any:
    """Calls the method of `owner` that has this name, or else numpy's function."""
    name = call.function
    if not hasattr(type(owner), name):
        import numpy as np

        if callable(function := getattr(np, name, None)):
            return function(owner, *call.args, **call.kwargs)
    found = getattr(owner, name)
    is_method = callable(found) and not is_lazy(found)
    return found(*call.args, **call.kwargs, **more) if is_method else found


def results_of(plan: Plan, asked: Sequence[tuple[Column, Call]]) -> list[Any]:
    """What each function gives for its column. All aggregates and formulas share one run."""
    whole = _Whole(plan)
    results = [_result(whole, column, call) for column, call in asked]
    totals = iter(_run.scalars(whole.summary, [one for one in results if isinstance(one, Column)]))
    return [next(totals) if isinstance(one, Column) else one for one in results]


def _result(whole: _Whole, column: Column, call: Call) -> Any:
    """A `Column` stands for a scalar that is yet to be computed."""
    function, series = call.function, as_series(whole.plan, column)
    if isinstance(function, str):
        is_aggregate = function in _reductions.AGGREGATES and hasattr(type(series), function)
        if is_aggregate and not call.args and not call.kwargs:
            return whole.aggregate(function, column)
        return by_name(series, call)
    if not callable(function):
        raise TypeError(f"{function!r} is neither a function nor the name of one")
    if call.tries_each_value and not _reduces(function):
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            return series.apply(function, args=tuple(call.args), **call.kwargs)
    with contextlib.suppress(NotCompiled):
        found = formulas.of_groups(whole, column, call, lambda given: given)
        return found.series if isinstance(found, formulas.Each) else found.series._column
    return call.bound(series)


def _reduces(function: Any) -> bool:
    return function is min or function is max or formulas.reduction_of(function) is not None


def _is_table(result: Any) -> bool:
    return is_lazy(result) or hasattr(result, "iloc")


def side_by_side(
    plan: Plan, results: Sequence[Any], names: Sequence[Hashable], levels: Sequence[Hashable]
) -> Any:
    """Series as the columns of a frame, which is lazy if any of them is."""
    import pandas as pd

    if all(_has_rows_of(plan, one) for one in results):
        columns = [one._column.named(name) for one, name in zip(results, names, strict=True)]
        return as_frame(plan.replace(columns=columns, column_names=list(levels)))
    table = pd.DataFrame(dict(enumerate(map(collected, results))))
    table.columns = _run.pandas_index(names, levels)
    return lazy(table, plan.session) if any(map(is_lazy, results)) else table


def _has_rows_of(plan: Plan, result: Any) -> bool:
    if not is_lazy(result) or result.ndim != 1:
        return False
    return result._plan.rows is plan.rows and _align.share_labels(plan, result._plan)


def of_each_column(plan: Plan, call: Call, result_type: str | None = None) -> Any:
    """`apply`: a Series of pandas if the results are single values, and otherwise a frame."""
    import pandas as pd

    results = results_of(plan, [(column, call) for column in plan.columns])
    header = _run.column_index(plan)
    if result_type == "broadcast":
        pairs = zip(plan.columns, results, strict=True)
        return as_frame(
            plan.with_columns(_align.column(plan, new).named(old.label) for old, new in pairs)
        )
    if not results:
        return pd.Series([], header, dtype=float)
    first = results[0]
    is_column = _is_table(first) or (has_parts(first) and not isinstance(first, dict))
    if is_column and result_type != "reduce":
        if _is_table(first):
            return side_by_side(plan, results, labels(plan.columns), plan.column_names)
        if len(set(map(len, results))) == 1:
            return _of_lists(plan, results)
    return pd.Series(dict(enumerate(map(collected, results)))).set_axis(header)


def _of_lists(plan: Plan, results: Sequence[Any]) -> Any:
    """Lists of one length as columns, which have the labels of the rows if they are as long."""
    import pandas as pd

    table = pd.DataFrame(dict(enumerate(results))).set_axis(_run.column_index(plan), axis=1)
    made = lazy(table, plan.session)
    if len(table) != _run.count(plan):
        return made
    return as_frame(plan.with_columns(_align.by_position(plan, made._plan)))


def several_of_series(series: Series, call: Call) -> Any:
    """A list of functions, or a dict of them by the label of their result."""
    import pandas as pd

    plan, func = series._plan, call.function
    named = list(func.items()) if isinstance(func, Mapping) else [(name_of(f), f) for f in func]
    if not named:
        raise ValueError("No functions were given")
    if any(is_several(function) for _, function in named):
        refuse_nested_names()
    results = results_of(plan, [(series._column, call.of(function)) for _, function in named])
    names = [name for name, _ in named]
    if _are_tables(results):
        return side_by_side(plan, results, names, (None,))
    return pd.Series(results, names, name=series.name)


def _are_tables(results: Sequence[Any]) -> bool:
    kinds = set(map(_is_table, results))
    if len(kinds) > 1:
        raise ValueError("cannot combine transform and aggregation operations")
    return True in kinds


def several_of_frame(plan: Plan, call: Call) -> Any:
    """A list of functions for every column, or a dict that has one or a list for some."""
    import pandas as pd

    wanted = functions_by_column(plan, plan.columns, call.function)
    is_nested = any(is_several(given) for _, given in wanted)
    listed = [(one, list(given) if is_several(given) else [given]) for one, given in wanted]
    asked = [(column, call.of(function)) for column, some in listed for function in some]
    if not asked:
        raise ValueError("No functions were given")
    results = results_of(plan, asked)
    header = _run.column_index(plan.with_columns(column for column, _ in wanted))
    if _are_tables(results):
        if not is_nested:
            return side_by_side(plan, results, list(header), (None,))
        names = [nested_label(plan, column, name_of(one.function)) for column, one in asked]
        return side_by_side(plan, results, names, (*plan.column_names, None))
    if not is_nested:
        return pd.Series(results, header)
    found = iter(results)
    parts = [
        pd.Series(
            _reductions.in_dtype_of([next(found) for _ in some], one), list(map(name_of, some))
        )
        for one, some in listed
    ]
    return pd.concat(parts, axis=1, sort=False).set_axis(header, axis=1)


def functions_by_column(
    plan: Plan, columns: Sequence[Column], func: Any
) -> list[tuple[Column, Any]]:
    """What a dict has for the columns of `plan` that it names, or a list for each of `columns`."""
    if not hasattr(func, "keys"):
        return [(column, func) for column in columns]
    if any(isinstance(given, Mapping) for _, given in func.items()):
        refuse_nested_names()
    if missing := [label for label in func.keys() if not plan.has(label)]:  # noqa: SIM118
        raise KeyError(f"Label(s) {missing} do not exist")
    return [(column, given) for label, given in func.items() for column in plan.find([label])]


def nested_label(plan: Plan, column: Column, name: Hashable) -> Hashable:
    """The column's label with one more level."""
    own = column.label
    return (*own, name) if isinstance(own, tuple) and len(plan.column_names) > 1 else (own, name)


def named_aggregate(given: Any) -> tuple[Hashable, Call]:
    """The column and the function of a keyword such as `total=("amount", "sum")`."""
    if hasattr(given, "aggfunc"):
        more = getattr(given, "args", ()), getattr(given, "kwargs", {})
        return given.column, Call("agg", given.aggfunc, *more)
    if not isinstance(given, tuple) or len(given) != 2:
        raise TypeError("Must provide 'func' or tuples of '(column, aggfunc)'.")
    return given[0], Call("agg", given[1])


def named_of_frame(plan: Plan, named: Mapping[str, Any]) -> Any:
    """A row for each keyword, which has its result under its column."""
    import pandas as pd

    asked = [(plan.key(label), call) for label, call in map(named_aggregate, named.values())]
    cells: dict[Hashable, dict[str, Any]] = {}
    for name, (column, _), result in zip(named, asked, results_of(plan, asked), strict=True):
        cells.setdefault(column.label, {})[name] = result
    return pd.DataFrame(cells, index=list(named))
