"""A pipeline as a Ray Dataset."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tamis.connectors import import_client
from tamis.engines.cluster_parts import Cluster, Part, parts_on
from tamis.engines.cluster_types import converted_schema
from tamis.errors import PlanError

if TYPE_CHECKING:
    from tamis.pipeline import Pipeline

ray = import_client("ray", "ray")
ray_data = import_client("ray.data", "ray")

#: Of the stored input. A task streams its rows, so this only bounds the work that a retry repeats.
_PART_BYTES = 256 << 20
#: What each task asks Ray for.
_CPUS = 1


def to_ray(pipeline: Pipeline, parts: int | None) -> Any:
    if not ray.is_initialized() and "RAY_ADDRESS" not in os.environ:
        # Ray would start a cluster that listens on the network.
        raise PlanError("to_ray needs a Ray cluster", hint="call ray.init(), or set RAY_ADDRESS")
    if not ray.is_initialized():
        ray.init()
    slots = int(ray.cluster_resources().get("CPU", 0)) // _CPUS
    found = parts_on(Cluster(slots, _map, _CPUS, _PART_BYTES), pipeline, parts)
    source = TamisDatasource(found.parts, converted_schema(found.schema, "Ray"))
    # Asked for more blocks than there are parts, Ray would cut them up in a step of its own.
    return ray_data.read_datasource(source, num_cpus=_CPUS, override_num_blocks=len(found.parts))


@ray.remote(num_cpus=_CPUS)  # type: ignore[untyped-decorator]
def survey_tamis(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)


def _map(function: Callable[[Any], Any], items: Sequence[Any]) -> Sequence[Any]:
    results: Sequence[Any] = ray.get([survey_tamis.remote(function, item) for item in items])
    return results


class TamisDatasource(ray_data.Datasource):  # type: ignore[misc, name-defined]
    def __init__(self, parts: Sequence[Part], schema: pa.Schema) -> None:
        super().__init__()
        self._parts, self._schema = parts, schema
        self._is_projected = False

    def estimate_inmemory_data_size(self) -> None:
        return None

    def supports_projection_pushdown(self) -> bool:
        return True

    def get_projection_map(self) -> dict[str, str] | None:
        return {name: name for name in self._schema.names} if self._is_projected else None

    def apply_projection(self, projection_map: Mapping[str, str] | None) -> TamisDatasource:
        if projection_map is None:
            return self
        projected = copy.copy(self)
        # A count asks for no columns, but Ray loses the rows of a block that has none.
        names = list(projection_map) or self._schema.names[:1]
        projected._schema = pa.schema([self._schema.field(name) for name in names])
        projected._is_projected = True
        return projected

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[Any]:
        unknown = ray_data.block.BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None)
        return [
            ray_data.ReadTask(
                _reader(part, self._schema), unknown, self._schema, per_task_row_limit
            )
            for part in self._parts
        ]


def _reader(part: Part, schema: pa.Schema) -> Callable[[], Iterator[pa.Table]]:
    """A retry gives the same tables, so Ray can pass over those that it has had."""

    def read_tamis() -> Iterator[pa.Table]:
        return (pa.Table.from_batches([batch]) for batch in part.batches(schema, _CPUS))

    return read_tamis
