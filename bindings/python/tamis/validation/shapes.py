"""The columns that a model's dumps fill, as the shapes of `_native.Records`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tamis.validation.core import (
    FUNCTIONS,
    CoreSchema,
    Node,
    choices_of,
    dumped_name,
    extra_of,
    fields_of,
    users_serializer,
)
from tamis.validation.mixed import MIXED, Shape, common, container, has_mixed
from tamis.validation.plain import plain

Columns = list[tuple[str, Shape]]

SCALARS = {
    "str": "Utf8",
    "int": "Int64",
    "float": "Float64",
    "bool": "Boolean",
    "bytes": "Binary",
    "date": "Date32",
    "time": "Time64(µs)",
    "timedelta": "Duration(µs)",
    "datetime": "datetime",
    "decimal": "decimal",
    **dict.fromkeys(("uuid", "url", "multi-host-url", "complex", "fraction"), "Utf8"),
}
_DATETIMES = {"naive": "Timestamp(µs)", "aware": 'Timestamp(µs, "UTC")'}
_LISTS = ("list", "set", "frozenset", "deque", "generator")
_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
#: Schemas whose values are those of the schema under this key.
_INNER = {
    **dict.fromkeys((*FUNCTIONS, "nullable", "json", "custom-error"), "schema"),
    "lax-or-strict": "strict_schema",
    "json-or-python": "json_schema",
}


class Layout(NamedTuple):
    #: The columns that every row has, in order.
    columns: Columns
    #: Whether the model fixes every column and its type.
    closed: bool


def layout_of(schema: CoreSchema) -> Layout:
    if schema.overrides("model_dump"):
        return Layout([], False)
    shapes = _Shapes(schema)
    shape = shapes.of(schema.root, {}, outermost=True)
    if not isinstance(shape, tuple) or shape[0] not in ("struct", "open"):
        return Layout([], False)
    return Layout(shape[1], shape[0] == "struct" and not shapes.may_be_retyped)


def _of_values(values: Iterable[Any]) -> Shape:
    kinds = (type(plain(value)).__name__.lower() for value in values if value is not None)
    return common(SCALARS.get(kind) for kind in kinds)


class _Shapes:
    def __init__(self, schema: CoreSchema) -> None:
        self._schema = schema
        self._enclosing: list[str] = []
        #: Whether the user's code can replace some value after validation, and so change its type.
        self.may_be_retyped = False

    def of(self, node: Node | None, config: Node, outermost: bool = False) -> Shape:
        """Only the outermost shape can be ("open", columns): a struct that may have more."""
        if node is None:
            return None
        node = self._schema.resolved(node)
        if serializer := users_serializer(node):
            return self.of(serializer.get("return_schema"), config, outermost)
        if node.get("ref") in self._enclosing:
            return None
        self._enclosing.append(node.get("ref", ""))
        try:
            return self._of_kind(node, node.get("config", config), outermost)
        finally:
            self._enclosing.pop()

    def _of_kind(self, node: Node, config: Node, outermost: bool) -> Shape:
        kind = node["type"]
        if kind in ("function-after", "function-wrap"):
            self.may_be_retyped |= self._schema.is_users_validator(node)
        self.may_be_retyped |= bool(node.get("custom_init") or node.get("post_init"))
        if kind == "decimal" and node.get("decimal_places", 39) <= 38:
            return f"Decimal128(38, {node['decimal_places']})"
        if kind == "datetime" and node.get("tz_constraint") is not None:
            return _DATETIMES.get(node["tz_constraint"], _DATETIMES["aware"])
        if kind in SCALARS:
            return SCALARS[kind]
        if kind == "any" or (kind == "json" and "schema" not in node):
            return MIXED
        if kind in ("enum", "literal"):
            return _of_values(node["members" if kind == "enum" else "expected"])
        if kind in _INNER or kind in ("model", "dataclass"):
            return self.of(node.get(_INNER.get(kind, "schema")), config, outermost)
        if kind == "default":
            return self._with_default(node, self.of(node["schema"], config))
        if kind == "chain":
            return self.of(node["steps"][0], config) or self.of(node["steps"][-1], config)
        if kind in _LISTS:
            return container("list", self.of(node.get("items_schema"), config))
        if kind == "dict":
            return container("dict", self.of(node.get("values_schema"), config))
        if kind == "tuple":
            return container("list", common(self.of(item, config) for item in node["items_schema"]))
        if kind in ("union", "tagged-union"):
            return common(self.of(choice, config) for choice in choices_of(node))
        return self._of_fields(node, config, outermost) if kind in _FIELDS else None

    def _with_default(self, node: Node, shape: Shape) -> Shape:
        """The shape of a field with a default, which Pydantic allows to be of any type."""
        own = _of_values([node.get("default")])
        if own is None or shape == MIXED or not isinstance(shape, str):
            return shape
        if node.get("validate_default"):
            return shape
        family = shape.lower().replace("timestamp", "datetime")
        widens = own == "Int64" and family.startswith(("float", "decimal"))
        return shape if widens or family.startswith(own.lower()) else None

    def _of_fields(self, node: Node, config: Node, outermost: bool) -> Shape:
        members = {
            dumped_name(name, field.get("serialization_alias"), config): field["schema"]
            for name, field in fields_of(node).items()
            if not field.get("serialization_exclude")
        }
        for field in node.get("computed_fields", ()):
            name = dumped_name(field["property_name"], field.get("alias"), config)
            members[name] = field["return_schema"]
        columns = [(name, self.of(member, config)) for name, member in members.items()]
        if extra_of(node, config) == "allow":
            if outermost:
                return "open", columns
            return MIXED if has_mixed(("struct", columns)) else None
        return ("struct", columns) if columns else None
