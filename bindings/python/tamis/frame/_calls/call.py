"""A user's function with its further arguments, and what `explain` says of it."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextvars import ContextVar
from types import FunctionType, MappingProxyType
from typing import Any, NamedTuple

from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import is_lazy

_IS_CALLING = ContextVar("is_calling", default=False)


def name_of(function: Any) -> Any:
    """The label that pandas gives the results of a function, or of the name of one."""
    while isinstance(function, functools.partial):
        function = function.func
    return (
        getattr(function, "__name__", type(function).__name__) if callable(function) else function
    )


def method_name(function: Any) -> str | None:
    """The name of a method such as `Series.mode`, which may be given the other library's Series."""
    owner, _, name = getattr(function, "__qualname__", "").rpartition(".")
    is_function = isinstance(function, FunctionType) and owner and "<locals>" not in owner
    module = str(getattr(function, "__module__", ""))
    return name if is_function and module.startswith(("tamis.frame.", "pandas.core.")) else None


class Call(NamedTuple):
    #: The method that was given the function, such as "apply".
    method: str
    function: Any
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = MappingProxyType({})
    #: Whether a column is only given whole once the function has raised for one of its values.
    tries_each_value: bool = False

    @property
    def bound(self) -> Callable[[Any], Any]:
        """As a function of one argument."""
        function, args, kwargs = self.function, self.args, self.kwargs
        if name := method_name(function):
            return operator.methodcaller(name, *args, **kwargs)
        return (lambda given: function(given, *args, **kwargs)) if args or kwargs else function

    def of(self, function: Any) -> Call:
        """Another function, with the same arguments."""
        return self._replace(function=function)

    def compiled(self, plan: Plan, result: Column) -> Column:
        """`result`, of which `explain` says that it was compiled."""
        return _noted(plan, result, f"compiled: {self._shown}")

    def not_compiled(self, plan: Plan, result: Column, reason: object) -> Column:
        """`result`, of which `explain` says why it was not compiled."""
        return _noted(plan, result, f"{self._shown}: has called user code; not compiled: {reason}")

    @property
    def _shown(self) -> str:
        return f"{self.method}({name_of(self.function)})"


def _noted(plan: Plan, column: Column, note: str) -> Column:
    return column.with_value(plan.rows.noted(column.value, note))


@contextlib.contextmanager
def calling() -> Iterator[None]:
    """Marks the time in which a user's function is being given pandas' objects."""
    token = _IS_CALLING.set(True)
    try:
        yield
    finally:
        _IS_CALLING.reset(token)


def is_calling() -> bool:
    return _IS_CALLING.get()


def collected(result: Any) -> Any:
    """What a function has returned, with pandas' object in place of a lazy one."""
    return result.collect() if is_lazy(result) else result


def piped(given: Any, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`pipe`, whose function may come with the keyword under which it takes `given`."""
    if not isinstance(func, tuple):
        return func(given, *args, **kwargs)
    function, keyword = func
    if keyword in kwargs:
        raise ValueError(f"{keyword} is both the pipe target and a keyword argument")
    return function(*args, **{keyword: given}, **kwargs)


def has_parts(result: Any) -> bool:
    """Whether it is a list, an array or the like, and not a single value."""
    is_text = isinstance(result, str | bytes)
    return isinstance(result, Sized) and isinstance(result, Iterable) and not is_text
