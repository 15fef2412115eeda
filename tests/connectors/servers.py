"""Real servers on loopback. A program that the machine lacks is installed into `.servers/`."""

import contextlib
import fcntl
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

INSTALLED = Path(__file__).resolve().parents[2] / ".servers"
HOST = "127.0.0.1"
IS_ROOT = os.geteuid() == 0


class Unavailable(Exception):
    """The server's program is not here, and cannot be installed."""


def _run(*command, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}")


def from_conda_forge(package, folder):
    _run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", package)


def from_debian(package, folder):
    """Unpacks it with what it needs and the machine lacks, which takes no privilege."""
    with tempfile.TemporaryDirectory() as scratch:
        for part in ("lists/partial", "archives/partial"):
            Path(scratch, part).mkdir(parents=True)
        settings = (f"Dir::State::lists={scratch}/lists", f"Dir::Cache={scratch}")
        apt = ["apt-get", "-oDebug::NoLocking=1", *(f"-o{each}" for each in settings)]
        _run(*apt, "update")
        _run(*apt, "install", "-y", "--download-only", "--no-install-recommends", *package.split())
        for archive in Path(scratch, "archives").glob("*.deb"):
            _run("dpkg-deb", "--extract", archive, folder)


def from_npm(package, folder):
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    _run("npm", "install", "--prefix", folder, *quiet, package)


def find_program(name, package, install, also_in=()):
    """The machine's own, if it has one."""
    path = os.pathsep.join(map(str, [os.environ["PATH"], *also_in]))
    if found := shutil.which(name, path=path):
        return Path(found).resolve()
    return installed_program(name, package, install)


def installed_program(name, package, install):
    folder = INSTALLED / package.split()[0]
    own = [folder / "bin", folder / "usr/sbin", folder / "node_modules/.bin"]
    INSTALLED.mkdir(exist_ok=True)
    with open(INSTALLED / f"{folder.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            try:
                install(package, folder)
            except (OSError, RuntimeError) as cause:
                raise Unavailable(f"{name} is absent, and installing it failed: {cause}") from None
            (folder / ".complete").touch()
    return Path(shutil.which(name, path=os.pathsep.join(map(str, own))))


def running(server):
    """The body of a fixture. A server that cannot be installed skips its tests, except in CI."""
    import pytest

    try:
        with server:
            yield server
    except Unavailable as cause:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no {type(server).__name__} server: {cause}")


def _free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class Server:
    """Runs within `with`. `stop()` is a crash; `start()` brings back its port and its data."""

    host = HOST
    user = "tamis"
    password = "s3cret-pw"
    crash_signal = signal.SIGKILL

    def __enter__(self):
        self.port = _free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tamis-server-"))
        self._process = None
        self._options = {"cwd": self.folder}
        try:
            self._command = self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        """Returns once it answers. It does nothing to a server that is running."""
        if self._process is not None:
            return
        log = self.folder / "log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                self._command, stdout=output, stderr=output, **self._options
            )
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(Exception):
                self._probe()
                return
            time.sleep(0.05)
        raise RuntimeError(f"{self._command[0]} did not start:\n{log.read_text()[-2000:]}")

    def stop(self):
        if self._process is not None:
            self._process.send_signal(self.crash_signal)
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def restarted_after(self):
        """For a block that stops it."""
        try:
            yield self
        finally:
            self.start()

    @contextlib.contextmanager
    def restarted_with(self, *arguments):
        """For a block in which its command line ends with these."""
        usual = self._command
        self.stop()
        self._command = [*usual, *arguments]
        try:
            self.start()
            yield self
        finally:
            self.stop()
            self._command = usual
            self.start()


class Database(Server):
    database = "tamis"

    @property
    def uri(self):
        return f"{self.scheme}://{self.user}:{self.password}@{HOST}:{self.port}/{self.database}"

    def run(self, *statements):
        """Runs them through a client of its own, and gives the last one's rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

    def _probe(self):
        self.connect().close()


class Postgres(Database):
    scheme = "postgresql"
    database = "postgres"
    # Unlike SIGKILL, this ends the processes that serve connections too.
    crash_signal = signal.SIGQUIT

    def _prepare(self):
        debian = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
        programs = find_program("initdb", "postgresql", from_conda_forge, debian).parent
        (self.folder / "password").write_text(self.password)
        if IS_ROOT:
            # It refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._options["user"] = "nobody"
        setup = ["-Ddata", "-N", "-EUTF8", "--no-locale", "-Ascram-sha-256", "--pwfile=password"]
        _run(programs / "initdb", *setup, f"-U{self.user}", **self._options)
        return [programs / "postgres", "-Ddata", "-F", f"-h{HOST}", f"-p{self.port}", "-k", ""]

    def connect(self):
        import psycopg

        return psycopg.connect(self.uri, autocommit=True)


class _MySQLFamily(Database):
    scheme = "mysql"

    @property
    def socket(self):
        return self.folder / "socket"

    def _storage_arguments(self, base):
        as_user = ["--user=root"] if IS_ROOT else []
        return ["--no-defaults", f"--basedir={base}", f"--datadir={self.folder}/data", *as_user]

    def _serving_arguments(self):
        statements = [f"CREATE DATABASE IF NOT EXISTS {self.database}"]
        for account in (f"{self.user}@'{HOST}'", f"{self.user}@localhost"):
            statements += [f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{self.password}'"]
            statements += [f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION"]
        (self.folder / "init.sql").write_text("".join(f"{each};\n" for each in statements))
        return [
            f"--init-file={self.folder}/init.sql",
            f"--socket={self.socket}",
            f"--bind-address={HOST}",
            f"--port={self.port}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
        ]

    def connect(self):
        import pymysql

        login = {"user": self.user, "password": self.password, "database": self.database}
        return pymysql.connect(host=HOST, port=self.port, autocommit=True, **login)


class MariaDB(_MySQLFamily):
    without_tls = "--skip-ssl"

    def _prepare(self):
        packages = "mariadb-server-core mariadb-client-core"
        server = find_program("mariadbd", packages, from_debian, ["/usr/sbin"])
        base = server.parents[1]
        if INSTALLED in base.parents:
            libraries = [*base.glob("lib/*-linux-gnu"), *base.parent.glob("lib/*-linux-gnu")]
            path = os.pathsep.join(map(str, libraries))
            self._options["env"] = {**os.environ, "LD_LIBRARY_PATH": path}
        storage = [*self._storage_arguments(base), "--innodb-log-file-size=16M"]
        setup = ["--skip-name-resolve", "--skip-test-db"]
        _run(base / "bin/mariadb-install-db", *storage, *setup, **self._options)
        return [server, *storage, *self._serving_arguments()]


class MySQL(_MySQLFamily):
    without_tls = "--tls-version="

    def _prepare(self):
        # A machine's own mysqld may be MariaDB.
        server = installed_program("mysqld", "mysql-server", from_conda_forge)
        storage = self._storage_arguments(server.parents[1])
        storage += ["--innodb-redo-log-capacity=32M", "--skip-innodb-doublewrite", "--skip-log-bin"]
        _run(server, *storage, "--initialize-insecure", **self._options)
        # The X plugin would listen on every address.
        return [server, *storage, *self._serving_arguments(), "--mysqlx=OFF"]


class S3(Server):
    """MinIO, with one bucket."""

    scheme = "s3"
    bucket = "tamis"
    region = "us-east-1"
    access_key_id = Server.user
    secret_access_key = Server.password

    @property
    def endpoint(self):
        return f"http://{HOST}:{self.port}"

    @property
    def storage_options(self):
        names = ("region", "access_key_id", "secret_access_key")
        return {"endpoint_url": self.endpoint, **{name: getattr(self, name) for name in names}}

    @property
    def environment(self):
        """The same as `storage_options`, as AWS variables."""
        given = {f"AWS_{name.upper()}": value for name, value in self.storage_options.items()}
        return {**given, "AWS_EC2_METADATA_DISABLED": "true"}

    def client(self):
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=self.region,
            aws_access_key_id=self.access_key_id,
            aws_secret_access_key=self.secret_access_key,
        )

    def _prepare(self):
        program = find_program("minio", "minio-server", from_conda_forge)
        (self.folder / "data" / self.bucket).mkdir(parents=True)
        self._options["env"] = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.user,
            "MINIO_ROOT_PASSWORD": self.password,
            **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
        }
        return [program, "server", "data", "--address", f"{HOST}:{self.port}"]

    def _probe(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{self.endpoint}/minio/health/cluster", timeout=5).close()
