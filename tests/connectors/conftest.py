"""The servers that connectors are tested against, each started once."""

import os

import pytest
import servers
import topics


def _running(server):
    try:
        with server:
            yield server
    except servers.Unavailable as cause:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no {type(server).__name__} server: {cause}")


@pytest.fixture(scope="session")
def postgres():
    yield from _running(servers.Postgres())


@pytest.fixture(scope="session")
def mariadb():
    yield from _running(servers.MariaDB())


@pytest.fixture(scope="session")
def mysql():
    yield from _running(servers.MySQL())


@pytest.fixture(params=["mysql", "mariadb"])
def mysql_family(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def s3():
    yield from _running(servers.S3())


@pytest.fixture(scope="session")
def broker():
    if topics.REAL_BROKER:
        yield topics.REAL_BROKER
    else:
        with topics.mock_cluster() as (address, _):
            yield address


@pytest.fixture
def topic(broker):
    """A new Kafka topic."""
    return topics.Topic(broker)


@pytest.fixture
def doomed():
    """A topic on a mock of its own, which the test may stop."""
    with topics.mock_cluster() as cluster:
        yield topics.Topic(*cluster)
