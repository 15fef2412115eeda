"""Python's regular expressions, in the engine's spelling where it has one. The rest run in `re`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tamis.expr import call
from tamis.frame import _objects
from tamis.frame._calls.elements import map_column
from tamis.frame._plan import Column, Plan

Pattern = re.Pattern[str]

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
#: An escape, a class of characters, a bracket, a brace or `$`.
_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<|\(\?|\{\d+(?:,\d*)?\}|\{,\d*\}|[(){}$]", re.DOTALL
)
#: Plain characters to Python. To the engine they are edges of words, and operators of classes.
_PLAINLY = {r"\<": "<", r"\>": ">", "&": r"\&", "~": r"\~"}
_RESERVED = re.compile(r"\\.|[&~]", re.DOTALL)
#: Look-around, back-references, conditions, comments, and whatever forbids backtracking.
_ONLY_IN_PYTHON = re.compile(
    r"\(\?(?:<?[=!]|P=|[(>#])|(?<!\\)(?:\\\\)*(?:\\(?:[0-9N]|[^\x00-\x7f])|[*+?}]\+)"
)
#: The engine's replacements have groups, and of the escapes only these.
_PLAIN_REPLACEMENT = re.compile(r"(?:[^\\]|\\[\\ntg]|\\[1-9])*", re.DOTALL)
_CAPTURING = ("(", "(?P<")
_LINE_END = "tamis_line_end"


def compiled(given: Any, case: bool | None = True, flags: int = 0) -> Pattern:
    """A pattern or its text, with these flags beside its own."""
    flags |= re.IGNORECASE if case is False else 0
    if isinstance(given, re.Pattern):
        given, flags = given.pattern, given.flags | flags
    return re.compile(given, flags)


def is_native(pattern: Pattern) -> bool:
    """Whether the engine can tell if it matches."""
    classes = [token for token in _TOKEN.findall(pattern.pattern) if token.startswith("[")]
    # The engine's classes can nest, and be taken from one another.
    is_misread = any(re.search(r"(?<!\\)\[|--", token[1:]) for token in classes)
    return not (pattern.flags & re.ASCII or is_misread or _ONLY_IN_PYTHON.search(pattern.pattern))


def is_native_for_groups(pattern: Pattern) -> bool:
    """Whether it also finds the same groups: none may hold a `$`, which takes in a line end."""
    brackets: list[str] = []
    for token in _tokens_of_one_line(pattern):
        if token.startswith("("):
            brackets.append(token)
        elif token == ")":
            del brackets[-1:]
        elif token == "$" and any(bracket in _CAPTURING for bracket in brackets):
            return False
    return is_native(pattern)


def is_native_for_all(pattern: Pattern) -> bool:
    """Whether it finds all the same matches. The two differ at `$`, and over empty matches."""
    tokens = set(_TOKEN.findall(pattern.pattern))
    # Between letters and at their edges, each test of a word's edge holds somewhere.
    samples = ("", "a", "a1 ") if tokens & {r"\b", r"\B"} else ("",)
    may_be_empty = any(not match[0] for text in samples for match in pattern.finditer(text))
    return is_native(pattern) and "$" not in tokens and not may_be_empty


def _tokens_of_one_line(pattern: Pattern) -> list[str]:
    """Its tokens, if `$` means the end of the text."""
    return [] if pattern.flags & re.MULTILINE else _TOKEN.findall(pattern.pattern)


def to_engine_pattern(pattern: Pattern, shape: str = "{}", end: str = r"\n?\z") -> str:
    """A native pattern, placed in `shape`, with its flags written into it.

    Python's `$` also matches before a last line end. With no look-ahead, `end` takes that in.
    """
    letters = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
    spelt = {
        r"\Z": r"\z",
        "$": "$" if pattern.flags & re.MULTILINE else end,
        "{": r"\{",
        "}": r"\}",
    }

    def respelt(token: re.Match[str]) -> str:
        return "{0" + token[0][1:] if token[0].startswith("{,") else spelt.get(token[0], token[0])

    text = _TOKEN.sub(respelt, pattern.pattern)
    text = _RESERVED.sub(lambda token: _PLAINLY.get(token[0], token[0]), text)
    return (f"(?{letters})" if letters else "") + shape.format(text)


def found_in(plan: Plan, text: Column, pattern: Pattern) -> Column:
    """Whether it matches somewhere in each text."""
    if is_native(pattern):
        return plan.apply(lambda x: x.str.contains(to_engine_pattern(pattern)), text)
    found = _objects.mapped(plan, text, lambda one: bool(pattern.search(one)))
    return plan.apply(lambda x: x.fill_null(False), found)


def replaced(
    plan: Plan,
    text: Column,
    pattern: Pattern,
    new: str | Callable[[re.Match[str]], str],
    count: int = 0,
) -> Column:
    """`text` with `new` for every match, or for the first `count`."""

    def in_python(one: str) -> str:
        return pattern.sub(new, one, count)

    tokens = _tokens_of_one_line(pattern)
    from_end = tokens[tokens.index("$") :] if "$" in tokens else []
    if callable(new):
        # The caller's function may count its calls, so it gets every row.
        found = map_column(plan, text._replace(dtype=None), in_python, "ignore")
    elif (
        not is_native_for_groups(pattern)
        or not _PLAIN_REPLACEMENT.fullmatch(new)
        or any(token in ("$", *_CAPTURING) for token in from_end[1:])
    ):
        found = _objects.mapped(plan, text, in_python)
    else:
        # A line end that `$` took in is put back.
        spelt = to_engine_pattern(pattern, end=rf"(?P<{_LINE_END}>\n?)\z")
        whole = new + (rf"\g<{_LINE_END}>" if from_end else "")
        if count:
            return plan.apply(lambda x: call("replace_first", x, spelt, whole, count), text)
        return plan.apply(lambda x: x.str.replace(spelt, whole, regex=True), text)
    return plan.apply(lambda x: x.cast(str), found)
