"""Functions of the caller's, groups, and expressions in text."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.frame import (
    _reductions,
)
from tamis.frame._arguments import (
    Axis,
    check_choice,
    is_across,
    refuse,
    unsupported,
)
from tamis.frame._elementwise import mapped
from tamis.frame._groups import Groups
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._wrapping import as_series
from tamis.frame.groupby import DataFrameGroupBy, SeriesGroupBy

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Applying(Base):
    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`, or with `(func, keyword)` the frame as that keyword."""
        if isinstance(func, tuple):
            return func[0](*args, **{func[1]: self}, **kwargs)
        return func(self, *args, **kwargs)

    def agg(self, func: Any = None, axis: Axis = 0, **named: Any) -> Any:
        """An aggregate by name, a list of them, or for a DataFrame a dict by column."""
        refuse("agg", axis=is_across(axis), **dict.fromkeys(named, True))
        if isinstance(func, str):
            return self._whole._reduce(func)
        return _reductions.several(self._plan, self.ndim, func)

    aggregate = agg


class FrameApplying(Applying, FrameBase):
    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[True] = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[Series]: ...
    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[False],
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[DataFrame]: ...
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: bool = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[Any]:
        """Groups by labels, Series or levels of the index."""
        refuse("groupby", group_keys=not group_keys, observed=not observed)
        return DataFrameGroupBy(Groups(self, by, level, sort, dropna), as_index)

    def query(
        self,
        expr: str,
        *,
        parser: str = "pandas",
        engine: str | None = None,
        local_dict: Mapping[str, Any] | None = None,
        global_dict: None = None,
        resolvers: None = None,
        level: int = 0,
        inplace: bool = False,
    ) -> DataFrame:
        """The rows for which `expr` holds. `@name` is a variable of the caller."""
        from tamis.frame.query import evaluate

        check_choice("engine", engine, None, "python", "numexpr")
        refuse("query", parser=parser != "pandas", global_dict=global_dict)
        refuse("query", resolvers=resolvers, inplace=inplace)
        caller = sys._getframe(level + 1)
        own = caller.f_locals if local_dict is None else local_dict
        return self._frame[evaluate(self._frame, expr, {**caller.f_globals, **own})]


class SeriesApplying(Applying, SeriesBase):
    def map(self, func: Any, na_action: str | None = None, engine: None = None) -> Series:
        """Looks each value up in a dict, or in the index of a Series."""
        refuse("map", engine=engine)
        check_choice("na_action", na_action, None, "ignore")
        plan = self._plan
        if isinstance(func, SeriesBase):
            found = mapped(plan, self._column, func._plan)
        elif hasattr(func, "items") and not hasattr(func, "__missing__"):
            found = mapped(plan, self._column, list(func.items()))
        else:
            unsupported("map with a function", "use a dict, or a pipeline's MapRows")
        result = as_series(plan, found.named(self._series.name))
        return result.where(self._series.notna()) if na_action else result

    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: bool = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> SeriesGroupBy[Series]:
        """Groups by other Series, or by levels of the index."""
        refuse("groupby", group_keys=not group_keys, observed=not observed)
        return SeriesGroupBy(Groups(self, by, level, sort, dropna), as_index)
