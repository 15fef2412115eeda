"""Notices that a source has changed under results that were worked out at the call.

Python's results are held, and each run lines them up with the rows again. That is sound for files
and for data in memory, but a database or a Python source is read anew.
"""

from __future__ import annotations

from collections.abc import Sequence

from tamis.expr import call, col
from tamis.frame import _run
from tamis.frame._plan import Column, Plan, values

_MESSAGE = (
    "the rows of a source have changed since Python worked out results for them; "
    "make the call again, or persist() the frame before it"
)


class Watch:
    """The values of some columns as they are now. Make it before they are read.

    It takes a pass only if they can change. Unless `in_order`, the rows may move.
    """

    def __init__(self, plan: Plan, columns: Sequence[Column], in_order: bool = True) -> None:
        self._unchanged: Plan | None = None
        if not plan.rows.may_change(values(columns)):
            return
        given = [*columns, plan.position()] if in_order else columns
        each = plan.apply(
            lambda *all: call("checksum", *all), *(Column(None, one.value) for one in given)
        )
        whole = plan.group()
        total = whole.aggregate("sum", each)
        [seen] = _run.scalars(whole, [total])
        changed = whole.where(lambda now: now != int(seen), total)
        self._unchanged = whole.raise_if_any(changed, "ValueError", _MESSAGE).single(total)

    def guarded(self, plan: Plan, results: Sequence[Column]) -> list[Column]:
        """The same columns of `plan`, but a run that needs one raises if there was a change."""
        if self._unchanged is None:
            return list(results)
        check = plan.lookup([], self._unchanged, self._unchanged.columns[0])
        return [
            one.with_value(plan.rows.apply(col("0")._node, values([one, check]), str(one.label)))
            for one in results
        ]
