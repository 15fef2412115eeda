"""Workers as Ray actors."""

from __future__ import annotations

import os
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants

from tamis.etl.task import NEWS_SECONDS, Task

_LOCAL_CLUSTER = {
    "num_gpus": 0,
    # Looking for TPUs asks a cloud's metadata service.
    "resources": {"TPU": 0},
    "include_dashboard": False,
    "_node_ip_address": "127.0.0.1",
    # Rows never pass through it.
    "object_store_memory": 100 << 20,
}


@contextmanager
def connected(address: str | None, workers: int, options: Mapping[str, Any]) -> Iterator[bool]:
    """Says whether it has started a cluster on this machine."""
    if ray.is_initialized():
        yield False
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        if address == "local":
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tamis-ray-")))
            _forget_token()
            stack.callback(_forget_token)
            stack.callback(ray.shutdown)
            with _keeping_to_this_machine(home):
                ray.init(address=address, **{**_LOCAL_CLUSTER, "num_cpus": workers, **options})
        else:
            stack.callback(ray.shutdown)
            ray.init(address=address, **options)
        yield address == "local"


def _forget_token() -> None:
    """Ray keeps a cluster's token in its home, and would go on using the first that it read."""
    if loader := getattr(ray._raylet, "AuthenticationTokenLoader", None):
        loader.instance().reset_cache()


@contextmanager
def _keeping_to_this_machine(home: Path) -> Iterator[None]:
    """Ray's processes would report usage, and find their address by a route to the internet.

    They would also probe the metadata services of three clouds, unless their home holds a
    cluster's configuration. So they get a home of their own.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    # This process read the last of those variables when it imported Ray.
    was_enabled, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = was_enabled
        for name in settings.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


class _Actor(Task):
    def __init__(self, order: bytes, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        super().__init__(order)


class RayWorker:
    def __init__(self, order: bytes, threads: int, is_local: bool) -> None:
        if is_local:
            # An actor that asks for more than there is would wait for ever.
            threads = min(threads, int(ray.cluster_resources().get("CPU", 0)))
        actors = ray.remote(num_cpus=threads, max_restarts=0)(_Actor)
        self._actor = actors.remote(order, {"HOME": str(Path.home())} if is_local else {})
        self._asked = self._actor.news.remote(NEWS_SECONDS)

    def poll(self) -> bytes | None:
        if not ray.wait([self._asked], timeout=0)[0]:
            return None
        news: bytes = ray.get(self._asked)
        self._asked = self._actor.news.remote(NEWS_SECONDS)
        return news

    def cancel(self) -> None:
        self._actor.cancel.remote()

    def close(self) -> None:
        ray.kill(self._actor)
