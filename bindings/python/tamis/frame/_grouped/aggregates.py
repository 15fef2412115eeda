"""The methods that give a row for each group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis.expr import when
from tamis.frame import _describe, _kinds, _run
from tamis.frame._arguments import is_list_like, refuse_numba
from tamis.frame._axes import reset
from tamis.frame._calls import columns as whole_columns
from tamis.frame._grouped.base import Grouped, Rows, Single, Summary
from tamis.frame._grouped.statistics import of_amounts, of_words, stacked, with_same_names
from tamis.frame._plan import Column, Plan, values
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame


class Aggregates(Grouped[Rows, Summary, Single]):
    def _reduce(self, function: str, numeric_only: bool = False, **options: Any) -> Summary:
        plan = self._chosen(numeric_only)
        results = [self._groups.aggregate(function, one, **options) for one in plan.columns]
        return self._summarized(plan, results)

    def _summarized(self, chosen: Plan, results: Sequence[Column]) -> Summary:
        summary = self._groups.summary
        return self._as_summary(summary.replace(columns=results, column_names=chosen.column_names))

    def size(self) -> Single:
        """The number of rows."""
        own = self._shown.columns[0].label if self._is_series else None
        size = self._groups.size()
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
        self, q: Any = 0.5, interpolation: str = "linear", numeric_only: bool = False
    ) -> Summary:
        """The exact quantile. A list of them adds a level to the index."""
        if not is_list_like(q) and not isinstance(q, tuple):
            return self._reduce("quantile", numeric_only, q=q, interpolation=interpolation)
        plan, groups, points = self._chosen(numeric_only), self._groups, list(map(float, q))
        grid = [
            [groups.aggregate("quantile", one, q=at, interpolation=interpolation) for at in points]
            for one in plan.columns
        ]
        made = stacked(groups.summary, _run.pandas_index(points), grid)
        return self._as_summary(made.replace(column_names=plan.column_names))

    def sem(self, ddof: int = 1, numeric_only: bool = False, skipna: bool = True) -> Summary:
        """The standard error of the mean."""
        return self._reduce("sem", numeric_only, ddof=ddof, skipna=skipna)

    def skew(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The skewness, corrected for bias."""
        return self._reduce("skew", numeric_only, skipna=skipna)

    def kurt(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The excess kurtosis, corrected for bias."""
        return self._reduce("kurt", numeric_only, skipna=skipna)

    def _pick(self, function: str, numeric_only: bool, min_count: int, skipna: bool) -> Summary:
        """One of each group's values, or null if it has fewer than `min_count`."""
        plan, groups = self._chosen(numeric_only), self._groups

        def picked(column: Column) -> Column:
            found = groups.aggregate(function, column, skipna=skipna)
            if min_count <= 1:
                return found
            count = groups.aggregate("count", column)
            kept = groups.summary.apply(lambda x, n: when(n >= min_count).then(x), found, count)
            return found.with_value(kept.value)

        return self._summarized(plan, list(map(picked, plan.columns)))

    def min(
        self,
        numeric_only: bool = False,
        min_count: int = -1,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The least value."""
        refuse_numba("min", engine, engine_kwargs)
        return self._pick("min", numeric_only, min_count, skipna)

    def max(
        self,
        numeric_only: bool = False,
        min_count: int = -1,
        skipna: bool = True,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> Summary:
        """The greatest value."""
        refuse_numba("max", engine, engine_kwargs)
        return self._pick("max", numeric_only, min_count, skipna)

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
        return self._pick("first", numeric_only, min_count, skipna)

    def last(self, numeric_only: bool = False, min_count: int = -1, skipna: bool = True) -> Summary:
        """The last value that is not null."""
        return self._pick("last", numeric_only, min_count, skipna)

    def any(self, skipna: bool = True) -> Summary:
        """Whether some value is true."""
        return self._reduce("any", skipna=skipna)

    def all(self, skipna: bool = True) -> Summary:
        """Whether every value is true."""
        return self._reduce("all", skipna=skipna)

    def idxmin(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The label of the first row that has the least value."""
        return self._reduce("idxmin", numeric_only, skipna=skipna)

    def idxmax(self, skipna: bool = True, numeric_only: bool = False) -> Summary:
        """The label of the first row that has the greatest value."""
        return self._reduce("idxmax", numeric_only, skipna=skipna)

    def ohlc(self) -> DataFrame:
        """The first, greatest, least and last value, as "open", "high", "low" and "close"."""
        plan, parts = (
            self._chosen(),
            {"open": "first", "high": "max", "low": "min", "close": "last"},
        )
        return self._nested(
            plan,
            [
                {name: self._groups.aggregate(function, column) for name, function in parts.items()}
                for column in plan.columns
            ],
        )

    def _nested(self, chosen: Plan, results: Sequence[Mapping[str, Column]]) -> DataFrame:
        """Several results for each column, whose names make a further level of labels."""
        columns = [
            one.named(name if self._is_series else whole_columns.nested_label(chosen, column, name))
            for column, some in zip(chosen.columns, results, strict=True)
            for name, one in some.items()
        ]
        return self._as_table(columns, (None,) if self._is_series else (*chosen.column_names, None))

    def describe(
        self, percentiles: Any = None, include: Any = None, exclude: Any = None
    ) -> DataFrame:
        """Summary statistics of each group."""
        groups, chosen, points = self._groups, self._chosen(), _describe.points_of(percentiles)
        plain = chosen.with_columns(one for one in chosen.columns if one.categories is None)
        amounts = _kinds.columns_of_kinds(plain, *_kinds.NUMBERS, "datetime", "timedelta")
        if self._is_series or include == "all":
            plan = chosen
        elif include is not None or exclude is not None:
            plan = as_frame(chosen).select_dtypes(include, exclude)._plan
        else:
            plan = amounts if amounts.columns else chosen
        are_amounts = set(values(amounts.columns))
        found = [
            of_amounts(groups, one, points) if one.value in are_amounts else of_words(groups, one)
            for one in plan.columns
        ]
        return self._nested(plan, with_same_names(groups.summary, found))

    def _as_counts(self, plan: Plan) -> Single:
        counts = as_series(plan, plan.columns[0]) if self._as_index else as_frame(reset(plan))
        return cast(Single, counts)
