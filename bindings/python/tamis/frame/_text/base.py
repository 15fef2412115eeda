"""What all methods of text share: their input, and the dtypes of their results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tamis.expr import Expr
from tamis.frame import _casts, _dtypes, _gaps, _kinds, _objects
from tamis.frame._arguments import no_attribute
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._plan import ARROW, OBJECT, Column, Plan
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class TextBase(NoNewAttributes):
    def __init__(self, series: Series) -> None:
        self._series = series

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.str", name)

    def __iter__(self) -> NoReturn:
        raise TypeError("'StringMethods' object is not iterable")

    @property
    def _series_plan(self) -> Plan:
        return self._series._plan

    @property
    def _column(self) -> Column:
        return self._series._column

    @property
    def _text(self) -> Column:
        return _casts.only_text(self._series_plan, self._column)

    @property
    def _holds_objects(self) -> bool:
        return _dtypes.holds_objects(self._column) or _kinds.is_list(self._column)

    @property
    def _gives_objects(self) -> bool:
        return self._holds_objects or self._column.categories is not None

    def _in_dtype(self, result: Column) -> Column:
        """Lists are objects, and so is text that comes of objects or of categories."""
        if result.mixed:
            return result
        if _kinds.is_list(result) and self._column.dtype is not ARROW:
            return result._replace(dtype=OBJECT)
        if _dtypes.is_nullable(self._column):
            return result._replace(dtype=self._column.dtype)
        kind = _kinds.guessed_kind(result)
        if kind == "int":
            result = _gaps.noted(self._series_plan, result)
        if self._gives_objects and kind == "text":
            result = result._replace(dtype=OBJECT)
        return result._replace(read_with_none=self._column.read_with_none and result.value)

    def _wrapped(self, result: Column) -> Series:
        return as_series(self._series_plan, self._in_dtype(result).named(self._column.label))

    def _compute(self, build: Callable[..., Expr], *operands: Any) -> Series:
        return self._wrapped(self._series_plan.apply(build, self._text, *operands))

    def _in_python(self, function: Callable[[Any], Any], like: Any = None) -> Column:
        """For what the engine has no function: one of Python's, once for each distinct text.

        `like` is the type of the results, for when there are none to tell it.
        """
        found = _objects.mapped(self._series_plan, self._text, function)
        if like is not None and _kinds.guessed_kind(found) == "null":
            return self._series_plan.apply(lambda x: x.cast(like), found)
        return found

    def _table(self, names: Sequence[Hashable], columns: Sequence[Column]) -> DataFrame:
        named = map(Column.named, map(self._in_dtype, columns), names)
        return as_frame(self._series_plan.with_columns(named))
