"""The lazy Series."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from tamis.frame import _constructors
from tamis.frame._arguments import no_attribute
from tamis.frame._methods.applying import SeriesApplying
from tamis.frame._methods.display import SeriesDisplay
from tamis.frame._methods.labels import SeriesLabels
from tamis.frame._methods.operators import SeriesOperators
from tamis.frame._methods.ordering import SeriesOrdering
from tamis.frame._methods.output import SeriesOutput
from tamis.frame._methods.reshaping import SeriesReshaping
from tamis.frame._methods.statistics import SeriesStatistics
from tamis.frame._methods.values import SeriesValues
from tamis.frame._methods.windows import SeriesWindows


class Series(
    SeriesDisplay,
    SeriesLabels,
    SeriesOrdering,
    SeriesValues,
    SeriesOperators,
    SeriesStatistics,
    SeriesApplying,
    SeriesWindows,
    SeriesReshaping,
    SeriesOutput,
):
    """A column with pandas' methods, which only runs when a result is asked for."""

    ndim = 1

    def __init__(
        self,
        data: Any = None,
        index: Any = None,
        dtype: Any = None,
        name: Hashable = None,
        copy: bool | None = None,
    ) -> None:
        """From a list, an array, a dict, a Series or a scalar."""
        self._plan = _constructors.of_series(data, index, name, dtype)

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, which this counts."""
        return (len(self),)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and self._has_text_label(name):
            return self[name]
        raise no_attribute("Series", name)
