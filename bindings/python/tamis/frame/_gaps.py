"""Nulls that a column once had, for which pandas has made floats of its integers for good.

A merge, a `map` or an accessor can put nulls among integers or booleans. The engine keeps the
type, and so a later filter, `head` or sum would hide that they were ever there. Such a column
remembers where to look, and a run looks there only if its dtype is in doubt.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _columns, _source
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan, values

if TYPE_CHECKING:
    import pyarrow as pa

#: How far into a file to look for a null. To its end, that would double many a run.
_FIRST_ROWS = 1000

#: Gives whether each column of an input has a null, for those whose nulls it has counted.
Counted = Callable[[], Mapping[Any, bool]]


class Gaps:
    """The rows of a plan in which `probe` is null."""

    def __init__(self, plan: Plan, probe: Column, in_keys: bool = True) -> None:
        self._plan, self._probe = plan, Column(None, probe.value)
        #: Whether the labels of a `groupby` are worth the pass that it takes to look.
        self.in_keys = in_keys

    @functools.cached_property
    def exist(self) -> bool:
        """It takes a pass, which stops at the first."""
        first = self._plan.where(Expr.is_null, self._probe).slice(0, 1)
        source = _source.by_position(first.rows, [self._probe.value], first.session)
        return bool(source.to_arrow(threads=first.session.threads).num_rows)

    def are_among(self, plan: Plan) -> bool:
        """Whether `plan` still has all these rows."""
        own = self._plan
        return plan.rows is own.rows or (plan.numbering is own.numbering and plan.covers(own))

    def noted(self, column: Column) -> Column:
        """The column, which is null in these rows."""
        return column._replace(gaps=column.gaps | {self})

    def for_keys(self) -> Gaps | None:
        """Those that count in a key of `groupby`: no file is read again to find them."""
        plan = self._plan
        if self.in_keys or plan.numbering.rows.known_count is not None:
            return self
        is_as_read = plan.numbering.is_as_read and not plan.steps
        return Gaps(plan.slice(0, _FIRST_ROWS), self._probe) if is_as_read else None


class _AsRead(Gaps):
    """The nulls in a column of an input: by its own count, or else those in its first rows."""

    def __init__(self, plan: Plan, column: Column, counted: Counted) -> None:
        super().__init__(plan, column)
        self._name, self._counted = column.label, counted

    @functools.cached_property
    def exist(self) -> bool:
        if (known := self._counted().get(self._name)) is not None:
            return known
        return Gaps(self._plan.slice(0, _FIRST_ROWS), self._probe).exist


def noted(plan: Plan, column: Column) -> Column:
    """A column that may have just got nulls."""
    return Gaps(plan, column).noted(column)


def noted_as_read(
    plan: Plan, may_have_gaps: Callable[[Column], bool], counted: Counted = dict
) -> Plan:
    """The plan of a file, whose types do not tell whether these columns have nulls."""
    counted = functools.cache(counted)

    def marked(one: Column) -> Column:
        return _AsRead(plan, one, counted).noted(one) if may_have_gaps(one) else one

    return plan.replace(columns=_columns.mapped(marked, plan.columns))


def in_first_rows(plan: Plan, columns: Sequence[Column]) -> dict[Any, bool]:
    """Whether each of these has a null near its start, by label. It is one run."""
    if not columns:
        return {}
    source = _source.by_position(plan.slice(0, _FIRST_ROWS).rows, values(columns), plan.session)
    start = source.to_arrow(threads=plan.session.threads).columns
    return {one.label: data.null_count > 0 for one, data in zip(columns, start, strict=True)}


def inherited(result: Column, *operands: Any) -> Column:
    """A result that is floats in pandas if one of its operands is."""
    theirs = [one.gaps for one in operands if isinstance(one, Column) and one.gaps]
    return result._replace(gaps=result.gaps.union(*theirs)) if theirs else result


def beyond(plan: Plan, column: Column) -> Column:
    """With only the gaps that reading the column in all of `plan` would not show."""
    if not column.gaps:
        return column
    return column._replace(gaps=frozenset(one for one in column.gaps if not one.are_among(plan)))


def as_key(column: Column) -> Column:
    """With only the gaps that count in a key of `groupby`."""
    if all(one.in_keys for one in column.gaps):
        return column
    return column._replace(gaps=frozenset(filter(None, map(Gaps.for_keys, column.gaps))))


def settled(column: Column, data: pa.ChunkedArray | None = None) -> Column:
    """In the dtype that its gaps give it. Its `data`, if that is at hand, can spare the pass."""
    from pyarrow import types

    if not column.gaps or column.dtype is not None:
        return column
    own = column.type if data is None else data.type
    if own is None or not (types.is_integer(own) or types.is_boolean(own)):
        return column
    if (data is not None and data.null_count) or any(one.exist for one in column.gaps):
        dtype = OBJECT if types.is_boolean(own) else INTS_AS_FLOATS
        return column._replace(dtype=dtype, gaps=frozenset())
    return column._replace(gaps=frozenset())
