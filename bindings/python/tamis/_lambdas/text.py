"""The methods and conversions of `str`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from tamis._lambdas.conditions import FALSE
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import Term, call, cast
from tamis._lambdas.values import (
    FLOAT,
    INT,
    NONE,
    TEXT,
    Computed,
    Constant,
    Items,
    Kind,
    Truth,
    Value,
    computed,
    constant_of,
    described,
    is_none,
    is_plain,
)

#: What Python strips. Unicode's white space, which the kernels know, lacks `\x1c` to `\x1f`.
_SPACES = (
    " \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006"
    "\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)
# Python and Rust each know their own version of Unicode. These characters have the same cases in
# all: common Latin, Cyrillic, punctuation, currencies, and Chinese, Japanese and Korean.
_SAME_TITLE = r"\x00-\u0148\u014a-\u017f\u0400-\u052f\u1e00-\u1eff\u2000-\u206f\u20a0-\u20bf"
_SAME_TITLE += r"\u3000-\u9fff\uac00-\ud7a3"
#: The kernel of `title` differs for Greek and for one Latin letter.
_SAME_CASE = _SAME_TITLE + r"\u0149\u0370-\u03ff"


def _recase(function: str, same: str, path: Path, text: Term) -> Value:
    path.defer(path.test("matches", text, f"[^{same}]"))
    return Computed(TEXT, call(function, text))


def _strip(function: str, path: Path, text: Term, characters: Value = NONE) -> Value:
    is_default = isinstance(characters, Constant) and characters.value is None
    given = _SPACES if is_default else constant_of(characters, str, f"the argument of {function}")
    return Computed(TEXT, call(function, text, given))


def _has_affix(function: str, path: Path, text: Term, affix: Value) -> Value:
    affixes: Sequence[Value] = [affix]
    if isinstance(affix, Items) and affix.python is tuple:
        affixes = affix.values
    elif isinstance(affix, Constant) and type(affix.value) is tuple:
        affixes = [Constant(each) for each in affix.value]
    found = FALSE
    for each in affixes:
        found |= path.test(function, text, constant_of(each, str, "a prefix or a suffix"))
    return Truth(found)


def _is_all(characters: str, path: Path, text: Term) -> Value:
    path.defer(path.test("matches", text, r"[^\x00-\x7f]"))
    return Truth(path.test("matches", text, f"^[{characters}]+$"))


def _replace(path: Path, text: Term, old: Value, new: Value) -> Value:
    parts = [constant_of(part, str, "an argument of replace") for part in (old, new)]
    return Computed(TEXT, call("replace", text, *parts))


def _split(path: Path, text: Term, separator: Value = NONE) -> Value:
    given = None
    if isinstance(separator, Constant) and separator.value is None:
        path.defer(path.test("matches", text, r"[\x1c-\x1f]"))
    elif not (given := constant_of(separator, str, "the argument of split")):
        raise NotCompiled("it splits at an empty separator")
    return Computed(Kind(list, contents="string"), call("split", text, given))


#: Each takes the path, the text, and the method's own arguments.
METHODS: dict[str, Callable[..., Value]] = {
    "upper": partial(_recase, "upper", _SAME_CASE),
    "lower": partial(_recase, "lower", _SAME_CASE),
    "title": partial(_recase, "title", _SAME_TITLE),
    "strip": partial(_strip, "strip"),
    "lstrip": partial(_strip, "lstrip"),
    "rstrip": partial(_strip, "rstrip"),
    "startswith": partial(_has_affix, "starts_with"),
    "endswith": partial(_has_affix, "ends_with"),
    "isdigit": partial(_is_all, "0-9"),
    "isalpha": partial(_is_all, "A-Za-z"),
    "isalnum": partial(_is_all, "0-9A-Za-z"),
    "replace": _replace,
    "split": _split,
}


def sliced(text: Term, start: Value, stop: Value) -> Computed:
    def bound(value: Value) -> object:
        is_open = isinstance(value, Constant) and value.value is None
        return None if is_open else constant_of(value, int, "the bound of a slice")

    return Computed(TEXT, call("slice", text, bound(start), bound(stop)))


def character(path: Path, text: Term, index: int) -> Computed:
    path.defer(path.test("<=", call("length", text), index if index >= 0 else -index - 1))
    return sliced(text, Constant(index), Constant(index + 1 or None))


def joined(path: Path, parts: Sequence[Value]) -> Computed:
    """The sum of some texts."""
    for part in parts:
        path.defer(is_none(part))
    first, *rest = [computed(part).term for part in parts]
    # Uncast text that spells numbers fails where it is added.
    return Computed(TEXT, reduce(partial(call, "+"), rest, cast(first, "Utf8")))


def to_number(path: Path, text: Computed, kind: Kind) -> Computed:
    """`int(text)` or `float(text)`."""
    to = "Float64" if kind == FLOAT else "Int64"
    # A cast reads more than Python does, such as "$1,000". Both read a numeral.
    path.defer(~path.test("is_numeral", text.term, kind != FLOAT))
    # These outrank the source's own options.
    return Computed(kind, cast(text.term, to, decimal=".", strip="", percent=False))


def to_text(path: Path, value: Value) -> Value:
    """`str(value)`, which is also what an f-string shows."""
    if isinstance(value, Constant) and is_plain(value.value):
        return Constant(str(value.value))
    if isinstance(value, Truth):
        term = call("when", value.holds.term(), "True", "False")
    elif isinstance(value, Computed) and value.kind == TEXT:
        term = value.term
    elif isinstance(value, Computed) and value.kind == INT:
        # A cast of the column itself would give the number as the file spells it.
        term = cast(call("+", value.term, 0), "Utf8")
    else:
        raise NotCompiled(f"it makes text of {described(value)}")
    none = value.is_none.given(path.rows)
    return Computed(TEXT, term if none is FALSE else call("when", none.term(), "None", term))
