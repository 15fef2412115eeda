"""A record of all that some code can reach, to tell later whether any of it has changed.

The user's own functions, classes, objects and modules are entered, and so are containers. A
library's object is known by its pickle, which leaves out its caches.
"""

from __future__ import annotations

import enum
import functools
import gc
import inspect
import itertools
import operator
import os
import random
import site
import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GeneratorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from tamis.splitting.library_state import in_memory_state, is_sqlite_file, pickle_digest

#: A glance takes in this many objects, the nearest first, and this many items of each container.
_GLANCE_OBJECTS, _GLANCE_ITEMS = 48, 32
_IMMUTABLE = frozenset(
    {type(None), bool, int, float, str, bytes, Decimal, date, datetime, time, timedelta}
)
_ATTRIBUTE = "{0}.{1}"
_CONTAINERS = (dict, list, tuple, set, frozenset, deque)
_METHODS = (MethodType, BuiltinMethodType, MethodWrapperType)
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_LIBRARY_FOLDERS = tuple(os.path.join(folder, "") for folder in _INSTALLED)
#: The generator behind `random.random()`. Each process seeds its own, so it carries nothing over.
_PROCESS_RANDOM = getattr(random.random, "__self__", None)


def is_per_worker(value: object) -> bool:
    """Whether it, or what it is a method or a partial call of, is marked as keeping state."""
    if isinstance(value, functools.partial) and is_per_worker(value.func):
        return True
    if isinstance(value, MethodType):
        return is_per_worker(value.__self__) or is_per_worker(value.__func__)
    return _stored_attribute(value, "per_worker") is True


def _stored_attribute(value: object, name: str) -> object:
    """None if it has none. It does without `getattr`, which could run the user's code."""
    # Every glance meets these kinds, for which the general search is slow and needless.
    if type(value) in (FunctionType, ModuleType):
        return vars(value).get(name)
    if type(value) is BuiltinMethodType:
        return None
    return inspect.getattr_static(value, name, None)


def packages_of(subjects: Iterable[object]) -> set[str]:
    """Where these functions, classes and objects are defined, even if that is installed."""
    inner = (each.func if isinstance(each, functools.partial) else each for each in subjects)
    found = {str(getattr(each, "__module__", "")).partition(".")[0] for each in inner}
    return found - sys.stdlib_module_names - {"tamis"}


@functools.cache
def _is_library(module: str) -> bool:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_known = package == "tamis" or package in sys.stdlib_module_names
    return package != "__main__" and (is_known or file.startswith(_LIBRARY_FOLDERS))


class _Contents(NamedTuple):
    """What one object holds at one moment."""

    #: Compared by identity.
    values: list[Any]
    #: The name of each value, or its key in a dict. Items of other containers have none.
    names: list[Any]
    #: How a name is shown, with `{0}` for the place of the object and `{1}` for the name.
    form: str = _ATTRIBUTE
    #: Anything else that tells its state, compared by equality.
    mark: object = None


class _Visit(NamedTuple):
    """An object, and how it was reached."""

    value: object
    contents: _Contents
    #: The name of a starting point, or else the visit that holds it, and its position there.
    origin: str | tuple[_Visit, int]

    def place(self, position: int | None = None) -> str:
        """Where the object is, or the value at this position in it."""
        own = self.origin if isinstance(self.origin, str) else self.origin[0].place(self.origin[1])
        if position is None:
            return own
        names, form = self.contents.names, self.contents.form
        if position >= len(names):
            return f"{own}[{position}]"
        if own or form != _ATTRIBUTE:
            return form.format(own, names[position])
        return f"its attribute {names[position]}"


class Snapshot:
    """Of the objects in `places`, by name, and of all that they hold.

    Args:
        packages: Those that are the user's own, although they may be installed.
        seen: The objects to pass over, by their id. Those that are recorded are added to it.
        is_glance: Whether to record only what is near and quick.
        enters_per_worker: Whether to look inside what is marked with `per_worker`.
    """

    def __init__(
        self,
        places: dict[str, object],
        packages: Collection[str],
        seen: dict[int, object],
        *,
        is_glance: bool = False,
        enters_per_worker: bool = False,
    ) -> None:
        self._packages, self._is_glance = packages, is_glance
        self._enters_per_worker = enters_per_worker
        self._visits: list[_Visit] = []
        pending: deque[tuple[object, str | tuple[_Visit, int]]]
        pending = deque((value, name) for name, value in places.items())
        while pending and not (is_glance and len(self._visits) == _GLANCE_OBJECTS):
            value, origin = pending.popleft()
            if id(value) in seen:
                continue
            seen[id(value)] = value
            visit = _Visit(value, self._contents(value), origin)
            self._visits.append(visit)
            for position, inner in enumerate(visit.contents.values):
                if type(inner) not in _IMMUTABLE:
                    pending.append((inner, (visit, position)))
            if type(value) is FunctionType and visit.contents.values:
                pending += self._modules_named_in(value)

    def changed_place(self) -> str | None:
        """The nearest place that holds something else than it did."""
        for visit in self._visits:
            before, now = visit.contents, self._contents(visit.value)
            is_as_long = len(before.values) == len(now.values) and before.mark == now.mark
            if is_as_long and all(map(operator.is_, before.values, now.values)):
                continue
            if is_sqlite_file(visit.value):
                continue
            if not now.names or len(now.values) < len(before.values):
                return visit.place() or "itself"
            olds = itertools.chain(before.values, itertools.repeat(object()))
            differing = (at for at, new in enumerate(now.values) if new is not next(olds))
            return visit._replace(contents=now).place(next(differing, None)) or "itself"
        return None

    def _is_own(self, module: object) -> bool:
        name = str(module)
        return name.partition(".")[0] in self._packages or not _is_library(name)

    def _modules_named_in(self, function: FunctionType) -> list[tuple[object, str]]:
        """The user's modules that it uses, or imports when it runs."""
        names = _names_in(function.__code__)
        named = (function.__globals__.get(name, sys.modules.get(name)) for name in names)
        modules = [each for each in named if isinstance(each, ModuleType)]
        return [(each, each.__name__) for each in modules if self._is_own(each.__name__)]

    def _contents(self, value: Any) -> _Contents:
        kind = type(value)
        if kind in _CONTAINERS:
            return self._items(value)
        if value is _PROCESS_RANDOM or (is_per_worker(value) and not self._enters_per_worker):
            return _Contents([], [])
        if issubclass(kind, _CONTAINERS):
            items = self._items(value)
            attributes = self._parts(value) or {}
            return items._replace(values=[*items.values, *attributes.values()])
        if kind is FunctionType and self._is_own(value.__module__):
            return _named(_variables_of(value), "{1}")
        if issubclass(kind, functools.partial):
            given = {"its arguments": value.args, "its keyword arguments": value.keywords}
            return _named({"its function": value.func, **given}, "{1}")
        if kind in _METHODS:
            return _named({"self": value.__self__, "code": getattr(value, "__func__", None)}, "{0}")
        if (parts := self._parts(value)) is not None:
            return _named(parts)
        if kind is GeneratorType and (frame := value.gi_frame) is not None:
            return _named(dict(frame.f_locals))._replace(mark=frame.f_lasti)
        if kind is itertools.count:
            return _Contents([], [], mark=repr(value))
        if (state := in_memory_state(value)) is not None:
            return _Contents([], [], mark=state)
        if self._is_glance:
            return _of_this_thread(value)
        digest = pickle_digest(value)
        if digest is None and _wraps_an_iterator(value):
            return _Contents(
                [each for each in gc.get_referents(value) if isinstance(each, Iterator)], []
            )
        return _Contents([], [], mark=digest)

    def _items(self, container: Any) -> _Contents:
        most = _GLANCE_ITEMS if self._is_glance else None
        if not isinstance(container, dict):
            return _Contents(list(itertools.islice(container, most)), [], mark=len(container))
        keys = list(itertools.islice(dict.keys(container), most))
        values = list(itertools.islice(dict.values(container), most))
        return _Contents(values, keys, "{0}[{1!r}]", (len(container), list(map(id, keys))))

    def _parts(self, value: Any) -> dict[str, object] | None:
        """What an object holds, by name; None for one of a library's that is not entered."""
        kind = type(value)
        if kind in (classmethod, staticmethod):
            return {"__func__": value.__func__}
        if kind is property:
            return {"fget": value.fget, "fset": value.fset}
        if issubclass(kind, ModuleType):
            return _members(value) if self._is_own(value.__name__) else {}
        if issubclass(kind, type):
            is_entered = self._is_own(value.__module__) and not issubclass(value, enum.Enum)
            return {**_members(value), "__bases__": value.__bases__} if is_entered else {}
        if kind is SimpleNamespace or self._is_own(kind.__module__):
            return {"__class__": kind, **_attributes(value)}
        # A library's decorator, such as `functools.cache`, leads to the function that it wraps.
        wrapped = _stored_attribute(value, "__wrapped__")
        return None if wrapped is None else {"__wrapped__": wrapped}


def _named(parts: dict[str, object], form: str = _ATTRIBUTE) -> _Contents:
    return _Contents(list(parts.values()), list(parts), form)


def _of_this_thread(value: object) -> _Contents:
    """What differs from thread to thread. Only a glance is taken and compared on one thread."""
    if isinstance(value, threading.local):
        return _named(dict(vars(value)))
    if isinstance(value, ContextVar):
        return _Contents([value.get(None)], [])
    return _Contents([], [])


def _wraps_an_iterator(value: object) -> bool:
    """As `enumerate`, `map` and `islice` do."""
    return isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools")


def _variables_of(function: FunctionType) -> dict[str, object]:
    variables = {
        name: function.__globals__[name]
        for name in _names_in(function.__code__)
        if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            variables[name] = cell.cell_contents
    return {
        **{f"the variable {name}": value for name, value in variables.items()},
        **{f"{function.__name__}.{name}": value for name, value in vars(function).items()},
        "a default argument": function.__defaults__,
        "a default keyword argument": function.__kwdefaults__,
    }


@functools.cache
def _names_in(code: CodeType) -> list[str]:
    """The names that code uses, with those of its comprehensions and inner functions."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _members(owner: type | ModuleType) -> dict[str, object]:
    """The members of a class or a module, without those that Python adds, such as submodules."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not issubclass(type(value), ModuleType)
        # A model's schema holds its validators.
        and (
            not name.startswith("__")
            or type(value) is FunctionType
            or name == "__pydantic_core_schema__"
        )
    }


def _attributes(owner: object) -> dict[str, object]:
    found: dict[str, object] = {}
    for kind in type(owner).__mro__:
        for name, slot in vars(kind).items():
            if inspect.ismemberdescriptor(slot) and "__slots__" in vars(kind):
                with suppress(AttributeError):  # it has no value yet
                    found[name] = slot.__get__(owner)
    with suppress(AttributeError):
        found |= object.__getattribute__(owner, "__dict__")
    return found
