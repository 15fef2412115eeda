"""XML's namespaces and ``xsi:nil``, against ElementTree."""

import random
import xml.etree.ElementTree as ET

import pytest
from tamis import ParseError, SelectFields, XMLSource

pytestmark = pytest.mark.usefixtures("every_tuning")

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


def read(document, row_tag="r", **options):
    return XMLSource(document.encode(), row_tag, **options).to_arrow(threads=2).to_pylist()


@pytest.mark.parametrize(
    "wanted", ["{urn:a}item", "{http://b/1}item", "{}item", "{urn:a}g/{*}item"]
)
def test_a_row_tag_with_a_namespace_matches_only_that(wanted):
    chance = random.Random(7)
    items = [
        *['<item n="{}"/>'] * 9,
        '<a:item n="{}"/>',
        '<item xmlns="urn:a" n="{}"/>',
        '<item n="{}" xmlns="http://b/1"/>',
        '<item n="{}" xmlns=""/>',
        '<a:item n="{}" xmlns:a="http://b/1"/>',
    ]
    starts = ["<g>", '<g xmlns="urn:a">', '<g id="1" xmlns="http://b/1">']
    groups = (
        chance.choice(starts)
        + "".join(chance.choice(items).format(f"{g}.{n}") for n in range(8))
        + "</g>"
        for g in range(30)
    )
    document = f'<d xmlns:a="urn:a">{"".join(groups)}</d>'
    expected = [item.attrib for item in ET.fromstring(document).iterfind(f".//{wanted}")]
    assert 0 < len(expected) < 240
    assert read(document, wanted) == expected
    assert len(read(document, "item")) == 240


def test_a_row_tag_in_an_absent_namespace_is_an_error():
    with pytest.raises(ParseError, match="matches no element"):
        read('<d xmlns="urn:b"><item n="1"/><item n="2"/></d>', "{urn:a}item")


def test_other_options_take_namespaces_too():
    document = (
        '<d xmlns:a="urn:a" xmlns:b="urn:b" a:v="1" b:v="2"><a:n>3</a:n><b:n>4</b:n>'
        '<r><a:x>5</a:x><b:x>6</b:x><a:t k="key" v="7"/></r></d>'
    )
    parents = {"v": "d/@{urn:b}v", "n": "d/{urn:a}n"}
    rows = read(document, parents=parents, lists="{urn:a}x", keyed={"{urn:a}t": ("k", "v")})
    assert rows == [{"v": "2", "n": "3", "a:x": ["5"], "b:x": "6", "key": "7"}]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r xmlns:p="urn:b"><p:x>2</p:x></r>'),
        ('<r><x xmlns="urn:a">1</x></r>', '<r><x xmlns="urn:b">2</x></r>'),
        ("<r><x>1</x></r>", '<r><x xmlns="urn:b">2</x></r>'),
        ('<r xmlns:p="urn:a" p:x="1"/>', '<r xmlns:p="urn:b" p:x="2"/>'),
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r xmlns:q="urn:a"><q:x>2</q:x></r>'),
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r xmlns="urn:a"><x>2</x></r>'),
    ],
)
def test_names_and_namespaces_that_do_not_go_together_are_asked_about(one, other):
    document = f"<d>{one * 30}{other}</d>"
    with pytest.raises(ParseError, match="urn:") as caught:
        read(document)
    assert 'namespaces="strip"' in caught.value.hint
    assert read(document, namespaces="strip") == [{"x": "1"}] * 30 + [{"x": "2"}]


def test_a_namespace_that_is_declared_after_an_attribute_counts():
    with pytest.raises(ParseError, match="two namespaces"):
        read("<d>" + '<r><x k="1">a</x></r>' * 9 + '<r><x k="1" xmlns="urn:b">a</x></r></d>')


def test_rows_of_two_versions_line_up():
    body = '<r xmlns="urn:v1"><x>1</x></r><r n="2" xmlns="urn:v2"><x>2</x></r>'
    assert read(f"<d>{body * 5}</d>") == [{"x": "1", "n": None}, {"x": "2", "n": "2"}] * 5


def test_stripping_never_drops_an_attribute():
    with pytest.raises(ParseError, match="two attributes are named id"):
        read('<d xmlns:p="u"><r id="1" p:id="2"/></d>', namespaces="strip")


@pytest.mark.parametrize(
    "attributes", ['xmlns="u" xmlns="u"', 'xmlns:p="u" a="1" xmlns:p="v"', 'a="1" xmlns="u" a="2"']
)
@pytest.mark.parametrize("row_tag", ["r", "{*}r", "{u}r"])
def test_an_attribute_is_not_repeated_around_a_declaration(attributes, row_tag):
    with pytest.raises(ParseError, match="repeated"):
        read("<d>" + '<r a="1" xmlns="u"/>' * 5 + f"<r {attributes}/></d>", row_tag)


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ('<q xsi:nil="true"/>', None),
        ('<q xsi:nil="1"></q>', None),
        ('<q i:nil="true" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"/>', None),
        ('<q xsi:nil="false"/>', ""),
        ('<q xsi:nil="false">6</q>', "6"),
        ('<q xsi:nil="true">6</q>', "6"),
    ],
)
def test_nil_makes_an_empty_element_null(element, expected):
    document = f"<d {XSI}>" + f"<r><q>5</q></r><r>{element}</r>" * 5 + "</d>"
    assert read(document) == [{"q": "5"}, {"q": expected}] * 5


def test_nil_keeps_the_other_attributes():
    body = '<r><q u="kg">5</q></r><r><q xsi:nil="true" u="lb"/></r><r><q xsi:nil="true"/></r>'
    expected = [{"u": "kg", "#text": "5"}, {"u": "lb", "#text": None}, None]
    assert [row["q"] for row in read(f"<d {XSI}>{body * 5}</d>")] == expected * 5


def test_nil_in_lists_structs_pairs_parents_and_numbers():
    row = (
        '<r><l>1</l><l xsi:nil="true"/><s><a>{0}</a></s><t><k>p</k><v xsi:nil="true"/></t></r>'
        '<r><l>2</l><s xsi:nil="true"/><t><k>p</k><v>{0}</v></t></r>'
    )
    document = (
        f'<d {XSI}><g><n xsi:nil="true"/>{row.format(3)}</g><g><n>4</n>{row.format(5)}</g></d>'
    )
    options = {"keyed": {"t": ("k", "v")}, "parents": {"n": "g/n"}, "infer_types": True}
    source = XMLSource(document.encode(), "r", **options)
    assert source.to_arrow().to_pydict() == {
        "n": [None, None, 4, 4],
        "l": [[1, None], [2]] * 2,
        "s": [{"a": 3}, None, {"a": 5}, None],
        "p": [None, 3, None, 5],
    }
    assert (source | SelectFields("l")).collect()[0] == {"l": [1, None]}


def test_a_nil_of_another_namespace_is_an_attribute():
    assert read('<d xmlns:p="u"><r><q p:nil="true"/></r></d>') == [{"q": {"p:nil": "true"}}]
