"""The lazy DataFrame."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tamis.frame import _constructors
from tamis.frame._arguments import no_attribute
from tamis.frame._methods.applying import FrameApplying
from tamis.frame._methods.display import FrameDisplay
from tamis.frame._methods.labels import FrameLabels
from tamis.frame._methods.operators import FrameOperators
from tamis.frame._methods.ordering import FrameOrdering
from tamis.frame._methods.output import FrameOutput
from tamis.frame._methods.reshaping import FrameReshaping
from tamis.frame._methods.statistics import FrameStatistics
from tamis.frame._methods.values import FrameValues
from tamis.frame._methods.windows import FrameWindows

if TYPE_CHECKING:
    from tamis.frame.series import Series


class DataFrame(
    FrameDisplay,
    FrameLabels,
    FrameOrdering,
    FrameValues,
    FrameOperators,
    FrameStatistics,
    FrameApplying,
    FrameWindows,
    FrameReshaping,
    FrameOutput,
):
    """A table with pandas' methods, which only runs when a result is asked for."""

    ndim = 2

    def __init__(
        self,
        data: Any = None,
        index: Any = None,
        columns: Any = None,
        dtype: Any = None,
        copy: bool | None = None,
    ) -> None:
        """From a dict of columns, a list of rows, or a table of pandas or Arrow."""
        self._plan = _constructors.of_frame(data, index, columns, dtype)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, which this counts, and of columns."""
        return len(self), len(self._plan.columns)

    def __getattr__(self, name: str) -> Series:
        if not name.startswith("_"):
            has_levels = len(self._plan.column_names) > 1
            if name in self if has_levels else self._plan.has(name):
                return self[name]
        raise no_attribute("DataFrame", name)
