"""Choosing rows by their values, and putting them in order."""

from __future__ import annotations

import operator
import random
from collections.abc import Sequence
from typing import Any

from tamis.expr import Expr
from tamis.frame import _in_memory, _kinds, _run
from tamis.frame._arguments import Keep, Ties, as_labels, check_choice, one_each, unsupported
from tamis.frame._categories import decoded
from tamis.frame._indexing import rows_for_labels
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame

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


def value_counts(
    plan: Plan, keys: Sequence[Column], normalize: bool, sort: bool, ascending: bool, dropna: bool
) -> Plan:
    groups, counts = count_distinct_keys(plan, keys, dropna)
    shown = counts
    if normalize:
        total = groups.broadcast("sum", counts)
        shown = groups.apply(operator.truediv, counts, total).named("proportion")
    return (groups.sort([counts], [ascending]) if sort else groups).single(shown)


def sort(
    plan: Plan, keys: Sequence[Column], ascending: Any, na_position: str, kind: str | None
) -> Plan:
    # A stable sort is a right answer for each kind.
    check_choice("kind", kind, None, "quicksort", "mergesort", "heapsort", "stable")
    check_choice("na_position", na_position, "first", "last")
    directions = one_each("ascending", ascending, keys)
    if any(_kinds.of_scalar(one) not in ("bool", "int") for one in directions):
        raise ValueError(f"ascending takes True or False, or a list of them, not {ascending!r}")
    return plan.sort(keys, directions, na_position == "first")


def levels_to_sort_by(plan: Plan, level: Any, ascending: Any) -> list[Column]:
    """The given levels of the index, and then the rest unless each has its own direction."""
    index = plan.row_labels
    order = [plan.level(name) for name in as_labels(level)]
    if not order or not isinstance(ascending, Sequence):
        order += [number for number in range(len(index)) if number not in order]
    return [index[number] for number in order]


def sample(plan: Plan, n: int | None, frac: float | None, seed: int | None) -> Plan:
    if not isinstance(seed, int | None):
        unsupported("a random_state that is not an int")
    if n is not None and frac is not None:
        raise ValueError("Please enter a value for `frac` OR `n`, not both")
    if (n or 0) < 0 or not 0 <= (frac or 0) <= 1:
        raise ValueError("n cannot be negative, and frac must be from 0 to 1")
    if seed is not None:
        return _drawn(plan, n, frac, seed)
    shuffled = plan.sort([_shuffle_key(plan)])
    if frac is None:
        n = 1 if n is None else n
        message = "Cannot take a larger sample than population when 'replace=False'"
        return shuffled.slice(0, n).raise_if_any(plan.with_fewer_than(n), "ValueError", message)
    if frac == 1:
        return shuffled
    at, size = shuffled.position(), plan.broadcast("size")
    return shuffled.where(lambda at, size: at < (size * frac).round(), at, size)


def top(plan: Plan, keys: Sequence[Column], n: int, keep: Ties, ascending: bool) -> Plan:
    check_choice("keep", keep, "first", "last", "all")
    plan.require_order("breaking ties")
    directions = [ascending] * len(keys)
    if keep == "last":
        keys, directions = [*keys, plan.position()], [*directions, False]
    first = plan.sort(keys, directions).slice(0, max(n, 0))
    if keep != "all":
        return first
    return plan.filter(plan.is_among(keys, first, keys)).sort(keys, directions)


def duplicated(plan: Plan, keys: Sequence[Column], keep: Keep) -> Column:
    check_choice("keep", keep, "first", "last", False)
    if keep == "first":
        return plan.apply(operator.gt, plan.position(keys), 0)
    size = plan.broadcast("size", keys=keys)
    if keep == "last":
        return plan.apply(lambda at, size: at < size - 1, plan.position(keys), size)
    return plan.apply(operator.gt, size, 1)


def drop_duplicates(plan: Plan, keys: Sequence[Column], keep: Keep) -> Plan:
    if keep == "first":
        return plan.first_of_each(keys)
    return plan.where(operator.invert, duplicated(plan, keys, keep))


def drop_null_rows(plan: Plan, keys: Sequence[Column], how: str | None, thresh: int | None) -> Plan:
    present = [plan.apply(Expr.is_not_null, key) for key in keys]
    if thresh is not None:
        return plan.where(operator.ge, plan.fold(operator.add, [plan.literal(0), *present]), thresh)
    if not present:
        return plan.slice(0, 0) if how == "all" else plan
    return plan.filter(plan.fold(operator.or_ if how == "all" else operator.and_, present))


def drop_null_columns(plan: Plan, how: str | None, thresh: int | None) -> Plan:
    whole = plan.group()
    asked = [whole.aggregate("count", column) for column in plan.columns]
    size, *counts = _run.scalars(whole, [whole.aggregate("size"), *asked])
    least = thresh if thresh is not None else 1 if how == "all" else size
    return plan.with_columns(one for one, n in zip(plan.columns, counts, strict=True) if n >= least)
