"""What every part of a DataFrame and of a Series builds on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from tamis.expr import Expr
from tamis.frame import _align, _in_memory, _kinds, _run
from tamis.frame._arguments import KeywordOptions, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._in_pandas import SeenAsPandas
from tamis.frame._plan import Column, Plan

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series
    from tamis.frame.session import Session


# These three functions are the only imports in the package `frame` that go up: the methods that
# DataFrame and Series inherit must make those very classes, in a session that can read into them.


def as_frame(plan: Plan) -> DataFrame:
    from tamis.frame.dataframe import DataFrame

    return DataFrame._of(plan)


def as_series(plan: Plan, column: Column) -> Series:
    from tamis.frame.series import Series

    return Series._of(plan.single(column))


def default_session() -> Session:
    from tamis.frame.session import implicit

    return implicit()


def lazy(given: Any, session: Session | None = None) -> Any:
    """A DataFrame or a Series of pandas, such as `head` gives, as ours. Anything else stays."""
    if isinstance(given, FrameBase) or not hasattr(given, "iloc"):
        return given
    plan = _in_memory.of_pandas(given, session or default_session())
    return as_frame(plan) if given.ndim == 2 else as_series(plan, plan.columns[0])


class FrameBase(KeywordOptions, NoNewAttributes, SeenAsPandas):
    """Holds a frame's plan. Assignment replaces the plan, so no other frame sees the change."""

    ndim: ClassVar[int]
    _held: Plan
    #: What `index` and `columns` have handed out, by that name. Their names can be set in place.
    _axes: Mapping[str, pd.Index] = MappingProxyType({})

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

    @classmethod
    def _of(cls, plan: Plan) -> Self:
        made = object.__new__(cls)
        made._plan = plan
        return made

    def _map_columns(self, change: Callable[[Column], Column]) -> Self:
        """Changes every column's values and keeps its label."""
        plan = self._plan
        return self._of(plan.with_columns(change(old).named(old.label) for old in plan.columns))

    def _compute(self, build: Callable[..., Expr], *operands: Any) -> Self:
        """An expression of each column and these operands."""
        return self._map_columns(lambda column: self._plan.apply(build, column, *operands))

    def _resolved(self, given: Any) -> Any:
        """pandas calls a function that stands for an argument with the frame."""
        return given(self) if callable(given) else given

    def _per_column(self, given: Any) -> Callable[[Column], Any]:
        """Each column's operand: its namesake in a frame or a dict, or else the same for all."""
        given = lazy(given, self._plan.session)
        if isinstance(given, FrameBase) and given.ndim == 2:
            theirs = _align.aligned_columns(self._plan, given._plan)
            given = {found.label: found for found in theirs}
            if len(given) < len(theirs):
                unsupported("lining up columns whose labels repeat", "rename one of them")
        elif self.ndim == 2 and isinstance(given, dict):
            given = {label: _align.operand(self._plan, one) for label, one in given.items()}
        else:
            same = _align.operand(self._plan, given)
            return lambda column: _kinds.coerce_literal(self._plan, column, same)
        return lambda column: _kinds.coerce_literal(self._plan, column, given.get(column.label))

    def __bool__(self) -> NoReturn:
        raise ValueError(
            f"The truth value of a {type(self).__name__} is ambiguous. Combine conditions with"
            " & | ~, or use .empty, .any() or .all()."
        )

    def __len__(self) -> int:
        return _run.count(self._plan)

    @property
    def size(self) -> int:
        return len(self) * len(self._plan.columns)

    @property
    def empty(self) -> bool:
        return not self._plan.columns or not _run.count(self._plan.slice(0, 1))

    def copy(self, deep: bool = True) -> Self:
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
