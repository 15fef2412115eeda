"""Python's regular expressions, in the engine's spelling."""

from __future__ import annotations

import re
from typing import Any

from tamis.expr import Expr
from tamis.frame._arguments import unsupported

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
#: An escape, a class of characters, a bracket or `$`.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<|\(\?|[()$]", re.DOTALL)
#: Plain characters to Python. To the engine they are edges of words, and operators of classes.
_PLAINLY = {r"\<": "<", r"\>": ">", "&": r"\&", "~": r"\~"}
_RESERVED = re.compile(r"\\.|[&~]", re.DOTALL)
_CAPTURING = ("(", "(?P<")
_LINE_END = "tamis_line_end"


def to_engine_pattern(
    given: Any, case: bool | None = True, flags: int = 0, shape: str = "{}", end: str = r"\n?\z"
) -> str:
    """A pattern, placed in `shape`, with its flags written into it.

    Python's `$` also matches before a last line end. With no look-ahead, `end` takes that in.
    """
    compiled = re.compile(given, flags)
    flags = compiled.flags | (re.IGNORECASE if case is False else 0)
    if flags & re.ASCII or re.search(r"\(\?<?[=!]|\(\?P=|(?<!\\)\\[1-9]", compiled.pattern):
        unsupported("a pattern with look-around, a back-reference or re.ASCII")
    letters = "".join(letter for flag, letter in _FLAGS.items() if flags & flag)
    spelt = {r"\Z": r"\z", "$": "$" if flags & re.MULTILINE else end}
    text = _TOKEN.sub(lambda token: spelt.get(token[0], token[0]), compiled.pattern)
    text = _RESERVED.sub(lambda token: _PLAINLY.get(token[0], token[0]), text)
    return (f"(?{letters})" if letters else "") + shape.format(text)


def _from_first_end(given: Any, flags: int) -> list[str]:
    """The tokens from the first `$` that means the end of the text. None may be in a group."""
    compiled = re.compile(given, flags)
    tokens = [] if compiled.flags & re.MULTILINE else _TOKEN.findall(compiled.pattern)
    brackets: list[str] = []
    for token in tokens:
        if token.startswith("("):
            brackets.append(token)
        elif token == ")":
            del brackets[-1:]
        elif token == "$" and any(bracket in _CAPTURING for bracket in brackets):
            unsupported("`$` inside a capturing group", r"move it outside, or write \Z")
    return tokens[tokens.index("$") :] if "$" in tokens else []


def for_groups(given: Any, flags: int) -> str:
    _from_first_end(given, flags)
    return to_engine_pattern(given, flags=flags)


def substituted(text: Expr, given: Any, new: str, case: bool | None = True, flags: int = 0) -> Expr:
    """`text` with `new` for every match. A line end that `$` took in is put back."""
    rest = _from_first_end(given, flags)
    if any(token in ("$", *_CAPTURING) for token in rest[1:]):
        unsupported("replacing at a `$` that a group or another `$` follows", r"write \Z")
    pattern = to_engine_pattern(given, case, flags, end=rf"(?P<{_LINE_END}>\n?)\z")
    return text.str.replace(pattern, new + (rf"\g<{_LINE_END}>" if rest else ""), regex=True)
