"""Groups of rows."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tamis.expr import Expr, when
from tamis.frame import _align, _columns, _describe, _dtypes, _kinds, _run
from tamis.frame._arguments import (
    as_labels,
    check_choice,
    is_list_like,
    no_attribute,
    only_defaults,
    unsupported,
)
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._axes import reset
from tamis.frame._base import FrameBase, as_frame, as_series
from tamis.frame._indexing import matching
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._reductions import Aggregates, aggregate
from tamis.frame._windows import Step, WindowFunctions

_TRANSFORMS = (
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount", "rank"),
    *("shift", "diff", "pct_change", "ffill", "bfill"),
)


class NamedAgg(NamedTuple):
    """A column and the name of an aggregate, for `agg(total=NamedAgg("amount", "sum"))`."""

    column: Hashable
    aggfunc: str


class Nth:
    """What `GroupBy.nth` gives, to call or to index."""

    def __init__(self, pick: Callable[..., Any]) -> None:
        self._pick = pick

    def __call__(self, n: int, dropna: None = None) -> Any:
        only_defaults("nth", {"dropna": dropna})
        return self._pick(n)

    __getitem__ = __call__


def _key(plan: Plan, given: Any) -> Column:
    if isinstance(given, str):
        return plan.key(given)
    if isinstance(given, FrameBase):
        own = given._plan
        return (
            own.columns[0]
            if own.rows is plan.rows and _align.share_labels(plan, own)
            else _align.column(plan, given)
        )
    if isinstance(given, list | range) or (is_list_like(given) and hasattr(given, "dtype")):
        return _align.column(plan, given).named(getattr(given, "name", None))
    if (
        callable(given)
        or not isinstance(given, Hashable)
        or type(given).__name__.endswith("Grouper")
    ):
        unsupported(f"grouping by a {type(given).__name__}", "group by labels or by Series")
    return plan.key(given)


def _lists_keys(plan: Plan, by: Any) -> bool:
    """Whether `by` lists keys, and is not itself one key with a value for each row."""
    if not is_list_like(by) or isinstance(by, dict) or hasattr(by, "dtype"):
        return False
    if any(isinstance(one, FrameBase) or is_list_like(one) or callable(one) for one in by):
        return True
    are_labels = all(one in labels(plan.index) or plan.has(one) for one in by)
    return are_labels or len(by) != _run.count(plan)


class GroupBy(Aggregates[Any], WindowFunctions[Any], NoNewAttributes):
    """The groups of a DataFrame or a Series. Every result is lazy."""

    def __init__(
        self, owner: FrameBase, by: Any, level: Any, as_index: bool, sort: bool, dropna: bool
    ) -> None:
        plan, self._owner = owner._plan, owner
        self._is_listed = _lists_keys(plan, by)
        self._keys = [
            _key(plan, one) for one in (by if self._is_listed else [by] * (by is not None))
        ]
        self._keys += [plan.row_labels[plan.level(name)] for name in as_labels(level)]
        if by is None and level is None:
            raise TypeError("You have to supply one of 'by' and 'level'")
        if by is not None and level is not None:
            unsupported("groupby with both by= and level=", "give by= the names of the levels too")
        if not self._keys:
            raise ValueError("No group keys passed!")
        self._as_index, self._sort, self._dropna = as_index, sort, dropna
        # Shared by every selection, so that their results line up without a join.
        self._groups = plan.group(self._keys, sort, dropna)
        self._is_series = owner.ndim == 1
        self._selection: Plan | None = None
        self._key_columns = [
            one.label
            for one in _columns.known(plan.columns)
            if any(one.value is key.value and one.label == key.label for key in self._keys)
        ]

    @property
    def _whole(self) -> Plan:
        """As in pandas, the keys are settled at the call, and the other columns only at use."""
        return self._owner._plan

    @property
    def _chosen(self) -> Plan:
        """The columns to work on: those selected, or all but the keys."""
        if self._selection is not None:
            return self._selection
        plan = self._whole
        if self._is_series:
            return plan
        rest = _columns.without(plan.columns, lambda one: one.label in self._key_columns)
        return plan.replace(columns=rest)

    @property
    def _shown(self) -> Plan:
        """The columns of a result that keeps rows whole: those selected, or all."""
        return self._whole if self._selection is None else self._selection

    def __repr__(self) -> str:
        return f"GroupBy(by={labels(self._keys)})"

    def __getitem__(self, key: Any) -> GroupBy:
        chosen = copy.copy(self)
        chosen._selection = self._whole.with_columns(self._whole.find(as_labels(key)))
        chosen._is_series = not is_list_like(key)
        return chosen

    def __getattr__(self, name: str) -> GroupBy:
        if not name.startswith("_") and self._whole.has(name):
            return self[name]
        if name.startswith("_") or not self._is_series:
            raise no_attribute("api.typing.DataFrameGroupBy", name)
        raise no_attribute("api.typing.SeriesGroupBy", name)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        """Each key with its lazy rows. It runs once to find the keys."""
        keys = _run.row_index(self._groups)
        for key in keys:
            shown = (key,) if self._is_listed and len(self._keys) == 1 else key
            yield shown, self._shaped(self._rows_of(key))

    def _rows_of(self, key: Any) -> Plan:
        plan = self._shown
        return plan.filter(matching(plan.replace(index=self._keys), key, spans=False))

    def get_group(self, name: Any) -> Any:
        found = self._rows_of(name)
        return self._shaped(found.raise_if_any(found.with_fewer_than(1), "KeyError", repr(name)))

    def __len__(self) -> int:
        return _run.count(self._groups)

    @property
    def ngroups(self) -> int:
        return len(self)

    def _shaped(self, plan: Plan) -> Any:
        return as_series(plan, plan.columns[0]) if self._is_series else as_frame(plan)

    def _aggregate(self, function: Any, column: Column, **options: Any) -> Column:
        return aggregate(self._whole, self._keys, self._groups, function, column, **options)

    def _summary(
        self, columns: Iterable[Column], is_series: bool, names: Sequence[Hashable] = (None,)
    ) -> Any:
        """The result with one row for each group."""
        plan = self._groups.replace(columns=list(columns), column_names=names)
        if self._as_index:
            return as_series(plan, plan.columns[0]) if is_series else as_frame(plan)
        shown = [key for key in plan.index if not plan.has(key.label)]
        return as_frame(
            reset(plan.replace(index=shown), drop=not shown).replace(numbering=plan.numbering)
        )

    def _reduce(self, function: str, numeric_only: bool = False, **options: Any) -> Any:
        plan = _kinds.numeric_columns(self._chosen, numeric_only and not self._is_series)
        results = [self._aggregate(function, one, **options) for one in plan.columns]
        return self._summary(results, self._is_series, plan.column_names)

    def first(self, **options: Any) -> Any:
        """The first value that is not null."""
        return self._reduce("first", **options)

    def last(self, **options: Any) -> Any:
        """The last value that is not null."""
        return self._reduce("last", **options)

    def size(self) -> Any:
        own = self._chosen.columns[0].label if self._is_series else None
        size = self._groups.aggregate("size").named(own if self._as_index else "size")
        return self._summary([size], is_series=True)

    def describe(self, percentiles: Any = None, **options: Any) -> Any:
        """Of numbers: the count, mean, deviation, extremes and percentiles of each group."""
        only_defaults("describe", options)
        plan = _kinds.columns_of_kinds(self._chosen, *_kinds.NUMBERS)
        if (
            not plan.columns
            or _kinds.columns_of_kinds(self._chosen, "datetime", "timedelta").columns
        ):
            unsupported("describing groups of anything but numbers", "select the columns first")
        points, results = _describe.points_of(percentiles), []
        for column in plan.columns:
            found = _describe.statistics(plan, self._groups, column, "float", points)
            for name, one in found.items():
                label = name if self._is_series else (column.label, name)
                number = self._groups.apply(lambda x: x.cast(float), one)
                results.append(_dtypes.promote_dtype(self._groups, number, column).named(label))
        return self._summary(results, False, (None,) if self._is_series else (None, None))

    def value_counts(
        self,
        subset: Any = None,
        *,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        dropna: bool = True,
        **options: Any,
    ) -> Any:
        """How often each value, or each row of a DataFrame, occurs in each group."""
        only_defaults("value_counts", options)
        plan, depth = self._whole, len(self._keys)
        if self._is_series and subset is not None:
            normalize, subset = subset, None
        counted = self._chosen.columns if subset is None else self._chosen.find(as_labels(subset))
        if any(one.categories for one in (*self._keys, *counted)):
            unsupported("value_counts of categories in groups", "group by them too, and use size()")
        cells = plan.group([*self._keys, *counted])
        keys, values = cells.index[:depth], cells.index[depth:]
        counts = shown = cells.aggregate("size").named("count")
        for column in (*(keys if self._dropna else ()), *(values if dropna else ())):
            cells = cells.where(Expr.is_not_null, column)
        if normalize:
            total = cells.broadcast("sum", counts, keys)
            shown = cells.apply(operator.truediv, counts, total).named("proportion")
        cells = cells.sort([counts], [ascending]) if sort else cells
        cells = (cells.sort(keys) if self._sort else cells).single(shown)
        return as_series(cells, shown) if self._as_index else as_frame(reset(cells))

    def nlargest(self, n: int = 5, keep: str = "first") -> Any:
        return self._top(n, keep, ascending=False)

    def nsmallest(self, n: int = 5, keep: str = "first") -> Any:
        return self._top(n, keep, ascending=True)

    def _top(self, n: int, keep: str, ascending: bool) -> Any:
        """Group by group, with the keys in front of the index."""
        check_choice("keep", keep, "first", "last", "all")
        if not self._is_series or not self._as_index:
            unsupported(
                "the top rows of groups of a DataFrame", "use sort_values().groupby().head()"
            )
        plan, [column] = self._chosen, self._chosen.columns
        first_seen = plan.broadcast("min", plan.position(), self._keys)
        index = [*self._keys, *plan.row_labels]
        plan = plan.sort([plan.position()], [False]) if keep == "last" else plan
        method = "min" if keep == "all" else "first"
        rank = plan.window(
            "rank",
            column,
            self._keys,
            method=method,
            ascending=ascending,
            na_option="bottom",
            pct=False,
        )
        plan = plan.where(operator.le, rank, n)
        plan = plan.filter(self._in_a_group()) if self._dropna else plan
        order = self._keys if self._sort else [first_seen]
        return as_series(plan.sort([*order, rank]).replace(index=index), column)

    def agg(self, func: Any = None, **named: Any) -> Any:
        """Aggregates by name: one, a list, a dict by column, or `result=(column, name)`."""
        if isinstance(func, str):
            if func != "size":
                return self._reduce(func, **named)
            only_defaults("size", named)
            return self.size()
        if func is None:
            if not named:
                raise TypeError("Must provide 'func' or tuples of '(column, aggfunc)'.")
            return self._summary([self._named(*pair) for pair in named.items()], is_series=False)
        only_defaults("agg", named)
        if isinstance(func, dict) and self._is_series:
            unsupported("a dict of aggregates for one column", 'name them, as in agg(total="sum")')
        if isinstance(func, dict):
            asked = [(one, func[one.label]) for one in self._whole.find(func)]
        else:
            asked = [(one, func) for one in self._chosen.columns]
        asked = [(one, list(given) if isinstance(given, tuple) else given) for one, given in asked]
        nested = not self._is_series and any(is_list_like(given) for _, given in asked)
        names, results = (None,) if self._is_series else self._whole.column_names, []
        for column, given in asked:
            for entry in as_labels(given):
                name, function = entry if isinstance(entry, tuple) else (entry, entry)
                label = (
                    (column.label, name) if nested else name if self._is_series else column.label
                )
                results.append(self._aggregate(function, column).named(label))
        return self._summary(results, False, (None, None) if nested else names)

    aggregate = agg

    def _named(self, label: str, given: Any) -> Column:
        if self._is_series:
            return self._aggregate(given, self._chosen.columns[0]).named(label)
        if hasattr(given, "aggfunc"):
            if getattr(given, "args", None) or getattr(given, "kwargs", None):
                unsupported("NamedAgg with arguments for its aggregate")
            given = (given.column, given.aggfunc)
        if not isinstance(given, tuple) or len(given) != 2:
            raise TypeError("Must provide 'func' or tuples of '(column, aggfunc)'.")
        return self._aggregate(given[1], self._whole.key(given[0])).named(label)

    def _in_a_group(self) -> Column:
        plan = self._whole
        return plan.fold(operator.and_, [plan.apply(Expr.is_not_null, key) for key in self._keys])

    def _grouped_only(self, column: Column) -> Column:
        """Null in the rows that belong to no group."""
        if not self._dropna:
            return column
        kept = self._whole.apply(lambda x, keep: when(keep).then(x), column, self._in_a_group())
        return column.with_value(_dtypes.promote_dtype(self._whole, kept, column).value)

    def _stepped(self, step: Step, numeric_only: bool) -> Plan:
        plan = _kinds.numeric_columns(self._chosen, numeric_only and not self._is_series)
        return plan.with_columns(
            step(plan, one, self._keys).named(one.label) for one in plan.columns
        )

    def _run_step(self, step: Step, numeric_only: bool = False) -> Any:
        plan = self._stepped(step, numeric_only)
        return self._shaped(plan.with_columns(map(self._grouped_only, plan.columns)))

    def shift(self, periods: int = 1, *, fill_value: Any = None, **options: Any) -> Any:
        moved = super().shift(periods, fill_value=fill_value, **options)
        if fill_value is None or not self._dropna:
            return moved
        # Rows that belong to no group are filled too.
        return moved.where(as_series(self._whole, self._in_a_group()), fill_value)

    def _run_window_step(self, step: Step, numeric_only: bool = False) -> Any:
        """pandas gives windows group by group, with the keys in front of the index."""
        if not self._as_index:
            unsupported("windows over groups with as_index=False")
        plan = self._stepped(step, numeric_only)
        order = self._keys if self._sort else [plan.broadcast("min", plan.position(), self._keys)]
        kept = plan.filter(self._in_a_group()) if self._dropna else plan
        return self._shaped(kept.sort(order).replace(index=[*self._keys, *plan.row_labels]))

    def transform(self, func: Any, *args: Any, **options: Any) -> Any:
        """An aggregate by name, repeated in every row of its group."""
        if func in _TRANSFORMS:
            return getattr(self, func)(*args, **options)
        if args:
            unsupported("transform with positional arguments")
        plan = _kinds.numeric_columns(self._chosen, options.pop("numeric_only", False))
        if func == "size" and not self._is_series:
            only_defaults("size", options)
            return as_series(plan, self._sizes())
        results = [self._aggregate(func, one, **options) for one in plan.columns]
        return self._shaped(
            plan.with_columns(plan.lookup(self._keys, self._groups, r) for r in results)
        )

    def _sizes(self) -> Column:
        return self._whole.lookup(self._keys, self._groups, self._groups.aggregate("size"))

    def _number(self, ascending: bool) -> Column:
        """Each row's position in its group, from the start or from the end."""
        at = self._whole.position(self._keys)
        if ascending:
            return self._grouped_only(at)
        return self._whole.apply(lambda at, size: size - 1 - at, at, self._sizes())

    def cumcount(self, ascending: bool = True) -> Any:
        return as_series(self._whole, self._number(ascending))

    def ngroup(self, ascending: bool = True) -> Any:
        only_defaults("ngroup", {"ascending": ascending})
        number = self._whole.lookup(self._keys, self._groups, self._groups.position())
        return as_series(self._whole, number)

    def _end(self, n: int, first: bool) -> Any:
        plan = self._shown
        if n >= 0:
            return self._shaped(plan.where(operator.lt, self._number(first), n))
        return self._shaped(plan.where(operator.ge, self._number(not first), -n))

    def head(self, n: int = 5) -> Any:
        """The first rows of each group, in the order of the frame."""
        return self._end(n, first=True)

    @property
    def nth(self) -> Nth:
        """`nth(n)` or `nth[n]`: the row at this position in each group that has one."""
        return Nth(self._nth)

    def _nth(self, n: int) -> Any:
        if not hasattr(n, "__index__") or is_list_like(n):
            unsupported("nth with several positions")
        plan = self._shown
        return self._shaped(plan.where(operator.eq, self._number(n >= 0), n if n >= 0 else -n - 1))

    def tail(self, n: int = 5) -> Any:
        return self._end(n, first=False)

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        return func(self, *args, **kwargs)
