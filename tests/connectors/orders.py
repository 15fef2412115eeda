"""Nested orders, and the same rebuilt from their tables by a database's own client."""

import json

import pytest
from tamis import JSONSource, SinkError

TABLES = ["t", "t_lines", "t_lines_taxes", "t_notes"]


def order(number, *lines, notes=(), **more):
    """Each line is an item's name, followed by its rates of tax."""
    made = [{"item": item, "taxes": [{"rate": rate} for rate in rates]} for item, *rates in lines]
    return without_empties({"number": number, "lines": made, "notes": list(notes), **more})


def random_order(chance, number):
    lines = [
        (f"item {chance.random()}", *chance.choices(range(30), k=chance.randrange(3)))
        for _ in range(chance.randrange(4))
    ]
    notes = [f"note {chance.random()}" for _ in range(chance.randrange(3))]
    return order(number, *lines, notes=notes, total=chance.randrange(10**6))


def without_empties(value):
    """Tables do not tell a null or an empty list from a missing key."""
    if isinstance(value, dict):
        return {key: without_empties(each) for key, each in value.items() if each not in (None, [])}
    return list(map(without_empties, value)) if isinstance(value, list) else value


def as_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def tables_of(*records):
    return JSONSource(json.dumps(records).encode()).tables("t")


def load(db, records, mode="fail", **options):
    return tables_of(*records).write(db.sink(mode, table=None, **options))


def rebuilt(db):
    """The records of `t`, in the order of their ids. Every child row must be in one of them."""
    names = [name for name in db.tables() if name == "t" or name.startswith("t_")]
    rows = {name: {row.pop("_id"): row for row in db.dicts(name)} for name in names}
    for name in sorted(set(names) - {"t"}, key=len, reverse=True):
        parent, _, member = name.rpartition("_")
        for row in sorted(rows[name].values(), key=lambda row: row["_index"]):
            owner = rows[parent][row.pop("_parent_id")]
            siblings = owner[member] = owner.get(member) or []
            assert row.pop("_index") == len(siblings)
            siblings.append(row.get("value", row))
    return [without_empties(row) for _, row in sorted(rows["t"].items())]


def refused(db, tables, sink, message):
    """The write must fail, and leave the database as it was."""
    before = db.contents()
    with pytest.raises(SinkError, match=message) as caught:
        tables.write(sink)
    assert db.contents() == before
    return caught.value
