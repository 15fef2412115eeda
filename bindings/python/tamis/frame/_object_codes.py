"""The text that stands for a Python object in a column of objects of several types.

Text stands for itself. Any other code starts with `MARK` and a letter for its type. A number is
spelt out, so that the engine can make its code too, and for the rest the code is a handle.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any

#: Unicode reserves it for a program's own use.
MARK = "\ufdd0"
INT, FLOAT, BOOL, HANDLE = (MARK + letter for letter in "ifbh")


class Box:
    """Holds an object for as long as some column's dtype holds the box."""

    __slots__ = ("__weakref__", "code", "value")

    def __init__(self, value: Any) -> None:
        self.value, self.code = value, f"{HANDLE}{next(_serial)}"


_serial = itertools.count()
_by_code: weakref.WeakValueDictionary[str, Box] = weakref.WeakValueDictionary()
_by_value: weakref.WeakValueDictionary[Any, Box] = weakref.WeakValueDictionary()
_PREFIXES = {int: INT, float: FLOAT, bool: BOOL}
_DECODERS: dict[str, Callable[[str], Any]] = {INT: int, FLOAT: float, BOOL: "True".__eq__}


def _box(value: Any) -> Box:
    """Like objects share a box, so that their codes match across frames."""
    try:
        # `repr` tells apart what is equal and yet not alike, such as (1,) and (1.0,).
        key: Any = type(value), hash(value), value, repr(value)
        box = _by_value.get(key)
    except (TypeError, ValueError):
        key = id(value)
        box = _by_value.get(key)
    if box is None:
        box = _by_value[key] = Box(value)
        _by_code[box.code] = box
    return box


def encode(value: Any, kept: set[Box]) -> str:
    """The code of anything but a null. It can be decoded while `kept` lives."""
    kind = type(value)
    if kind is str and not value.startswith(MARK) and _is_unicode(value):
        return str(value)
    if prefix := _PREFIXES.get(kind):
        return f"{prefix}{value!r}"
    if kind.__module__ == "numpy" and kind.__name__ in ("int64", "float64", "bool", "str_"):
        return encode(value.item(), kept)
    kept.add(box := _box(value))
    return box.code


def _is_unicode(text: str) -> bool:
    """Arrow holds no lone surrogate."""
    return text.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in text)


def decode(code: str) -> Any:
    if not code.startswith(MARK):
        return code
    return _by_code[code].value if code.startswith(HANDLE) else _DECODERS[code[:2]](code[2:])
