"""What a `GroupBy` inherits to be plotted."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

from tamis.frame import _run
from tamis.frame._boundary import called_with, narrowed
from tamis.frame._plan import Plan
from tamis.frame._plots import ColumnPlots, Plots, SeriesPlots

if TYPE_CHECKING:
    from tamis.frame._groups import Groups


class GroupPlots(Plots):
    _is_series: ClassVar[bool]
    _groups: Groups
    _selection: Plan | None

    def _to_draw(self, wanted: list[Hashable] | None) -> Any:
        """pandas' groups of the collected rows."""
        groups, selection = self._groups, self._selection
        plan = groups.plan if selection is None else selection
        plan = plan if self._is_series else narrowed(plan, wanted)
        count = len(plan.columns)
        # The keys come from the same run, and so in the same order.
        keys = [key.named(plan.padded(f"key {n}")) for n, key in enumerate(groups.keys)]
        both = _run.to_pandas(plan.sort(groups.inner_order).with_columns([*plan.columns, *keys]))
        rows = both.iloc[:, :count]
        by = [both.iloc[:, count + n].rename(key.label) for n, key in enumerate(groups.keys)]
        if self._is_series:
            rows = _run.only_column(rows, plan)
        elif selection is None:
            # pandas leaves a key's column out of some plots, but must then be given its label.
            own = {(one.label, one.value) for one in plan.columns}
            by = [
                key.label if (key.label, key.value) in own else values
                for key, values in zip(groups.keys, by, strict=True)
            ]
        return rows.groupby(by if len(by) > 1 else by[0], sort=groups.sort, dropna=groups.dropna)


class SeriesGroupPlots(GroupPlots, SeriesPlots):
    pass


class FrameGroupPlots(GroupPlots, ColumnPlots):
    def boxplot(
        self,
        subplots: bool = True,
        column: Any = None,
        fontsize: float | str | None = None,
        rot: float = 0,
        grid: bool = True,
        ax: Any = None,
        figsize: tuple[float, float] | None = None,
        layout: tuple[int, int] | None = None,
        sharex: bool = False,
        sharey: bool = True,
        backend: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """Draws each group's boxes of quartiles."""
        # Side by side, `column` has labels of two levels.
        return self._draw("boxplot", "column" if subplots else "", called_with(locals()))
