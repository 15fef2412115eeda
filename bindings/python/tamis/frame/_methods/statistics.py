"""Reductions run at once, and give a scalar for a Series and a pandas Series for a DataFrame.

With `axis=1` they give a lazy Series.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _align,
    _describe,
    _kinds,
    _ordering,
    _reductions,
    _run,
)
from tamis.frame._arguments import (
    Axis,
    NumpyOptions,
    is_across,
    is_list_like,
    refuse,
    refuse_numpy,
    unsupported,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import NULLABLE, OneLevel
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from tamis.frame.series import Series


class Statistics(Base):
    def _reduce(
        self, function: str, axis: Axis = 0, numeric_only: bool = False, **options: Any
    ) -> Any:
        if self.ndim == 2 and axis is None:
            unsupported(f"{function} with axis=None")
        by_row = is_across(axis, self.ndim)
        plan = _kinds.numeric_columns(self._plan, numeric_only and self.ndim == 2, by_row)
        if by_row:
            return as_series(plan, _reductions.of_rows(plan, function, **options).named(None))
        if is_list_like(options.get("q")):
            return _reductions.quantiles(plan, self.ndim, list(options["q"]))
        return _reductions.of_columns(plan, self.ndim, function, **options)

    def sum(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        min_count: int = 0,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The sum, which is null with fewer than `min_count` values."""
        refuse_numpy("sum", numpy)
        return self._reduce("sum", axis, numeric_only, skipna=skipna, min_count=min_count)

    def prod(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        min_count: int = 0,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The product, which is null with fewer than `min_count` values."""
        refuse_numpy("prod", numpy)
        return self._reduce("prod", axis, numeric_only, skipna=skipna, min_count=min_count)

    def mean(
        self,
        *,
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
        *,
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
        *,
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
        *,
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
        *,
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
        *,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The variance."""
        refuse_numpy("var", numpy)
        return self._reduce("var", axis, numeric_only, skipna=skipna, ddof=ddof)

    def any(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether some value is true."""
        refuse("any", bool_only=bool_only)
        refuse_numpy("any", numpy)
        return self._reduce("any", axis, False, skipna=skipna)

    def all(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether every value is true."""
        refuse("all", bool_only=bool_only)
        refuse_numpy("all", numpy)
        return self._reduce("all", axis, False, skipna=skipna)

    def idxmin(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the least value."""
        refuse("idxmin", skipna=not skipna)
        return self._reduce("idxmin", axis, numeric_only)

    def idxmax(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the greatest value."""
        refuse("idxmax", skipna=not skipna)
        return self._reduce("idxmax", axis, numeric_only)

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
        """The exact quantile of each column, or several."""
        refuse("quantile", interpolation=interpolation != "linear", method=method != "single")
        return self._reduce("quantile", axis, numeric_only, q=q)

    def corr(
        self, method: str = "pearson", min_periods: int | None = 1, numeric_only: bool = False
    ) -> pd.DataFrame:
        """The correlation of each pair of columns, in pandas."""
        import pandas as pd

        refuse("corr", min_periods=min_periods not in (None, 1))
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        numbers = range(len(plan.columns))
        places = list(itertools.combinations_with_replacement(numbers, 2))
        pairs = [(plan.columns[a], plan.columns[b]) for a, b in places]
        found = dict(zip(places, _describe.correlations(plan, pairs, method), strict=True))
        grid = [[found[min(a, b), max(a, b)] for a in numbers] for b in numbers]
        return pd.DataFrame(grid, _run.column_index(plan), _run.column_index(plan))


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
        bins: None = None,
        dropna: bool = True,
    ) -> Series:
        """How often each value occurs. Ties stay in the order of first appearance."""
        refuse("value_counts", bins=bins)
        own = self._column
        plan = _ordering.value_counts(self._plan, [own], normalize, sort, ascending, dropna)
        [counts] = plan.columns
        return as_series(plan, counts._replace(dtype=NULLABLE) if own.dtype == NULLABLE else counts)

    def count(self) -> Any:
        """The number of values that are not null."""
        return self._reduce("count")

    def nunique(self, dropna: bool = True) -> Any:
        """The number of distinct values."""
        return self._reduce("nunique", dropna=dropna)

    def quantile(self, q: float | Sequence[float] = 0.5, interpolation: str = "linear") -> Any:
        """The exact quantile, or several."""
        refuse("quantile", interpolation=interpolation != "linear")
        return self._reduce("quantile", q=q)

    def unique(self) -> Any:
        """The distinct values in the order of their first appearance, as an array."""
        groups = self._plan.group([self._column])
        found = as_series(groups.renumbered(), groups.index[0]).collect()
        return (
            found.to_numpy(copy=True)
            if found.dtype.kind in "biuf" and hasattr(found.dtype, "char")
            else found.array
        )

    def mode(self, dropna: bool = True) -> Series:
        """The most frequent values, sorted."""
        groups = self._plan.group([self._column], sort=True, dropna=dropna)
        size = groups.aggregate("size")
        top = groups.where(operator.eq, size, groups.broadcast("max", size))
        return as_series(top.renumbered(), groups.index[0])

    def corr(self, other: Series, method: str = "pearson", min_periods: int | None = None) -> float:
        """The correlation with another Series."""
        refuse("corr", min_periods=min_periods not in (None, 1))
        theirs = _align.column(self._plan, other)
        return _describe.correlations(self._plan, [(self._column, theirs)], method)[0]
