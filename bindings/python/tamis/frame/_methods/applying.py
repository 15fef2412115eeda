"""Functions of the caller's, groups, and expressions in text."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.frame import _align, _run
from tamis.frame._arguments import Axis, check_choice, is_across, is_our_frame, refuse, unsupported
from tamis.frame._calls import columns, elements, rows
from tamis.frame._calls.call import Call, is_calling, name_of, piped
from tamis.frame._elementwise import mapped
from tamis.frame._groups import Groups
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy
from tamis.frame.groupby import DataFrameGroupBy, SeriesGroupBy
from tamis.frame.query import Scope, evaluated, selection

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


def _as_result(plan: Plan, found: Column | Plan) -> Any:
    return as_series(plan, found) if isinstance(found, Column) else as_frame(found)


def _is_ufunc(func: Any) -> bool:
    return type(func).__name__ == "ufunc"


class Applying(Base):
    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """In a function that is being given pandas' rows or groups, this makes pandas' object.

        Such a function often builds a small Series for each, and a plan would take far longer.
        """
        if is_calling() and not is_our_frame(sys._getframe(1)):
            import pandas as pd

            made: Self = (pd.Series if cls.ndim == 1 else pd.DataFrame)(*args, **kwargs)
            return made
        return super().__new__(cls)

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`, or with `(func, keyword)` the frame as that keyword."""
        return piped(self, func, args, kwargs)

    def _transformed(self, result: Any) -> Any:
        """`result`, unless it lacks the labels of these rows."""
        plan, result = self._plan, lazy(result, self._plan.session)
        if is_lazy(result):
            own = result._plan
            is_known = own.rows is plan.rows and _align.share_labels(plan, own)
            if is_known or _run.row_index(own).equals(_run.row_index(plan)):
                return result
        raise ValueError("Function did not transform")


class FrameApplying(Applying, FrameBase):
    def apply(
        self,
        func: Any,
        axis: Axis = 0,
        raw: bool = False,
        result_type: Literal["expand", "reduce", "broadcast"] | None = None,
        args: Sequence[Any] = (),
        by_row: Literal[False, "compat"] = "compat",
        engine: str | None = None,
        engine_kwargs: None = None,
        **kwargs: Any,
    ) -> Any:
        """Calls `func` with each column as a lazy Series, or with `axis=1` with each row."""
        check_choice("result_type", result_type, None, "expand", "reduce", "broadcast")
        refuse("apply", engine=engine not in (None, "python"), engine_kwargs=engine_kwargs)
        plan, call = self._plan, Call("apply", func, args, kwargs)
        if not callable(func):
            each = call._replace(tries_each_value=bool(by_row))
            return self._named_or_several(each, is_across(axis))
        if _is_ufunc(func):
            return call.bound(self)
        if is_across(axis):
            return _as_result(plan, rows.of_rows(plan, call, raw, result_type))
        if raw:
            function, dtype = call.bound, rows.dtype_of_values(plan)
            call = Call("apply", lambda column: function(column.to_numpy(dtype)))
        return columns.of_each_column(plan, call, result_type)

    def _named_or_several(self, call: Call, across: bool) -> Any:
        plan, func = self._plan, call.function
        if isinstance(func, str):
            return columns.by_name(self, call, **({"axis": 1} if across else {}))
        if not columns.is_several(func):
            raise TypeError(f"{func!r} is neither a function nor the name of one")
        if not across:
            return columns.several_of_frame(plan, call)
        if isinstance(func, Mapping):
            unsupported("a dict of functions with axis=1", "select the rows, and pass a list")
        results = [self.apply(one, 1, args=call.args, **call.kwargs) for one in func]
        if any(result.ndim == 2 for result in results):
            unsupported("several functions with axis=1 that do not each give one value")
        found = columns.side_by_side(plan, results, list(map(name_of, func)), (None,))
        # pandas gathers the results of a row in one Series, which has one dtype.
        kinds = set(map(str, found.dtypes))
        return found.astype(float) if kinds == {"int64", "float64"} else found

    def agg(self, func: Any = None, axis: Axis = 0, *args: Any, **kwargs: Any) -> Any:
        """A function or the name of one, a list, a dict by column, or `row=(column, function)`."""
        if func is None and kwargs and not is_across(axis):
            return columns.named_of_frame(self._plan, kwargs)
        if callable(func):
            return self.apply(func, axis, args=args, **kwargs)
        return self._named_or_several(Call("agg", func, args, kwargs), is_across(axis))

    aggregate = agg

    def transform(self, func: Any, axis: Axis = 0, *args: Any, **kwargs: Any) -> DataFrame:
        """As `apply`, for functions that give a value for each row."""
        if callable(func):
            found = self.apply(func, axis, args=args, **kwargs)
        else:
            call = Call("transform", func, args, kwargs, tries_each_value=True)
            found = self._named_or_several(call, is_across(axis))
        result: DataFrame = self._transformed(found)
        return result

    def map(
        self, func: Callable[..., Any], na_action: str | None = None, **kwargs: Any
    ) -> DataFrame:
        """Calls `func` with each value."""
        if not callable(func):
            raise TypeError(f"map takes a function, not a {type(func).__name__}")
        check_choice("na_action", na_action, None, "ignore")
        plan, call = self._plan, Call("map", func, (), kwargs)
        return as_frame(plan.with_columns(elements.of_values(plan, plan.columns, call, na_action)))

    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[True] = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[Series]: ...
    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[False],
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[DataFrame]: ...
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
    ) -> DataFrameGroupBy[Any]:
        """Groups by labels, Series, arrays, Groupers, levels, or mappings of the index."""
        return DataFrameGroupBy(
            Groups(self, by, level, sort, dropna, observed, group_keys), as_index
        )

    def query(
        self,
        expr: str,
        *,
        parser: str = "pandas",
        engine: str | None = None,
        local_dict: Mapping[str, Any] | None = None,
        global_dict: Mapping[str, Any] | None = None,
        resolvers: Sequence[Mapping[str, Any]] | None = None,
        level: int = 0,
        inplace: bool = False,
    ) -> DataFrame:
        """The rows for which `expr` holds. `@name` is a variable of the caller."""
        scope = Scope.of_caller(level, parser, engine, local_dict, global_dict, resolvers)
        result: DataFrame = self._result(selection(self._frame, expr, scope)._plan, inplace)
        return result

    def eval(
        self,
        expr: str,
        *,
        inplace: bool = False,
        parser: str = "pandas",
        engine: str | None = None,
        local_dict: Mapping[str, Any] | None = None,
        global_dict: Mapping[str, Any] | None = None,
        resolvers: Sequence[Mapping[str, Any]] | None = None,
        level: int = 0,
    ) -> Any:
        """An expression over the columns, or lines such as `c = a + b` that assign to a copy."""
        scope = Scope.of_caller(level, parser, engine, local_dict, global_dict, resolvers)
        return evaluated(expr, scope, self._frame, self._frame, inplace)


class SeriesApplying(Applying, SeriesBase):
    def map(
        self, func: Any = None, na_action: str | None = None, engine: None = None, **kwargs: Any
    ) -> Series:
        """Calls a function with each value, or looks it up in a dict or the index of a Series."""
        refuse("map", engine=engine)
        check_choice("na_action", na_action, None, "ignore")
        plan, func = self._plan, kwargs.pop("arg", None) if func is None else func
        if hasattr(func, "__missing__") or (
            isinstance(func, Mapping) and not isinstance(func, dict)
        ):
            func = func.__getitem__ if hasattr(func, "__missing__") else dict(func)
        if callable(func):
            call = Call("map", func, (), kwargs)
            return as_series(plan, elements.of_values(plan, [self._column], call, na_action)[0])
        if isinstance(func, SeriesBase):
            found = mapped(plan, self._column, func._plan)
        elif hasattr(func, "items"):
            found = mapped(plan, self._column, list(func.items()))
        else:
            raise TypeError(f"map takes a function, a dict or a Series, not {func!r}")
        result = as_series(plan, found.named(self._series.name))
        return result.where(self._series.notna()) if na_action else result

    def apply(
        self,
        func: Any,
        args: Sequence[Any] = (),
        *,
        by_row: Literal[False, "compat"] = "compat",
        **kwargs: Any,
    ) -> Any:
        """Calls `func` with each value. If it returns Series, those are the rows of a frame."""
        import pandas as pd

        plan, call = self._plan, Call("apply", func, args, kwargs)
        if not callable(func):
            return self._named_or_several(call._replace(tries_each_value=bool(by_row)))
        if _is_ufunc(func) or not by_row:
            return call.bound(self)
        call = call.of(pd.Series) if func is type(self) else call
        return _as_result(plan, elements.expanded(plan, self._column, call))

    def _named_or_several(self, call: Call) -> Any:
        if isinstance(call.function, str):
            return columns.by_name(self, call)
        if not columns.is_several(call.function):
            raise TypeError(f"{call.function!r} is neither a function nor the name of one")
        return columns.several_of_series(self._series, call)

    def agg(self, func: Any = None, axis: Axis = 0, *args: Any, **kwargs: Any) -> Any:
        """A function of the whole Series or the name of one; or several, in a list or by label."""
        is_across(axis, 1)
        call = Call("agg", kwargs) if func is None else Call("agg", func, args, kwargs)
        if callable(func):
            return columns.results_of(self._plan, [(self._column, call)])[0]
        return self._named_or_several(call)

    aggregate = agg

    def transform(self, func: Any, axis: Axis = 0, *args: Any, **kwargs: Any) -> Any:
        """A function of each value, or else of the whole, that gives a value for each row."""
        is_across(axis, 1)
        call = Call("transform", func, args, kwargs, tries_each_value=True)
        if callable(func):
            return self._transformed(columns.results_of(self._plan, [(self._column, call)])[0])
        return self._transformed(self._named_or_several(call))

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
        """Groups by other Series, arrays, Groupers, levels, or mappings of the index."""
        return SeriesGroupBy(Groups(self, by, level, sort, dropna, observed, group_keys), as_index)
