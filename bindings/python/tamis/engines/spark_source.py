"""The data source, which runs in Spark's planning processes and on its executors."""

from __future__ import annotations

from collections.abc import Iterator
from multiprocessing.connection import Client
from typing import TYPE_CHECKING, Any, ClassVar

from pyspark import TaskContext
from pyspark.sql.datasource import DataSource, DataSourceReader, Filter, InputPartition

from tamis.engines.spark_filters import condition_of
from tamis.engines.spark_types import arrow_schema, spark_schema
from tamis.errors import TamisError

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql.types import StructType

    from tamis.engines.cluster_parts import Part, PartsAndSchema
    from tamis.expr import Expr


class TamisDataSource(DataSource):  # type: ignore[misc]
    #: The address and the key of the user's process, which finds the parts.
    planner: ClassVar[tuple[str, bytes]]
    _found: PartsAndSchema | None = None

    @classmethod
    def name(cls) -> str:
        return "tamis"

    def schema(self) -> StructType:
        self._found = self._ask(None)
        return spark_schema(self._found.schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        """Spark has not called `schema` if the user gave one."""
        wanted = arrow_schema(schema)
        found = self._found or self._ask(wanted)
        # Spark sends this object to every task, which needs only its own part.
        self._found = None
        pushes = self.options.get("push_filters", "").lower() == "true"
        return (FilteringReader if pushes else Reader)(found, wanted)

    def _ask(self, declared: pa.Schema | None) -> PartsAndSchema:
        address, key = self.planner
        with Client(address, authkey=key) as planner:
            planner.send((dict(self.options), declared))
            answer: PartsAndSchema | str = planner.recv()
        if isinstance(answer, str):
            raise TamisError(answer)
        return answer


class Reader(DataSourceReader):  # type: ignore[misc]
    def __init__(self, found: PartsAndSchema, wanted: pa.Schema) -> None:
        self._parts, self._own_schema, self._wanted = found.parts, found.schema, wanted
        self._conditions: list[Expr] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_parts": ()}

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(part) for part in self._parts]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        part: Part = partition.value
        return part.batches(self._wanted, TaskContext.get().cpus(), self._conditions)


class FilteringReader(Reader):
    """Only by choice: Spark keeps one reader for all the uses of a DataFrame.

    Each use is given the rows that pass whichever filters were pushed last.
    """

    def pushFilters(self, filters: list[Filter]) -> Iterator[Filter]:
        for one in filters:
            if (condition := condition_of(one, self._own_schema)) is None:
                yield one
            else:
                self._conditions.append(condition)
