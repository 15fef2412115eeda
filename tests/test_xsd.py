"""Reading with `xsd=`: bank statements, bad records, many files, frames and the command line."""

import json
import random
import zipfile
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from lxml import etree
from tamis import CastError, FilterRows, JSONSink, ParseError, XMLSource, col
from tamis.cli import main
from xsd_tools import attribute, complex_type, element, restricted, root, schema, sequence

ORDERS = schema(
    root(sequence(element("order", "Order", "unbounded")), "orders")
    + complex_type(
        "Order",
        sequence(
            element("code"),
            element("day", "xs:date"),
            element("at", "xs:dateTime"),
            element("paid", "xs:boolean"),
            element("line", "Line", "unbounded"),
        )
        + attribute("id", "xs:int"),
    )
    + complex_type("Line", sequence(element("price", "Money"), element("tag", most=9)))
    + restricted("Money", "xs:decimal", fractionDigits=2)
)
ABSENT = {"code": None, "day": None, "at": None, "paid": None, "line": None}


def orders(*rows):
    """A document whose order number n is on line n + 1."""
    lines = [f'<order id="{n}">{inner}</order>' for n, inner in enumerate(rows, 1)]
    return "\n".join(["<orders>", *lines, "</orders>"]).encode()


@pytest.fixture(scope="module")
def camt(exports):
    """The schema of version 2, and that version's files."""
    files = sorted((exports / "camt").glob("camt053.v2.*.xml"))
    assert len(files) == 8
    return exports / "camt/camt.053.001.02.xsd", files


def cells(tables, suffix):
    """The values of all the columns whose names end in this."""
    return [
        value
        for table in tables.values()
        for name in table.column_names
        if f".{name}".endswith(suffix)
        for value in table[name].drop_null().to_pylist()
    ]


def test_bank_statements_have_the_same_tables_and_the_totals_of_lxml(camt):
    xsd, files = camt
    together = XMLSource(files, xsd=xsd).tables().to_arrow()
    total = 0
    for file in files:
        tables = XMLSource(file, xsd=xsd).tables().to_arrow()
        assert {name: table.schema for name, table in tables.items()} == {
            name: table.schema for name, table in together.items()
        }
        tree = etree.parse(file)
        (entries,) = (table for name, table in tables.items() if name.endswith("_Ntry"))
        assert entries["Amt.#text"].type == pa.decimal128(38, 5)
        assert entries["Amt.#text"].to_pylist() == [
            Decimal(each.text) for each in tree.iterfind(".//{*}Ntry/{*}Amt")
        ]
        amounts = [Decimal(each.text) for each in tree.iter("{*}Amt") if not len(each)]
        assert sum(cells(tables, ".Amt.#text")) == sum(amounts)
        assert sorted(cells(tables, ".CreDtTm")) == sorted(
            datetime.fromisoformat(each.text.replace("Z", "+00:00"))
            for each in tree.iter("{*}CreDtTm")
        )
        leaves = [each for each in tree.iter("{*}*") if not len(each) and each.text]
        attributes = tree.xpath("//@*[not(namespace-uri())]")
        keys = sum(len(cells(tables, key)) for key in ("._id", "._parent_id", "._index"))
        assert len(cells(tables, "")) - keys == len(leaves) + len(attributes)
        total += sum(amounts)
    assert sum(cells(together, ".Amt.#text")) == total > 0


def test_a_later_version_is_refused_and_not_cut_down(camt):
    xsd, files = camt
    with pytest.raises(ParseError, match=r"camt053\.v4\.xml"):
        XMLSource(files[0].with_name("camt053.v4.xml"), xsd=xsd).tables().to_arrow()


def test_the_columns_do_not_depend_on_the_input():
    line = pa.struct({"price": pa.decimal128(38, 2), "tag": pa.list_(pa.string())})
    for document in (orders(""), orders("<code>1</code><line><tag>a</tag></line>", "")):
        columns = XMLSource(document, "order", xsd=ORDERS).to_arrow().schema
        assert columns.names == ["id", *ABSENT]
        assert columns.types[:3] == [pa.int64(), pa.string(), pa.date32()]
        assert columns.types[4:] == [pa.bool_(), pa.list_(line)]


@pytest.mark.parametrize("row_tag", ["order", "orders/order", None])
def test_given_and_detected_rows(row_tag):
    document = orders("<code>007</code>", "<day>2025-03-04</day>", "<paid>1</paid>")
    source = XMLSource(document, row_tag, xsd=ORDERS)
    assert source.collect() == [
        {**ABSENT, "id": 1, "code": "007"},
        {**ABSENT, "id": 2, "day": date(2025, 3, 4)},
        {**ABSENT, "id": 3, "paid": True},
    ]
    assert [row["id"] for row in source | FilterRows(col("id") > 2)] == [3]


def test_rows_deep_in_the_document():
    document = orders("<line><price>1.5</price></line>", "<line><tag>a</tag></line>")
    assert XMLSource(document, "line", xsd=ORDERS).collect() == [
        {"price": Decimal("1.50"), "tag": None},
        {"price": None, "tag": ["a"]},
    ]


BAD_VALUES = {
    "<day>2025-02-30</day>": "2025-02-30",
    "<paid>perhaps</paid>": "perhaps",
    "<line><price>1.005</price></line>": "1.005",
    "<line><price>1</price></line><line><price>one</price></line>": "one",
}
UNDECLARED = {
    "<colour>red</colour>": "no element <colour> in <order>",
    "<line><colour/></line>": "no element <colour> in <line>",
    '<code kind="x">1</code>': "no attribute kind",
    "<code><b>1</b></code>": "no element <b>",
    "<code>1</code><code>2</code>": "<code> is repeated",
    "<line>loose words</line>": "<line> holds text",
}


def first_error(write, inner, kind):
    """The file whose second order is invalid, and the error that names that order's line."""
    path = write("orders.xml", orders("<code>a</code>", inner, "<code>c</code>"))
    assert not etree.XMLSchema(etree.XML(ORDERS)).validate(etree.parse(path))
    with pytest.raises(kind) as caught:
        XMLSource(path, xsd=ORDERS).tables().to_arrow()
    assert caught.value.file == str(path)
    with pytest.raises(kind) as caught:
        XMLSource(path, "order", xsd=ORDERS).to_arrow()
    assert (caught.value.file, caught.value.line) == (str(path), 3)
    return path, caught.value


def ids_and_reject(source, rejects):
    ids = source.to_arrow(rejects=JSONSink(rejects))["id"].to_pylist()
    (reject,) = map(json.loads, rejects.read_text().splitlines())
    return ids, (reject["source"], reject["line"])


@pytest.mark.parametrize(("inner", "text"), BAD_VALUES.items())
def test_a_bad_value_is_a_bad_record(write, tmp_path, inner, text):
    path, error = first_error(write, inner, CastError)
    assert error.text == text
    source = XMLSource(path, "order", xsd=ORDERS)
    assert ids_and_reject(source, tmp_path / "rejects.jsonl") == ([1, 3], (str(path), 3))


@pytest.mark.parametrize(("inner", "said"), UNDECLARED.items())
def test_what_the_schema_lacks_fails_its_file(write, tmp_path, inner, said):
    path, error = first_error(write, inner, ParseError)
    assert said in error.message
    source = XMLSource([path, write("good.xml", orders(""))], "order", xsd=ORDERS)
    assert ids_and_reject(source, tmp_path / "rejects.jsonl") == ([1], (str(path), 3))


def test_it_is_not_full_validation():
    document = orders(
        "<paid>true</paid><code>out of order</code>" + f"<line>{'<tag/>' * 10}</line>"
    )
    assert not etree.XMLSchema(etree.XML(ORDERS)).validate(etree.XML(document))
    (row,) = XMLSource(document, "order", xsd=ORDERS)
    assert (row["code"], len(row["line"][0]["tag"])) == ("out of order", 10)


def test_times_with_and_without_a_zone_need_time_zone():
    zoned, local = "<at>2025-01-02T03:00:00Z</at>", "<at>2025-01-02T03:00:00</at>"
    # Far enough apart that the start of the document shows only one kind.
    for first, last in ((zoned, local), (local, zoned)):
        document = orders(*[first] * 40_000, last)
        with pytest.raises(CastError, match="time_zone="):
            XMLSource(document, "order", xsd=ORDERS).to_arrow()
    source = XMLSource(orders(zoned, local), "order", xsd=ORDERS, time_zone="Europe/Paris")
    assert [row["at"] for row in source] == [
        datetime(2025, 1, 2, hour, tzinfo=timezone.utc) for hour in (3, 2)
    ]


def random_orders(rng):
    def line():
        tags = "".join(f"<tag>{rng.randrange(99):03}</tag>" for _ in range(rng.randrange(3)))
        return f"<line><price>{rng.randrange(10_000) / 100}</price>{tags}</line>"

    def order():
        day = f"<day>2025-01-{rng.randint(10, 31)}</day>" * rng.randrange(2)
        return day + "".join(line() for _ in range(rng.randrange(4)))

    return orders(*(order() for _ in range(rng.randrange(30))))


@pytest.mark.parametrize("row_tag", [None, "order"])
@pytest.mark.parametrize("packing", ["folder", "zip"])
def test_many_documents_in_blocks_of_any_size(write, tmp_path, every_tuning, packing, row_tag):
    rng = random.Random(3)
    documents = {f"{n}.xml": random_orders(rng) for n in range(6)}
    with zipfile.ZipFile(tmp_path / "zip.zip", "w") as archive:
        for name, content in documents.items():
            archive.writestr(name, content)
            write(f"folder/{name}", content)
    path = tmp_path / ("zip.zip" if packing == "zip" else "folder")
    *_, heads, lines, tags = XMLSource(path, row_tag, xsd=ORDERS).tables().to_arrow().values()

    def rows(table, *names):
        return [tuple(row.values()) for row in table.sort_by("_id").select(names).to_pylist()]

    trees = [etree.XML(content) for content in documents.values()]
    all_orders = [order for tree in trees for order in tree]
    all_lines = [line for order in all_orders for line in order.iter("line")]
    assert rows(heads, "id", "day") == [
        (int(order.get("id")), (day := order.findtext("day")) and date.fromisoformat(day))
        for order in all_orders
    ]
    assert rows(lines, "_parent_id", "price") == [
        (all_orders.index(line.getparent()) + 1, Decimal(line.findtext("price")))
        for line in all_lines
    ]
    assert rows(tags, "_parent_id", "value") == [
        (n, tag.text) for n, line in enumerate(all_lines, 1) for tag in line.iter("tag")
    ]


def test_bank_statements_in_small_blocks(camt, tuning):
    xsd, files = camt
    expected = XMLSource(files, xsd=xsd).tables().to_arrow()
    tuning(block_size=23, run_size=61)
    tables = XMLSource(files, xsd=xsd).tables().to_arrow()
    assert list(tables) == list(expected)
    for name, table in tables.items():
        assert table.sort_by("_id").equals(expected[name].sort_by("_id")), name


TWO_ORDERS = orders("<code>12</code><day>2025-03-04</day>", "<code>13</code>")


def test_a_frame_keeps_the_declared_types(write):
    frame = pd.read_xml(write("orders.xml", TWO_ORDERS), xsd=write("orders.xsd", ORDERS))
    assert list(frame.columns) == ["id", *ABSENT]
    assert frame["code"].tolist() == ["12", "13"]
    assert frame["id"].sum() == 3


def test_the_command_line(write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("orders.xml", TWO_ORDERS)
    write("orders.xsd", ORDERS)
    write("other.xsd", schema(root(""), "urn:other"))
    assert (
        main(["convert", "orders.xml", "o.parquet", "--xsd", "other.xsd", "--xsd=orders.xsd"]) == 0
    )
    assert pq.read_table("o.parquet").to_pylist() == [
        {**ABSENT, "id": 1, "code": "12", "day": date(2025, 3, 4)},
        {**ABSENT, "id": 2, "code": "13"},
    ]
    assert main(["peek", "orders.xml", "--xsd", "orders.xsd"]) == 0
    assert "XMLSource('orders.xml', xsd='orders.xsd')" in capsys.readouterr().out

    assert main(["peek", "orders.xml", "--xsd", "absent.xsd"]) != 0
    assert "absent.xsd" in capsys.readouterr().err
    assert main(["peek", str(write("a.csv", "a\n1\n")), "--xsd", "orders.xsd"]) != 0
    assert "--xsd does not apply to CSV input" in capsys.readouterr().err
