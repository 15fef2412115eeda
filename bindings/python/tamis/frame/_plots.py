"""Plots, which pandas draws from the columns that they use."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from tamis.frame._boundary import called_with, collected
from tamis.frame._wrapping import is_lazy

#: The arguments that can name a column, by label or by position, and those that can list several.
_NAMING_ONE, _NAMING_SEVERAL = ("x", "c", "C", "s"), ("y", "by", "column", "xerr", "yerr")


def _named(options: Mapping[str, Any]) -> Iterator[Hashable]:
    """Whatever among a plot's arguments could be the label of a column."""
    for name in (*_NAMING_ONE, *_NAMING_SEVERAL):
        if is_lazy(given := options.get(name)):
            continue
        is_list = name in _NAMING_SEVERAL and isinstance(given, Iterable) and type(given) is not str
        for one in [given, *given] if is_list and given is not None else [given]:
            if one is not None and isinstance(one, Hashable) and not is_lazy(one):
                yield one


class Plots:
    """Of a frame, a Series, or their groups."""

    def _to_draw(self, wanted: list[Hashable] | None) -> Any:
        """The same in pandas, with at least the `wanted` columns. None stands for all."""
        raise NotImplementedError

    def _draw(self, method: str, chooser: str, options: dict[str, Any]) -> Any:
        """Calls pandas' `method`. Given the argument `chooser`, that uses only named columns."""
        import pandas as pd

        is_known = (
            options.get(chooser) is not None
            # Another backend has arguments of its own, and a number may be a position.
            and (options.get("backend") or pd.get_option("plotting.backend")) == "matplotlib"
            and not any(map(pd.api.types.is_integer, _named({**options, "s": None})))
        )
        data = self._to_draw(list(_named(options)) if is_known else None)
        given = {name: collected(one) for name, one in options.items()}
        return operator.attrgetter(method)(data)(**given)

    @property
    def plot(self) -> PlotAccessor:
        """Draws as pandas does: call it, or a kind such as `plot.bar`.

        It collects the columns that `x=`, `y=` and the like name, or without `y=` all of them.
        """
        return PlotAccessor(self)


class SeriesPlots(Plots):
    def hist(
        self,
        by: Any = None,
        ax: Any = None,
        grid: bool = True,
        xlabelsize: int | None = None,
        xrot: float | None = None,
        ylabelsize: int | None = None,
        yrot: float | None = None,
        figsize: tuple[float, float] | None = None,
        bins: Any = 10,
        backend: str | None = None,
        legend: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Draws a histogram of the values, or one for each group of `by`."""
        return self._draw("hist", "column", called_with(locals()))


class ColumnPlots(Plots):
    """Of a frame or of its groups."""

    def hist(
        self,
        column: Any = None,
        by: Any = None,
        grid: bool = True,
        xlabelsize: int | None = None,
        xrot: float | None = None,
        ylabelsize: int | None = None,
        yrot: float | None = None,
        ax: Any = None,
        sharex: bool = False,
        sharey: bool = False,
        figsize: tuple[float, float] | None = None,
        layout: tuple[int, int] | None = None,
        bins: Any = 10,
        backend: str | None = None,
        legend: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Draws a histogram of each column of numbers. With `column`, it collects only those."""
        return self._draw("hist", "column", called_with(locals()))


class FramePlots(ColumnPlots):
    def boxplot(
        self,
        column: Any = None,
        by: Any = None,
        ax: Any = None,
        fontsize: float | str | None = None,
        rot: float = 0,
        grid: bool = True,
        figsize: tuple[float, float] | None = None,
        layout: tuple[int, int] | None = None,
        return_type: str | None = None,
        backend: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """Draws a box of each column's quartiles. With `column`, it collects only those."""
        return self._draw("boxplot", "column", called_with(locals()))


class PlotAccessor:
    """What `plot` gives: call it, or one of its kinds. The arguments are pandas'."""

    def __init__(self, owner: Plots) -> None:
        self._owner = owner

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Draws a plot of the `kind=`, by default lines, and gives matplotlib's axes."""
        if args:
            return self._owner._to_draw(None).plot(*args, **kwargs)
        return self._owner._draw("plot", _chooser(kwargs.get("kind"), kwargs), kwargs)

    def _of_kind(self, kind: str, parameters: dict[str, Any]) -> Any:
        given = called_with(parameters)
        return self._owner._draw(f"plot.{kind}", _chooser(kind, given), given)

    def line(self, x: Hashable = None, y: Any = None, color: Any = None, **kwargs: Any) -> Any:
        """A line for each column of `y`, against `x` or the index."""
        return self._of_kind("line", locals())

    def bar(self, x: Hashable = None, y: Any = None, color: Any = None, **kwargs: Any) -> Any:
        """Upright bars for each row."""
        return self._of_kind("bar", locals())

    def barh(self, x: Hashable = None, y: Any = None, color: Any = None, **kwargs: Any) -> Any:
        """Level bars for each row."""
        return self._of_kind("barh", locals())

    def box(self, by: Any = None, **kwargs: Any) -> Any:
        """A box of each column's quartiles."""
        return self._of_kind("box", locals())

    def hist(self, by: Any = None, bins: Any = 10, **kwargs: Any) -> Any:
        """A histogram of all the columns, in the same bins."""
        return self._of_kind("hist", locals())

    def kde(
        self, bw_method: Any = None, ind: Any = None, weights: Any = None, **kwargs: Any
    ) -> Any:
        """A smooth estimate of each column's density. It needs scipy."""
        return self._of_kind("kde", locals())

    density = kde

    def area(self, x: Hashable = None, y: Any = None, stacked: bool = True, **kwargs: Any) -> Any:
        """Lines with the area under them filled."""
        return self._of_kind("area", locals())

    def pie(self, y: Hashable = None, **kwargs: Any) -> Any:
        """A slice for each row."""
        return self._of_kind("pie", locals())

    def scatter(self, x: Hashable, y: Hashable, s: Any = None, c: Any = None, **kwargs: Any) -> Any:
        """A dot for each row, of the size `s` and the colour `c`."""
        return self._of_kind("scatter", locals())

    def hexbin(
        self,
        x: Hashable,
        y: Hashable,
        C: Hashable = None,
        reduce_C_function: Callable[..., float] | None = None,
        gridsize: int | tuple[int, int] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Hexagons, coloured by how many rows fall in each, or by their values of `C`."""
        return self._of_kind("hexbin", locals())


def _chooser(kind: str | None, options: Mapping[str, Any]) -> str:
    """The argument that says which columns this kind of plot draws."""
    return "column" if kind in ("hist", "box") and options.get("y") is None else "y"
