"""The text that stands for a Python object in a column of objects of several types.

Text stands for itself. Any other code starts with `MARK` and a letter for its type. A number is
spelt out, so that the engine can make its code too, and for the rest the code is a handle.
"""

from __future__ import annotations

import itertools
import weakref
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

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


def decoded(codes: pa.Array) -> Any:
    """numpy's array of the objects that these codes stand for. None of them is null."""
    import numpy as np
    import pyarrow.compute as pc

    found = np.empty(len(codes), object)
    is_text, is_float = pc.invert(pc.starts_with(codes, MARK)), pc.starts_with(codes, FLOAT)
    is_other = pc.invert(pc.or_(is_text, is_float))
    # Text and floats can be as many as the rows, so they take no call for each.
    found[np.asarray(is_text)] = codes.filter(is_text).to_numpy(zero_copy_only=False)
    floats = pc.utf8_slice_codeunits(codes.filter(is_float), len(FLOAT)).cast("float64")
    found[np.asarray(is_float)] = floats.to_numpy()
    others = map(_decode_other, codes.filter(is_other).to_pylist())
    found[np.asarray(is_other)] = np.fromiter(others, object)
    return found


def _decode_other(code: str) -> Any:
    if code.startswith(HANDLE):
        return _by_code[code].value
    return int(code[len(INT) :]) if code.startswith(INT) else code == f"{BOOL}True"
