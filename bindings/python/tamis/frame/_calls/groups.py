"""A function of each group. Unless it is a formula, it is given the groups in turn, in pandas."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._lambdas.refusals import NotCompiled
from tamis.frame import _kinds, _run
from tamis.frame._calls import batches, formulas
from tamis.frame._calls.call import Call, calling, collected
from tamis.frame._changes import Watch
from tamis.frame._constants import is_missing
from tamis.frame._plan import Column, Plan, values

if TYPE_CHECKING:
    import pandas as pd

    from tamis import _native
    from tamis.frame._groups import Groups
    from tamis.frame.series import Series

#: Gives a Series the groups, as a `SeriesGroupBy`.
Regroup = Callable[["Series"], Any]


class Group(NamedTuple):
    key: Any
    #: A DataFrame or a Series of pandas.
    rows: Any
    #: Where those rows are in the frame. None unless they were asked for.
    positions: Any


def each_group(
    groups: Groups, given: Column | Plan, with_positions: bool = False
) -> Iterator[Group]:
    """The groups of one column or of several, in the order of the summary, even the empty ones."""
    import numpy as np

    plan = given if isinstance(given, Plan) else groups.plan.single(given)
    keys = _run.row_index(groups.summary)
    extras = [groups.number, *([plan.position()] if with_positions else [])]
    runs = _runs(
        plan.sort([groups.number, *groups.inner_order]), extras, is_series=isinstance(given, Column)
    )
    ahead, nothing = next(runs, None), None
    for number, key in enumerate(keys):
        if ahead is not None and ahead[0] == number:
            yield Group(key, *ahead[1:])
            ahead = next(runs, None)
            continue
        if nothing is None:
            nothing = _run.to_pandas(plan.slice(0, 0))
        empty = nothing.copy() if isinstance(given, Plan) else nothing.iloc[:, 0]
        yield Group(key, empty, np.empty(0, int))


def _watched(groups: Groups, given: Column | Plan) -> Watch:
    """All that `each_group` gives a function, and that decides to which rows its results go."""
    plan = given if isinstance(given, Plan) else groups.plan.single(given)
    columns = [*groups.keys, *groups.inner_order, *_run.shown_columns(plan)]
    return Watch(plan, columns, in_order=plan.rows.ordered)


def _runs(plan: Plan, extras: Sequence[Column], is_series: bool) -> Iterator[tuple[Any, Any, Any]]:
    """Each stretch of rows with one number in the first of `extras`, and the second of them."""
    import numpy as np
    import pandas as pd

    def joined(parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        if len(parts) == 1:
            return parts[0]
        rows, places = zip(*parts, strict=True)
        return pd.concat(rows), None if places[0] is None else np.concatenate(places)

    current = None
    parts: list[tuple[Any, Any]] = []
    for batch, (numbers, *positions) in batches.labelled_batches(plan, extras):
        rows = batch.iloc[:, 0] if is_series else batch
        # Rows of no group have a null for their number, and come last.
        numbers = numbers[~np.isnan(numbers)]
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(numbers)], strict=False):
            if parts and numbers[start] != current:
                yield current, *joined(parts)
                parts = []
            current = numbers[start]
            parts.append((rows.iloc[start:stop], positions[0][start:stop] if positions else None))
    if parts:
        yield current, *joined(parts)


def _called(call: Call, group: Group, is_named: bool = True) -> Any:
    """As in pandas, the group's `name` is its key."""
    if is_named:
        # On a DataFrame, plain assignment would set a column that has this label.
        object.__setattr__(group.rows, "name", group.key)
    with calling():
        return collected(call.bound(group.rows))


def _formula(groups: Groups, given: Column | Plan, call: Call, regroup: Regroup) -> Any:
    """An `Each` or a `Total`, or else the reason why the function is no formula."""
    try:
        found = formulas.of_groups(groups, given, call, regroup)
    except NotCompiled as reason:
        return str(reason)
    # Without rows, pandas has no result to take a dtype from.
    return found if groups.has_rows else "there are no rows"


def _reason(formula: Any) -> str:
    return formula if isinstance(formula, str) else "its result has another shape"


class Columns:
    """The groups of each of some columns in turn, for functions that may need them.

    Without a memory limit, a sort holds all its rows anyway. Then one sort serves every column.
    """

    def __init__(self, groups: Groups, columns: Sequence[Column], with_positions: bool) -> None:
        self._groups, self._with_positions = groups, with_positions
        self._waiting = list(columns)
        self._held: list[Group] = []
        self._places: dict[_native.Value, int] = {}

    def each_group(self, column: Column) -> Iterator[Group]:
        groups = self._groups
        if not self._places:
            # Those before this one were formulas.
            rest = self._waiting[values(self._waiting).index(column.value) :]
            if len(rest) == 1 or groups.plan.session._settings["memory_limit"] is not None:
                return each_group(groups, column, self._with_positions)
            self._places = {one.value: at for at, one in enumerate(rest)}
            plan = groups.plan.with_columns(rest)
            self._held = list(each_group(groups, plan, self._with_positions))
        at = self._places[column.value]
        return (one._replace(rows=one.rows.iloc[:, at].rename(column.label)) for one in self._held)


def aggregated(
    groups: Groups, column: Column, call: Call, regroup: Regroup, source: Columns
) -> Column:
    """`agg`: a column of the summary."""
    import pandas as pd

    formula = _formula(groups, column, call, regroup)
    if isinstance(formula, formulas.Total):
        return formula.series._column.named(column.label)
    results, dtype, inputs = [], None, _watched(groups, column)
    for group in source.each_group(column):
        dtype, result = group.rows.dtype, _called(call, group, is_named=False)
        if isinstance(result, pd.Series | pd.Index):
            result = result.array[0] if len(result) == 1 else result.to_numpy()
        results.append(result)
    if not results:
        return groups.aggregate("first", column)
    found = _in_own_dtype(batches.inferred(results, dtype), dtype)
    [total] = batches.lined_up(groups.summary, found, call, _reason(formula), inputs).columns
    return total.named(column.label)


def _in_own_dtype(totals: pd.Series, dtype: Any) -> pd.Series:
    """Aggregates go back to the categories or the narrow numbers of their column, if they fit."""
    import numpy as np
    import pandas as pd

    if isinstance(dtype, pd.CategoricalDtype):
        return totals.astype(dtype) if totals.dropna().isin(dtype.categories).all() else totals
    kinds = {dtype.kind, totals.dtype.kind}
    if not isinstance(dtype, np.dtype) or not (kinds <= {"i", "u"} or kinds == {"f"}):
        return totals
    narrow = totals.astype(dtype)
    fits = np.allclose(narrow, totals, equal_nan=True) if "f" in kinds else (narrow == totals).all()
    return narrow if fits else totals


def transformed(groups: Groups, given: Plan, call: Call, regroup: Regroup, is_named: bool) -> Plan:
    """`transform`: for each column, a value for each row."""
    source = Columns(groups, given.columns, with_positions=True)

    def of_column(column: Column) -> Column:
        formula = _formula(groups, column, call, regroup)
        if isinstance(formula, formulas.Total):
            return groups.spread(formula.series._column)
        if isinstance(formula, formulas.Each):
            return groups.only_within(formula.series._column)
        return _for_each_row(groups, column, source, call, formula, is_named)

    return given.map_columns(of_column)


def _for_each_row(
    groups: Groups, column: Column, source: Columns, call: Call, reason: str, is_named: bool
) -> Column:
    import numpy as np
    import pandas as pd

    plan, inputs = groups.plan, _watched(groups, column)
    parts, positions = [], []
    for group in source.each_group(column):
        if len(group.rows):
            parts.append(pd.Series(_called(call, group, is_named), index=group.rows.index))
            positions.append(group.positions)
    if not parts:
        return plan.literal(float("nan"))
    results = pd.concat(parts, ignore_index=True).set_axis(np.concatenate(positions))
    return batches.lined_up(plan, results, call, reason, inputs).columns[0]


def verdicts(groups: Groups, given: Column | Plan, call: Call, regroup: Regroup) -> Column:
    """`filter`: for each row, whether the function is true of its group."""
    import pandas as pd

    formula = _formula(groups, given, call, regroup)
    if (
        isinstance(formula, formulas.Total)
        and _kinds.guessed_kind(formula.series._column) == "bool"
    ):
        kept = formula.series._column
    else:
        is_frame, inputs = isinstance(given, Plan), _watched(groups, given)
        found = [
            _verdict(_called(call, one, is_frame), is_frame) for one in each_group(groups, given)
        ]
        results = pd.Series(found, dtype=bool)
        [kept] = batches.lined_up(groups.summary, results, call, _reason(formula), inputs).columns
    return groups.plan.apply(lambda x: x.fill_null(False), groups.spread(kept))


def _verdict(result: Any, is_frame: bool) -> bool:
    result = result.squeeze() if is_frame and hasattr(result, "squeeze") else result
    kind = _kinds.of_scalar(result)
    if kind == "other" or (is_frame and kind not in ("bool", "null")):
        raise TypeError(f"the filter must return a bool, and not a {type(result).__name__}")
    return not is_missing(result) and bool(result)


class Applied(NamedTuple):
    """What `apply` has made."""

    plan: Plan
    is_series: bool
    #: Whether its rows are those of the summary.
    is_summary: bool = False


def applied(
    groups: Groups, given: Column | Plan, call: Call, regroup: Regroup, as_index: bool
) -> Applied:
    """`apply`, where the shape of the whole follows from the shape of the results."""
    label = given.label if isinstance(given, Column) else None
    formula = _formula(groups, given, call, regroup)
    if isinstance(formula, formulas.Total):
        return Applied(groups.summary.single(formula.series._column.named(label)), True, True)
    # Without the keys in front, labels that repeat have an order of their own.
    is_in_place = groups.group_keys or not (groups.plan.index or groups.plan.numbering.inherited)
    if isinstance(formula, formulas.Each) and isinstance(given, Column) and is_in_place:
        plan = groups.plan.single(formula.series._column.named(label))
        return Applied(groups.as_applied(plan, as_index), is_series=True)
    return _Results(groups, given, call, _reason(formula), as_index).combined()


class _Results:
    """What a function has returned for each group."""

    def __init__(
        self, groups: Groups, given: Column | Plan, call: Call, reason: str, as_index: bool
    ) -> None:
        self._groups, self._given, self._call, self._reason = groups, given, call, reason
        self._as_index, self._inputs = as_index, _watched(groups, given)
        self._results: list[Any] = []
        #: The positions of each group's rows, if every result has the labels of its group.
        self._positions: list[Any] | None = None if groups.group_keys else []
        for group in each_group(groups, given, with_positions=not groups.group_keys):
            own, result = group.rows.index, _called(call, group)
            self._results.append(result)
            if self._positions is not None and _is_table(result) and result.index.equals(own):
                self._positions.append(group.positions)
            else:
                self._positions = None

    def combined(self) -> Applied:
        import pandas as pd

        results, given = self._results, self._given
        first: Any = next((result for result in results if result is not None), None)
        if not results or (first is None and isinstance(given, Plan)):
            return self._nothing()
        if isinstance(given, Column) and isinstance(first, dict):
            table = pd.DataFrame(results)
            return self._with_keys([row for _, row in table.iterrows()])
        if not _is_table(first):
            return self._summary(batches.inferred(results))
        if isinstance(given, Plan) and first.ndim == 1:
            nulls = pd.Series(index=first.index, dtype=float)
            results = [nulls if result is None else result for result in results]
            if all(result.index.equals(first.index) for result in results):
                return self._summary(_as_rows(results))
            self._positions = None
        if self._groups.group_keys and self._as_index:
            return self._with_keys(results)
        return self._held(self._in_place(pd.concat(results)))

    def _in_place(self, table: Any) -> Any:
        """Back in the order of the frame, if each group has kept its labels."""
        import numpy as np

        if self._positions is None:
            return table
        in_place = table.take(np.argsort(np.concatenate(self._positions)))
        if in_place.index.is_unique:
            return in_place
        if in_place.index.equals(table.index):
            return table
        # pandas goes by the labels, and so brings the rows that share one together.
        turns = in_place.index.unique().get_indexer(table.index)
        return table.take(np.argsort(turns, kind="stable"))

    def _named(self, plan: Plan, is_series: bool) -> Plan:
        given = self._given
        if is_series and isinstance(given, Column):
            return plan.single(plan.columns[0].named(given.label))
        return plan

    def _summary(self, results: Any) -> Applied:
        plan = batches.lined_up(
            self._groups.summary, results, self._call, self._reason, self._inputs
        )
        return Applied(self._named(plan, results.ndim == 1), results.ndim == 1, is_summary=True)

    def _held(self, table: Any) -> Applied:
        plan = batches.held(self._groups.plan, table, self._call, self._reason)
        return Applied(self._named(plan, table.ndim == 1), table.ndim == 1)

    def _with_keys(self, results: Sequence[Any]) -> Applied:
        import pandas as pd

        made = self._held(pd.concat(dict(enumerate(results)), sort=False))
        (number, *levels), summary = made.plan.index, self._groups.summary
        by_number = summary.replace(index=[summary.position()])
        keys = [made.plan.lookup([number], by_number, key) for key in summary.index]
        keys = self._inputs.guarded(made.plan, keys)
        return made._replace(plan=made.plan.replace(index=[*keys, *levels]))

    def _nothing(self) -> Applied:
        groups, given = self._groups, self._given
        plan = (given if isinstance(given, Plan) else groups.plan.single(given)).slice(0, 0)
        has_keys = groups.group_keys and self._as_index and not self._results
        plan = plan.replace(index=groups.keys) if has_keys else plan.renumbered()
        return Applied(plan, isinstance(given, Column))


def _is_table(result: Any) -> bool:
    return hasattr(result, "iloc")


def _as_rows(results: Sequence[pd.Series]) -> pd.DataFrame:
    """Series that have the same labels, as the rows of a table."""
    import numpy as np
    import pandas as pd

    header, names = results[0].index, {result.name for result in results}
    if header.nlevels == 1 and header.name is None and len(names) == 1:
        header = header.rename(names.pop())
    cells = np.vstack([result.to_numpy() for result in results])
    return pd.DataFrame(cells.tolist() if cells.dtype == object else cells, columns=header)
