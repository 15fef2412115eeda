"""Big, messy XML, CSV and JSON exports to Arrow: fast, and never silently wrong."""

from tamis._native import __version__
from tamis.errors import CastError, ParseError, PlanError, SinkError, TamisError, ValidationError
from tamis.expr import Expr, col, lit, when
from tamis.file_sources import (
    ArrowSource,
    CrystalXMLSource,
    CSVSource,
    JSONSource,
    ParquetSource,
    XMLSource,
)
from tamis.pipeline import Pipeline, Report
from tamis.registry import register_format, scan
from tamis.sinks import ArrowSink, CSVSink, JSONSink, ParquetSink, Sink, Writer
from tamis.source import IterSource, ScanPlan, Source
from tamis.stages import (
    CastTypes,
    DropFields,
    Explode,
    FilterRows,
    Flatten,
    Limit,
    MapBatches,
    MapRows,
    RenameFields,
    SelectFields,
    Stage,
    WithFields,
)

__all__ = [
    "ArrowSink",
    "ArrowSource",
    "CSVSink",
    "CSVSource",
    "CastError",
    "CastTypes",
    "CrystalXMLSource",
    "DropFields",
    "Explode",
    "Expr",
    "FilterRows",
    "Flatten",
    "IterSource",
    "JSONSink",
    "JSONSource",
    "Limit",
    "MapBatches",
    "MapRows",
    "ParquetSink",
    "ParquetSource",
    "ParseError",
    "Pipeline",
    "PlanError",
    "RenameFields",
    "Report",
    "ScanPlan",
    "SelectFields",
    "Sink",
    "SinkError",
    "Source",
    "Stage",
    "TamisError",
    "ValidationError",
    "WithFields",
    "Writer",
    "XMLSource",
    "__version__",
    "col",
    "lit",
    "register_format",
    "scan",
    "when",
]
