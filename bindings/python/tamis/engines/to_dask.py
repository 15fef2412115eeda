"""A pipeline as a Dask DataFrame."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tamis.connectors import import_client
from tamis.engines.cluster_parts import Cluster, Part, parts_on
from tamis.engines.cluster_types import converted_schema

if TYPE_CHECKING:
    import pandas as pd

    from tamis.pipeline import Pipeline
else:
    pd = import_client("pandas", "dask")

#: Of the stored input. Dask holds the whole of a partition in memory.
_PART_BYTES = 64 << 20
#: A worker runs a task on each of its threads.
_THREADS = 1


def to_dask(pipeline: Pipeline, parts: int | None) -> Any:
    frames = import_client("dask.dataframe", "dask")
    found = parts_on(Cluster(_slots(), _map, _THREADS, _PART_BYTES), pipeline, parts)
    schema = converted_schema(found.schema, "Dask")
    return frames.from_map(
        read_tamis,
        found.parts,
        args=[schema],
        meta=_to_pandas(schema.empty_table()),
        label="read-tamis",
        enforce_metadata=False,
    )


def _slots() -> int:
    """The threads of the current client's workers, or else those of Dask's local scheduler."""
    try:
        client = import_client("distributed", "dask").get_client()
    except ValueError:
        return os.cpu_count() or 1
    return int(sum(client.nthreads().values()))


def _map(function: Callable[[Any], Any], items: Sequence[Any]) -> Sequence[Any]:
    import dask

    task = dask.delayed(function, name="survey-tamis", pure=False)
    results: Sequence[Any] = dask.compute(*map(task, items))
    return results


def read_tamis(part: Part, schema: pa.Schema, columns: Sequence[str] | None) -> pd.DataFrame:
    """Dask finds the parameter `columns`, and passes those that the query needs."""
    if columns is not None:
        schema = pa.schema([schema.field(name) for name in columns])
    return _to_pandas(pa.Table.from_batches(part.batches(schema, _THREADS), schema))


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=_dtype, date_as_object=False, use_threads=False)


def _dtype(kind: pa.DataType) -> Any:
    """One that does not depend on whether a partition has nulls. None is NumPy's.

    It is never `object`, whose values Dask would turn into text.
    """
    if pa.types.is_integer(kind):
        sign = "U" if pa.types.is_unsigned_integer(kind) else ""
        return pd.api.types.pandas_dtype(f"{sign}Int{kind.bit_width}")
    if pa.types.is_boolean(kind):
        return pd.BooleanDtype()
    if kind in (pa.string(), pa.large_string()):
        return pd.StringDtype("pyarrow")
    in_numpy = (pa.types.is_floating, pa.types.is_timestamp, pa.types.is_date, pa.types.is_duration)
    return None if any(is_kind(kind) for is_kind in in_numpy) else pd.ArrowDtype(kind)
