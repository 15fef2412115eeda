"""The lazy Series."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from tamis.frame import _align, _axes, _constructors, _describe, _indexing, _reshape, _run
from tamis.frame._arguments import (
    NOT_GIVEN,
    check_choice,
    no_attribute,
    only_defaults,
    unsupported,
)
from tamis.frame._assignment import refuse_chained
from tamis.frame._base import as_frame, as_series
from tamis.frame._category_methods import CategoryMethods
from tamis.frame._dates import DateMethods
from tamis.frame._elementwise import mapped
from tamis.frame._ndframe import NDFrame
from tamis.frame._plan import Column, Plan
from tamis.frame._text import Split, TextMethods

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame


class Series(NDFrame):
    """A column with pandas' methods, which only runs when a result is asked for."""

    ndim = 1
    #: The plan that `str.split` gave, and what it made that of.
    _as_split: tuple[Plan, Split] | None = None

    def __init__(
        self,
        data: Any = None,
        index: Any = None,
        *,
        dtype: Any = None,
        name: Hashable = None,
        **options: Any,
    ) -> None:
        """From a list, an array, a dict, a Series or a scalar."""
        only_defaults("Series", options)
        self._plan = _constructors.of_series(data, index, name)
        if dtype is not None:
            self._plan = self.astype(dtype)._plan

    @property
    def _column(self) -> Column:
        return self._plan.columns[0]

    @property
    def _split(self) -> Split | None:
        """Until an assignment, `str[n]` can take a piece straight from the text that was split."""
        return self._as_split[1] if self._as_split and self._as_split[0] is self._plan else None

    @property
    def name(self) -> Hashable:
        return self._column.label

    @name.setter
    def name(self, label: Hashable) -> None:
        self._plan = self._plan.single(self._column.named(label))

    @property
    def dtype(self) -> Any:
        """The dtype that `collect` gives, which can take a pass over the input."""
        return _run.dtypes(self._plan)[0]

    dtypes = dtype

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def hasnans(self) -> bool:
        return bool(self.isna().any())

    @property
    def is_unique(self) -> bool:
        return bool(self.nunique(dropna=False) == len(self))

    def __getattr__(self, name: str) -> Any:
        raise no_attribute("Series", name)

    def __getitem__(self, key: Any) -> Any:
        """As `loc`, except that a slice of integers is by position."""
        key = self._resolved(key)
        if isinstance(key, slice):
            return self._of(_indexing.subscripted(self._plan, key))
        return self.loc[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        yardstick = object()
        refuse_chained(self, yardstick)
        self.loc[key] = value

    def __iter__(self) -> Iterator[Any]:
        yield from self._without_labels()

    def __contains__(self, label: Any) -> NoReturn:
        unsupported("`in` with a Series", "use .isin([value]).any()")

    def keys(self) -> pd.Index:
        return self.index

    def items(self) -> Iterator[tuple[Any, Any]]:
        yield from self.collect().items()

    def tolist(self) -> list[Any]:
        return list(self)

    to_list = tolist

    def item(self) -> Any:
        return self.limit(2)._without_labels().item()

    def rename(self, index: Any = None, **options: Any) -> Series:
        """The Series under another name, or with a dict under other labels."""
        only_defaults("rename", options)
        if callable(index) or hasattr(index, "items"):
            return self._of(_axes.relabelled(self._plan, index))
        return as_series(self._plan, self._column.named(index))

    def reindex(
        self,
        index: Any = None,
        *,
        method: str | None = None,
        fill_value: Any = None,
        limit: int | None = None,
        tolerance: Any = None,
        **options: Any,
    ) -> Series:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        only_defaults("reindex", options)
        return self._reindexed(
            index, None, fill_value, method=method, limit=limit, tolerance=tolerance
        )

    def to_frame(self, name: Hashable = NOT_GIVEN) -> DataFrame:
        own = 0 if self.name is None else self.name
        return as_frame(self._plan.single(self._column.named(own if name is NOT_GIVEN else name)))

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Series:
        check_choice("inclusive", inclusive, "both", "neither", "left", "right")
        above = operator.ge if inclusive in ("both", "left") else operator.gt
        below = operator.le if inclusive in ("both", "right") else operator.lt
        result: Series = above(self, left) & below(self, right)
        return result

    def map(self, func: Any, na_action: str | None = None, **options: Any) -> Series:
        """Looks each value up in a dict, or in the index of a Series."""
        only_defaults("map", options)
        check_choice("na_action", na_action, None, "ignore")
        plan = self._plan
        if isinstance(func, Series):
            found = mapped(plan, self._column, func._plan)
        elif hasattr(func, "items") and not hasattr(func, "__missing__"):
            found = mapped(plan, self._column, list(func.items()))
        else:
            unsupported("map with a function", "use a dict, or a pipeline's MapRows")
        result = as_series(plan, found.named(self.name))
        return result.where(self.notna()) if na_action else result

    def nlargest(self, n: int = 5, keep: str = "first") -> Series:
        return self._top(n, None, keep, ascending=False)

    def nsmallest(self, n: int = 5, keep: str = "first") -> Series:
        return self._top(n, None, keep, ascending=True)

    def duplicated(self, keep: Any = "first") -> Series:
        return as_series(self._plan, self._repeats(None, keep).named(self.name))

    def value_counts(
        self,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        *,
        dropna: bool = True,
        **options: Any,
    ) -> Series:
        """How often each value occurs. Ties stay in the order of first appearance."""
        only_defaults("value_counts", options)
        return self._value_counts(None, normalize, sort, ascending, dropna)

    def unique(self) -> Any:
        """The distinct values in the order of their first appearance, as an array."""
        groups = self._plan.group([self._column])
        found = as_series(groups.renumbered(), groups.index[0]).collect()
        return (
            found.to_numpy(copy=True)
            if found.dtype.kind in "biuf" and hasattr(found.dtype, "char")
            else found.array
        )

    def mode(self, dropna: bool = True) -> Series:
        """The most frequent values, sorted."""
        groups = self._plan.group([self._column], sort=True, dropna=dropna)
        size = groups.aggregate("size")
        top = groups.where(operator.eq, size, groups.broadcast("max", size))
        return as_series(top.renumbered(), groups.index[0])

    def explode(self, ignore_index: bool = False) -> Series:
        """One row for each item of its lists."""
        return self._of(_reshape.explode(self._plan, self._column).renumbered(ignore_index))

    def corr(self, other: Series, method: str = "pearson", **options: Any) -> Any:
        only_defaults("corr", options)
        theirs = _align.column(self._plan, other)
        return _describe.correlations(self._plan, [(self._column, theirs)], method)[0]

    @property
    def cat(self) -> CategoryMethods:
        return CategoryMethods(self)

    @property
    def dt(self) -> DateMethods:
        return DateMethods(self)

    @property
    def str(self) -> TextMethods:
        return TextMethods(self)
