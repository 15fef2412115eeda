"""The methods that give some rows of each group."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic

from tamis.expr import Expr, when
from tamis.frame import _align, _positions, _run
from tamis.frame._arguments import as_labels, check_choice
from tamis.frame._grouped.base import Grouped, Rows, Single, Summary
from tamis.frame._indexing import matching
from tamis.frame._plan import Plan
from tamis.frame._wrapping import as_series


class Nth(Generic[Rows]):
    """What `GroupBy.nth` gives, to call or to index."""

    def __init__(self, pick: Callable[[Any, str | None], Rows]) -> None:
        self._pick = pick

    def __call__(self, n: Any, dropna: str | None = None) -> Rows:
        return self._pick(n, dropna)

    __getitem__ = __call__


class Selecting(Grouped[Rows, Summary, Single]):
    def __iter__(self) -> Iterator[tuple[Any, Rows]]:
        """Each key with its lazy rows. It runs once to find the keys."""
        groups = self._groups
        for key in _run.row_index(groups.summary):
            shown = (key,) if groups.is_listed and len(groups.keys) == 1 else key
            yield shown, self._as_rows(self._rows_of(key))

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
        return np.split(np.argsort(numbers, kind="stable"), ends)[:count]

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

    def _taken(self, plan: Plan, picks: Sequence[Any]) -> Rows:
        import numpy as np

        return self._as_rows(_positions.take(plan, np.concatenate([np.empty(0, int), *picks])))

    def take(self, indices: Any) -> Rows:
        """The rows at these positions in each group, which are counted now."""
        groups, plan = self._groups, self._shown if self._is_series else self._chosen()
        if groups.group_keys and self._as_index:
            plan = plan.replace(index=[*groups.keys, *plan.row_labels])
        return self._taken(
            plan, [own[_positions.within(indices, len(own))] for own in self._positions()]
        )

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        replace: bool = False,
        weights: Any = None,
        random_state: Any = None,
    ) -> Rows:
        """Random rows of each group, which are counted now. With a seed they are pandas' own."""
        import numpy as np

        if n is not None and frac is not None:
            raise ValueError("Please enter a value for `frac` OR `n`, not both")
        plan, chances = self._shown, None
        if weights is not None:
            column = plan.key(weights) if isinstance(weights, str) else _align.column(plan, weights)
            chances = np.nan_to_num(as_series(plan, column)._without_labels().to_numpy(float))
        random: Any = np.random if random_state is None else random_state
        random = random if hasattr(random, "choice") else np.random.RandomState(random_state)
        picks = []
        for own in filter(len, self._positions()):
            size = round(frac * len(own)) if frac is not None else 1 if n is None else n
            shares = None if chances is None else chances[own] / chances[own].sum()
            picks.append(own[random.choice(len(own), size, replace, shares)])
        return self._taken(plan, picks)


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
