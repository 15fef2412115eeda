"""`searchsorted`."""

from __future__ import annotations

from typing import Any

from tamis.expr import Expr
from tamis.frame import _in_memory, _kinds, _run, combine
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._ordering import is_monotonic
from tamis.frame._plan import Plan
from tamis.frame._wrapping import as_frame


def _require_sorted(plan: Plan) -> None:
    [own] = plan.columns
    own.require_order_of_values("searchsorted")
    present = plan.where(Expr.is_not_null, own)
    # Nulls may come last, as they do in a sort.
    nulls_come_last = is_monotonic(plan, plan.apply(lambda x: x.is_null().cast(int), own), True)
    if not nulls_come_last or not is_monotonic(present, own, rising=True):
        unsupported("searchsorted among values that are not sorted", "call sort_values first")


def insertion_points(plan: Plan, value: Any, side: str) -> Any:
    """For each given value, how many of the plan's come before it in a sort of them all."""
    import numpy as np

    _require_sorted(plan)
    [own] = plan.columns
    is_several = is_list_like(value) or isinstance(value, tuple)
    given = value if is_several else [value]
    if getattr(getattr(given, "dtype", None), "kind", "O") == "O":
        given = [_kinds.coerce_literal(plan, own, one) for one in given]
    if not len(given):
        return np.array([], "int64")
    asked = _in_memory.of_lists(plan.session, [given, range(len(given))], ["value", "place"])
    parts = [as_frame(asked), as_frame(plan.single(own.named("value")))]
    # The sort is stable, so of equal values those of the first part come first.
    both = combine.concat(parts if side == "left" else parts[::-1], ignore_index=True)._plan
    both, place = both.sort([both.key("value")]), both.key("place")
    before = both.window("cumsum", both.apply(lambda x: x.is_null().cast(int), place), skipna=True)
    found = _run.table(both.where(Expr.is_not_null, place).sort([place]), [before])[0].to_numpy()
    return np.array(found) if is_several else found[0]
