"""What `groupby` gives."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast, overload

from tamis.frame import _align, _completion, _run
from tamis.frame._arguments import (
    Ties,
    UnsupportedAttributeError,
    as_labels,
    is_list_like,
    no_attribute,
    unsupported,
)
from tamis.frame._group_plots import FrameGroupPlots, SeriesGroupPlots
from tamis.frame._grouped.aggregates import Aggregates
from tamis.frame._grouped.base import Rows, Single, Summary
from tamis.frame._grouped.functions import Functions
from tamis.frame._grouped.in_order import InOrder
from tamis.frame._grouped.selecting import Selecting
from tamis.frame._grouped.statistics import (
    as_intervals,
    correlation,
    covariance,
    is_monotonic,
    stacked,
)
from tamis.frame._plan import Column, labels
from tamis.frame._time_groups import TimeGroups
from tamis.frame._wrapping import as_frame, as_series
from tamis.frame.binning import cut

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class NamedAgg(NamedTuple):
    """A column and an aggregate, for `agg(total=NamedAgg("amount", "sum"))`."""

    column: Hashable
    aggfunc: str | Callable[..., Any]


class GroupBy(
    Aggregates[Rows, Summary, Single],
    Functions[Rows, Summary, Single],
    InOrder[Rows, Summary, Single],
    Selecting[Rows, Summary, Single],
    TimeGroups,
):
    """The groups of a DataFrame or a Series. Every result is lazy, and skips nulls."""

    def __repr__(self) -> str:
        return f"GroupBy(by={labels(self._groups.keys)})"

    def __len__(self) -> int:
        return _run.count(self._groups.summary)

    @property
    def ngroups(self) -> int:
        """The number of groups, which this counts."""
        return len(self)

    @property
    def ndim(self) -> int:
        """That of what was grouped, or of the selection."""
        return 1 if self._is_series else 2

    def _regrouped(self, series: Series) -> SeriesGroupBy[Series]:
        return SeriesGroupBy(self._groups, True, series._plan)


class SeriesGroupBy(SeriesGroupPlots, GroupBy["Series", Single, Single]):
    """The groups of one column."""

    _is_series = True

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("api.typing.SeriesGroupBy", name)

    def value_counts(
        self,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        bins: Any = None,
        dropna: bool = True,
    ) -> Single:
        """How often each value occurs in each group, or each range between the edges `bins`."""
        if bins is None:
            counts = self._groups.value_counts([self._column], normalize, sort, ascending, dropna)
            return self._as_counts(counts)
        if not is_list_like(bins):
            unsupported("a number of bins for each group", "give their edges")
        ranges = cut(as_series(self._shown, self._column), bins, include_lowest=True)._column
        counts = self._groups.value_counts([ranges], normalize, sort, ascending, dropna)
        *keys, level = counts.index
        return self._as_counts(counts.replace(index=[*keys, as_intervals(counts, level)]))

    def nlargest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The greatest values, group by group, with the keys in front of the index."""
        return self._top(n, keep, ascending=False)

    def nsmallest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The least values, group by group, with the keys in front of the index."""
        return self._top(n, keep, ascending=True)

    def _top(self, n: int, keep: Ties, ascending: bool) -> Series:
        groups = self._groups
        found = groups.top(self._shown, n, keep, ascending)
        has_keys = self._as_index and groups.group_keys
        return self._as_rows(found if has_keys else groups.without_keys(found))

    def unique(self) -> Single:
        """An array of each group's distinct values, in the order of their first appearance."""
        return cast(Single, self.apply(_distinct))

    def corr(
        self, other: Series, method: str = "pearson", min_periods: int | None = None
    ) -> Single:
        """The correlation with another Series in each group."""
        theirs = _align.column(self._groups.plan, other)
        return self._as_single(correlation(self._groups, self._column, theirs, method, min_periods))

    def cov(self, other: Series, min_periods: int | None = None, ddof: int = 1) -> Single:
        """The covariance with another Series in each group."""
        theirs = _align.column(self._groups.plan, other)
        return self._as_single(covariance(self._groups, self._column, theirs, min_periods, ddof))

    @property
    def is_monotonic_increasing(self) -> Single:
        """Whether a group has no null, and no value below the one before it."""
        return self._as_single(is_monotonic(self._groups, self._column, operator.ge))

    @property
    def is_monotonic_decreasing(self) -> Single:
        """Whether a group has no null, and no value above the one before it."""
        return self._as_single(is_monotonic(self._groups, self._column, operator.le))

    @property
    def _column(self) -> Column:
        return self._shown.columns[0]


def _distinct(group: Any) -> Any:
    return group.unique()


class DataFrameGroupBy(FrameGroupPlots, GroupBy["DataFrame", "DataFrame", Single]):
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

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *_completion.attributes(self._groups.plan)}

    def _ipython_key_completions_(self) -> list[Hashable]:
        return _completion.keys(self._groups.plan)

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

    def corr(
        self, method: str = "pearson", min_periods: int = 1, numeric_only: bool = False
    ) -> DataFrame:
        """The correlation of each pair of columns in each group."""
        return self._of_pairs(
            lambda x, y: correlation(self._groups, x, y, method, min_periods), numeric_only
        )

    def cov(
        self, min_periods: int | None = None, ddof: int = 1, numeric_only: bool = False
    ) -> DataFrame:
        """The covariance of each pair of columns in each group."""
        return self._of_pairs(
            lambda x, y: covariance(self._groups, x, y, min_periods, ddof), numeric_only
        )

    def corrwith(
        self, other: Any, drop: bool = False, method: str = "pearson", numeric_only: bool = False
    ) -> DataFrame:
        """The correlation of each column with a Series in each group."""
        if getattr(other, "ndim", None) != 1:
            unsupported("corrwith of groups with a DataFrame", "pass a Series")
        plan = self._chosen(numeric_only)
        theirs = _align.column(plan, other)
        found = [
            correlation(self._groups, one, theirs, method, None).named(one.label)
            for one in plan.columns
        ]
        return self._as_table(found, plan.column_names)

    def _of_pairs(
        self, compute: Callable[[Column, Column], Column], numeric_only: bool
    ) -> DataFrame:
        plan, groups = self._chosen(numeric_only), self._groups
        columns, places = plan.columns, range(len(plan.columns))
        found = {(a, b): compute(columns[a], columns[b]) for a in places for b in places[a:]}
        grid = [
            [found[min(a, b), max(a, b)].named(columns[a].label) for b in places] for a in places
        ]
        made = stacked(groups.summary, _run.column_index(plan), grid)
        own = made.index if self._as_index and groups.group_keys else made.index[len(groups.keys) :]
        return as_frame(made.replace(index=own, column_names=plan.column_names))
