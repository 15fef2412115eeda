"""JSON to Arrow: lines, arrays, irregular records, and real documents repeated to size."""

from collections.abc import Iterator
from typing import Any

import writers
from case import Case
from engines import duckdb_, polars_, pyarrow_, tamis_
from inputs import Input, real
from job import Job
from shapes import ESCAPES, ORDERS


def cases() -> Iterator[Case]:
    yield from _lines("lines", writers.jsonl(ORDERS), ORDERS.job)
    yield from _array()
    yield from _lines("shuffled", writers.jsonl(ORDERS, shuffle=True), ORDERS.job)
    yield from _lines("escapes", writers.jsonl(ESCAPES), ESCAPES.job)
    yield from (_late_key(), _countries(), _jenkins())


def _lines(name: str, file: Input, fused: Job) -> Iterator[Case]:
    for variant, job in fused.variants().items():
        engines = {
            "tamis": tamis_.read("JSONSource", job),
            "polars": polars_.run(polars_.jsonl, job),
            "duckdb": duckdb_.run(duckdb_.JSONL, job),
            "pyarrow": pyarrow_.jsonl(job),
        }
        yield Case(f"json/{name}/{variant}", file, engines)


def _array() -> Iterator[Case]:
    for variant, job in ORDERS.job.variants().items():
        engines = {
            "tamis": tamis_.read("JSONSource", job),
            "polars": polars_.run(polars_.json_array, job),
            "duckdb": duckdb_.run(duckdb_.JSON_ARRAY, job),
        }
        yield Case(f"json/array/{variant}", writers.json_array(ORDERS), engines)


def _late_key() -> Case:
    job = ORDERS.job.full().dates_as_text()
    engines = {
        "tamis": tamis_.read("JSONSource"),
        "polars": polars_.run(polars_.jsonl_inferred, job),
        "duckdb": duckdb_.run(duckdb_.JSONL_INFERRED, job),
        "pyarrow": pyarrow_.jsonl(job, new_keys=True),
    }
    note = "no engine is told of the last row's key, and each is set to find it."
    return Case("json/late-key/full", writers.jsonl(ORDERS, late_key="Late"), engines, note)


def _countries() -> Case:
    file = real("json/countries-mongoexport.jsonl")

    def schema() -> Any:
        from pyarrow import json

        return json.read_json(file.needs).schema

    engines = {
        "tamis": tamis_.read("JSONSource"),
        "polars": polars_.run(polars_.jsonl, schema),
        "duckdb": duckdb_.run(duckdb_.JSONL, schema),
        "pyarrow": pyarrow_.jsonl(schema),
    }
    return Case("json/countries/full", file, engines, "the peers are given the nested schema.")


def _jenkins() -> Case:
    file = real("json/jenkins-jobs-wrapped.json", b'{\n      "name"', b'\n  ],\n  "overall', b",")
    job = Job(dict.fromkeys(("name", "url", "color"), "text"))
    engines = {
        "tamis": tamis_.read("JSONSource", records="jobs"),
        "polars": polars_.run(polars_.json_under("jobs"), job),
        "duckdb": duckdb_.run(duckdb_.json_under("jobs"), job),
    }
    return Case("json/jenkins/full", file, engines)
