"""The methods of groups that take functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast, overload

from tamis.frame._arguments import refuse_numba, unsupported
from tamis.frame._calls import columns as whole_columns
from tamis.frame._calls import groups as group_calls
from tamis.frame._calls.call import Call, name_of, piped
from tamis.frame._grouped.base import Grouped, Rows, Single, Summary
from tamis.frame._plan import Column
from tamis.frame._reductions import AGGREGATES
from tamis.frame._wrapping import as_frame, as_series, is_lazy

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

#: The methods that `transform` runs as they are, since they give a value for each row.
_TRANSFORMS = (
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount", "ngroup", "rank"),
    *("shift", "diff", "pct_change", "ffill", "bfill"),
)


class Functions(Grouped[Rows, Summary, Single]):
    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`, or with `(func, keyword)` the groups as that keyword."""
        return piped(self, func, args, kwargs)

    @overload
    def agg(self, func: str | Callable[..., Any], *args: Any, **kwargs: Any) -> Summary: ...
    @overload
    def agg(self, func: Iterable[Any] | None = None, *args: Any, **kwargs: Any) -> DataFrame: ...
    def agg(
        self,
        func: Any = None,
        *args: Any,
        engine: str | None = None,
        engine_kwargs: None = None,
        **kwargs: Any,
    ) -> Any:
        """A function or its name, a list, a dict by column, or `result=(column, function)`."""
        refuse_numba("agg", engine, engine_kwargs)
        if func is None:
            return self._named(kwargs)
        if isinstance(func, str):
            return whole_columns.by_name(self, Call("agg", func, args, kwargs))
        call, chosen = Call("agg", func, args, kwargs), self._chosen()
        if whole_columns.is_several(func):
            return self._several(call)
        results = self._aggregated([(column, call) for column in chosen.columns])
        summary = self._groups.summary
        return self._as_summary(summary.replace(columns=results, column_names=chosen.column_names))

    aggregate = agg

    def _aggregated(self, asked: Sequence[tuple[Column, Call]]) -> list[Column]:
        groups = self._groups
        given = [column for column, call in asked if callable(call.function)]
        source = group_calls.Columns(groups, given, with_positions=False)
        return [
            group_calls.aggregated(groups, column, call, self._regrouped, source)
            if callable(call.function)
            else self._by_name(column, call)
            for column, call in asked
        ]

    def _by_name(self, column: Column, call: Call) -> Column:
        groups, function = self._groups, call.function
        if not isinstance(function, str):
            raise TypeError(f"{function!r} is neither a function nor the name of one")
        found = whole_columns.by_name(self._regrouped(as_series(groups.plan, column)), call)
        if not is_lazy(found) or found.ndim == 2 or found._plan.rows is not groups.summary.rows:
            unsupported(f"{function!r} beside other aggregates", "call that method by itself")
        return found._plan.columns[0]

    def _named(self, named: Mapping[str, Any]) -> DataFrame:
        if not named:
            raise TypeError("Must provide 'func' or tuples of '(column, aggfunc)'.")
        if self._is_series:
            asked = [(self._shown.columns[0], Call("agg", given)) for given in named.values()]
        else:
            pairs = map(whole_columns.named_aggregate, named.values())
            asked = [(self._shown.key(label), call) for label, call in pairs]
        return self._as_table(map(Column.named, self._aggregated(asked), named))

    def _several(self, call: Call) -> DataFrame:
        chosen = self._chosen()
        if self._is_series and isinstance(call.function, Mapping):
            whole_columns.refuse_nested_names()
        wanted = whole_columns.functions_by_column(self._shown, chosen.columns, call.function)
        if any(_is_table(given) for _, given in wanted):
            return self._with_tables(wanted, call)
        is_nested = any(whole_columns.is_several(given) for _, given in wanted)
        asked, names = [], []
        for column, given in wanted:
            for name, function in _with_names(
                given if whole_columns.is_several(given) else [given]
            ):
                asked.append((column, call.of(function)))
                nested = whole_columns.nested_label(chosen, column, name)
                names.append(name if self._is_series else nested if is_nested else column.label)
        levels = [*chosen.column_names, *[None] * (is_nested and not self._is_series)]
        return self._as_table(map(Column.named, self._aggregated(asked), names), levels)

    def _with_tables(self, wanted: Sequence[tuple[Column, Any]], call: Call) -> DataFrame:
        """A dict with "ohlc" or "describe". Beside those, pandas labels a result by its column."""
        plan, results = self._shown, []
        for column, given in wanted:
            if whole_columns.is_several(given):
                unsupported("ohlc or describe beside a list of aggregates", "call each by itself")
            if _is_table(given):
                found = getattr(self._regrouped(as_series(plan, column)), given)()._plan.columns
            else:
                found = self._aggregated([(column, call.of(given))])
            results += [
                one.named(whole_columns.nested_label(plan, column, one.label)) for one in found
            ]
        return self._as_table(results, [*plan.column_names, None])

    def transform(
        self,
        func: Any,
        *args: Any,
        engine: str | None = None,
        engine_kwargs: None = None,
        **kwargs: Any,
    ) -> Rows:
        """A value for each row, from a function of its group or the name of one."""
        refuse_numba("transform", engine, engine_kwargs)
        groups, call = self._groups, Call("transform", func, args, kwargs)
        if callable(func):
            chosen, regroup = self._chosen(), self._regrouped
            found = group_calls.transformed(groups, chosen, call, regroup, self._is_series)
            return self._as_rows(found.map_columns(groups.with_gaps_outside))
        if not isinstance(func, str):
            raise TypeError(f"transform takes a function or the name of one, not {func!r}")
        if func in _TRANSFORMS:
            return cast(Rows, getattr(self, func)(*args, **kwargs))
        if func not in AGGREGATES or not hasattr(type(self), func):
            raise ValueError(f"{func!r} is not a valid function name for transform(name)")
        totals = getattr(type(self)(groups, True, self._selection), func)(*args, **kwargs)
        if totals._plan.rows is not groups.summary.rows:
            raise ValueError("transform needs one value for each group")
        plan = self._shown.with_columns(map(groups.transformed, totals._plan.columns))
        return cast(Rows, totals._of(plan.replace(column_names=totals._plan.column_names)))

    def apply(self, func: Any, *args: Any, include_groups: bool = False, **kwargs: Any) -> Any:
        """Calls `func` with each group, less its keys, and puts the results together."""
        if include_groups:
            raise ValueError("include_groups=True is no longer allowed.")
        call, chosen = Call("apply", func, args, kwargs), self._chosen()
        if isinstance(func, str):
            return whole_columns.by_name(self, call)
        given = chosen.columns[0] if self._is_series else chosen
        made = group_calls.applied(self._groups, given, call, self._regrouped, self._as_index)
        if made.is_summary and not self._as_index:
            return self._with_keys(made.plan)
        return as_series(made.plan, made.plan.columns[0]) if made.is_series else as_frame(made.plan)

    def filter(self, func: Any, dropna: bool = True, *args: Any, **kwargs: Any) -> Rows:
        """The rows of the groups for which `func` is true. Without `dropna`, the rest are nulls."""
        plan, call = self._shown, Call("filter", func, args, kwargs)
        given = plan.columns[0] if self._is_series else plan
        kept = group_calls.verdicts(self._groups, given, call, self._regrouped)
        if dropna:
            return self._as_rows(plan.filter(kept))
        return self._as_rows(as_frame(plan).where(as_series(plan, kept))._plan)


def _is_table(function: Any) -> bool:
    """Whether it names an aggregate that makes several columns of one."""
    return isinstance(function, str) and function in ("ohlc", "describe")


def _with_names(given: Iterable[Any]) -> Iterator[tuple[Hashable, Any]]:
    """Each function with its label. Among several, the lambdas are numbered."""
    entries, lambdas = list(given), itertools.count()
    if any(isinstance(entry, tuple | list) for entry in entries):
        # Beside pairs of a label and a function, pandas takes a lone function for its own label.
        for entry in entries:
            yield (entry[0], entry[1]) if isinstance(entry, tuple | list) else (entry, entry)
        return
    for function in entries:
        name = name_of(function)
        is_numbered = name == "<lambda>" and len(entries) > 1
        yield (f"<lambda_{next(lambdas)}>" if is_numbered else name), function
