"""The windows and the bins of time within each group."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from tamis.frame._arguments import refuse
from tamis.frame._resample import Resampler
from tamis.frame._rolling.base import Subject
from tamis.frame._rolling.exponential import Exponential
from tamis.frame._rolling.sliding import Expanding, Rolling
from tamis.frame._time.bins import Rule

if TYPE_CHECKING:
    from tamis.frame._groups import Groups
    from tamis.frame._plan import Plan


class TimeGroups:
    """Methods of `GroupBy`. Their results come group by group, with the keys in the index."""

    _is_series: ClassVar[bool]
    _groups: Groups
    _as_index: bool

    def _chosen(self, numeric_only: bool = False) -> Plan:
        raise NotImplementedError

    @property
    def _subject(self) -> Subject:
        return Subject(self._chosen(), self._is_series, self._groups, self._as_index)

    def rolling(
        self,
        window: Any,
        min_periods: int | None = None,
        center: bool = False,
        win_type: None = None,
        on: Any = None,
        closed: str | None = None,
        method: str = "single",
    ) -> Rolling[Any]:
        """Windows of a number of rows, or of a length of time such as "7D"."""
        refuse("rolling", win_type=win_type, method=method != "single")
        return Rolling(self._subject, window, min_periods, center, on, closed)

    def expanding(self, min_periods: int = 1, method: str = "single") -> Expanding[Any]:
        """Windows of all the group's rows so far."""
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
    ) -> Exponential[Any]:
        """As `expanding`, with weights that shrink by age."""
        return Exponential(
            self._subject, com, span, halflife, alpha, min_periods, adjust, ignore_na, times, method
        )

    def resample(
        self,
        rule: Any,
        closed: str | None = None,
        label: str | None = None,
        *,
        convention: str = "start",
        on: Any = None,
        level: Any = None,
        origin: Any = "start_day",
        offset: Any = None,
        include_groups: bool = False,
    ) -> Resampler[Any]:
        """Bins of time, from each group's first row to its last."""
        if include_groups:
            raise ValueError("include_groups=True is no longer allowed")
        return Resampler(
            self._subject, Rule(rule, closed, label, convention, origin, offset), on, level
        )
