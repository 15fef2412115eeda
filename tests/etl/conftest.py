"""Real local clusters of two workers, which keep to the loopback interface."""

import os

import pytest
from tamis import DaskEngine, MultiProcessEngine, RayEngine

# Ray reads this when it is imported. Without it, Ray finds its address by a route to the internet.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@pytest.fixture(scope="session")
def scratch_home(tmp_path_factory):
    """The environment of any process that starts Ray.

    Ray would probe the metadata services of three clouds, unless its home holds a cluster's
    configuration. It also keeps a token there.
    """
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _on_ray():
    import ray

    ray.init(
        address="local",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=100 << 20,
    )
    try:
        yield RayEngine
    finally:
        ray.shutdown()


def _on_dask():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield lambda **options: DaskEngine(cluster.scheduler_address, **options)


def _on_processes():
    yield MultiProcessEngine


@pytest.fixture(
    scope="module", params=[_on_processes, _on_ray, _on_dask], ids=["processes", "ray", "dask"]
)
def engine(request, scratch_home):
    """``engine(**options)`` makes an engine for a cluster that is already running."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in scratch_home.items():
            patch.setenv(name, value)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield from request.param()
