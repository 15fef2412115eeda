"""Changing each value by itself."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import (
    _conversions,
    _describe,
    _dtypes,
    _elementwise,
    _kinds,
    _membership,
    _objects,
    _operator_rules,
    _replace,
    _run,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    NumpyOptions,
    check_choice,
    is_across,
    refuse,
    refuse_numpy,
    unsupported,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._text import TextMethods

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Values(Base):
    def isna(self) -> Self:
        """Whether each value is null. NaN is."""
        return self._compute(Expr.is_null)

    def notna(self) -> Self:
        """The opposite of `isna`."""
        return self._compute(Expr.is_not_null)

    isnull = isna
    notnull = notna

    def astype(self, dtype: Any, copy: bool | None = None, errors: str = "raise") -> Self:
        """Converts every column, or those that a dict names.

        With `errors="ignore"` a column that does not convert stays, which takes a pass to find.
        """
        check_choice("errors", errors, "raise", "ignore")
        if not isinstance(targets := _elementwise.as_mapping(dtype), Mapping):
            targets = dict.fromkeys(labels(self._plan.columns), dtype)
        return self._of(_conversions.converted(self._plan, targets, errors == "ignore"))

    def infer_objects(self, copy: bool | None = None) -> Self:
        """Gives each column of objects the dtype that holds them, if there is one."""
        plan = self._plan
        return self._map_columns(lambda one: _objects.narrowed(plan, one))

    def convert_dtypes(
        self,
        infer_objects: bool = True,
        convert_string: bool = True,
        convert_integer: bool = True,
        convert_boolean: bool = True,
        convert_floating: bool = True,
        dtype_backend: str = "numpy_nullable",
    ) -> Self:
        """In the dtypes that have `pd.NA`. Floats that are all whole become integers."""
        check_choice("dtype_backend", dtype_backend, "numpy_nullable", "pyarrow")
        wanted = {"text": convert_string, "int": convert_integer}
        wanted |= {"bool": convert_boolean, "float": convert_floating}
        plan = (self.infer_objects() if infer_objects else self)._plan
        kinds = {kind for kind, is_wanted in wanted.items() if is_wanted}
        return self._of(_conversions.to_nullable(plan, kinds, dtype_backend))

    def _with_values(self, plan: Plan, inplace: bool) -> Self:
        """Unlike pandas' other methods, those that change values give the frame even `inplace`."""
        self._result(plan, inplace)
        return self if inplace else self._of(plan)

    def _switch(
        self, cond: Any, other: Any, keeps: bool, inplace: bool, axis: Axis, level: None
    ) -> Self:
        refuse("where" if keeps else "mask", level=level)
        cond, other = (
            self._resolved(cond),
            self._resolved(math.nan if other is NOT_GIVEN else other),
        )
        across = is_across(axis, self.ndim)
        plan = _elementwise.switch(self._plan, self.ndim, cond, other, keeps, across)
        return self._with_values(plan, inplace)

    def fillna(
        self, value: Any, *, axis: Axis = None, inplace: bool = False, limit: int | None = None
    ) -> Self:
        """Fills nulls with a scalar, a Series, or in a DataFrame a value for each column."""
        if limit is not None and operator.index(limit) <= 0:
            raise ValueError("Limit must be greater than 0")
        plan, across = self._plan, is_across(axis, self.ndim)
        if across and (limit or len(set(_kinds.of_columns(plan, plan.columns))) > 1):
            unsupported("fillna with axis=1, and either limit= or columns of several dtypes,")
        return self._with_values(
            _elementwise.fillna(plan, self.ndim, value, across, limit), inplace
        )

    def where(
        self,
        cond: Any,
        other: Any = NOT_GIVEN,
        *,
        inplace: bool = False,
        axis: Axis = None,
        level: None = None,
    ) -> Self:
        """Keeps the values where `cond` holds, and takes `other` elsewhere."""
        return self._switch(cond, other, True, inplace, axis, level)

    def mask(
        self,
        cond: Any,
        other: Any = NOT_GIVEN,
        *,
        inplace: bool = False,
        axis: Axis = None,
        level: None = None,
    ) -> Self:
        """Takes `other` where `cond` holds."""
        return self._switch(cond, other, False, inplace, axis, level)

    def clip(
        self,
        lower: Any = None,
        upper: Any = None,
        *,
        axis: Axis = None,
        inplace: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """Limits values to the bounds. A null bound is no bound."""
        refuse_numpy("clip", numpy)
        has_series = any(hasattr(one, "iloc") and one.ndim == 1 for one in (lower, upper))
        across = is_across(axis, self.ndim) or (self.ndim == 2 and axis is None and not has_series)
        plan = _elementwise.clip(self._plan, self.ndim, lower, upper, across)
        return self._with_values(plan, inplace)

    def isin(self, values: Iterable[Any]) -> Self:
        """Whether each value is in a list or a Series, or in its column's list in a dict."""
        return self._of(_membership.isin(self._plan, self.ndim, values))

    def replace(
        self,
        to_replace: Any = None,
        value: Any = NOT_GIVEN,
        *,
        inplace: bool = False,
        regex: Any = False,
    ) -> Self:
        """Replaces whole values, or with `regex` the matches within text."""
        plan = _replace.replace(self._plan, self.ndim, to_replace, value, regex)
        return self._with_values(plan, inplace)

    def abs(self) -> Self:
        """The absolute values."""
        plan = self._plan
        return self._map_columns(lambda one: _operator_rules.absolute(plan, one))

    def round(self, decimals: Any = 0, **numpy: Unpack[NumpyOptions]) -> Self:
        """numpy's rounding. A DataFrame also takes a dict, and leaves what is not a number."""
        refuse_numpy("round", numpy)
        plan = self._plan
        if not isinstance(digits := _elementwise.as_mapping(decimals), Mapping):
            digits = dict.fromkeys(labels(plan.columns), decimals)
        exact = _run.types_on_demand(plan, plan.columns)

        def rounded(column: Column) -> Column:
            if column.label not in digits or column.categories:
                return column
            if self.ndim == 2 and _dtypes.holds_objects(column):
                return column
            is_number = column.mixed or _kinds.guessed_kind(column) in _kinds.NUMBERS
            if not is_number and _kinds.of_type(exact(column)) not in _kinds.NUMBERS:
                return column
            return _operator_rules.rounded(plan, column, operator.index(digits[column.label]))

        return self._map_columns(rounded)

    __abs__ = abs

    def __round__(self, decimals: int = 0) -> Self:
        return self.round(decimals)


class FrameValues(Values, FrameBase):
    @property
    def dtypes(self) -> pd.Series:
        """The dtypes that `collect` gives, which can take a pass over the input."""
        import pandas as pd

        return pd.Series(_run.dtypes(self._plan), _run.column_index(self._plan), dtype=object)

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> DataFrame:
        """The columns with some dtypes, which can take a pass over the input."""
        return self._frame._of(_describe.select_dtypes(self._plan, include, exclude))


class SeriesValues(Values, SeriesBase):
    @property
    def dtype(self) -> Any:
        """The dtype that `collect` gives, which can take a pass over the input."""
        return _run.dtypes(self._plan)[0]

    dtypes = dtype

    @property
    def hasnans(self) -> bool:
        """Whether some value is null."""
        return bool(self._series.isna().any())

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Series:
        """Whether each value lies between the bounds."""
        check_choice("inclusive", inclusive, "both", "neither", "left", "right")
        above = operator.ge if inclusive in ("both", "left") else operator.gt
        below = operator.le if inclusive in ("both", "right") else operator.lt
        result: Series = above(self._series, left) & below(self._series, right)
        return result

    def case_when(self, caselist: Sequence[tuple[Any, Any]]) -> Series:
        """For each row, the value of the first `(condition, value)` that holds, or its own."""
        if not caselist or any(len(case) != 2 for case in caselist):
            raise ValueError("caselist takes at least one pair of a condition and a replacement")
        cases = [(self._resolved(test), self._resolved(new)) for test, new in caselist]
        return self._series._of(self._plan.single(_elementwise.case_when(self._plan, cases)))

    @property
    def str(self) -> TextMethods:
        """The methods of text and of lists."""
        return TextMethods(self._series)
