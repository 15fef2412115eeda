"""Finding the rows without ``row_tag=``: the obvious ones are found, and rivals are asked about."""

import re

import pytest
from lxml import etree
from tamis import ParseError, PlanError, XMLSource

pytestmark = pytest.mark.usefixtures("every_tuning")

ATOM = 'xmlns="http://www.w3.org/2005/Atom"'
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"'
SITE = (
    "<siteinfo><sitename>Wiki</sitename><namespaces>"
    + '<namespace key="1">Talk</namespace>' * 20
    + "</namespaces></siteinfo>"
)
LINKS = '<link rel="self" href="a"/><link rel="hub" href="b"/>'
POINT = '<n id="1" x="2" y="3"/>'
BALANCE = '<bal amt="1"/>'
AUTHORS = "<author><name>Ann</name></author><author><name>Bob</name></author>"
#: Each document has a place for its rows, which have the tag that follows it.
STANDARDS = {
    "MediaWiki": (f"<mediawiki>{SITE}{{}}</mediawiki>", "page"),
    "RSS": (f"<rss><channel><title>t</title>{LINKS}{{}}<ttl>5</ttl></channel></rss>", "item"),
    "Atom": (f"<feed {ATOM}><title>t</title>{LINKS}{AUTHORS}{{}}</feed>", "entry"),
    "RDF": (
        f"<rdf:RDF {RDF}><channel><title>t</title><items><rdf:Seq>"
        + '<rdf:li rdf:resource="a"/>' * 9
        + "</rdf:Seq></items></channel><image><title>i</title></image>{}</rdf:RDF>",
        "item",
    ),
}


def records(tag, count):
    return "".join(f"<{tag}><title>{n}</title></{tag}>" for n in range(count))


def check_rows(document, tag):
    found = etree.fromstring(document).iter(f"{{*}}{tag}")
    expected = [{"title": row.findtext("{*}title")} for row in found]
    assert XMLSource(document.encode()).to_arrow(threads=2).to_pylist() == expected


@pytest.mark.parametrize("count", [0, 1, 2, 40])
@pytest.mark.parametrize("name", STANDARDS)
def test_feeds_and_dumps_have_their_rows_however_few(name, count):
    document, tag = STANDARDS[name]
    check_rows(document.format(records(tag, count)), tag)


@pytest.mark.parametrize("heading", [SITE, LINKS, f"<header>{AUTHORS}</header>"])
def test_a_heading_in_which_something_repeats_is_no_rival(heading):
    check_rows(f"<export>{heading}{records('book', 40)}</export>", "book")


def test_rows_in_batches_are_found():
    segment = f"<seg>{records('pt', 100)}</seg>"
    check_rows(f"<trk><name>n</name>{segment * 2}</trk>", "pt")


def test_rows_are_counted_whatever_their_prefix():
    rows = "".join(f'<{p}:P xmlns:{p}="urn:p"><title>{p}</title></{p}:P>' for p in "aabbc")
    check_rows(f"<list>{rows}</list>", "P")


def test_explain_says_what_lies_outside_the_rows():
    document = f'<export version="2">{SITE}{LINKS}{records("book", 40)}</export>'
    outside = "outside the rows, and not read: export/@version, export/siteinfo, export/link (2)"
    assert outside in XMLSource(document.encode()).explain()
    assert "outside" not in XMLSource(f"<d>{records('book', 2)}</d>".encode()).explain()


@pytest.mark.parametrize(
    ("document", "rivals"),
    [
        (f"<s>{records('bal', 2)}{records('entry', 200)}</s>", {"bal", "entry"}),
        (f"<s>{BALANCE * 2}{records('entry', 200)}</s>", {"bal", "entry"}),
        (f"<s>{records('node', 200)}{records('way', 2)}</s>", {"node", "way"}),
        (f"<s><a>{records('cat', 2)}</a><b>{records('dog', 200)}</b></s>", {"cat", "dog"}),
        (f"<s>{records('book', 200)}{LINKS}</s>", {"book", "link"}),
        (f"<feed>{records('entry', 2)}{records('offer', 3)}</feed>", {"entry", "offer"}),
        (f"<s>{records('node', 200)}<way><title>w</title><nd/></way></s>", {"node", "way"}),
        (f"<s>{POINT * 200}<way id='2'><nd/></way></s>", {"n", "way"}),
        ("<person><name>Ann</name><tag>x</tag><tag>y</tag></person>", {"tag"}),
        (f"<rss><channel>{records('offer', 3)}</channel></rss>", {"offer"}),
    ],
    ids=range(10),
)
def test_rivals_are_listed_with_a_row_tag_that_works(document, rivals):
    with pytest.raises(ParseError, match="cannot tell") as caught:
        XMLSource(document.encode()).count(threads=2)
    offered = dict(re.findall(r'row_tag="(\w+)" \((\d+)\)', caught.value.hint))
    assert rivals <= set(offered)
    for tag, count in offered.items():
        expected = len(list(etree.fromstring(document).iter(tag)))
        assert XMLSource(document.encode(), tag).count() == int(count) == expected


def test_many_small_fields_are_not_dropped_for_a_short_list():
    fields = "".join(f"<field{n}>value</field{n}>" for n in range(80))
    with pytest.raises(ParseError, match="cannot tell"):
        XMLSource(f"<form>{records('tag', 2)}{fields}</form>".encode()).count()


def test_a_misspelt_row_tag_is_refused_where_nothing_repeats():
    with pytest.raises(PlanError, match='did you mean "grant"'):
        XMLSource(b"<grant><id>1</id><title>t</title></grant>", "Grant").count()


NESTED = b'<r><x n="0"/><a k="1"><x n="1"/><x n="2"/></a></r>'


@pytest.mark.parametrize(
    "options",
    [
        {"row_tag": "r//x"},
        {"row_tag": ["a", "/r//x"]},
        {"row_tag": "a", "lists": ["a//x"]},
        {"row_tag": "x", "parents": {"k": "r//@k"}},
    ],
    ids=str,
)
def test_a_path_that_skips_steps_is_refused(options):
    with pytest.raises(PlanError, match="has // between two names"):
        XMLSource(NESTED, **options).collect()


@pytest.mark.parametrize("row_tag", ["//x", ".//x"])
def test_a_path_may_start_at_any_depth(row_tag):
    expected = [dict(x.attrib) for x in etree.fromstring(NESTED).xpath(row_tag)]
    assert XMLSource(NESTED, row_tag=row_tag).collect() == expected
