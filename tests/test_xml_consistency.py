"""What an XML value is does not depend on where it is, on its prefix, or on what else is read."""

import pytest
from lxml import etree
from tamis import SelectFields, XMLSource

pytestmark = pytest.mark.usefixtures("every_tuning")

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
#: With small blocks, so many rows are more than the columns are guessed from.
MANY = 40
PADDING = f"<pad>{'x' * 100}</pad>"


def read(document, row_tag="r", column=None, **options):
    source = XMLSource(document.encode(), row_tag, **options)
    return (source | SelectFields(column) if column else source).to_arrow(threads=2).to_pylist()


@pytest.mark.parametrize("column", [None, "p"])
@pytest.mark.parametrize("own", ["", ' lang="en"'])
@pytest.mark.parametrize(
    ("content", "inner"),
    [
        ('a <b id="1">x</b>', {"id": "1", "#text": "x"}),
        ("a <b><v>3</v></b>", {"v": "3", "#text": None}),
        ("<b>1</b><b>2</b>", ["1", "2"]),
    ],
    ids=["attribute", "child", "repeat"],
)
def test_a_formatting_tag_that_late_holds_a_value_keeps_it(content, inner, own, column):
    usual = f"<r><p{own}>t <b>x</b></p>{PADDING}</r>"
    rows = read(f"<d>{usual * MANY}<r><p>{content}</p></r></d>", column=column)
    assert (rows[0]["p"]["#text"], rows[-1]["p"]["b"]) == ("t x", inner)


@pytest.mark.parametrize(
    "contents",
    [
        ["<i>All in italics</i>", "H<sub>2</sub>O", "<i>E.</i> <i>coli</i>", "x <math>y</math>"],
        ["<name>Ann</name>", "Dr <name>Bob</name>"],
    ],
)
def test_a_text_that_is_all_inside_its_tags_is_still_the_text(contents):
    document = f"<d>{''.join(f'<r><p>{content}</p></r>' for content in contents)}</d>"
    expected = ["".join(p.itertext()) for p in etree.fromstring(document).iter("p")]
    assert [row["p"]["#text"] for row in read(document)] == expected
    assert [row["p.#text"] for row in read(document, column="p.#text")] == expected


def test_a_column_is_the_same_whether_or_not_its_namesake_is_read():
    plain, other, prefixed = "<link>1</link>", '<link xmlns="v">2</link>', "<a:link>3</a:link>"
    rows = [plain, other, prefixed, *[PADDING] * MANY, plain + prefixed, other + prefixed]
    document = f'<d xmlns:a="u">{"".join(f"<r>{row}</r>" for row in rows)}</d>'
    assert read(document, column="link") == [{"link": row["link"]} for row in read(document)]


def each_spelling(template):
    """The same element with the prefix `a`, with `b` and with none."""
    spellings = [("a:", "xmlns:a", "a"), ("b:", "xmlns:b", "b"), ("", 'xmlns:c="u" xmlns', "c")]
    return [template.format(p=p, xmlns=f'{xmlns}="u"', at=at) for p, xmlns, at in spellings]


def test_the_tag_column_has_one_spelling_of_each_name(write):
    rows = each_spelling('<{p}r {xmlns}><t k="n" v="1"/></{p}r>')
    rows.append('<b:r xmlns:b="other"><t k="n" v="2"/></b:r>')
    expected = [{"kind": "a:r", "n": "1"}] * 3 + [{"kind": "b:r", "n": "2"}]
    options = {"tag_column": "kind", "keyed": {"t": ("k", "v")}}
    assert read(f"<d>{''.join(rows) * 20}</d>", **options) == expected * 20
    paths = [write(f"{number}.xml", f"<d>{row}</d>") for number, row in enumerate(rows)]
    assert XMLSource(paths, "r", **options).collect() == expected


def test_what_is_beside_a_pair_has_one_spelling():
    rows = each_spelling('<r><{p}t {xmlns} k="n" v="1" {at}:by="x"><{p}on>y</{p}on></{p}t></r>')
    document, keyed = f"<d>{''.join(rows)}</d>", {"t": ("k", "v")}
    expected = {"n": "1", "n.a:by": "x", "n.a:on": "y"}
    assert read(document, keyed=keyed) == [expected] * 3
    assert (
        XMLSource(document.encode(), "r", keyed=keyed, maps="t").collect() == [{"t": expected}] * 3
    )


def test_a_parent_that_is_always_nil_is_null():
    document = f'<d {XSI}><branch xsi:nil="true"/><r n="1"/></d>'
    assert read(document, parents={"branch": "d/branch"}) == [{"branch": None, "n": "1"}]


def test_documents_have_the_same_rows_in_one_file_as_in_several(write):
    documents = ['<data><p id="1"/><p id="2"/></data>', '<data><p id="3"/></data>']
    paths = [write(f"{number}.xml", text) for number, text in enumerate(documents)]
    expected = [{"id": "1"}, {"id": "2"}, {"id": "3"}]
    assert read("".join(documents), None) == XMLSource(paths).collect() == expected


def test_a_prefix_in_an_option_means_its_namespace(write):
    pair = '<{p}t {at}:k="key" {at}:v="2"/>'
    group = '<{p}g {xmlns} {at}:id="1"><{p}n>x</{p}n><r>' + pair + "</r></{p}g>"
    groups = each_spelling(group)
    options = {"parents": {"id": "a:g/@a:id", "n": "a:g/a:n"}, "keyed": {"a:t": ("a:k", "a:v")}}
    expected = [{"id": "1", "n": "x", "key": "2"}] * 3
    assert read(f"<d>{''.join(groups)}</d>", **options) == expected
    paths = [write(f"{number}.xml", text) for number, text in enumerate(groups)]
    assert XMLSource(paths, "r", **options).collect() == expected


def test_a_column_may_first_appear_long_after_its_namesake():
    rows = ["<a:link>1</a:link>", *[PADDING] * MANY, "<a:link n='2'/>", "<link>3</link>"]
    rows[0] += "<b:link>4</b:link>"
    document = f'<d xmlns:a="u" xmlns:b="v">{"".join(f"<r>{row}</r>" for row in rows)}</d>'
    source = XMLSource(document.encode(), "r") | SelectFields("link")
    expected = [{"link": row.findtext("link")} for row in etree.fromstring(document)]
    assert list(source) == source.collect() == expected
