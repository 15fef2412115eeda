"""What `groupby` gives."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    NoReturn,
    TypeVar,
    cast,
    overload,
)

from tamis.frame import _columns, _describe, _dtypes, _elementwise, _kinds, _run, _windows
from tamis.frame._arguments import (
    Ties,
    UnsupportedAttributeError,
    as_labels,
    is_list_like,
    no_attribute,
    refuse,
    refuse_numba,
    unsupported,
)
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._axes import reset
from tamis.frame._groups import Groups
from tamis.frame._indexing import matching
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._reductions import require_aggregate
from tamis.frame._windows import Step, Window
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series

#: The class of a result that has rows of the frame.
Rows = TypeVar("Rows")
#: The class of a result that has a row for each group.
Summary = TypeVar("Summary")
#: The class of such a result of one column: a Series, or with `as_index=False` a DataFrame.
Single = TypeVar("Single")

_TRANSFORMS = (
    *("cumsum", "cumprod", "cummin", "cummax", "cumcount", "rank"),
    *("shift", "diff", "pct_change", "ffill", "bfill"),
)
_NO_AGGREGATE = "Must provide 'func' or tuples of '(column, aggfunc)'."


class NamedAgg(NamedTuple):
    """A column and the name of an aggregate, for `agg(total=NamedAgg("amount", "sum"))`."""

    column: Hashable
    aggfunc: str


class Nth(Generic[Rows]):
    """What `GroupBy.nth` gives, to call or to index."""

    def __init__(self, pick: Callable[[int], Rows]) -> None:
        self._pick = pick

    def __call__(self, n: int, dropna: None = None) -> Rows:
        refuse("nth", dropna=dropna)
        return self._pick(n)

    __getitem__ = __call__


class GroupBy(NoNewAttributes, Generic[Rows, Summary, Single]):
    """The groups of a DataFrame or a Series. Every result is lazy, and skips nulls."""

    _is_series: ClassVar[bool]

    def __init__(self, groups: Groups, as_index: bool, selection: Plan | None = None) -> None:
        self._groups, self._as_index, self._selection = groups, as_index, selection

    @property
    def _shown(self) -> Plan:
        """The columns of a result that keeps rows whole: those selected, or all."""
        return self._groups.plan if self._selection is None else self._selection

    def _chosen(self, numeric_only: bool = False) -> Plan:
        """The columns to work on: those selected, or all but the keys."""
        plan, keys = self._shown, self._groups.key_labels
        if self._is_series:
            return plan
        if self._selection is None:
            plan = plan.replace(columns=_columns.without(plan.columns, keys))
        return _kinds.numeric_columns(plan, numeric_only)

    def _as_rows(self, plan: Plan) -> Rows:
        return cast(Rows, as_series(plan, plan.columns[0]) if self._is_series else as_frame(plan))

    def _as_table(
        self, columns: Iterable[Column], names: Sequence[Hashable] = (None,)
    ) -> DataFrame:
        """The result with one row for each group."""
        plan = self._groups.summary.replace(columns=list(columns), column_names=names)
        if self._as_index:
            return as_frame(plan)
        shown = [key for key in plan.index if not plan.has(key.label)]
        return as_frame(
            reset(plan.replace(index=shown), drop=not shown).replace(numbering=plan.numbering)
        )

    def _as_single(self, column: Column) -> Single:
        summary = self._groups.summary
        return cast(
            Single, as_series(summary, column) if self._as_index else self._as_table([column])
        )

    def __repr__(self) -> str:
        return f"GroupBy(by={labels(self._groups.keys)})"

    def __len__(self) -> int:
        return _run.count(self._groups.summary)

    @property
    def ngroups(self) -> int:
        """The number of groups, which this counts."""
        return len(self)

    def __iter__(self) -> Iterator[tuple[Any, Rows]]:
        """Each key with its lazy rows. It runs once to find the keys."""
        groups = self._groups
        for key in _run.row_index(groups.summary):
            shown = (key,) if groups.is_listed and len(groups.keys) == 1 else key
            yield shown, self._as_rows(self._rows_of(key))

    def _rows_of(self, key: Any) -> Plan:
        plan = self._shown
        return plan.filter(matching(plan.replace(index=self._groups.keys), key, spans=False))

    def get_group(self, name: Any) -> Rows:
        """The rows that have this key. If there are none, a run raises `KeyError`."""
        found = self._rows_of(name)
        return self._as_rows(found.raise_if_any(found.with_fewer_than(1), "KeyError", repr(name)))

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`."""
        return func(self, *args, **kwargs)

    # A row for each group

    def _reduce(self, function: str, numeric_only: bool = False, **options: Any) -> Summary:
        plan = self._chosen(numeric_only)
        results = [self._groups.aggregate(function, one, **options) for one in plan.columns]
        if self._is_series:
            return cast(Summary, self._as_single(results[0]))
        return cast(Summary, self._as_table(results, plan.column_names))

    def size(self) -> Single:
        """The number of rows."""
        own = self._shown.columns[0].label if self._is_series else None
        size = self._groups.summary.aggregate("size")
        return self._as_single(size.named(own if self._as_index else "size"))

    def count(self) -> Summary:
        """The number of values that are not null."""
        return self._reduce("count")

    def nunique(self, dropna: bool = True) -> Summary:
        """The number of distinct values."""
        return self._reduce("nunique", dropna=dropna)

    def sum(
        self,
        numeric_only: bool = False,
        min_count: int = 0,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The sum, which is null with fewer than `min_count` values."""
        refuse_numba("sum", engine, engine_kwargs)
        return self._reduce("sum", numeric_only, min_count=min_count, skipna=skipna)

    def prod(self, numeric_only: bool = False, min_count: int = 0, skipna: bool = True) -> Summary:
        """The product, which is null with fewer than `min_count` values."""
        return self._reduce("prod", numeric_only, min_count=min_count, skipna=skipna)

    def mean(
        self,
        numeric_only: bool = False,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The mean."""
        refuse_numba("mean", engine, engine_kwargs)
        return self._reduce("mean", numeric_only, skipna=skipna)

    def median(self, numeric_only: bool = False, skipna: bool = True) -> Summary:
        """The exact median."""
        return self._reduce("median", numeric_only, skipna=skipna)

    def quantile(
        self, q: float = 0.5, interpolation: str = "linear", numeric_only: bool = False
    ) -> Summary:
        """The exact quantile."""
        refuse("quantile", interpolation=interpolation != "linear")
        return self._reduce("quantile", numeric_only, q=q)

    def min(
        self,
        numeric_only: bool = False,
        min_count: int = -1,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The least value."""
        refuse("min", min_count=min_count != -1)
        refuse_numba("min", engine, engine_kwargs)
        return self._reduce("min", numeric_only, skipna=skipna)

    def max(
        self,
        numeric_only: bool = False,
        min_count: int = -1,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The greatest value."""
        refuse("max", min_count=min_count != -1)
        refuse_numba("max", engine, engine_kwargs)
        return self._reduce("max", numeric_only, skipna=skipna)

    def std(
        self,
        ddof: int = 1,
        engine: str | None = None,
        engine_kwargs: None = None,
        numeric_only: bool = False,
        skipna: bool = True,
    ) -> Summary:
        """The standard deviation."""
        refuse_numba("std", engine, engine_kwargs)
        return self._reduce("std", numeric_only, ddof=ddof, skipna=skipna)

    def var(
        self,
        ddof: int = 1,
        engine: str | None = None,
        engine_kwargs: None = None,
        numeric_only: bool = False,
        skipna: bool = True,
    ) -> Summary:
        """The variance."""
        refuse_numba("var", engine, engine_kwargs)
        return self._reduce("var", numeric_only, ddof=ddof, skipna=skipna)

    def first(
        self, numeric_only: bool = False, min_count: int = -1, skipna: bool = True
    ) -> Summary:
        """The first value that is not null."""
        refuse("first", min_count=min_count != -1)
        return self._reduce("first", numeric_only, skipna=skipna)

    def last(self, numeric_only: bool = False, min_count: int = -1, skipna: bool = True) -> Summary:
        """The last value that is not null."""
        refuse("last", min_count=min_count != -1)
        return self._reduce("last", numeric_only, skipna=skipna)

    def any(self, skipna: bool = True) -> Summary:
        """Whether some value is true."""
        return self._reduce("any", skipna=skipna)

    def all(self, skipna: bool = True) -> Summary:
        """Whether every value is true."""
        return self._reduce("all", skipna=skipna)

    def idxmin(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The label of the first row that has the least value."""
        refuse("idxmin", skipna=not skipna)
        return self._reduce("idxmin", numeric_only)

    def idxmax(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The label of the first row that has the greatest value."""
        refuse("idxmax", skipna=not skipna)
        return self._reduce("idxmax", numeric_only)

    def describe(
        self, percentiles: Any = None, include: None = None, exclude: None = None
    ) -> DataFrame:
        """Of numbers: the count, mean, deviation, extremes and percentiles of each group."""
        refuse("describe", include=include, exclude=exclude)
        chosen, summary = self._chosen(), self._groups.summary
        plan = _kinds.columns_of_kinds(chosen, *_kinds.NUMBERS)
        if not plan.columns or _kinds.columns_of_kinds(chosen, "datetime", "timedelta").columns:
            unsupported("describing groups of anything but numbers", "select the columns first")
        points, results = _describe.points_of(percentiles), []
        for column in plan.columns:
            for name, one in _describe.statistics(plan, summary, column, "float", points).items():
                label = name if self._is_series else (column.label, name)
                number = summary.apply(lambda x: x.cast(float), one)
                results.append(_dtypes.promote_dtype(summary, number, column).named(label))
        return self._as_table(results, (None,) if self._is_series else (None, None))

    @overload
    def agg(self, func: str, **named: Any) -> Summary: ...
    @overload
    def agg(self, func: Iterable[Any] | None = None, **named: Any) -> DataFrame: ...
    def agg(
        self,
        func: Any = None,
        *,
        engine: str | None = None,
        engine_kwargs: None = None,
        **named: Any,
    ) -> Summary | DataFrame:
        """Aggregates by name: one, a list, a dict by column, or `result=(column, name)`.

        After one name, the keywords are the arguments of that method.
        """
        refuse_numba("agg", engine, engine_kwargs)
        if isinstance(func, str):
            require_aggregate(func)
            return cast(Summary, getattr(self, func)(**named))
        if func is None:
            if not named:
                raise TypeError(_NO_AGGREGATE)
            return self._as_table(self._named(given).named(label) for label, given in named.items())
        refuse("agg", **dict.fromkeys(named, True))
        whole = self._groups.plan
        if isinstance(func, dict) and self._is_series:
            unsupported("a dict of aggregates for one column", 'name them, as in agg(total="sum")')
        if isinstance(func, dict):
            asked = [(one, func[one.label]) for one in whole.find(func)]
        else:
            asked = [(one, func) for one in self._chosen().columns]
        asked = [(one, list(given) if isinstance(given, tuple) else given) for one, given in asked]
        nested = not self._is_series and any(is_list_like(given) for _, given in asked)
        names, results = (None,) if self._is_series else whole.column_names, []
        for column, given in asked:
            for entry in as_labels(given):
                name, function = entry if isinstance(entry, tuple) else (entry, entry)
                label = (
                    (column.label, name) if nested else name if self._is_series else column.label
                )
                results.append(self._groups.aggregate(function, column).named(label))
        return self._as_table(results, (None, None) if nested else names)

    aggregate = agg

    def _named(self, given: Any) -> Column:
        if self._is_series:
            return self._groups.aggregate(given, self._shown.columns[0])
        if hasattr(given, "aggfunc"):
            if getattr(given, "args", None) or getattr(given, "kwargs", None):
                unsupported("NamedAgg with arguments for its aggregate")
            given = (given.column, given.aggfunc)
        if not isinstance(given, tuple) or len(given) != 2:
            raise TypeError(_NO_AGGREGATE)
        return self._groups.aggregate(given[1], self._groups.plan.key(given[0]))

    def _as_counts(self, plan: Plan) -> Single:
        counts = as_series(plan, plan.columns[0]) if self._as_index else as_frame(reset(plan))
        return cast(Single, counts)

    # A value for each row

    def transform(
        self,
        func: str,
        *args: Any,
        engine: str | None = None,
        engine_kwargs: None = None,
        **kwargs: Any,
    ) -> Rows:
        """An aggregate by name, repeated in every row of its group, with that method's keywords."""
        refuse_numba("transform", engine, engine_kwargs)
        if func in _TRANSFORMS:
            return cast(Rows, getattr(self, func)(*args, **kwargs))
        if args:
            unsupported("transform with positional arguments")
        require_aggregate(func)
        totals = getattr(type(self)(self._groups, True, self._selection), func)(**kwargs)
        plan = self._shown.with_columns(map(self._groups.spread, totals._plan.columns))
        return cast(Rows, totals._of(plan.replace(column_names=totals._plan.column_names)))

    def _stepped(self, step: Step, numeric_only: bool) -> Plan:
        plan = self._chosen(numeric_only)
        return plan.map_columns(lambda one: step(plan, one, self._groups.keys))

    def _run_step(self, step: Step, numeric_only: bool = False) -> Rows:
        return self._as_rows(
            self._stepped(step, numeric_only).map_columns(self._groups.only_within)
        )

    def cumsum(self, numeric_only: bool = False, skipna: bool = True) -> Rows:
        """The running sum."""
        return self._run_step(_windows.cumulative("cumsum", skipna), numeric_only)

    def cumprod(self, numeric_only: bool = False, skipna: bool = True) -> Rows:
        """The running product."""
        return self._run_step(_windows.cumulative("cumprod", skipna), numeric_only)

    def cummin(self, numeric_only: bool = False, skipna: bool = True) -> Rows:
        """The least value so far."""
        return self._run_step(_windows.cumulative("cummin", skipna), numeric_only)

    def cummax(self, numeric_only: bool = False, skipna: bool = True) -> Rows:
        """The greatest value so far."""
        return self._run_step(_windows.cumulative("cummax", skipna), numeric_only)

    def cumcount(self, ascending: bool = True) -> Series:
        """Each row's position in its group, from 0."""
        return as_series(self._groups.plan, self._groups.position(ascending))

    def ngroup(self, ascending: bool = True) -> Series:
        """The number of each row's group, from 0."""
        refuse("ngroup", ascending=not ascending)
        return as_series(self._groups.plan, self._groups.spread(self._groups.summary.position()))

    def rank(
        self,
        method: str = "average",
        ascending: bool = True,
        na_option: str = "keep",
        pct: bool = False,
    ) -> Rows:
        """Each value's place in the order of its group, from 1."""
        return self._run_step(_windows.rank(method, ascending, na_option, pct, keeps_na=True))

    def shift(
        self, periods: int = 1, freq: None = None, fill_value: Any = None, suffix: None = None
    ) -> Rows:
        """The values of the row that is `periods` earlier in the group."""
        refuse("shift", freq=freq, suffix=suffix)
        groups = self._groups
        plan = self._stepped(_windows.shift(periods, fill_value), False).map_columns(
            groups.only_within
        )
        if fill_value is not None and groups.dropna:
            # Rows that belong to no group are filled too.
            has_keys = as_series(groups.plan, groups.has_keys)
            plan = _elementwise.switch(plan, 1, has_keys, fill_value, keeps=True)
        return self._as_rows(plan)

    def diff(self, periods: int = 1) -> Rows:
        """The change since the row that is `periods` earlier in the group."""
        return self._run_step(_windows.diff(periods))

    def pct_change(self, periods: int = 1, fill_method: None = None, freq: None = None) -> Rows:
        """As `diff`, as a share of the earlier value."""
        refuse("pct_change", fill_method=fill_method, freq=freq)
        return self._run_step(_windows.pct_change(periods))

    def ffill(self, limit: None = None) -> Rows:
        """Fills each null with the last value before it."""
        refuse("ffill", limit=limit)
        return self._run_step(_windows.fill("ffill"))

    def bfill(self, limit: None = None) -> Rows:
        """Fills each null with the next value after it."""
        refuse("bfill", limit=limit)
        return self._run_step(_windows.fill("bfill"))

    def _run_window(self, step: Step, numeric_only: bool) -> Rows:
        if not self._as_index:
            unsupported("windows over groups with as_index=False")
        return self._as_rows(self._groups.in_turn(self._stepped(step, numeric_only)))

    def rolling(
        self,
        window: int,
        min_periods: int | None = None,
        center: bool = False,
        win_type: None = None,
        on: None = None,
        closed: str | None = None,
        method: str = "single",
    ) -> Window[Rows]:
        """Windows of a number of rows, group by group, with the keys in front of the index."""
        refuse("rolling", win_type=win_type, on=on, closed=closed not in (None, "right"))
        refuse("rolling", method=method != "single")
        return Window(self._run_window, _windows.size_of(window), min_periods, center)

    def expanding(self, min_periods: int = 1, method: str = "single") -> Window[Rows]:
        """As `rolling`, with windows of all the group's rows so far."""
        refuse("expanding", method=method != "single")
        return Window(self._run_window, None, min_periods)

    # Some rows of each group

    def _end(self, n: int, first: bool) -> Rows:
        if n >= 0:
            return self._as_rows(self._shown.where(operator.lt, self._groups.position(first), n))
        return self._as_rows(self._shown.where(operator.ge, self._groups.position(not first), -n))

    def head(self, n: int = 5) -> Rows:
        """The first rows of each group, in the order of the frame."""
        return self._end(n, first=True)

    def tail(self, n: int = 5) -> Rows:
        """The last rows of each group, in the order of the frame."""
        return self._end(n, first=False)

    @property
    def nth(self) -> Nth[Rows]:
        """`nth(n)` or `nth[n]`: the row at this position in each group that has one."""
        return Nth(self._nth)

    def _nth(self, n: int) -> Rows:
        if not hasattr(n, "__index__") or is_list_like(n):
            unsupported("nth with several positions")
        at = self._groups.position(ascending=n >= 0)
        return self._as_rows(self._shown.where(operator.eq, at, n if n >= 0 else -n - 1))


class SeriesGroupBy(GroupBy["Series", Single, Single]):
    """The groups of one column."""

    _is_series = True

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("api.typing.SeriesGroupBy", name)

    def value_counts(
        self,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        bins: None = None,
        dropna: bool = True,
    ) -> Single:
        """How often each value occurs in each group."""
        refuse("value_counts", bins=bins)
        counted = self._shown.columns
        return self._as_counts(
            self._groups.value_counts(counted, normalize, sort, ascending, dropna)
        )

    def nlargest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The greatest values, group by group, with the keys in front of the index."""
        return self._top(n, keep, ascending=False)

    def nsmallest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The least values, group by group, with the keys in front of the index."""
        return self._top(n, keep, ascending=True)

    def _top(self, n: int, keep: Ties, ascending: bool) -> Series:
        if not self._as_index:
            unsupported("the top rows with as_index=False", "use sort_values().groupby().head()")
        return self._as_rows(self._groups.top(self._shown, n, keep, ascending))


class DataFrameGroupBy(GroupBy["DataFrame", "DataFrame", Single]):
    """The groups of several columns. `groups["a"]` and `groups[["a", "b"]]` select some."""

    _is_series = False

    @overload
    def __getitem__(self, key: str | tuple[Hashable, ...]) -> SeriesGroupBy[Single]: ...
    @overload
    def __getitem__(self, key: Iterable[Any]) -> DataFrameGroupBy[Single]: ...
    @overload
    def __getitem__(self, key: Hashable) -> SeriesGroupBy[Single]: ...
    def __getitem__(self, key: Any) -> SeriesGroupBy[Single] | DataFrameGroupBy[Single]:
        plan = self._groups.plan
        selection = plan.with_columns(plan.find(as_labels(key)))
        if is_list_like(key):
            return DataFrameGroupBy(self._groups, self._as_index, selection)
        return SeriesGroupBy(self._groups, self._as_index, selection)

    def __getattr__(self, name: str) -> SeriesGroupBy[Single]:
        if not name.startswith("_") and self._groups.plan.has(name):
            return self[name]
        if name in ("nlargest", "nsmallest"):
            hint = "use sort_values().groupby().head()"
            raise UnsupportedAttributeError(
                f"{name} of groups of a DataFrame is not supported", hint=hint
            )
        raise no_attribute("api.typing.DataFrameGroupBy", name)

    def value_counts(
        self,
        subset: Any = None,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        dropna: bool = True,
    ) -> Single:
        """How often each row occurs in each group."""
        plan = self._chosen()
        counted = plan.columns if subset is None else plan.find(as_labels(subset))
        return self._as_counts(
            self._groups.value_counts(counted, normalize, sort, ascending, dropna)
        )
