"""`loc`, `at` and `iloc`."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _dtypes, _indexing, _run
from tamis.frame._arguments import as_labels, is_list_like, unsupported
from tamis.frame._assignment import NoNewAttributes, refuse_chained
from tamis.frame._constants import narrowest
from tamis.frame._elementwise import choose, per_column
from tamis.frame._indexing import EVERYTHING, is_everything, is_mask
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_frame, as_series, lazy

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base


def _flagged(plan: Plan, mask: Any) -> list[Column]:
    """The columns that a mask keeps. A Series has a flag under each of their labels."""
    if hasattr(mask, "items"):
        by_label = dict(mask.items())
        mask = [by_label[one.label] for one in plan.columns]
    return [one for one, keep in zip(plan.columns, mask, strict=True) if keep]


def _picked(plan: Plan, key: Any) -> Sequence[Column] | None:
    """The columns that a slice or a mask picks. None for a key that gives their labels."""
    if isinstance(key, slice):
        span: slice = _run.column_index(plan).slice_indexer(key.start, key.stop, key.step)
        return plan.columns[span]
    return _flagged(plan, key) if is_mask(key) else None


def _with_columns(frame: Any, key: Any) -> Any:
    """The columns that `loc[:, key]` names."""
    if is_everything(key):
        return frame
    picked = _picked(frame._plan, key)
    return frame[key] if picked is None else as_frame(frame._plan.with_columns(picked))


class Indexer(NoNewAttributes):
    def __init__(self, owner: Base) -> None:
        self._owner = owner


class Loc(Indexer):
    """Rows by label or by mask, and columns by label. One row is eager, and anything else lazy."""

    def _split(self, key: Any) -> tuple[Any, Any]:
        """The key's rows and columns."""
        owner, plan = self._owner, self._owner._plan
        if isinstance(key, tuple) and len(key) == 1:
            [key] = key
        if owner.ndim == 1 or not isinstance(key, tuple) or len(key) != 2:
            return owner._resolved(key), EVERYTHING
        rows, columns = map(owner._resolved, key)
        simple = all(
            isinstance(part, Hashable) and not isinstance(part, tuple | slice) for part in key
        )
        if simple and len(plan.index) > 1 and not callable(key[0]) and not plan.has(columns):
            return key, EVERYTHING
        return rows, columns

    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._split(key)
        chosen = _with_columns(self._owner, columns)
        if _indexing.names_several(rows):
            return chosen._of(_indexing.by_labels(chosen._plan, rows))
        found, is_row = _indexing.with_label(chosen._plan, rows)
        first = chosen._of(found).head(2)
        if not len(first):
            raise KeyError(rows)
        if len(first) == 1 and is_row:
            return first.iloc[0]
        return chosen._of(found)

    def __setitem__(self, key: Any, value: Any) -> None:
        owner, yardstick = self._owner, object()
        refuse_chained(owner, yardstick)
        rows, columns = self._split(key)
        plan = owner._plan.completed()
        if not is_everything(rows) and not is_mask(rows):
            unsupported("assigning to rows by label", "assign through a mask")
        plan, mask = _indexing.condition(plan, True if is_everything(rows) else rows)
        picked, value = _picked(plan, columns), owner._resolved(value)
        columns = columns if picked is None else labels(picked)
        if plan.is_blank and _indexing.names_several(value) and len(value):
            unsupported("giving a frame its first rows through loc", "assign to df[name]")
        targets = as_labels(columns) if owner.ndim == 2 else labels(plan.columns)
        if getattr(value, "ndim", 1) == 2:
            value = lazy(value, plan.session)
        if is_list_like(columns) and owner.ndim == 2 and getattr(value, "ndim", 1) == 1:
            if hasattr(value, "items"):
                unsupported("assigning labelled values to several columns", "assign each in turn")
            if is_list_like(value) or isinstance(value, tuple):
                value = dict(zip(targets, value, strict=True))
        elif is_list_like(value) and not hasattr(value, "iloc") and not is_everything(rows):
            unsupported("assigning a list through a mask")
        new_of = per_column(owner._plan, owner.ndim, value)
        for label in targets:
            old = plan.key(label) if plan.has(label) else plan.literal(None).named(label)
            new = narrowest(new_of(old)) if plan.has(label) else new_of(old)
            chosen = plan.apply(choose, mask, new, old)
            plan = plan.assigned(_dtypes.after_replacement(plan, chosen, old, new))
        owner._plan = plan


class At(Loc):
    """One value by its labels, at once."""

    def __getitem__(self, key: Any) -> Any:
        owner: Any = self._owner
        return owner.loc[key] if owner.ndim == 1 else owner[key[1]].loc[key[0]]


class ILoc(Indexer):
    """Rows and columns by position. One row is eager, and anything else lazy."""

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if len(parts) > self._owner.ndim:
            raise IndexError("Too many indexers")
        rows, columns = map(self._owner._resolved, (*parts, EVERYTHING, EVERYTHING)[:2])
        plan = self._owner._plan
        is_series = self._owner.ndim == 1 or not (
            isinstance(columns, slice) or is_list_like(columns)
        )
        if isinstance(columns, slice):
            plan = plan.with_columns(plan.columns[columns])
        elif is_mask(columns):
            plan = plan.with_columns(_flagged(plan, columns))
        else:
            plan = plan.with_columns(plan.columns[number] for number in as_labels(columns))
        if isinstance(rows, slice):
            plan = _indexing.sliced(plan, rows)
        elif is_mask(rows):
            plan = _indexing.masked(plan, rows)
        elif is_list_like(rows):
            size = _run.count(plan)
            plan = _indexing.rows_for_labels(
                plan, [plan.position()], [range(size)[n] for n in rows]
            )
        else:
            return _one_row(plan, operator.index(rows), is_series)
        return as_series(plan, plan.columns[0]) if is_series else as_frame(plan)

    def __setitem__(self, key: Any, value: Any) -> None:
        unsupported("assigning through iloc", "assign through loc and a mask")


def _one_row(plan: Plan, number: int, is_series: bool) -> Any:
    plan = plan.renumbered(is_series)
    rows = _indexing.rows_between(plan, number, number + 1 if number >= 0 else None)
    found = _run.to_pandas(rows)
    if len(found) < max(-number, 1):
        raise IndexError("single positional indexer is out-of-bounds")
    return found.iloc[0, 0] if is_series else found.iloc[0]
