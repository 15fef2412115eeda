"""Filling a frame from another, and comparing the two."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from tamis.frame import _patching
from tamis.frame._arguments import Axis, check_choice
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Plan
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Patching(Base):
    def _counterpart(self, other: Any) -> Plan:
        """The plan of a frame like this one. That of a Series has this one's name."""
        other = lazy(other, self._plan.session)
        if not is_lazy(other) or other.ndim != self.ndim:
            raise TypeError(f"expected a {type(self).__name__}, not a {type(other).__name__}")
        plan = other._plan
        if self.ndim == 2:
            return plan
        return plan.single(plan.columns[0].named(self._plan.columns[0].label))

    def combine_first(self, other: Any) -> Self:
        """Over the labels of both: its own values, and where it has none, those of `other`."""
        return self._of(_patching.combine_first(self._plan, self._counterpart(other)))

    def equals(self, other: Any) -> bool:
        """Whether both have the same labels, dtypes and values. Nulls equal each other."""
        if not hasattr(other, "iloc") or other.ndim != self.ndim:
            return False
        return _patching.equals(self._plan, self._counterpart(other))

    def compare(
        self,
        other: Any,
        align_axis: Axis = 1,
        keep_shape: bool = False,
        keep_equal: bool = False,
        result_names: tuple[Hashable, Hashable] = ("self", "other"),
    ) -> Any:
        """The values that differ, side by side. It runs once to learn which columns have any."""
        is_series, how = self.ndim == 1, (align_axis, keep_shape, keep_equal, result_names)
        plan = _patching.compare(self._plan, self._counterpart(other), is_series, *how)
        is_stacked = is_series and len(plan.columns) == 1
        return as_series(plan, plan.columns[0]) if is_stacked else as_frame(plan)


class FramePatching(Patching, FrameBase):
    def combine(
        self,
        other: Any,
        func: Callable[[Any, Any], Any],
        fill_value: Any = None,
        overwrite: bool = True,
    ) -> DataFrame:
        """`func` of each column and its namesake in `other`, over the labels of both."""
        theirs = self._counterpart(other)
        return as_frame(_patching.combine(self._plan, theirs, func, fill_value, overwrite))

    def update(
        self,
        other: Any,
        join: str = "left",
        overwrite: bool = True,
        filter_func: Callable[[Any], Any] | None = None,
        errors: str = "ignore",
    ) -> None:
        """Takes, in place, the values of `other` that are not null and have its own labels."""
        check_choice("join", join, "left")
        theirs = self._counterpart(type(self._frame)(other))
        self._plan = _patching.update(self._plan, theirs, overwrite, filter_func, errors)


class SeriesPatching(Patching, SeriesBase):
    def combine(
        self, other: Any, func: Callable[[Any, Any], Any], fill_value: Any = None
    ) -> Series:
        """`func` of each value and the one with its label in `other`, or of it and a scalar."""
        if not is_lazy(other := lazy(other, self._plan.session)):
            return self._series.map(lambda value: func(value, other))
        return self._series._of(_patching.combine_values(self._plan, other._plan, func, fill_value))

    def update(self, other: Any) -> None:
        """Takes, in place, the values of `other` that are not null and have its own labels."""
        theirs = self._counterpart(type(self._series)(other))
        self._plan = _patching.update(self._plan, theirs, True, None, "ignore")
