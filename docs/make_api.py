"""Writes api.md, beside this script, from the package's signatures and docstrings."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Any

import tamis
import tamis.frame
import tamis.stream
from tamis import expr

PAGE = Path(__file__).with_name("api.md")
MODULES = (tamis, tamis.frame, tamis.stream)
INTRODUCTION = """\
# API reference

Every public name, with its arguments. Types are in the package's annotations. Other pages explain
the `**options` of [terminals](pipelines.md#terminals) and of [sources](inputs.md), and
[`**spelling`](types.md#spellings). A member of a frame that has no description does what it does in
pandas, but for the [differences](frames.md#differences-from-pandas).

<!-- Made by `python docs/make_api.py`. Edit the docstrings, not this page. -->

[tamis](#the-package), [tamis.frame](#frames), [tamis.stream](#streams)
"""
#: Classes that are not exported, since only other calls make them.
_RETURNED = {
    tamis: (expr.When, expr.Then, expr.TextFunctions, expr.ListFunctions, expr.DateFunctions)
}
#: Classes whose constructors are not for users.
_MADE_BY_CALLS = {
    *(cls.__name__ for cls in _RETURNED[tamis]),
    *("Expr", "Pipeline", "PipeReport", "Stage", "GroupBy", "DataFrameGroupBy", "SeriesGroupBy"),
    *("BatchFlow", "BatchSink", "BatchSource", "Flow", "Sink", "Source", "RunnableGraph"),
    *("GraphBlueprint", "GraphBuilder", "Inlet", "Outlet", "StreamCompletion"),
}
#: A class that shares more members than this with an earlier one only names them.
_MOST_REPEATED = 8
_TITLES = {"tamis": "The package", "tamis.frame": "Frames", "tamis.stream": "Streams"}


def description(thing: Any) -> str:
    """Its own docstring. Those that Python makes up or inherits differ between versions."""
    text = vars(thing).get("__doc__") if inspect.isclass(thing) else thing.__doc__
    made_up = inspect.isclass(thing) and (text or "").startswith(f"{thing.__name__}(")
    prose, _, listed = inspect.cleandoc("" if made_up else text or "").partition("Args:\n")
    listed = re.sub(r"^ {4}(\S+):", r"- `\1`:", listed, flags=re.MULTILINE)
    return prose + re.sub(r"\n {8}", " ", listed)


def options(function: Any) -> list[str]:
    """The names behind `**options: Unpack[Options]`."""
    rest = inspect.signature(function).parameters.get("options")
    unpacked = rest and re.fullmatch(r"Unpack\[(\w+)\]", str(rest.annotation))
    return (
        list(inspect.unwrap(function).__globals__[unpacked[1]].__annotations__) if unpacked else []
    )


def shown(default: Any) -> str:
    """A sentinel's repr holds an address."""
    return "..." if " at 0x" in repr(default) else repr(default)


def arguments(function: Any) -> str:
    parts, is_keyword_only = [], False
    for each in inspect.signature(function).parameters.values():
        if each.name == "self" or each.name.startswith("_"):
            continue
        if each.kind is each.KEYWORD_ONLY and not is_keyword_only:
            parts.append("*")
        is_keyword_only |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = "" if each.default is each.empty else f"={shown(each.default)}"
        parts.append(stars + each.name + default)
    return f"({', '.join(parts)})"


def is_ours(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("tamis")


def code(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


class Reference:
    """Describes each thing once, and later refers to that place."""

    def __init__(self) -> None:
        self.exported = {id(getattr(module, name)) for module in MODULES for name in module.__all__}
        self.places: dict[int, str] = {}
        self.owners: dict[int, str] = {}

    def module(self, module: ModuleType) -> Iterator[str]:
        yield f"## {_TITLES[module.__name__]}"
        yield f"`{module.__name__}`. {description(module)}"
        things = {name: getattr(module, name) for name in module.__all__ if name[0] != "_"}
        things |= {cls.__name__: cls for cls in _RETURNED.get(module, ())}
        aliases = []
        # A thing's own name comes before its other names.
        for name in sorted(things, key=lambda name: (things[name].__name__ != name, name.lower())):
            thing = things[name]
            if id(thing) in self.places:
                aliases.append(f"`{name}` is `{self.places[id(thing)]}`")
            else:
                self.places[id(thing)] = f"{module.__name__}.{name}"
                yield from self.entry(name, thing)
        if aliases:
            yield "### Other names"
            yield "\n".join(f"- {alias}." for alias in aliases)

    def entry(self, name: str, thing: Any) -> Iterator[str]:
        yield f"### {name}"
        if not inspect.isclass(thing):
            yield f"`{name}{arguments(thing)}`"
            yield description(thing)
            return
        if is_dataclass(thing) or issubclass(thing, tuple):
            yield f"`{name}{arguments(thing)}`"
        elif (
            is_ours(thing.__init__)
            and not issubclass(thing, Exception)
            and name not in _MADE_BY_CALLS
        ):
            yield f"`{name}{arguments(thing.__init__)}`"
        yield description(thing)
        bases = [base for base in thing.__mro__[1:] if id(base) in self.exported]
        notes = [f"Extends `{bases[0].__name__}`."] if bases else []
        if names := is_ours(thing.__init__) and options(thing.__init__):
            notes.append(f"Options: {code(names)}.")
        yield " ".join(notes)
        if issubclass(thing, Enum):
            yield f"Members: {code(thing.__members__)}."
        elif issubclass(thing, dict):
            yield f"Keys: {code(thing.__annotations__)}."
        elif not issubclass(thing, tuple):
            yield from self.members(name, thing, bases)

    def members(self, name: str, cls: type, bases: list[type]) -> Iterator[str]:
        lines: dict[str, str] = {}
        by_owner: dict[str, list[str]] = {}
        for member in sorted({key for base in cls.__mro__ if is_ours(base) for key in vars(base)}):
            if member.startswith("_") or any(hasattr(base, member) for base in bases):
                continue
            stored, found = inspect.getattr_static(cls, member), getattr(cls, member, None)
            lines[member] = f"- `{member}{arguments(found) if callable(found) else ''}`"
            if callable(found) or isinstance(stored, property):
                if text := " ".join(description(found).split()):
                    lines[member] += f": {text}"
                by_owner.setdefault(self.owners.setdefault(id(stored), name), []).append(member)
        shared = {
            owner: members
            for owner, members in by_owner.items()
            if owner != name and len(members) > _MOST_REPEATED
        }
        elsewhere = set().union(*shared.values())
        yield "\n".join(line for member, line in lines.items() if member not in elsewhere)
        for owner, members in shared.items():
            yield f"As in `{owner}`: {code(members)}."


def page() -> str:
    reference = Reference()
    paragraphs = [text for module in MODULES for text in reference.module(module) if text]
    return INTRODUCTION + "\n" + "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
