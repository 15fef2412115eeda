"""XML's namespaces and ``xsi:nil``, against ElementTree and lxml."""

import random
import xml.etree.ElementTree as ET

import pytest
from lxml import etree
from tamis import FilterRows, Flatten, ParseError, PlanError, SelectFields, XMLSource, col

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


def read_files(write, documents, row_tag="r", **options):
    paths = [write(f"{number}.xml", text) for number, text in enumerate(documents)]
    return XMLSource(paths, row_tag, **options).to_arrow(threads=2).to_pylist()


@pytest.mark.parametrize(
    ("one", "other", "name"),
    [
        ('<r><x xmlns="urn:a">1</x></r>', '<r><x xmlns="urn:b">2</x></r>', "x"),
        ("<r><x>1</x></r>", '<r><x xmlns="urn:b">2</x></r>', "x"),
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r xmlns:q="urn:a"><q:x>2</q:x></r>', "p:x"),
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r><x xmlns="urn:a">2</x></r>', "p:x"),
        ('<p:r xmlns:p="urn:a"><p:x>1</p:x></p:r>', '<r xmlns="urn:a"><x>2</x></r>', "p:x"),
        ('<r xmlns="urn:a"><x>1</x></r>', '<p:r xmlns:p="urn:a"><p:x>2</p:x></p:r>', "x"),
        ('<r p:x="1" xmlns:p="urn:a"/>', '<r q:x="2" xmlns:q="urn:a"/>', "p:x"),
    ],
)
def test_one_name_is_one_column_with_the_first_prefix(one, other, name, write):
    for options, column in [({}, name), ({"namespaces": "strip"}, "x")]:
        expected = [{column: "1"}] * 30 + [{column: "2"}]
        assert read(f"<d>{one * 30}{other}</d>", **options) == expected
        assert read_files(write, [f"<d>{one * 30}</d>", f"<d>{other}</d>"], **options) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('<r xmlns:p="urn:a"><p:x>1</p:x></r>', '<r xmlns:p="urn:b"><p:x>2</p:x></r>'),
        ('<r p:x="1" xmlns:p="urn:a"/>', '<r p:x="2" xmlns:p="urn:b"/>'),
    ],
)
def test_one_prefix_of_two_namespaces_makes_two_columns(one, other):
    document = f"<d>{one * 30}{other}</d>"
    assert read(document)[-2:] == [{"p:x": "1", "p:x.1": None}, {"p:x": None, "p:x.1": "2"}]
    assert read(document, namespaces="strip")[-2:] == [{"x": "1"}, {"x": "2"}]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("<x>1</x>", '<x xmlns="urn:b">2</x>', {}),
        ('<x xmlns="urn:a">1</x>', '<x xmlns="urn:b">2</x>', {}),
        ("<x>1</x>", '<p:x xmlns:p="urn:b">2</p:x>', {"namespaces": "strip"}),
    ],
)
def test_two_namespaces_in_one_record_are_separate_columns(first, second, options):
    document = f"<d>{f'<r>{first}</r><r>{second}</r>' * 20}<r>{second}{first}</r></d>"
    expected = [{"x": "1", "x.1": None}, {"x": None, "x.1": "2"}] * 20 + [{"x": "1", "x.1": "2"}]
    assert read(document, **options) == expected
    source = XMLSource(document.encode(), "r", **options) | SelectFields("x")
    assert source.to_arrow(threads=2)["x"].to_pylist() == [row["x"] for row in expected]


def test_two_prefixes_in_one_record_make_a_list():
    document = (
        '<d xmlns:p="u" xmlns:q="u"><r><p:x>1</p:x><q:x>2</q:x><p:x>3</p:x><q:y>4</q:y></r></d>'
    )
    assert read(document) == [{"p:x": ["1", "2", "3"], "p:y": "4"}]


@pytest.mark.parametrize("seed", range(4))
def test_any_spelling_of_namespaces_gives_what_lxml_reads(seed, write):
    """Each element and attribute declares a prefix of its own, before or after its attributes."""
    chance = random.Random(seed)

    def element(name, depth):
        uri, prefix = chance.choice("ab"), chance.choice("pq")
        attributes = [f'xmlns:{uri}{prefix}="urn:{uri}"', f'n="{chance.randrange(99)}"']
        attributes += [f'{uri}{prefix}:k="{chance.randrange(99)}"'] * chance.randrange(2)
        chance.shuffle(attributes)
        children = [element(chance.choice("xy"), depth - 1) for _ in range(chance.randrange(depth))]
        tag = f"{uri}{prefix}:{name}"
        return f"<{tag} {' '.join(attributes)}>{''.join(children)}</{tag}>"

    def expected(parent):
        found = dict(parent.attrib)
        for child in parent:
            found.setdefault(child.tag, []).append(expected(child))
        return found

    def expanded(row):
        found = {}
        for name, value in row.items():
            prefix, _, local = name.rpartition(":")
            if value is not None:
                key = f"{{urn:{prefix[0]}}}{local}" if prefix else local
                found[key] = value if isinstance(value, str) else list(map(expanded, value))
        return found

    documents = [f"<d>{''.join(element('r', 3) for _ in range(25))}</d>" for _ in range(3)]
    rows = read_files(write, documents, lists=["x", "y"])
    assert list(map(expanded, rows)) == [
        expected(row) for document in documents for row in etree.fromstring(document)
    ]


def test_versions_of_a_payload_line_up_across_files(write):
    body = '<r><doc xmlns="urn:v{0}"><id>{0}</id><v{0}>x</v{0}></doc></r>'
    assert read_files(write, [body.format(1), body.format(2)], infer_types=True) == [
        {"doc": {"id": 1, "v1": "x", "v2": None}},
        {"doc": {"id": 2, "v1": None, "v2": "x"}},
    ]


def test_a_row_tag_with_a_prefix_means_its_namespace(write):
    rows = ['<a:r xmlns:a="u" n="1"/>', '<b:r xmlns:b="u" n="2"/>', '<r n="3" xmlns="u"/>']
    rows.append('<c:r xmlns:c="other" n="4"/>')
    expected = [{"n": "1"}, {"n": "2"}, {"n": "3"}]
    assert read(f"<d>{''.join(rows)}</d>", "a:r") == expected
    assert read_files(write, [f"<d>{row}</d>" for row in rows], "a:r") == expected


def test_a_stage_finds_a_name_without_its_prefix_if_only_one_fits():
    row = "<r><p:s><p:n>1</p:n></p:s><p:x>2</p:x><q:x>3</q:x><t k='addr:city' v='Oslo'/></r>"
    document = f'<d xmlns:p="u" xmlns:q="v">{row}</d>'.encode()
    source = XMLSource(document, "r", keyed={"t": ("k", "v")})
    assert (source | SelectFields("s.n")).collect() == [{"p:s.p:n": "1"}]
    assert (source | Flatten() | FilterRows(col("s.n") == "1")).count() == 1
    for name in ("x", "city"):
        with pytest.raises(PlanError, match=f'"{name}"'):
            (source | SelectFields(name)).collect()


def test_a_name_that_shows_late_wins_over_one_with_a_prefix():
    document = f'<d xmlns:p="u">{"<r><p:x>1</p:x></r>" * 40}<r><x>2</x></r></d>'
    source = XMLSource(document.encode(), "r") | SelectFields("x")
    assert source.to_arrow(threads=2).to_pydict() == {"x": [None] * 40 + ["2"]}


def test_rows_of_two_versions_line_up():
    body = '<r xmlns="urn:v1"><x>1</x></r><r n="2" xmlns="urn:v2"><x>2</x></r>'
    assert read(f"<d>{body * 5}</d>") == [{"x": "1", "n": None}, {"x": "2", "n": "2"}] * 5


def test_stripping_never_drops_an_attribute():
    document = '<d xmlns:p="u"><r id="1" p:id="2"/></d>'
    assert read(document, namespaces="strip") == [{"id": "1", "id.1": "2"}]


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


def test_an_element_that_is_always_nil_still_has_its_text():
    document = f'<d {XSI}><r><q xsi:nil="true" u="lb"/></r></d>'
    assert read(document) == [{"q": {"u": "lb", "#text": None}}]


@pytest.mark.parametrize(("namespaces", "column"), [("keep", "a.p:by"), ("strip", "a.by")])
def test_the_parts_of_a_pair_may_have_prefixes(namespaces, column):
    document = '<d xmlns:p="u"><r><p:t p:k="a" p:v="1" p:by="Ann"/></r></d>'
    for keyed in ({"t": ("k", "v")}, {"p:t": ("p:k", "p:v")}):
        assert read(document, keyed=keyed, namespaces=namespaces) == [{"a": "1", column: "Ann"}]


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
