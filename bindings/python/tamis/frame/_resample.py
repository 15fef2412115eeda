"""What `resample` gives."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, Generic, TypeVar, cast

from tamis.frame import _align, _interpolation, _kinds, _nearest
from tamis.frame._arguments import Axis, is_across, no_attribute, refuse, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._plan import Plan, labels
from tamis.frame._rolling.base import Subject
from tamis.frame._time import periods
from tamis.frame._time.bins import Bins, Rule, times_of

#: The class of the frame that is resampled.
R = TypeVar("R")


class Resampler(NoNewAttributes, Generic[R]):
    """The rows of a frame in bins of time. Every result is lazy, and has the empty bins too."""

    def __init__(
        self, subject: Subject, rule: Rule, on: Any, level: Any, group_keys: bool = False
    ) -> None:
        #: The frame before any columns were selected.
        self._whole = subject.whole
        times = times_of(subject.whole, on, level)
        self._bins = Bins(subject.whole, times, rule, subject.keys)
        if on is not None and not subject.is_series:
            others = (one for one in subject.plan.columns if one.label != times.label)
            subject = subject._replace(plan=subject.plan.with_columns(others))
        self._subject, self._rule, self._group_keys = subject, rule, group_keys
        self._is_by_index = on is None and level is None

    def __repr__(self) -> str:
        return f"Resampler [freq={self._rule.freq}]"

    def __getitem__(self, key: Any) -> Resampler[Any]:
        other = copy.copy(self)
        other._subject = self._subject._replace(plan=self._whole).selected(key)
        return other

    def __getattr__(self, name: str) -> Resampler[Any]:
        if not name.startswith("_") and self._whole.has(name):
            return self[name]
        raise no_attribute("api.typing.Resampler", name)

    def _grouped(self) -> Any:
        subject, bins = self._subject, self._bins
        # A run drops the sort unless a result depends on it.
        plan = bins.in_order(subject.plan)
        keys = [*bins.outer, bins] if bins.outer else bins
        dropna = subject.groups is None or subject.groups.dropna
        refuse("resampling groups", dropna=not dropna, as_index=not subject.as_index)
        return subject.wrapped(plan).groupby(keys, group_keys=self._group_keys)

    def _call(self, method: str, *args: Any, **kwargs: Any) -> R:
        return cast(R, self._in_order_of_groups(getattr(self._grouped(), method)(*args, **kwargs)))

    def _in_order_of_groups(self, result: Any) -> Any:
        groups = self._subject.groups
        if groups is None or groups.sort:
            return result
        plan, keys = result._plan, groups.keys
        firsts = self._whole.group(keys)
        turn = plan.lookup(plan.index[: len(keys)], firsts, firsts.position())
        return result._of(plan.sort([turn]))

    def __iter__(self) -> Iterator[tuple[Any, R]]:
        yield from self._grouped()

    def __len__(self) -> int:
        return len(self._grouped())

    @property
    def ngroups(self) -> int:
        """The number of bins, which this counts."""
        return len(self)

    @property
    def groups(self) -> dict[Any, int]:
        """For each bin's label, how many rows are in it and before it."""
        return dict(self.size().cumsum().items())

    def get_group(self, name: Any) -> R:
        """The rows of the bin that has this label."""
        return cast(R, self._grouped().get_group(name))

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`."""
        return func(self, *args, **kwargs)

    # Fewer rows

    def size(self) -> Any:
        """The number of rows."""
        return self._call("size")

    def count(self) -> R:
        """The number of values that are not null."""
        return self._call("count")

    def nunique(self) -> R:
        """The number of distinct values."""
        return self._call("nunique")

    def sum(self, numeric_only: bool = False, min_count: int = 0) -> R:
        """The sum, which is null with fewer than `min_count` values."""
        return self._call("sum", numeric_only, min_count)

    def prod(self, numeric_only: bool = False, min_count: int = 0) -> R:
        """The product, which is null with fewer than `min_count` values."""
        return self._call("prod", numeric_only, min_count)

    def min(self, numeric_only: bool = False, min_count: int = 0) -> R:
        """The least value."""
        return self._call("min", numeric_only, min_count or -1)

    def max(self, numeric_only: bool = False, min_count: int = 0) -> R:
        """The greatest value."""
        return self._call("max", numeric_only, min_count or -1)

    def first(self, numeric_only: bool = False, min_count: int = 0, skipna: bool = True) -> R:
        """The earliest value that is not null."""
        return self._call("first", numeric_only, min_count or -1, skipna)

    def last(self, numeric_only: bool = False, min_count: int = 0, skipna: bool = True) -> R:
        """The latest value that is not null."""
        return self._call("last", numeric_only, min_count or -1, skipna)

    def mean(self, numeric_only: bool = False) -> R:
        """The mean."""
        return self._call("mean", numeric_only)

    def median(self, numeric_only: bool = False) -> R:
        """The exact median."""
        return self._call("median", numeric_only)

    def quantile(self, q: Any = 0.5, **kwargs: Any) -> R:
        """The exact quantile."""
        return self._call("quantile", q, **kwargs)

    def std(self, ddof: int = 1, numeric_only: bool = False) -> R:
        """The standard deviation."""
        return self._call("std", ddof, numeric_only=numeric_only)

    def var(self, ddof: int = 1, numeric_only: bool = False) -> R:
        """The variance."""
        return self._call("var", ddof, numeric_only=numeric_only)

    def sem(self, ddof: int = 1, numeric_only: bool = False) -> R:
        """The standard error of the mean."""
        return self._call("sem", ddof, numeric_only=numeric_only)

    def ohlc(self) -> Any:
        """The earliest, greatest, least and latest value, as open, high, low and close."""
        return self._call("ohlc")

    def agg(self, func: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As for groups: names or functions, alone, in a list, in a dict, or as keywords."""
        if isinstance(func, str) and func in vars(Resampler):
            return getattr(self, func)(*args, **kwargs)
        if callable(func):
            return self._by_function(func, *args, **kwargs)
        if self._subject.is_series:
            is_named = isinstance(func, dict)
            return (
                self._call("agg", **func) if is_named else self._call("agg", func, *args, **kwargs)
            )
        if func is not None and not isinstance(func, dict):
            return self._call("agg", func, *args, **kwargs)
        # What names its columns may name the times too, which groups leave out unless selected.
        groups = self[labels(self._whole.columns)]._grouped()[labels(self._whole.columns)]
        return self._in_order_of_groups(groups.agg(func, *args, **kwargs))

    aggregate = apply = agg

    def _by_function(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """A function that makes no one value of each column gets the rows of each bin."""
        try:
            result: Any = self._call("agg", func, *args, **kwargs)
        except (AttributeError, KeyError):
            return self._call("apply", func, *args, **kwargs)
        column = result._plan.columns[0]
        if column.mixed or _kinds.is_list(column):
            _, rows = next(iter(self if self._subject.is_series else self[column.label]))
            if getattr(func(rows.collect(), *args, **kwargs), "ndim", 0):
                return self._call("apply", func, *args, **kwargs)
        return result

    def transform(self, arg: Any, *args: Any, **kwargs: Any) -> R:
        """A function of each bin, with a value for each of its rows."""
        return cast(R, self._grouped().transform(arg, *args, **kwargs))

    # More rows

    def _with_grid(self) -> tuple[Plan, Plan]:
        """The frame under labels like those of the bins, and a row for each bin."""
        if not self._is_by_index:
            raise ValueError("upsampling needs the times as the index; call set_index first")
        bins, plan = self._bins, self._subject.within_groups().plan
        summary = plan.group([*bins.outer, bins.key], sort=True, dropna=True)
        times = bins.source
        if times.period:
            times = periods.asfreq(plan, times, self._rule.freq, self._rule.convention)
        plan = plan.replace(index=[*bins.outer, times])
        return plan, bins.listing(summary, at_closed_end=True)

    def _upsampled(self, method: str | None, limit: int | None = None, fill_value: Any = None) -> R:
        result = _nearest.conformed(*self._with_grid(), method, limit, fill_value)
        return cast(R, self._in_order_of_groups(self._subject.wrapped(result)))

    def asfreq(self, fill_value: Any = None) -> R:
        """The row at each bin's edge, if there is one."""
        return self._upsampled(None, fill_value=fill_value)

    def ffill(self, limit: int | None = None) -> R:
        """The last row at or before each bin's edge."""
        return self._upsampled("ffill", limit)

    def bfill(self, limit: int | None = None) -> R:
        """The first row at or after each bin's edge."""
        return self._upsampled("bfill", limit)

    def nearest(self, limit: int | None = None) -> R:
        """The row that is nearest to each bin's edge."""
        return self._upsampled("nearest", limit)

    def interpolate(
        self,
        method: str = "linear",
        *,
        axis: Axis = 0,
        limit: int | None = None,
        limit_direction: str = "forward",
        limit_area: str | None = None,
        order: int | None = None,
    ) -> R:
        """The values at each bin's edge, on the line between the rows around it."""
        refuse("interpolate", axis=is_across(axis))
        if self._bins.outer:
            unsupported("interpolating resampled groups", "use groupby().apply()")
        how = _interpolation.Method.of(method, order, limit, limit_direction, limit_area)
        plan, grid = self._with_grid()
        if self._bins.source.period:
            result = _interpolation.down(_nearest.conformed(plan, grid, None), how)
        else:
            # The rows between the edges take part, and are then left out.
            both = _align.join_labels(plan, grid.with_columns([grid.literal(True)]), "outer")
            both = both.sort(both.index)
            *columns, is_edge = both.columns
            result = _interpolation.down(both.with_columns(columns), how).filter(is_edge)
            result = result.replace(index=[grid.index[0].with_value(both.index[0].value)])
        return cast(R, self._subject.wrapped(result))
