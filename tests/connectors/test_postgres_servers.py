"""PostgreSQL servers that are older, or set up otherwise, than the usual one."""

import os
import shutil
import subprocess
from datetime import timedelta
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pytest
import servers
from certificates import Authority
from tamis import ArrowSource, IterSource, PlanError, SinkError, SQLSink, SQLSource, TamisError

#: A point between thousands; no digits after the point; three of them.
LOCALES = ("de_DE", "ja_JP", "ar_KW")


class Postgres14(servers.Postgres):
    def _prepare(self):
        initdb = servers.installed_program("initdb", "postgresql=14", servers.from_conda_forge)
        with mock.patch.dict(os.environ, PATH=str(initdb.parent)):
            return super()._prepare()


class WithLocales(servers.Postgres):
    def _prepare(self):
        if not (shutil.which("localedef") and os.path.exists("/usr/share/i18n/locales/de_DE")):
            raise servers.Unavailable("the sources of glibc's locales are absent")
        for name in LOCALES:
            command = ["localedef", "-i", name, "-f", "UTF-8", self.folder / f"{name}.UTF-8"]
            subprocess.run(command, check=True)
        self._options["env"] = {"LOCPATH": str(self.folder)}
        return super()._prepare()


class WithTLS(servers.Postgres):
    """Its certificate is for "localhost", and not for its address."""

    def _prepare(self):
        command = super()._prepare()
        self.authority = Authority(self.folder, "authority")
        certificate, key = self.authority.issue("server", ["localhost"])
        if servers.IS_ROOT:
            shutil.chown(key, self._options["user"])
        return [*command, "-l", f"--ssl-cert-file={certificate}", f"--ssl-key-file={key}"]


@pytest.fixture(scope="module")
def old():
    yield from servers.running(Postgres14())


@pytest.fixture(scope="module")
def with_locales():
    yield from servers.running(WithLocales())


@pytest.fixture(scope="module")
def with_tls():
    yield from servers.running(WithTLS())


def append(server, declared, values, kind=None):
    server.run("DROP TABLE IF EXISTS d", f"CREATE TABLE d (x {declared})")
    ArrowSource(pa.table({"x": pa.array(values, kind)})).write(SQLSink(server.uri, "d", "append"))


def column(server, selected="x"):
    return [value for (value,) in server.run(f"SELECT {selected} FROM d")]


@pytest.mark.parametrize("style", ["postgres", "sql_standard"])
@pytest.mark.parametrize("version", ["old", "postgres"])
def test_durations_of_any_length(request, version, style):
    server = request.getfixturevalue(version)
    spans = [timedelta(0), timedelta(hours=1), timedelta(microseconds=2**31)]
    spans += [timedelta(days=50_000, seconds=3599, microseconds=999_999)]
    spans += [-span for span in spans] + [None]
    uri = f"{server.uri}?options=-cIntervalStyle%3D{style}"
    IterSource({"x": span} for span in spans).write(SQLSink(uri, "d", "replace"))
    assert column(server) == spans
    assert [row["x"] for row in SQLSource(uri, table="d")] == spans
    append(server, "interval[]", [spans])
    assert column(server) == [spans]


@pytest.fixture
def in_locale(with_locales):
    def in_locale(name):
        with_locales.run(f"ALTER ROLE {with_locales.user} SET lc_monetary = '{name}.UTF-8'")
        return with_locales

    return in_locale


@pytest.mark.parametrize(
    ("locale", "good", "bad"),
    [
        ("de_DE", "-1234.50", "12.505"),
        ("ja_JP", "1234", "12.50"),
        ("ar_KW", "12.505", "12.5055"),
    ],
)
def test_money_does_not_depend_on_the_locale(in_locale, locale, good, bad):
    server, amount = in_locale(locale), Decimal(good)
    server.run("DROP DOMAIN IF EXISTS price CASCADE", "CREATE DOMAIN price AS money")
    for declared in ("money", "price"):
        for given in (amount, float(good), good):
            append(server, declared, [given, None])
            assert column(server, "x::numeric") == [amount, None]
        assert SQLSource(server.uri, table="d").collect() == [{"x": amount}, {"x": None}]
        with pytest.raises(SinkError, match=f"cannot hold '{bad}'"):
            append(server, declared, [Decimal(bad)])
    for declared in ("money[]", "price[]"):
        for given in ([amount], f"{{{good}}}"):
            append(server, declared, [given])
            assert column(server, "x[1]::numeric") == [amount]
        for given in ([Decimal(bad)], f"{{{bad}}}"):
            with pytest.raises(SinkError, match="cannot hold"):
                append(server, declared, [given])


def test_money_in_a_composite_is_not_misread(in_locale):
    server = in_locale("de_DE")
    server.run("CREATE TYPE item AS (price money)", "CREATE TYPE bill AS (n int, last item)")
    for declared, text in (("item", "(12.50)"), ("bill", "(1,{})".format('"(12.50)"'))):
        with pytest.raises(SinkError, match="cannot hold"):
            append(server, declared, [text])
    ((printed,),) = server.run("SELECT ROW(12.5::numeric::money)::item::text")
    append(server, "item", [printed])
    assert column(server, "(x).price::numeric") == [Decimal("12.50")]


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("name[]", ["a b"], ["a" * 64]),
        ("interval", pa.MonthDayNano([1, 2, 3000]), pa.MonthDayNano([1, 2, 3001])),
        ("timetz", "01:02:03.0000010+01", "01:02:03.0000011+01"),
    ],
)
def test_text_for_the_server_is_not_cut_or_rounded(postgres, declared, good, bad):
    append(postgres, declared, [good])
    assert column(postgres, "count(x)") == [1]
    with pytest.raises(SinkError, match="cannot hold"):
        append(postgres, declared, [bad])


class TestTLS:
    #: The ways to ask for a check, as options of the URI and as variables.
    @pytest.fixture(
        params=[
            ("ssl_ca={}", {}),
            ("sslrootcert={}", {}),
            ("sslrootcert={}&sslmode=prefer", {}),
            ("sslrootcert={}&sslmode=require", {}),
            ("sslrootcert={}&sslmode=verify-ca", {}),
            ("sslrootcert={}", {"PGSSLMODE": "disable"}),
            ("connect_timeout=30", {"PGSSLROOTCERT": "{}"}),
        ],
        ids=str,
    )
    def checked(self, request, monkeypatch):
        def checked(server, name, authority):
            options, variables = request.param
            for variable, value in variables.items():
                monkeypatch.setenv(variable, value.format(authority.certificate))
            uri = server.uri.replace(server.host, name)
            return f"{uri}?hostaddr={server.host}&{options.format(authority.certificate)}"

        return checked

    def is_encrypted(self, uri):
        query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        return SQLSource(uri, query).collect()[0]["ssl"]

    def refused(self, uri, message):
        with pytest.raises(TamisError, match=message):
            self.is_encrypted(uri)
        with pytest.raises(SinkError, match=message):
            IterSource([{"x": 1}]).write(SQLSink(uri, "d", "replace"))

    def test_the_right_server(self, with_tls, checked):
        assert self.is_encrypted(checked(with_tls, "localhost", with_tls.authority))

    def test_another_name(self, with_tls, checked):
        self.refused(checked(with_tls, with_tls.host, with_tls.authority), "does not match host")

    def test_another_authority(self, with_tls, checked, tmp_path):
        stranger = Authority(tmp_path, "stranger")
        self.refused(checked(with_tls, "localhost", stranger), "certificate verify failed")

    def test_a_server_without_tls(self, postgres, with_tls, checked):
        self.refused(checked(postgres, "localhost", with_tls.authority), "does not support SSL")

    def test_a_ca_that_is_absent(self, with_tls, tmp_path):
        self.refused(f"{with_tls.uri}?ssl_ca={tmp_path}/absent.pem", "does not exist")

    def test_a_ca_that_would_not_be_used(self, with_tls):
        with pytest.raises(PlanError, match="remove one of the two"):
            self.is_encrypted(f"{with_tls.uri}?ssl_ca=ca.pem&sslmode=disable")

    def test_without_a_ca_tls_is_used_if_it_is_offered(self, postgres, with_tls):
        assert self.is_encrypted(with_tls.uri)
        assert not self.is_encrypted(f"{with_tls.uri}?sslmode=disable")
        assert not self.is_encrypted(postgres.uri)
