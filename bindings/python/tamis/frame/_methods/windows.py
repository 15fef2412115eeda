"""Functions of the rows in order."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, cast

from tamis.frame import _across, _align, _dtypes, _interpolation, _kinds, _windows
from tamis.frame._arguments import Axis, NumpyOptions, is_across, is_list_like, refuse, refuse_numpy
from tamis.frame._dates import DateMethods
from tamis.frame._methods.base import FrameBase, SeriesBase
from tamis.frame._methods.times import Times
from tamis.frame._plan import Plan
from tamis.frame._rolling.exponential import Exponential
from tamis.frame._rolling.sliding import Expanding, Rolling
from tamis.frame._rolling.weighted import Weighted
from tamis.frame._wrapping import as_frame

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Windows(Times):
    def _cumulative(
        self, function: str, axis: Axis, skipna: bool, numeric_only: bool, numpy: NumpyOptions
    ) -> Self:
        refuse_numpy(function, numpy)
        if is_across(axis, self.ndim):
            plan = _kinds.numeric_columns(self._plan, numeric_only, across=True)
            return self._of(_across.cumulative(plan, function, skipna))
        return self._run_step(_windows.cumulative(function, skipna), numeric_only)

    def cumsum(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The running sum."""
        return self._cumulative("cumsum", axis, skipna, numeric_only, numpy)

    def cumprod(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The running product."""
        return self._cumulative("cumprod", axis, skipna, numeric_only, numpy)

    def cummin(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The least value so far."""
        return self._cumulative("cummin", axis, skipna, numeric_only, numpy)

    def cummax(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The greatest value so far."""
        return self._cumulative("cummax", axis, skipna, numeric_only, numpy)

    def rank(
        self,
        axis: Axis = 0,
        method: str = "average",
        numeric_only: bool = False,
        na_option: str = "keep",
        ascending: bool = True,
        pct: bool = False,
    ) -> Self:
        """Each value's place in the order of its column, from 1."""
        if is_across(axis, self.ndim):
            plan = _kinds.numeric_columns(self._plan, numeric_only, across=True)
            return self._of(_across.rank(plan, method, ascending, na_option, pct))
        step = _windows.rank(method, ascending, na_option, pct, keeps_na=self.ndim == 1)
        return self._run_step(step, numeric_only)

    def shift(
        self,
        periods: Any = 1,
        freq: Any = None,
        axis: Axis = 0,
        fill_value: Any = None,
        suffix: str | None = None,
    ) -> Self:
        """The values of the row that is `periods` earlier. With `freq`, the labels move instead.

        Several `periods` give a frame with a column for each.
        """
        across = is_across(axis, self.ndim)
        if is_list_like(periods) or isinstance(periods, tuple):
            refuse("shift by several periods", freq=freq, axis=across)
            result: Any = as_frame(_windows.several_shifts(self._plan, periods, fill_value, suffix))
            return cast("Self", result)
        if suffix:
            raise ValueError("suffix needs several periods")
        if freq is not None:
            refuse("shift with freq", axis=across, fill_value=fill_value is not None)
            return self._with_labels_moved(operator.index(periods), freq)
        if across:
            return self._of(_across.shift(self._plan, operator.index(periods), fill_value))
        return self._run_step(_windows.shift(periods, fill_value))

    def pct_change(
        self, periods: int = 1, fill_method: None = None, freq: Any = None, *, axis: Axis = 0
    ) -> Self:
        """The change since the row that is `periods` earlier, as a share of that."""
        refuse("pct_change", fill_method=fill_method)
        if freq is None and not is_across(axis, self.ndim):
            return self._run_step(_windows.pct_change(periods))
        plan = self._plan
        earlier = _align.aligned_columns(plan, self.shift(periods, freq, axis)._plan)
        pairs = zip(plan.columns, earlier, strict=True)
        return self._of(plan.with_columns(plan.apply(_windows.growth, *pair) for pair in pairs))

    def _filled(
        self, function: str, axis: Axis, inplace: bool, limit: int | None, area: str | None
    ) -> Self:
        plan, step = self._plan, _windows.fill(function, limit, area)
        plan = plan.with_columns(_dtypes.with_floats_for_gaps(plan, plan.columns))
        if is_across(axis, self.ndim):
            refuse(f"{function} with axis=1", limit_area=area)
            plan = _across.fill(plan, function, limit)
        else:
            plan = self._of(plan)._run_step(step)._plan
        return self._changed(plan, inplace)

    def _changed(self, plan: Plan, inplace: bool) -> Self:
        """As in pandas 3, what fills nulls in place returns the frame."""
        result: Self | None = self._result(plan, inplace)
        return self if result is None else result

    def ffill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: int | None = None,
        limit_area: str | None = None,
    ) -> Self:
        """Fills each null with the last value before it, up to `limit` nulls in a row."""
        return self._filled("ffill", axis, inplace, limit, limit_area)

    def bfill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: int | None = None,
        limit_area: str | None = None,
    ) -> Self:
        """Fills each null with the next value after it, up to `limit` nulls in a row."""
        return self._filled("bfill", axis, inplace, limit, limit_area)

    def interpolate(
        self,
        method: str = "linear",
        *,
        axis: Axis = 0,
        limit: int | None = None,
        inplace: bool = False,
        limit_direction: str | None = None,
        limit_area: str | None = None,
        order: int | None = None,
    ) -> Self:
        """Fills each null from the values around it, evenly or by the "time" or the "index".

        If there are columns of integers, a pass at the call tells whether they have nulls.
        """
        how = _interpolation.Method.of(method, order, limit, limit_direction, limit_area)
        along = _interpolation.across if is_across(axis, self.ndim) else _interpolation.down
        return self._changed(along(self._plan, how), inplace)

    def rolling(
        self,
        window: Any,
        min_periods: int | None = None,
        center: bool = False,
        win_type: str | None = None,
        on: Any = None,
        closed: str | None = None,
        step: int | None = None,
        method: str = "single",
    ) -> Rolling[Self]:
        """Windows of a number of rows, or of a length of time such as "7D".

        With `win_type`, the name of one of scipy's windows, there are only `sum` and `mean`.
        """
        refuse("rolling", method=method != "single")
        if win_type is not None:
            refuse("rolling with win_type=", closed=closed)
            return Weighted(self._subject, window, min_periods, center, on, step, win_type)
        return Rolling(self._subject, window, min_periods, center, on, closed, step)

    def expanding(self, min_periods: int = 1, method: str = "single") -> Expanding[Self]:
        """Windows of all the rows so far."""
        return Expanding(self._subject, min_periods, method)

    def ewm(
        self,
        com: float | None = None,
        span: float | None = None,
        halflife: Any = None,
        alpha: float | None = None,
        min_periods: int | None = 0,
        adjust: bool = True,
        ignore_na: bool = False,
        times: Any = None,
        method: str = "single",
    ) -> Exponential[Self]:
        """Windows of all the rows so far, with weights that shrink by age."""
        return Exponential(
            self._subject, com, span, halflife, alpha, min_periods, adjust, ignore_na, times, method
        )


class FrameWindows(Windows, FrameBase):
    def diff(self, periods: int = 1, axis: Axis = 0) -> DataFrame:
        """The change since the row that is `periods` earlier."""
        if is_across(axis):
            return self._frame - self._frame.shift(periods, axis=1)
        return self._frame._run_step(_windows.diff(periods))

    def to_period(self, freq: Any = None, axis: Axis = 0, copy: bool | None = None) -> Self:
        """With the periods that the datetimes among the labels are in."""
        return (
            self._with_columns_as("to_period", freq) if is_across(axis) else self._to_period(freq)
        )

    def to_timestamp(
        self, freq: Any = None, how: str = "start", axis: Axis = 0, copy: bool | None = None
    ) -> Self:
        """With the times at which the periods among the labels start, or end."""
        if is_across(axis):
            return self._with_columns_as("to_timestamp", freq, how)
        return self._to_timestamp(freq, how)


class SeriesWindows(Windows, SeriesBase):
    def diff(self, periods: int = 1) -> Series:
        """The change since the row that is `periods` earlier."""
        return self._series._run_step(_windows.diff(periods))

    def to_period(self, freq: Any = None, copy: bool | None = None) -> Self:
        """With the periods that the datetimes of the index are in."""
        return self._to_period(freq)

    def to_timestamp(self, freq: Any = None, how: str = "start", copy: bool | None = None) -> Self:
        """With the times at which the periods of the index start, or end."""
        return self._to_timestamp(freq, how)

    @property
    def dt(self) -> DateMethods:
        """The methods of datetimes and timedeltas."""
        return DateMethods(self._series)
