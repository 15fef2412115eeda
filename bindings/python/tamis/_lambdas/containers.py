"""Looking into the row, structs, lists, text and collections, and making dicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tamis._lambdas import text
from tamis._lambdas.columns import read, value_of
from tamis._lambdas.comparisons import is_among
from tamis._lambdas.conditions import Condition, always
from tamis._lambdas.folding import are_constants
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled, Raises
from tamis._lambdas.terms import call, member
from tamis._lambdas.values import (
    INT,
    NONE,
    TEXT,
    Column,
    Computed,
    Constant,
    Items,
    Record,
    Value,
    computed,
    constant_of,
    described,
    is_none,
    kind_of,
    type_of,
)

#: Each item is translated several times a run, so past this the function itself may be quicker.
_MOST_ITEMS = 10_000
_ITEM_TYPES: dict[str, type] = {"string": str, "int64": int}


def _key(value: Value) -> str:
    key: str = constant_of(value, str, "a key")
    return key


def _looked_into(path: Path, owner: Value) -> None:
    if isinstance(owner, Constant) and owner.value is None:
        raise Raises("it looks into None")
    path.defer(is_none(owner))


def _entry(path: Path, owner: Value, key: Value) -> Value | None:
    """The value under exactly this key, in a dict or a struct. None if there is no such key."""
    name = _key(key)
    if isinstance(owner, Record):
        return read(path, owner.entries[name]) if name in owner.entries else None
    if not isinstance(owner, Computed):
        raise NotCompiled("it reads a dict from outside, which other code could change")
    members = dict(() if isinstance(owner.kind.contents, str) else owner.kind.contents)
    return value_of(path, member(owner.term, name), members[name]) if name in members else None


def get(path: Path, owner: Value, key: Value, default: Value = NONE) -> Value:
    return _entry(path, owner, key) or default


def subscript(path: Path, owner: Value, key: Value) -> Value:
    """`owner[key]`."""
    _looked_into(path, owner)
    if type_of(owner) is dict:
        if (found := _entry(path, owner, key)) is None:
            raise Raises(f"there is no key {_key(key)!r}")
        return found
    if type_of(owner) is str and isinstance(key, Items) and key.python is slice:
        return text.sliced(computed(owner).term, *key.values)
    if type_of(owner) is str:
        return text.character(path, computed(owner).term, constant_of(key, int, "an index"))
    if isinstance(owner, Computed) and owner.kind.python is list:
        index = constant_of(key, int, "an index")
        last = index if index >= 0 else -index - 1
        path.defer(path.test("<=", call("list_length", owner.term), last))
        return value_of(path, call("list_get", owner.term, index), owner.kind.contents)
    raise NotCompiled(f"it looks into {described(owner)}")


def slice_of(start: Value, stop: Value, step: Value = NONE) -> Items:
    if not (isinstance(step, Constant) and step.value is None):
        raise NotCompiled("it takes a slice with a step")
    return Items(slice, (start, stop))


def length(path: Path, value: Value) -> Value:
    _looked_into(path, value)
    if isinstance(value, Computed) and value.kind.python in (str, list):
        function = "length" if value.kind == TEXT else "list_length"
        return Computed(INT, call(function, value.term), bits=32)
    raise NotCompiled(f"it takes the length of {described(value)}")


def contains(path: Path, container: Value, value: Value) -> Condition:
    """`value in container`."""
    _looked_into(path, container)
    if type_of(container) is str:
        part = constant_of(value, str, "what it looks for in text")
        return path.test("contains", computed(container).term, part)
    if type_of(container) is dict and not isinstance(container, Constant):
        return always(_entry(path, container, value) is not None)
    if isinstance(container, Computed) and container.kind.python is list:
        python = _ITEM_TYPES.get(str(container.kind.contents))
        if python is None or not are_constants(value) or type_of(value) is not python:
            raise NotCompiled(f"it looks for {described(value)} in a list of other values")
        return path.test("list_contains", container.term, computed(value).term)
    return is_among(path, value, items_of(container))


def items_of(collection: Value) -> Sequence[Value]:
    if isinstance(collection, Items) and collection.python is not slice:
        return collection.values
    python = type_of(collection)
    if not isinstance(collection, Constant) or python not in (tuple, frozenset, list, set, dict):
        raise NotCompiled(f"it takes the items of {described(collection)}")
    # Such as the keys seen so far. A compiled function would never see them.
    if not collection.value and python in (list, set, dict):
        raise NotCompiled(f"it reads an empty {python.__name__}, which other code may fill")
    if len(collection.value) > _MOST_ITEMS:
        raise NotCompiled(f"it reads a collection of more than {_MOST_ITEMS:,} items")
    return [Constant(item) for item in tuple(collection.value)]


def collection_of(python: type, values: Sequence[Value]) -> Items:
    """A tuple, a list or a set of values that can be hashed, and that nothing can change."""
    for value in values:
        is_flat = kind_of(value) and type_of(value) not in (list, dict, object)
        if not (is_flat or are_constants(value)):
            raise NotCompiled(f"it puts {described(value)} in a {python.__name__}")
    return Items(python, tuple(values))


def entries_of(keys: Sequence[Value], values: Sequence[Value]) -> dict[str, Value | Column]:
    if any(isinstance(value, Record) for value in values):
        raise NotCompiled("it puts a dict in a dict")
    return dict(zip(map(_key, keys), values, strict=True))


def record(value: Value) -> Record:
    if not isinstance(value, Record):
        raise NotCompiled(f"it changes or unpacks {described(value)} that is not its own")
    return value


def copy(path: Path, owner: Value) -> Record:
    return Record(record(owner).entries)


def updated(path: Path, owner: Value, entries: Mapping[str, Value | Column]) -> Record:
    """The same dict, after `update`."""
    before = record(owner)
    for key in entries:
        # The function needs the column although it is replaced, for the order of the keys.
        if isinstance(old := before.entries.get(key), Column):
            path.findings.reads.add(old.name)
    return Record({**before.entries, **entries}, before.identity)


def without(path: Path, owner: Value, key: Value) -> Record:
    """The same dict, after `del`."""
    before = record(owner)
    subscript(path, before, key)
    kept = {name: entry for name, entry in before.entries.items() if name != _key(key)}
    return Record(kept, before.identity)
