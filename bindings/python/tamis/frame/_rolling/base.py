"""What all kinds of windows share: selecting columns, `agg`, pairs of columns, and groups."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar, cast

from tamis.expr import Expr, call, when
from tamis.frame import _align, _kinds
from tamis.frame._arguments import as_labels, is_list_like, no_attribute, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._axes import reset
from tamis.frame._constants import constant
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._time.bins import counted_out
from tamis.frame._wrapping import as_frame, as_series, is_lazy, lazy

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame._groups import Groups

#: The class of the frame that has the windows.
R = TypeVar("R")
W = TypeVar("W")
#: Makes a column from some windows and two columns of their rows.
PairMeasure = Callable[[W, Column, Column], Column]
#: numpy's functions that do to a Series what the methods of these names do.
_OF_NUMPY = ("sum", "mean", "min", "max")


class Subject(NamedTuple):
    """The frame, or the groups, that a window or a resampler goes over."""

    #: With the columns to work on.
    plan: Plan
    is_series: bool
    groups: Groups | None = None
    as_index: bool = True

    @property
    def whole(self) -> Plan:
        """With the columns that have not been selected, too."""
        return self.plan if self.groups is None else self.groups.plan

    @property
    def keys(self) -> Sequence[Column]:
        return () if self.groups is None else self.groups.keys

    def selected(self, key: Any) -> Subject:
        found = self.whole.find(as_labels(key))
        return self._replace(plan=self.plan.with_columns(found), is_series=not is_list_like(key))

    def within_groups(self) -> Subject:
        """Without the rows that are in no group."""
        if self.groups is None or not self.groups.dropna:
            return self
        return self._replace(plan=self.plan.filter(self.groups.has_keys))

    def wrapped(self, plan: Plan) -> Any:
        return as_series(plan, plan.columns[0]) if self.is_series else as_frame(plan)


def _one_of(place: Expr, *choices: Expr) -> Expr:
    """The choice at a place from 0, by halving, so that many make no deep plan."""
    if len(choices) == 1:
        return choices[0]
    half = len(choices) // 2
    later = _one_of(place - half, *choices[half:])
    return when(place < half).then(_one_of(place, *choices[:half])).otherwise(later)


class Window(NoNewAttributes, Generic[R]):
    """Windows over a frame or its groups. Each result is lazy, and skips nulls."""

    _name_in_pandas: ClassVar[str]
    #: The time of each row, if the windows go by that.
    _ticks: Column | None = None
    #: The column that `on` names, which results keep as it is.
    _on: Column | None = None
    _step: int | None = None
    #: Whether results stay in the frame's rows, since they are parts of a larger one.
    _is_part = False

    def __init__(self, subject: Subject, shape: dict[str, Any]) -> None:
        self._subject, self._shape = subject, shape

    def __repr__(self) -> str:
        given = (f"{name}={value}" for name, value in self._shape.items() if value is not None)
        return f"{self._name_in_pandas} [{','.join(given)}]"

    def __getitem__(self, key: Any) -> Window[Any]:
        return self._over(self._subject.selected(key))

    def __getattr__(self, name: str) -> Window[Any]:
        if not name.startswith("_") and self._subject.whole.has(name):
            return self[name]
        raise no_attribute(f"api.typing.{self._name_in_pandas}", name)

    def __iter__(self) -> Any:
        unsupported("iterating over windows", "use apply")

    def _over(self, subject: Subject) -> Self:
        other = copy.copy(self)
        other._subject = subject
        return other

    def pipe(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        """`func(self, ...)`."""
        return func(self, *args, **kwargs)

    def _measured(self, function: str, *columns: Column, **options: Any) -> Column:
        """One of the engine's window functions, of a column or of two."""
        plan, keys = self._subject.plan, self._subject.keys
        if len(columns) == 1 and self._ticks is None:
            return plan.window(function, columns[0], keys, **self._shape, **options)
        # Unlike a cast, adding refuses text.
        numbers = [plan.apply(lambda x: (x + 0.0).cast(float), one) for one in columns]
        times = [self._ticks] if self._ticks else []
        together = plan.apply(lambda *parts: call("tuple", *parts), *numbers, *times)
        return plan.window(function, together, keys, **self._shape, **options)

    def _columns(self, numeric_only: bool = False) -> list[Column]:
        subject = self._subject
        if subject.is_series:
            return list(subject.plan.columns)
        plan = _kinds.numeric_columns(subject.plan, numeric_only)
        # For windows, pandas does not count booleans as numbers.
        columns = (_kinds.columns_of_kinds(plan, *_kinds.NUMBERS) if numeric_only else plan).columns
        return [one for one in columns if not self._on or one.label != self._on.label]

    def _each(self, measure: Callable[[Column], Column], numeric_only: bool) -> R:
        results = [measure(one).named(one.label) for one in self._columns(numeric_only)]
        subject, on = self._subject, self._on
        if on and not subject.is_series and subject.plan.has(on.label):
            old = labels(subject.plan.columns)
            earlier = old[: old.index(on.label)]
            results.insert(sum(one.label in earlier for one in results), on)
        return cast(R, self._result(subject.plan.with_columns(results), subject.is_series))

    def _reduce(self, function: str, numeric_only: bool, **options: Any) -> R:
        return self._each(lambda one: self._measured(function, one, **options), numeric_only)

    def _laid_out(self, plan: Plan) -> Plan:
        """The rows of a result: every `step`th, or group by group."""
        groups = self._subject.groups
        if self._step:
            plan = plan.where(lambda at: at % self._step == 0, plan.position())
        if groups is None:
            return plan
        plan = groups.in_turn(plan)
        if self._on and not plan.has(self._on.label):
            # pandas then shows the times in place of the labels.
            return plan.replace(index=[*groups.keys, self._on])
        return plan

    def _result(self, plan: Plan, is_series: bool) -> Any:
        subject = self._subject._replace(is_series=is_series)
        if self._is_part:
            return subject.wrapped(plan)
        plan = self._laid_out(plan)
        if subject.as_index:
            return subject.wrapped(plan)
        return as_frame(reset(plan, list(range(len(subject.keys)))))

    def _by_function(self, func: Any, column: Column, *args: Any, **kwargs: Any) -> Column:
        part = self._over(
            self._subject._replace(plan=self._subject.plan.single(column), is_series=True)
        )
        part._is_part = True
        if getattr(func, "__module__", None) == "numpy" and func.__name__ in _OF_NUMPY:
            func = func.__name__
        if isinstance(func, str):
            method: Any = getattr(part, func)
            return cast(Column, method(*args, **kwargs)._column)
        apply: Any = part.apply
        return cast(Column, apply(func, args=args, kwargs=kwargs)._column)

    def agg(self, func: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Other methods by name, or functions: one, a list, a dict by column, or keywords."""
        subject = self._subject
        if func is None:
            results = [self._named(given).named(label) for label, given in kwargs.items()]
            return self._result(subject.plan.with_columns(results), is_series=False)
        if isinstance(func, str):
            return getattr(self, func)(*args, **kwargs)
        if callable(func):
            return self._each(lambda one: self._by_function(func, one, *args, **kwargs), False)
        if isinstance(func, dict) and subject.is_series:
            return self.agg(**func)
        if isinstance(func, dict):
            asked = [(one, func[one.label]) for one in subject.whole.find(func)]
        else:
            asked = [(one, func) for one in self._columns()]
        is_nested = not subject.is_series and any(isinstance(one, list | tuple) for _, one in asked)
        results = []
        for column, given in asked:
            for one in given if isinstance(given, list | tuple) else [given]:
                name = getattr(one, "__name__", one)
                label: Hashable = name if subject.is_series else column.label
                found = self._by_function(one, column, *args, **kwargs)
                results.append(found.named((label, name) if is_nested else label))
        names = (None, None) if is_nested else (None,)
        return self._result(subject.plan.replace(columns=results, column_names=names), False)

    aggregate = agg

    def _named(self, given: Any) -> Column:
        if self._subject.is_series:
            return self._by_function(given, self._subject.plan.columns[0])
        label, func = (given.column, given.aggfunc) if hasattr(given, "aggfunc") else given
        return self._by_function(func, self._subject.whole.key(label))

    def _paired(
        self, measure: PairMeasure[Self], other: Any, pairwise: bool | None, numeric_only: bool
    ) -> Any:
        """A measure of each column with a Series, with its namesake, or with every column."""
        subject = self._subject
        plan = subject.plan.with_columns(self._columns(numeric_only))
        if other is None:
            theirs, is_series, pairwise = (
                list(plan.columns),
                subject.is_series,
                pairwise is not False,
            )
        elif is_lazy(other := lazy(other, plan.session)):
            is_series = other.ndim == 1
            given = _kinds.numeric_columns(other._plan, numeric_only and not is_series)
            if subject.groups is None and self._ticks is None:
                plan, theirs = _align.outer_align(plan, given)
            else:
                theirs = _align.aligned_columns(plan, given)
        else:
            raise ValueError("other must be a DataFrame or a Series")
        window, ours = self._over(subject._replace(plan=plan)), list(plan.columns)
        if subject.is_series and is_series:
            name = ours[0].label if ours[0].label == theirs[0].label else None
            results = [measure(window, ours[0], theirs[0]).named(name)]
        elif subject.is_series or is_series:
            many, [lone] = (ours, theirs) if is_series else (theirs, ours)
            results = [measure(window, one, lone).named(one.label) for one in many]
        elif pairwise:
            table = [measure(window, one, its).named(one.label) for one in ours for its in theirs]
            return as_frame(_stacked(self._laid_out(plan.with_columns(table)), labels(theirs)))
        else:
            plan, its = _align.with_same_columns(plan, plan.with_columns(theirs))
            pairs = zip(plan.columns, its.columns, strict=True)
            results = [measure(window, one, other).named(one.label) for one, other in pairs]
        return self._result(plan.with_columns(results), subject.is_series and is_series)


def _stacked(plan: Plan, names: Sequence[Hashable]) -> Plan:
    """A row for each row and name. The columns come in runs, with one for each name."""
    count = len(names)
    each, place = counted_out(plan, plan.literal(0), plan.literal(count - 1), 1)
    name = each.apply(lambda place: _one_of(place, *map(constant, names)), place)
    runs = [plan.columns[at : at + count] for at in range(0, len(plan.columns), count)]
    return each.replace(
        index=[*plan.row_labels, name.named(plan.column_names[0])],
        columns=[each.apply(_one_of, place, *run).named(run[0].label) for run in runs],
    )
