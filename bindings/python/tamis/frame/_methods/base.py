"""What every family of methods stands on: the plan, and running it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, cast

from tamis.expr import Expr
from tamis.frame import (
    _kinds,
    _output,
    _run,
)
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._plan import Column, Plan
from tamis.frame._windows import Step
from tamis.pipeline import RunOptions
from tamis.source import Source

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self, Unpack

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Base(NoNewAttributes):
    """Holds a frame's plan. Assignment replaces the plan, so no other frame sees the change."""

    ndim: ClassVar[int]
    _held: Plan
    #: What `index` and `columns` have handed out, by that name. Their names can be set in place.
    _axes: Mapping[str, pd.Index] = MappingProxyType({})
    _last_collected: tuple[Plan, Any] | None = None
    #: What `attrs` has handed out, which can be changed in place.
    _attrs: dict[Hashable, Any] | None = None

    @classmethod
    def _of(cls, plan: Plan) -> Self:
        if not plan.rows.ordered and plan.numbering.first_columns is None:
            plan.numbering.first_columns = [*plan.index, *plan.columns]
        made = object.__new__(cls)
        made._held = plan
        return made

    @property
    def _plan(self) -> Plan:
        for axis, index in self._axes.items():
            self._held = self._held.with_names(axis, index.names)
        if self._attrs is not None:
            self._held = self._held.with_attrs(self._attrs)
        return self._held

    @_plan.setter
    def _plan(self, new: Plan) -> None:
        if self._axes:
            old = self._held
            stays = {
                "index": new.index is old.index
                and new.numbering is old.numbering
                and new.rows is old.rows,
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
    def attrs(self) -> dict[Hashable, Any]:
        """The user's own notes on a frame, which frames that are made of it start with."""
        if self._attrs is None:
            self._attrs = copy.deepcopy(dict(self._held.attrs))
        return self._attrs

    @attrs.setter
    def attrs(self, given: Mapping[Hashable, Any]) -> None:
        self._attrs = dict(given)

    def copy(self, deep: bool = True) -> Self:
        """A frame that later assignments to this one do not change. No data is copied."""
        return self._of(self._plan)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def _run_step(self, step: Step, numeric_only: bool = False) -> Self:
        plan = _kinds.numeric_columns(self._plan, numeric_only and self.ndim == 2)
        return self._of(plan.map_columns(lambda column: step(plan, column, ())))

    def _as_source(self) -> Source:
        """Also how a pipeline knows a frame, and reads it."""
        return _output.as_source(self._plan)

    def collect(self, **options: Unpack[RunOptions]) -> Any:
        """The result as pandas' DataFrame or Series."""
        return (_run.to_pandas if self.ndim == 2 else _run.to_series)(self._plan, options)

    to_pandas = collect

    def _without_labels(self) -> Any:
        """Collected for its values alone. Labels would keep a filter out of the scan."""
        return self._of(self._plan.renumbered()).collect()

    def _result(self, plan: Plan, inplace: bool) -> Any:
        """A frame of `plan`. With `inplace`, this frame takes the plan, and None is returned."""
        if not inplace:
            return self._of(plan)
        self._plan = plan
        return None

    @property
    def _whole(self) -> Any:
        """Itself, for a method that calls one of another family."""
        return self


class FrameBase(Base):
    @property
    def _frame(self) -> DataFrame:
        """Itself, typed with the methods of every family."""
        return cast("DataFrame", self)


class SeriesBase(Base):
    @property
    def _series(self) -> Series:
        """Itself, typed with the methods of every family."""
        return cast("Series", self)

    @property
    def _column(self) -> Column:
        return self._plan.columns[0]
