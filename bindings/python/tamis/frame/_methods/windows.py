"""Functions of the rows in order, and of time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _windows,
)
from tamis.frame._arguments import (
    Axis,
    NumpyOptions,
    is_across,
    refuse,
    refuse_numpy,
)
from tamis.frame._dates import DateMethods
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._windows import Window

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Windows(Base):
    def _cumulative(
        self, function: str, axis: Axis, skipna: bool, numeric_only: bool, numpy: NumpyOptions
    ) -> Self:
        refuse(function, axis=is_across(axis))
        refuse_numpy(function, numpy)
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
        refuse("rank", axis=is_across(axis))
        step = _windows.rank(method, ascending, na_option, pct, keeps_na=self.ndim == 1)
        return self._run_step(step, numeric_only)

    def shift(
        self,
        periods: int = 1,
        freq: None = None,
        axis: Axis = 0,
        fill_value: Any = None,
        suffix: None = None,
    ) -> Self:
        """The values of the row that is `periods` earlier."""
        refuse("shift", freq=freq, axis=is_across(axis), suffix=suffix)
        return self._run_step(_windows.shift(periods, fill_value))

    def pct_change(
        self, periods: int = 1, fill_method: None = None, freq: None = None, *, axis: Axis = 0
    ) -> Self:
        """The change since the row that is `periods` earlier, as a share of that."""
        refuse("pct_change", fill_method=fill_method, freq=freq, axis=is_across(axis))
        return self._run_step(_windows.pct_change(periods))

    def ffill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: None = None,
        limit_area: None = None,
    ) -> Self:
        """Fills each null with the last value before it."""
        refuse("ffill", axis=is_across(axis), inplace=inplace, limit=limit, limit_area=limit_area)
        return self._run_step(_windows.fill("ffill"))

    def bfill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: None = None,
        limit_area: None = None,
    ) -> Self:
        """Fills each null with the next value after it."""
        refuse("bfill", axis=is_across(axis), inplace=inplace, limit=limit, limit_area=limit_area)
        return self._run_step(_windows.fill("bfill"))

    def rolling(
        self,
        window: int,
        min_periods: int | None = None,
        center: bool = False,
        win_type: None = None,
        on: None = None,
        closed: str | None = None,
        step: None = None,
        method: str = "single",
    ) -> Window[Self]:
        """Windows of a number of rows."""
        refuse("rolling", win_type=win_type, on=on, closed=closed not in (None, "right"))
        refuse("rolling", step=step, method=method != "single")
        return Window(self._run_step, _windows.size_of(window), min_periods, center)

    def expanding(self, min_periods: int = 1, method: str = "single") -> Window[Self]:
        """Windows of all the rows so far."""
        refuse("expanding", method=method != "single")
        return Window(self._run_step, None, min_periods)


class FrameWindows(Windows, FrameBase):
    def diff(self, periods: int = 1, axis: Axis = 0) -> DataFrame:
        """The change since the row that is `periods` earlier."""
        refuse("diff", axis=is_across(axis))
        return self._frame._run_step(_windows.diff(periods))


class SeriesWindows(Windows, SeriesBase):
    def diff(self, periods: int = 1) -> Series:
        """The change since the row that is `periods` earlier."""
        return self._series._run_step(_windows.diff(periods))

    @property
    def dt(self) -> DateMethods:
        """The methods of datetimes and timedeltas."""
        return DateMethods(self._series)
