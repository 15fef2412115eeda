"""Changing each value by itself."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import (
    _describe,
    _elementwise,
    _kinds,
    _operators,
    _run,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    NumpyOptions,
    check_choice,
    is_across,
    is_list_like,
    refuse,
    refuse_numpy,
    unsupported,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import labels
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
        """Converts every column, or those that a dict names."""
        refuse("astype", errors=errors != "raise")
        return self._of(_elementwise.astype(self._plan, dtype))

    def fillna(
        self, value: Any, *, axis: Axis = None, inplace: bool = False, limit: None = None
    ) -> Self:
        """Fills nulls with a scalar, a Series, or in a DataFrame a value for each column."""
        refuse("fillna", axis=is_across(axis), inplace=inplace, limit=limit)
        return self._of(_elementwise.fillna(self._plan, self.ndim, value))

    def where(
        self,
        cond: Any,
        other: Any = None,
        *,
        inplace: bool = False,
        axis: Axis = None,
        level: None = None,
    ) -> Self:
        """Keeps the values where `cond` holds, and takes `other` elsewhere."""
        refuse("where", inplace=inplace, axis=is_across(axis), level=level)
        cond, other = self._resolved(cond), self._resolved(other)
        return self._of(_elementwise.switch(self._plan, self.ndim, cond, other, keeps=True))

    def mask(
        self,
        cond: Any,
        other: Any = None,
        *,
        inplace: bool = False,
        axis: Axis = None,
        level: None = None,
    ) -> Self:
        """Takes `other` where `cond` holds."""
        refuse("mask", inplace=inplace, axis=is_across(axis), level=level)
        cond, other = self._resolved(cond), self._resolved(other)
        return self._of(_elementwise.switch(self._plan, self.ndim, cond, other, keeps=False))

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
        refuse("clip", inplace=inplace)
        refuse_numpy("clip", numpy)
        if is_across(axis) or (self.ndim == 2 and (is_list_like(lower) or is_list_like(upper))):
            unsupported("clip with a bound for each column")
        return self._of(_elementwise.clip(self._plan, self.ndim, lower, upper))

    def isin(self, values: Iterable[Any]) -> Self:
        """Whether each value is in a list or a Series, or in its column's list in a dict."""
        return self._of(_elementwise.isin(self._plan, self.ndim, values))

    def replace(
        self,
        to_replace: Any = None,
        value: Any = NOT_GIVEN,
        *,
        inplace: bool = False,
        regex: bool = False,
    ) -> Self:
        """Replaces whole values, or with `regex` the matches within text."""
        refuse("replace", inplace=inplace)
        return self._of(_elementwise.replace(self._plan, self.ndim, to_replace, value, regex))

    def abs(self) -> Self:
        """The absolute values."""
        return self._of(_operators.keeping_dtype(self._plan, Expr.abs))

    def round(self, decimals: int | dict[Any, int] = 0, **numpy: Unpack[NumpyOptions]) -> Self:
        """numpy's rounding. A DataFrame also takes a dict, and leaves what is not a number."""
        refuse_numpy("round", numpy)
        plan = self._plan
        if isinstance(decimals, dict):
            digits = decimals
        else:
            numbers = plan if self.ndim == 1 else _kinds.columns_of_kinds(plan, *_kinds.NUMBERS)
            digits = dict.fromkeys(labels(numbers.columns), operator.index(decimals))
        return self._map_columns(
            lambda one: (
                _operators.rounded(plan, one, digits[one.label]) if one.label in digits else one
            )
        )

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

    @property
    def str(self) -> TextMethods:
        """The methods of text and of lists."""
        return TextMethods(self._series)
