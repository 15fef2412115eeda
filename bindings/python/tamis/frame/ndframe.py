"""All that a DataFrame and a Series have in common.

A method here has pandas' signature, refuses what only pandas supports, and leaves the work to a
function of a `Plan`. One whose signature differs between the two classes is in each of them.
"""

from __future__ import annotations

import io
import operator
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, overload

from tamis.expr import Expr
from tamis.frame import (
    _axes,
    _columns,
    _describe,
    _elementwise,
    _indexing,
    _kinds,
    _operators,
    _ordering,
    _output,
    _reductions,
    _reshape,
    _run,
    _windows,
    _writers,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    NumpyOptions,
    as_labels,
    is_across,
    is_list_like,
    only_defaults,
    refuse,
    refuse_numpy,
    unsupported,
)
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._indexers import At, ILoc, Loc
from tamis.frame._operators import in_place, symbol
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._windows import Step, Window
from tamis.frame._wrapping import as_frame, as_series
from tamis.pipeline import Pipeline, Report, RunOptions
from tamis.sinks import CSVSink, ExcelSink, JSONSink, ParquetSink, Sink, StorageOptions, Target
from tamis.source import Source
from tamis.stages import Stage

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame

#: These take labels only from an instance of pandas' own classes. Anything else is an array to
#: them, whose values they would number from 0 and line up by position.
_LIBRARIES_OF_PANDAS = ("pandas", "seaborn")


class NDFrame(NoNewAttributes):
    """Holds a frame's plan. Assignment replaces the plan, so no other frame sees the change."""

    ndim: ClassVar[int]
    _held: Plan
    #: What `index` and `columns` have handed out, by that name. Their names can be set in place.
    _axes: Mapping[str, pd.Index] = MappingProxyType({})
    _last_collected: tuple[Plan, Any] | None = None

    @classmethod
    def _of(cls, plan: Plan) -> Self:
        made = object.__new__(cls)
        made._held = plan
        return made

    @property
    def _plan(self) -> Plan:
        for axis, index in self._axes.items():
            self._held = self._held.with_names(axis, index.names)
        return self._held

    @_plan.setter
    def _plan(self, new: Plan) -> None:
        if self._axes:
            old = self._held
            stays = {
                "index": new.index is old.index and new.numbering is old.numbering,
                "columns": new.columns is old.columns,
            }
            self._axes = {axis: index for axis, index in self._axes.items() if stays[axis]}
        self._held = new

    def _axis(self, axis: str, make: Callable[[Plan], pd.Index]) -> pd.Index:
        """The same object for as long as the labels stay, so that `df.index.name = "k"` counts."""
        if axis not in self._axes:
            self._axes = {**self._axes, axis: make(self._plan)}
        return self._axes[axis]

    def _map_columns(self, change: Callable[[Column], Column]) -> Self:
        return self._of(self._plan.map_columns(change))

    def _compute(self, build: Callable[..., Expr], *operands: Any) -> Self:
        """An expression of each column and these operands."""
        plan = self._plan
        return self._map_columns(lambda column: plan.apply(build, column, *operands))

    def _resolved(self, given: Any) -> Any:
        """pandas calls a function that stands for an argument with the frame."""
        return given(self) if callable(given) else given

    # To the code of pandas and seaborn, a frame is its collected result.

    #: Makes pandas leave an operator to the reflected methods, which keep it lazy.
    __pandas_priority__ = 5000

    # A type checker would take this as leave to read anything.
    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            caller = sys._getframe().f_back
            library = caller and str(caller.f_globals.get("__name__")).partition(".")[0]
            if library not in _LIBRARIES_OF_PANDAS or name == "__pandas_priority__":
                return object.__getattribute__(self, name)
            if name == "__class__":
                import pandas as pd

                return pd.DataFrame if self.ndim == 2 else pd.Series
            # Kept while the plan stays, since pandas asks for one attribute at a time.
            if self._last_collected is None or self._last_collected[0] is not self._plan:
                self._last_collected = self._plan, self.collect()
            return getattr(self._last_collected[1], name)

    # Shape and labels

    def __repr__(self) -> str:
        plan = self._plan
        names = [repr(label) for label in labels(_columns.known(plan.columns))]
        names += ["..."] * _columns.is_partial(plan.columns)
        shown = f"columns=[{', '.join(names)}]" if self.ndim == 2 else f"name={names[0]}"
        index = f", index={labels(plan.index)}" if plan.index else ""
        return f"<lazy {type(self).__name__}: {shown}{index}; collect() or head() runs it>"

    def __bool__(self) -> NoReturn:
        raise ValueError(
            f"The truth value of a {type(self).__name__} is ambiguous. Combine conditions with"
            " & | ~, or use .empty, .any() or .all()."
        )

    def __len__(self) -> int:
        return _run.count(self._plan)

    @property
    def size(self) -> int:
        """The number of cells, which this counts."""
        return len(self) * len(self._plan.columns)

    @property
    def empty(self) -> bool:
        """Whether there are no cells. It stops at the first row."""
        return not self._plan.columns or not _run.count(self._plan.slice(0, 1))

    @property
    def index(self) -> pd.Index:
        """The labels of the rows, which this computes. Setting their name names the frame's."""
        return self._axis("index", _run.row_index)

    @index.setter
    def index(self, given: Any) -> None:
        self._plan = _axes.with_index(self._plan, given)

    @property
    def index_names(self) -> tuple[Hashable, ...]:
        """The names of the declared index. Nothing is computed."""
        return tuple(labels(self._plan.index))

    @property
    def loc(self) -> Loc:
        """Rows by label or by mask, and columns by label. Only one row is computed at once."""
        return Loc(self)

    @property
    def at(self) -> At:
        """One value by its labels, at once."""
        return At(self)

    @property
    def iloc(self) -> ILoc:
        """Rows and columns by position. Only one row is computed at once."""
        return ILoc(self)

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def get(self, key: Any, default: Any = None) -> Any:
        """`self[key]`, or `default` if there is no such label."""
        try:
            return self[key]
        except KeyError:
            return default

    def copy(self, deep: bool = True) -> Self:
        """A frame that later assignments to this one do not change. No data is copied."""
        return self._of(self._plan)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`, or with `(func, keyword)` the frame as that keyword."""
        if isinstance(func, tuple):
            return func[0](*args, **{func[1]: self}, **kwargs)
        return func(self, *args, **kwargs)

    def unstack(self, level: Any = -1, fill_value: Any = None, sort: bool = True) -> DataFrame:
        """Levels of the index to columns. It runs once at the call, to learn their labels."""
        refuse("unstack", sort=not sort)
        return as_frame(_reshape.unstack(self._plan, as_labels(level), fill_value, self.ndim == 1))

    # Rows

    def limit(self, count: int, *, offset: int = 0) -> Self:
        """At most `count` rows after the first `offset`. Unlike `head`, it is lazy."""
        if operator.index(count) < 0 or operator.index(offset) < 0:
            raise ValueError("limit takes a count and an offset that are not negative")
        return self._of(self._plan.slice(offset, count))

    def sort_index(
        self,
        *,
        axis: Axis = 0,
        level: Any = None,
        ascending: bool | Sequence[bool] = True,
        inplace: bool = False,
        kind: str | None = None,
        na_position: Literal["first", "last"] = "last",
        sort_remaining: bool = True,
        ignore_index: bool = False,
        key: None = None,
    ) -> Self:
        """A stable sort by the labels of the rows."""
        refuse("sort_index", axis=is_across(axis), inplace=inplace, key=key)
        refuse("sort_index", sort_remaining=not sort_remaining)
        keys = _ordering.levels_to_sort_by(self._plan, level, ascending)
        plan = _ordering.sort(self._plan, keys, ascending, na_position, kind)
        return self._of(plan.renumbered(ignore_index))

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        replace: bool = False,
        weights: None = None,
        random_state: int | None = None,
        axis: Axis = None,
        ignore_index: bool = False,
    ) -> Self:
        """Random rows. With a seed they are those of pandas, and the rows are counted now."""
        refuse("sample", replace=replace, weights=weights, axis=is_across(axis))
        return self._of(
            _ordering.sample(self._plan, n, frac, random_state).renumbered(ignore_index)
        )

    # Values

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

    # Operators

    __add__, __radd__, __iadd__ = symbol("add"), symbol("radd"), in_place("add")
    __sub__, __rsub__, __isub__ = symbol("sub"), symbol("rsub"), in_place("sub")
    __mul__, __rmul__, __imul__ = symbol("mul"), symbol("rmul"), in_place("mul")
    __truediv__, __rtruediv__, __itruediv__ = (
        symbol("truediv"),
        symbol("rtruediv"),
        in_place("truediv"),
    )
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        symbol("floordiv"),
        symbol("rfloordiv"),
        in_place("floordiv"),
    )
    __mod__, __rmod__, __imod__ = symbol("mod"), symbol("rmod"), in_place("mod")
    __pow__, __rpow__, __ipow__ = symbol("pow"), symbol("rpow"), in_place("pow")
    __and__, __rand__, __iand__ = symbol("and"), symbol("rand"), in_place("and")
    __xor__, __rxor__, __ixor__ = symbol("xor"), symbol("rxor"), in_place("xor")
    __lt__, __le__, __gt__, __ge__ = symbol("lt"), symbol("le"), symbol("gt"), symbol("ge")
    __eq__, __ne__ = symbol("eq"), symbol("ne")  # type: ignore[assignment]
    __ror__ = symbol("ror")
    __abs__ = abs

    @overload
    def __or__(self, other: Stage) -> Pipeline: ...
    @overload
    def __or__(self, other: Any) -> Self: ...
    def __or__(self, other: Any) -> Pipeline | Self:
        """With a stage, a pipeline over the frame's rows."""
        if isinstance(other, Stage):
            return self._as_source() | other
        return _operators.operate(self, "or", other)

    def __ior__(self, other: Any) -> Any:  # type: ignore[misc]
        return self | other if isinstance(other, Stage) else in_place("or")(self, other)

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __matmul__(self, other: Any) -> NoReturn:
        unsupported("the operator @", "multiply, then sum")

    __rmatmul__ = __matmul__

    def __invert__(self) -> Self:
        plan = self._plan
        return self._map_columns(lambda one: _operators.invert(plan, one))

    def __neg__(self) -> Self:
        return self._of(_operators.keeping_dtype(self._plan, operator.neg))

    def __pos__(self) -> Self:
        return self.copy()

    def __round__(self, decimals: int = 0) -> Self:
        return self.round(decimals)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Self:
        """numpy's functions that are operators stay lazy, and no other falls back to numpy."""
        if method != "__call__" or options:
            unsupported(f"numpy.{ufunc.__name__}", "to_numpy() gives an array")
        return _operators.ufunc(self, ufunc.__name__, inputs)

    # Reductions run at once, and give a scalar for a Series and a pandas Series for a DataFrame.
    # With `axis=1` they give a lazy Series.

    def _reduce(
        self, function: str, axis: Axis = 0, numeric_only: bool = False, **options: Any
    ) -> Any:
        if self.ndim == 2 and axis is None:
            unsupported(f"{function} with axis=None")
        by_row = is_across(axis, self.ndim)
        plan = _kinds.numeric_columns(self._plan, numeric_only and self.ndim == 2, by_row)
        if by_row:
            return as_series(plan, _reductions.of_rows(plan, function, **options).named(None))
        if is_list_like(options.get("q")):
            return _reductions.quantiles(plan, self.ndim, list(options["q"]))
        return _reductions.of_columns(plan, self.ndim, function, **options)

    def sum(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        min_count: int = 0,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The sum, which is null with fewer than `min_count` values."""
        refuse_numpy("sum", numpy)
        return self._reduce("sum", axis, numeric_only, skipna=skipna, min_count=min_count)

    def prod(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        min_count: int = 0,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The product, which is null with fewer than `min_count` values."""
        refuse_numpy("prod", numpy)
        return self._reduce("prod", axis, numeric_only, skipna=skipna, min_count=min_count)

    def mean(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The mean."""
        refuse_numpy("mean", numpy)
        return self._reduce("mean", axis, numeric_only, skipna=skipna)

    def median(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The exact median."""
        refuse_numpy("median", numpy)
        return self._reduce("median", axis, numeric_only, skipna=skipna)

    def min(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The least value."""
        refuse_numpy("min", numpy)
        return self._reduce("min", axis, numeric_only, skipna=skipna)

    def max(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The greatest value."""
        refuse_numpy("max", numpy)
        return self._reduce("max", axis, numeric_only, skipna=skipna)

    def std(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The standard deviation."""
        refuse_numpy("std", numpy)
        return self._reduce("std", axis, numeric_only, skipna=skipna, ddof=ddof)

    def var(
        self,
        *,
        axis: Axis = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """The variance."""
        refuse_numpy("var", numpy)
        return self._reduce("var", axis, numeric_only, skipna=skipna, ddof=ddof)

    def any(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether some value is true."""
        refuse("any", bool_only=bool_only)
        refuse_numpy("any", numpy)
        return self._reduce("any", axis, False, skipna=skipna)

    def all(
        self,
        *,
        axis: Axis = 0,
        bool_only: bool = False,
        skipna: bool = True,
        **numpy: Unpack[NumpyOptions],
    ) -> Any:
        """Whether every value is true."""
        refuse("all", bool_only=bool_only)
        refuse_numpy("all", numpy)
        return self._reduce("all", axis, False, skipna=skipna)

    def idxmin(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the least value."""
        refuse("idxmin", skipna=not skipna)
        return self._reduce("idxmin", axis, numeric_only)

    def idxmax(self, axis: Axis = 0, skipna: bool = True, numeric_only: bool = False) -> Any:
        """The label of the first row that has the greatest value."""
        refuse("idxmax", skipna=not skipna)
        return self._reduce("idxmax", axis, numeric_only)

    def agg(self, func: Any = None, axis: Axis = 0, **named: Any) -> Any:
        """An aggregate by name, a list of them, or for a DataFrame a dict by column."""
        refuse("agg", axis=is_across(axis), **dict.fromkeys(named, True))
        if isinstance(func, str):
            return self._reduce(func)
        return _reductions.several(self._plan, self.ndim, func)

    aggregate = agg

    def describe(self, percentiles: Any = None, include: Any = None, exclude: Any = None) -> Any:
        """Summary statistics, in pandas."""
        if self.ndim == 1:
            return _describe.describe(self._plan, percentiles, "all", None)[0]
        found = _describe.describe(self._plan, percentiles, include, exclude)
        return _describe.side_by_side(found).rename_axis(columns=list(self._plan.column_names))

    # Functions of the rows in order

    def _run_step(self, step: Step, numeric_only: bool = False) -> Self:
        plan = _kinds.numeric_columns(self._plan, numeric_only and self.ndim == 2)
        return self._of(plan.map_columns(lambda column: step(plan, column, ())))

    def _cumulative(
        self, function: str, axis: Axis, skipna: bool, numeric_only: bool, numpy: NumpyOptions
    ) -> Self:
        refuse(function, axis=is_across(axis))
        refuse_numpy(function, numpy)
        return self._run_step(_windows.cumulative(function, skipna), numeric_only)

    def cumsum(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The running sum."""
        return self._cumulative("cumsum", axis, skipna, numeric_only, numpy)

    def cumprod(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The running product."""
        return self._cumulative("cumprod", axis, skipna, numeric_only, numpy)

    def cummin(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The least value so far."""
        return self._cumulative("cummin", axis, skipna, numeric_only, numpy)

    def cummax(
        self,
        axis: Axis = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        **numpy: Unpack[NumpyOptions],
    ) -> Self:
        """The greatest value so far."""
        return self._cumulative("cummax", axis, skipna, numeric_only, numpy)

    def rank(
        self,
        axis: Axis = 0,
        method: str = "average",
        numeric_only: bool = False,
        na_option: str = "keep",
        ascending: bool = True,
        pct: bool = False,
    ) -> Self:
        """Each value's place in the order of its column, from 1."""
        refuse("rank", axis=is_across(axis))
        step = _windows.rank(method, ascending, na_option, pct, keeps_na=self.ndim == 1)
        return self._run_step(step, numeric_only)

    def shift(
        self,
        periods: int = 1,
        freq: None = None,
        axis: Axis = 0,
        fill_value: Any = None,
        suffix: None = None,
    ) -> Self:
        """The values of the row that is `periods` earlier."""
        refuse("shift", freq=freq, axis=is_across(axis), suffix=suffix)
        return self._run_step(_windows.shift(periods, fill_value))

    def pct_change(
        self, periods: int = 1, fill_method: None = None, freq: None = None, *, axis: Axis = 0
    ) -> Self:
        """The change since the row that is `periods` earlier, as a share of that."""
        refuse("pct_change", fill_method=fill_method, freq=freq, axis=is_across(axis))
        return self._run_step(_windows.pct_change(periods))

    def ffill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: None = None,
        limit_area: None = None,
    ) -> Self:
        """Fills each null with the last value before it."""
        refuse("ffill", axis=is_across(axis), inplace=inplace, limit=limit, limit_area=limit_area)
        return self._run_step(_windows.fill("ffill"))

    def bfill(
        self,
        *,
        axis: Axis = None,
        inplace: bool = False,
        limit: None = None,
        limit_area: None = None,
    ) -> Self:
        """Fills each null with the next value after it."""
        refuse("bfill", axis=is_across(axis), inplace=inplace, limit=limit, limit_area=limit_area)
        return self._run_step(_windows.fill("bfill"))

    def rolling(
        self,
        window: int,
        min_periods: int | None = None,
        center: bool = False,
        win_type: None = None,
        on: None = None,
        closed: str | None = None,
        step: None = None,
        method: str = "single",
    ) -> Window[Self]:
        """Windows of a number of rows."""
        refuse("rolling", win_type=win_type, on=on, closed=closed not in (None, "right"))
        refuse("rolling", step=step, method=method != "single")
        return Window(self._run_step, _windows.size_of(window), min_periods, center)

    def expanding(self, min_periods: int = 1, method: str = "single") -> Window[Self]:
        """Windows of all the rows so far."""
        refuse("expanding", method=method != "single")
        return Window(self._run_step, None, min_periods)

    # Running. `**options` are those of a pipeline's terminal, such as `progress=`.

    def _as_source(self) -> Source:
        """Also how a pipeline knows a frame, and reads it."""
        return _output.as_source(self._plan)

    def collect(self, **options: Unpack[RunOptions]) -> Any:
        """The result as pandas' DataFrame or Series."""
        frame = _run.to_pandas(self._plan, options)
        if self.ndim == 2:
            return frame
        series = frame.iloc[:, 0]
        series.name = self._plan.columns[0].label
        return series

    to_pandas = collect

    def head(self, n: int = 5, *, count: int | None = None) -> Any:
        """The first rows, in pandas. `limit` is the lazy form."""
        plan, n = self._plan, n if count is None else count
        return self._of(
            plan.slice(0, n) if n >= 0 else _indexing.rows_between(plan, 0, n)
        ).collect()

    def tail(self, n: int = 5) -> Any:
        """The last rows, in pandas."""
        return self._of(_indexing.rows_between(self._plan, -n, None if n else 0)).collect()

    def _without_labels(self) -> Any:
        """Collected for its values alone. Labels would keep a filter out of the scan."""
        return self._of(self._plan.renumbered()).collect()

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NOT_GIVEN) -> Any:
        """The values as numpy's array."""
        given = {} if na_value is NOT_GIVEN else {"na_value": na_value}
        return self._without_labels().to_numpy(dtype, copy, **given)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.to_numpy(dtype=dtype, copy=bool(copy))

    @property
    def values(self) -> Any:
        """The values as an array."""
        return self._without_labels().values

    def to_dict(self, *args: Any, **kwargs: Any) -> Any:
        """pandas' `to_dict` of the collected result, with any of its arguments."""
        return self.collect().to_dict(*args, **kwargs)

    def to_string(self, *args: Any, **kwargs: Any) -> Any:
        """pandas' `to_string` of the collected result, with any of its arguments."""
        return self.collect().to_string(*args, **kwargs)

    def to_arrow(self, **options: Unpack[RunOptions]) -> pa.Table:
        """The result as pyarrow's table, with the declared index in front."""
        return self._as_source().to_arrow(**_run.run_options(self._plan, options))

    def to_polars(self, **options: Unpack[RunOptions]) -> pl.DataFrame:
        """The result as polars' frame, with the declared index in front."""
        return self._as_source().to_polars(**_run.run_options(self._plan, options))

    def to_arrow_batches(
        self, batch_size: int | None = None, **options: Unpack[RunOptions]
    ) -> pa.RecordBatchReader:
        """A streaming reader."""
        source = self._as_source()
        return source.to_batches(batch_size, **_run.run_options(self._plan, options))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_arrow_batches().__arrow_c_stream__(requested_schema)

    def persist(self, name: str | None = None, **options: Unpack[RunOptions]) -> Self:
        """Runs now and keeps the rows in memory. With a name, the session's SQL can read them."""
        plan = _output.persist(self._plan, options)
        if name is not None:
            plan.session.register(name, as_frame(plan))
        return self._of(plan)

    def explain(self, mode: str = "all") -> str:
        """The "logical", "optimized" or "physical" plan, or "all". "analyze" runs it as well."""
        return _output.explain(self._plan, mode)

    def explain_write(self, path: Target, *, compression: str | None = "snappy") -> str:
        """What `write_parquet` would run. Nothing is written."""
        return f"write: {ParquetSink(path, compression)!r}\n{self.explain('physical')}"

    def profile(self) -> _output.ProfileResult:
        """Runs the frame, discards its rows, and measures that."""
        return _output.profile(self._plan)

    # Writing to a path, an s3:// URL or a file object. `write*` write as pipelines do, and `to_*`
    # as pandas does.

    def write(self, sink: Sink, **options: Unpack[RunOptions]) -> Report:
        """Streams every row to any sink."""
        return _output.write(self._plan, sink, options)

    def write_parquet(
        self,
        path: Target,
        *,
        compression: str | None = "snappy",
        overwrite: bool = False,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes a file. Only `overwrite=True` replaces one."""
        sink = ParquetSink(path, compression, storage_options=storage_options)
        if not overwrite:
            _writers.require_absent(sink, storage_options)
        return self.write(sink, **options)

    def write_csv(
        self,
        path: Target,
        *,
        sep: str = ",",
        header: bool = True,
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Writes or replaces a file, with the declared index in front."""
        return self.write(CSVSink(path, sep, header, storage_options=storage_options), **options)

    def to_parquet(
        self,
        path: Target | None = None,
        *,
        engine: str = "auto",
        compression: str | None = "snappy",
        index: bool | None = None,
        partition_cols: None = None,
        storage_options: StorageOptions = None,
        filesystem: None = None,
        **options: Unpack[RunOptions],
    ) -> bytes | None:
        """Writes or replaces a file, with the index as pandas saves it. No path gives its bytes."""
        refuse("to_parquet", engine=engine not in ("auto", "pyarrow"))
        refuse("to_parquet", partition_cols=partition_cols, filesystem=filesystem)
        buffer = io.BytesIO()
        target = buffer if path is None else path
        sink = ParquetSink(target, compression, storage_options=storage_options)
        _writers.write_with_metadata(self._plan, sink, index, options)
        return buffer.getvalue() if path is None else None

    def to_csv(
        self,
        path_or_buf: Any = None,
        *,
        sep: str = ",",
        na_rep: str = "",
        float_format: None = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        mode: str = "w",
        encoding: str | None = None,
        compression: str | None = "infer",
        quoting: int | None = None,
        quotechar: str = '"',
        lineterminator: str | None = None,
        chunksize: None = None,
        date_format: None = None,
        doublequote: bool = True,
        escapechar: None = None,
        decimal: str = ".",
        errors: str = "strict",
        storage_options: StorageOptions = None,
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Writes or replaces a file. Without a path, gives its text."""
        refuse(
            "to_csv",
            na_rep=na_rep != "",
            float_format=float_format,
            mode=mode != "w",
            encoding=encoding not in (None, "utf-8", "utf8", "UTF-8"),
            quoting=quoting not in (None, 0),
            quotechar=quotechar != '"',
            lineterminator=lineterminator not in (None, "\n"),
            chunksize=chunksize,
            date_format=date_format,
            doublequote=not doublequote,
            escapechar=escapechar,
            decimal=decimal != ".",
            errors=errors != "strict",
        )
        _writers.require_compression("to_csv", path_or_buf, compression)
        grid = _writers.as_grid(self._plan, index, header, columns, index_label)

        def sink(to: Target) -> Sink:
            return CSVSink(to, sep, _writers.has_header(header), storage_options=storage_options)

        return _writers.write_text(_writers.as_printed(grid), path_or_buf, sink, options)

    def to_json(
        self,
        path_or_buf: Any = None,
        *,
        orient: str | None = None,
        date_format: str | None = None,
        double_precision: None = None,
        force_ascii: bool = False,
        date_unit: None = None,
        default_handler: None = None,
        lines: bool = False,
        compression: str | None = "infer",
        index: bool | None = None,
        indent: None = None,
        storage_options: StorageOptions = None,
        mode: str = "w",
        **options: Unpack[RunOptions],
    ) -> str | None:
        """Records, without the index. Without a path, gives their text."""
        refuse("to_json", double_precision=double_precision, force_ascii=force_ascii)
        refuse("to_json", date_unit=date_unit, default_handler=default_handler)
        refuse("to_json", index=index, indent=indent, mode=mode != "w")
        _writers.require_compression("to_json", path_or_buf, compression)
        only_defaults("to_json", options.keys() - RunOptions.__annotations__.keys())
        if orient != "records" or self.ndim == 1:
            unsupported('to_json other than of a DataFrame with orient="records"')

        def sink(to: Target) -> Sink:
            return JSONSink(to, "lines" if lines else "array", storage_options=storage_options)

        records = _writers.as_records(self._plan, date_format)
        return _writers.write_text(records, path_or_buf, sink, options)

    def to_excel(
        self,
        excel_writer: Target,
        *,
        sheet_name: str = "Sheet1",
        na_rep: str = "",
        float_format: None = None,
        columns: Any = None,
        header: bool | Sequence[str] | None = True,
        index: bool = True,
        index_label: Any = None,
        startrow: int = 0,
        startcol: int = 0,
        engine: str | None = None,
        merge_cells: bool = False,
        inf_rep: None = None,
        freeze_panes: None = None,
        storage_options: StorageOptions = None,
        engine_kwargs: None = None,
        autofilter: bool = False,
        mode: Literal["fail", "replace"] = "fail",
        **options: Unpack[RunOptions],
    ) -> None:
        """Writes an xlsx workbook of one sheet. Only `mode="replace"` discards other sheets."""
        refuse(
            "to_excel",
            na_rep=na_rep != "",
            float_format=float_format,
            startrow=startrow != 0,
            startcol=startcol != 0,
            engine=engine not in (None, "openpyxl", "xlsxwriter"),
            merge_cells=merge_cells,
            inf_rep=inf_rep,
            freeze_panes=freeze_panes,
            engine_kwargs=engine_kwargs,
            autofilter=autofilter,
        )
        if hasattr(excel_writer, "sheets"):
            unsupported("to_excel with an ExcelWriter", "collect() gives a pandas object for it")
        has_header = _writers.has_header(header)
        sink = ExcelSink(
            excel_writer, sheet_name, has_header, mode=mode, storage_options=storage_options
        )
        _output.write(
            _writers.as_grid(self._plan, index, header, columns, index_label), sink, options
        )
