"""Seeded XML and JSON documents, made to be hard to cut into fragments and into tables."""

import json
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from generators import AWKWARD

#: Among them are the keys' names, and names that differ only in case or once they are joined.
NAMES = ("a", "c", "d", "a.c", "a_c", "A", "item", "_id", "_index", "_parent_id", "_id_", "value")
DOCTYPE = '<!DOCTYPE doc [<!ENTITY co "A &#38;#38; B"><!ATTLIST item unit CDATA "kg">]>'
NAMESPACES = 'xmlns:x="urn:x" xmlns:y="urn:y" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


class Member(NamedTuple):
    name: str
    kind: str
    #: "once", "optional", "many", "apart" (first and last in its parent), or "late" (rare).
    occurs: str
    members: list


def outline(rng, names, kinds, depth=3):
    """What the documents of one input have in common."""
    members = []
    for name in rng.sample(names, rng.randint(2, 4)):
        occurs = rng.choice(["once", "optional", "many", "many", "apart", "late"])
        if depth and rng.random() < 0.5:
            members.append(Member(name, "nested", occurs, outline(rng, names, kinds, depth - 1)))
        else:
            members.append(Member(name, rng.choice(kinds), occurs, []))
    return members


def _times(rng, occurs):
    counts = {"once": [1], "optional": [0, 1], "many": [0, 1, 2, 3, 6], "apart": [1, 1, 2]}
    return rng.choice(counts.get(occurs, [0] * 12 + [1, 2]))


def _text(rng):
    """No two are the same, so a value in another's place shows."""
    return f"t{rng.randrange(10**9)}" + "".join(rng.choices(AWKWARD, k=rng.choice([0, 0, 0, 3])))


def xml_outline(rng):
    kinds = ["text", "text", "attributes", "nil", "formatted", "mixed", "sometimes nested"]
    return outline(rng, [*NAMES, "x:a", "y:a", "x:e"], kinds)


def _attributes(rng):
    names = rng.sample(["id", "a", "_id", "x:at", "unit"], rng.randrange(3))
    return "".join(f" {name}={quoteattr(_text(rng))}" for name in names)


def _content(rng, member):
    text, more = escape(_text(rng)), escape(_text(rng))
    match member.kind:
        case "nested":
            return _children(rng, member.members)
        case "formatted":
            return rng.choice([text, f"{text} <b>{more}</b> and <i>x</i>"])
        case "mixed":
            link = f"<link to='u{rng.randrange(99)}'>{more}</link>"
            return rng.choice([text, f"{text} {link}", f"{link * 3} {text}", link * 2])
        case "sometimes nested" if rng.random() < 0.2:
            return f"<in>{text}</in>" * rng.randint(1, 2)
    return rng.choice([text] * 4 + ["", f"{text}<!-- <a> -->{more}", f"<![CDATA[<a>]]>{text}"])


def _element(rng, member):
    name, attributes = member.name, ""
    if member.kind == "attributes" or (member.kind == "nested" and rng.random() < 0.3):
        attributes = _attributes(rng)
    if name.startswith("x:") and rng.random() < 0.3:
        name, attributes = f"z{name[1:]}", f' xmlns:z="urn:x"{attributes}'
    if member.kind in ("nil", "nested") and rng.random() < (0.4 if member.kind == "nil" else 0.05):
        return f'<{member.name} xsi:nil="true"/>'
    return f"<{name}{attributes}>{_content(rng, member)}</{name}>"


def _children(rng, members):
    first, middle, last = [], [], []
    for member in members:
        elements = [_element(rng, member) for _ in range(_times(rng, member.occurs))]
        if member.occurs == "apart":
            first, last = first + elements[:1], last + elements[1:]
        else:
            (last if member.occurs == "late" else middle).extend(elements)
    if rng.random() < 0.3:
        rng.shuffle(middle)
    gap = rng.choice(["", "", "\n  ", "<!-- </doc> -->", "<?pi <doc>?>"])
    return gap.join(["", *first, *middle, *last, ""])


def xml_document(rng, members, prolog=""):
    entity = "<by>&co;</by>" if prolog else ""
    body = f"<doc {NAMESPACES}{_attributes(rng)}>{_children(rng, members)}{entity}</doc>"
    return f'<?xml version="1.0"?>{prolog}\n{body}\n'.encode()


def json_outline(rng):
    kinds = ["text", "text", "int", "number", "bool", "clash", "rare clash", "lists"]
    return outline(rng, [*NAMES, "key", "a b", "é/x"], kinds)


def _value(rng, member):
    number = rng.randrange(10**9)
    if rng.random() < 0.08:
        return None
    match member.kind:
        case "nested":
            return _object(rng, member.members)
        case "int":
            return number
        case "number":
            return rng.choice([number, number, number / 8])
        case "bool":
            return rng.random() < 0.5
        case "clash":
            return rng.choice([number, _text(rng), [number, "x"], {"in": [number]}])
        case "rare clash":
            return _text(rng) if rng.random() < 0.05 else [{"in": number}] * rng.randrange(4)
        case "lists":
            return [[number + n for n in range(rng.randrange(4))] for _ in range(rng.randrange(4))]
    return _text(rng)


def _object(rng, members):
    pairs = []
    for member in members:
        values = [_value(rng, member) for _ in range(_times(rng, member.occurs))]
        if member.occurs == "many":
            pairs.append((member.name, values))
        elif values:
            pairs.append((member.name, values[0]))
    if rng.random() < 0.3:
        rng.shuffle(pairs)
    return dict(pairs)


def json_document(rng, members):
    """Its member `by` has data for keys."""
    keys = [f"k{number}" for number in rng.sample(range(999), rng.randrange(6))]
    by = {key: {"n": rng.randrange(99), "tags": [_text(rng)] * rng.randrange(3)} for key in keys}
    return {**_object(rng, members), "by": by | {"all": {"n": 1, "tags": ["x"]}}}


def json_text(rng, value, indents=(None, None, 1)):
    return json.dumps(value, indent=rng.choice(indents), ensure_ascii=rng.random() < 0.5).encode()
