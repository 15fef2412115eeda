"""Workers as Dask tasks."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from typing import Any

import dask
from distributed import Client, Event, LocalCluster, Variable, default_client, get_client

from tamis.etl.task import STATUS_SECONDS, Task

_LOCAL_CLUSTER = {
    "threads_per_worker": 1,
    # Without a host, Dask finds its address by a route to the internet.
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}
#: How long a cancelled task may hold its thread, which Dask cannot take back.
_CANCEL_SECONDS = 1.0


@contextmanager
def connected(address: Any, workers: int, options: Mapping[str, Any]) -> Iterator[tuple[Any, bool]]:
    """A client, and whether its cluster has been started on this machine."""
    if address is None:
        address = dask.config.get("scheduler-address", None)
        with suppress(ValueError):
            address = default_client()
    is_local = address is None
    # They are closed by call, since their contexts must end on the thread that entered them.
    with ExitStack() as stack:
        if is_local:
            address = LocalCluster(**{**deepcopy(_LOCAL_CLUSTER), "n_workers": workers, **options})
            stack.callback(address.close)
        client = address
        if not isinstance(address, Client):
            client = Client(address, set_as_default=False, **({} if is_local else options))
            stack.callback(client.close)
        yield client, is_local


def _run_shard(order: bytes, name: str) -> bytes | None:
    """If its worker dies, Dask calls this again elsewhere, and the same parts are written anew."""
    client = get_client()
    wanted, status = Event(name, client), Variable(name, client)
    if not wanted.is_set():
        return None
    task = Task(order)
    try:
        while not task.wait() and wanted.is_set():
            status.set(task.news())
    finally:
        task.cancel()
    return task.news(_CANCEL_SECONDS)


class DaskWorker:
    def __init__(self, client: Any, order: bytes) -> None:
        name = f"tamis-{uuid.uuid4().hex}"
        self._wanted, self._status = Event(name, client), Variable(name, client)
        self._wanted.set()
        self._status.set(None)
        self._future = client.submit(_run_shard, order, name, key=name, pure=False)
        self._due = 0.0

    def poll(self) -> bytes | None:
        status: bytes | None = None
        if self._future.done():
            status = self._future.result()
        elif time.monotonic() > self._due:
            status, self._due = self._status.get(), time.monotonic() + STATUS_SECONDS
        return status

    def cancel(self) -> None:
        self._wanted.clear()

    def close(self) -> None:
        self._wanted.clear()
        self._future.cancel()
        self._status.delete()
