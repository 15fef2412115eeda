"""Sending code to a worker, and exceptions back."""

from __future__ import annotations

import functools
import io
import itertools
import pickle
import traceback
from collections.abc import Callable
from typing import Any

from tamis.connectors import import_client
from tamis.errors import TamisError

#: An exception, then its cause, the cause of that and so on. Each has a pickle, and a text in case
#: the driver cannot load that.
PackedError = list[tuple[bytes, str]]


def dumps(value: object) -> bytes:
    """A pickle that holds the functions and classes of a script or a notebook themselves."""
    pickled = io.BytesIO()
    _pickler()(pickled).dump(value)
    return pickled.getvalue()


@functools.cache
def _pickler() -> Any:
    base: Any = import_client("cloudpickle", "etl").Pickler

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            if not (isinstance(value, type) and getattr(value, "__pydantic_complete__", False)):
                return super().reducer_override(value)
            # A model defined in a function remembers every local of it, needlessly once built.
            model: Any = value
            remembered = model.__pydantic_parent_namespace__
            model.__pydantic_parent_namespace__ = None
            try:
                return super().reducer_override(model)
            finally:
                model.__pydantic_parent_namespace__ = remembered

    return Pickler


def pack_error(error: BaseException) -> PackedError:
    chain: PackedError = []
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        if link.__traceback__ is not None and not isinstance(link, TamisError):
            frames = "".join(traceback.format_tb(link.__traceback__)).rstrip()
            vars(link).setdefault("__notes__", []).append(f"In the worker:\n{frames}")
        chain.append((_pickled(link), f"{type(link).__name__}: {link}"))
        link = link.__cause__
    return chain


def unpack_error(chain: PackedError) -> BaseException:
    links: list[BaseException] = []
    for pickled, text in chain:
        try:
            links.append(pickle.loads(pickled))
        except Exception:
            links.append(TamisError(text))
    for link, cause in itertools.pairwise(links):
        link.__cause__ = cause
    return links[0]


def _pickled(error: BaseException) -> bytes:
    """Pickle calls a class with `args`, which goes wrong for one whose `__init__` is its own."""
    for form in (error, _Uninitialised(error)):
        if (pickled := round_trip(form, lambda copy: str(copy) == str(error))) is not None:
            return pickled
    return round_trip(_Uninitialised(error)) or b""


def round_trip(value: object, is_same: Callable[[object], bool] | None = None) -> bytes | None:
    """The value's pickle, if that can be made and loaded again."""
    try:
        pickled = dumps(value)
        copy = pickle.loads(pickled)
        return pickled if is_same is None or is_same(copy) else None
    except Exception:
        return None


class _Uninitialised:
    """Pickles as the exception, with what can be pickled of it, and without calling its class."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        error = self._error
        args = tuple(arg if round_trip(arg) else repr(arg) for arg in error.args)
        state = {name: value for name, value in vars(error).items() if round_trip(value)}
        return _rebuilt, (type(error), args), state


def _rebuilt(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    error = kind.__new__(kind)
    error.args = args
    return error
