"""Real clusters of two workers, which keep to the loopback interface."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads this when it is imported. Without it, Ray finds its address by a route to the internet.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def scratch_environment(home):
    """The environment of any process that starts a cluster, with an empty folder as its home.

    Ray would probe the metadata services of three clouds, unless its home holds a cluster's
    configuration. It also keeps a token there.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def ray_cluster(environment, store_bytes=100 << 20):
    with mock.patch.dict(os.environ, environment):
        os.environ.pop("RAY_ADDRESS", None)
        import ray

        ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            object_store_memory=store_bytes,
        )
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def dask_cluster(environment):
    from distributed import LocalCluster

    with (
        mock.patch.dict(os.environ, environment),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster


def has_java():
    return "JAVA_HOME" in os.environ or shutil.which("java") is not None


@contextmanager
def spark_session(environment, settings=()):
    """Each executor is a JVM of its own, with one core."""
    import pyspark

    # Workers keep their files in Spark's home, which would be the installed package.
    home = Path(environment["HOME"], "spark")
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    variables = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        # The session starts once both executors have.
        "spark.cores.max": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
        **dict(settings),
    }
    with mock.patch.dict(os.environ, {**environment, **variables}):
        from pyspark.sql import SparkSession

        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session
