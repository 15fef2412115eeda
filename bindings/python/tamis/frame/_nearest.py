"""Finds for each row the nearest row of another plan, by a key that has an order."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tamis import _native
from tamis.expr import Expr, when
from tamis.frame import _align, _dtypes, _kinds, _windows
from tamis.frame._constants import is_missing, narrowest
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan


class Side(NamedTuple):
    plan: Plan
    on: Column
    #: Only rows in which these are equal can match.
    by: Sequence[Column] = ()


class Match(NamedTuple):
    """Columns of the rows that ask. They are null where nothing is found."""

    #: That of the row that was found.
    position: Column
    #: Its key.
    on: Column

    def only_where(self, plan: Plan, test: Column) -> Match:
        return Match(*(plan.apply(lambda x, test: when(test).then(x), one, test) for one in self))


def one_way(asking: Side, known: Side, backward: bool, allows_equal: bool = True) -> Match:
    """The last known row that is not after each asking row, or the first that is not before it.

    The rows of both are sorted together, and each known row is handed on to its neighbours.
    """
    asking.plan.require_session_of(known.plan)
    # The sort is stable, so this order says whether a row reaches one with an equal key.
    order = slice(None, None, 1 if backward == allows_equal else -1)
    rows = _native.Rows.concat([known.plan.rows, asking.plan.rows][order])
    both = asking.plan.with_new_rows(rows)

    def stacked(*pair: Column | None) -> Column:
        return both.checked(
            Column(asking.on.label, rows.stack([one and one.value for one in pair[order]]))
        )

    here, on = asking.plan.position(), stacked(known.on, asking.on)
    by = [stacked(*pair) for pair in zip(known.by, asking.by, strict=True)]
    asker = stacked(None, here)
    offered = stacked(known.plan.position(), None), stacked(known.on, None)
    merged = both.where(lambda on, asker: on.is_not_null() | asker.is_not_null(), on, asker).sort(
        [on]
    )
    found = [merged.window("ffill" if backward else "bfill", one, by) for one in offered]
    # Back in their own order, the rows that ask can be taken by position, which needs no hashing.
    answers = merged.where(Expr.is_not_null, asker).sort([asker]).with_columns(found)
    match = Match(*taken(asking.plan, here, answers))
    return match.only_where(asking.plan, asking.plan.apply(Expr.is_not_null, asking.on))


def distance(asking: Side, match: Match) -> Column:
    return asking.plan.apply(lambda x, found: abs(x - found), asking.on, match.on)


def nearer(asking: Side, first: Match, second: Match) -> Match:
    """Whichever is nearer, and the first if they are as near."""
    plan = asking.plan
    gaps = distance(asking, first), distance(asking, second)
    wins = plan.apply(lambda ours, theirs: (ours <= theirs) | theirs.is_null(), *gaps)
    return Match(*(plan.apply(choose, wins, *pair) for pair in zip(first, second, strict=True)))


def taken(plan: Plan, position: Column, source: Plan) -> list[Column]:
    """The columns of `source` in its row at each position."""
    numbered = source.replace(index=[source.position()])
    return [plan.lookup([position], numbered, one) for one in source.columns]


def _side(plan: Plan) -> Side:
    return Side(plan, plan.row_labels[-1], plan.row_labels[:-1])


def _limited(asking: Side, known: Side, backward: bool, limit: int | None) -> Match:
    """One way, but a known row fills no more than `limit` rows beside its own."""
    plan, match = asking.plan, one_way(asking, known, backward)
    if limit is None:
        return match
    is_own = plan.apply(operator.eq, asking.on, match.on)
    options = {"method": "first", "ascending": backward, "na_option": "keep"}
    turn = plan.window("rank", plan.position(), [match.position, is_own], **options)
    return match.only_where(plan, plan.apply(operator.le, turn, limit))


def conformed(
    plan: Plan, grid: Plan, method: str | None, limit: int | None = None, fill_value: Any = None
) -> Plan:
    """The columns of `plan` under the labels of `grid`, whose last level is in order.

    `method` is None, "ffill", "bfill" or "nearest", and says what a label that is new takes.
    """
    _windows.check_limit(limit)
    source = _align.with_unique_labels(plan)
    source = source.with_columns([*plan.columns, source.literal(True)])
    asking, known = _side(grid), _side(source)
    if method is None:
        *columns, is_found = (grid.lookup(grid.index, source, one) for one in source.columns)
    else:
        match = _limited(asking, known, method == "ffill", limit)
        if method == "nearest":
            match = nearer(asking, match, _limited(asking, known, True, limit))
        *columns, is_found = taken(grid, match.position, source)

    def filled(column: Column) -> Column:
        new = _kinds.coerce_literal(grid, column, narrowest(fill_value))
        return _dtypes.after_replacement(
            grid, grid.apply(choose, is_found, column, new), column, new
        )

    columns = columns if is_missing(fill_value) else list(map(filled, columns))
    return grid.replace(columns=columns, column_names=plan.column_names)
