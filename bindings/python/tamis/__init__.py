"""Big, messy XML, CSV and JSON exports to Arrow: fast, and never silently wrong."""

from typing import TYPE_CHECKING

from tamis._native import __version__
from tamis.errors import (
    CancelledError,
    CastError,
    ParseError,
    PlanError,
    SinkError,
    TamisError,
    ValidationError,
)
from tamis.expr import Expr, col, lit, when
from tamis.file_sources import (
    ArrowSource,
    CrystalXMLSource,
    CSVSource,
    ExcelSource,
    JSONSource,
    ParquetSource,
    XMLSource,
)
from tamis.pipeline import Pipeline, Report
from tamis.registry import register_format, scan
from tamis.related import Tables
from tamis.sinks import ArrowSink, CSVSink, ExcelSink, JSONSink, ParquetSink, Sink, Writer, XMLSink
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

if TYPE_CHECKING:
    from tamis.connectors.duckdb import DuckDBSink, DuckDBSource
    from tamis.connectors.kafka import KafkaSink, KafkaSource
    from tamis.connectors.sql import SQLSink, SQLSource
    from tamis.engines.to_spark import register_spark
    from tamis.etl.engines import DaskEngine, Engine, MultiProcessEngine, RayEngine
    from tamis.etl.hooks import BaseHook, Entry, EntryStatus
    from tamis.etl.manager import PipeManager
    from tamis.etl.pipe import Pipe
    from tamis.etl.report import PipeReport, PipeStatus
    from tamis.iter_sink import IterSink
    from tamis.validation import Validate
else:
    # Loaded at first use, which keeps `import tamis` quick.
    _LAZY_NAMES = {
        "connectors.duckdb": ("DuckDBSink", "DuckDBSource"),
        "connectors.kafka": ("KafkaSink", "KafkaSource"),
        "connectors.sql": ("SQLSink", "SQLSource"),
        "engines.to_spark": ("register_spark",),
        "etl.engines": ("DaskEngine", "Engine", "MultiProcessEngine", "RayEngine"),
        "etl.hooks": ("BaseHook", "Entry", "EntryStatus"),
        "etl.manager": ("PipeManager",),
        "etl.pipe": ("Pipe",),
        "etl.report": ("PipeReport", "PipeStatus"),
        "iter_sink": ("IterSink",),
        "validation": ("Validate",),
    }

    def __getattr__(name):
        from importlib import import_module

        if name in ("frame", "stream"):
            return import_module(f"tamis.{name}")
        for module, names in _LAZY_NAMES.items():
            if name in names:
                return getattr(import_module(f"tamis.{module}"), name)
        raise AttributeError(f"module 'tamis' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "ArrowSink",
    "ArrowSource",
    "BaseHook",
    "CSVSink",
    "CSVSource",
    "CancelledError",
    "CastError",
    "CastTypes",
    "CrystalXMLSource",
    "DaskEngine",
    "DropFields",
    "DuckDBSink",
    "DuckDBSource",
    "Engine",
    "Entry",
    "EntryStatus",
    "ExcelSink",
    "ExcelSource",
    "Explode",
    "Expr",
    "FilterRows",
    "Flatten",
    "IterSink",
    "IterSource",
    "JSONSink",
    "JSONSource",
    "KafkaSink",
    "KafkaSource",
    "Limit",
    "MapBatches",
    "MapRows",
    "MultiProcessEngine",
    "ParquetSink",
    "ParquetSource",
    "ParseError",
    "Pipe",
    "PipeManager",
    "PipeReport",
    "PipeStatus",
    "Pipeline",
    "PlanError",
    "RayEngine",
    "RenameFields",
    "Report",
    "SQLSink",
    "SQLSource",
    "ScanPlan",
    "SelectFields",
    "Sink",
    "SinkError",
    "Source",
    "Stage",
    "Tables",
    "TamisError",
    "Validate",
    "ValidationError",
    "WithFields",
    "Writer",
    "XMLSink",
    "XMLSource",
    "__version__",
    "col",
    "lit",
    "register_format",
    "register_spark",
    "scan",
    "when",
]
