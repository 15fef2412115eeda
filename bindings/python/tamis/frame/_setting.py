"""Assignment to some cells of a frame: which value goes where, and what dtype comes of it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _align, _in_memory, _keys, _kinds, _objects, _positions, _run
from tamis.frame._arguments import is_list_like
from tamis.frame._constants import is_missing, narrowest
from tamis.frame._elementwise import Change, choose, put
from tamis.frame._plan import OBJECT, Column, Plan
from tamis.frame._positions import Positions
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.errors import UnsupportedOperationError


@dataclasses.dataclass
class TargetRows:
    """The rows of `plan` that take new values: by a condition, by position, or else all."""

    plan: Plan
    condition: Column | None = None
    positions: Positions | None = None
    #: Whether the key was one label or position, so that a list goes across the columns.
    is_one: bool = False

    @property
    def is_everything(self) -> bool:
        return self.condition is None and self.positions is None

    @functools.cached_property
    def mask(self) -> Column:
        if self.positions is not None:
            return self.plan.apply(Expr.is_not_null, self.place)
        return self.condition or self.plan.literal(True)

    @functools.cached_property
    def place(self) -> Column:
        """Which of a list of values each of these rows takes."""
        if self.positions is not None:
            return _positions.places(self.plan, self.positions)
        return self.plan.position([self.condition] if self.condition else [])

    @functools.cached_property
    def count(self) -> int:
        if self.positions is not None:
            return len(self.positions)
        return _run.count(self.plan.filter(self.condition) if self.condition else self.plan)

    def in_turn(self, source: Plan, length: int) -> list[Column]:
        """The columns of `source`, whose rows go to these in order. A lone one goes to all."""
        if length != 1 and length != self.count:
            raise ValueError(
                "Must have equal len keys and value when setting with an iterable:"
                f" {self.count} rows, {length} values"
            )
        place = self.plan.literal(0) if length == 1 else self.place
        return _positions.gathered(self.plan, place, source, has_gaps=False)

    def lined_up(self, source: Plan) -> list[Column]:
        """The columns of `source`, whose rows go to those with their labels."""
        plan = self.plan
        if (
            self.is_everything
            or _align.share_labels(plan, source)
            or not _align.has_repeats(source)
        ):
            return _align.aligned_columns(plan, source)
        own = plan.filter(self.mask).sort([self.place])
        found = _align.aligned_columns(own, source)
        return [one.with_value(plan.rows.adopt(one.value)) for one in found]


@dataclasses.dataclass
class TargetColumns:
    """The columns that take new values."""

    labels: Sequence[Hashable]
    #: None for a new column.
    positions: Sequence[int | None]
    #: Whether the key was one label or position, so that a list goes down the rows.
    is_one: bool = False

    @classmethod
    def at(cls, plan: Plan, positions: Positions, is_one: bool) -> TargetColumns:
        return cls([plan.columns[at].label for at in positions], list(positions), is_one)

    @classmethod
    def labelled(cls, plan: Plan, key: Any) -> TargetColumns:
        """What a key of `loc` names. A label that the plan lacks is a new column."""
        key = _keys.computed(key)
        try:
            found = _keys.by_label(_run.column_index(plan), key)
        except KeyError:
            if isinstance(key, slice) or _keys.is_mask(key):
                raise
            if not is_list_like(key):
                return cls([plan.padded(key)], [None], is_one=True)
            each = [cls.labelled(plan, one) for one in key]
            return cls(
                [label for one in each for label in one.labels],
                [at for one in each for at in one.positions],
            )
        return cls.at(plan, found.positions, found.labels is None)


def is_several(value: Any) -> bool:
    """Whether a value to assign holds several, as a tuple does."""
    return is_lazy(value) or is_list_like(value) or isinstance(value, tuple)


def as_series(value: Mapping[Any, Any], dtype: Any = None) -> Any:
    import pandas as pd

    return pd.Series(dict(value), dtype=dtype)


def _as_list(value: Any) -> Any:
    """Several values as something that has a length and takes positions."""
    if isinstance(value, set | frozenset):
        raise TypeError("a set has no order, and so cannot be assigned")
    value = _keys.computed(value)
    return (
        value.array if hasattr(value, "array") else value if hasattr(value, "ndim") else list(value)
    )


def table_columns(value: Any) -> list[Any] | None:
    """The columns of a two-dimensional array or of a list of rows. None for anything else."""
    if hasattr(value, "ndim"):
        return list(value.T) if value.ndim == 2 else None
    if not value or not all(map(is_several, value)):
        return None
    import numpy as np

    rows = [list(row) for row in value]
    if len(set(map(len, rows))) > 1:
        raise ValueError("setting an array element with a sequence: the rows differ in length")
    is_numeric = all(_kinds.of_scalar(one) in _kinds.NUMBERS for one in rows[0])
    # As one array, a row of integers and fractions is all floats.
    if is_numeric and (array := np.array(rows)).dtype.kind in "if":
        return list(array.T)
    return [list(column) for column in zip(*rows, strict=True)]


def across(columns: TargetColumns, value: Any, by_label: bool) -> list[Any]:
    """A scalar for each column."""
    count = len(columns.labels)
    if not is_several(value):
        return [value] * count
    if isinstance(value, Mapping) or (by_label and hasattr(value, "iloc")):
        if columns.is_one or getattr(value, "ndim", 1) == 2:
            raise ValueError(f"Incompatible indexer with {type(value).__name__}")
        by_column = dict(value.items())
        return [by_column.get(label, math.nan) for label in columns.labels]
    items = _as_list(value.to_numpy() if getattr(value, "ndim", 1) == 2 else value)
    if len(items) == 1 and is_several(items[0]):
        items = items[0]
    if len(items) not in (1, count):
        raise ValueError(
            "Must have equal len keys and value when setting with an iterable:"
            f" {count} columns, {len(items)} values"
        )
    return list(items) if len(items) == count else [items[0]] * count


def _operands(rows: TargetRows, columns: TargetColumns, value: Any, by_label: bool) -> list[Any]:
    """A scalar or a `Column` for each column."""
    plan, count = rows.plan, len(columns.labels)
    if rows.is_one and columns.is_one and not hasattr(value, "iloc"):
        [at] = columns.positions
        if at is not None and holds_objects(plan.columns[at]):
            # A list or a dict is one object here.
            return [value]
    if rows.is_one or not is_several(value):
        return across(columns, value, by_label)
    if isinstance(value, Mapping):
        if not columns.is_one:
            return across(columns, value, by_label)
        value, by_label = as_series(value), True
    if hasattr(value, "iloc") and by_label:
        found = rows.lined_up(lazy(value, plan.session)._plan)
        if value.ndim == 1:
            return found * count
        by_column = {one.label: one for one in found}
        return [by_column.get(label, math.nan) for label in columns.labels]
    if hasattr(value, "iloc") and (value.ndim == 2 or count == 1):
        source = lazy(value, plan.session)._plan
        found = rows.in_turn(source, _run.count(source))
    else:
        items = _as_list(value)
        parts = table_columns(items)
        if parts is None and (count != 1 or len(items) == 1):
            return across(columns, items, by_label)
        found = rows.in_turn(_in_memory.of_lists(plan.session, parts or [items]), len(items))
    if len(found) not in (1, count):
        raise ValueError(f"cannot set {count} columns from a table of {len(found)}")
    return found if len(found) == count else found * count


def holds_objects(column: Column) -> bool:
    """Whether pandas has it as `object`, in which any value has room."""
    is_none = column.read_with_none is not None and _kinds.guessed_kind(column) == "null"
    return bool(column.mixed) or column.dtype == OBJECT or is_none or _kinds.is_list(column)


def has_room(plan: Plan, old: Column, new: Any) -> bool:
    """Whether the new values are of the column's kind."""

    def fits(own: str | None, given: str | None) -> bool:
        kinds = {own, given}
        return len(kinds) == 1 or kinds == {"int", "float"} or bool(kinds & {"null", None})

    if old.categories or old.period or fits(_kinds.guessed_kind(old), _kinds.guessed_kind(new)):
        return True
    [own] = _kinds.of_columns(plan, [old])
    given = _kinds.of_columns(plan, [new])[0] if isinstance(new, Column) else _kinds.of_scalar(new)
    return fits(own, given)


def as_column(plan: Plan, value: Any) -> Column:
    """Any one value, in every row."""
    if isinstance(value, Column):
        return value
    kind = type(value).__name__
    if kind == "NAType":
        return _objects.literal(plan, value)
    if not is_several(value) and kind != "Interval":
        with contextlib.suppress(UnsupportedOperationError):
            found = plan.literal(value)
            is_narrow = (
                _kinds.are_numbers(_kinds.of_scalar(value)) and getattr(value, "itemsize", 8) < 8
            )
            return plan.apply(lambda x: x.cast(value.dtype.name), found) if is_narrow else found
    source = _in_memory.of_lists(plan.session, [[value]])
    return _positions.gathered(plan, plan.literal(0), source, has_gaps=False)[0]


def among_objects(plan: Plan, mask: Column, old: Column, new: Any) -> Column:
    """`new` where the mask holds and `old` elsewhere, as objects that each keep their type."""
    given, new = new, as_column(plan, new)
    kinds = {_kinds.guessed_kind(old), _kinds.guessed_kind(new)} - {"null"}
    is_alike = old.type == new.type if "other" in kinds else len(kinds) < 2
    if is_alike and not old.mixed and not new.mixed:
        found = plan.apply(choose, mask, new, old)
        has_none = old.read_with_none is not None or new.read_with_none is not None
        return found._replace(dtype=OBJECT, read_with_none=found.value if has_none else None)
    new = given if isinstance(given, Column) else _objects.literal(plan, given)
    old, new = _objects.unified([(plan, old), (plan, new)])
    return plan.apply(choose, mask, new, old)


def _change(rows: TargetRows, old: Column, new: Any) -> Change | None:
    """The new values as the column's own type takes them. None if it holds objects."""
    plan = rows.plan
    if holds_objects(old):
        return None
    if isinstance(new, Column) and holds_objects(new):
        new = _objects.narrowed(plan.filter(rows.mask), new)
        new = new.with_value(plan.rows.adopt(new.value))
    new = _kinds.coerce_literal(plan, old, new)
    if not has_room(plan, old, new) or (isinstance(new, Column) and new.mixed):
        [dtype] = _run.dtypes(plan.single(old))
        if str(dtype) == OBJECT:
            return None
        raise _invalid(new, dtype)
    if not isinstance(new, Column):
        # A null makes floats of integers, even if no row takes it.
        return Change(
            _positions.with_gaps(old) if is_missing(new) else old, rows.mask, narrowest(new)
        )
    if _kinds.guessed_kind(old) == "int" and _kinds.guessed_kind(new) == "float":
        # Only the floats that are taken have to be whole for the integers to stay.
        new = plan.apply(choose, rows.mask, new, 0)
    return Change(old, rows.mask, new)


def _require_same_kind(plan: Plan, change: Change, old: Column, result: Column) -> None:
    """pandas lets no fraction in among integers, and no null among booleans."""
    kinds = _kinds.guessed_kind(old), _kinds.guessed_kind(result)
    if kinds == ("int", "float"):
        is_misfit = plan.apply(lambda x, test: test & (x % 1 > 0), result, change.taken)
    elif kinds[0] == "bool" and old.dtype is None and result.dtype == OBJECT:
        is_misfit = plan.apply(lambda x, test: test & x.is_null(), result, change.taken)
    else:
        return
    [dtype] = _run.dtypes(plan.single(old))
    if dtype.kind in "iub" and _run.count(plan.filter(is_misfit).slice(0, 1)):
        raise _invalid(change.new, dtype)


def _invalid(new: Any, dtype: Any) -> TypeError:
    shown = "values" if isinstance(new, Column) else f"value '{new}'"
    return TypeError(f"Invalid {shown} for dtype '{dtype}'; convert it with astype first")


def _added(rows: TargetRows, new: Any) -> Column:
    """A new column, which is null in the other rows."""
    column = as_column(rows.plan, new)
    if rows.is_everything:
        return column
    some = rows.plan.apply(lambda x, test: when(test).then(x), column, rows.mask)
    return _positions.with_gaps(some._replace(dtype=OBJECT if new is None else column.dtype))


def assigned(rows: TargetRows, columns: TargetColumns, value: Any, by_label: bool) -> Plan:
    """The plan with `value` in these cells. A Series or a frame may be lined up `by_label`."""
    plan, result, changes = rows.plan, list(rows.plan.columns), {}
    operands = _operands(rows, columns, value, by_label)
    for label, at, new in zip(columns.labels, columns.positions, operands, strict=True):
        if at is None:
            result.append(_added(rows, new).named(label))
        elif (change := _change(rows, result[at], new)) is not None:
            changes[at] = change
        else:
            result[at] = among_objects(plan, rows.mask, result[at], new).named(label)
    for at, column in zip(changes, put(plan, list(changes.values())), strict=True):
        _require_same_kind(plan, changes[at], result[at], column)
        result[at] = column.named(result[at].label)
    return plan.with_columns(result)


def whole_column(plan: Plan, value: Any) -> Column:
    """What `df[label] = value` assigns."""
    if hasattr(value, "_pending_plan"):
        return _align.positional_column(plan, value)
    if isinstance(value, Mapping):
        value = as_series(value)
    elif is_several(value) and not hasattr(value, "iloc"):
        is_column = getattr(value, "ndim", 1) == 2 and value.shape[1] == 1
        return _align.positional_column(plan, value[:, 0] if is_column else _as_list(value))
    return _align.column(plan, value) if is_several(value) else as_column(plan, value)


def whole_columns(plan: Plan, value: Any, count: int) -> list[Column]:
    """What `df[labels] = value` assigns to each of `count` labels."""
    if not is_several(value):
        return [as_column(plan, value)] * count
    if hasattr(value, "iloc") and value.ndim == 2:
        found = _align.aligned_columns(plan, lazy(value, plan.session)._plan)
    elif _holds_columns(plan, value, count):
        found = [whole_column(plan, one) for one in value]
    elif (parts := table_columns(items := _as_list(value))) is not None:
        found = _align.by_position(plan, _in_memory.of_lists(plan.session, parts))
    else:
        found = [as_column(plan, one) for one in items]
    if len(found) != count:
        raise ValueError("Columns must be same length as key")
    return found


def _holds_columns(plan: Plan, value: Any, count: int) -> bool:
    """Whether it is a Series for each column. pandas takes them for rows, if they could be."""
    if not isinstance(value, list | tuple) or len(value) != count:
        return False
    are_series = all(hasattr(one, "iloc") for one in value)
    return are_series and _run.count(plan.slice(0, count + 1)) != count
