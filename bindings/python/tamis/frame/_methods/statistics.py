"""Reductions run at once, and give a scalar for a Series and a pandas Series for a DataFrame.

With `axis=1` they give a lazy Series.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _align,
    _correlations,
    _counts,
    _describe,
    _kinds,
    _ordering,
    _reductions,
    _row_reductions,
)
from tamis.frame._arguments import (
    Axis,
    NumpyOptions,
    check_choice,
    is_across,
    is_list_like,
    refuse,
    refuse_numpy,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import NULLABLE, OneLevel
from tamis.frame._wrapping import as_frame, as_series, lazy

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Statistics(Base):
    def _reduce(
        self, function: str, axis: Axis = 0, numeric_only: bool = False, **options: Any
    ) -> Any:
        by_row = is_across(axis, self.ndim)
        is_total = self.ndim == 2 and axis is None
        plan = _kinds.numeric_columns(
            self._plan, numeric_only and self.ndim == 2, by_row or is_total
        )
        if is_total:
            return _reductions.of_columns(_row_reductions.cells(plan), 1, function, **options)
        points: Any = options.get("q")
        if is_list_like(points) or isinstance(points, tuple):
            if not by_row:
                return _reductions.quantiles(
                    plan, self.ndim, list(points), options["interpolation"]
                )
            each = [_row_reductions.reduced(plan, function, **options | {"q": q}) for q in points]
            return as_frame(plan.replace(columns=each, column_names=(None,)))._whole.T
        if by_row:
            return as_series(plan, _row_reductions.reduced(plan, function, **options))
        return _reductions.of_columns(plan, self.ndim, function, **options)

    def _booleans(self, wanted: bool) -> Self:
        """What `bool_only=` leaves."""
        if not wanted or self.ndim == 1:
            return self
        return self._of(_kinds.numeric_columns(_kinds.columns_of_kinds(self._plan, "bool")))

    def sum(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        min_count: int = 0,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The sum, which is null with fewer than `min_count` values."""
        refuse_numpy("sum", numpy)
        return self._reduce("sum", axis, numeric_only, skipna=skipna, min_count=min_count)

    def prod(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        min_count: int = 0,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The product, which is null with fewer than `min_count` values."""
        refuse_numpy("prod", numpy)
        return self._reduce("prod", axis, numeric_only, skipna=skipna, min_count=min_count)

    def mean(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The mean."""
        refuse_numpy("mean", numpy)
        return self._reduce("mean", axis, numeric_only, skipna=skipna)

    def median(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The exact median."""
        refuse_numpy("median", numpy)
        return self._reduce("median", axis, numeric_only, skipna=skipna)

    def min(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The least value."""
        refuse_numpy("min", numpy)
        return self._reduce("min", axis, numeric_only, skipna=skipna)

    def max(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The greatest value."""
        refuse_numpy("max", numpy)
        return self._reduce("max", axis, numeric_only, skipna=skipna)

    def std(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The standard deviation."""
        refuse_numpy("std", numpy)
        return self._reduce("std", axis, numeric_only, skipna=skipna, ddof=ddof)

    def var(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The variance."""
        refuse_numpy("var", numpy)
        return self._reduce("var", axis, numeric_only, skipna=skipna, ddof=ddof)

    def sem(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The standard error of the mean."""
        refuse_numpy("sem", numpy)
        return self._reduce("sem", axis, numeric_only, skipna=skipna, ddof=ddof)

    def skew(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The skewness, corrected for bias."""
        refuse_numpy("skew", numpy)
        return self._reduce("skew", axis, numeric_only, skipna=skipna)

    def kurt(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The kurtosis beyond that of a normal distribution, corrected for bias."""
        refuse_numpy("kurt", numpy)
        return self._reduce("kurt", axis, numeric_only, skipna=skipna)

    kurtosis = kurt
    product = prod

    def any(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether some value is true."""
        refuse_numpy("any", numpy)
        return self._booleans(bool_only)._reduce("any", axis, skipna=skipna)

    def all(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether every value is true."""
        refuse_numpy("all", numpy)
        return self._booleans(bool_only)._reduce("all", axis, skipna=skipna)

    def idxmin(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the least value."""
        return self._reduce("idxmin", axis, numeric_only, skipna=skipna)

    def idxmax(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the greatest value."""
        return self._reduce("idxmax", axis, numeric_only, skipna=skipna)

    def describe(self, percentiles: Any = None, include: Any = None, exclude: Any = None) -> Any:
        """Summary statistics, in pandas."""
        if self.ndim == 1:
            return _describe.describe(self._plan, percentiles, "all", None)[0]
        found = _describe.describe(self._plan, percentiles, include, exclude)
        return _describe.side_by_side(found).rename_axis(columns=list(self._plan.column_names))


class FrameStatistics(Statistics, FrameBase):
    def value_counts(
        self,
        subset: Any = None,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        dropna: bool = True,
    ) -> Series:
        """How often each row occurs. Ties stay in the order of first appearance."""
        keys = self._plan.keys(subset)
        plan = _ordering.value_counts(self._plan, keys, normalize, sort, ascending, dropna)
        if len(keys) == 1 and (subset is None or is_list_like(subset)):
            plan = plan.replace(index=OneLevel(plan.index))
        return as_series(plan, plan.columns[0])

    def count(self, axis: Axis = 0, numeric_only: bool = False) -> Any:
        """The number of values that are not null."""
        return self._reduce("count", axis, numeric_only)

    def nunique(self, axis: Axis = 0, dropna: bool = True) -> Any:
        """The number of distinct values."""
        return self._reduce("nunique", axis, dropna=dropna)

    def quantile(
        self,
        q: float | Sequence[float] = 0.5,
        axis: Axis = 0,
        numeric_only: bool = False,
        interpolation: str = "linear",
        method: str = "single",
    ) -> Any:
        """The exact quantile of each column, or several. With `method="table"`, a whole row."""
        check_choice("method", method, "single", "table")
        if method == "table":
            refuse("quantile with method='table'", axis=is_across(axis))
            plan = _kinds.numeric_columns(self._plan, numeric_only)
            return _reductions.rows_at_quantiles(plan, q, interpolation)
        return self._reduce("quantile", axis, numeric_only, q=q, interpolation=interpolation)

    def mode(self, axis: Axis = 0, numeric_only: bool = False, dropna: bool = True) -> DataFrame:
        """The most frequent values of each column, or of each row, sorted."""
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        find = _counts.modes_of_rows if is_across(axis) else _counts.modes_of_columns
        return as_frame(find(plan, dropna))

    def corr(
        self, method: Any = "pearson", min_periods: int | None = 1, numeric_only: bool = False
    ) -> pd.DataFrame:
        """The correlation of each pair of columns, in pandas."""
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        return _correlations.correlation_matrix(plan, method, min_periods)

    def cov(
        self, min_periods: int | None = None, ddof: int | None = 1, numeric_only: bool = False
    ) -> pd.DataFrame:
        """The covariance of each pair of columns, in pandas."""
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        return _correlations.covariance_matrix(plan, min_periods, ddof)

    def corrwith(
        self,
        other: Any,
        axis: Axis = 0,
        drop: bool = False,
        method: Any = "pearson",
        numeric_only: bool = False,
        min_periods: int | None = None,
    ) -> pd.Series:
        """The correlation of each column with a Series, or with its namesake in a DataFrame."""
        plan, other = (
            _kinds.numeric_columns(self._plan, numeric_only),
            lazy(other, self._plan.session),
        )
        if other.ndim == 2:
            other = as_frame(_kinds.numeric_columns(other._plan, numeric_only))
        if is_across(axis):
            plan, other = as_frame(plan)._whole.T._plan, other.T
        return _correlations.with_other(plan, other, drop, method, min_periods)


class SeriesStatistics(Statistics, SeriesBase):
    @property
    def is_unique(self) -> bool:
        """Whether no value repeats."""
        return bool(self.nunique(dropna=False) == len(self))

    def value_counts(
        self,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        bins: Any = None,
        dropna: bool = True,
    ) -> Series:
        """How often each value occurs, or each of some `bins` has one.

        Ties stay in the order of first appearance.
        """
        if bins is not None:
            return _counts.in_bins(self._series, bins, normalize, ascending if sort else None)
        own = self._column
        plan = _ordering.value_counts(self._plan, [own], normalize, sort, ascending, dropna)
        [counts] = plan.columns
        return as_series(
            plan, counts._replace(dtype=own.dtype) if own.dtype == NULLABLE else counts
        )

    def count(self) -> Any:
        """The number of values that are not null."""
        return self._reduce("count")

    def nunique(self, dropna: bool = True) -> Any:
        """The number of distinct values."""
        return self._reduce("nunique", dropna=dropna)

    def quantile(self, q: float | Sequence[float] = 0.5, interpolation: str = "linear") -> Any:
        """The exact quantile, or several."""
        return self._reduce("quantile", q=q, interpolation=interpolation)

    def unique(self) -> Any:
        """The distinct values in the order of their first appearance, as an array."""
        groups = self._plan.group([self._column])
        found = as_series(groups.renumbered(), groups.index[0]).collect()
        return (
            found.to_numpy(copy=True)
            if found.dtype.kind in "biufO" and hasattr(found.dtype, "char")
            else found.array
        )

    def mode(self, dropna: bool = True) -> Series:
        """The most frequent values, sorted."""
        return self._series._of(_counts.modes(self._plan, self._column, dropna))

    def argmin(self, axis: Axis = None, skipna: bool = True, **numpy: Unpack[NumpyOptions]) -> Any:
        """The position of the first row that has the least value."""
        refuse_numpy("argmin", numpy)
        return self._of(self._plan.renumbered()).idxmin(axis, skipna)

    def argmax(self, axis: Axis = None, skipna: bool = True, **numpy: Unpack[NumpyOptions]) -> Any:
        """The position of the first row that has the greatest value."""
        refuse_numpy("argmax", numpy)
        return self._of(self._plan.renumbered()).idxmax(axis, skipna)

    def corr(self, other: Any, method: Any = "pearson", min_periods: int | None = None) -> float:
        """The correlation with another Series: "pearson", "spearman", "kendall" or a function."""
        pair = self._column, _align.column(self._plan, other)
        _correlations.require_no_nat(self._plan, pair)
        return _correlations.correlations(self._plan, [pair], method, min_periods)[0]

    def cov(self, other: Any, min_periods: int | None = None, ddof: int | None = 1) -> float:
        """The covariance with another Series."""
        pair = self._column, _align.column(self._plan, other)
        _correlations.require_no_nat(self._plan, pair)
        return _correlations.covariances(self._plan, [pair], min_periods, ddof)[0]

    def autocorr(self, lag: int = 1) -> float:
        """The correlation of the values with those `lag` rows before."""
        return self.corr(self._series.shift(lag))
