"""Finding the row tag, ``parents=`` and ``groups=`` agree with ElementTree on many threads."""

import gzip
import random
import re
import xml.etree.ElementTree as ET
from collections import Counter

import pytest
from tamis import CrystalXMLSource, ParseError, XMLSource
from test_crystal import Current, Legacy

THREADS = 16
SEEDS = range(3)
CUTS = {
    "whole": ({}, 1),
    "small morsels": ({"run_size": 97}, THREADS),
    "small blocks": ({"run_size": 701, "block_size": 53}, THREADS),
    "one thread": ({"run_size": 211, "block_size": 1}, 1),
    "plain": ({"run_size": 307, "plain": True}, THREADS),
}


@pytest.fixture(params=CUTS)
def threads(request, tuning):
    """Sets the sizes of morsels and blocks, and gives the number of threads to read with."""
    sizes, threads = CUTS[request.param]
    tuning(**sizes)
    return threads


def rows_of(source, threads):
    return source.to_arrow(threads=threads).to_pylist()


def decoy(rng):
    """Markup that a worker may take for a record, and that is none."""
    fake = f'<item n="-1" fake{rng.randrange(9)}="x"><ghost/></item><shop id="-1">'
    return rng.choice(["", "", "\n", f"<!-- {fake} -->", f"<?note {fake} ?>"])


def item(rng, number):
    inner = rng.choice(["", "", "<part><item><name>inner</name></item></part>"])
    name = rng.choice(["plain", "a &amp; b", "<![CDATA[<item n='0'/>]]>", "é"])
    return f'<item n="{number}"><name>{name}</name>{inner}</item>{decoy(rng)}\n'


def shops(rng):
    """Shops with any number of items, and with values before and after those."""
    numbers = iter(range(10_000))

    def shop(number):
        parts = [item(rng, next(numbers)) for _ in range(rng.choice([0, 1, 2, 9]))]
        if rng.random() < 0.7:
            parts.insert(rng.randint(0, len(parts)), f"<at><city>C&#233;{number}</city></at>")
        return f'<shop id="{number}">{"".join(parts)}</shop>{decoy(rng)}\n'

    return f"<all>\n{''.join(map(shop, range(40)))}<total>7</total></all>"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_row_tag_is_found(threads, seed):
    rng = random.Random(seed)
    header = "<header>" + "<key>k</key>" * rng.randrange(30) + "</header>"
    items = "".join(item(rng, number) for number in range(150))
    document = f"<feed>{header}<list>{items}</list></feed>"
    expected = [
        (element.get("n"), element.findtext("name"))
        for element in ET.fromstring(document).findall("list/item")
    ]
    rows = rows_of(XMLSource(document.encode()), threads)
    assert [(row["n"], row["name"]) for row in rows] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_candidates_are_counted_exactly(threads, seed):
    rng = random.Random(seed)
    kinds = {"cat": "<cat><age>1</age></cat>", "dog": '<dog a="1"><dog/></dog>', "eel": "<eel/>"}
    sections = [
        f"<s{number}>"
        + "".join(kinds[kind] + decoy(rng) for kind in rng.choices(list(kinds), k=60))
        + f"</s{number}>"
        for number in range(4)
    ]
    document = f"<zoo>{''.join(sections)}</zoo>"
    root = ET.fromstring(document)
    expected = Counter(element.tag for element in root.findall("*") + root.findall("*/*"))
    with pytest.raises(ParseError, match="cannot tell which element is a row") as caught:
        XMLSource(document.encode()).count(threads=threads)
    counts = {name: int(n) for name, n in re.findall(r'"(\w+)" \((\d+)\)', caught.value.hint)}
    assert counts == expected


@pytest.mark.parametrize("is_commented", [False, True])
def test_only_real_attributes_make_an_element_a_record(threads, is_commented):
    """Of two repeated elements, the one with attributes is the row, however late they come."""
    late = '<b k="1"/>'
    late = f"<!-- {late * 40} -->" if is_commented else late
    document = f"<d>{'<a>1</a>' * 2}{'<b/>' * 300}{late}{'<b/>' * 300}</d>"
    root = ET.fromstring(document)
    source = XMLSource(document.encode())
    if any(element.attrib for element in root):
        assert source.count(threads=threads) == len(root.findall("b"))
    else:
        with pytest.raises(ParseError, match="cannot tell which element is a row"):
            source.count(threads=threads)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_parents(threads, seed, compress):
    document = shops(random.Random(seed))
    root = ET.fromstring(document)
    expected = [
        (element.get("n"), shop.get("id"), shop.findtext("at/city"), root.findtext("total"))
        for shop in root.findall("shop")
        for element in shop.findall("item")
    ]
    parents = {"shop": "shop/@id", "city": "shop/at/city", "total": "all/total"}
    rows = rows_of(XMLSource(compress(document.encode()), "item", parents=parents), threads)
    assert [(row["n"], row["shop"], row["city"], row["total"]) for row in rows] == expected


def test_two_values_in_an_empty_first_group_are_around_no_row(threads):
    document = "<d><g><v>1</v><v>2</v></g>" + '<g><v>3</v><r n="1"/></g>' * 50 + "</d>"
    source = XMLSource(document.encode(), "r", parents={"v": "g/v"})
    assert rows_of(source, threads) == [{"n": "1", "v": "3"}] * 50


def report(rng, x):
    """Years of months of days. Each group has a value before its rows and one after them."""
    numbers = iter(range(10_000))

    def day():
        fields = x.field("n", next(numbers))
        if rng.random() < 0.2:
            fields += x.subreport("s", x.group(x.details(x.field("m", 0)), x.field("year", "no")))
        return x.details(fields)

    def group(name, body):
        header = x.field(name, rng.randrange(1000)) if rng.random() < 0.9 else ""
        return x.group(body, header, x.field(f"{name} sum", f"{rng.randrange(1000)} &amp; more"))

    def month():
        return group("month", "".join(day() for _ in range(rng.choice([1, 2, 6]))))

    return x.report("".join(group("year", "".join(month() for _ in range(3))) for _ in range(3)))


def values_by_row(element, around):
    """The fields of each row under ``element``, with those of the groups around it."""

    def kind(element):
        return element.get("Type") if "AreaPair" in element.tag else element.tag.split("}")[1]

    def fields(element):
        for child in element:
            if child.get("FieldName"):
                yield (
                    child.get("Name") or child.findtext("{*}ObjectName"),
                    child.findtext("{*}Value"),
                )
            elif kind(child) not in ("Group", "Details"):
                yield from fields(child)

    if kind(element) in ("Group", "Details"):
        around = around | dict(fields(element))
    if kind(element) == "Details":
        return [around]
    return [row for child in element for row in values_by_row(child, around)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("x", [Current(), Legacy()], ids=["current", "legacy"])
def test_groups(threads, seed, x):
    document = report(random.Random(seed), x)
    rows = rows_of(CrystalXMLSource(document.encode(), groups=True), threads)
    found = [{k: v for k, v in row.items() if k != "s" and v is not None} for row in rows]
    assert found == values_by_row(ET.fromstring(document), {})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("option", ["row_tag", "parents", "groups"])
def test_an_error_is_on_the_line_that_expat_names(threads, seed, option):
    rng = random.Random(seed)
    document = report(rng, Current()) if option == "groups" else shops(rng)
    ends = list(re.finditer("</Value>|</name>", document))
    for end in sorted(rng.sample(ends, 2), key=re.Match.start, reverse=True):
        document = f"{document[: end.start()]}</wrong{end.start()}>{document[end.end() :]}"
    with pytest.raises(ET.ParseError) as expected:
        ET.fromstring(document)
    data = document.encode()
    source = {
        "row_tag": XMLSource(data),
        "parents": XMLSource(data, "item", parents={"shop": "shop/@id"}),
        "groups": CrystalXMLSource(data, groups=True),
    }[option]
    with pytest.raises(ParseError, match=f"found </wrong{end.start()}>") as caught:
        source.count(threads=threads)
    assert caught.value.line == expected.value.position[0]


def test_escaped_text_in_a_childless_root_is_not_dropped():
    with pytest.raises(ParseError, match="cannot tell which element is a row"):
        XMLSource(b"<note>a &amp; b</note>").collect()


MORSEL = 4096
RECORDS = {
    "flat": lambda n: f'<item n="{n}"><name>x</name></item>',
    "nested in itself": lambda n: f'<item n="{n}"><item><item/></item><item/></item>',
    "with repeats": lambda n: f'<item n="{n}"><tags>{"<tag>x</tag>" * (n % 7)}</tags></item>',
}


@pytest.mark.parametrize("record", RECORDS)
@pytest.mark.parametrize("keys", [0, 5000], ids=["no header", "long header"])
def test_workers_guess_right_before_the_row_tag_is_known(tuning, record, keys):
    tuning(run_size=MORSEL)
    items = "\n".join(map(RECORDS[record], range(8000)))
    document = f"<feed><header>{'<key>k</key>' * keys}</header><list>{items}</list></feed>"
    text = XMLSource(document.encode()).explain(analyze=True, threads=THREADS)
    reparsed = int(re.search(r"reparsed: (\d+) bytes", text)[1])
    # A long header is first taken for the records, which costs one miss. Giving up takes eight.
    # The document's start, from which the rows are guessed, has one more where it is cut off.
    assert reparsed / MORSEL < (2.5 if keys else 1.5)


@pytest.mark.parametrize("option", ["parents", "groups"])
def test_workers_guess_right_among_enclosing_values(tuning, option):
    """Only a change of the enclosing element is a miss, in the outline, survey and scan."""
    tuning(run_size=MORSEL)
    x = Current()

    def source(wrapper):
        if option == "parents":
            shop = '<shop id="1"><city>c</city>' + "<item><n>1</n></item>" * 3 + "</shop>"
            document = f"<d><a>{shop * 500}</a><{wrapper}>{shop * 500}</{wrapper}></d>"
            return XMLSource(document.encode(), "item", parents={"city": "shop/city"})
        groups = x.group(x.details(x.field("n", 1)) * 3, x.field("city", "c")) * 100
        document = x.report(f"<a>{groups}</a><{wrapper}>{groups}</{wrapper}>")
        return CrystalXMLSource(document.encode(), groups=True)

    def misses(source):
        text = source.explain(analyze=True, threads=THREADS)
        return int(re.search(r"reparsed: (\d+) bytes", text)[1]) / MORSEL

    assert misses(source("a")) == 0
    assert misses(source("b")) == pytest.approx(3, abs=0.5)


def test_each_of_many_files_has_its_own_outline(threads, tmp_path):
    expected = []
    for number, encoding in enumerate(["utf-8", "utf-16", "iso-8859-1"] * 2):
        rows = "".join(f'<r n="{n}"><t>é</t></r>\n' for n in range(60))
        declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
        data = f"{declaration}<d><list>{rows}</list><by>é{number}</by></d>".encode(encoding)
        (tmp_path / f"{number}.xml").write_bytes(gzip.compress(data) if number >= 3 else data)
        root = ET.fromstring(data)
        expected += [
            {"by": root.findtext("by"), "n": row.get("n"), "t": row.findtext("t")}
            for row in root.findall("list/*")
        ]
    source = XMLSource(sorted(tmp_path.iterdir()), parents={"by": "d/by"})
    assert rows_of(source, threads) == expected


def test_the_limit_on_paths_is_the_same_on_any_threads():
    """No one morsel has so many. The root's is the first path, on the first line."""
    document = "<d>\n" + "".join(f"<e{number}/>\n" for number in range(410_000)) + "</d>"
    with pytest.raises(ParseError, match="400,000 distinct paths") as caught:
        XMLSource(document.encode()).count(threads=4)
    assert caught.value.line == 400_001
