"""Showing a frame: in print, in a notebook or as a plot."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable
from html import escape
from typing import TYPE_CHECKING, Any

from tamis.frame import _columns, _completion, _info, _plots
from tamis.frame._boundary import narrowed
from tamis.frame._excerpt import Excerpt
from tamis.frame._methods.formats import FrameFormats, SeriesFormats
from tamis.frame._methods.libraries import Libraries
from tamis.frame._plan import labels

if TYPE_CHECKING:
    import pandas as pd


class Display(Libraries):
    def __repr__(self) -> str:
        """Runs nothing, since debuggers and tracebacks call it."""
        plan = self._plan
        names = [repr(label) for label in labels(_columns.known(plan.columns))]
        names += ["..."] * _columns.is_partial(plan.columns)
        shown = f"columns=[{', '.join(names)}]" if self.ndim == 2 else f"name={names[0]}"
        index = f", index={labels(plan.index)}" if plan.index else ""
        return f"<lazy {type(self).__name__}: {shown}{index}; collect() or head() runs it>"

    def __str__(self) -> str:
        return Excerpt(self._plan, self.ndim).text

    def _repr_html_(self) -> str | None:
        return Excerpt(self._plan, self.ndim).html if self.ndim == 2 else None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How IPython shows it within a list, a tuple or a dict."""
        first, *rest = str(self).splitlines()
        with printer.group():
            printer.text(first)
            for line in rest:
                printer.break_()
                printer.text(line)

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        """Every form that a notebook shows, from one run."""
        try:
            excerpt = Excerpt(self._plan, self.ndim)
            text, html = excerpt.text, excerpt.html
        except Exception as error:
            # If this raised, IPython would run the plan again for each form, and show each failure.
            text = f"{type(error).__name__}: {error}"
            html = f'<pre style="color:#d32f2f">{escape(text)}</pre>'
        return {"text/plain": text} if html is None else {"text/plain": text, "text/html": html}


class FrameDisplay(Display, _plots.FramePlots, FrameFormats):
    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_completion.attributes(self._plan)})

    def _ipython_key_completions_(self) -> list[Hashable]:
        return _completion.keys(self._plan)

    def _to_draw(self, wanted: list[Hashable] | None) -> Any:
        return self._of(narrowed(self._plan, wanted)).collect()

    @property
    def axes(self) -> list[pd.Index]:
        """The labels of the rows, which this computes, and of the columns."""
        return [self._frame.index, self._frame.columns]

    def to_records(
        self, index: bool = True, column_dtypes: Any = None, index_dtypes: Any = None
    ) -> Any:
        """The rows as numpy's array of records."""
        rows = self.collect() if index else self._without_labels()
        return rows.to_records(index, column_dtypes, index_dtypes)

    def info(
        self,
        verbose: bool | None = None,
        buf: Any = None,
        max_cols: int | None = None,
        memory_usage: bool | str | None = None,
        show_counts: bool | None = None,
    ) -> None:
        """Prints the number of rows, each column's count and dtype, and `memory_usage`."""
        text = _info.of_frame(self._plan, verbose, max_cols, memory_usage, show_counts)
        (sys.stdout if buf is None else buf).write(text)

    def memory_usage(self, index: bool = True, deep: bool = False) -> pd.Series:
        """The bytes that the index and each column would take once collected."""
        import pandas as pd

        columns = self._frame.columns
        sizes = _info.memory_usage(self._plan, index, deep)
        return pd.Series(sizes, pd.Index(["Index"]).append(columns) if index else columns, "int64")


class SeriesDisplay(Display, _plots.SeriesPlots, SeriesFormats):
    def _to_draw(self, wanted: list[Hashable] | None) -> Any:
        return self.collect()

    @property
    def axes(self) -> list[pd.Index]:
        """The labels of the rows, which this computes, in a list."""
        return [self._series.index]

    @property
    def array(self) -> Any:
        """The values as pandas' extension array."""
        return self._without_labels().array

    def info(
        self,
        verbose: bool | None = None,
        buf: Any = None,
        max_cols: None = None,
        memory_usage: bool | str | None = None,
        show_counts: bool | None = True,
    ) -> None:
        """Prints the number of rows, the count of values, the dtype, and `memory_usage`."""
        if max_cols is not None:
            raise ValueError("max_cols= is for a DataFrame, since a Series has one column")
        text = _info.of_series(self._plan, verbose, memory_usage, show_counts is not False)
        (sys.stdout if buf is None else buf).write(text)

    def memory_usage(self, index: bool = True, deep: bool = False) -> int:
        """The bytes that it would take once collected."""
        return sum(_info.memory_usage(self._plan, index, deep))

    @property
    def nbytes(self) -> int:
        """The bytes that its values would take once collected."""
        return self.memory_usage(index=False)
