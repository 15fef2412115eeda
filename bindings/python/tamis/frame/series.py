"""The lazy Series."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from tamis.frame import _align, _describe, _indexing, _reshape, _run
from tamis.frame._arguments import (
    NOT_GIVEN,
    check_choice,
    is_listed,
    no_attribute,
    only_defaults,
    unsupported,
)
from tamis.frame._base import as_frame, as_series, lazy
from tamis.frame._categories import CategoryMethods
from tamis.frame._dates import DateMethods
from tamis.frame._elementwise import mapped
from tamis.frame._plan import Column
from tamis.frame._shared import Shared
from tamis.frame._text import Split, TextMethods

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame


class Series(Shared):
    """A column with pandas' methods, which only runs when a result is asked for."""

    ndim = 1
    #: What `str.split` made this of, so that `str[n]` can take a piece straight from the text.
    _split: Split | None = None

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
        from tamis.frame.session import implicit

        only_defaults("Series", options)
        if isinstance(own := lazy(data), Series):
            plan = (own if name is None else own.rename(name))._plan
        elif isinstance(data, Mapping):
            plan = _run.in_memory(implicit(), [data.values()], [name])
            plan = _indexing.labelled(plan, None, list(data))
        else:
            if data is None and index is None:
                data = []
            elif not is_listed(data) and not isinstance(data, tuple):
                data = [data] * (1 if index is None else len(index))
            plan = _run.in_memory(implicit(), [data], [name])
        self._plan = _indexing.labelled(plan, data, index)
        if dtype is not None:
            self._plan = self.astype(dtype)._plan

    @property
    def _column(self) -> Column:
        return self._plan.columns[0]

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
        """As `loc`, except that a slice of integers is by position, and one row is its value."""
        key = self._resolved(key)
        if isinstance(key, slice):
            return self._of(_indexing.subscripted(self._plan, key))
        found = self.loc[key]
        depth = len(key) if isinstance(key, tuple) else 1
        if isinstance(key, Series) or is_listed(key) or depth < len(self._plan.index):
            return found
        first = found.head(2)
        return first.iloc[0] if len(first) == 1 else found

    def __setitem__(self, key: Any, value: Any) -> None:
        self.loc[key] = value
        self._split = None

    def __iter__(self) -> Iterator[Any]:
        yield from self.collect()

    def __contains__(self, label: Any) -> NoReturn:
        unsupported("`in` with a Series", "use .isin([value]).any()")

    def items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.index, self, strict=True)

    def tolist(self) -> list[Any]:
        return list(self)

    to_list = tolist

    def item(self) -> Any:
        return self.head(2).item()

    def rename(self, index: Any = None, **options: Any) -> Series:
        """The Series under another name, or with a dict under other labels."""
        only_defaults("rename", options, errors="ignore")
        if callable(index) or isinstance(index, Mapping):
            return self._of(_indexing.relabelled(self._plan, index))
        return as_series(self._plan, self._column.named(index))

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
            found.to_numpy()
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
