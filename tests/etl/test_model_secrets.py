"""A secret is written as its value or left out, and never as stars."""

import dataclasses
from typing import Annotated, Any, NamedTuple, NewType

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PlainSerializer,
    RootModel,
    Secret,
    SecretBytes,
    SecretStr,
    WrapSerializer,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
)
from tamis import IterSink, IterSource, JSONSink, Pipe, PlanError, Validate
from typing_extensions import TypeAliasType, TypedDict


class Login(BaseModel):
    key: SecretStr


@dataclasses.dataclass
class Card:
    key: SecretBytes


class Keys(TypedDict):
    key: SecretStr


class Pair(NamedTuple):
    key: SecretStr


class Pin(Secret[int]):
    pass


class Chain(BaseModel):
    rest: "Chain | None" = None
    key: SecretStr


class Computed(BaseModel):
    @computed_field
    def key(self) -> SecretStr:
        return SecretStr("k")


class OnlyForJSON(Login):
    @field_serializer("key", when_used="json")
    def reveal(self, key):
        return key.get_secret_value()


def holding(annotation):
    return create_model("Holder", a=(annotation, ...))


@pytest.mark.parametrize(
    ("annotation", "path"),
    [
        *[(each, "a") for each in (SecretStr, SecretBytes, Secret[int], Pin, SecretStr | None)],
        *[(each, "a") for each in (list[SecretStr], dict[str, Pin], tuple[int, SecretStr])],
        (Annotated[SecretStr, Field(min_length=1)], "a"),
        (NewType("Token", SecretStr), "a"),
        (TypeAliasType("Tokens", list[SecretStr]), "a"),
        (RootModel[SecretStr], "a.root"),
        *[(each, "a.key") for each in (Login, Card, Keys, Pair, Chain, Computed, OnlyForJSON)],
        (list[Login | int], "a.key"),
    ],
)
def test_a_model_with_a_secret_is_refused_before_it_runs(annotation, path):
    model, message = holding(annotation), f"Holder has a secret in {path}, which"
    with pytest.raises(PlanError, match=message):
        Validate(model)
    with pytest.raises(PlanError, match=message):
        Pipe(IterSource([]), IterSink(), schema_model=model)


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[str, AfterValidator(SecretStr)],
        Annotated[Any, AfterValidator(lambda text: {"inner": [SecretStr(text)]})],
        Annotated[SecretStr, WrapSerializer(lambda value, handler: handler(value))],
    ],
)
def test_a_secret_that_no_annotation_shows_fails_the_run(annotation, tmp_path):
    pipeline = IterSource([{"a": "k"}]) | Validate(holding(annotation))
    with pytest.raises(PlanError, match=r"would be written as \*"):
        pipeline.to_json(tmp_path / "out", rejects=JSONSink(tmp_path / "rejects"))
    assert not list(tmp_path.iterdir())


class Revealed(Login):
    @field_serializer("key")
    def reveal(self, key) -> str:
        return key.get_secret_value()


class Annotation(BaseModel):
    key: Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)]


class Measured(Login):
    @model_serializer
    def measure(self):
        return {"length": len(self.key)}


class Excluded(BaseModel):
    name: str = "ada"
    key: SecretStr = Field(exclude=True)


@pytest.mark.parametrize("model", [Revealed, Annotation, Measured, Excluded])
def test_a_model_may_say_what_to_write(model):
    expected = model(key="hush").model_dump()
    assert (IterSource([{"key": "hush"}]) | Validate(model)).collect() == [expected]
    nested = IterSource([{"a": [{"key": "hush"}]}]) | Validate(holding(list[model]))
    assert nested.collect() == [{"a": [expected]}]


def test_a_hook_after_the_model_must_replace_the_secret():
    def reveal(entries):
        for row in (entry["validated_data"] for entry in entries):
            row["key"] = row["key"].get_secret_value()
        return entries

    source, rows = IterSource([{"key": "hush"}]), IterSink()
    Pipe(source, rows, None, Login, None, [reveal]).run()
    assert list(rows) == [{"key": "hush"}]
    with pytest.raises(PlanError, match="a value is a SecretStr"):
        Pipe(source, rows, IterSink(), Login, None, [lambda entries: entries]).run()
