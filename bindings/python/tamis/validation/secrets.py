"""The fields of a model that would be written as stars, found by their annotations."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tamis.errors import PlanError
from tamis.validation.core import overrides

if TYPE_CHECKING:
    from pydantic import BaseModel

#: The names that lead from a row to a field.
_Path = tuple[str, ...]


def stars_error(subject: str) -> PlanError:
    return PlanError(
        f"{subject}, which would be written as ********** and not as its value",
        hint='to write it, add a field_serializer (without when_used="json") that returns'
        " get_secret_value(); to leave it out, use Field(exclude=True)",
    )


def check_no_secrets(model: type[BaseModel]) -> None:
    """A secret that no annotation shows, such as one that a validator makes, fails the run."""
    if paths := list(dict.fromkeys(".".join(path) for path in _secrets(model, (), ()))):
        raise stars_error(f"{model.__name__} has a secret in {', '.join(paths)}")


def _secrets(annotation: Any, path: _Path, enclosing: tuple[Any, ...]) -> Iterator[_Path]:
    from pydantic import Secret, SecretBytes, SecretStr

    if any(annotation is outer for outer in enclosing):
        return
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    kind, enclosing = origin or annotation, (*enclosing, annotation)
    if origin is Annotated:
        arguments = () if any(map(_replaces_or_excludes, arguments[1:])) else arguments[:1]
    elif origin is Literal or origin is type:
        arguments = ()
    elif not isinstance(kind, type):
        # An alias or a NewType.
        arguments += (getattr(kind, "__value__", None) or getattr(kind, "__supertype__", None),)
    elif issubclass(kind, (Secret, SecretBytes, SecretStr)):
        yield path
        return
    else:
        for name, of_field in _dumped_fields(kind):
            yield from _secrets(of_field, (*path, name), enclosing)
    for argument in arguments:
        if argument is not None:
            yield from _secrets(argument, path, enclosing)


def _dumped_fields(kind: type) -> Iterable[tuple[str, Any]]:
    """The annotation of each field of a class that the user has no serializer for."""
    from pydantic import BaseModel

    if issubclass(kind, BaseModel):
        if overrides(kind, "model_dump"):
            return []
        fields = {
            name: field.rebuild_annotation()
            for name, field in kind.model_fields.items()
            if not field.exclude
        }
        fields |= {name: field.return_type for name, field in kind.model_computed_fields.items()}
    elif dataclasses.is_dataclass(kind) or issubclass(kind, dict | tuple):
        try:
            fields = typing.get_type_hints(kind, include_extras=True)
        except NameError:  # of a name that is local to a function
            return []
        for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
            if _replaces_or_excludes(field.default):
                del fields[field.name]
    else:
        return []
    serialized = _serialized(kind)
    return [pair for pair in fields.items() if not serialized & {pair[0], "*"}]


def _serialized(kind: type) -> set[str]:
    """The fields that have a serializer in `model_dump()`, with "*" for all of them."""
    decorators = getattr(kind, "__pydantic_decorators__", None)
    if decorators is None:
        return set()
    if any(_is_for_python(each.info) for each in decorators.model_serializers.values()):
        return {"*"}
    used = (each.info for each in decorators.field_serializers.values())
    return {name for info in used if _is_for_python(info) for name in info.fields}


def _replaces_or_excludes(metadata: Any) -> bool:
    from pydantic import PlainSerializer, WrapSerializer
    from pydantic.fields import FieldInfo

    if isinstance(metadata, PlainSerializer | WrapSerializer):
        return _is_for_python(metadata)
    return isinstance(metadata, FieldInfo) and bool(metadata.exclude)


def _is_for_python(serializer: Any) -> bool:
    return not serializer.when_used.startswith("json")
