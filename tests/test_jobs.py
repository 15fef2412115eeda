"""Whole jobs on real files, written as the manual teaches, and checked without Tamis."""

import csv
import sqlite3
import xml.etree.ElementTree as ET
from collections import Counter
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from tamis import (
    CastTypes,
    CrystalXMLSource,
    CSVSource,
    FilterRows,
    Flatten,
    ParseError,
    RenameFields,
    SelectFields,
    SQLSink,
    WithFields,
    XMLSource,
    col,
    when,
)
from tamis.cli import main


def value(element, name):
    """The raw value of the first Crystal field of that name below the element."""
    return element.findtext(f".//{{*}}Field[@Name='{name}']/{{*}}Value")


def minutes(clock):
    """The logbook writes 2 hours and 12 minutes as 2.12."""
    hours, hundredths = divmod(int(Decimal(clock or 0) * 100), 100)
    return hours * 60 + hundredths


def test_logbook_to_totals_per_month(corpus):
    path = corpus / "crystal/logbook-nested-groups.xml"
    log = pd.read_xml(path, parse_dates=["OutDtTime1"])
    clock = (log.ActualBlock1 * 100).round()
    log["minutes"] = clock // 100 * 60 + clock % 100
    months = log.groupby(log.OutDtTime1.dt.to_period("M"))
    totals = months.agg(legs=("Flt1", "size"), minutes=("minutes", "sum")).collect()

    legs, flown = Counter(), Counter()
    for leg in ET.parse(path).iterfind(".//{*}Details"):
        month = value(leg, "OutDtTime1")[:7]
        legs[month] += 1
        flown[month] += minutes(value(leg, "ActualBlock1"))
    assert [(str(month), *rest) for month, *rest in totals.itertuples()] == [
        (month, legs[month], flown[month]) for month in sorted(legs)
    ]
    assert totals.minutes.iloc[0] == minutes(value(ET.parse(path), "SumofActualBlock2"))


def test_totals_by_month():
    days = pd.read_csv(b"day,n\n2025-01-31,1\n2025-01-02,2\n2025-03-01,4\n", parse_dates=["day"])
    expected = dict(zip(pd.date_range("2025-01", "2025-03", freq="MS"), [3, 0, 4], strict=True))
    assert days.resample("MS", on="day")["n"].sum().to_dict() == expected
    assert days.groupby(pd.Grouper(key="day", freq="MS"))["n"].sum().to_dict() == expected


def test_museum_export_to_two_joinable_tables(corpus, tmp_path):
    path, database = corpus / "crystal/cranach-graphics-indented.xml", tmp_path / "museum.db"
    with pytest.raises(ParseError, match='row_tag="Group"'):
        CrystalXMLSource(path).count()
    keyed = RenameFields({"OBJECTID1": "work"}) | CastTypes({"work": int})
    works = CrystalXMLSource(path, row_tag="Group") | keyed
    titles = CrystalXMLSource(path, subreport="Subreport6", groups=["OBJECTID1"]) | keyed
    (works | SelectFields(["work", "Inventarnummer1"])).write(SQLSink(database, "works"))
    titles.write(SQLSink(database, "titles"))

    expected = [
        (int(Decimal(value(work, "OBJECTID1"))), value(work, "Inventarnummer1"), name)
        for work in ET.parse(path).iterfind("{*}Group")
        for title in work.iterfind(".//{*}Subreport[@Name='Subreport6']/{*}Details")
        for name in [value(title, "TITLE1")]
    ]
    query = "SELECT work, Inventarnummer1, TITLE1 FROM titles JOIN works USING (work)"
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute(f"{query} ORDER BY titles.rowid").fetchall() == expected
    assert len(expected) > works.count() > 1


def test_museum_surveys_and_their_findings_from_the_shell(corpus, tmp_path, capsys):
    path = corpus / "crystal/cranach-restoration-raw.xml"
    surveys, findings = tmp_path / "surveys.parquet", tmp_path / "findings.parquet"
    for target, flags in (
        (surveys, "--groups --cast OBJECTID2=int --select survey,OBJECTID2"),
        (findings, "--select survey,Subreport2 --explode Subreport2 --flatten"),
    ):
        numbered = ["--row-number-column", "survey", *flags.split()]
        assert main(["convert", str(path), str(target), *numbered]) == 0
    query = f"""SELECT survey, OBJECTID2, count(*) FROM '{surveys}' JOIN '{findings}' USING (survey)
        GROUP BY survey, OBJECTID2 ORDER BY survey"""
    assert main(["sql", query, "--out-no-header"]) == 0

    expected = [
        (int(Decimal(value(work, "OBJECTID2"))), len(items))
        for work in ET.parse(path).iterfind("{*}Group")
        for survey in work.iterfind("{*}Details")
        for items in [survey.findall(".//{*}Subreport[@Name='Subreport2']/{*}Details")]
    ]
    assert capsys.readouterr().out.split() == [
        f"{number},{work},{items}" for number, (work, items) in enumerate(expected, 1)
    ]


def test_election_results_to_a_sheet_by_party(corpus, tmp_path):
    path = corpus / "csv/de-election-2025-semicolon.csv"
    results = pd.read_csv(path)
    votes = results.query("Gebietsart == 'Land' and Gruppenart == 'Partei' and Stimme == 2")
    table = votes.pivot_table(
        index="Gruppenname", columns="Gebietsname", values="Anzahl", aggfunc="sum"
    )
    table.to_excel(tmp_path / "parties.xlsx")

    rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()[9:], delimiter=";")
    expected = {
        (row["Gruppenname"], row["Gebietsname"]): int(row["Anzahl"])
        for row in rows
        if (row["Gebietsart"], row["Gruppenart"], row["Stimme"]) == ("Land", "Partei", "2")
        and row["Anzahl"]
    }
    (_, *states), *parties = openpyxl.load_workbook(tmp_path / "parties.xlsx").active.values
    assert len(states) == 16
    assert expected == {
        (party, state): count
        for party, *counts in parties
        for state, count in zip(states, counts, strict=True)
        if count
    }


def test_hospital_spending_to_exact_totals_per_supplier(corpus):
    path, amount = corpus / "csv/uk-nhs-spend-cp1252.csv", "Amount in Sterling"
    with pytest.raises(ParseError, match='encoding="cp1252"'):
        CSVSource(path).count()
    late = (
        CSVSource(path, encoding="cp1252")
        | CastTypes({"Date": date, amount: Decimal})
        | FilterRows(col("Date") >= date(2014, 1, 15))
    )
    totals = late.to_frame().groupby("Supplier")[amount].sum().to_dict()

    lines = path.read_text(encoding="cp1252").splitlines()
    header = next(n for n, line in enumerate(lines) if line.startswith("Department Family"))
    expected = Counter()
    for row in csv.DictReader(lines[header:]):
        if row["Date"] and datetime.strptime(row["Date"], "%d/%m/%Y") >= datetime(2014, 1, 15):
            expected[row["Supplier"]] += Decimal(row[amount])
    assert totals == dict(expected)
    assert len(totals) > 10


def test_bank_statements_to_a_signed_ledger(corpus, tmp_path):
    path = corpus / "xml/camt053-v2-multi-statement.xml"
    around = {"statement": "Stmt/Id", "iban": "Stmt/Acct/Id/IBAN"}
    amount = col("Amt.#text").cast(Decimal)
    ledger = (
        XMLSource(path, row_tag="Ntry", parents=around)
        | Flatten()
        | WithFields(
            day=col("BookgDt.Dt").cast(date),
            amount=when(col("CdtDbtInd") == "DBIT").then(-amount).otherwise(amount),
        )
        | SelectFields(["statement", "iban", "day", "amount"])
    )
    ledger.to_parquet(tmp_path / "ledger.parquet")

    def text(element, steps):
        return element.findtext("/".join("{*}" + step for step in steps.split("/")))

    signs = {"CRDT": 1, "DBIT": -1}
    expected = [
        {
            "statement": text(statement, "Id"),
            "iban": text(statement, "Acct/Id/IBAN"),
            "day": date.fromisoformat(text(entry, "BookgDt/Dt")),
            "amount": Decimal(text(entry, "Amt")) * signs[text(entry, "CdtDbtInd")],
        }
        for statement in ET.parse(path).iterfind(".//{*}Stmt")
        for entry in statement.iterfind("{*}Ntry")
    ]
    assert pq.read_table(tmp_path / "ledger.parquet").to_pylist() == expected
    assert {row["amount"] > 0 for row in expected} == {True, False}
