"""Python values as the plain ones that columns hold."""

from __future__ import annotations

import dataclasses
import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

from tamis.errors import PlanError
from tamis.validation.secrets import stars_error

_SCALARS = frozenset({type(None), str, int, float, bool, bytes, date, datetime, time, timedelta})
_SCALARS |= {Decimal}
_BASES: tuple[Any, ...] = (int, float, bytes, Decimal)
#: The packages whose values are written as `str(value)`.
_TEXTUAL = ("fractions", "ipaddress", "pathlib", "pydantic", "pydantic_core", "uuid", "zoneinfo")


def plain(value: Any) -> Any:
    """The value as scalars, lists and dicts. An unknown type stays, for its column to refuse."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, Mapping):
        members = {_key(key): plain(item) for key, item in value.items()}
        if len(members) < len(value):
            raise ValueError("two keys of a dict are the same as text")
        return members
    if isinstance(value, list | tuple | deque | Iterator):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return _in_order([plain(item) for item in value])
    for base in _BASES:
        if isinstance(value, base):
            return base(value)
    if isinstance(value, str):
        return "".join(value)
    return _of_object(value)


def row_as_text(row: Any) -> str:
    """A row that never was text, for the `raw` of a reject."""
    try:
        text = json.dumps(plain(row), ensure_ascii=False, separators=(",", ":"), default=str)
    except (ValueError, RecursionError, PlanError):
        text = repr(row)
    return text.encode(errors="backslashreplace").decode()


def without_trailing_zeros(value: Any) -> Any:
    """A plain value with each decimal at its least scale. `Decimal.normalize` would round."""
    if isinstance(value, list):
        return list(map(without_trailing_zeros, value))
    if isinstance(value, dict):
        return {key: without_trailing_zeros(item) for key, item in value.items()}
    if isinstance(value, Decimal) and "." in (text := format(value, "f")):
        return Decimal(text.rstrip("0"))
    return value


def _of_object(value: Any) -> Any:
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, re.Pattern):
        return value.pattern
    if hasattr(value, "get_secret_value"):
        raise stars_error(f"a value is a {type(value).__name__}")
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {
            field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    if "numpy" in packages:
        # A time in nanoseconds would become a bare integer.
        if str(getattr(value, "dtype", "")).endswith("[ns]"):
            return value
        return value.tolist()
    return str(value) if isinstance(value, complex) or packages.intersection(_TEXTUAL) else value


def _key(key: Any) -> str:
    return key if type(key) is str else str(plain(key))


def _in_order(items: list[Any]) -> list[Any]:
    """A set's items, sorted, since its own order differs from one process to the next."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
