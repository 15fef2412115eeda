"""The engines of a manager, each on a real local cluster of two workers."""

import os
from unittest import mock

import local_clusters
import pytest
from tamis import DaskEngine, MultiProcessEngine, RayEngine


@pytest.fixture(scope="session")
def scratch_home(tmp_path_factory):
    """The environment of any process that starts Ray."""
    return local_clusters.scratch_environment(tmp_path_factory.mktemp("home"))


def _on_ray(environment):
    with local_clusters.ray_cluster(environment):
        yield RayEngine


def _on_dask(environment):
    with local_clusters.dask_cluster(environment) as cluster:
        yield lambda **options: DaskEngine(cluster.scheduler_address, **options)


def _on_processes(environment):
    with mock.patch.dict(os.environ, environment):
        yield MultiProcessEngine


@pytest.fixture(
    scope="module", params=[_on_processes, _on_ray, _on_dask], ids=["processes", "ray", "dask"]
)
def engine(request, scratch_home):
    """``engine(**options)`` makes an engine for a cluster that is already running."""
    yield from request.param(scratch_home)
