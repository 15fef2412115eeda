"""Random documents give the rows that a plain walk through Python's objects does."""

import json
import random

import pytest
from tamis import JSONSource

KEYS = ["a", "b", "rows", "id", 'q"\\', "é"]


def noise(rng, depth=2):
    kind = rng.randrange(5 if depth else 3)
    if kind < 3:
        return [rng.randrange(99), '},{"rows":[{', None][kind]
    values = [noise(rng, depth - 1) for _ in range(rng.randrange(3))]
    return values if kind == 3 else dict(zip(rng.sample(KEYS, 2), values, strict=False))


def several(rng, make, is_keyed):
    values = [make() for _ in range(rng.randrange(1, 5))]
    if not is_keyed:
        return values
    return {f"{rng.choice(KEYS)}{n}": value for n, value in enumerate(values)}


def shuffled(rng, members):
    return dict(rng.sample(list(members.items()), len(members)))


@pytest.mark.parametrize("seed", range(12))
def test_groups_of_records(seed, every_tuning):
    rng = random.Random(seed)
    keyed_groups, keyed_rows, is_large = (bool(seed >> bit & 1) for bit in range(3))

    def row():
        return shuffled(rng, {"v": rng.randrange(99), "in": {"rows": [{"v": 0}, {"v": 1}]}})

    def group():
        rows = several(rng, row, keyed_rows)
        return shuffled(rng, {"rows": rows, "id": rng.randrange(99), "x": noise(rng)})

    def document():
        groups = several(rng, group, keyed_groups)
        filler = "x" * 25_000 * is_large
        return shuffled(rng, {"groups": groups, "id": rng.random(), "x": noise(rng), "y": filler})

    def members(value):
        return value.items() if isinstance(value, dict) else ((None, item) for item in value)

    documents = [document() for _ in range(3)]
    has_keys = keyed_groups or keyed_rows
    expected = [
        {**({"key": key or outer} if has_keys else {}), "top": top["id"], "of": one["id"], **record}
        for top in documents
        for outer, one in members(top["groups"])
        for key, record in members(one["rows"])
    ]
    text = "\n".join(json.dumps(one, indent=rng.choice([None, 1])) for one in documents)
    source = JSONSource(
        text.encode(),
        "groups.*.rows" + ".*" * keyed_rows,
        key_column="key" if has_keys else None,
        parents={"top": "id", "of": "groups.*.id"},
    )
    assert source.to_arrow(threads=2).to_pylist() == expected
