"""Noticing that a hook keeps state, of which each of several workers would have only its part."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from tamis.errors import PlanError
from tamis.etl.hooks import BaseHook, FunctionHook, hook_name

#: A container is known by its length and by this many of its items, at each of this many levels.
_ITEMS, _LEVELS = 32, 2
_CONTAINERS = (dict, list, tuple, set, deque)


class WatchedStore(dict[str, Any]):
    """A store that remembers the last key to be assigned."""

    assigned: str | None = None

    def __setitem__(self, key: str, value: Any) -> None:
        self.assigned = f"store[{key!r}]"
        super().__setitem__(key, value)


@contextmanager
def refusing_state(hook: BaseHook, store: WatchedStore) -> Iterator[None]:
    """Raises if the hook changes its state meanwhile, unless that is meant to be a worker's own."""
    if _is_per_worker(hook):
        yield
        return
    store.assigned, before = None, _state(hook, store)
    yield
    after = _state(hook, store)
    changed = (name for name in after | before if before.get(name) != after.get(name))
    if name := store.assigned or next(changed, None):
        owner = f"{hook_name(hook)}." if isinstance(hook, FunctionHook) else ""
        raise PlanError(
            f"the hook {hook_name(hook)} changes {name}, of which each worker has its own copy,"
            " so the result would differ from that of one process",
            hint=f"if that is meant, as for a cache, set {owner}per_worker = True on the hook;"
            " otherwise run the pipe without workers, or number rows by entry['position']",
        )


def _is_per_worker(hook: BaseHook) -> bool:
    function = hook.function if isinstance(hook, FunctionHook) else None
    owners = (hook, function, getattr(function, "__self__", None), getattr(function, "func", None))
    return any(getattr(owner, "per_worker", False) for owner in owners)


class _Identity:
    """Equal for the very same object, which it keeps alive so that no other takes its place."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value


def _state(hook: BaseHook, store: WatchedStore) -> dict[str, object]:
    """A snapshot of each place where the hook could keep something, by a name for that place."""
    stored = itertools.islice(store.items(), _ITEMS * _ITEMS)
    places = {f"store[{key!r}]": value for key, value in stored}
    places |= _kept_by(hook.function if isinstance(hook, FunctionHook) else hook.execute)
    snapshots = {name: _snapshot(value, _LEVELS) for name, value in places.items()}
    return {**snapshots, "store": len(store)}


def _kept_by(function: Any) -> dict[str, object]:
    """The attributes of a callable or of its instance, and the variables that its code uses."""
    if isinstance(function, functools.partial):
        given = {"its arguments": (*function.args, *function.keywords.values())}
        return _kept_by(function.func) | given
    if inspect.ismethod(function):
        return _attributes(function.__self__) | _kept_by(function.__func__)
    if not inspect.isfunction(function):
        call = type(function).__call__
        return _attributes(function) | (_kept_by(call) if inspect.isfunction(call) else {})
    variables = {
        name: function.__globals__[name]
        for name in _names_in(function.__code__)
        if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            variables[name] = cell.cell_contents
    places = {f"the variable {name}": value for name, value in variables.items()}
    return places | _attributes(function) | {"a default argument": function.__defaults__}


def _names_in(code: CodeType) -> list[str]:
    """With those of its comprehensions and inner functions."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _attributes(owner: object) -> dict[str, object]:
    found: dict[str, object] = {}
    for kind in reversed(type(owner).__mro__[:-1]):
        for name, value in vars(kind).items():
            if not name.startswith("__"):
                is_slot = inspect.ismemberdescriptor(value)
                found[name] = getattr(owner, name, None) if is_slot else value
    found |= getattr(owner, "__dict__", {})
    return {f"its attribute {name}": value for name, value in found.items()}


def _snapshot(value: Any, levels: int) -> object:
    if isinstance(value, itertools.count):
        return repr(value)
    if not isinstance(value, _CONTAINERS) or not levels:
        return _Identity(value)
    items = itertools.islice(value.values() if isinstance(value, dict) else value, _ITEMS)
    return len(value), [_snapshot(item, levels - 1) for item in items]
