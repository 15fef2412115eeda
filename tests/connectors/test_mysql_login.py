"""Reaching MySQL and MariaDB: TLS, logins and the options of a URI."""

import socket
import traceback
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from certificates import Authority
from tamis import IterSource, PlanError, SinkError, SQLSink, SQLSource, TamisError

CHECKS = [{"ssl_verify_cert": "true"}, {"ssl_verify_identity": "true"}]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = Authority(folder, "authority")
    return SimpleNamespace(
        authority=authority.certificate,
        stranger=Authority(folder, "stranger").certificate,
        server=authority.issue("server", ["127.0.0.1"]),
        client=authority.issue("client", ["client"]),
        locked=authority.issue("locked", ["client"], password="key-s3cret"),
    )


def uri_of(server, login=None, host=None, **options):
    login = login or f"{server.user}:{server.password}"
    place = f"{host or server.host}:{server.port}/{server.database}"
    return f"mysql://{login}@{place}?{urlencode(options)}"


def is_encrypted(server, **how):
    """As the server itself sees it."""
    schema = "performance_schema" if type(server).__name__ == "MySQL" else "information_schema"
    query = f"SELECT variable_value AS x FROM {schema}.session_status"
    query += " WHERE variable_name = 'Ssl_cipher'"
    (row,) = SQLSource(uri_of(server, **how), query).collect()
    return bool(row["x"])


def new_user(server, name, rest=""):
    account = f"{name}@'{server.host}'"
    server.run(
        f"CREATE USER {account} IDENTIFIED BY 'pw' {rest}", f"GRANT SELECT ON *.* TO {account}"
    )
    return f"{name}:pw"


@pytest.mark.parametrize("name", ["mysql", "mariadb"], scope="class")
class TestWithTls:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(request, name, files):
        given = {"ca": files.authority, "cert": files.server.certificate, "key": files.server.key}
        arguments = [f"--ssl-{option}={path}" for option, path in given.items()]
        with request.getfixturevalue(name).restarted_with(*arguments) as server:
            yield server

    def test_it_is_used_unless_disabled(self, server):
        assert is_encrypted(server)
        assert not is_encrypted(server, ssl_disabled="true")

    def test_the_right_authority_reads_and_writes(self, server, files):
        assert is_encrypted(server, ssl_ca=files.authority)
        uri, rows = uri_of(server, ssl_ca=files.authority), [{"x": "é" * 1000}] * 3000
        IterSource(rows).write(SQLSink(uri, "d", "replace"))
        assert SQLSource(uri, table="d").collect() == rows

    @pytest.mark.parametrize("more", [{}, *CHECKS, {"ssl_verify_cert": "false"}])
    def test_another_authority_or_host_is_refused(self, server, files, more):
        with pytest.raises(TamisError, match="UnknownIssuer"):
            is_encrypted(server, ssl_ca=files.stranger, **more)
        with pytest.raises(TamisError, match='not valid for name "localhost"'):
            is_encrypted(server, host="localhost", ssl_ca=files.authority, **more)
        with pytest.raises(SinkError, match="UnknownIssuer"):
            IterSource([{"x": 1}]).write(
                SQLSink(uri_of(server, ssl_ca=files.stranger, **more), "e")
            )

    @pytest.mark.parametrize("check", CHECKS)
    def test_a_check_alone_trusts_the_system(self, server, files, monkeypatch, check):
        monkeypatch.setenv("SSL_CERT_FILE", str(files.stranger))
        with pytest.raises(TamisError, match="UnknownIssuer"):
            is_encrypted(server, **check)
        monkeypatch.setenv("SSL_CERT_FILE", str(files.authority))
        assert is_encrypted(server, **check)
        with pytest.raises(TamisError, match="not valid for name"):
            is_encrypted(server, host="localhost", **check)
        with pytest.raises(TamisError, match="UnknownIssuer"):
            is_encrypted(server, ssl_ca=files.stranger, **check)

    def test_a_file_without_an_authority_is_refused(self, server, tmp_path):
        for text in ("", "no certificate"):
            (tmp_path / "ca.pem").write_text(text)
            with pytest.raises(TamisError, match="TLS failed"):
                is_encrypted(server, ssl_ca=tmp_path / "ca.pem")

    def test_a_client_certificate(self, server, files, tmp_path):
        login = new_user(server, "certified", "REQUIRE X509")
        with pytest.raises(TamisError, match="Access denied"):
            is_encrypted(server, login=login)
        certificate, key = files.client
        assert is_encrypted(server, login=login, ssl_cert=certificate, ssl_key=key)
        (tmp_path / "both.pem").write_text(certificate.read_text() + key.read_text())
        assert is_encrypted(server, login=login, ssl_cert=tmp_path / "both.pem")
        locked = {"login": login, "ssl_cert": files.locked.certificate, "ssl_key": files.locked.key}
        assert is_encrypted(server, **locked, ssl_key_password="key-s3cret")
        with pytest.raises(PlanError, match="does not open the key") as caught:
            is_encrypted(server, **locked, ssl_key_password="wrong-" + server.password)
        assert server.password not in "".join(traceback.format_exception(caught.value))


def test_a_server_without_tls_serves_only_those_who_ask_for_none(mysql_family, files):
    identity = {"ssl_cert": files.client.certificate, "ssl_key": files.client.key}
    with mysql_family.restarted_with(mysql_family.without_tls) as server:
        assert not is_encrypted(server)
        for options in [{"ssl_ca": files.authority}, *CHECKS, identity]:
            with pytest.raises(TamisError, match="does not offer TLS"):
                is_encrypted(server, **options)


@pytest.mark.parametrize("encrypted", [True, False])
def test_caching_sha2_password(mysql, encrypted):
    login = new_user(mysql, f"fresh{encrypted}")
    plugin = mysql.run(f"SELECT plugin FROM mysql.user WHERE user = 'fresh{encrypted}'")
    assert plugin == [("caching_sha2_password",)]
    with pytest.raises(TamisError, match="Access denied"):
        is_encrypted(mysql, login=f"{login}x", ssl_disabled=not encrypted)
    # The first login sends the password, and the second is checked against the server's cache.
    for _ in range(2):
        assert is_encrypted(mysql, login=login, ssl_disabled=not encrypted) == encrypted


def test_a_socket_is_used_only_when_named(mysql_family):
    server, query = mysql_family, "SELECT user() AS x"
    local = uri_of(server, login=server.user, unix_socket=server.socket, password=server.password)
    assert SQLSource(local, query).collect() == [{"x": f"{server.user}@localhost"}]
    assert SQLSource(server.uri, query).collect() == [{"x": f"{server.user}@{server.host}"}]


def test_read_timeout(mariadb):
    with pytest.raises(TamisError, match="timed out"):
        SQLSource(uri_of(mariadb, read_timeout=1), "SELECT sleep(20) AS x").collect()


def test_write_timeout(mariadb):
    mariadb.run("DROP TABLE IF EXISTS d", "CREATE TABLE d (x INT)")
    with mariadb.connect() as holder, holder.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("SELECT * FROM d FOR UPDATE")
        with pytest.raises(SinkError, match="timed out"):
            IterSource([{"x": 1}]).write(SQLSink(uri_of(mariadb, write_timeout=1), "d", "append"))
    assert mariadb.run("SELECT * FROM d") == []


def test_connect_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"mysql://me@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1"
        with pytest.raises(TamisError, match="timed out"):
            SQLSource(uri, table="d").collect()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ssl_ca": ""}, "cannot read the file that ssl_ca= names"),
        ({"ssl_ca": "absent.pem"}, "cannot read the file that ssl_ca= names"),
        ({"ssl_ca": "ca.pem", "ssl_disabled": "true"}, "needs TLS"),
        ({"ssl_verify_cert": "true", "unix_socket": "absent"}, "needs TLS"),
        ({"ssl_key": "a.key"}, "needs ssl_cert="),
        ({"ssl_verify_cert": "yes please"}, "bad port or option"),
        ({"ssl_verify_cert": ""}, "bad port or option"),
        ({"ssl-mode": "VERIFY_IDENTITY"}, "bad port or option"),
        ({"read_timeout": "-1"}, "bad port or option"),
    ],
)
def test_no_option_is_ignored(mariadb, options, message):
    with pytest.raises(PlanError, match=message):
        SQLSource(uri_of(mariadb, **options), "SELECT 1 AS x").collect()
