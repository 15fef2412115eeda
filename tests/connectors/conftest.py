"""The servers that connectors are tested against, each started once."""

import clouds
import pytest
import servers
import topics
from dataset_places import place  # noqa: F401
from each_database import ALL, SERVERS, Database


@pytest.fixture(scope="session")
def postgres():
    yield from servers.running(servers.Postgres())


@pytest.fixture(scope="session")
def mariadb():
    yield from servers.running(servers.MariaDB())


@pytest.fixture(scope="session")
def mysql():
    yield from servers.running(servers.MySQL())


@pytest.fixture(params=["mysql", "mariadb"])
def mysql_family(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def s3():
    yield from servers.running(servers.S3())


@pytest.fixture(scope="session")
def google(s3):
    yield from servers.running(clouds.Google(s3))


@pytest.fixture(scope="session")
def azure():
    yield from servers.running(clouds.Azure())


@pytest.fixture(params=clouds.CLOUDS)
def folder(request, monkeypatch):
    """A new one in each cloud. Its server's endpoint and keys are the only ones that are set."""
    server = request.getfixturevalue(request.param)
    clouds.use(monkeypatch, server.environment)
    return clouds.Folder.on(server)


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


@pytest.fixture(params=ALL)
def db(request, tmp_path):
    server = request.getfixturevalue(request.param) if request.param in SERVERS else None
    return Database(request.param, server, tmp_path)
