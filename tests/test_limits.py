"""Inputs past a limit are refused with its name, and those within it are read."""

import gzip

import pytest
from tamis import CrystalXMLSource, JSONSource, ParseError, PlanError, SelectFields, XMLSource


@pytest.fixture(params=[{}, {"block_size": 500, "run_size": 2000}], ids=["big", "small"])
def tuned(request, tuning):
    tuning(**request.param)


def xml(body, prolog="", **options):
    return XMLSource(f"{prolog}<d><r id='1'/>{body}</d>".encode(), "r", **options)


def json(value):
    return JSONSource(f'{{"id":1}}\n{{"id":2,"v":{value}}}\n'.encode())


def crystal(body):
    return CrystalXMLSource(f"<CrystalReport><Details>{body}</Details></CrystalReport>".encode())


def each(pattern, count, separator=""):
    return separator.join(pattern.format(n) for n in range(count))


DEEP = {
    "xml row": lambda n: xml(f"<r>{'<a>' * n}x{'</a>' * n}</r>"),
    "xml outside rows": lambda n: xml("<a>" * n + "</a>" * n),
    "json arrays": lambda n: json("[" * n + "1" + "]" * n),
    "json objects": lambda n: json('{"a":' * n + "1" + "}" * n),
    "crystal": lambda n: crystal("<Section>" * n + "</Section>" * n),
}


@pytest.mark.usefixtures("tuned")
@pytest.mark.parametrize("name", DEEP)
def test_depth(name):
    assert DEEP[name](190).collect(threads=2)
    for depth in (210, 100_000):
        with pytest.raises(ParseError, match=r"limit.*200|200.*limit"):
            DEEP[name](depth).collect(threads=2)


@pytest.mark.parametrize("name", ["xml row", "json arrays", "json objects"])
def test_depth_is_limited_in_columns_that_are_not_selected(name):
    with pytest.raises(ParseError, match="200"):
        (DEEP[name](100_000) | SelectFields("id")).collect()


@pytest.mark.parametrize("name", ["xml row", "json arrays", "json objects"])
def test_a_depth_within_the_limit_gives_dicts_and_is_too_much_for_pyarrow(name):
    assert len(DEEP[name](190).collect()) == 2
    with pytest.raises(PlanError, match="limit of depth 64"):
        DEEP[name](190).to_arrow()


WIDE = {
    "xml children": lambda n: xml(f"<r>{each('<c{}/>', n)}</r>"),
    "xml attributes": lambda n: xml("<r " + each('c{}=""', n, " ") + "/>"),
    "xml keyed": lambda n: xml(
        "<r>" + each('<t k="c{}" v=""/>', n) + "</r>", keyed={"t": ("k", "v")}
    ),
    "json keys": lambda n: JSONSource(("{" + each('"c{}":1', n, ",") + "}").encode()),
    "crystal fields": lambda n: crystal(each('<Field Name="c{}"><Value/></Field>', n)),
}


@pytest.mark.parametrize("name", WIDE)
def test_columns(name):
    assert "c19899" in WIDE[name](19_900).schema().names
    with pytest.raises(ParseError, match=r"20,?000"):
        WIDE[name](20_100).to_arrow(threads=2)


def test_columns_are_counted_over_all_rows_and_runs(tuning):
    tuning(block_size=1000, run_size=4000)
    with pytest.raises(ParseError, match=r"20,?000"):
        JSONSource(each('{{"c{}":1}}', 20_100, "\n").encode()).schema(threads=2)


@pytest.mark.parametrize(
    ("opener", "start"),
    [(JSONSource, b'{"a":"'), (lambda data: XMLSource(data, "r"), b"<d><r><a>")],
    ids=["json", "xml"],
)
def test_record_size(opener, start):
    data = gzip.compress(start) + gzip.compress(b"x" * 2**20) * 260
    with pytest.raises(ParseError, match="256 MiB"):
        opener(data).count()


def nested_entities(levels, leaf="lol"):
    chain = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(levels))
    return f'<!DOCTYPE d [<!ENTITY e0 "{leaf}">{chain}]>'


@pytest.mark.usefixtures("tuned")
@pytest.mark.parametrize("place", ["<r><a>{}</a></r>", '<r a="{}"/>'], ids=["text", "attribute"])
def test_entity_expansion(place):
    assert xml(place.format("&e2;"), nested_entities(2)).collect()[1]["a"] == "lol" * 100
    for body, prolog in [
        (place.format("&e12;"), nested_entities(12)),
        (place.format("&e5;" * 5000), nested_entities(5)),
        (place.format("&e5;") * 5000, nested_entities(5)),
    ]:
        with pytest.raises(ParseError, match=r"entit.*limit"):
            xml(body, prolog).count(threads=2)


def test_an_entity_that_holds_itself_is_refused():
    with pytest.raises(ParseError, match="itself"):
        xml("<r>&a;</r>", '<!DOCTYPE d [<!ENTITY a "&b;"><!ENTITY b "&a;">]>').collect()
