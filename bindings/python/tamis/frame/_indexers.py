"""`loc`, `at`, `iloc` and `iat`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _axes,
    _enlarging,
    _indexing,
    _keys,
    _kinds,
    _output,
    _positions,
    _run,
    _setting,
)
from tamis.frame._arguments import Axis, is_across
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._keys import is_mask, names_several
from tamis.frame._plan import Plan
from tamis.frame._positions import EVERYTHING, is_everything
from tamis.frame._setting import TargetColumns, TargetRows
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame._methods.base import Base

#: A loop that sets a cell at a time would run all its earlier turns in each. So after this many
#: assignments, a frame of up to `_MOST_HELD_CELLS` is computed and held in memory.
_MOST_EDITS = 16
_MOST_HELD_CELLS = 2_000_000


def result_of(plan: Plan, is_series: bool, is_row: bool) -> Any:
    """A lazy frame of the plan, or at once its one row or value."""
    if is_row:
        return _first(_run.to_pandas(plan.renumbered(is_series)), is_series)
    return as_series(plan, plan.columns[0]) if is_series else as_frame(plan)


def _first(rows: Any, is_series: bool) -> Any:
    return rows.iloc[0, 0] if is_series else rows.iloc[0]


def _is_nested(key: Any) -> bool:
    return isinstance(key, tuple) and any(map(names_several, key))


class Indexer(NoNewAttributes):
    def __init__(self, owner: Base, axis: Axis = None) -> None:
        self._owner, self._axis = owner, axis

    def __call__(self, axis: Axis = None) -> Self:
        """The same, with the whole key along one axis."""
        is_across(axis, self._owner.ndim)
        return type(self)(self._owner, axis)

    def _split(self, key: Any) -> tuple[Any, Any]:
        """The key's rows and columns."""
        owner = self._owner
        key = owner._resolved(key)
        if self._axis is not None:
            return (EVERYTHING, key) if is_across(self._axis) else (key, EVERYTHING)
        parts = [
            EVERYTHING if part is Ellipsis else owner._resolved(part)
            for part in (key if type(key) is tuple else (key,))
        ]
        if len(parts) > 1 and self._is_all_rows(tuple(parts)):
            return tuple(parts), EVERYTHING
        if len(parts) > owner.ndim:
            import pandas as pd

            raise pd.errors.IndexingError("Too many indexers")
        parts = [one if hasattr(one, "__len__") else _keys.computed(one) for one in parts]
        rows, columns, *_ = *parts, EVERYTHING, EVERYTHING
        return rows, columns

    def _is_all_rows(self, key: tuple[Any, ...]) -> bool:
        """Whether each part of the key is for a level of the index."""
        return False

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(key, value)

    def _assign(self, key: Any, value: Any) -> None:
        """`self[key] = value`."""
        raise NotImplementedError

    def _store(self, plan: Plan) -> None:
        """Gives the owner the result of an assignment to rows by label or by position."""
        owner: Any = self._owner
        owner._edits = edits = vars(owner).get("_edits", 0) + 1
        most_rows = _MOST_HELD_CELLS // (len(plan.columns) + 1)
        if edits % _MOST_EDITS == 0 and _run.count(plan.slice(0, most_rows)) < most_rows:
            plan = _output.persist(plan, {})
        owner._plan = plan


class Loc(Indexer):
    """Rows and columns by label or by mask. One row is eager, and anything else lazy."""

    def _is_all_rows(self, key: tuple[Any, ...]) -> bool:
        plan = self._owner._plan
        if len(plan.index) < 2:
            return False
        if self._owner.ndim == 1 or len(key) > 2:
            return True
        if any(names_several(part) or isinstance(part, tuple) for part in key):
            return False
        if not plan.has(key[1]) and not self._is_top_label(key[1]):
            return True
        # The second part names a column, but pandas tries the rows first.
        if _kinds.guessed_kind(plan.index[1]) != _kinds.of_scalar(key[1]):
            return False
        return key in _run.row_index(plan)

    def _is_top_label(self, label: Hashable) -> bool:
        plan = self._owner._plan
        return len(plan.column_names) > 1 and label in _run.column_index(plan)

    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._split(key)
        plan, is_series = _keys.columns_by_label(self._owner._plan, columns)
        is_series = is_series or self._owner.ndim == 1
        has_no_columns = type(key) is tuple and (self._owner.ndim == 1 or len(key) > 2)
        if has_no_columns and _is_nested(rows) and self._axis is None:
            # In this form alone, pandas drops the levels of which the key names one label.
            plan, is_row = _indexing.selected(plan, lambda all: all.loc[_keys.computed(rows)])
            return result_of(plan, is_series, is_row)
        is_label = not names_several(rows) and not _is_nested(rows)
        if not is_label or (sought := _indexing.with_plain_label(plan, rows)) is None:
            plan, is_row = _indexing.by_labels(plan, rows)
            return result_of(plan, is_series, is_row)
        plan, may_be_row = sought
        first = plan.slice(0, 2) if may_be_row else plan.slice(0, 1).with_columns(())
        found = _run.to_pandas(first.renumbered(is_series or not may_be_row))
        if not len(found):
            raise KeyError(rows)
        if may_be_row and len(found) == 1:
            return _first(found, is_series)
        return result_of(plan, is_series, is_row=False)

    def _assign(self, key: Any, value: Any, by_label: bool = True) -> None:
        owner = self._owner
        rows, columns = self._split_to_assign(key)
        plan, value = owner._plan.completed(), owner._resolved(value)
        if owner.ndim == 1:
            targets = TargetColumns.at(plan, range(1), is_one=True)
        elif is_everything(columns):
            targets = TargetColumns.at(plan, range(len(plan.columns)), is_one=False)
        else:
            targets = TargetColumns.labelled(plan, columns)
        if is_everything(rows):
            if plan.is_blank and owner.ndim == 2 and _setting.is_several(value) and len(value):
                owner._whole[columns if targets.is_one else list(targets.labels)] = value
            else:
                owner._plan = _setting.assigned(TargetRows(plan), targets, value, by_label)
        elif hasattr(rows, "iloc") and is_mask(rows):
            chosen = TargetRows(*_indexing.condition(plan, rows))
            owner._plan = _setting.assigned(chosen, targets, value, by_label)
        else:
            self._store(
                self._with_rows_set(plan, rows, targets, value, by_label, is_everything(columns))
            )

    def _split_to_assign(self, key: Any) -> tuple[Any, Any]:
        """As `_split`, but a pair whose first part is a row's label may name a new column."""
        rows, columns = self._split(key)
        plan = self._owner._plan
        is_pair = type(key) is tuple and len(key) == 2 and isinstance(rows, tuple)
        is_in_doubt = is_pair and self._owner.ndim == 2 and self._axis is None
        if is_in_doubt and columns is EVERYTHING and rows not in _run.row_index(plan):
            return rows[0], rows[1]
        return rows, columns

    def _with_rows_set(
        self, plan: Plan, key: Any, targets: TargetColumns, value: Any, by_label: bool, is_row: bool
    ) -> Plan:
        index = _run.row_index(plan)
        try:
            found = _keys.by_label(index, key)
        except KeyError:
            if names_several(key) or _is_nested(key):
                raise
        else:
            rows = TargetRows(plan, None, found.positions, is_one=found.labels is None)
            return _setting.assigned(rows, targets, value, by_label)
        if is_row and self._owner.ndim == 2:
            targets, cells = _enlarging.whole_row(plan, value, is_first=not len(index))
            # For a whole row, pandas takes the label as it is: not as a time, nor as a first level.
            if index.nlevels > 1 and not isinstance(key, tuple):
                index = index.to_flat_index()
                plan = _axes.with_index(plan, index)
            index = index.astype(object) if isinstance(key, str) else index
        else:
            cells = [
                one if at is None else _kinds.coerce_literal(plan, plan.columns[at], one)
                for one, at in zip(
                    _setting.across(targets, value, True), targets.positions, strict=True
                )
            ]
        return _enlarging.with_row(plan, index, key, targets, cells)


class At(Loc):
    """One value by its labels, at once."""

    def _is_all_rows(self, key: tuple[Any, ...]) -> bool:
        return self._owner.ndim == 1

    def _split(self, key: Any) -> tuple[Any, Any]:
        parts = key if isinstance(key, tuple) else (key,)
        if self._owner.ndim == 2 and len(parts) != 2:
            raise TypeError("at takes the label of a row and that of a column")
        if any(map(names_several, parts)):
            raise ValueError("Invalid call for scalar access: at takes one label for each axis")
        return super()._split(key)


class ILoc(Indexer):
    """Rows and columns by position. One row is eager, and anything else lazy."""

    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._split(key)
        plan = self._owner._plan
        is_series = self._owner.ndim == 1 or not names_several(columns)
        if not is_everything(columns):
            positions = _keys.by_position(len(plan.columns), columns)
            plan = plan.with_columns(plan.columns[at] for at in positions)
        if not names_several(rows):
            return _one_row(plan, _keys.one_position(rows), is_series)
        if isinstance(rows, slice):
            plan = _positions.sliced(plan, rows)
        elif hasattr(rows, "iloc") and is_mask(rows):
            plan = _indexing.masked(plan, rows)
        else:
            plan = _positions.take(plan, _keys.by_position(_run.count(plan), rows))
        return result_of(plan, is_series, is_row=False)

    def _assign(self, key: Any, value: Any) -> None:
        owner = self._owner
        rows, columns = self._split(key)
        plan, value = owner._plan.completed(), owner._resolved(value)
        positions = _keys.by_position(len(plan.columns), columns)
        targets = TargetColumns.at(plan, positions, owner.ndim == 1 or not names_several(columns))
        if is_everything(rows):
            chosen = TargetRows(plan)
        elif hasattr(rows, "iloc") and is_mask(rows):
            chosen = TargetRows(*_indexing.condition(plan, rows))
        else:
            positions = _keys.by_position(_run.count(plan), rows)
            chosen = TargetRows(plan, None, positions, is_one=not names_several(rows))
        self._store(_setting.assigned(chosen, targets, value, by_label=False))


class IAt(ILoc):
    """One value by its position, at once."""

    def _split(self, key: Any) -> tuple[Any, Any]:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) != self._owner.ndim:
            raise TypeError("iat takes one position for each axis")
        if not all(hasattr(part, "__index__") and not names_several(part) for part in parts):
            raise ValueError("iAt based indexing can only have integer indexers")
        return super()._split(key)


def _one_row(plan: Plan, number: int, is_series: bool) -> Any:
    plan = plan.renumbered(is_series)
    rows = _positions.rows_between(plan, number, number + 1 if number >= 0 else None)
    found = _run.to_pandas(rows)
    if len(found) < max(-number, 1):
        raise IndexError("single positional indexer is out-of-bounds")
    return _first(found, is_series)
