"""Workers as Ray actors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray

from tamis.etl.task import STATUS_SECONDS, Task

_LOCAL_CLUSTER = {
    "num_gpus": 0,
    # Looking for TPUs asks a cloud's metadata service.
    "resources": {"TPU": 0},
    "include_dashboard": False,
    # Rows never pass through it.
    "object_store_memory": 100 << 20,
}


@contextmanager
def connected(address: str, workers: int, options: Mapping[str, Any]) -> Iterator[None]:
    """The address "local" starts a cluster on this machine."""
    if address == "local":
        options = {**_LOCAL_CLUSTER, "num_cpus": workers, **options}
    try:
        ray.init(address=address, **options)
        yield
    finally:
        ray.shutdown()


class RayWorker:
    def __init__(self, order: bytes, threads: int, is_local: bool) -> None:
        if is_local:
            # An actor that asks for more than there is would wait for ever.
            threads = min(threads, int(ray.cluster_resources().get("CPU", 0)))
        self._actor = ray.remote(num_cpus=threads, max_restarts=0)(Task).remote(order)
        self._asked = self._actor.news.remote(STATUS_SECONDS)

    def poll(self) -> bytes | None:
        if not ray.wait([self._asked], timeout=0)[0]:
            return None
        status: bytes = ray.get(self._asked)
        self._asked = self._actor.news.remote(STATUS_SECONDS)
        return status

    def cancel(self) -> None:
        self._actor.cancel.remote()

    def close(self) -> None:
        ray.kill(self._actor)
