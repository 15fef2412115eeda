"""The index, `loc` and `iloc`."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _align, _dtypes, _kinds, _run
from tamis.frame._arguments import NOT_GIVEN, is_listed, listed, only_defaults, unsupported
from tamis.frame._base import Labelled, as_frame, as_series
from tamis.frame._constants import is_missing, narrowest, plain
from tamis.frame._elementwise import choose, translate
from tamis.frame._plan import Column, Plan, labels, values

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

_EVERYTHING = slice(None)


def is_mask(key: Any) -> bool:
    """Whether `key` is a Series, or a list of booleans."""
    if isinstance(key, Labelled):
        return True
    return is_listed(key) and len(key) > 0 and all(isinstance(plain(v), bool) for v in key)


def _is_everything(key: Any) -> bool:
    return isinstance(key, slice) and key == _EVERYTHING


def rows_between(plan: Plan, start: int, stop: int | None) -> Plan:
    """`rows[start:stop]`."""
    plan.require_order("selecting by position")
    if start >= 0 and (stop is None or stop >= 0):
        return plan.slice(start, None if stop is None else max(stop - start, 0))
    at = plan.position()
    if stop is None:
        # The last rows are a top-k by position, which needs one pass and little memory.
        return plan.sort([at], [False]).slice(0, -start).sort([at])

    def build(at: Expr, size: Expr) -> Expr:
        low, high = (size + bound if bound < 0 else bound for bound in (start, stop))
        return (at >= low) & (at < high)

    return plan.where(build, at, plan.broadcast("size"))


def sliced(plan: Plan, key: slice) -> Plan:
    if _is_everything(key):
        return plan
    if key == slice(None, None, -1):
        return plan.sort([plan.position()], [False])
    start, stop, step = (None if n is None else operator.index(n) for n in _parts(key))
    if step is not None and step < 1:
        unsupported(f"a slice with a step of {step}")
    plan = rows_between(plan, start or 0, stop)
    return plan if step in (None, 1) else plan.where(lambda at: at % step == 0, plan.position())


def subscripted(plan: Plan, key: slice) -> Plan:
    """`frame[start:stop]`, which counts positions unless an end is a label."""
    is_position = all(n is None or hasattr(n, "__index__") for n in _parts(key))
    return sliced(plan, key) if is_position else _between_labels(plan, key)


def _parts(key: slice) -> tuple[Any, Any, Any]:
    return key.start, key.stop, key.step


def matching(plan: Plan, label: Any, spans: bool = True) -> Column:
    """Whether a row has this label, or a label that starts with it."""
    index = plan.row_labels
    parts = label if isinstance(label, tuple) else (label,)
    if len(parts) > len(index):
        raise KeyError(label)
    if any(isinstance(part, slice) for part in parts):
        unsupported(
            "a slice within a tuple of labels", "compare the index as a column, after reset_index"
        )
    tests = [_level_is(plan, *pair, spans) for pair in zip(index, parts, strict=False)]
    return plan.fold(operator.and_, tests)


def _span(plan: Plan, level: Column, label: Any) -> tuple[Column, Any, Any]:
    """The level, ready to compare, and the first and last of its values that a label stands for.

    Among datetimes and periods, "2024" or "2024-02-29" stands for all of that year or day.
    """
    is_spelt = isinstance(label, str) and _kinds.likely(level) in ("datetime", "null", None)
    if not level.period and not is_spelt:
        return level, label, label
    import pandas as pd

    span: Any = pd.NaT
    with contextlib.suppress(ValueError, OverflowError):
        if level.period or not pd.Timestamp(label).tzinfo:
            span = pd.Period(str(label))
    if level.period:
        if span is pd.NaT:
            raise KeyError(label)
        unit = pd.PeriodDtype(level.period).freq
    elif (
        span is pd.NaT
        or span.freqstr[-1] == "s"
        or _kinds.of_columns(plan, [level]) != ["datetime"]
    ):
        return level, label, label
    else:
        unit, level = "min", plan.apply(lambda x: x.dt.strftime("%Y-%m-%d %H:%M"), level)
    return level, str(span.asfreq(unit, "start")), str(span.asfreq(unit, "end"))


def _level_is(plan: Plan, level: Column, part: Any, spans: bool) -> Column:
    if is_missing(part):
        return plan.apply(Expr.is_null, level)
    first = last = _kinds.as_period(level, part)
    if spans:
        level, first, last = _span(plan, level, part)
    if first is last:
        return plan.apply(operator.eq, level, first)
    return plan.apply(lambda x, first, last: (x >= first) & (x <= last), level, first, last)


def _with_label(plan: Plan, label: Any) -> Plan:
    found = plan.filter(matching(plan, label))
    depth = len(label) if isinstance(label, tuple) else 1
    return found.unless_any(found.with_fewer_than(1), "KeyError", repr(label)).but(
        index=plan.index[depth:] or plan.index
    )


def _listing(plan: Plan, index: Sequence[Column], wanted: Any) -> Plan:
    """A list or a Series of labels as a plan with a column for each level."""
    if isinstance(wanted, Labelled):
        return wanted._plan
    parts = [one if isinstance(one, tuple) else (one,) for one in wanted]
    levels: list[Sequence[Any]] = list(zip(*parts, strict=True)) or [[]]
    for at, level in enumerate(index[: len(levels)]):
        if level.period:
            levels[at] = [_kinds.as_period(level, one) for one in levels[at]]
    return _run.in_memory(plan.session, levels)


def _checked(result: Plan, plan: Plan, keys: Sequence[Column], asked: Plan) -> Plan:
    """`result`, unless a label that is asked for is not among the keys of `plan`."""
    missing = asked.where(operator.invert, asked.is_among(asked.columns, plan, keys))
    return result.unless_any(missing, "KeyError", "some of the labels are not in the index")


def _levels_for(asked: Plan, index: Sequence[Column]) -> Sequence[Column]:
    if len(asked.columns) > len(index):
        raise KeyError("the labels have more levels than the index")
    return index[: len(asked.columns)]


def taken(plan: Plan, index: Sequence[Column], wanted: Any) -> Plan:
    """The rows for each of `wanted` in turn."""
    asked = _listing(plan, index, wanted)
    keys = _levels_for(asked, index)
    rows = asked.rows.join(plan.rows, "left", values(asked.columns), values(keys), False, None)
    levels, columns = (
        [column.holding(rows.right(column.value)) for column in part]
        for part in (plan.index, plan.columns)
    )
    found = plan.over(
        rows, lambda: plan.numbering.column.holding(rows.right(plan.numbering.column.value))
    )
    return _checked(found.but(index=levels, columns=columns), plan, keys, asked)


def _holds_labels(plan: Plan, key: Any) -> bool:
    """Whether `loc` takes a key as several labels. A Series of the same rows is a mask."""
    if not isinstance(key, Labelled):
        return is_listed(key) and not is_mask(key)
    own = key._plan
    return bool(own.index) and (
        not _align.share_labels(plan, own) and _kinds.of_columns(own, own.columns) != ["bool"]
    )


def masked(plan: Plan, mask: Any) -> Plan:
    test = _align.column(plan, mask)
    if not _dtypes.is_boolean(test) and _kinds.of_columns(plan, [test])[0] not in ("bool", "null"):
        unsupported(
            "selecting with a Series that is not of booleans", "use isin, or loc with a list"
        )
    return plan.filter(test)


def _between_labels(plan: Plan, key: slice) -> Plan:
    """Both ends are included. It runs once, to see that the labels rise."""
    if key.step is not None or len(plan.index) > 1:
        unsupported("a slice of labels with a step, or of several levels")
    [level] = plan.row_labels
    level.require_order_of_values("a slice")
    earlier = plan.window("shift", level, periods=1)
    if _run.count(
        plan.where(lambda x, before: (x < before) | x.is_null(), level, earlier).slice(0, 1)
    ):
        unsupported("a slice of labels that are not sorted", "call sort_index first")
    if key.start is not None:
        comparable, first, _ = _span(plan, level, key.start)
        plan = plan.where(operator.ge, comparable, first)
    if key.stop is not None:
        comparable, _, last = _span(plan, level, key.stop)
        plan = plan.where(operator.le, comparable, last)
    return plan


def labelled(plan: Plan, data: Any, index: Any) -> Plan:
    """A new frame with a constructor's `index=`."""
    if index is None:
        return plan
    parts = data.values() if isinstance(data, Mapping) else [data]
    if any(hasattr(one, "iloc") for one in parts) or (isinstance(data, Mapping) and plan.index):
        unsupported("index= for data that has labels", "use loc")
    if any(isinstance(label, tuple) for label in index):
        unsupported("tuples as index=", "use set_index")
    given = _align.column(plan, index.to_numpy() if hasattr(index, "to_numpy") else index)
    return plan.but(index=[given.named(getattr(index, "name", None))])


def relabelled(plan: Plan, mapping: Any) -> Plan:
    if not isinstance(mapping, Mapping):
        unsupported("renaming the labels of rows with a function", "pass a dict")
    pairs = list(mapping.items())
    index = [
        translate(plan, level, pairs, keep=True).named(level.label) for level in plan.row_labels
    ]
    return plan.but(index=index)


def by_label(plan: Plan, key: Any) -> Plan:
    """The rows that `loc[key]` names."""
    if _is_everything(key):
        return plan
    if isinstance(key, slice):
        return _between_labels(plan, key)
    if _holds_labels(plan, key):
        return taken(plan, plan.row_labels, key)
    return masked(plan, key) if is_mask(key) else _with_label(plan, key)


def without_labels(plan: Plan, unwanted: Any, must_exist: bool) -> Plan:
    given = unwanted if isinstance(unwanted, Labelled) else listed(unwanted)
    asked = _listing(plan, plan.row_labels, given)
    keys = _levels_for(asked, plan.row_labels)
    kept = plan.where(operator.invert, plan.is_among(keys, asked, asked.columns))
    return _checked(kept, plan, keys, asked) if must_exist else kept


def _column_labels(plan: Plan, key: Any) -> Any:
    """A slice or a mask of the columns as a list of labels. Any other key stays as it is."""
    if isinstance(key, slice):
        known = labels(plan.columns)
        plan.find(bound for bound in (key.start, key.stop) if bound is not None)
        start = None if key.start is None else known.index(key.start)
        stop = None if key.stop is None else known.index(key.stop) + 1
        return known[start : stop : key.step]
    if not is_mask(key):
        return key
    if hasattr(key, "items"):
        by_label = dict(key.items())
        key = [by_label[one.label] for one in plan.columns]
    return labels(_flagged(plan, key))


def _flagged(plan: Plan, mask: Any) -> list[Column]:
    return [one for one, keep in zip(plan.columns, mask, strict=True) if keep]


class Loc:
    """Rows by label or by mask, and columns by label. The result is always lazy."""

    def __init__(self, owner: Labelled) -> None:
        self._owner = owner

    def _split(self, key: Any) -> tuple[Any, Any]:
        """The key's rows and columns."""
        owner, plan = self._owner, self._owner._plan
        if owner.ndim == 1 or not isinstance(key, tuple) or len(key) != 2:
            return owner._resolved(key), _EVERYTHING
        rows, columns = map(owner._resolved, key)
        simple = all(
            isinstance(part, Hashable) and not isinstance(part, tuple | slice) for part in key
        )
        if simple and len(plan.index) > 1 and not callable(key[0]) and not plan.has(columns):
            return key, _EVERYTHING
        return rows, columns

    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._split(key)
        found: Any = self._owner._of(by_label(self._owner._plan, rows))
        return found if _is_everything(columns) else found[_column_labels(found._plan, columns)]

    def __setitem__(self, key: Any, value: Any) -> None:
        rows, columns = self._split(key)
        owner, plan = self._owner, self._owner._plan.completed()
        if not _is_everything(rows) and not is_mask(rows):
            unsupported("assigning to rows by label", "assign through a mask")
        mask = _align.column(plan, True if _is_everything(rows) else rows)
        targets = listed(_column_labels(plan, columns)) if owner.ndim == 2 else labels(plan.columns)
        if is_listed(value) and is_listed(_column_labels(plan, columns)) and owner.ndim == 2:
            value = dict(zip(targets, value, strict=True))
        elif is_listed(value) and not _is_everything(rows):
            unsupported("assigning a list through a mask")
        new_of = owner._per_column(owner._resolved(value))
        for label in targets:
            old = plan.key(label) if plan.has(label) else plan.literal(None).named(label)
            new = narrowest(new_of(old)) if plan.has(label) else new_of(old)
            chosen = plan.apply(choose, mask, new, old)
            plan = plan.assigned(_dtypes.replaced(plan, chosen, old, new))
        owner._plan = plan


class At(Loc):
    """One value by its labels, at once."""

    def __getitem__(self, key: Any) -> Any:
        owner: Any = self._owner
        return owner[key] if owner.ndim == 1 else owner[key[1]][key[0]]


class ILoc:
    """Rows and columns by position. A single row is eager, and anything else lazy."""

    def __init__(self, owner: Labelled) -> None:
        self._owner = owner

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key, _EVERYTHING)
        rows, columns = map(self._owner._resolved, parts)
        plan = self._owner._plan
        is_series = self._owner.ndim == 1 or not (isinstance(columns, slice) or is_listed(columns))
        if isinstance(columns, slice):
            plan = plan.having(plan.columns[columns])
        elif is_mask(columns):
            plan = plan.having(_flagged(plan, columns))
        else:
            plan = plan.having(plan.columns[number] for number in listed(columns))
        if isinstance(rows, slice):
            plan = sliced(plan, rows)
        elif is_mask(rows):
            plan = masked(plan, rows)
        elif is_listed(rows):
            size = _run.count(plan)
            plan = taken(plan, [plan.position()], [range(size)[n] for n in rows])
        else:
            return _one_row(plan, operator.index(rows), is_series)
        return as_series(plan, plan.columns[0]) if is_series else as_frame(plan)

    def __setitem__(self, key: Any, value: Any) -> None:
        unsupported("assigning through iloc", "assign through loc and a mask")


def _one_row(plan: Plan, number: int, is_series: bool) -> Any:
    plan = plan.but(index=() if is_series else plan.row_labels)
    found = _run.to_pandas(rows_between(plan, number, number + 1 if number >= 0 else None))
    if len(found) < max(-number, 1):
        raise IndexError("single positional indexer is out-of-bounds")
    return found.iloc[0, 0] if is_series else found.iloc[0]


def level_names(plan: Plan) -> list[Hashable]:
    """What the levels of the index are called once they are columns."""
    index = plan.row_labels
    lone = "level_0" if plan.has("index") else "index"
    return [
        level.label if level.label is not None else f"level_{n}" if len(index) > 1 else lone
        for n, level in enumerate(index)
    ]


def reset(plan: Plan, level: Any = None, drop: bool = False, names: Any = None) -> Plan:
    """Moves levels of the index, or all of it, to the front of the columns."""
    if drop and level is None:
        return plan.renumbered()
    index = plan.row_labels
    moved = sorted(map(plan.level, listed(level))) or range(len(index))
    names = listed(names) or level_names(plan)
    front = [] if drop else [index[n].named(plan.padded(names[n])) for n in moved]
    for column in front:
        if plan.has(column.label):
            raise ValueError(f"cannot insert {column.label}, already exists")
    rest = [one for n, one in enumerate(index) if n not in moved]
    return plan.but(index=rest, columns=[*front, *plan.columns]).renumbered(not rest)


class Indexed(Labelled):
    @property
    def loc(self) -> Loc:
        return Loc(self)

    @property
    def at(self) -> At:
        return At(self)

    @property
    def iloc(self) -> ILoc:
        return ILoc(self)

    @property
    def index(self) -> pd.Index:
        """The labels that `loc` takes, which this computes."""
        return _run.to_pandas(self._plan.but(index=self._plan.row_labels, columns=())).index

    @property
    def index_names(self) -> tuple[Hashable, ...]:
        """The names of the declared index. Nothing is computed."""
        return tuple(labels(self._plan.index))

    def reset_index(
        self,
        level: Any = None,
        *,
        drop: bool = False,
        name: Hashable = NOT_GIVEN,
        names: Any = None,
        **options: Any,
    ) -> Any:
        only_defaults("reset_index", options)
        plan = self._plan
        if drop:
            return self._of(reset(plan, level, drop=True))
        if self.ndim == 1:
            [column] = plan.columns
            own = 0 if column.label is None else column.label
            plan = plan.single(column.named(own if name is NOT_GIVEN else name))
        return as_frame(reset(plan, level, names=names))

    def rename_axis(
        self,
        mapper: Any = NOT_GIVEN,
        *,
        index: Any = NOT_GIVEN,
        columns: Any = NOT_GIVEN,
        axis: Any = 0,
        **options: Any,
    ) -> Self:
        """Names the levels of the index, or of the column labels."""
        only_defaults("rename_axis", options)
        if mapper is not NOT_GIVEN:
            index, columns = (index, mapper) if axis in (1, "columns") else (mapper, columns)
        if any(isinstance(given, dict) or callable(given) for given in (index, columns)):
            unsupported("rename_axis with a dict or a function")
        plan = self._plan
        if index is not NOT_GIVEN and (plan.index or index is not None):
            pairs = zip(plan.row_labels, listed(index) or [None], strict=True)
            plan = plan.but(index=[level.named(name) for level, name in pairs])
        if columns is not NOT_GIVEN:
            pairs_of_names = zip(plan.column_names, listed(columns) or [None], strict=True)
            plan = plan.but(column_names=[name for _, name in pairs_of_names])
        return self._of(plan)
