"""JSON that is read and written again is the JSON that it was, even where its types clash."""

import json

import pytest
from tamis import CastTypes, Explode, Flatten, JSONSource, RenameFields

SHAPES = [
    {"name": '"a"', "shape": {"kind": "Point", "at": [1.5, 2]}, "id": 1},
    {"name": "[1]", "shape": {"kind": "Line", "at": [[0, 0], [1, "x\ny"]]}, "id": "b"},
    {"name": "7", "shape": {"kind": "None", "at": [None, True]}, "id": {"of": [1]}},
]


@pytest.fixture
def written(tmp_path):
    def rows(pipeline):
        pipeline.to_json(tmp_path / "out.jsonl")
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]

    return rows


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("before", [0, 30_000])
def test_values_whose_types_clash(written, indent, before):
    rows = [SHAPES[0]] * before + SHAPES
    assert written(JSONSource(json.dumps(rows, indent=indent).encode())) == rows


def test_they_are_followed_through_stages(written):
    source = JSONSource(json.dumps(SHAPES).encode())
    rows = written(
        source | RenameFields({"id": "name", "name": "id"}) | Flatten() | Explode("shape.at")
    )
    expected = [(row["id"], row["name"], at) for row in SHAPES for at in row["shape"]["at"]]
    assert [(row["name"], row["id"], row["shape.at"]) for row in rows] == expected


def test_a_cast_to_text_makes_strings(written):
    rows = written(JSONSource(b'{"id":1}\n{"id":"b"}') | CastTypes({"id": str}))
    assert rows == [{"id": "1"}, {"id": "b"}]
