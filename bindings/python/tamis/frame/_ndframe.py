"""All that a DataFrame and a Series have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tamis.frame import _columns, _describe, _kinds, _reshape
from tamis.frame._arguments import as_labels, only_defaults
from tamis.frame._axes import Axes
from tamis.frame._base import as_frame
from tamis.frame._elementwise import Elementwise
from tamis.frame._indexers import IndexerProperties
from tamis.frame._operators import Operators
from tamis.frame._plan import labels
from tamis.frame._reductions import FrameReductions
from tamis.frame._windows import Step, WindowFunctions
from tamis.frame._writers import Writers
from tamis.frame.groupby import GroupBy
from tamis.stages import Stage

if TYPE_CHECKING:
    from typing_extensions import Self


class NDFrame(
    Writers, Operators, Elementwise, Axes, IndexerProperties, FrameReductions, WindowFunctions[Any]
):
    def _run_step(self, step: Step, numeric_only: bool = False) -> Self:
        plan = _kinds.numeric_columns(self._plan, numeric_only and self.ndim == 2)
        return self._of(plan)._map_columns(lambda column: step(plan, column, ()))

    def __or__(self, other: Any) -> Any:
        """With a stage, a pipeline over the frame's rows."""
        return self._as_source() | other if isinstance(other, Stage) else super().__or__(other)

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: bool = True,
        sort: bool = True,
        dropna: bool = True,
        **options: Any,
    ) -> GroupBy:
        """Groups by labels, Series or levels of the index."""
        only_defaults("groupby", options)
        return GroupBy(self, by, level, as_index, sort, dropna)

    def describe(self, percentiles: Any = None, include: Any = None, exclude: Any = None) -> Any:
        """Summary statistics, in pandas."""
        if self.ndim == 1:
            return _describe.describe(self._plan, percentiles, "all", None)[0]
        found = _describe.describe(self._plan, percentiles, include, exclude)
        return _describe.side_by_side(found).rename_axis(columns=list(self._plan.column_names))

    def unstack(self, level: Any = -1, fill_value: Any = None, **options: Any) -> Any:
        """Levels of the index to columns. It runs once at the call, to learn their labels."""
        only_defaults("unstack", options)
        return as_frame(_reshape.unstack(self._plan, as_labels(level), fill_value, self.ndim == 1))

    def __repr__(self) -> str:
        plan = self._plan
        names = [repr(label) for label in labels(_columns.known(plan.columns))]
        names += ["..."] * _columns.is_partial(plan.columns)
        shown = f"columns=[{', '.join(names)}]" if self.ndim == 2 else f"name={names[0]}"
        index = f", index={labels(plan.index)}" if plan.index else ""
        return f"<lazy {type(self).__name__}: {shown}{index}; collect() or head() runs it>"
