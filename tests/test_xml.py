"""XMLSource: rows, shapes, options, entities, encodings and well-formedness."""

import random
import xml.etree.ElementTree as ET
from xml.parsers import expat

import pytest
from tamis import Limit, ParseError, PlanError, SelectFields, XMLSource

pytestmark = pytest.mark.usefixtures("every_tuning")


def read(document, row_tag=None, **options):
    data = document.encode() if isinstance(document, str) else document
    table = XMLSource(data, row_tag, **options).to_arrow(threads=2)
    table.validate(full=True)
    return table.to_pylist()


def check_body(body, expected, **options):
    """The rows are repeated, so that learned templates and seams meet each of them."""
    assert read(f"<d>{body * 5}</d>", "r", **options) == expected * 5


@pytest.mark.parametrize(
    "document",
    [
        '<d><r a="1"/><r a="2"/></d>',
        "<d><meta><by>me</by></meta><all><r><a>1</a></r><r><a>2</a></r></all></d>",
        '<d><title>t</title><r a="1"/><r a="2"/><count>2</count></d>',
        '<?xml version="1.0"?>\n<!-- <x/><x/><x/> -->\n<d>\n <r a="1"/>\n <r a="2"/>\n</d>\n',
    ],
)
def test_the_repeated_element_is_found(document):
    assert read(document) == [{"a": "1"}, {"a": "2"}]
    assert "r (detected)" in XMLSource(document.encode()).explain()


def test_a_lone_record_is_found_though_its_children_repeat():
    document = '<orders><order id="1"><line>a</line><line>b</line></order></orders>'
    assert read(document) == [{"id": "1", "line": ["a", "b"]}]


@pytest.mark.parametrize("row_tag", [None, "bird"])
def test_candidates_are_listed_with_counts(row_tag):
    with pytest.raises(ParseError, match="row_tag") as caught:
        read("<d>" + '<cat a="1"/>' * 3 + '<dog b="1"/>' * 2 + "</d>", row_tag)
    assert '"cat" (3)' in caught.value.hint
    assert '"dog" (2)' in caught.value.hint


def test_values_of_a_childless_root_are_not_dropped():
    with pytest.raises(ParseError) as caught:
        read('<order id="1" total="5"/>')
    assert '"order"' in caught.value.hint


BALANCE, ENTRY = "<bal><amt>1</amt></bal>", "<ntry><ref>1234</ref><to>Ann</to></ntry>"


@pytest.mark.parametrize("body", [BALANCE * 2 + ENTRY, BALANCE * 9 + ENTRY, ENTRY * 2 + BALANCE])
def test_a_lone_record_of_another_kind_is_a_rival(body):
    with pytest.raises(ParseError, match="cannot tell") as caught:
        read(f"<doc><stmt><id>7</id>{body}</stmt></doc>")
    assert f'"bal" ({body.count("<bal>")})' in caught.value.hint
    assert f'"ntry" ({body.count("<ntry>")})' in caught.value.hint


def test_a_heading_and_a_small_trailer_are_no_rivals():
    document = f"<d><head><by>the bank</by></head>{ENTRY * 20}<end n='20'/></d>"
    assert read(document) == [{"ref": "1234", "to": "Ann"}] * 20


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("name", ["footer", "FileTrailer", "summary", "pagination"])
def test_a_footer_is_no_rival_on_a_quiet_day(name, count):
    footer = f"<{name}><records>5</records><checksum>abcdef0123456789</checksum></{name}>"
    document = f"<export>{'<product><id>1</id></product>' * count}{footer}</export>"
    assert read(document) == [{"id": "1"}] * count


def test_a_summary_that_holds_the_data_is_a_rival():
    summary = "".join(f"<k{n}>{n}</k{n}>" for n in range(100))
    with pytest.raises(ParseError, match="which element is a row"):
        read(f'<d><link to="a"/><link to="b"/><summary>{summary}</summary></d>')


@pytest.mark.parametrize("slip", ["relatoin", "Relation", "relations", "mpa/relation_"])
def test_a_misspelt_row_tag_among_several_is_refused(slip):
    document = "<map>" + '<node a="1"/>' * 30 + '<relation a="2"/></map>'
    with pytest.raises(PlanError, match="row_tag= names") as caught:
        read(document, ["node", slip])
    assert "did you mean" in caught.value.hint


@pytest.mark.parametrize("rest", ["", "<orders/>", '<orders count="0"/>'])
def test_one_of_several_row_tags_may_be_absent(rest):
    document = f"<d>{rest}<refund><Order>1</Order></refund></d>"
    assert read(document, ["order", "refund"]) == [{"Order": "1"}]


def test_a_misspelt_tag_of_pairs_is_refused():
    with pytest.raises(PlanError, match='keyed= names "feild"') as caught:
        read('<d><r><field k="a" v="1"/></r></d>', "r", keyed={"feild": ("k", "v")})
    assert caught.value.hint == 'did you mean "field"?'


def test_pairs_may_be_absent_from_their_holder():
    keyed = {"field": ("k", "v")}
    assert read("<d><r><fields/></r></d>", "r", keyed=keyed) == [{"fields": ""}]
    document = '<d><r><fields><field k="a" v="1"/></fields></r></d>'
    assert read(document, "r", keyed=keyed) == [{"fields": {"a": "1"}}]


def test_a_wrong_row_tag_is_an_error_with_a_single_text_record():
    with pytest.raises(ParseError, match="matches no element"):
        read("<d><r>1</r></d>", "row")


@pytest.mark.parametrize("row_tag", [None, "r"])
def test_an_empty_root_has_no_rows(row_tag):
    assert read("<d>\n</d>", row_tag) == []


def test_the_root_can_be_the_row():
    assert read('<d a="1"><b>2</b></d>', "d") == [{"a": "1", "b": "2"}]


def test_a_path_picks_among_elements_of_one_name():
    document = "<d>" + '<x><r a="x"/></x><y><r a="y"/></y>' * 6 + "</d>"
    assert read(document, "y/r") == read(document, "d/y/r") == [{"a": "y"}] * 6
    assert read(document, "r") == [{"a": "x"}, {"a": "y"}] * 6


def test_several_row_tags_are_told_apart():
    document = "<d>" + '<a n="1"/><skip n="0"/><ab n="2"/>' * 5 + "</d>"
    expected = [{"kind": "a", "n": "1"}, {"kind": "ab", "n": "2"}]
    assert read(document, ["a", "ab"], tag_column="kind") == expected * 5


def test_a_prefix_narrows_the_row_tag():
    document = '<d xmlns="u" xmlns:p="v">' + '<r a="1"/><p:r a="2"/>' * 4 + "</d>"
    assert read(document, "r") == [{"a": "1"}, {"a": "2"}] * 4
    assert read(document, "p:r") == [{"a": "2"}] * 4


SHAPES = {
    "absent and empty": (
        '<r a=""><b/></r><r><b></b></r><r/>',
        [{"a": "", "b": ""}, {"a": None, "b": ""}, {"a": None, "b": None}],
    ),
    "attribute clash": (
        '<r id="1"/><r><id>2</id></r>',
        [{"@id": "1", "id": None}, {"@id": None, "id": "2"}],
    ),
    "names as written": (
        '<r xmlns:p="u" p:k="0"><a>1</a><p:a>2</p:a><A>3</A><é.x-y>4</é.x-y></r>',
        [{"p:k": "0", "a": "1", "p:a": "2", "A": "3", "é.x-y": "4"}],
    ),
    "struct with text": (
        '<r><m c="EUR">5</m></r><r><m>6</m></r><r/>',
        [{"m": {"c": "EUR", "#text": "5"}}, {"m": {"c": None, "#text": "6"}}, {"m": None}],
    ),
    "indented struct": ("<r>\n <a>\n  <b> 1 </b>\n </a>\n</r>", [{"a": {"b": " 1 "}}]),
    "list": (
        "<r><a>1</a></r><r><a>2</a><b>x</b><a/><a>2</a></r><r><b>y</b></r>",
        [{"a": ["1"], "b": None}, {"a": ["2", "", "2"], "b": "x"}, {"a": None, "b": "y"}],
    ),
    "lists in lists": (
        "<r><a><b>1</b></a><a><b>2</b><b>3</b></a></r>",
        [{"a": [{"b": ["1"]}, {"b": ["2", "3"]}]}],
    ),
    "row inside a row": ('<r n="1"><r n="2"/></r>', [{"n": "1", "r": {"n": "2"}}]),
    "text of the row": ('<r a="1">x</r>', [{"a": "1", "#text": "x"}]),
    "mixed": ("<r><p>a <b>b<i>&amp;</i></b> <b>c</b>.</p></r>", [{"p": "a b& c."}]),
    "mixed at the end": ("<r><p><b>a</b> b</p></r><r><p>c</p></r>", [{"p": "a b"}, {"p": "c"}]),
    "mixed, or all in one tag": (
        "<r><p>a <b>x</b> c</p></r><r><p><b>y</b></p></r><r><p><b><u>z</u></b></p></r>",
        [{"p": "a x c"}, {"p": "y"}, {"p": "z"}],
    ),
    "mixed, with attributes inside": (
        '<r><p>see <a href="u">this</a>.</p></r>',
        [{"p": {"a": {"href": "u", "#text": "this"}, "#text": "see this."}}],
    ),
    "mixed, with a value inside": (
        "<r><p>12<unit>kg</unit></p></r>",
        [{"p": {"unit": "kg", "#text": "12kg"}}],
    ),
    "mixed in one row only": (
        "<r><p><q>12</q><n>34</n></p></r><r><p><q>5</q>;<n>6</n></p></r>",
        [{"p": {"q": "12", "n": "34", "#text": None}}, {"p": {"q": "5", "n": "6", "#text": "5;6"}}],
    ),
    "decoy rows": (
        '<!-- <r a="0"/> --><?pi <r a="0"/>?><x><![CDATA[<r a="0"/>]]></x><r a="1"/>',
        [{"a": "1"}],
    ),
    "loose tags": ("<r\n a = '>\"'\t><b\n>1</b\n></r >", [{"a": '>"', "b": "1"}]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name):
    check_body(*SHAPES[name])


def test_lists_makes_lists_of_single_children():
    expected = [{"a": ["1"], "s": {"b": ["2"]}, "b": "3"}]
    check_body("<r><a>1</a><s><b>2</b></s><b>3</b></r>", expected, lists=["a", "s/b"])


@pytest.mark.parametrize("name", ["Line", "lines", "lnie", "s/Line"])
def test_a_misspelt_list_is_refused(name):
    with pytest.raises(PlanError, match="lists=") as caught:
        read("<d><r><n>1</n></r><r><s><line>1</line></s></r></d>", "r", lists=name)
    assert '"line"' in caught.value.hint


def test_a_list_may_be_absent_or_come_late():
    check_body("<r><lines/></r>", [{"lines": ""}], lists=["tag", "lines/line"])
    document = "<d>" + "<r><lines/></r>" * 50 + "<r><lines><line>1</line></lines></r></d>"
    assert read(document, "r", lists="line")[-1] == {"lines": {"line": ["1"]}}


@pytest.mark.parametrize(
    ("pair", "parts"),
    [
        ('<t k="{}" v="{}"/>', ("k", "v")),
        ('<t v="{1}" k="{0}"/>', ("k", "v")),
        ("<t><k>{}</k><v>{}</v></t>", ("k", "v")),
        ('<t k="{}">{}</t>', ("k", "#text")),
    ],
)
def test_keyed_pairs_become_columns(pair, parts):
    one, two, three = pair.format("a", 1), pair.format("b&amp;", "&lt;"), pair.format("a", 3)
    expected = [{"n": "1", "a": "1", "b&": "<"}, {"n": "2", "a": "3", "b&": None}]
    check_body(f'<r n="1">{one}{two}</r><r n="2">{three}</r>', expected, keyed={"t": parts})


def test_a_repeated_key_keeps_every_value():
    body = '<r><t k="a" v="1"/><t k="a" v="2"/></r>'
    check_body(body, [{"a": ["1", "2"]}], keyed={"t": ("k", "v")})


def test_a_pair_whose_value_is_its_text_is_not_read_as_null():
    with pytest.raises(ParseError, match="#text"):
        read('<d><r><t k="a">1</t></r></d>', "r", keyed={"t": ("k", "v")})
    check_body(
        '<r><t k="a"/><t k="b" v="1"/></r>', [{"a": None, "b": "1"}], keyed={"t": ("k", "v")}
    )


def test_a_pair_without_its_key_is_an_error():
    with pytest.raises(ParseError, match="keyed=") as caught:
        read('<d>\n<r><t k="a" v="1"/></r>\n<r><t v="2"/></r></d>', "r", keyed={"t": ("k", "v")})
    assert caught.value.line == 3


def test_a_pair_keeps_whatever_else_it_holds():
    body = (
        '<r><t k="a" v="1" by="Ann"/><t k="a.by" v="2"/></r>'
        '<r><t k="a" v="3">late<why>x</why></t></r>'
    )
    rows = read(f"<d>{body * 5}</d>", "r", keyed={"t": ("k", "v")})
    assert [{k: v for k, v in row.items() if v} for row in rows] == [
        {"a": "1", "a.by": "Ann", "a.by.1": "2"},
        {"a": "3", "a.why": "x", "a.#text": "latex"},
    ] * 5


def test_the_attributes_of_a_repeated_key_stay_in_step():
    body = '<r><t k="tel">1</t><t k="tel" use="fax">2</t></r>'
    options = {"keyed": {"t": ("k", "#text")}}
    check_body(body, [{"tel": ["1", "2"], "tel.use": [None, "fax"]}], **options)
    source = XMLSource(f"<d>{body}</d>".encode(), "r", **options)
    assert (source | SelectFields("tel.use")).collect() == [{"tel.use": [None, "fax"]}]


@pytest.mark.parametrize(
    "row", ['<r type="x"/>', "<r><type>x</type></r>", '<r><t k="type" v="x"/></r>']
)
@pytest.mark.parametrize("option", [{"tag_column": "type"}, {"parents": {"type": "d/@v"}}], ids=str)
def test_an_added_name_that_the_data_has_is_refused(row, option):
    document = '<d v="1">' + '<r n="1"><s type="y"/></r>' * 20
    options = {"keyed": {"t": ("k", "v")}, **option}
    assert len(read(f"{document}</d>", "r", **options)) == 20
    source = XMLSource(f"{document}{row}</d>".encode(), "r", **options)
    for terminal in (source.to_arrow, source.collect, (source | SelectFields("type")).to_arrow):
        with pytest.raises(PlanError, match='"type"') as caught:
            terminal(threads=2)
        assert f"{next(iter(option))}=" in caught.value.hint


def test_two_options_cannot_add_one_name():
    with pytest.raises(PlanError, match="both add"):
        read('<d v="1"><r/></d>', "r", tag_column="v", parents={"v": "d/@v"})


def test_parents_agree_with_element_tree():
    chance = random.Random(5)

    def group(depth):
        name = f"<h><n>{chance.randrange(9)}</n></h>" * chance.randrange(2)
        parts = [name, *["<r/>"] * chance.randrange(3)]
        parts += [group(depth - 1) for _ in range(chance.randrange(3) * bool(depth))]
        chance.shuffle(parts)
        return f"<g>{''.join(parts)}</g>"

    def names(element, inherited):
        own = element.findtext("h/n", inherited)
        for child in element:
            yield from [own] if child.tag == "r" else names(child, own)

    document = "<d><g><h><n>alone</n></h></g>" + "".join(group(2) for _ in range(40)) + "</d>"
    rows = read(document, "r", parents={"n": "g/h/n"})
    assert [row["n"] for row in rows] == list(names(ET.fromstring(document), None))


def test_parents_are_copied_from_before_and_after():
    groups = "".join(
        f'<g id="{g}"><h><n>n&amp;{g}</n></h>'
        + f'<r a="{g}"/>' * (g % 4)
        + (f"<sum>{g}</sum>" if g % 2 else "")
        + "</g>"
        for g in range(12)
    )
    parents = {"id": "g/@id", "name": "g/h/n", "sum": "g/sum", "end": "d/end"}
    assert read(f"<d>{groups}<end>z</end></d>", "r", parents=parents) == [
        {"id": f"{g}", "name": f"n&{g}", "sum": f"{g}" if g % 2 else None, "end": "z", "a": f"{g}"}
        for g in range(12)
        for _ in range(g % 4)
    ]


def test_parents_refuses_a_missing_or_ambiguous_value():
    document = '<d><n>1</n><n>2</n><r a="1"/></d>'
    with pytest.raises(PlanError, match="d/m"):
        read(document, "r", parents={"x": "d/m"})
    with pytest.raises(ParseError, match="several values"):
        read(document, "r", parents={"x": "d/n"})


ANYWHERE = [
    "&lt;&gt;&amp;&quot;&apos; &amp;lt;",
    "&#65;&#x20AC;&#x1f600;&#0000066;",
    "a\r\nb\rc\nd\te",
    "&#13;&#10;&#9;\r&#10;",
    "  é€😀 ] ]] > ",
    "&co; &both;&none;&gap;&escaped;",
]
CONTENT_ONLY = ["a<![CDATA[<&amp;\r\n]]]]><![CDATA[>]]>b", "a<!-- c -->b<?p q?>c", "a\r<!---->\nb"]
DTD = (
    '<!DOCTYPE d [<!-- ]> --><!ELEMENT d ANY><!ENTITY co "A&#233;"><!ENTITY co "second">'
    '<!ENTITY both \'&co;"&amp;]>\'><!ENTITY none ""><!ENTITY gap "a&#10;b\tc">'
    '<!ENTITY escaped "&#38;#60;">]>'
)


@pytest.mark.parametrize("text", ANYWHERE + CONTENT_ONLY)
def test_text_is_decoded_as_by_element_tree(text):
    attribute = text if text in ANYWHERE else ""
    body = '<r a="x"><b>y</b></r>' * 3 + f'<r a="{attribute}"><b>{text}</b></r>' * 3
    document = f"{DTD}<d>{body}</d>"
    expected = [{"a": row.get("a"), "b": row[0].text} for row in ET.fromstring(document)]
    assert read(document, "r") == expected


def test_default_attributes_of_the_dtd_are_not_lost():
    document = '<!DOCTYPE d [<!ATTLIST r unit CDATA "kg">]><d><r n="1"/><r n="2" unit="g"/></d>'
    assert read(document, "r") == [row.attrib for row in ET.fromstring(document)]


@pytest.mark.parametrize(
    "declarations",
    [
        '<!ATTLIST r a NMTOKENS "  x   y " b CDATA "  x   y ">',
        "<!ATTLIST r a ID #IMPLIED b (p|q) #IMPLIED>",
        '<!ATTLIST r a CDATA #IMPLIED><!ATTLIST r a NMTOKEN "late" b CDATA "new">',
        '<!ATTLIST r a CDATA "of r"><!ATTLIST s a CDATA "of s" b CDATA "only s">',
        "<!ENTITY % p '<!ATTLIST r a CDATA \"inner\">'>%p;",
        "<!ENTITY % p '<!ENTITY e \"x\">'><!ENTITY % q '&#37;p;'>%q;<!ATTLIST r a CDATA '&e;'>",
    ],
)
def test_attribute_lists_are_applied_as_by_expat(declarations):
    body = '<r n="1"/><s n="2"/><r a=" u \t v&#10; " b=\' p \'/><r a="w"/>' * 4
    document, expected = f"<!DOCTYPE d [{declarations}]><d>{body}</d>", []
    parser = expat.ParserCreate()
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    parser.StartElementHandler = lambda _, attributes: expected.append(attributes)
    parser.Parse(document, True)
    rows = read(document, ["r", "s"])
    assert [{k: v for k, v in row.items() if v is not None} for row in rows] == expected[1:]


@pytest.mark.parametrize("held", ["&#37;p;", "<!ATTLIST r", "]"])
def test_a_parameter_entity_must_hold_whole_declarations(held):
    with pytest.raises(ParseError, match=r"limit|ill-formed"):
        read(f"<!DOCTYPE d [<!ENTITY % p '{held}'>%p;]><d><r/></d>", "r")


def test_pairs_and_parents_have_their_defaults():
    document = (
        '<!DOCTYPE d [<!ATTLIST t k CDATA "size" v CDATA "0"><!ATTLIST g unit CDATA "kg">]><d>'
        + '<g><r><t v="1"/></r></g><g unit="lb"><r><t k="size"/></r></g>' * 4
        + "</d>"
    )
    expected = [
        {"unit": group.get("unit"), group[0][0].get("k"): group[0][0].get("v")}
        for group in ET.fromstring(document)
    ]
    assert read(document, "r", keyed={"t": ("k", "v")}, parents={"unit": "g/@unit"}) == expected


def test_a_declared_ascii_is_not_read_as_a_code_page():
    document = "<?xml version='1.0' encoding='US-ASCII'?><d><r a='é'/></d>"
    assert read(document, "r") == [{"a": "é"}]
    with pytest.raises(ParseError, match="encoding="):
        read(document.encode("cp1252"), "r")


def test_html_entities_are_opt_in():
    document = '<d><r a="&uuml;"><b>&nbsp;&euro;</b></r></d>'
    with pytest.raises(ParseError, match='entities="html"'):
        read(document, "r")
    assert read(document, "r", entities="html") == [{"a": "ü", "b": "\xa0€"}]


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE d [<!ENTITY e SYSTEM "{text}">]>',
        '<!DOCTYPE d SYSTEM "{dtd}">',
        '<!DOCTYPE d [<!ENTITY % p SYSTEM "{dtd}">%p;]>',
    ],
)
def test_external_entities_are_never_read(doctype, write):
    text, dtd = write("e.txt", "outside"), write("e.dtd", '<!ENTITY e "outside">')
    with pytest.raises(ParseError):
        read(doctype.format(text=text, dtd=dtd) + "<d><r><a>&e;</a></r></d>", "r")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-1", "latin-1", "crème"),
        ("windows-1252", "cp1252", "€ “x”"),
        ("ISO-8859-15", "iso8859-15", "€"),
        ("Shift_JIS", "shift_jis", "表示"),
        ("UTF-16", "utf-16", "é😀"),
        ("UTF-16BE", "utf-16-be", "é😀"),
        ("utf-8", "utf-8-sig", "é😀"),
    ],
)
def test_declared_encodings(label, codec, text):
    document = f"<?xml version='1.0' encoding='{label}'?><d>" + f"<r a='{text}'/>" * 9 + "</d>"
    assert read(document.encode(codec), "r") == [{"a": text}] * 9


def test_undeclared_bytes_suggest_an_encoding():
    document = "<d><r a='é'/></d>".encode("cp1252")
    with pytest.raises(ParseError, match='encoding="cp1252"'):
        read(document, "r")
    assert read(document, "r", encoding="cp1252") == [{"a": "é"}]


def test_an_unknown_declared_encoding_is_named():
    with pytest.raises(ParseError, match="klingon"):
        read("<?xml version='1.0' encoding='klingon'?><d><r a='1'/></d>", "r")


ILL_FORMED = [
    *("<b>1</c>", "<b>1</B>", "<1b/>", "< b/>", "<b/ >", "</>", "<b>1 < 2</b>", "<b>]]></b>"),
    *("<b x=1/>", "<b x/>", '<b x="<"/>', '<b x="1" x="2"/>', '<b x="1"y="2"/>', '<b x="&"/>'),
    *("<b>&</b>", "<b>&amp</b>", "<b>&no;</b>", "<b>&#0;</b>", "<b>&#xD800;</b>", "<b>&#X41;</b>"),
    *("<b>&#x110000;</b>", "<b>\x01</b>", "<b>\ufffe</b>", "<!-- -- -->", "<!-- --->", "<?xml ?>"),
    *("<![cdata[x]]>", "<!DOCTYPE d>", "<!--\x02-->", "<??>"),
]


@pytest.mark.parametrize("place", ['<r a="1">{}</r>', "{}"], ids=["in a row", "between rows"])
def test_ill_formed_markup_is_refused_with_its_line(place):
    good = '<r a="1"><b>1</b></r>\n' * 6
    for bad in ILL_FORMED:
        document = f"<d>\n{good}{place.format(bad)}\n{good}</d>".encode()
        with pytest.raises(ET.ParseError):
            ET.fromstring(document)
        source = XMLSource(document, "r")
        for terminal in (source.to_arrow, source.count, (source | SelectFields("a")).to_arrow):
            with pytest.raises(ParseError) as caught:
                terminal(threads=2)
            assert caught.value.line == 8, bad


@pytest.mark.parametrize(
    "around",
    ["x{}", "{}x", "{}<e/>", "{}</d>", "{}&amp;", "{}<![CDATA[]]>", ' <?xml version="1.0"?>{}'],
)
def test_nothing_but_comments_stands_around_the_root(around):
    with pytest.raises(ParseError):
        read(around.format('<d><r a="1"/><r a="2"/></d>'), "r")


@pytest.mark.parametrize("row_tag", [None, "r"])
def test_every_truncation_is_an_error(row_tag):
    document = "<d>" + '<r a="é"><b>&amp;<![CDATA[x]]></b></r><!--c-->' * 2 + "</d>"
    for end in range(len(document.encode())):
        with pytest.raises(ParseError):
            read(document.encode()[:end], row_tag)


def test_no_row_is_given_from_a_bad_pair_on():
    pairs = ['k="a" v="1"', 'v="2"', 'k="a" v="3"']
    data = "<d>{}</d>".format("".join(f"<r><p {pair}/></r>" for pair in pairs)).encode()
    source = XMLSource(data, "r", keyed={"p": ("k", "v")})
    assert (source | Limit(1)).collect() == [{"a": "1"}]
    with pytest.raises(ParseError, match="needs exactly one k"):
        (source | Limit(3)).collect()
