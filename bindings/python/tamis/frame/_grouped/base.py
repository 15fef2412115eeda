"""What every family of methods of groups stands on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from tamis.frame import _columns, _kinds
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._axes import reset
from tamis.frame._groups import Groups
from tamis.frame._plan import Column, Plan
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


class Grouped(NoNewAttributes, Generic[Rows, Summary, Single]):
    """Groups, the columns that are selected from them, and the shapes that results take."""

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
        return self._with_keys(
            self._groups.summary.replace(columns=list(columns), column_names=names)
        )

    def _with_keys(self, plan: Plan) -> DataFrame:
        """A result whose index has the keys. With `as_index=False` they become columns."""
        if self._as_index:
            return as_frame(plan)
        # Of keys that share a name, pandas keeps the last.
        last = {key.label: key for key in plan.index}
        shown = [
            key
            for key in plan.index
            if not plan.has(key.label) and (key.label is None or last[key.label] is key)
        ]
        return as_frame(reset(plan.replace(index=shown), drop=not shown))

    def _as_single(self, column: Column) -> Single:
        summary = self._groups.summary
        return cast(
            Single, as_series(summary, column) if self._as_index else self._as_table([column])
        )

    def _as_summary(self, plan: Plan) -> Summary:
        """A result that has the keys in its index, and a column for each that was chosen."""
        is_series = self._is_series and self._as_index
        return cast(
            Summary, as_series(plan, plan.columns[0]) if is_series else self._with_keys(plan)
        )

    def _regrouped(self, series: Series) -> Any:
        """The same groups of a Series that has the rows of the frame."""
        raise NotImplementedError
