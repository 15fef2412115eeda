"""What stands between a user and every public function, method and property of frames.

A guard does nothing while all goes well. When the user's own call is refused, it falls back to
pandas if that is turned on, and otherwise says how to turn it on.
"""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
import itertools
import re
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tamis.errors import TamisError
from tamis.frame import _fallback, _options
from tamis.frame._arguments import (
    UnsupportedAttributeError,
    callers_frame,
    is_our_frame,
    unsupported,
)
from tamis.frame._assignment import NoNewAttributes, chained_error, is_chained
from tamis.frame._fallback import Call
from tamis.frame._wrapping import is_lazy
from tamis.frame.errors import UnsupportedOperationError, UnsupportedTypeError

OPT_IN = 'pd.set_option("fallback", "pandas") or connect(fallback="pandas") runs it in pandas'

_OPERATORS = "add sub mul truediv floordiv mod pow and or xor matmul divmod"
#: The special methods that a user calls, in one way or another.
_SPECIAL = frozenset(
    f"__{name}__"
    for name in (
        *(side + operator for operator in _OPERATORS.split() for side in ("", "r", "i")),
        *("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "round", "contains"),
        *("init", "call", "getattr", "getitem", "setitem", "delitem", "array_ufunc", "iter", "len"),
    )
)
_ONE_SHOT = (types.GeneratorType, map, filter, zip)


def _guarded(function: Callable[..., Any], name: str, kind: str = "method") -> Callable[..., Any]:
    """`kind` is "function", "method", "getter" or "setter"."""
    # An assignment has one more guard around it.
    to_caller = 2 if name == "__setitem__" else 1
    is_reader = kind == "function" and name.startswith("read_")

    def as_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        if kind == "function":
            return Call(None, name, args, kwargs)
        if kind == "setter":
            return Call(args[0], "__setattr__", (name, args[1]))
        if name == "__getattr__":
            return Call(args[0], args[1])
        return Call(args[0], name, None if kind == "getter" else args[1:], kwargs)

    @functools.wraps(function)
    def guard(*args: Any, **kwargs: Any) -> Any:
        again = None
        if is_reader and not args and "path" in kwargs:
            # The earlier name of a reader's first parameter.
            args = (kwargs.pop("path"),)
        if _options.may_fall_back() and not is_our_frame(sys._getframe(to_caller)):
            args, again = _repeatable(args)
        try:
            result = function(*args, **kwargs)
        except (TamisError, TypeError) as error:
            if is_our_frame(sys._getframe(to_caller)):
                raise
            call = as_call(again() if again else args, kwargs)
            if (verdict := _verdict(error, call, function)) is error:
                raise
            if verdict is not None:
                raise verdict from None
            is_missing = isinstance(error, UnsupportedAttributeError) and call.args is None
        else:
            if issubclass(type(result), NoNewAttributes) and not is_lazy(result):
                vars(result)["_origin"] = _fallback.remembered(as_call(args, kwargs), result)
            return result
        # Outside `except`, so that an error of pandas does not seem to come from the refusal.
        return (
            _fallback.missing_member(call) if is_missing else _fallback.run(_with_variables(call))
        )

    return guard


def _guarded_assignment(function: Callable[..., Any]) -> Callable[..., Any]:
    """`__setitem__`, which also tells when its frame is about to be discarded."""
    guarded = _guarded(function, "__setitem__")

    @functools.wraps(function)
    def guard(self: Any, key: Any, value: Any) -> None:
        yardstick, indexer = object(), None
        if not is_lazy(self):
            # Under the same name, since the references to the frame are counted.
            indexer, self = self, Call(self, "").root
        if is_chained(self, yardstick):
            if not self._plan.session._falls_back:
                raise chained_error()
            # In pandas it is a warning, and has no effect either.
            warnings.warn(str(chained_error()), stacklevel=2)
            return
        guarded(self if indexer is None else indexer, key, value)

    return guard


def _repeatable(args: tuple[Any, ...]) -> tuple[tuple[Any, ...], Callable[[], tuple[Any, ...]]]:
    """Arguments for a first try, and what gives them anew although that has read from them."""
    first, second, places = list(args), list(args), []
    for at, given in enumerate(args):
        if type(given) in _ONE_SHOT:
            first[at], second[at] = itertools.tee(given)
        elif hasattr(type(given), "seek"):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                places.append((given, given.tell()))

    def again() -> tuple[Any, ...]:
        for file, place in places:
            with contextlib.suppress(OSError, ValueError):
                file.seek(place)
        return tuple(second)

    return tuple(first), again


def _shortened(error: Exception) -> Exception:
    """Without the frames inside Tamis, which mean nothing to a user. `python -X dev` keeps them."""
    trace = error.__traceback__
    if isinstance(error, TamisError) and not sys.flags.dev_mode:
        while trace and (is_our_frame(trace.tb_frame) or _is_context_manager(trace.tb_frame)):
            trace = trace.tb_next
    return error.with_traceback(trace)


def _is_context_manager(frame: types.FrameType) -> bool:
    return frame.f_globals.get("__name__") == "contextlib"


def _verdict(error: Exception, call: Call, function: Any) -> Exception | None:
    """What to raise for a user's call that has raised `error`. None if it is to fall back."""
    error = _about_positions(_about_keyword(error, call, function), function)
    if not isinstance(error, UnsupportedOperationError) or error._is_final:
        return _shortened(error)
    # Whatever happens now, a call around this one, such as `pipe`, is not made again.
    error._is_final = True
    if _fallback.pandas_member(call) is None or _guards_numbers_in_text(error, call):
        return _shortened(error)
    if not call.session._falls_back:
        error._set_hint(OPT_IN if error.hint is None else f"{error.hint}; or {OPT_IN}")
        return _shortened(error)
    if call.has_user_code and not error._is_early:
        message = f"{call} falls back to pandas, so your function may run twice: {error.message}"
        warnings.warn(message, stacklevel=3)
    return None


def _guards_numbers_in_text(error: Exception, call: Call) -> bool:
    """pandas would take collected text such as "007" for text, though it had read a number."""
    return isinstance(error, UnsupportedTypeError) and any(
        (frame.ndim == 1 or str(column.label) in str(error)) and column.value.spells_numbers()
        for frame in call.frames
        for column in frame._plan.columns
    )


def _with_variables(call: Call) -> Call:
    """pandas would look for the variables of an expression in our frames, not in the user's."""
    if call.name not in ("query", "eval"):
        return call
    frame = callers_frame()
    text = str(call.args[0] if call.args else call.kwargs.get("expr"))
    names = set(re.findall(r"\w+" if call.owner is None else r"@(\w+)", text))
    visible = {**frame.f_globals, **frame.f_locals}
    found = {name: visible[name] for name in names if name in visible}
    return call._replace(kwargs={"local_dict": found, **call.kwargs})


def _parameters(function: Any) -> set[str]:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return set()
    return {one.name for one in found if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)}


def _about_keyword(error: Exception, call: Call, function: Any) -> Exception:
    """An unknown keyword is a refusal if pandas has it, and otherwise most likely a typo."""
    said = re.search(r"unexpected keyword argument '(\w+)'", str(error))
    if said is None or (keyword := said[1]) not in call.kwargs:
        return error
    name = type(call.owner).__name__ if call.name == "__init__" else call.name
    theirs = _parameters(_fallback.pandas_member(call))
    if keyword in theirs:
        refusal = UnsupportedTypeError(f"{name} does not support {keyword}=")
        refusal._is_early = True
        return refusal
    near = difflib.get_close_matches(keyword, sorted(theirs | _parameters(function)), 1)
    if not isinstance(error, TamisError):
        error = UnsupportedTypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    if near and error.hint is None:
        error._set_hint(f"did you mean {near[0]}=?")
    if isinstance(error, UnsupportedOperationError):
        error._is_final = True
    return error


def _about_positions(error: Exception, function: Any) -> Exception:
    """pandas still takes some arguments by position that its signatures show as keywords."""
    name = getattr(function, "__qualname__", None)
    if not re.match(rf"{name}\(\) takes .* positional arguments? but", str(error)):
        return error
    return UnsupportedTypeError(str(error).rpartition(".")[2], hint="name the arguments")


def _guarded_member(name: str, member: Any) -> Any:
    if name == "__setitem__":
        return _guarded_assignment(member)
    if isinstance(member, types.FunctionType):
        return _guarded(member, name)
    if isinstance(member, classmethod):
        return classmethod(_guarded(member.__func__, name))
    if isinstance(member, property) and member.fget:
        setter = member.fset and _guarded(member.fset, name, "setter")
        return property(_guarded(member.fget, name, "getter"), setter, member.fdel, member.__doc__)
    if (
        _is_of_package(type(member))
        and hasattr(member, "__get__")
        and not hasattr(member, "__set__")
    ):
        getter = _guarded(lambda self: member.__get__(self, type(self)), name, "getter")
        return property(getter, doc=member.__doc__)
    return member


def _is_of_package(kind: type) -> bool:
    return kind.__module__.startswith("tamis.frame")


def _descendants(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)


def _refusing(name: str) -> Callable[..., Any]:
    def refuse(self: Any, other: Any) -> Any:
        unsupported(f"{type(self).__name__}.{name}")

    return refuse


def guard_classes(frames: Iterable[type], *others: type) -> None:
    """Guards `others`, and every class that users hold: frames, groupbys, accessors and so on."""
    for frame, operator in itertools.product(frames, _OPERATORS.split()):
        for name in (f"__{operator}__", f"__r{operator}__"):
            if not any(name in vars(base) for base in frame.__mro__):
                setattr(frame, name, _refusing(name))
    kinds = {base for kind in (*_descendants(NoNewAttributes), *others) for base in kind.__mro__}
    for kind in filter(_is_of_package, kinds):
        for name, member in list(vars(kind).items()):
            is_public = name in _SPECIAL or not name.startswith("_")
            if is_public and (name != "__init__" or kind in frames):
                setattr(kind, name, _guarded_member(name, member))


def guard_functions(module: dict[str, Any]) -> None:
    """Guards the functions that a module exports."""
    for name in module["__all__"]:
        if isinstance(module[name], types.FunctionType):
            module[name] = _guarded(module[name], name, "function")
            # That is where pickle has to find it.
            module[name].__module__, module[name].__qualname__ = module["__name__"], name


def missing_function(error: AttributeError, name: str) -> Any:
    """What the module gives for a name that it lacks, whose `error` is otherwise raised."""
    if not isinstance(error, UnsupportedAttributeError):
        raise error
    member = _fallback.pandas_member(Call(None, name))
    if not (inspect.isfunction(member) and _options.may_fall_back()):
        if _verdict(error, Call(None, name), None):
            raise error
        return member

    # Only its arguments tell whether their session falls back.
    @functools.wraps(member)
    def refuse(*args: Any, **kwargs: Any) -> Any:
        unsupported(f"tamis.frame.{name}")

    return _guarded(refuse, name, "function")
