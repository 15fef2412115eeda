"""Methods that choose rows or put them in order."""

from __future__ import annotations

import operator
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _in_memory, _kinds, _run
from tamis.frame._arguments import (
    as_labels,
    check_choice,
    is_across,
    is_list_like,
    one_each,
    only_defaults,
    unsupported,
)
from tamis.frame._base import FrameBase, as_frame, as_series
from tamis.frame._categories import decoded
from tamis.frame._indexing import rows_between, rows_for_labels
from tamis.frame._plan import NULLABLE, Column, OneLevel, Plan

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.series import Series

#: Small enough that a product of two remainders fits in 64 bits, and cubing permutes them.
_PRIME = 2_147_483_579


def _drawn(plan: Plan, n: int | None, frac: float | None, seed: int) -> Plan:
    """The rows that pandas draws for a seed, which depend on how many there are."""
    import numpy as np

    size = _run.count(plan)
    wanted = round(frac * size) if frac is not None else 1 if n is None else n
    positions = np.random.RandomState(seed).choice(size, wanted, replace=False)
    return rows_for_labels(
        plan, [plan.position()], as_frame(_in_memory.of_lists(plan.session, [positions]))
    )


def _shuffle_key(plan: Plan) -> Column:
    """A random hash of each row's position, which is the same in every run."""
    draws = random.Random()
    key = plan.position()
    for _ in range(3):
        key = plan.apply(lambda x, step: (x + step) % _PRIME, key, draws.randrange(_PRIME))
        key = plan.apply(lambda x: x * x % _PRIME * x % _PRIME, key)
    return key


def count_distinct_keys(plan: Plan, keys: Sequence[Column], dropna: bool) -> tuple[Plan, Column]:
    """The distinct keys and how often each occurs. A category counts even if it never does."""
    if all(key.categories is None for key in keys):
        groups = plan.group(keys, dropna=dropna)
        return groups, groups.aggregate("size").named("count")
    if len(keys) > 1 or not dropna or keys[0].categories is None:
        unsupported(
            "value_counts of categories with other columns or nulls", "use groupby().size()"
        )
    groups = plan.group([decoded(plan, keys[0])])
    counts = groups.aggregate("size").named("count")
    every = keys[0].categories.listing(plan)
    found = every.apply(Expr.fill_null, every.lookup(every.index, groups, counts), 0)
    return every.replace(index=[every.index[0].named(keys[0].label)]), found


class Ordering(FrameBase):
    def _keys(self, names: Any) -> Sequence[Column]:
        """The columns with these labels, or all of them."""
        plan = self._plan
        if isinstance(names, tuple) and not plan.has(names):
            names = list(names)
        return plan.columns if names is None else [plan.key(name) for name in as_labels(names)]

    def _sorted(self, keys: Sequence[Column], ascending: Any, na_position: str) -> Plan:
        check_choice("na_position", na_position, "first", "last")
        directions = one_each("ascending", ascending, keys)
        if any(_kinds.of_scalar(one) not in ("bool", "int") for one in directions):
            raise ValueError(f"ascending takes True or False, or a list of them, not {ascending!r}")
        return self._plan.sort(keys, directions, na_position == "first")

    def sort_values(
        self,
        by: Any = None,
        *,
        ascending: bool | Sequence[bool] = True,
        na_position: str = "last",
        ignore_index: bool = False,
        **options: Any,
    ) -> Self:
        """A stable sort."""
        only_defaults("sort_values", options)
        if (by is None) != (self.ndim == 1):
            raise TypeError("sort_values takes `by` for a DataFrame, and only for one")
        plan = self._sorted(self._keys(by), ascending, na_position)
        return self._of(plan.renumbered(ignore_index))

    def sort_index(
        self,
        *,
        level: Any = None,
        ascending: bool | Sequence[bool] = True,
        na_position: str = "last",
        ignore_index: bool = False,
        **options: Any,
    ) -> Self:
        only_defaults("sort_index", options)
        index = self._plan.row_labels
        order = [self._plan.level(name) for name in as_labels(level)]
        if not order or not isinstance(ascending, Sequence):
            order += [number for number in range(len(index)) if number not in order]
        plan = self._sorted([index[number] for number in order], ascending, na_position)
        return self._of(plan.renumbered(ignore_index))

    def limit(self, count: int, *, offset: int = 0) -> Self:
        """At most `count` rows after the first `offset`. Unlike `head`, it is lazy."""
        if operator.index(count) < 0 or operator.index(offset) < 0:
            raise ValueError("limit takes a count and an offset that are not negative")
        return self._of(self._plan.slice(offset, count))

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        *,
        random_state: int | None = None,
        ignore_index: bool = False,
        **options: Any,
    ) -> Self:
        """Random rows. With a seed they are those of pandas, and the rows are counted now."""
        only_defaults("sample", options)
        if not isinstance(random_state, int | None):
            unsupported("a random_state that is not an int")
        if n is not None and frac is not None:
            raise ValueError("Please enter a value for `frac` OR `n`, not both")
        if (n or 0) < 0 or not 0 <= (frac or 0) <= 1:
            raise ValueError("n cannot be negative, and frac must be from 0 to 1")
        if random_state is not None:
            return self._of(_drawn(self._plan, n, frac, random_state).renumbered(ignore_index))
        plan = self._plan.sort([_shuffle_key(self._plan)])
        if frac is None:
            n = 1 if n is None else n
            message = "Cannot take a larger sample than population when 'replace=False'"
            plan = plan.slice(0, n).raise_if_any(
                self._plan.with_fewer_than(n), "ValueError", message
            )
        elif frac < 1:
            size = self._plan.broadcast("size")
            plan = plan.where(lambda at, size: at < (size * frac).round(), plan.position(), size)
        return self._of(plan.renumbered(ignore_index))

    def _top(self, n: int, columns: Any, keep: str, ascending: bool) -> Self:
        check_choice("keep", keep, "first", "last", "all")
        if columns is None and self.ndim == 2:
            raise TypeError("a DataFrame needs the columns to order by")
        plan, keys, n = self._plan, list(self._keys(columns)), max(n, 0)
        plan.require_order("breaking ties")
        directions = [ascending] * len(keys)
        if keep == "last":
            keys, directions = [*keys, plan.position()], [*directions, False]
        ordered = plan.sort(keys, directions)
        if keep != "all":
            return self._of(ordered.slice(0, n))
        kept = plan.filter(plan.is_among(keys, ordered.slice(0, n), keys))
        return self._of(kept.sort(keys, directions))

    def _repeats(self, subset: Any, keep: Any) -> Column:
        check_choice("keep", keep, "first", "last", False)
        plan, keys = self._plan, self._keys(subset)
        if keep == "first":
            return plan.apply(operator.gt, plan.position(keys), 0)
        size = plan.broadcast("size", keys=keys)
        if keep == "last":
            return plan.apply(lambda at, size: at < size - 1, plan.position(keys), size)
        return plan.apply(operator.gt, size, 1)

    def drop_duplicates(
        self, subset: Any = None, *, keep: Any = "first", ignore_index: bool = False, **options: Any
    ) -> Self:
        only_defaults("drop_duplicates", options)
        if keep == "first":
            plan = self._plan.first_of_each(self._keys(subset))
        else:
            plan = self._plan.where(operator.invert, self._repeats(subset, keep))
        return self._of(plan.renumbered(ignore_index))

    def dropna(
        self,
        *,
        axis: Any = 0,
        how: str | None = None,
        thresh: int | None = None,
        subset: Any = None,
        ignore_index: bool = False,
        **options: Any,
    ) -> Self:
        """Drops the rows with any null, with only nulls, or with under `thresh` values.

        With `axis=1` it drops such columns, and runs once to find them.
        """
        only_defaults("dropna", options)
        check_choice("how", how, None, "any", "all")
        if how is not None and thresh is not None:
            raise TypeError("You cannot set both the how and thresh arguments at the same time.")
        plan = self._plan
        if is_across(axis, self.ndim):
            only_defaults("dropna with axis=1", {"subset": subset})
            whole = plan.group()
            asked = [whole.aggregate("count", column) for column in plan.columns]
            size, *counts = _run.scalars(whole, [whole.aggregate("size"), *asked])
            least = thresh if thresh is not None else 1 if how == "all" else size
            kept = (one for one, n in zip(plan.columns, counts, strict=True) if n >= least)
            return self._of(plan.with_columns(kept).renumbered(ignore_index))
        present = [plan.apply(Expr.is_not_null, key) for key in self._keys(subset)]
        if thresh is not None:
            total = plan.fold(operator.add, [plan.literal(0), *present])
            plan = plan.where(operator.ge, total, thresh)
        elif not present:
            plan = plan.slice(0, 0) if how == "all" else plan
        else:
            plan = plan.filter(plan.fold(operator.or_ if how == "all" else operator.and_, present))
        return self._of(plan.renumbered(ignore_index))

    def _value_counts(
        self, subset: Any, normalize: bool, sort: bool, ascending: bool, dropna: bool
    ) -> Series:
        groups, counts = count_distinct_keys(self._plan, self._keys(subset), dropna)
        if self.ndim == 2 and len(groups.index) == 1 and (subset is None or is_list_like(subset)):
            groups = groups.replace(index=OneLevel(groups.index))
        shown = counts
        if normalize:
            total = groups.broadcast("sum", counts)
            shown = groups.apply(operator.truediv, counts, total).named("proportion")
        if self.ndim == 1 and self._plan.columns[0].dtype == NULLABLE:
            shown = shown._replace(dtype=NULLABLE)
        return as_series(groups.sort([counts], [ascending]) if sort else groups, shown)

    def _first_rows(self, n: int) -> Self:
        return self._of(self._plan.slice(0, n) if n >= 0 else rows_between(self._plan, 0, n))

    def _last_rows(self, n: int) -> Self:
        return self._of(rows_between(self._plan, -n, None if n else 0))
