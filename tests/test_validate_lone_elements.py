"""A model's verdict on an XML record does not depend on whether other records repeat an element."""

import pytest
from pydantic import BaseModel, field_validator
from tamis import JSONSource, Validate, ValidationError, XMLSource


class Line(BaseModel):
    sku: str
    tax: tuple[int, ...] = ()


class Invoice(BaseModel):
    line: list[Line] = []
    note: list[str] | None = None


def validated(records, model=Invoice):
    return (XMLSource(f"<all>{records}</all>".encode(), "i") | Validate(model)).collect()


@pytest.mark.parametrize("note", ["<note>paid</note>", '<note by="Ann">paid</note>'])
def test_a_list_field_takes_an_element_that_does_not_repeat(note):
    once = f'<i><line sku="a"><tax>5</tax></line>{note}</i><i/>'
    twice = '<i><line sku="b"><tax>1</tax><tax>2</tax></line><line sku="c"/><note/><note/></i>'
    expected = [{"line": [{"sku": "a", "tax": [5]}], "note": ["paid"]}, {"line": [], "note": None}]
    assert validated(once) == validated(once + twice)[:2] == expected


def test_a_validator_that_comes_first_sees_the_element_as_it_is():
    class Tagged(BaseModel):
        tags: list[str]

        @field_validator("tags", mode="before")
        @classmethod
        def split(cls, text):
            return text.split(",")

    assert validated("<i><tags>a,b</tags></i>", Tagged) == [{"tags": ["a", "b"]}]


def test_a_lone_value_is_no_list_in_json():
    with pytest.raises(ValidationError, match="valid list"):
        (JSONSource(b'[{"note": "paid"}]') | Validate(Invoice)).collect()
