"""The functions of lists, and the options of `Explode`."""

import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from lxml import etree
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSource,
    Explode,
    FilterRows,
    JSONSource,
    Limit,
    PlanError,
    SelectFields,
    WithFields,
    XMLSource,
    col,
)

LISTS = [[3, 1, 2], [], None, [None, 5], [7]]


def from_json(records, **options):
    return JSONSource("".join(json.dumps(each) + "\n" for each in records).encode(), **options)


def xml(*records, **options):
    body = "".join(f"<r>{record}</r>" for record in records)
    return XMLSource(f"<all>{body}</all>".encode(), "r", **options)


def values(source, expr):
    pipeline = source | WithFields(value=expr) | SelectFields("value")
    found = pipeline.to_arrow()["value"].to_pylist()
    assert pipeline.to_arrow(optimize=False)["value"].to_pylist() == found
    return found


def item(items, index):
    return items[index] if items and -len(items) <= index < len(items) else None


@pytest.fixture(params=["json", "sliced", "large"])
def numbers(request):
    if request.param == "json":
        return from_json({"l": each, "n": 5} for each in LISTS)
    kind = pa.list_(pa.int16()) if request.param == "sliced" else pa.large_list(pa.int64())
    lists = pa.array([[5, 9], *LISTS, [5]], kind)
    return ArrowSource(pa.table({"l": lists, "n": [5] * len(lists)}).slice(1, len(LISTS)))


@pytest.mark.parametrize("index", [0, 1, 3, -1, -3, -4, 2**63 - 1, 1 - 2**63])
def test_get(numbers, index):
    assert values(numbers, col("l").list.get(index)) == [item(each, index) for each in LISTS]


def test_len_and_join(numbers):
    assert values(numbers, col("l").list.len()) == [3, 0, None, 2, 1]
    assert values(numbers, col("l").list.join(", ")) == ["3, 1, 2", "", None, "5", "7"]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [(1, 1), (2.0, 2), (2.5, 2.5), ("7", 7), (Decimal(3), 3), (None, None), (col("n"), 5)],
    ids=repr,
)
def test_contains(numbers, given, wanted):
    assert values(numbers, col("l").list.contains(given)) == [wanted in (x or []) for x in LISTS]


def test_text_items_are_read_as_what_they_are_compared_with():
    source = xml("<n>07</n><n>1.5</n><d>2025-01-02</d>", "<n>2</n>")
    assert values(source, col("n").list.contains(7)) == [True, False]
    assert values(source, col("n").list.contains("7")) == [False, False]
    assert values(source, col("d").list.contains(date(2025, 1, 2))) == [True, False]
    with pytest.raises(CastError, match="2025-01-02"):
        values(source, col("d").list.contains(7))


def test_items_keep_their_digits_and_lose_their_quotes():
    source = JSONSource(b'[{"l": [{"x": 0.10000000000000000001}, {"x": 2.50}], "m": ["a", 1]}]')
    first = col("l").list.get(0)["x"]
    assert values(source, first.cast(Decimal)) == [Decimal("0.10000000000000000001")]
    joined = source | WithFields(text=col("l.x").list.join(" "))
    assert values(joined, col("text")) == ["0.10000000000000000001 2.50"]
    assert values(joined, col("l.x").list.get(1) * 2) == [5.0]
    assert values(source, col("m").list.contains("a")) == [True]
    assert values(source, col("m").list.get(0).cast(str)) == ["a"]
    assert values(source, col("m").list.join("")) == ["a1"]


def test_the_keys_of_a_map_are_counted():
    source = from_json([{"m": {"a": 1, "b": None}}, {"m": {}}, {}], maps="m")
    assert values(source, col("m").list.len()) == [2, 0, None]
    with pytest.raises(PlanError, match="is the value of one key"):
        values(source, col("m").list.get(0))


def test_a_computed_list():
    words = col("a").str.split()
    source = CSVSource(b"a\nx y z\n")
    assert values(source, words.list.get(-1).str.upper() + words.list.join("-")) == ["Zx-y-z"]


def test_a_path_through_several_lists():
    records = [{"a": [{"b": [{"c": 1}, {}]}, {"b": None}, {"b": [{"c": 2}]}]}, {"a": []}, {}]
    assert values(from_json(records), col("a.b.c").list.len()) == [3, 0, None]
    declared = from_json(records, schema={"a.b.c": pa.list_(pa.string())})
    assert declared.to_arrow()["a.b.c"].to_pylist() == [["1", None, "2"], [], None]
    with pytest.raises(PlanError, match="give it a list type"):
        from_json(records, schema={"a.b.c": int}).collect()


@pytest.mark.parametrize(
    ("expr", "said"),
    [
        (col("t").list.len(), "is not a list"),
        (col("l").list.join(","), r'col\("l"\)\["x"\]'),
        (col("l").list.get("x"), "constant integer"),
        (col("l").list.get(0)["y"], 'no member named "y"'),
        (col("l.x").list.contains(date(2025, 1, 1)), "cannot compare"),
    ],
    ids=repr,
)
def test_mistakes(expr, said):
    with pytest.raises(PlanError, match=said):
        values(from_json([{"t": "a", "l": [{"x": 1}]}] * 2), expr)


@pytest.mark.parametrize("keep_empty", [True, False])
def test_explode_with_an_index(numbers, keep_empty):
    exploded = numbers | Explode("l", index="i", keep_empty=keep_empty)
    expected = [
        {"l": value, "n": 5, "i": index}
        for items in LISTS
        for index, value in list(enumerate(items or [])) or [(None, None)] * keep_empty
    ]
    assert exploded.collect() == exploded.collect(optimize=False) == expected
    assert (exploded | Limit(3, offset=2)).collect() == expected[2:5]
    assert (numbers | Explode("l", keep_empty=keep_empty)).count() == len(expected)


def test_outside_xml_a_lone_value_is_not_exploded():
    with pytest.raises(PlanError, match='"a" is a struct, not a list'):
        (from_json([{"a": {"b": 1}}] * 2) | Explode("a")).collect()


def test_an_index_needs_a_free_name(numbers):
    with pytest.raises(PlanError, match='two columns would be named "n"'):
        (numbers | Explode("l", index="n")).collect()
    with pytest.raises(TypeError, match="name of a new column"):
        Explode("l", index=True)


def test_a_long_list_in_a_struct_is_not_repeated_with_its_items():
    count = 200_000
    source = from_json([{"a": {"id": 1, "b": {"l": list(range(count))}}}])
    table = (source | Explode("a.b.l", index="i")).to_arrow().flatten().flatten()
    assert table["a.b.l"].to_pylist() == table["i"].to_pylist() == list(range(count))


@pytest.mark.parametrize("tag", ["<t>{}</t>", '<t k="v">{}</t>'])
@pytest.mark.parametrize("last", [["b"], ["b", "c"]], ids=["lone", "repeated late"])
def test_one_pipeline_fits_an_element_that_repeats_or_not(tuning, tag, last):
    tuning(block_size=200, run_size=500)
    lists = [["a"]] * 100 + [[], last]

    def source():
        return xml(*(f"<p><i>1</i>{''.join(map(tag.format, each))}</p>" for each in lists))

    tags = col("p.t").list
    assert values(source(), tags.len()) == [len(each) or None for each in lists]
    assert values(source(), tags.join("|")) == ["|".join(each) or None for each in lists]
    assert values(source(), tags.contains("b")) == ["b" in each for each in lists]
    for index in (0, 1, -1):
        assert values(source(), tags.get(index).cast(str)) == [item(x, index) for x in lists]
    exploded = source() | Explode("p.t", index="i", keep_empty=False) | CastTypes({"p.t": str})
    assert (exploded | SelectFields(["i", "p.t"])).to_arrow().to_pylist() == [
        {"i": index, "p.t": text} for each in lists for index, text in enumerate(each)
    ]
    counted = source() | Explode("p.t") | SelectFields("p.i")
    assert counted.to_arrow().num_rows == 101 + len(last)


def test_an_element_around_a_list_is_not_taken_for_it():
    source = xml("<items><item>a</item><item>b</item></items>")
    for stage in (Explode("items"), FilterRows(col("items").list.len() > 1)):
        with pytest.raises(PlanError, match=r'name "items\.item"'):
            (source | stage).collect()
    assert (source | Explode("items") | Explode("items.item")).count() == 2
    with pytest.raises(PlanError, match="not a list"):
        (source | Explode("items.item") | Explode("items.item")).collect()


def test_the_authors_of_articles_in_xml(corpus):
    path = corpus.parent / "exports/xml/pubmed-articles.xml"
    citations = etree.parse(path).findall("PubmedArticle/MedlineCitation")
    source = XMLSource(path, "PubmedArticle")
    authors = "MedlineCitation.Article.AuthorList.Author"
    exploded = (
        source
        | Explode(authors, index="at", keep_empty=False)
        | CastTypes({"MedlineCitation.PMID": int})
        | SelectFields(["MedlineCitation.PMID", "at", f"{authors}.LastName"])
    )
    assert [tuple(row.values()) for row in exploded] == [
        (int(citation.findtext("PMID")), at, author.findtext("LastName"))
        for citation in citations
        for at, author in enumerate(citation.findall("Article/AuthorList/Author"))
    ]
    kinds = col("MedlineCitation.Article.PublicationTypeList.PublicationType").list.join("; ")
    assert values(source, kinds) == [
        "; ".join(kind.text for kind in citation.iter("PublicationType")) for citation in citations
    ]


def test_the_works_of_pages_of_json(corpus):
    pages = sorted((corpus.parent / "exports/json/crossref").glob("*.json"))
    works = [work for page in pages for work in json.loads(page.read_bytes())["message"]["items"]]
    source = JSONSource(pages, records="message.items")
    year = col("created")["date-parts"].list.get(0).list.get(0)
    assert values(source, year) == [work["created"]["date-parts"][0][0] for work in works]
    assert values(source, col("author").list.get(-1)["family"]) == [
        (item(work.get("author"), -1) or {}).get("family") for work in works
    ]
    assert values(source, col("author.affiliation.name").list.len().fill_null(0)) == [
        sum(len(author["affiliation"]) for author in work.get("author", [])) for work in works
    ]
