"""The servers that connectors are tested against, each started once."""

import os

import pytest
import servers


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
def s3():
    yield from _running(servers.S3())
