"""The template of `to_csv`."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _casts, _kinds, _objects
from tamis.frame._arguments import refuse
from tamis.frame._constants import is_missing
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_series
from tamis.frame._writing import cells
from tamis.frame._writing.templates import Section, Slot, Template

if TYPE_CHECKING:
    import pyarrow as pa

FloatFormat = str | Callable[[float], object] | None
_QUOTINGS = {csv.QUOTE_MINIMAL: "needed", csv.QUOTE_ALL: "always", csv.QUOTE_NONE: "never"}


def simple_format(given: FloatFormat) -> tuple[int, str] | None:
    """The precision and the letter of a format such as "%.2f" or `"{:.2f}".format`."""
    text = getattr(given, "__self__", "") if getattr(given, "__name__", "") == "format" else given
    precision = r"0?(?:\.(\d\d?))?([feg])"
    found = re.fullmatch(f"%{precision}", str(text)) or re.fullmatch(f"{{:{precision}}}", str(text))
    return (int(found[1] or 6), found[2]) if found else None


def format_function(given: str | Callable[[float], object]) -> Callable[[float], object]:
    if callable(given):
        return given
    return given.format if "{" in given else given.__mod__


class Dialect(NamedTuple):
    """The arguments of `to_csv` that say how values are spelt."""

    sep: str
    na_rep: Any
    float_format: FloatFormat
    quoting: int
    quotechar: str | None
    lineterminator: str
    date_format: str | None
    doublequote: bool
    escapechar: str | None
    decimal: str

    def template(self, grid: cells.Grid, names_index: bool) -> Template:
        marks = (self.sep, self.quotechar or "", self.escapechar or "", self.decimal)
        refuse("to_csv", sep=not "".join(marks).isascii(), decimal=len(self.decimal) != 1)
        refuse("to_csv", quoting=self.quoting > csv.QUOTE_NONE, na_rep=self.na_rep is None)
        header = "".join(map(self._line, self._header(grid, names_index)))
        found = cells.as_pandas_holds(grid.plan, [*grid.levels, *grid.plan.columns])
        spelling = self._spelling(is_alone=len(found) == 1)
        slots = [
            Slot(
                self.sep if number else "",
                self._printed(grid.plan, column, own).named(column.label),
                spelling | {"quoting": self._quoting(column, own)},
            )
            for number, (column, own) in enumerate(found)
        ]
        return Template([Section(header, slots, self.lineterminator)])

    def _line(self, fields: Sequence[Any]) -> str:
        text = io.StringIO()
        csv.writer(
            text,
            delimiter=self.sep,
            quoting=self.quoting,  # type: ignore[arg-type]
            quotechar=self.quotechar,
            lineterminator=self.lineterminator,
            doublequote=self.doublequote,
            escapechar=self.escapechar,
        ).writerow(fields)
        return text.getvalue()

    def _header(self, grid: cells.Grid, names_index: bool) -> list[list[Any]]:
        names = ["" if one.label is None else one.label for one in grid.levels if names_index]
        rows = list(map(self._labels, grid.header))
        if len(rows) < 2:
            return [[*names, *row] for row in rows]
        if not grid.levels:
            return rows
        gap = [""] * (len(grid.levels) - 1 if names_index else 0)
        above = [[name, *gap, *row] for name, row in zip(grid.plan.column_names, rows, strict=True)]
        return [*above, [*names, *[""] * len(rows[0])]] if any(names) else above

    def _labels(self, given: list[Any]) -> list[Any]:
        kinds = set(map(_kinds.of_scalar, given))
        if kinds == {"datetime"}:
            import pandas as pd

            times = pd.Index(given)
            return list(times.strftime(self.date_format) if self.date_format else times.astype(str))
        if kinds == {"float"} and self.float_format:
            return list(map(format_function(self.float_format), given))
        return [self.na_rep if is_missing(label) else label for label in given]

    def _spelling(self, is_alone: bool) -> dict[str, Any]:
        def field(text: Any) -> str:
            if is_alone and text == "":
                # Readers skip an empty line.
                return 2 * (self.quotechar or '"')
            twice = self._line([text, text]).removesuffix(self.lineterminator)
            return twice[: len(twice) // 2]

        precision, notation = simple_format(self.float_format) or (None, None)
        return {
            **self._asdict(),
            "format": "csv",
            # Without quotes, the delimiter stands in: it is escaped in any case.
            "quotechar": self.quotechar or self.sep,
            "null": field(self.na_rep),
            "empty": field(""),
            "precision": precision,
            "notation": notation,
        }

    def _quoting(self, column: Column, own: pa.DataType) -> str:
        if self.quoting != csv.QUOTE_NONNUMERIC:
            return _QUOTINGS[self.quoting]
        refuse("to_csv of objects of several types", quoting=column.mixed is not None)
        kind = _kinds.of_type(own)
        is_formatted = kind == "float" and (self.float_format or self.decimal != ".")
        return "needed" if _kinds.are_numbers(kind) and not is_formatted else "always"

    def _printed(self, plan: Plan, column: Column, own: pa.DataType) -> Column:
        """Text for the values that the sink does not spell as pandas does."""
        from pyarrow import types

        kind = _kinds.of_type(own)
        if column.mixed:
            return _objects.as_text(plan, column)
        if self.date_format and (kind == "datetime" or column.period):
            dated: Column = as_series(plan, column).dt.strftime(self.date_format)._plan.columns[0]
            return dated
        if kind in ("datetime", "timedelta"):
            return _casts.to_text(plan, column, own)
        if types.is_floating(own) and self.float_format and not simple_format(self.float_format):
            spell, decimal = format_function(self.float_format), self.decimal
            return cells.spelt_by(plan, column, lambda x: str(spell(x)).replace(".", decimal, 1))
        if types.is_nested(own) or types.is_binary(own) or types.is_large_binary(own):
            return cells.spelt_by(plan, column, cells.python_text)
        return column
