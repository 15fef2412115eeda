"""Empty cells and absent elements arrive as None; Pydantic needs to see them as absent.

The same walk gives a plain field the text of an element that has attributes, and a list field a
list of an element that does not repeat.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tamis.validation.core import (
    FUNCTIONS,
    CoreSchema,
    Node,
    Path,
    choices_of,
    extra_of,
    fields_of,
    paths_of,
)
from tamis.validation.shapes import SCALARS

#: Gives a value without the Nones that stand for absence. It leaves its argument as it is.
Pruner = Callable[[Any], Any]

_WRAPPERS = (*FUNCTIONS, "default", "nullable", "custom-error", "model", "dataclass")
_PLAIN = (*SCALARS, "enum", "literal")
_ABSENT: Any = object()


class _Elements(NamedTuple):
    """Says that the values are XML elements, whose shapes vary from file to file."""

    #: None if no element has both text and members.
    to_text: Pruner | None


def pruner_of(
    schema: CoreSchema, has_elements: bool, child_elements: Sequence[str] | None
) -> Pruner:
    """`has_elements` and `child_elements` are those of `_native.Records`."""
    to_text = elements = None
    if child_elements is not None:
        to_text = functools.partial(_own_text, frozenset(child_elements))
    if has_elements and not schema.overrides("model_validate"):
        elements = _Elements(to_text)
    return _pruner(schema, schema.root, {}, {}, elements) or (lambda row: row)


def _as_list(value: Any) -> Any:
    """A hook may have made another collection of it, which stays."""
    is_one = isinstance(value, str | dict) or not (value is None or isinstance(value, Iterable))
    return [value] if is_one else value


def _own_text(children: frozenset[str], value: Any) -> Any:
    """An element with children in place of text stays whole, for its field to refuse."""
    if type(value) is not dict or "#text" not in value:
        return value
    if value["#text"] is None and any(value[name] is not None for name in value.keys() & children):
        return value
    return value["#text"]


def _pruner(
    schema: CoreSchema,
    node: Node | None,
    config: Node,
    known: dict[tuple[int, _Elements | None], Pruner],
    elements: _Elements | None,
) -> Pruner | None:
    """The function that prunes a value of this schema; None if there is nothing to do."""
    if node is None:
        return None
    node = schema.resolved(node)
    kind, config = node["type"], node.get("config", config)
    if _is_plain(schema, node):
        return None if elements is None else elements.to_text
    sees_input = kind in ("function-before", "function-wrap") and schema.is_users_validator(node)
    if sees_input or node.get("custom_init") or kind in ("union", "tagged-union"):
        # The user's code, or one of the choices, may want an element whole.
        elements = None

    def inner(node: Node | None) -> Pruner | None:
        return _pruner(schema, node, config, known, elements)

    if kind in ("model-fields", "typed-dict", "dataclass-args"):
        if (key := (id(node["fields"]), elements)) not in known:
            # Known before its members are, since a model may contain itself.
            fields = known[key] = _Fields(extra_of(node, config) == "forbid")
            for name, field in fields_of(node).items():
                optional = schema.has_default(field)
                fields.add(paths_of(name, field, config), optional, inner(field["schema"]))
        return known[key]
    if kind in _WRAPPERS or kind == "json-or-python":
        return inner(node.get("schema") or node.get("json_schema"))
    if kind in ("union", "tagged-union"):
        return _chained([inner(choice) for choice in choices_of(node)])
    items = node.get("items_schema") or node.get("values_schema")
    each = _chained([inner(item) for item in (items if isinstance(items, list) else [items])])
    prune = each and (lambda value: _each(value, each))
    takes_any_number = kind in ("list", "set", "frozenset") or "variadic_item_index" in node
    return _chained([_as_list, prune]) if takes_any_number and elements is not None else prune


def _is_plain(schema: CoreSchema, node: Node) -> bool:
    if node["type"] == "union":
        return all(_is_plain(schema, schema.resolved(choice)) for choice in choices_of(node))
    return node["type"] in _PLAIN


def _chained(pruners: list[Pruner | None]) -> Pruner | None:
    def prune(value: Any) -> Any:
        for pruner in filter(None, pruners):
            value = pruner(value)
        return value

    return prune if any(pruners) else None


def _each(items: Any, prune: Pruner) -> Any:
    if type(items) is dict:
        return {key: prune(item) for key, item in items.items() if item is not None}
    return [prune(item) for item in items] if type(items) is list else items


class _Fields:
    def __init__(self, forbids_extras: bool) -> None:
        self._forbids_extras = forbids_extras
        self._keys: set[str] = set()
        #: Keys of fields that have a default.
        self._optional: set[str] = set()
        #: The paths of fields that need a closer look, whether each has a default, and its pruner.
        self._nested_or_aliased: list[tuple[list[Path], bool, Pruner | None]] = []

    def add(self, paths: list[Path], optional: bool, within: Pruner | None) -> None:
        self._keys.update(path[0] for path in paths)
        if optional:
            self._optional.update(path[0] for path in paths if len(path) == 1)
        if within or any(len(path) > 1 for path in paths) or (len(paths) > 1 and not optional):
            self._nested_or_aliased.append((paths, optional, within))

    def __call__(self, row: Any) -> Any:
        if type(row) is not dict:
            return row
        for paths, optional, within in self._nested_or_aliased:
            values = [_at(row, path) for path in paths]
            can_go = optional or any(v is not None and v is not _ABSENT for v in values)
            for path, value in zip(paths, values, strict=True):
                if value is None and can_go:
                    row = _replaced(row, path, _ABSENT)
                elif within and value is not _ABSENT:
                    row = _replaced(row, path, within(value))
        gone = [key for key in self._optional if row.get(key, _ABSENT) is None]
        if self._forbids_extras:
            gone += [key for key in row.keys() - self._keys if row[key] is None]
        if gone:
            row = row.copy()
            for key in gone:
                del row[key]
        return row


def _at(value: Any, path: Path) -> Any:
    for step in path:
        if type(value) not in (dict, list):
            return _ABSENT
        try:
            value = value[step]
        except (LookupError, TypeError):
            return _ABSENT
    return value


def _replaced(holder: Any, path: Path, value: Any) -> Any:
    step, holder = path[0], holder.copy()
    if len(path) > 1:
        holder[step] = _replaced(holder[step], path[1:], value)
    elif value is not _ABSENT:
        holder[step] = value
    elif type(holder) is dict:
        del holder[step]
    return holder
