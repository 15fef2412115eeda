"""Noticing that code keeps state, of which each of several workers would have only its part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tamis.errors import PlanError
from tamis.etl.hooks import BaseHook, FunctionHook, hook_name
from tamis.splitting.snapshot import Snapshot, is_per_worker, packages_of
from tamis.splitting.state import keeps_state, name_of_code


class WatchedStore(dict[str, Any]):
    """A store that remembers the last key to be assigned."""

    assigned: str | None = None

    def __setitem__(self, key: str, value: Any) -> None:
        self.assigned = f"store[{key!r}]"
        super().__setitem__(key, value)


class _WatchedCode(NamedTuple):
    """A hook, a stage's function or a model."""

    #: As a message calls it.
    name: str
    subject: object


def _of_hook(hook: BaseHook) -> _WatchedCode:
    subject = hook.function if isinstance(hook, FunctionHook) else hook
    return _WatchedCode(f"the hook {hook_name(hook)}", subject)


def _may_keep_state(hook: BaseHook) -> bool:
    return hook.per_worker or is_per_worker(_of_hook(hook).subject)


def _of_other(subject: object) -> _WatchedCode:
    return _WatchedCode(name_of_code(subject), subject)


class StateWatch:
    """Watches one worker's code, from the end of `setup` to the start of `teardown`.

    A glance around each batch finds most state at once. Whatever lies deeper is compared at the
    end, since that takes as long as the code's lookup tables are large.
    """

    def __init__(
        self, hooks: Sequence[BaseHook], store: WatchedStore, others: Sequence[object]
    ) -> None:
        every = [*map(_of_hook, hooks), *map(_of_other, others)]
        self._store, self._packages = store, packages_of(code.subject for code in every)
        seen: dict[int, object] = {}
        allowed = [_of_hook(hook).subject for hook in hooks if _may_keep_state(hook)]
        if allowed:
            # These may change the store, and whatever else they can reach.
            Snapshot({"": allowed, "store": store}, self._packages, seen, enters_per_worker=True)
        self._snapshots = [
            (code.name, Snapshot({"": code.subject}, self._packages, seen)) for code in every
        ]
        self._snapshots.append(("a hook", Snapshot({"store": store}, self._packages, seen)))
        #: By their id, the hooks that may keep no state.
        self._stateless = {id(hook): _of_hook(hook) for hook in hooks if not _may_keep_state(hook)}
        # Where no code may change anything between two batches, one glance serves for them all.
        self._keeps_glances = not allowed and not any(map(is_per_worker, others))
        self._glances: dict[int, Snapshot] = {}

    @contextmanager
    def around(self, hook: BaseHook) -> Iterator[None]:
        """Raises if the hook is seen to change its state meanwhile."""
        if (code := self._stateless.get(id(hook))) is None:
            yield
            return
        self._store.assigned = None
        if not self._keeps_glances or id(hook) not in self._glances:
            places = {"store": self._store, "": code.subject}
            self._glances[id(hook)] = Snapshot(places, self._packages, {}, is_glance=True)
        yield
        if place := self._store.assigned or self._glances[id(hook)].changed_place():
            raise _refusal(code.name, place)

    def check_at_end(self) -> None:
        for name, snapshot in self._snapshots:
            if place := snapshot.changed_place():
                raise _refusal(name, place)


def _refusal(name: str, place: str) -> PlanError:
    otherwise = "run the pipe without workers, or number rows by entry['position'] in a hook"
    return keeps_state(name, place, otherwise)
