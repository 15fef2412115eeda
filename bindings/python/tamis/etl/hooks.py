"""Hooks: the user's own rules, over batches of entries."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any, TypedDict

from tamis.errors import TamisError, wrong_type
from tamis.stages import Row, _name_of

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class EntryStatus(str, Enum):
    #: Not validated. If it stays so, `raw_data` is written.
    PENDING = "pending"
    #: `validated_data` is written.
    VALIDATED = "validated"
    #: It is a bad record, with `errors` as the reason.
    FAILED = "failed"


class Entry(TypedDict):
    """One row on its way through a `Pipe`."""

    #: 32 random hex digits.
    id: str
    #: The record's number in the whole input, from 0. None in an entry that a hook has made.
    position: int | None
    status: EntryStatus
    raw_data: Row
    #: The model's `model_dump()`. It is absent until validation succeeds.
    validated_data: NotRequired[Row]
    #: Dicts with `msg`, `type` and `loc`, or plain text.
    errors: list[Any]
    #: For one hook's notes to another. It is not written.
    metadata: dict[str, Any]


Store = dict[str, Any]


class BaseHook:
    """A hook with a beginning and an end. All the hooks of a worker's run share one `store`."""

    #: The lower runs first; equals run as listed.
    priority: int = 50
    #: Whether `execute` may keep state on several workers, although each has only its own.
    per_worker: bool = False

    def __init__(self, priority: int | None = None) -> None:
        if priority is not None:
            self.priority = priority

    def setup(self, store: Store) -> None:
        """Called before the first batch."""

    def execute(self, entries: list[Entry], store: Store) -> Iterable[Entry]:
        """Returns the entries that go on. It may edit, fail, drop and add them."""
        return entries

    def teardown(self, store: Store) -> None:
        """Called after the last batch, and after a failure."""


#: A function takes `(entries, store)` or `(entries)`, and does what `BaseHook.execute` does. It
#: may have the attribute `per_worker`.
Hook = (
    BaseHook
    | Callable[[list[Entry], Store], Iterable[Entry]]
    | Callable[[list[Entry]], Iterable[Entry]]
)


class FunctionHook(BaseHook):
    def __init__(self, function: Callable[..., Iterable[Entry]]) -> None:
        self.function = function
        # A second parameter with a default, as in `lambda entries, n=n: ...`, may be the user's.
        is_named = list(inspect.signature(function).parameters)[1:2] == ["store"]
        self._takes_store = _accepts(function, 2) and (is_named or not _accepts(function, 1))
        if not self._takes_store and not _accepts(function, 1):
            raise TypeError(f"the hook {_name_of(function)} must take (entries, store)")

    def execute(self, entries: list[Entry], store: Store) -> Iterable[Entry]:
        return self.function(entries, store) if self._takes_store else self.function(entries)


def _accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True


def checked_hooks(option: str, given: Iterable[Hook] | None) -> list[BaseHook]:
    """The hooks in the order that they run."""
    hooks: list[BaseHook] = []
    if not isinstance(given, Iterable | None):
        raise wrong_type(f"{option} takes a list of hooks", given)
    for hook in given or ():
        if isinstance(hook, type):
            raise TypeError(f"{option} takes an instance, {hook.__name__}(), not the class")
        if not isinstance(hook, BaseHook) and not callable(hook):
            raise wrong_type(f"{option} takes BaseHooks and functions", hook)
        hooks.append(hook if isinstance(hook, BaseHook) else FunctionHook(hook))
    return sorted(hooks, key=lambda hook: hook.priority)


def hook_name(hook: BaseHook) -> str:
    return _name_of(hook.function) if isinstance(hook, FunctionHook) else type(hook).__name__


@contextmanager
def naming_hook_in_errors(hook: BaseHook, when: str = "") -> Iterator[None]:
    """Names the hook in any exception of its own."""
    try:
        yield
    except Exception as cause:
        message = f"the hook {hook_name(hook)}{when} raised {type(cause).__name__}: {cause}"
        raise TamisError(message) from cause


def run_hook(hook: BaseHook, entries: list[Entry], store: Store) -> list[Entry]:
    """The entries that the hook returns for a batch."""
    with naming_hook_in_errors(hook):
        result = hook.execute(entries, store)
        if isinstance(result, Iterable) and not isinstance(result, Mapping | str):
            return result if type(result) is list else list(result)
    raise TamisError(
        f"the hook {hook_name(hook)} returned {type(result).__name__}, not a list of entries",
        hint="end it with `return entries`",
    )
