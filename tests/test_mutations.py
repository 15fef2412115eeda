"""Damaged documents get the verdict of expat and of Python's json, on every path."""

import json
import random
from xml.parsers import expat

import pytest
from tamis import CrystalXMLSource, JSONSource, ParseError, XMLSource

ROUNDS = 350
TUNINGS = [{}, {"plain": True}, {"block_size": 37, "run_size": 90}]
XML_PIECES = [
    *(bytes([byte]) for byte in b"<>&;\"'/=!?-[] \n\r\t#x1:\0\x0b\x7f\xff\xc3"),
    *(b"]]>", b"<!--", b"-->", b"<![CDATA[", b"&amp;", b"&#1;", b"&#65;", b"<z/>", b"<?p?>"),
    *(b' id="1"', "é".encode(), "\uffff".encode(), b"\xed\xa0\x80"),
]
JSON_PIECES = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \n\r\t-+.eE01u/\0\x1f\x7f\xff\xc3'),
    *(b"null", b"true", b"NaN", b"\\ud800", b"\\u00e9", b"{}", b"[]", b'"k":1,', "é".encode()),
]


def mutants(document, pieces, seed):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        data = bytearray(document)
        for _ in range(rng.choice([1, 1, 2])):
            at, start = rng.randrange(len(data)), rng.randrange(len(data))
            new = rng.choice([b"", *rng.choices(pieces, k=3), data[start : start + 9]])
            data[at : at + rng.choice([0, 0, 1, 1, 3])] = new
        yield bytes(data)


def outcome(source):
    try:
        table = source.to_arrow(threads=2)
    except ParseError as error:
        assert "internal" not in error.message
        return str(error)
    table.validate(full=True)
    return table.to_pylist()


def check(documents, open_source, is_valid, tuning):
    verdicts = set()
    for document in documents:
        results = []
        for knobs in TUNINGS:
            tuning(**knobs)
            results.append(outcome(open_source(document)))
        # NaN equals itself only as text.
        assert len(set(map(repr, results))) == 1, document
        valid = is_valid(document)
        # A well-formed document may still lack the rows that were asked for.
        lacks_rows = isinstance(results[0], str) and "no array or object at records=" in results[0]
        if not lacks_rows:
            assert isinstance(results[0], list) == valid, (document, results[0])
        verdicts.add(valid)
    assert verdicts == {True, False}


def expat_accepts(document):
    try:
        expat.ParserCreate().Parse(document, True)
    except expat.ExpatError:
        return False
    return True


def json_accepts(document):
    """As Python does, but without lone surrogates."""
    try:
        value = json.loads(document.decode(), object_pairs_hook=list)
        json.dumps(value, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


XML_DOCUMENTS = {
    "children": "<d>\n" + "<r><id>12</id><t>a &amp; é</t><s><u>x</u><u/></s></r>\n" * 7 + "</d>",
    "attributes": "<d>" + '<r id="12" ie=\'a&lt;b\' p:q="é"/>' * 9 + "</d>",
    "markup": "<!--a--><?p q?><d>"
    + '<r id="1">a<![CDATA[<b>]]><!-- c --><t>&#233;</t></r><x y="1">z</x>' * 4
    + "</d><!--z-->",
}


@pytest.mark.parametrize("name", XML_DOCUMENTS)
def test_xml(name, tuning):
    documents = mutants(XML_DOCUMENTS[name].encode(), XML_PIECES, name)
    check(documents, lambda data: XMLSource(data, "r"), expat_accepts, tuning)


def test_xml_with_an_internal_dtd(tuning):
    subset = b'<!ELEMENT d (r|x)*><!ATTLIST r a CDATA #IMPLIED><!ENTITY e "text"><!--c-->'
    documents = (
        b"<!DOCTYPE d [" + damaged + b']><d><r a="1"/><r a="2"/></d>'
        for damaged in mutants(subset, XML_PIECES, "dtd")
    )
    check(documents, lambda data: XMLSource(data, "r"), expat_accepts, tuning)


def test_crystal(tuning):
    field = (
        '<Field Name="a" FieldName="{T.a}"><FormattedValue>1</FormattedValue><Value>&lt;</Value>'
    )
    row = f'<Details Level="1"><Section SectionNumber="0">{field}</Field></Section></Details>\n'
    documents = mutants(f"<CrystalReport>{row * 6}</CrystalReport>".encode(), XML_PIECES, "crystal")
    check(documents, CrystalXMLSource, expat_accepts, tuning)


RECORD = '{"id":-12,"t":"a\\n\\u00e9é","f":1.5e3,"s":{"l":[1,2],"b":true},"n":null}'


@pytest.mark.parametrize("schema", [None, {"absent": str}], ids=["read", "skipped"])
@pytest.mark.parametrize("records", [None, "d"])
def test_json_arrays(records, schema, tuning):
    before, after = (b'{"m":[1],"d":[', b'],"z":{}}') if records else (b"[", b"]")
    inner = mutants(",".join([RECORD] * 6).encode(), JSON_PIECES, f"{records}{schema}")
    documents = (before + damaged + after for damaged in inner)
    check(documents, lambda data: JSONSource(data, records, schema=schema), json_accepts, tuning)


@pytest.mark.parametrize("parents", [None, {"m": "m"}])
def test_json_keyed_records(parents, tuning):
    inner = mutants(",".join(f'"k{n}":{RECORD}' for n in range(5)).encode(), JSON_PIECES, "keyed")
    documents = (b'{"d":{' + damaged + b'},"m":[1]}' for damaged in inner)
    options = {"records": "d.*", "key_column": "key", "parents": parents}
    check(documents, lambda data: JSONSource(data, **options), json_accepts, tuning)


def test_json_lines(tuning):
    good = f"{RECORD}\n".encode() * 4
    lines = [line for line in mutants(RECORD.encode(), JSON_PIECES, "lines") if b"\n" not in line]
    documents = (good + line + b"\n" + good for line in lines)
    check(documents, JSONSource, lambda data: json_accepts(data.split(b"\n")[4]), tuning)
