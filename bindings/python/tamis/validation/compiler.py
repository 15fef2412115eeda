"""A model's fields as `_native.Checks`. Whatever is not recognised here is left to Pydantic."""

from __future__ import annotations

import math
import sys
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from tamis import _native
from tamis.validation.core import (
    FUNCTIONS,
    CoreSchema,
    Node,
    dumped_name,
    extra_of,
    is_from_pydantic,
    paths_of,
    users_serializer,
)

Check = dict[str, Any]

_BOUNDS = ("ge", "gt", "le", "lt")
_DIGITS = ("max_digits", "decimal_places")
_TYPES: dict[str, type] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": bool,
    "date": date,
    "datetime": datetime,
    "decimal": Decimal,
}
#: The settings of each schema that are compiled, or that change nothing where a check is sure.
_COMPILABLE = {
    "model": "cls generic_origin schema config frozen revalidate_instances extra_behavior",
    "model-fields": "fields model_name from_attributes extra_behavior extras_schema"
    " extras_keys_schema",
    "model-field": "schema validation_alias serialization_alias frozen",
    "default": "schema default default_factory default_factory_takes_data validate_default",
    "nullable": "schema",
    "str": "pattern min_length max_length strip_whitespace regex_engine coerce_numbers_to_str",
    "int": "ge gt le lt",
    "float": "ge gt le lt allow_inf_nan",
    "bool": "",
    "date": "ge gt le lt",
    "datetime": "ge gt le lt microseconds_precision",
    "decimal": "ge gt le lt allow_inf_nan max_digits decimal_places",
    "enum": "cls members sub_type missing",
    "literal": "expected",
    "config": "title extra_fields_behavior from_attributes loc_by_alias revalidate_instances"
    " validate_default str_max_length str_min_length str_strip_whitespace str_to_lower"
    " str_to_upper allow_inf_nan ser_json_timedelta ser_json_temporal ser_json_bytes"
    " ser_json_inf_nan val_json_bytes hide_input_in_errors validation_error_cause"
    " coerce_numbers_to_str regex_engine cache_strings validate_by_alias validate_by_name"
    " serialize_by_alias polymorphic_serialization url_preserve_empty_path",
}
_COMMON_SETTINGS = ("type", "ref", "metadata", "serialization", "strict")
_REASONS = {
    "custom_init": "has an __init__ of its own",
    "post_init": "has model_post_init or private attributes",
    "root_model": "is a RootModel",
    "computed_fields": "has computed fields",
    "serialization_exclude": "is excluded from the dump",
    "serialization_exclude_if": "may be excluded from the dump",
    "now_op": "depends on the time",
}


class Compiled(NamedTuple):
    #: None if every row goes to Pydantic.
    checks: _native.Checks | None
    #: For each column that is dumped as an enum, the member of each value.
    members: dict[str, dict[Any, Any]]
    #: Checks whose column alters a value's form: a decimal's scale, or a default that is an int.
    widened: list[Check]
    notes: list[str]


class _NeedsPydantic(Exception):
    """A model or a field cannot be checked by column. The message says why."""


def compiled(schema: CoreSchema) -> Compiled:
    try:
        fields, config = _fields_and_config(schema)
    except _NeedsPydantic as reason:
        return Compiled(None, {}, [], [f"compiled: nothing, since the model {reason}"])
    watches_extras = extra_of(fields, config) != "ignore"
    checks: dict[str, Check] = {}
    reasons, members = {}, {}
    for name, field in fields["fields"].items():
        paths = paths_of(name, field, config)
        # Beside a field's first key, any other of its keys would be an extra.
        keys = list(dict.fromkeys(path[0] for path in (paths[:1] if watches_extras else paths)))
        column = dumped_name(name, field.get("serialization_alias"), config)
        check = checks[name] = {"name": column, "keys": keys, "kind": None}
        check["required"] = not schema.has_default(field)
        try:
            _FieldCompiler(schema, config, check).compile(field, max(map(len, paths)) > 1)
        except _NeedsPydantic as reason:
            reasons[name] = reason
        if enum := check.pop("members", None):
            members[column] = enum
    notes = [f"left to Pydantic: {name}, which {reason}" for name, reason in reasons.items()]
    # A required field that needs Pydantic sends every row there.
    needed = [name for name in reasons if not checks[name].keys() & {"default", "nullable"}]
    if needed or len(reasons) == len(checks):
        because = f", since each row needs Pydantic for {needed[0]}" if needed else ""
        return Compiled(None, {}, [], [f"compiled: nothing{because}", *notes])
    names = ", ".join(name for name in checks if name not in reasons)
    native = _native.Checks(list(checks.values()), watches_extras)
    widened = [c for c in checks.values() if c["kind"] == "decimal" or "int_default" in c]
    return Compiled(native, members, widened, [f"compiled: {names}", *notes])


def _check_compilable(node: Node, kind: str | None = None) -> None:
    kind = kind or node["type"]
    if users_serializer(node):
        raise _NeedsPydantic("has a serializer")
    if kind in FUNCTIONS and not is_from_pydantic(node["function"]["function"]):
        raise _NeedsPydantic("has a validator")
    if kind not in _COMPILABLE:
        raise _NeedsPydantic("is not of a plain type")
    known = (*_COMMON_SETTINGS, *_COMPILABLE[kind].split())
    for setting, value in node.items():
        if setting not in known and not (value is None or value is False or value == []):
            raise _NeedsPydantic(_REASONS.get(setting, f"has {setting}"))


def _fields_and_config(schema: CoreSchema) -> tuple[Node, Node]:
    """The schema of the fields and the config, of a model that has no code of its own."""
    for method in ("model_validate", "model_dump"):
        if schema.overrides(method):
            raise _NeedsPydantic(f"has a {method} of its own")
    _check_compilable(schema.root)
    if schema.root["type"] != "model":
        raise _NeedsPydantic("has a schema of its own")
    fields, config = schema.resolved(schema.root["schema"]), schema.root.get("config", {})
    _check_compilable(fields)
    _check_compilable(config, "config")
    if fields["type"] != "model-fields":
        raise _NeedsPydantic("has a schema of its own")
    return fields, config


class _FieldCompiler:
    """Fills in a field's check from its outermost schema inwards.

    If an inner schema needs Pydantic, what has been filled in so far is still valid.
    """

    def __init__(self, schema: CoreSchema, config: Node, check: Check) -> None:
        self._schema, self._config, self._check = schema, config, check

    def compile(self, field: Node, by_path: bool) -> None:
        _check_compilable(field)
        node = self._schema.resolved(field["schema"])
        default = _NO_DEFAULT
        if node["type"] == "default":
            _check_compilable(node)
            if not self._setting(node, "validate_default"):
                default = node.get("default", _NO_DEFAULT)
            node = self._schema.resolved(node["schema"])
        if users_serializer(node):
            raise _NeedsPydantic("has a serializer")
        if default is None and _never_serialized(node):
            self._check["default"] = None
        if by_path:
            raise _NeedsPydantic("has an AliasPath")
        if node["type"] == "nullable":
            _check_compilable(node)
            node = self._schema.resolved(node["schema"])
            self._check["nullable"] = True
        self._check.update(self._value(node))
        self._take_default(default)

    def _setting(self, node: Node, name: str, prefix: str = "") -> Any:
        return self._config.get(prefix + name) if node.get(name) is None else node[name]

    def _take_default(self, default: Any) -> None:
        kind = self._check["kind"]
        if "members" in self._check:
            members = self._check["members"].items()
            default = next((value for value, member in members if member is default), _NO_DEFAULT)
        elif kind in ("float", "decimal") and type(default) is int and abs(default) < 2**53:
            self._check["int_default"], default = default, _TYPES[kind](default)
        if type(default) is _TYPES[kind] and _fits(default):
            self._check["default"] = default

    def _value(self, node: Node) -> Check:
        if as_value := self._schema.takes_enum_value(node) and not users_serializer(node):
            node = self._schema.resolved(node["schema"])
        _check_compilable(node)
        kind, strict = node["type"], bool(self._setting(node, "strict"))
        if kind == "literal":
            return _choices([value for value in node["expected"] if value is not None], True)
        if kind == "enum":
            if strict:
                raise _NeedsPydantic("takes only members of its enum")
            members = {member.value: member for member in node["members"] if _is_key(member.value)}
            values = [member.value for member in node["members"]]
            check = _choices(values, strict=node.get("sub_type") != "int")
            return check if as_value else {**check, "members": members}
        if kind not in _TYPES:
            raise _NeedsPydantic("is not of a plain type")
        limits = self._text(node) if kind == "str" else self._bounds(node)
        return {"kind": kind, "strict": strict, **limits}

    def _text(self, node: Node) -> Check:
        if self._setting(node, "to_lower", "str_") or self._setting(node, "to_upper", "str_"):
            raise _NeedsPydantic("changes case")
        pattern = node.get("pattern")
        by_python = self._setting(node, "regex_engine") not in (None, "rust-regex")
        if pattern is not None and (by_python or not isinstance(pattern, str)):
            raise _NeedsPydantic("has a pattern for Python's re")
        limits = {name: self._setting(node, name, "str_") for name in ("min_length", "max_length")}
        limits |= {"pattern": pattern, "trimmed": self._setting(node, "strip_whitespace", "str_")}
        return {name: value for name, value in limits.items() if value is not None}

    def _bounds(self, node: Node) -> Check:
        kind = node["type"]
        bounds = {name: _bound(kind, node[name]) for name in _BOUNDS if node.get(name) is not None}
        if kind == "float" and self._setting(node, "allow_inf_nan") is False:
            return {"ge": -sys.float_info.max, "le": sys.float_info.max, **bounds}
        return bounds | {name: node[name] for name in _DIGITS if node.get(name) is not None}


_NO_DEFAULT: Any = object()


def _never_serialized(node: Node) -> bool:
    """Whether a None is sure to be dumped as None: no serializer of the user's can see it."""
    if users_serializer(node):
        return False
    return node["type"] not in FUNCTIONS or _never_serialized(node["schema"])


def _is_key(value: Any) -> bool:
    return type(value) in (str, int) and _fits(value)


def _choices(values: list[Any], strict: bool) -> Check:
    if len(set(map(type, values))) != 1 or not all(map(_is_key, values)):
        raise _NeedsPydantic("has choices that are not all text or all integers")
    kind = type(values[0]).__name__
    return {"kind": kind, "choices": values, "strict": strict}


def _fits(value: Any) -> bool:
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    if isinstance(value, float | Decimal):
        return math.isfinite(value)
    return getattr(value, "tzinfo", None) is None


def _bound(kind: str, bound: Any) -> Any:
    if kind == "decimal" and type(bound) in (int, float):
        bound = Decimal(str(bound))
    elif kind == "float" and type(bound) is int and abs(bound) < 2**53:
        bound = float(bound)
    if type(bound) is not _TYPES[kind] or not _fits(bound):
        raise _NeedsPydantic("has an unusual bound")
    if isinstance(bound, date):
        return bound.isoformat()
    return format(bound, "f") if kind == "decimal" else bound
