"""Nested records, rebuilt from related tables and compared with those of lxml and json.

Both sides become a multiset of values, each under its address: the words of the names on its path,
and its place in each list. Words make the comparison blind to how names are joined, prefixed and
kept apart, which other tests check. Nulls, blanks and empty lists are left out.
"""

import functools
import itertools
import json
import re
from collections import Counter

from lxml import etree

KEYS = ["_id", "_parent_id", "_index"]
NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"


def rebuilt(tables, maps=(), **options):
    """The root's rows, each with the rows of its children under the path of their list.

    It checks every key on the way. The rows of the tables named in `maps` become dicts.
    """
    found, layout = tables.to_arrow(**options), tables._layout(options)
    assert list(found) == [table.name for table in layout]
    records = []
    for name, parent, schema, json_text, path in layout:
        table, keys = found[name], KEYS[:1] if parent is None else KEYS
        table.validate(full=True)
        assert (table.schema, table.column_names[: len(keys)]) == (schema, keys)
        assert table["_id"].to_pylist() == list(range(1, table.num_rows + 1)), name
        rows = table.drop_columns(keys).to_pylist() or [{} for _ in range(table.num_rows)]
        for row, column in itertools.product(rows, json_text):
            column = re.sub(r"\\(.)", r"\1", column)
            row[column] = row[column] and json.loads(row[column])
        records.append(rows)
        if parent is None:
            continue
        owners, member = table["_parent_id"].to_pylist(), (name, path)
        assert owners == sorted(owners) and min(owners, default=1) >= 1, name
        for row, owner, index in zip(rows, owners, table["_index"].to_pylist(), strict=True):
            siblings = records[parent][owner - 1].setdefault(member, {} if name in maps else [])
            assert index == len(siblings), name
            if name in maps:
                siblings[row.pop("key")] = row
            else:
                siblings.append(row)
    return records[0]


@functools.cache
def words(name):
    """`value` and `#text` name an item itself, and a digit keeps namesakes apart."""
    name = name[1] if isinstance(name, tuple) else name
    bare = re.sub(r"\{.*?\}|[^\W_][^._:]*:|#text", "", name)
    found = re.findall(r"[^\W_]+", bare)
    return tuple(word for word in found if not re.fullmatch(r"value|\d", word))


def addressed(value, address=(), *, counts_first=True):
    """Each plain value in a record. XML cannot tell a first item from a lone one."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from addressed(member, address + words(name), counts_first=counts_first)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            place = (index,) if index or counts_first else ()
            yield from addressed(item, address + place, counts_first=counts_first)
    elif value is not None and str(value).strip():
        yield address, isinstance(value, bool), value


def _in_element(element, address, found):
    """The manual lets a path's other elements decide two things, so `found` settles those."""
    for name, value in element.attrib.items():
        if name != NIL:
            yield from addressed(value, address + words(name))
    whole = list(addressed("".join(element.itertext()), address))
    own_text = "".join([element.text or "", *(child.tail or "" for child in element)])
    inside, seen = [], Counter()
    for child in element:
        place = (seen[child.tag],) if seen[child.tag] else ()
        inside += _in_element(child, address + words(child.tag) + place, found)
        seen[child.tag] += 1
    has_whole = bool(whole) and whole[0] in found and whole[0] not in inside
    if own_text.strip() or has_whole:
        yield from whole
    if not (has_whole and _only_formats(element) and not any(each in found for each in inside)):
        yield from inside


def _only_formats(element):
    formatting = ("b", "i", "u", "em", "strong", "sub", "sup", "br")
    return all(
        etree.QName(inner).localname in formatting and not inner.attrib
        for inner in element.iterdescendants()
    )


def _assert_same(found, expected):
    missing, extra = list(expected - found), list(found - expected)
    assert not missing and not extra, f"missing: {missing[:5]}\nextra: {extra[:5]}"


def parsed(data, **options):
    parser = etree.XMLParser(
        remove_comments=True, remove_pis=True, attribute_defaults=True, no_network=True, **options
    )
    return etree.fromstring(data, parser)


def assert_equal_to_lxml(records, elements):
    for record, element in zip(records, elements, strict=True):
        found = Counter(addressed(record, counts_first=False))
        _assert_same(found, Counter(_in_element(element, (), found)))


def assert_equal_to_json(records, values):
    for record, value in zip(records, values, strict=True):
        _assert_same(Counter(addressed(record)), Counter(addressed(value)))


def assert_identical(found, expected):
    """Two results of `to_arrow()`."""
    assert list(found) == list(expected)
    for name, table in expected.items():
        assert found[name].schema == table.schema, name
        assert found[name].equals(table), (name, found[name].to_pylist(), table.to_pylist())
