"""Crystal Reports XML to Arrow: generated shapes, and real exports repeated to size."""

from collections.abc import Iterator
from dataclasses import replace

import writers
from case import Case
from engines import crxml_, lxml_, tamis_
from holdout import HOLDOUT
from inputs import Input, real
from job import Job
from shapes import LONG_TEXT, NUMERIC, OPTIONAL, ORDERS, WIDE, split
from views import by_leaves

_LOGBOOK_COLUMNS = split(
    "Flt1, DepSta1, OutDtTime1, ArrSta1, Fly1, LegGtr1, Model1, AcNum1, EQType1, LeqEq1, Grd1, "
    "DpActOdl1, FuelPerf1, DepPerf1, ArrPerf1, ActualBlock1, ActulaPos1, DlyCode1, "
    "InDateTimeOrMins1"
)
_LOGBOOK = Job(
    dict.fromkeys(_LOGBOOK_COLUMNS, "text")
    | dict.fromkeys(("Fly1", "LegGtr1", "Grd1", "FuelPerf1", "ActualBlock1"), "float")
    | {"OutDtTime1": "datetime", "DepPerf1": "int", "ArrPerf1": "int"},
    where=("DepSta1", "DFW"),
    keep=("Flt1", "OutDtTime1", "Fly1", "ArrPerf1"),
)
_RESTORATION_COLUMNS = split(
    "SURVEYTYPE1, PROJECT1, OVERALLANALYSIS1, REMARKS1, SHORTTEXT071, Subreport1, Subreport2, "
    "Subreport3, Text31, Text33, HelenSmith1, BearbeitungsdatumTrue1, BearbeitungsdatumFalse1, "
    "BearbeitungsdatEndTrue1, BearbeitungsdatEndFalse1"
)
_RESTORATION = Job(
    dict.fromkeys(_RESTORATION_COLUMNS, "text"),
    where=("SURVEYTYPE1", "Zustandsprotokoll"),
    keep=("OVERALLANALYSIS1", "Text31", "Text33", "HelenSmith1"),
)


def cases() -> Iterator[Case]:
    for shape in (ORDERS, NUMERIC, WIDE, LONG_TEXT, OPTIONAL, HOLDOUT):
        yield from _flat(shape.name, writers.crystal(shape), shape.job)
    yield from _flat("indented", writers.crystal(ORDERS, indent=True), ORDERS.job)
    logbook = real("crystal/logbook-nested-groups.xml", b"<Group ", b"<ReportFooter>")
    yield from _flat("logbook", logbook, _LOGBOOK)
    yield from _restoration()


def _flat(name: str, file: Input, fused: Job) -> Iterator[Case]:
    for variant, job in fused.variants().items():
        engines = {"tamis": tamis_.read("CrystalXMLSource", job), "crxml": crxml_.read(job)}
        yield Case(f"crystal/{name}/{variant}", file, engines)


def _restoration() -> Iterator[Case]:
    file = real("crystal/cranach-restoration-raw.xml", b"<Group ", b"</CrystalReport>")
    wrong = "a subreport's Details ends the row that holds it"
    full = {
        "tamis": by_leaves(tamis_.read("CrystalXMLSource")),
        "crxml": replace(crxml_.read(_RESTORATION.full(), whole=True), wrong=wrong),
        "lxml": by_leaves(lxml_.crystal()),
    }
    note = "compares the main report's columns and the values of each subreport field."
    yield Case("crystal/restoration/full", file, full, note)
    fused = {
        "tamis": tamis_.read("CrystalXMLSource", _RESTORATION),
        "crxml": replace(crxml_.read(_RESTORATION, whole=True), wrong=wrong),
        "lxml": lxml_.crystal(_RESTORATION),
    }
    yield Case("crystal/restoration/fused", file, fused, "the filter keeps 16% of the rows.")
