"""Real exports are read with default settings or by following an error's advice, against lxml."""

import bz2
import re
from collections import Counter

import pytest
from lxml import etree
from tamis import Explode, FilterRows, ParseError, SelectFields, XMLSource, col, scan

#: The files whose rows are found, with their tag.
FOUND = {
    "atom-heise.xml": "entry",
    "gpx-garmin-extensions.gpx": "trkpt",
    "mediawiki-itwiki-head.xml": "page",
    "pandas-cta-rail-lines.kml": "Placemark",
    "pandas-doc-ch-utf.xml": "qa",
    "pubmed-articles.xml": "PubmedArticle",
    "rss-latin1.xml": "item",
    "rss-rdf.xml": "item",
    "stackexchange-posts.xml": "row",
}
#: The files that have several kinds of record, with those.
ASKED = {
    "apple-health-export.xml": {"Record", "Workout", "ActivitySummary"},
    "camt053-v8.xml": {"Bal", "Ntry"},
    "osm-josm-waterford.osm": {"node", "way"},
    "west-oakland.osm.bz2": {"node", "way", "relation"},
}
#: These only format a text, and need no column beside it.
MARKS = {"b", "i", "sub", "sup", "u"}
REPORTS = {
    "cranach-paintings-indented.xml": "Group",
    "cranach-restoration-crlf.xml": "Details",
    "legacy-election-no-namespace.xml": "Details",
    "logbook-no-namespace.xml": "Details",
}


@pytest.fixture(scope="module")
def exports(corpus):
    return corpus.parent / "exports"


def root_of(path):
    data = path.read_bytes()
    parser = etree.XMLParser(remove_comments=True, remove_pis=True)
    return etree.fromstring(bz2.decompress(data) if path.suffix == ".bz2" else data, parser)


def local(element):
    return etree.QName(element).localname


def outermost(element, is_row):
    if is_row(element):
        yield element
    elif local(element) != "Subreport":
        for child in element:
            yield from outermost(child, is_row)


def check_value(value, element):
    """The value holds each attribute, child and text of the element, and nothing else."""
    text = "".join(element.itertext())
    if not isinstance(value, dict):
        assert (value, dict(element.attrib)) == (text, {})
        return
    value = {name: inner for name, inner in value.items() if inner is not None}
    own_text = value.pop("#text", "")
    if any(part and part.strip() for part in [element.text, *(child.tail for child in element)]):
        assert own_text == text
    prefixes = {uri: prefix for prefix, uri in element.nsmap.items()}
    for name, written in element.attrib.items():
        uri, name = etree.QName(name).namespace, etree.QName(name).localname
        name = f"{prefixes.get(uri, 'xml')}:{name}" if uri else name
        assert value.pop(f"@{name}" if f"@{name}" in value else name) == written
    children = {}
    for child in element:
        name = f"{child.prefix}:{local(child)}" if child.prefix else local(child)
        children.setdefault(name, []).append(child)
    if own_text:
        children = {
            name: same for name, same in children.items() if name in value or name not in MARKS
        }
    assert value.keys() == children.keys()
    for name, inner in value.items():
        items = inner if isinstance(inner, list) else [inner]
        for item, child in zip(items, children[name], strict=True):
            check_value(item, child)


def check_rows(source, root, tag):
    elements = outermost(root, lambda element: local(element) == tag)
    for row, element in zip(source.collect(), elements, strict=True):
        check_value(row, element)


def test_every_export_is_covered(exports):
    assert {path.name for path in (exports / "xml").iterdir()} == {*FOUND, *ASKED}
    assert {path.name for path in (exports / "crystal").iterdir()} == set(REPORTS)


@pytest.mark.parametrize("name", FOUND)
def test_default_settings_read_every_value_of_the_rows(name, exports):
    path = exports / "xml" / name
    check_rows(scan(path), root_of(path), FOUND[name])


@pytest.mark.parametrize("name", ASKED)
def test_each_row_tag_on_offer_works(name, exports):
    path = exports / "xml" / name
    with pytest.raises(ParseError, match="cannot tell") as caught:
        scan(path).count()
    offered, root = re.findall(r'row_tag="(\w+)"', caught.value.hint), root_of(path)
    assert ASKED[name] <= set(offered)
    for tag in offered:
        check_rows(scan(path, row_tag=tag), root, tag)


@pytest.mark.parametrize("name", ["osm-josm-waterford.osm", "west-oakland.osm.bz2"])
def test_a_map_is_read_by_element_type(name, exports):
    path, kinds = exports / "xml" / name, ["node", "way", "relation"]
    source = XMLSource(path, kinds, tag_column="kind", keyed={"tag": ("k", "v")})
    root = root_of(path)
    elements = [element for element in root if element.tag in kinds]
    for row, element in zip(source.collect(), elements, strict=True):
        tags = {tag.get("k"): tag.get("v") for tag in element.findall("tag")}
        texts = {key: value for key, value in row.items() if isinstance(value, str)}
        assert texts == {"kind": element.tag, **element.attrib, **tags}
    ways = (
        source | FilterRows(col("kind") == "way") | Explode("nd") | SelectFields(["id", "nd.ref"])
    )
    assert [tuple(row.values()) for row in ways] == [
        (node.getparent().get("id"), node.get("ref")) for node in root.iter("nd")
    ]


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    elif value is not None:
        yield value


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_gives_every_value_of_its_rows(name, exports):
    path, tag = exports / "crystal" / name, REPORTS[name]
    if tag != "Details":
        with pytest.raises(ParseError, match=f'row_tag="{tag}"'):
            scan(path).count()
    rows = (scan(path) if tag == "Details" else scan(path, row_tag=tag)).collect()
    elements = outermost(root_of(path), lambda e: tag in (local(e), e.get("Type")))
    for row, element in zip(rows, elements, strict=True):
        values = Counter(e.text or "" for e in element.iter("{*}Value", "{*}TextValue"))
        assert values - Counter(leaves(row)) == Counter()
