"""Up to 30,000 XML documents of 1 KB, in a folder and in a zip. The peers take them in a loop."""

import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import writers
from case import Case, Engine, Timed
from engines import lxml_, members, tamis_, xml2arrow_
from shapes import ORDERS

_JOB = ORDERS.job.full()


def _files(folder: Path) -> Iterator[bytes]:
    for name in sorted(os.listdir(folder)):
        with open(f"{folder}/{name}", "rb", buffering=0) as file:
            yield file.read()


def _extracted(path: Path) -> Path:
    folder = path.with_suffix(".parts")
    if not folder.exists():
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(folder)
    return folder


def _given(place: Callable[[Path], Path], engine: Engine) -> Engine:
    return replace(engine, prepare=lambda path: engine.prepare(place(path)))


def _batches(path: Path) -> Timed:
    build = tamis_.pipeline("XMLSource", _JOB, row_tag="row")
    return lambda: sum(batch.num_rows for batch in build(path).to_batches())


def cases() -> Iterator[Case]:
    archive = writers.xml_documents(ORDERS)
    for name, place, each in (("folder", _extracted, _files), ("zip", Path, members)):
        for variant, options in (("given", {"row_tag": "row"}), ("detected", {})):
            engines = {
                "tamis": tamis_.read("XMLSource", _JOB, **options),
                "xml2arrow": xml2arrow_.documents(_JOB, each),
                "lxml": lxml_.documents(_JOB, each),
            }
            engines = {peer: _given(place, engine) for peer, engine in engines.items()}
            yield Case(f"documents/{name}/{variant}", archive, engines)
        streamed = {"tamis": _given(place, Engine(_batches))}
        yield Case(f"memory/documents-{name}/30MB", archive, streamed, size=30)
