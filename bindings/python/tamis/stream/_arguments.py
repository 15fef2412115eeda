"""Checks of the arguments that a blueprint is built with."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable

from tamis._types import check_count
from tamis.stream.errors import BuildError, building


def fits_64_bits(number: int) -> bool:
    return -(2**63) <= number < 2**63


def checked_count(name: str, value: int, least: int = 0) -> int:
    value = value if isinstance(value, bool) else operator.index(value)
    with building():
        check_count(name, value, least)
    if not fits_64_bits(value):
        raise BuildError(f"{name} must fit a 64-bit integer, and {value} does not")
    return value


def checked_number(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} takes an int or a float, not {value!r}")
    if not isinstance(value, numbers.Integral):
        return float(value)
    if not fits_64_bits(whole := int(value)):
        raise BuildError(f"{name} takes an integer that fits 64 bits, not {whole}")
    return whole


def check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        listed = ", ".join(repr(one) for one in choices)
        raise BuildError(f"{name} must be one of {listed}, not {value!r}")
