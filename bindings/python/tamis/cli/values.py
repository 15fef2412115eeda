"""The values that flags take, as `type=` functions for argparse."""

from __future__ import annotations

import re
from argparse import ArgumentTypeError

# A comma in backticks or brackets, as in `decimal(10,2)`, does not end an item.
_ITEM = re.compile(r"(?:`[^`]*`|\([^()]*\)|\[[^\[\]]*\]|[^,])+")
_PAIR = re.compile(r"\s*(`[^`]*`|[^=]+?)\s*[=:]\s*(.+)")
_EQUATED = re.compile(r"\s*(`[^`]*`|[^=]+?)\s*=\s*(.+)")

TYPES = "int, float, decimal, bool, str, date, datetime, time, category or an Arrow type"


def name(text: str) -> str:
    """`a`, which may be in backticks."""
    text = text.strip()
    return text[1:-1] if re.fullmatch("`[^`]*`", text) else text


def _items(text: str) -> list[str]:
    if not (items := _ITEM.findall(text)):
        raise ArgumentTypeError("expected at least one name")
    return items


def names(text: str) -> list[str]:
    """`a,b`."""
    return [name(item) for item in _items(text)]


def pairs(text: str) -> list[tuple[str, str]]:
    """`a=x,b=y`, or with `:` where an item has no `=`."""
    found: dict[str, str] = {}
    for item in _items(text):
        if not (pair := _EQUATED.fullmatch(item) or _PAIR.fullmatch(item)):
            raise ArgumentTypeError(f"expected NAME=VALUE, not {item!r}")
        if name(pair[1]) in found:
            raise ArgumentTypeError(f"{name(pair[1])!r} is given twice")
        found[name(pair[1])] = name(pair[2])
    return list(found.items())


def secret_pairs(text: str) -> list[tuple[str, str]]:
    """As `pairs`, but an error quotes none of it."""
    try:
        return pairs(text)
    except ArgumentTypeError:
        raise ArgumentTypeError("expected NAME=VALUE,... with each name once") from None


def keyed(text: str) -> tuple[str, tuple[str, str]]:
    """`tag=key,value`."""
    tag, _, parts = text.partition("=")
    key, _, value = parts.partition(",")
    if not (tag and key and value):
        raise ArgumentTypeError(f"expected TAG=KEY,VALUE, not {text!r}")
    return tag, (key, value)


def character(text: str) -> str:
    """A tab is hard to type, so it has names."""
    return "\t" if text in ("tab", r"\t") else text


def count_or_share(text: str) -> int | float:
    """`100`, or `0.01` for one in a hundred."""
    if text.isdecimal():
        return count(text)
    if not re.fullmatch(r"0?\.[0-9]+", text):
        raise ArgumentTypeError(f"expected a whole number or a share such as 0.01, not {text!r}")
    return float(text)


def counts(text: str) -> list[int]:
    """`3,4`."""
    return [count(item.strip()) for item in text.split(",")]


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**62):
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)
