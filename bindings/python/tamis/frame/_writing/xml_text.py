"""The template of `to_xml`."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _axes, _casts, _kinds, _objects, _run
from tamis.frame._arguments import as_items
from tamis.frame._plan import Column, Plan
from tamis.frame._writing import cells
from tamis.frame._writing.templates import Section, Slot, Template

if TYPE_CHECKING:
    import pyarrow as pa

_NAME = re.compile(r"[^\W\d][\w.-]*")
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_IN_TEXT = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_IN_ATTRIBUTE = {**_IN_TEXT, '"': "&quot;", "\n": "&#10;", "\t": "&#9;"}


def _name(label: Any) -> str:
    name = "".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
    if not _NAME.fullmatch(name):
        raise ValueError(f"Invalid tag name {name!r}")
    return name


def _escaped(text: Expr, escapes: dict[str, str]) -> Expr:
    for character, escape in escapes.items():
        text = text.str.replace(character, escape)
    return text


def _text(plan: Plan, column: Column, own: pa.DataType) -> Column:
    """Each value as Python's `str` gives it."""
    from pyarrow import types

    if column.mixed or types.is_duration(own) or getattr(own, "tz", None):
        return _objects.mapped(plan, column, str)
    if types.is_timestamp(own):
        spelt = "%Y-%m-%d %H:%M:%S.%f"
        return plan.apply(lambda x: x.dt.strftime(spelt).str.replace(".000000", ""), column)
    if types.is_nested(own):
        return cells.spelt_by(plan, column, cells.python_text)
    return _casts.to_text(plan, column, own)


def template(
    plan: Plan,
    index: bool,
    tags: tuple[str, str],
    na_rep: str | None,
    attr_cols: Sequence[Any] | None,
    elem_cols: Sequence[Any] | None,
    declaration: str,
    pretty_print: bool,
) -> tuple[Plan, Template]:
    """`tags` are those of the root and of a row. The plan fails on text that XML cannot hold."""
    root, row = map(_name, tags)
    levels = len(cells.written_levels(plan, index))
    plan = _axes.reset(plan) if levels else plan
    front = list(plan.columns[:levels])
    attributes = [*front, *plan.find(as_items(attr_cols))] if attr_cols else []
    elements = [*front, *plan.find(as_items(elem_cols))] if elem_cols else []
    elements = elements if attr_cols or elem_cols else list(plan.columns)
    line, margin = ("\n", "  ") if pretty_print else ("", "")
    if not _run.count(plan.slice(0, 1)):
        return plan, Template([Section(f"{declaration}<{root}/>", ())])

    slots, doubtful = [Slot(f"{margin}<{row}", plan.literal(""), {})], []
    for at, (column, own) in enumerate(cells.as_pandas_holds(plan, [*attributes, *elements])):
        name, text = _name(column.label), _text(plan, column, own)
        text = plan.apply(lambda x: x.cast(str).fill_null(na_rep) if na_rep else x.cast(str), text)
        needs_escapes = _kinds.of_type(own) in ("text", "other") or bool(na_rep)
        if needs_escapes:
            doubtful.append(plan.apply(lambda x: x.str.contains(_CONTROLS), text))
            escapes = _IN_ATTRIBUTE if at < len(attributes) else _IN_TEXT
            text = plan.apply(lambda x, escapes=escapes: _escaped(x, escapes), text)
        if at < len(attributes):
            slots.append(Slot("", plan.apply(_attribute, text, name), {}))
        else:
            before = (">" if at == len(attributes) else "") + line + 2 * margin
            slots.append(Slot(before, plan.apply(_element, text, name), {}))
    if doubtful:
        refused = plan.filter(plan.fold(operator.or_, doubtful))
        plan = plan.raise_if_any(refused, "ValueError", "XML cannot hold control characters")
    end = f"{line}{margin}</{row}>{line}" if elements else f"/>{line}"
    return plan, Template([Section(f"{declaration}<{root}>{line}", slots, end)], f"</{root}>")


def _attribute(text: Expr, name: Expr) -> Expr:
    return " " + name + '="' + text + '"'


def _element(text: Expr, name: Expr) -> Expr:
    filled = "<" + name + ">" + text + "</" + name + ">"
    return when(text.str.len() > 0).then(filled).otherwise("<" + name + "/>")
