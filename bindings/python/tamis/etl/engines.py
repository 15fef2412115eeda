"""Where a `PipeManager`'s workers run: in local processes, on Ray or on Dask."""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from tamis._types import store_options
from tamis.connectors import import_client
from tamis.errors import PlanError
from tamis.etl.parts import Storage
from tamis.sinks import StorageOptions

if TYPE_CHECKING:
    from typing_extensions import Self


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Worker(Protocol):
    """The driver's handle on a `tamis.etl.task.Task` in another process. No method waits for it."""

    def poll(self) -> bytes | None:
        """The task's latest `news()`, or None. It raises if the worker is lost."""

    def cancel(self) -> None:
        """Has the task's `cancel()` called."""

    def close(self) -> None:
        """Frees the worker, and ends the task if that can be done."""


class Engine:
    """Runs a manager's workers. A subclass implements `launch`, and perhaps `connect`.

    A cluster that it starts lasts for one run, or for all the runs inside `with engine:`.

    Args:
        storage: A folder, or a prefix in an object store, that the driver and every worker can read
            and write, for the workers' results. By default, that of the output.
        storage_options: For an object store, as for a sink.
    """

    #: Whether every worker is known to be on this machine, once it is connected.
    is_local = False

    def __init__(
        self,
        *,
        storage: str | os.PathLike[str] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._storage = None
        if storage is not None:
            place = os.path.expanduser(storage)
            place = place if "://" in place else os.path.abspath(place)
            self._storage = Storage(place, store_options(storage_options))
        elif storage_options is not None:
            raise TypeError("storage_options= needs storage=")
        self._lock, self._users, self._connection = threading.Lock(), 0, ExitStack()

    def connect(self, workers: int) -> AbstractContextManager[object]:
        """Joins a cluster, or starts one of this size, for as long as the context lasts."""
        return nullcontext()

    def launch(self, order: bytes, threads: int) -> Worker:
        """Starts `Task(order)` in a worker, where it will keep this many cores busy."""
        raise NotImplementedError(f"{type(self).__name__} must implement launch(order, threads)")

    def __enter__(self) -> Self:
        self._acquire(cores())
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._connection.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _acquire(self, workers: int) -> None:
        with self._lock:
            if not self._users:
                self._connection.enter_context(self.connect(workers))
            self._users += 1

    def _threads_each(self, workers: int) -> int:
        return 1


class MultiProcessEngine(Engine):
    """A new Python process for each worker. They never import the main script."""

    is_local = True

    def launch(self, order: bytes, threads: int) -> Worker:
        from tamis.etl.on_processes import ProcessWorker

        return ProcessWorker(order)

    def _threads_each(self, workers: int) -> int:
        return max(cores() // workers, 1)


class _ClusterEngine(Engine):
    def __init__(
        self,
        address: Any = None,
        *,
        storage: str | os.PathLike[str] | None = None,
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> None:
        super().__init__(storage=storage, storage_options=storage_options)
        self._address, self._options = address, options
        self._check_installed()

    def _check_installed(self) -> None:
        raise NotImplementedError


class RayEngine(_ClusterEngine):
    """A Ray actor for each worker.

    It uses the cluster that Ray is connected to, or else the one at `address` or `RAY_ADDRESS`.
    Without any, it starts one on the loopback interface. Other options go to `ray.init`.
    """

    def _check_installed(self) -> None:
        # Ray reads its settings when it is imported, which therefore waits for `connect`.
        if importlib.util.find_spec("ray") is None:
            import_client("ray", "ray")

    @contextmanager
    def connect(self, workers: int) -> Iterator[None]:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            self.is_local = False
            yield
            return
        address = self._address or os.environ.get("RAY_ADDRESS") or "local"
        self.is_local = address == "local"
        if self.is_local:
            _keep_ray_on_loopback()
        from tamis.etl.on_ray import connected

        with connected(address, workers, self._options):
            yield

    def launch(self, order: bytes, threads: int) -> Worker:
        from tamis.etl.on_ray import RayWorker

        return RayWorker(order, threads, self.is_local)


def _keep_ray_on_loopback() -> None:
    """By default, Ray on Linux listens on the machine's outward address and reports its usage."""
    setting = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
    if sys.platform == "linux" and "ray" in sys.modules and setting not in os.environ:
        raise PlanError(
            "Ray has been imported already, so a cluster started now would be open to the network",
            hint=f"set {setting}=0 before importing Ray, or call ray.init() yourself",
        )
    os.environ.setdefault(setting, "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


class DaskEngine(_ClusterEngine):
    """A Dask task for each worker.

    `address` is a scheduler's address, a cluster or a `Client`; by default, the current client.
    Without any, it starts a cluster that keeps to this machine. Other options go to
    `LocalCluster` then, and otherwise to `Client`.
    """

    def _check_installed(self) -> None:
        import_client("distributed", "dask")

    @contextmanager
    def connect(self, workers: int) -> Iterator[None]:
        from tamis.etl.on_dask import connected

        with connected(self._address, workers, self._options) as (self._client, self.is_local):
            yield

    def launch(self, order: bytes, threads: int) -> Worker:
        from tamis.etl.on_dask import DaskWorker

        return DaskWorker(self._client, order)
