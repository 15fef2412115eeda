"""Which branch a value takes, and the one value that two branches leave where they meet."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from decimal import Decimal

from tamis._lambdas.columns import read
from tamis._lambdas.conditions import TRUE, Condition, always
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import call
from tamis._lambdas.values import (
    BOOL,
    Column,
    Computed,
    Constant,
    Items,
    Record,
    Truth,
    Value,
    computed,
    described,
    is_none,
    is_plain,
    kind_of,
)

_FALSY: dict[type, object] = {int: 0, float: 0.0, str: "", Decimal: 0, timedelta: timedelta()}


def truth(path: Path, value: Value) -> Condition:
    """`bool(value)`."""
    match value:
        case Truth():
            return value.holds
        case Constant() if is_plain(value.value):
            return always(bool(value.value))
        case Items():
            return always(bool(value.values))
        case Computed(kind, term) if kind.python in _FALSY:
            return ~value.is_none & ~path.test("==", term, _FALSY[kind.python])
        case Computed(kind) if kind.python in (date, datetime):
            return ~value.is_none
        case Computed(kind, term) if kind.python is list:
            return ~value.is_none & path.test(">", call("list_length", term), 0)
        case Computed(kind) if kind.python is dict:
            return ~value.is_none & always(bool(kind.contents))
    raise NotCompiled(f"it asks whether {described(value)} is true")


def either(path: Path, condition: Condition, one: Value, other: Value) -> Value | None:
    """`one if condition else other`, or None if no one expression can hold both."""
    if one is other:
        return one
    if isinstance(one, Constant) and isinstance(other, Constant) and one.value is other.value:
        return one
    if isinstance(one, Record) and isinstance(other, Record):
        is_same_dict = one.identity is other.identity
        return _either_record(path, condition, one, other) if is_same_dict else None

    kinds = [kind_of(each) for each in (one, other) if not _is_constant_none(each)]
    kind = kinds[0]
    if kind is None or kind != kinds[-1] or kind.python in (list, dict, object):
        return None
    none = condition.choose(is_none(one), is_none(other))
    if kind == BOOL:
        return Truth(condition.choose(truth(path, one), truth(path, other)), none)
    sides = [None if _is_constant_none(each) else computed(each) for each in (one, other)]
    term = call("when", condition.term(), *(side and side.term for side in sides))
    return Computed(kind, term, none, max(side.bits for side in sides if side))


def either_entry(
    path: Path, condition: Condition, one: Value | Column, other: Value | Column
) -> Value | Column | None:
    return one if one is other else either(path, condition, read(path, one), read(path, other))


def _either_record(path: Path, condition: Condition, one: Record, other: Record) -> Record | None:
    if list(one.entries) != list(other.entries):
        return None
    entries = {}
    for key, entry in one.entries.items():
        if (merged := either_entry(path, condition, entry, other.entries[key])) is None:
            return None
        entries[key] = merged
    return Record(entries, one.identity)


def _is_constant_none(value: Value) -> bool:
    return isinstance(value, Constant) and is_none(value) is TRUE
