"""Questions about a model's core schema, which is Pydantic's description of it."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

Node = Mapping[str, Any]
#: Keys and list indexes that lead from a row to a value.
Path = tuple[Any, ...]

#: Validators that surround another schema.
FUNCTIONS = ("function-before", "function-after", "function-wrap")


class CoreSchema:
    def __init__(self, model: type[BaseModel]) -> None:
        self.model = model
        whole: Node = model.__pydantic_core_schema__
        self._definitions = {each["ref"]: each for each in whole.get("definitions", ())}
        self.root = self.resolved(whole["schema"] if whole["type"] == "definitions" else whole)

    def resolved(self, node: Node) -> Node:
        while node["type"] == "definition-ref":
            own = {key: node[key] for key in ("serialization",) if key in node}
            node = {**self._definitions[node["schema_ref"]], **own}
        return node

    def within_functions(self, node: Node) -> Node:
        node = self.resolved(node)
        return self.within_functions(node["schema"]) if node["type"] in FUNCTIONS else node

    def takes_enum_value(self, node: Node) -> bool:
        """Whether it is a validator that replaces an enum's member with that member's value."""
        if node["type"] != "function-after":
            return False
        function, inner = node["function"]["function"], self.resolved(node["schema"])
        # Both kinds have no side effects, so it is safe to call them here.
        is_safe_to_call = isinstance(function, operator.attrgetter) or is_from_pydantic(function)
        if inner["type"] != "enum" or not is_safe_to_call:
            return False
        try:
            return all(function(member) is member.value for member in inner["members"])
        except AttributeError:
            return False

    def is_users_validator(self, node: Node) -> bool:
        """Whether a node of one of the types in `FUNCTIONS` calls the user's code."""
        return not (is_from_pydantic(node["function"]["function"]) or self.takes_enum_value(node))

    def has_default(self, field: Node) -> bool:
        node = self.within_functions(field["schema"])
        return "default" in node or "default_factory" in node or field.get("required") is False

    def keys(self) -> list[str]:
        """The keys that the model reads; none if code of its own sees a row first."""
        node = self.root
        while node["type"] == "function-after":
            node = self.resolved(node["schema"])
        if node["type"] != "model" or node.get("custom_init") or self.overrides("model_validate"):
            return []
        config, fields = node.get("config", {}), node["schema"].get("fields", {})
        paths = (path for name, field in fields.items() for path in paths_of(name, field, config))
        return list(dict.fromkeys(path[0] for path in paths))

    def overrides(self, method: str) -> bool:
        return overrides(self.model, method)


def overrides(model: type[BaseModel], method: str) -> bool:
    """Whether the model has a version of its own of one of `BaseModel`'s methods."""
    return sum(method in vars(base) for base in model.__mro__) > 1


def fields_of(node: Node) -> Mapping[str, Node]:
    """The fields of a model, a dataclass or a TypedDict, by name."""
    fields = node["fields"]
    return {field["name"]: field for field in fields} if isinstance(fields, list) else fields


def paths_of(name: str, field: Node, config: Node) -> list[Path]:
    """Where Pydantic looks for a field, in order."""
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(name,)]
    if isinstance(alias, str):
        alias = [alias]
    paths = [tuple(path) for path in (alias if isinstance(alias[0], list) else [alias])]
    return list(dict.fromkeys([*paths, (name,)] if config.get("validate_by_name") else paths))


def dumped_name(name: str, alias: str | None, config: Node) -> str:
    return alias if alias is not None and config.get("serialize_by_alias") else name


def extra_of(fields: Node, config: Node) -> str:
    return str(fields.get("extra_behavior") or config.get("extra_fields_behavior") or "ignore")


def is_from_pydantic(function: Any) -> bool:
    """Whether a validator or a serializer belongs to one of Pydantic's own types."""
    return str(getattr(function, "__module__", "")).startswith("pydantic.")


def users_serializer(node: Node) -> Node | None:
    """A serializer of the user's that `model_dump()` would call."""
    found: Node | None = node.get("serialization")
    if found is None or is_from_pydantic(found.get("function")):
        return None
    only_for_json = "json-unless-none" if found["type"] in ("to-string", "format") else "always"
    return None if found.get("when_used", only_for_json).startswith("json") else found


def choices_of(union: Node) -> list[Node]:
    choices = union["choices"]
    listed = choices.values() if isinstance(choices, dict) else choices
    return [choice[0] if isinstance(choice, tuple) else choice for choice in listed]
