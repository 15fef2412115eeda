"""The methods that give a value for each row, from the rows of its group in order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tamis.frame import _dtypes, _elementwise, _kinds, _windows
from tamis.frame._arguments import refuse
from tamis.frame._grouped.base import Grouped, Rows, Single, Summary
from tamis.frame._plan import Column, Plan
from tamis.frame._windows import Step
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    from tamis.frame.series import Series


class InOrder(Grouped[Rows, Summary, Single]):
    def _stepped(self, step: Step, numeric_only: bool) -> Plan:
        plan = self._chosen(numeric_only)
        return plan.map_columns(lambda one: step(plan, one, self._groups.keys))

    def _run_step(self, step: Step, numeric_only: bool = False) -> Rows:
        within = self._stepped(step, numeric_only).map_columns(self._groups.only_within)
        return self._as_rows(within.map_columns(self._groups.with_gaps_outside))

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
        groups = self._groups
        return as_series(groups.plan, groups.with_gaps_outside(groups.position(ascending)))

    def ngroup(self, ascending: bool = True) -> Series:
        """The number of each row's group, from 0."""
        groups = self._groups
        filled = groups.filled
        number = filled.position()
        if not ascending:
            number = filled.apply(lambda at, n: n - 1 - at, number, filled.broadcast("size"))
        found = groups.with_gaps_outside(groups.plan.lookup(groups.keys, filled, number))
        return as_series(groups.plan, found.named(None))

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
        groups, step = self._groups, _windows.shift(periods, fill_value)
        if fill_value is None or not groups.dropna:
            return self._run_step(step)
        plan = self._stepped(step, False)

        def filled(column: Column) -> Column:
            """In the rows that belong to no group, too."""
            fill = _kinds.coerce_literal(plan, column, fill_value)
            found = plan.apply(_elementwise.choose, groups.has_keys, column, fill)
            return _dtypes.after_replacement(plan, found, column, fill)

        return self._as_rows(plan.map_columns(filled))

    def diff(self, periods: int = 1) -> Rows:
        """The change since the row that is `periods` earlier in the group."""
        return self._run_step(_windows.diff(periods))

    def pct_change(self, periods: int = 1, fill_method: None = None, freq: None = None) -> Rows:
        """As `diff`, as a share of the earlier value."""
        refuse("pct_change", fill_method=fill_method, freq=freq)
        return self._run_step(_windows.pct_change(periods))

    def ffill(self, limit: int | None = None) -> Rows:
        """Fills each null with the last value before it."""
        return self._run_step(_windows.fill("ffill", limit))

    def bfill(self, limit: int | None = None) -> Rows:
        """Fills each null with the next value after it."""
        return self._run_step(_windows.fill("bfill", limit))
