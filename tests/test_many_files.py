"""Many small files as one input, which are read in bundles."""

import csv
import gzip
import json
import random
import shutil
from datetime import date
from decimal import Decimal

import pytest
import tamis
from lxml import etree
from tamis import CastTypes, CSVSource, FilterRows, JSONSource, XMLSource, col

SETTINGS = [
    {},
    {"TAMIS_RUN_SIZE": "900"},
    {"TAMIS_BLOCK_SIZE": "100"},
    {"TAMIS_RUN_SIZE": "3000", "TAMIS_BLOCK_SIZE": "700", "TAMIS_PLAIN_PARSER": "1"},
]


@pytest.fixture(params=SETTINGS, ids=lambda setting: "-".join(setting.values()) or "default")
def tuned(request, monkeypatch):
    for name, value in request.param.items():
        monkeypatch.setenv(name, value)


def invoice(number, rng, lines=None):
    lines = rng.randrange(4) if lines is None else lines
    body = "".join(
        f'\n  <line n="{n}"><sku>S&amp;{rng.randrange(99)}</sku><qty>{rng.randrange(9)}</qty>'
        + ("<note>é</note>" if rng.random() < 0.05 else "")
        + "</line>"
        for n in range(lines)
    )
    owner = f"<owner>O{number}</owner>" if rng.random() < 0.7 else ""
    prolog = rng.choice(["", '<?xml version="1.0"?>\n', "<!DOCTYPE invoice [<!ENTITY e 'x'>]>\n"])
    return f'{prolog}<invoice id="{number}">{body}\n{owner}</invoice>\n'


def write_invoices(folder, count, seed=1):
    rng = random.Random(seed)
    paths = [folder / f"{number:04}.xml" for number in range(count)]
    for number, path in enumerate(paths):
        # One is too large for a bundle.
        path.write_text(invoice(number, rng, 6000 if number == 70 else None), encoding="utf-8")
    return paths


def lines_by_lxml(paths):
    return [
        {
            "id": root.get("id"),
            "owner": root.findtext("owner"),
            "n": line.get("n"),
            "sku": line.findtext("sku"),
            "qty": line.findtext("qty"),
            "note": line.findtext("note"),
            "file": str(path),
            "row": row,
        }
        for path in paths
        for root in [etree.parse(path).getroot()]
        for row, line in enumerate(root.iter("line"), 1)
    ]


def lines(folder, **options):
    return XMLSource(
        folder / "*.xml",
        row_tag="line",
        parents={"id": "invoice/@id", "owner": "invoice/owner"},
        source_column="file",
        row_number_column="row",
        **options,
    )


def rejects_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("threads", [1, 3])
def test_documents_give_the_rows_of_lxml(tmp_path, tuned, threads):
    paths = write_invoices(tmp_path, 150)
    assert lines(tmp_path).to_arrow(threads=threads).to_pylist() == lines_by_lxml(paths)


def test_a_filter_a_limit_and_a_stream_span_documents(tmp_path, tuned):
    expected = lines_by_lxml(write_invoices(tmp_path, 60))
    filtered = lines(tmp_path) | FilterRows(col("qty") == "3")
    assert filtered.to_arrow().to_pylist() == [row for row in expected if row["qty"] == "3"]
    late = lines(tmp_path) | FilterRows(col("row") == 2)
    assert late.to_arrow().to_pylist() == [row for row in expected if row["row"] == 2]
    for count in [1, 7, 40]:
        first = (lines(tmp_path) | tamis.Limit(count)).to_arrow().to_pylist()
        assert [row["sku"] for row in first] == [row["sku"] for row in expected[:count]]
    assert list(lines(tmp_path)) == expected


def test_small_documents_share_batches(tmp_path):
    write_invoices(tmp_path, 60)
    assert lines(tmp_path).to_arrow().column("sku").num_chunks < 5


def test_a_path_of_parents_that_no_document_has_is_refused(tmp_path):
    write_invoices(tmp_path, 20)
    source = XMLSource(tmp_path / "*.xml", row_tag="line", parents={"o": "invoice/ownr"})
    with pytest.raises(tamis.PlanError, match="finds nothing at"):
        source.to_arrow()


def test_a_row_tag_that_no_document_has_is_refused(tmp_path):
    write_invoices(tmp_path, 20)
    with pytest.raises(tamis.TamisError, match="matches no element"):
        XMLSource(tmp_path / "*.xml", row_tag="item").to_arrow()


DAMAGE = {
    0: lambda text: text[:-6],
    3: lambda text: b"",
    4: lambda text: b"%PDF-1.4 \xff\xfe",
    31: lambda text: b"<html><body>502 Bad Gateway</body></html>",
    32: lambda text: b"<invoice><line><late>1</late></line><line></invoice>",
    50: lambda text: gzip.compress(text)[:-9],
    70: lambda text: text.replace(b"</invoice>", b"</other>"),
    99: lambda text: b"<receipt><total>1</total></receipt>",
}


@pytest.mark.parametrize("stream", [False, True])
def test_a_damaged_file_is_one_reject_and_gives_no_rows(tmp_path, tuned, stream):
    paths = write_invoices(tmp_path, 100)
    for number, damage in DAMAGE.items():
        paths[number].write_bytes(damage(paths[number].read_bytes()))
    rejects = tmp_path / "rejects.jsonl"
    source = lines(tmp_path)
    sink = tamis.JSONSink(rejects)
    rows = list(source.iter_rows(rejects=sink)) if stream else source.collect(rejects=sink)
    good = [path for number, path in enumerate(paths) if number not in DAMAGE]
    assert rows == lines_by_lxml(good)
    assert [reject["source"] for reject in rejects_in(rejects)] == [str(paths[n]) for n in DAMAGE]


@pytest.mark.parametrize("number", [0, 4, 31, 32, 70])
def test_without_rejects_a_damaged_file_is_an_error_that_names_it(tmp_path, number):
    paths = write_invoices(tmp_path, 80)
    paths[number].write_bytes(DAMAGE[number](paths[number].read_bytes()))
    with pytest.raises(tamis.ParseError, match=paths[number].name):
        XMLSource(tmp_path / "*.xml", row_tag="line").to_arrow()


@pytest.mark.parametrize("later", [False, True])
def test_a_bad_value_has_its_own_file_and_line(tmp_path, tuned, later):
    paths = write_invoices(tmp_path, 40)
    expected = []
    for path in paths:
        path.write_bytes(path.read_bytes().replace(b"<qty>7<", b"<qty>seven<"))
        bad = etree.parse(path).xpath("//line[qty='seven']")
        expected += [(str(path), line.sourceline) for line in bad]
    rejects = tmp_path / "rejects.jsonl"
    source = XMLSource(tmp_path / "*.xml", row_tag="line")
    if later:
        source = source | tamis.MapRows(dict)
    (source | CastTypes({"qty": int})).to_arrow(rejects=tamis.JSONSink(rejects))
    assert len(expected) > 3
    assert [(reject["source"], reject["line"]) for reject in rejects_in(rejects)] == expected


def test_csv_files_with_other_columns_and_a_damaged_one(tmp_path, tuned):
    rng, expected = random.Random(2), []
    for number in range(80):
        names = rng.choice([["a", "b", "c"]] * 6 + [["c", "a", "b"], ["a", "b"]])
        values = ["x", "1", 'say "hi"', "two\nlines", "a,b"]
        rows = [{name: rng.choice(values) for name in names} for _ in range(rng.randrange(5))]
        path = tmp_path / f"{number:03}.csv"
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(rows)
        if number in (0, 33):
            path.write_bytes(b"a,b,odd\n1,2,3\n4,\xff,6\n")
        else:
            expected += [{"c": None, **row, "file": str(path)} for row in rows]
    rejects = tmp_path / "rejects.jsonl"
    table = CSVSource(tmp_path / "*.csv", source_column="file").to_arrow(
        rejects=tamis.JSONSink(rejects)
    )
    assert table.to_pylist() == expected
    assert [(r["source"][-7:], r["line"]) for r in rejects_in(rejects)] == [
        ("000.csv", 3),
        ("033.csv", 3),
    ]


def test_nested_json_documents_plain_and_compressed(tmp_path, tuned):
    rng, expected = random.Random(3), []
    for number in range(90):
        # One holds far more text than its size shows.
        count = 40_000 if number == 45 else rng.randrange(4)
        tags = [{"k": "\\é" * 8}] * (number % 3)
        rows = [{"id": number, "tags": tags, "at": {"x": 1}} for _ in range(count)]
        text = json.dumps(rows).encode()
        (tmp_path / f"{number:03}.json").write_bytes(
            gzip.compress(text) if number % 5 == 0 else text
        )
        expected += rows
    source = JSONSource(tmp_path / "*.json")
    assert source.to_arrow().to_pylist() == expected


def folder_of(tmp_path, *documents):
    for number, document in enumerate(documents):
        (tmp_path / f"{number}.xml").write_text(document)
    return tmp_path / "*.xml"


def test_the_rows_are_detected_in_all_documents_together(tmp_path, tuned):
    """Alone, the first would give its lines, and the last has no rows."""
    line = "<line><sku>a</sku></line>"
    pattern = folder_of(
        tmp_path,
        f"<export><sale><id>1</id>{line * 9}</sale></export>",
        f"<x:export xmlns:x='u'><sale><id>2</id>{line}</sale><sale><id>3</id></sale></x:export>",
        "<monday><sale><id>4</id></sale></monday>",
        "<export/>",
    )
    assert [row["id"] for row in XMLSource(pattern)] == ["1", "2", "3", "4"]


def test_a_rival_in_one_document_is_a_question(tmp_path):
    sales, refunds = "<sale><id>1</id></sale>" * 3, "<refund><of>1</of></refund>" * 2
    pattern = folder_of(tmp_path, *[f"<d>{sales}</d>"] * 40, f"<d>{sales}{refunds}</d>")
    with pytest.raises(tamis.ParseError, match=r'row_tag="sale".*row_tag="refund"'):
        XMLSource(pattern).collect(rejects=tamis.JSONSink(tmp_path / "rejects.jsonl"))
    assert XMLSource(pattern, row_tag="refund").count() == 2


def test_documents_in_which_nothing_stands_out_are_the_rows(tmp_path):
    pattern = folder_of(tmp_path, *(f"<person><id>{n}</id><name>x</name></person>" for n in "123"))
    assert XMLSource(pattern).collect() == [{"id": n, "name": "x"} for n in "123"]


def test_a_document_without_the_detected_rows_is_of_another_kind(tmp_path):
    orders = "<orders><order><id>1</id></order></orders>"
    pattern = folder_of(tmp_path, "<people><person><id>9</id></person></people>", orders, orders)
    with pytest.raises(tamis.ParseError, match=r"0\.xml.*<people>"):
        XMLSource(pattern).collect()
    rejects = tmp_path / "rejects.jsonl"
    assert XMLSource(pattern).collect(rejects=tamis.JSONSink(rejects)) == [{"id": "1"}] * 2
    assert [reject["source"][-5:] for reject in rejects_in(rejects)] == ["0.xml"]
    assert XMLSource(pattern, row_tag="order").count() == 2


def test_a_tag_is_only_a_slip_if_no_document_has_it(tmp_path):
    pattern = folder_of(tmp_path, "<d><node n='1'/><ways n='2'/></d>", "<d><way n='3'/></d>")
    assert XMLSource(pattern, row_tag=["node", "way"]).collect() == [{"n": "1"}, {"n": "3"}]
    with pytest.raises(tamis.PlanError, match='did you mean "node"'):
        XMLSource(pattern, row_tag=["nodee", "way"]).collect()


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_bank_statements_of_three_versions_make_one_table_of_entries(corpus, tmp_path, packed):
    folder = corpus.parent / "exports/camt"
    expected = [
        {
            "iban": statement.findtext("{*}Acct/{*}Id/{*}IBAN"),
            "other": statement.findtext("{*}Acct/{*}Id/{*}Othr/{*}Id"),
            "Amt": Decimal(entry.findtext("{*}Amt")),
            "Amt.Ccy": entry.find("{*}Amt").get("Ccy"),
            "BookgDt.Dt": date.fromisoformat(entry.findtext("{*}BookgDt/{*}Dt")),
        }
        for path in sorted(folder.glob("*.xml"))
        for statement in etree.parse(path).iter("{*}Stmt")
        for entry in statement.iter("{*}Ntry")
    ]
    assert all(row["iban"] or row["other"] for row in expected)
    source = XMLSource(
        shutil.make_archive(tmp_path / "camt", "zip", folder) if packed else folder,
        row_tag="Ntry",
        parents={"iban": "Stmt/Acct/Id/IBAN", "other": "Stmt/Acct/Id/Othr/Id"},
    )
    entries = (
        source
        | tamis.SelectFields(["iban", "other", "Amt", "Amt.Ccy", "BookgDt.Dt"])
        | CastTypes({"Amt": Decimal, "BookgDt.Dt": date})
    )
    assert entries.collect() == expected
