"""The lazy Series."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from tamis.frame import (
    _align,
    _axes,
    _constructors,
    _describe,
    _indexing,
    _ordering,
    _reshape,
    _run,
    _windows,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    Keep,
    Ties,
    check_choice,
    is_across,
    no_attribute,
    refuse,
    unsupported,
)
from tamis.frame._assignment import refuse_chained
from tamis.frame._category_methods import CategoryMethods
from tamis.frame._dates import DateMethods
from tamis.frame._elementwise import mapped
from tamis.frame._groups import Groups
from tamis.frame._operators import series_method
from tamis.frame._plan import NULLABLE, Column
from tamis.frame._text import TextMethods
from tamis.frame._wrapping import as_frame, as_series
from tamis.frame.groupby import SeriesGroupBy
from tamis.frame.ndframe import NDFrame

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame


class Series(NDFrame):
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
        self._plan = _constructors.of_series(data, index, name)
        if dtype is not None:
            self._plan = self.astype(dtype)._plan

    @property
    def _column(self) -> Column:
        return self._plan.columns[0]

    @property
    def name(self) -> Hashable:
        """Its label."""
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
        """The number of rows, which this counts."""
        return (len(self),)

    @property
    def hasnans(self) -> bool:
        """Whether some value is null."""
        return bool(self.isna().any())

    @property
    def is_unique(self) -> bool:
        """Whether no value repeats."""
        return bool(self.nunique(dropna=False) == len(self))

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series", name)

    @overload
    def __getitem__(self, key: slice | list[Any] | Series | Callable[..., Any]) -> Series: ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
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
        """The labels of the rows."""
        return self.index

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Each value after its label."""
        yield from self.collect().items()

    def tolist(self) -> list[Any]:
        """The values."""
        return list(self)

    to_list = tolist

    def item(self) -> Any:
        """The value of a Series that has exactly one."""
        return self.limit(2)._without_labels().item()

    def rename(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        copy: bool | None = None,
        inplace: bool = False,
        level: None = None,
        errors: str = "ignore",
    ) -> Series:
        """The Series under another name, or with a dict under other labels."""
        refuse("rename", axis=is_across(axis), inplace=inplace, level=level)
        refuse("rename", errors=errors != "ignore")
        if callable(index) or hasattr(index, "items"):
            return self._of(_axes.relabelled(self._plan, index))
        return as_series(self._plan, self._column.named(index))

    def reindex(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        method: str | None = None,
        copy: bool | None = None,
        level: None = None,
        fill_value: Any = None,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> Series:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        refuse("reindex", axis=is_across(axis), level=level)
        if index is None:
            return self.copy()
        how = {"method": method, "limit": limit, "tolerance": tolerance}
        return self._of(_axes.with_rows_for(self._plan, self.index, index, fill_value, **how))

    def rename_axis(
        self,
        mapper: Any = NOT_GIVEN,
        *,
        index: Any = NOT_GIVEN,
        axis: Axis = 0,
        copy: bool | None = None,
        inplace: bool = False,
    ) -> Series:
        """Names the levels of the index."""
        refuse("rename_axis", axis=is_across(axis, ndim=1), inplace=inplace)
        names = index if mapper is NOT_GIVEN else mapper
        return self._of(_axes.with_axis_names(self._plan, "index", names))

    @overload
    def reset_index(
        self, level: Any = None, *, drop: Literal[False] = False, name: Hashable = ...
    ) -> DataFrame: ...
    @overload
    def reset_index(self, level: Any = None, *, drop: Literal[True]) -> Series: ...
    def reset_index(
        self,
        level: Any = None,
        *,
        drop: bool = False,
        name: Hashable = NOT_GIVEN,
        inplace: bool = False,
        allow_duplicates: bool = False,
    ) -> DataFrame | Series:
        """A DataFrame with the index in front, or with `drop=True` the Series without it."""
        refuse("reset_index", inplace=inplace, allow_duplicates=allow_duplicates)
        if drop:
            return self._of(_axes.reset(self._plan, level, drop=True))
        return self.to_frame(name).reset_index(level)

    def to_frame(self, name: Hashable = NOT_GIVEN) -> DataFrame:
        """A DataFrame of this one column."""
        own = 0 if self.name is None else self.name
        return as_frame(self._plan.single(self._column.named(own if name is NOT_GIVEN else name)))

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Series:
        """Whether each value lies between the bounds."""
        check_choice("inclusive", inclusive, "both", "neither", "left", "right")
        above = operator.ge if inclusive in ("both", "left") else operator.gt
        below = operator.le if inclusive in ("both", "right") else operator.lt
        result: Series = above(self, left) & below(self, right)
        return result

    def map(self, func: Any, na_action: str | None = None, engine: None = None) -> Series:
        """Looks each value up in a dict, or in the index of a Series."""
        refuse("map", engine=engine)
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

    def sort_values(
        self,
        *,
        axis: Axis = 0,
        ascending: bool | Sequence[bool] = True,
        inplace: bool = False,
        kind: str | None = None,
        na_position: Literal["first", "last"] = "last",
        ignore_index: bool = False,
        key: None = None,
    ) -> Series:
        """A stable sort."""
        refuse("sort_values", axis=is_across(axis), inplace=inplace, key=key)
        plan = _ordering.sort(self._plan, [self._column], ascending, na_position, kind)
        return self._of(plan.renumbered(ignore_index))

    def nlargest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The greatest values, without sorting the rest."""
        return self._of(_ordering.top(self._plan, [self._column], n, keep, ascending=False))

    def nsmallest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The least values, without sorting the rest."""
        return self._of(_ordering.top(self._plan, [self._column], n, keep, ascending=True))

    def duplicated(self, keep: Keep = "first") -> Series:
        """Whether each value repeats another."""
        return self._map_columns(lambda own: _ordering.duplicated(self._plan, [own], keep))

    def drop_duplicates(
        self, *, keep: Keep = "first", inplace: bool = False, ignore_index: bool = False
    ) -> Series:
        """Without the values that `duplicated` marks."""
        refuse("drop_duplicates", inplace=inplace)
        plan = _ordering.drop_duplicates(self._plan, [self._column], keep)
        return self._of(plan.renumbered(ignore_index))

    def dropna(
        self,
        *,
        axis: Axis = 0,
        inplace: bool = False,
        how: str | None = None,
        ignore_index: bool = False,
    ) -> Series:
        """Without the nulls."""
        refuse("dropna", axis=is_across(axis, ndim=1), inplace=inplace)
        plan = _ordering.drop_null_rows(self._plan, [self._column], how, thresh=None)
        return self._of(plan.renumbered(ignore_index))

    def value_counts(
        self,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        bins: None = None,
        dropna: bool = True,
    ) -> Series:
        """How often each value occurs. Ties stay in the order of first appearance."""
        refuse("value_counts", bins=bins)
        own = self._column
        plan = _ordering.value_counts(self._plan, [own], normalize, sort, ascending, dropna)
        [counts] = plan.columns
        return as_series(plan, counts._replace(dtype=NULLABLE) if own.dtype == NULLABLE else counts)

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

    add = series_method("add")
    sub = subtract = series_method("sub")
    mul = multiply = series_method("mul")
    truediv = div = divide = series_method("truediv")
    rtruediv = rdiv = series_method("rtruediv")
    floordiv, rfloordiv = series_method("floordiv"), series_method("rfloordiv")
    mod, rmod = series_method("mod"), series_method("rmod")
    pow, rpow = series_method("pow"), series_method("rpow")
    radd, rsub, rmul = series_method("radd"), series_method("rsub"), series_method("rmul")
    eq, ne, lt = series_method("eq"), series_method("ne"), series_method("lt")
    le, gt, ge = series_method("le"), series_method("gt"), series_method("ge")

    def count(self) -> Any:
        """The number of values that are not null."""
        return self._reduce("count")

    def nunique(self, dropna: bool = True) -> Any:
        """The number of distinct values."""
        return self._reduce("nunique", dropna=dropna)

    def quantile(self, q: float | Sequence[float] = 0.5, interpolation: str = "linear") -> Any:
        """The exact quantile, or several."""
        refuse("quantile", interpolation=interpolation != "linear")
        return self._reduce("quantile", q=q)

    def diff(self, periods: int = 1) -> Series:
        """The change since the row that is `periods` earlier."""
        return self._run_step(_windows.diff(periods))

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

    def corr(self, other: Series, method: str = "pearson", min_periods: int | None = None) -> float:
        """The correlation with another Series."""
        refuse("corr", min_periods=min_periods not in (None, 1))
        theirs = _align.column(self._plan, other)
        return _describe.correlations(self._plan, [(self._column, theirs)], method)[0]

    @property
    def cat(self) -> CategoryMethods:
        """The categories, and their codes."""
        return CategoryMethods(self)

    @property
    def dt(self) -> DateMethods:
        """The methods of datetimes and timedeltas."""
        return DateMethods(self)

    @property
    def str(self) -> TextMethods:
        """The methods of text and of lists."""
        return TextMethods(self)
