"""Text for a terminal: safe to print, and in terms of flags instead of Python's options."""

from __future__ import annotations

import re
import shlex

from tamis import TamisError
from tamis._native import Location
from tamis.cli.sources import OPTIONS

_FLAGS = {
    **{name: "--" + name.replace("_", "-") for name in (*OPTIONS, "rejects", "max_errors", "mode")},
    "format": "--from",
    "errors": "--cast-errors",
    "dayfirst": "--dayfirst, --monthfirst",
}
_SWITCHES = {
    "header=False": "--no-header",
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--monthfirst",
    "percent=True": "--percent",
    "groups=True": "--groups",
    "skipinitialspace=True": "--skipinitialspace",
    "infer_types=True": "--infer-types",
}
_HINTS = {
    "cast the columns with CastTypes; if text is meant, cast one to str": (
        "put --cast NAME=TYPE before --where, or pass --infer-types; "
        "if text is meant, cast one to str"
    ),
    "cast it first, with CastTypes or .cast()": "cast it first, with --cast NAME=TYPE",
    "cast one of them first, with CastTypes or .cast()": (
        "cast one of them first, with --cast NAME=TYPE"
    ),
}
_QUOTED = r'"(?:[^"\\]|\\.)*"'
# Quoted text is matched too, so that data which looks like an option is passed over, and so are
# the arguments in a source's repr.
_OPTION = re.compile(rf"{_QUOTED}|\wSource\(.*|(?<![\w/.-])([a-z_]+)=({_QUOTED}|\w*)")


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey or hide written as an escape."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def with_flags(text: str) -> str:
    """Rewrites `encoding="cp1252"` as `--encoding cp1252`, and so on."""

    def flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        if found[0] in _SWITCHES or name not in _FLAGS:
            return _SWITCHES.get(found[0], found[0])
        if not value:
            return _FLAGS[name]
        value = value.removeprefix('"').removesuffix('"')
        return f"{_FLAGS[name]} {shlex.quote(value)}"

    return _OPTION.sub(flag, text)


def describe(error: TamisError | OSError) -> str:
    """An error's message, and its hint on a second line."""
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return printable(Location.hide_all_in(f"{place}{error.strerror or error}"))
    parts = str(error).rsplit("\nhint: ", 1)
    return "\nhint: ".join(printable(_HINTS.get(part) or with_flags(part)) for part in parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
