"""The methods that give some rows of each group."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic

from tamis.expr import Expr, when
from tamis.frame import _align, _positions, _run
from tamis.frame._arguments import as_labels, check_choice
from tamis.frame._chunks import ChunkReader
from tamis.frame._grouped.base import Grouped, Rows, Single, Summary
from tamis.frame._indexing import matching
from tamis.frame._plan import Plan
from tamis.frame._wrapping import as_series

#: Past this many groups, one sort costs less than a pass over the frame for each.
_MOST_FILTERS = 16


class Nth(Generic[Rows]):
    """What `GroupBy.nth` gives, to call or to index."""

    def __init__(self, pick: Callable[[Any, str | None], Rows]) -> None:
        self._pick = pick

    def __call__(self, n: Any, dropna: str | None = None) -> Rows:
        return self._pick(n, dropna)

    __getitem__ = __call__


class Selecting(Grouped[Rows, Summary, Single]):
    def __iter__(self) -> Iterator[tuple[Any, Rows]]:
        """Each key with its lazy rows. It runs at once, to find the keys."""
        groups = self._groups
        keys = _run.row_index(groups.summary)
        if len(keys) > _MOST_FILTERS and groups.plan.rows.ordered:
            parts = self._cut_from_one_run()
        else:
            parts = (self._rows_of(key).sort(groups.inner_order) for key in keys)
        for key, rows in zip(keys, parts, strict=True):
            yield (key,) if groups.is_listed and len(groups.keys) == 1 else key, self._as_rows(rows)

    def _cut_from_one_run(self) -> Iterator[Plan]:
        """Each group's rows, which are in memory for as long as they are used."""
        groups = self._groups
        sizes = _run.table(groups.summary, [groups.size()])[0].to_pylist()
        with ChunkReader(self._shown.sort([groups.number, *groups.inner_order]), None) as reader:
            left = sum(sizes)
            for size in sizes:
                yield reader.read(size)._plan if left else self._shown.slice(0, 0)
                left -= size

    def _rows_of(self, key: Any) -> Plan:
        plan = self._shown
        return plan.filter(matching(plan.replace(index=self._groups.keys), key))

    def get_group(self, name: Any) -> Rows:
        """The rows that have this key. If there are none, a run raises `KeyError`."""
        is_wrapped = isinstance(name, tuple) and len(name) == len(self._groups.keys) == 1
        found = self._rows_of(name[0] if is_wrapped else name)
        return self._as_rows(found.raise_if_any(found.with_fewer_than(1), "KeyError", repr(name)))

    def _end(self, n: int, first: bool) -> Rows:
        if n >= 0:
            return self._as_rows(self._shown.where(operator.lt, self._groups.position(first), n))
        return self._as_rows(self._shown.where(operator.ge, self._groups.position(not first), -n))

    def head(self, n: int = 5) -> Rows:
        """The first rows of each group, in the order of the frame."""
        return self._end(n, first=True)

    def tail(self, n: int = 5) -> Rows:
        """The last rows of each group, in the order of the frame."""
        return self._end(n, first=False)

    @property
    def nth(self) -> Nth[Rows]:
        """`nth(n)` or `nth[n]`: each group's rows at a position, in a slice, or at several."""
        return Nth(self._nth)

    def _nth(self, n: Any, dropna: str | None) -> Rows:
        check_choice("dropna", dropna, None, "any", "all")
        groups, plan = self._groups, self._shown
        if dropna:
            present = [plan.apply(Expr.is_not_null, one) for one in plan.columns]
            plan = plan.filter(
                plan.fold(operator.and_ if dropna == "any" else operator.or_, present)
            )
        at = groups.only_within(plan.position(groups.keys))
        wanted = list(n) if isinstance(n, tuple) else as_labels(n)
        if all(hasattr(one, "__index__") and one >= 0 for one in wanted):
            return self._as_rows(plan.where(lambda at: at.isin(map(operator.index, wanted)), at))
        size = plan.broadcast("size", None, groups.keys)
        tests = [plan.apply(functools.partial(_is_at, one), at, size) for one in wanted]
        return self._as_rows(plan.filter(plan.fold(operator.or_, tests)))

    def _positions(self) -> list[Any]:
        """For each group, an array of the positions of its rows."""
        import numpy as np

        groups = self._groups
        count = _run.count(groups.summary)
        number = groups.plan.apply(lambda at: at.fill_null(count), groups.number)
        numbers = _run.table(groups.plan, [number])[0].to_numpy()
        ends = np.cumsum(np.bincount(numbers, minlength=count))[:count]
        # numpy sorts narrow integers in linear time.
        order = np.argsort(numbers.astype(np.min_scalar_type(count)), kind="stable")
        return np.split(order, ends)[:count]

    def _with_positions(self) -> Iterator[tuple[Any, Any]]:
        return zip(_run.row_index(self._groups.summary), self._positions(), strict=True)

    @property
    def indices(self) -> dict[Hashable, Any]:
        """The positions of each group's rows by its key, which this computes."""
        return {key: positions for key, positions in self._with_positions() if len(positions)}

    @property
    def groups(self) -> dict[Hashable, Any]:
        """The labels of each group's rows by its key, which this computes."""
        index = _run.row_index(self._groups.plan)
        return {key: index.take(positions) for key, positions in self._with_positions()}

    def take(self, indices: Any) -> Rows:
        """The rows at these positions in each group, which are counted now."""
        import numpy as np

        groups, plan = self._groups, self._chosen()
        if groups.group_keys and self._as_index:
            plan = plan.replace(index=[*groups.keys, *plan.row_labels])
        picks = [own[_positions.within(indices, len(own))] for own in self._positions()]
        return self._as_rows(_positions.take(plan, np.concatenate([np.empty(0, int), *picks])))

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        replace: bool = False,
        weights: Any = None,
        random_state: Any = None,
    ) -> Rows:
        """Random rows of each group, which are counted now. With a seed they are pandas' own."""
        import pandas as pd

        plan = self._shown
        if weights is not None:
            column = plan.key(weights) if isinstance(weights, str) else _align.column(plan, weights)
            weights = as_series(plan, column)._without_labels().to_numpy(float, na_value=0)
        # pandas draws the positions, for which it needs only each row's group.
        numbers = _run.table(plan, [self._groups.number])[0].to_numpy()
        every = pd.Series(range(len(numbers)), dtype="int64").groupby(numbers)
        drawn = every.sample(n, frac, replace, weights, random_state)
        return self._as_rows(_positions.take(plan, drawn.to_numpy()))


def _is_at(wanted: Any, at: Expr, size: Expr) -> Any:
    """Whether a position in a group of this size is the one wanted, or in the slice."""

    def place(given: Any) -> Any:
        return operator.index(given) if given >= 0 else size + operator.index(given)

    if not isinstance(wanted, slice):
        return at == place(wanted)
    step = wanted.step or 1
    if step < 0:
        raise ValueError(f"Invalid step {step}. Must be non-negative")
    start = place(wanted.start or 0)
    start = when(start > 0).then(start).otherwise(0) if isinstance(start, Expr) else start
    is_within = (at >= start) & ((at - start) % step == 0)
    return is_within if wanted.stop is None else is_within & (at < place(wanted.stop))
