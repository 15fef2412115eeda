"""The many things that `groupby` takes as keys, each as a column of the frame."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from tamis.frame import _align, _run
from tamis.frame._arguments import as_labels, is_list_like, unsupported
from tamis.frame._calls.elements import map_column
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._time.bins import Bins
from tamis.frame._wrapping import as_series, is_lazy


class Key(NamedTuple):
    column: Column
    #: The bins of time that it is the label of, if any.
    bins: Bins | None = None


def is_grouper(given: Any) -> bool:
    return type(given).__name__ in ("Grouper", "TimeGrouper")


def _is_no_label(given: Any) -> bool:
    is_ours = is_lazy(given) or isinstance(given, Column | Bins)
    return is_ours or is_list_like(given) or callable(given) or is_grouper(given)


def lists_keys(plan: Plan, by: Any) -> bool:
    """Whether `by` lists keys, and is not itself one key with a value for each row."""
    if not is_list_like(by) or isinstance(by, Mapping) or hasattr(by, "dtype"):
        return False
    if any(map(_is_no_label, by)):
        return True
    are_labels = all(one in labels(plan.index) or plan.has(one) for one in by)
    return are_labels or len(by) != _run.count(plan)


def keys_of(plan: Plan, by: list[Any], level: Any) -> list[Key]:
    """With both, each function or dict in `by` maps the labels of its level."""
    levels = [plan.row_labels[plan.level(name)] for name in as_labels(level)]
    if not by or not levels:
        return [*(_key(plan, one) for one in by), *map(Key, levels)]
    if len(levels) == 1:
        levels *= len(by)
    if len(levels) != len(by) or not all(callable(one) or isinstance(one, Mapping) for one in by):
        unsupported("groupby with both by= and level=", "give by= the names of the levels too")
    return [Key(_of_labels(plan, one, own)) for one, own in zip(by, levels, strict=True)]


def _key(plan: Plan, given: Any) -> Key:
    if isinstance(given, Column):
        return Key(given)
    if isinstance(given, Bins):
        return Key(given.key, given)
    if is_grouper(given):
        return _of_grouper(plan, given)
    if is_lazy(given):
        own = given._plan
        is_own = own.rows is plan.rows and _align.share_labels(plan, own)
        return Key(own.columns[0] if is_own else _align.column(plan, given))
    if isinstance(given, list | range) or (is_list_like(given) and hasattr(given, "dtype")):
        return Key(_align.column(plan, given).named(getattr(given, "name", None)))
    if callable(given) or isinstance(given, Mapping):
        if len(plan.row_labels) == 1:
            return Key(_of_labels(plan, given, plan.row_labels[0]))
        found = _run.row_index(plan).map(given.get if isinstance(given, Mapping) else given)
        return Key(_align.column(plan, found))
    if not isinstance(given, Hashable):
        unsupported(f"grouping by a {type(given).__name__}", "group by labels or by Series")
    return Key(plan.key(given))


def _of_labels(plan: Plan, mapper: Any, level: Column) -> Column:
    if isinstance(mapper, Mapping):
        return as_series(plan, level).map(dict(mapper))._column
    return map_column(plan, level, mapper)


def _of_grouper(plan: Plan, grouper: Any) -> Key:
    if grouper.key is not None and grouper.level is not None:
        raise ValueError("The Grouper cannot specify both a key and a level!")
    if grouper.freq is not None:
        return _key(plan, Bins.of_grouper(plan, grouper))
    if grouper.key is not None:
        return Key(plan.key(grouper.key))
    return Key(plan.row_labels[plan.level(0 if grouper.level is None else grouper.level)])
