"""Times reads of CSV and Parquet from MinIO on loopback, on Tamis and polars."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import worker
import writers
from case import Case, Engine, Timed
from engines import polars_, tamis_
from inputs import HERE
from measure import measure
from packed import as_parquet
from report import Report
from shapes import ORDERS

_BUCKET = "TAMIS_BENCH_BUCKET"


@contextmanager
def serving(paths: list[Path]) -> Iterator[None]:
    """The workers find the server through the AWS variables."""
    sys.path.append(str(HERE.parent / "tests" / "connectors"))
    from servers import S3

    with S3() as server:
        for path in paths:
            server.client().upload_file(path, server.bucket, path.name)
        os.environ.update(server.environment, AWS_ALLOW_HTTP="true", **{_BUCKET: server.bucket})
        yield


def from_s3(engine: Engine) -> Engine:
    def prepare(path: Path) -> Timed:
        # Otherwise polars could read the copy that it downloaded in an earlier run.
        os.environ["POLARS_TEMP_DIR"] = str(Path("polars").resolve())
        return engine.prepare(f"s3://{os.environ[_BUCKET]}/{path.name}")

    return replace(engine, prepare=prepare)


# Without a provider, polars takes the keys as they are instead of loading boto3.
def _polars_csv(pl: Any, url: Path, schema: Any) -> Any:
    return pl.scan_csv(url, schema=schema, credential_provider=None)


def _polars_parquet(pl: Any, url: Path, _: Any) -> Any:
    return pl.scan_parquet(url, credential_provider=None)


def cases() -> list[Case]:
    text = writers.csv(ORDERS)
    formats = {
        "csv": (text, "CSVSource", _polars_csv),
        "parquet": (as_parquet(text, ORDERS.job), "ParquetSource", _polars_parquet),
    }
    return [
        Case(
            f"s3/{name}/{variant}",
            file,
            {"tamis": from_s3(tamis_.read(source, job)), "polars": from_s3(polars_.run(scan, job))},
            cold_only=True,  # polars may keep what it has downloaded
        )
        for name, (file, source, scan) in formats.items()
        for variant, job in ORDERS.job.variants().items()
    ]


def main() -> int:
    """The script is also its own worker."""
    own = cases()
    worker.CASES.update({case.name: case for case in own})
    if sys.argv[1:] and sys.argv[1] in worker.CASES:
        worker.main(*sys.argv[1:])
        return 0
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--size", type=int, default=200, metavar="MB", help="of the rows as CSV (default 200)")
    add("--repeat", type=int, default=3, metavar="N", help="processes per engine (default 3)")
    add("--markdown", action="store_true", help="print a Markdown table")
    args = parser.parse_args()
    if min(args.size, args.repeat) < 1:
        parser.error("--size and --repeat must be at least 1")
    report, failed, itself = Report(args.markdown), False, Path(__file__).resolve()
    report.start(args.size, args.repeat)
    with serving(sorted({case.input.path(args.size) for case in own})):
        for case in own:
            results = measure(case, list(case.engines), args.size, args.repeat, worker=itself)
            report.add(case, results)
            failed |= any(result.problem for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
