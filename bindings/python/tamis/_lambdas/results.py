"""What a function returns, as the expressions of a filter or of new columns."""

from __future__ import annotations

from collections.abc import Sequence

from tamis._lambdas import terms
from tamis._lambdas.choices import either_entry, truth
from tamis._lambdas.columns import check_result, comes_back_alike, read
from tamis._lambdas.conditions import FALSE, Condition
from tamis._lambdas.execution import Outcome
from tamis._lambdas.path import Findings, Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.values import (
    Column,
    Constant,
    Record,
    Value,
    computed,
    described,
    null_where,
    type_of,
)
from tamis.expr import Node


def verdict(findings: Findings, kept: Condition) -> Node:
    """True for a row that is kept, and null for one that goes to the function."""
    return terms.finished(null_where(findings.deferred, kept.given(~findings.deferred).term()))


def true_rows(outcomes: Sequence[Outcome]) -> Condition:
    found = FALSE
    for path, value in outcomes:
        found |= path.rows & truth(path, value)
    return found


def new_rows(outcomes: Sequence[Outcome]) -> tuple[Condition, list[tuple[str, Node]]]:
    """The rows for which a dict is returned, and the columns of those dicts."""
    kept, records = FALSE, []
    for path, value in outcomes:
        if isinstance(value, Record):
            kept |= path.rows
            records.append((path, value.entries))
        elif type_of(value) is not type(None):
            raise NotCompiled(f"it returns {described(value)} that it has not built as a row")
    if not records or not (names := list(records[0][1])):
        raise NotCompiled("it returns no columns")
    # Which columns there are, and in which order, would depend on the rows.
    if any(list(entries) != names for _, entries in records):
        raise NotCompiled("its dicts do not all have the same keys in the same order")
    return kept, [
        (name, one_column(name, [(path, entries[name]) for path, entries in records]))
        for name in names
    ]


def one_column(name: str, choices: Sequence[tuple[Path, Value | Column]]) -> Node:
    """The expression that has each value in the rows of its path."""
    path, result = choices[-1]
    for earlier, entry in reversed(choices[:-1]):
        path = Path(path.findings, earlier.rows | path.rows)
        both = either_entry(path, earlier.rows.given(path.rows), entry, result)
        if both is None:
            one, other = described(read(path, entry)), described(read(path, result))
            raise NotCompiled(f"the type of {name!r} depends on the rows: {one} or {other}")
        result = both

    if isinstance(result, Column) and comes_back_alike(result.type):
        path.findings.reads.add(result.name)
        return terms.column(result.name).node
    value = read(path, result)
    if isinstance(value, Constant) and value.value is None:
        return terms.literal(None).node
    column = computed(value)
    check_result(name, column.kind)
    return terms.finished(column.term)
