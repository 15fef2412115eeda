"""A frame as text and as HTML. pandas lays out its ends, under pandas' display options."""

from __future__ import annotations

import functools
import shutil
from html import escape
from typing import Any

from tamis.frame import _info, _run
from tamis.frame._plan import Plan
from tamis.frame._survey import Survey


class Excerpt:
    """As much of a DataFrame or a Series as pandas would show, from one run."""

    def __init__(self, plan: Plan, ndim: int) -> None:
        self._plan = plan
        self._ends, self._length, self._freq = _shown_part(plan)
        if ndim == 1:
            self._ends = _run.only_column(self._ends, plan)

    @functools.cached_property
    def text(self) -> str:
        if self._is_summary:
            return _info.of_frame(self._plan)
        if self._ends.ndim == 2:
            return self._with_length(repr(self._ends), "[{} rows x ")
        # What comes after the footer could be taken for it.
        shown, listing, categories = repr(self._ends).partition("\nCategories (")
        rows, line_end, footer = shown.rpartition("\n")
        if self._freq and not getattr(self._ends.index, "freq", None):
            footer = f"Freq: {self._freq}, {footer}"
        return (
            rows + line_end + self._with_length(footer, "Length: {}, dtype") + listing + categories
        )

    @property
    def html(self) -> str | None:
        """None where pandas has no HTML, as for a Series."""
        if self._ends.ndim == 1:
            return None
        if self._is_summary:
            return f"<pre>{escape(self.text)}</pre>"
        table = self._ends._repr_html_()
        return table and self._with_length(table, "<p>{} rows ")

    @property
    def _is_summary(self) -> bool:
        """Whether pandas would show `info()` in place of the rows."""
        import pandas as pd

        is_asked = pd.get_option("display.large_repr") == "info"
        return is_asked and repr(self._ends).startswith(str(pd.DataFrame))

    def _with_length(self, shown: str, wording: str) -> str:
        """With the true number of rows in the footer, if there is one."""
        if not _has_footer():
            return shown
        before, found, after = shown.rpartition(wording.format(len(self._ends)))
        return before + wording.format(self._length) + after if found else shown


def _has_footer() -> bool:
    import pandas as pd

    return bool(pd.get_option("display.show_dimensions"))


def _limit(option: str, of_terminal: int) -> int | None:
    """The most rows or columns that are shown. As an option, 0 means as many as fit."""
    import pandas as pd

    most: int | None = pd.get_option(option)
    return of_terminal if most == 0 else most


def _shown_part(plan: Plan) -> tuple[Any, int, str | None]:
    """A frame of pandas that looks the same as the whole, and the whole's length and `freq`."""
    terminal, width = shutil.get_terminal_size(), len(plan.columns)
    most_rows = _limit("display.max_rows", terminal.lines)
    most_columns = _limit("display.max_columns", terminal.columns)
    side = max(1, (most_columns or width) // 2)
    hidden = width - 2 * side if most_columns and width > max(2, most_columns) else 0
    columns = list(plan.columns)
    fetched = plan.with_columns(columns[:side] + columns[-side:]) if hidden else plan
    if most_rows is None or not width:
        ends = _run.to_pandas(fetched)
        length, freq = len(ends), None
    else:
        found = Survey(fetched, most_rows)
        ends, length, freq = found.ends, found.length, found.freq
    if hidden:
        # The first column stands in for those that the dots will hide.
        ends = ends.iloc[:, [*range(side), *[0] * hidden, *range(side, 2 * side)]]
        ends.columns = _run.column_index(plan)
    return ends, length, freq
