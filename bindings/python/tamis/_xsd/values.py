"""The Arrow type for the values of an XSD simple type, by the name that the native module takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from xmlschema.validators import XsdSimpleType

from tamis._types import native_type

XS = "{http://www.w3.org/2001/XMLSchema}"
TEXT: str = native_type(str)
_INTEGER: str = native_type(int)
#: Any other primitive type is text, and so is a list or a union.
_PRIMITIVES = {
    f"{XS}boolean": "bool",
    f"{XS}float": "float",
    f"{XS}double": "float",
    f"{XS}date": "date",
    f"{XS}time": "time",
    f"{XS}dateTime": "datetime",
}
_MOST_DIGITS = 38
_DEFAULT_SCALE = 18
#: By their scales.
_DECIMALS = [f"Decimal128({_MOST_DIGITS}, {scale})" for scale in range(_MOST_DIGITS + 1)]


def value_type(simple: XsdSimpleType) -> str:
    primitive = getattr(simple, "primitive_type", simple).name or ""
    if primitive != f"{XS}decimal":
        return str(native_type(_PRIMITIVES.get(primitive, "str")))
    if simple.is_derived(simple.maps.types[f"{XS}integer"]):
        return _integer_type(simple)
    scale = _facet(simple, "fractionDigits", _DEFAULT_SCALE)
    is_too_long = max(scale, _facet(simple, "totalDigits", 0)) > _MOST_DIGITS
    return TEXT if is_too_long else _DECIMALS[scale]


def common_type(types: Iterable[str]) -> str:
    """The one type of a column whose values may have any of these."""
    distinct = set(types)
    if len(distinct) == 1:
        return distinct.pop()
    decimals = distinct - {_INTEGER}
    return max(decimals, key=_DECIMALS.index) if decimals.issubset(_DECIMALS) else TEXT


def _facet(simple: XsdSimpleType, name: str, default: Any = None) -> Any:
    return getattr(simple.get_facet(XS + name), "value", default)


def _integer_type(simple: XsdSimpleType) -> str:
    """int64, unless the facets name a bound beyond it. Having no bound is not naming one."""
    lows = [_facet(simple, "minInclusive")]
    highs = [_facet(simple, "maxInclusive")]
    if (below := _facet(simple, "minExclusive")) is not None:
        lows.append(below + 1)
    if (above := _facet(simple, "maxExclusive")) is not None:
        highs.append(above - 1)
    if digits := _facet(simple, "totalDigits"):
        largest = 10 ** min(digits, _MOST_DIGITS + 1) - 1
        lows.append(-largest)
        highs.append(largest)
    if choices := [each for each in simple.enumeration or () if isinstance(each, int)]:
        lows.append(min(choices))
        highs.append(max(choices))
    low = max((each for each in lows if each is not None), default=0)
    high = min((each for each in highs if each is not None), default=0)
    if all(-(2**63) <= bound < 2**63 for bound in (low, high)):
        return _INTEGER
    return _DECIMALS[0] if max(abs(low), abs(high)) < 10**_MOST_DIGITS else TEXT
