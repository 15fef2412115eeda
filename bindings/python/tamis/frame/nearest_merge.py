"""`merge_asof`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _nearest
from tamis.frame._arguments import as_labels, check_choice
from tamis.frame._categories import decoded
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_frame, is_lazy, lazy
from tamis.frame.combine import merge
from tamis.frame.errors import MergeError

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame

#: The label of the position that the frames are joined on, which no column of a user has.
_POSITION = "\0position"


def _side(plan: Plan, on: Any, use_index: bool, by: Any) -> _nearest.Side:
    keys = list(plan.row_labels if use_index else plan.keys(as_labels(on)))
    if len(keys) != 1:
        raise MergeError("merge_asof takes one key for each side, as a column or as the index")
    return _nearest.Side(plan, keys[0], [decoded(plan, one) for one in plan.keys(as_labels(by))])


def _positions(
    asking: _nearest.Side, known: _nearest.Side, direction: str, allows_equal: bool, tolerance: Any
) -> Column:
    plan = asking.plan
    match = _nearest.one_way(asking, known, direction != "forward", allows_equal)
    if direction == "nearest":
        match = _nearest.nearer(asking, match, _nearest.one_way(asking, known, False, allows_equal))
    if tolerance is not None:
        match = match.only_where(
            plan, plan.apply(operator.le, _nearest.distance(asking, match), tolerance)
        )
    return match.position


def merge_asof(
    left: Any,
    right: Any,
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    left_index: bool = False,
    right_index: bool = False,
    by: Any = None,
    left_by: Any = None,
    right_by: Any = None,
    suffixes: Sequence[str | None] = ("_x", "_y"),
    tolerance: Any = None,
    allow_exact_matches: bool = True,
    direction: str = "backward",
) -> DataFrame:
    """A left join on the nearest key, among the rows in which `by` is equal."""
    check_choice("direction", direction, "backward", "forward", "nearest")
    if tolerance is not None and tolerance < tolerance * 0:
        raise MergeError("tolerance must be positive")
    if by is not None and (left_by is not None or right_by is not None):
        raise MergeError("pass either by, or left_by and right_by")
    session = next((one._plan.session for one in (left, right) if is_lazy(one)), None)
    ours: Plan = lazy(left, session)._plan
    theirs: Plan = lazy(right, session)._plan
    if on is None and left_on is None and right_on is None and not (left_index or right_index):
        on = list(filter(theirs.has, labels(ours.columns)))
    if on is not None:
        left_on = right_on = on
    if by is not None:
        left_by = right_by = by
    asking = _side(ours, left_on, left_index, left_by)
    known = _side(theirs, right_on, right_index, right_by)
    if len(asking.by) != len(known.by):
        raise MergeError("left_by and right_by must be of the same length")
    position = _positions(asking, known, direction, allow_exact_matches, tolerance)

    pairs = list(zip(asking.by, known.by, strict=True))
    pairs += [] if left_index or right_index else [(asking.on, known.on)]
    shared = [its.label for own, its in pairs if own.label == its.label]
    offered = theirs.with_columns(one for one in theirs.columns if one.label not in shared)
    joined = merge(
        as_frame(ours.assigned(position.named(_POSITION))),
        as_frame(offered.replace(index=[theirs.position()])),
        how="left",
        left_on=_POSITION,
        right_index=True,
        suffixes=suffixes,
    ).drop(columns=_POSITION)
    plan = joined._plan
    return as_frame(plan.renumbered(not (left_index or right_index)))
