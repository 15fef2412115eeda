"""A pipeline as a Spark DataFrame: what happens in the user's process.

Spark plans a Python data source in a process of its own, which cannot start tasks. So that
process asks this one for the parts, through a socket that only this user can open.
"""

from __future__ import annotations

import functools
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener
from typing import TYPE_CHECKING, Any

from tamis.connectors import import_client
from tamis.engines.cluster_parts import Cluster, PartsAndSchema, parts_on
from tamis.errors import PlanError, summary_of, wrong_type

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.pipeline import Pipeline

#: Of the stored input. A task streams its rows, so this only bounds the work that a retry repeats.
_PART_BYTES = 256 << 20
#: The option by which `to_spark` names the parts that it has found.
_FOUND = "tamis.found"


def register_spark(spark: Any) -> None:
    """Makes `spark.read.format("tamis").load(path)` read what `scan(path)` does.

    Spark's options are those of the source, with `format`, `columns`, `parts` and `push_filters`.
    """
    _check_session(spark)
    from tamis.engines.spark_source import TamisDataSource

    planner = _planner()
    with planner.lock:
        # Spark warns of a name that is registered again.
        if not getattr(spark, "_has_tamis", False):
            # A class that cannot be imported is sent by value, and so with the address.
            spark.dataSource.register(type("Tamis", (TamisDataSource,), {"planner": planner.door}))
            spark._has_tamis = True


def to_spark(pipeline: Pipeline, spark: Any, parts: int | None, push_filters: bool) -> Any:
    register_spark(spark)
    from tamis.engines.spark_options import check_can_push_filters

    if push_filters:
        check_can_push_filters(spark)
    name, found = secrets.token_hex(8), _planner().found
    found[name] = _parts(pipeline, spark.sparkContext, parts)
    try:
        options = {_FOUND: name, "push_filters": push_filters}
        return spark.read.format("tamis").options(**options).load()
    finally:
        del found[name]


def _check_session(spark: Any) -> None:
    if not isinstance(spark, import_client("pyspark.sql", "spark").SparkSession):
        if type(spark).__module__.startswith("pyspark.sql.connect"):
            raise PlanError(
                "a Spark Connect session cannot run the tasks that cut the input",
                hint="run the program on the cluster, as with spark-submit",
            )
        raise wrong_type("expected a SparkSession", spark)


def _parts(pipeline: Pipeline, context: Any, parts: int | None) -> PartsAndSchema:
    from tamis.engines.spark_types import spark_schema

    def on_executors(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(context.parallelize(items, len(items)).map(function).collect())

    cpus = max(1, int(float(context.getConf().get("spark.task.cpus", "1"))))
    cluster = Cluster(context.defaultParallelism // cpus, on_executors, cpus, _PART_BYTES)
    found = parts_on(cluster, pipeline, parts)
    # A type that Spark lacks is refused here, and not from inside Spark's planner.
    spark_schema(found.schema)
    return found


class _Planner:
    """Answers Spark's planning processes, which run on the driver's machine."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.found: dict[str, PartsAndSchema] = {}
        key = secrets.token_bytes(32)
        self._listener = Listener(authkey=key, backlog=64)
        self.door = (self._listener.address, key)
        threading.Thread(target=self._listen, name="tamis-spark", daemon=True).start()

    def _listen(self) -> None:
        while True:
            try:
                asker = self._listener.accept()
            except (AuthenticationError, EOFError, OSError):
                # Later reads would hang without this thread. The process may be out of files.
                time.sleep(0.05)
            else:
                threading.Thread(target=self._answer, args=[asker], daemon=True).start()

    def _answer(self, asker: Connection) -> None:
        with asker, suppress(EOFError, ConnectionError):
            options, declared = asker.recv()
            try:
                answer: PartsAndSchema | str = self._plan(options, declared)
            except Exception as error:
                answer = summary_of(error)
            asker.send(answer)

    def _plan(self, options: Mapping[str, str], declared: pa.Schema | None) -> PartsAndSchema:
        from pyspark import SparkContext

        from tamis.engines.spark_options import pipeline_of

        if _FOUND in options:
            return self.found[options[_FOUND]]
        pipeline, parts = pipeline_of(options, declared)
        return _parts(pipeline, SparkContext.getOrCreate(), parts)


@functools.cache
def _planner() -> _Planner:
    return _Planner()
