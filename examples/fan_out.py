"""One parse, three outputs: the active orders as Parquet, a list of names as CSV, and a count.

`fan_out.py [REPORT.xml [FOLDER]]`. Memory stays flat however large the report is.
"""

import sys
import tempfile
from pathlib import Path

from tamis import CrystalXMLSource, CSVSink, ParquetSink, col
from tamis.stream import (
    Batch,
    BatchFlow,
    Broadcast,
    GraphBuilder,
    GraphDsl,
    Runtime,
    Sink,
    SinkShape,
    Source,
)


def fan_out(report: Path, folder: Path) -> None:
    active, names = folder / "active.parquet", folder / "names.csv"
    priced = BatchFlow.filter(col("Status") == "Active").with_column(
        "Amount", col("Amount").cast(float), replace=True
    )
    branches = [
        priced.to(Sink.write(ParquetSink(active))),
        BatchFlow.select(["InternalId", "Name"]).to(Sink.write(CSVSink(names))),
        Sink.arrow_count_rows(),
    ]

    def outputs(builder: GraphBuilder) -> SinkShape[Batch]:
        fan = builder.add(Broadcast[Batch](len(branches)))
        for outlet, branch in zip(fan.outlets(), branches, strict=True):
            builder.connect(outlet, builder.add(branch).inlet())
        return SinkShape(fan.inlet())

    job = Source.from_arrow(CrystalXMLSource(report)).to_mat(GraphDsl.create(outputs))
    print(job.explain())
    with Runtime() as runtime:
        in_parquet, in_csv, total = job.run(runtime).wait()
    print(f"{total} orders: {in_parquet} in {active.name}, {in_csv} in {names.name}")


if __name__ == "__main__":
    given = [Path(argument) for argument in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        if given:
            fan_out(given[0], given[1] if given[1:] else Path.cwd())
        else:
            fan_out(Path(__file__).with_name("report.xml"), Path(scratch))
