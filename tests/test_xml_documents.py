"""Documents one after another, rows without a root and ``strict=False``, against lxml."""

import pytest
from lxml import etree
from tamis import CrystalXMLSource, ParseError, XMLSource

pytestmark = pytest.mark.usefixtures("every_tuning")

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
PROLOGS = {
    "none": "",
    "declaration": DECLARATION,
    "byte order mark": "\ufeff" + DECLARATION,
    "type": '<!DOCTYPE grant SYSTEM "grant-{n}.dtd" [ ]>\n',
    "figures": DECLARATION
    + '<!-- {n} --><!DOCTYPE grant [<!ENTITY f{n} SYSTEM "{n}.tif" NDATA TIF>]><?pi {n}?>',
    "the same entities and defaults": DECLARATION
    + '<!DOCTYPE grant [<!ENTITY co "Acme"><!ATTLIST grant kind CDATA "B1">]>',
}


def read(document, row_tag=None, **options):
    data = document.encode() if isinstance(document, str) else document
    return XMLSource(data, row_tag, **options).to_arrow(threads=2).to_pylist()


def grants(prolog):
    claims = "<claims><claim n='1'>a</claim><claim n='2'>b</claim></claims>"
    grant = prolog + f"<grant id='{{n}}'><title>T&amp;{{n}}</title>{claims}</grant>\n"
    documents = [grant.format(n=n).encode() for n in range(12)]
    parser = etree.XMLParser(load_dtd=False, resolve_entities="internal")
    return b"".join(documents), [etree.fromstring(one, parser) for one in documents]


@pytest.mark.parametrize("prolog", PROLOGS)
@pytest.mark.parametrize("row_tag", [None, "grant"])
def test_each_document_is_a_row(prolog, row_tag):
    data, roots = grants(PROLOGS[prolog])
    rows = [(row["id"], row.get("kind"), row["title"]) for row in read(data, row_tag)]
    assert rows == [(root.get("id"), root.get("kind"), root.findtext("title")) for root in roots]


@pytest.mark.parametrize("prolog", PROLOGS)
def test_rows_inside_documents_have_their_own_parents(prolog):
    data, roots = grants(PROLOGS[prolog])
    assert read(data, "claim", parents={"grant": "grant/@id"}) == [
        {"grant": root.get("id"), "n": claim.get("n"), "#text": claim.text}
        for root in roots
        for claim in root.iter("claim")
    ]


@pytest.mark.parametrize("root", ["orders", "rss"])
def test_lists_one_after_another_give_their_items(root):
    item = "<order><n>1</n></order>" if root == "orders" else "<item><n>1</n></item>"
    body = item * 2 if root == "orders" else f"<channel><title>t</title>{item * 2}</channel>"
    assert read(f"{DECLARATION}<{root}>{body}</{root}>" * 3) == [{"n": "1"}] * 6


@pytest.mark.parametrize("row_tag", [None, "a"])
@pytest.mark.parametrize("prolog", ["", DECLARATION])
def test_top_elements_must_share_one_name(row_tag, prolog):
    document = '<a n="1"/>\n' * 9 + prolog.strip() + '<b n="2"/>'
    with pytest.raises(ParseError, match="more after the root") as caught:
        read(document, row_tag)
    assert (caught.value.line, "<b> follows <a>" in caught.value.hint) == (10, True)


def test_a_wrong_row_tag_is_an_error_without_a_root():
    with pytest.raises(ParseError, match="matches no element") as caught:
        read('<a n="1"/><a n="2"/>', "b")
    assert 'row_tag="a" (2)' in caught.value.hint


def test_a_cut_is_an_error_unless_it_is_between_documents():
    one = '<?xml version="1.0"?><!DOCTYPE a [ ]><a n="1"><b/></a>'
    for end in range(1, len(one)):
        with pytest.raises(ParseError):
            read(one * 2 + one[:end], "a")


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', DECLARATION, "encoding"),
        ('<!DOCTYPE a [<!ENTITY e "1">]>', '<!DOCTYPE a [<!ENTITY e "2">]>', "entities"),
        ('<!DOCTYPE a [<!ATTLIST a u CDATA "kg">]>', DECLARATION, "attribute lists"),
        (DECLARATION, '<!DOCTYPE a [<!ATTLIST a u CDATA "kg">]>', "attribute lists"),
    ],
)
def test_a_document_is_never_read_by_the_rules_of_another(first, second, cause):
    with pytest.raises(ParseError, match=f"differs from the file's first in .*{cause}"):
        read(f'{first}<a n="é"/>{second}<a n="é"/>', "a")


@pytest.mark.parametrize("row_tag", [None, "i"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [("&#x1F;", "\x1f"), ("&#0;", "\0"), ("\x0b", "\x0b"), ("\0", "\0"), ("\uffff", "\uffff")],
)
def test_control_characters_are_read_when_asked(row_tag, written, meant):
    document = "<r>" + f'<i a="x"><n>y</n></i><i a="b{written}c"><n>{written}d</n></i>' * 4 + "</r>"
    with pytest.raises(ParseError, match="strict=False"):
        read(document, row_tag)
    expected = [{"a": "x", "n": "y"}, {"a": f"b{meant}c", "n": f"{meant}d"}] * 4
    assert read(document, row_tag, strict=False) == expected


@pytest.mark.parametrize(
    "prolog",
    [
        "<!DOCTYPE r [<!ATTLIST i a CDATA #IMPLIED\n<!ELEMENT i EMPTY>]>",
        '<!DOCTYPE r [<!ATTLIST i b CDATA "x">\n device CDATA #IMPLIED\n>\n]>\n<!-- c -->',
        '<!DOCTYPE r [<!ENTITY e "never closed>]>',
        "<!DOCTYPE r [<!-- never closed ]>",
        "<!DOCTYPE r SYSTEM r.dtd>",
        "<!-- \x01 -->",
        "\n" + DECLARATION,
    ],
)
@pytest.mark.parametrize("documents", [1, 3])
def test_a_broken_prolog_is_passed_over_when_asked(prolog, documents):
    document = f'{prolog}<r><i a="1"/><i a="2"/></r>' * documents
    with pytest.raises(ParseError, match="strict=False"):
        read(document, "i")
    assert read(document, "i", strict=False) == [{"a": "1"}, {"a": "2"}] * documents


@pytest.mark.parametrize("body", ["<i><n>1</m></i>", "<i>a & b</i>", "<i><n>1</n>"])
def test_elements_must_be_well_formed_all_the_same(body):
    with pytest.raises(ParseError):
        read(f"<r>{body}</r>", "i", strict=False)


@pytest.mark.parametrize(
    ("value", "option", "meant"),
    [("a\x1fb", {"strict": False}, "a\x1fb"), ("&eacute;", {"entities": "html"}, "é")],
)
def test_a_report_takes_the_options_that_its_errors_name(value, option, meant):
    details = (
        f'<Details><Section><Field Name="n"><Value>{value}</Value></Field></Section></Details>'
    )
    data = f"<CrystalReport>{details}</CrystalReport>".encode() * 2
    with pytest.raises(ParseError, match=f"{next(iter(option))}="):
        CrystalXMLSource(data).collect()
    assert CrystalXMLSource(data, **option).collect() == [{"n": meant}] * 2
