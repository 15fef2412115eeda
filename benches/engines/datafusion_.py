"""DataFusion's own Python package: SQL over its own readers, with the schema given."""

from pathlib import Path
from typing import Any

import queries
from case import Engine, Timed
from job import Job, arrow_schema


def query(asked: queries.Query, job: Job) -> Engine:
    def prepare(path: Path) -> Timed:
        from datafusion import SessionContext

        context, schema = SessionContext(), arrow_schema(job.columns)
        context.from_arrow(queries.cities(), "cities")

        def timed() -> Any:
            if path.suffix == ".parquet":
                context.register_parquet("orders", path)
            else:
                register = context.register_csv if path.suffix == ".csv" else context.register_json
                register("orders", path, schema=schema, file_extension=path.suffix)
            return context.sql(asked.sql).to_arrow_table()

        return timed

    return Engine(prepare)
