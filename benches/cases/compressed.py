"""CSV that has to be unpacked or decoded first, beside the peers and beside one thread of Tamis."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import packed
import writers
from case import Case, Engine
from engines import duckdb_, polars_, pyarrow_, tamis_
from shapes import ORDERS

_JOB = ORDERS.job.full()


def _ours(**options: Any) -> dict[str, Engine]:
    return {
        "tamis": tamis_.read("CSVSource", _JOB, **options),
        "tamis-one-thread": tamis_.read("CSVSource", _JOB, threads=1, **options),
    }


def _indexed_bzip2() -> Callable[[Path], Any]:
    import indexed_bzip2

    return lambda path: indexed_bzip2.open(str(path), parallelization=os.cpu_count())


def cases() -> Iterator[Case]:
    csv = writers.csv(ORDERS)
    peers = {
        "polars": polars_.run(polars_.csv, _JOB),
        "duckdb": duckdb_.run(duckdb_.CSV, _JOB),
        "pyarrow": pyarrow_.csv(_JOB),
    }
    for name, file in {
        "gzip": packed.whole(csv, "gz"),
        "gzip-members": packed.in_members(csv, "gz"),
        "gzip-folder": packed.folder(csv, "gz"),
        "zstd": packed.whole(csv, "zst"),
        "zstd-frames": packed.in_members(csv, "zst"),
        "zstd-folder": packed.folder(csv, "zst"),
    }.items():
        yield Case(f"compressed/{name}", file, _ours() | peers)

    bzip2 = {
        "pyarrow": peers["pyarrow"],
        "indexed_bzip2": pyarrow_.csv(_JOB, opener=_indexed_bzip2),
    }
    note = "indexed_bzip2 unpacks on every core, and pyarrow parses what it gives."
    yield Case("compressed/bzip2", packed.whole(csv, "bz2"), _ours() | bzip2, note)

    decoding = {
        "polars": polars_.run(polars_.csv_in("cp1252"), _JOB),
        "duckdb": duckdb_.run(duckdb_.CSV_LATIN_1, _JOB),
        "pyarrow": pyarrow_.csv(_JOB, encoding="cp1252"),
    }
    note = "DuckDB reads it as Latin-1, which is the same for these letters."
    file = packed.encoded(csv, "cp1252")
    yield Case("encoding/cp1252", file, _ours(encoding="cp1252") | decoding, note)
