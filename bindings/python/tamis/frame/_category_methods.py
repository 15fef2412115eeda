"""`Series.cat`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from tamis.frame._arguments import no_attribute
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.series import Series


class CategoryMethods(NoNewAttributes):
    """`Series.cat`."""

    def __init__(self, series: Series) -> None:
        if series._column.categories is None:
            raise AttributeError("Can only use .cat accessor with a 'category' dtype")
        self._series, self._own = series, series._column.categories

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.cat", name)

    @property
    def categories(self) -> pd.Index:
        return self._own.shown

    @property
    def ordered(self) -> bool:
        return self._own.ordered

    @property
    def codes(self) -> Series:
        """The position of each value's category, or -1."""
        plan = self._series._plan
        bits = next(bits for bits in (8, 16, 32) if len(self.categories) < 2 ** (bits - 1) - 1)
        found = self._own.codes(plan, self._series._column)
        return as_series(plan, plan.apply(lambda x: x.fill_null(-1).cast(f"int{bits}"), found))
