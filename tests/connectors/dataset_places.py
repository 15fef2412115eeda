"""A folder for a dataset, on disk or in a cloud, as programs other than Tamis see it."""

import tempfile
from pathlib import Path

import clouds
import duckdb
import pyarrow.dataset
import pytest


class OnDisk:
    def __init__(self, scratch):
        self._folder = scratch / "out"
        self.url = f"{self._folder}/"

    def put(self, name, content):
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self._folder / name).write_bytes(content)

    def files(self):
        paths = sorted(path for path in self._folder.rglob("*") if path.is_file())
        return {path.relative_to(self._folder).as_posix(): path.read_bytes() for path in paths}

    def local(self):
        return self._folder

    def parts(self):
        """The files that a reader takes."""
        return [n for n in self.files() if n.endswith(".parquet") and not n.startswith("_")]

    def by_pyarrow(self, table="", partitioning="hive"):
        return pyarrow.dataset.dataset(self.local() / table, partitioning=partitioning).to_table()

    def by_duckdb(self, table="", options=""):
        """Its glob also looks into folders that other readers pass over."""
        query = f"FROM read_parquet(?, hive_partitioning = true{options})"
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            found = connection.execute(query, [f"{self.local() / table}/**/*.parquet"])
            names = [column[0] for column in found.description]
            return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


class InCloud(OnDisk):
    def __init__(self, scratch, server):
        self._scratch, self._objects = scratch, clouds.Folder.on(server)
        self.url = self._objects.url("")

    def put(self, name, content):
        self._objects.put(name, content)

    def files(self):
        return {name: self._objects.get(name) for name in self._objects.names()}

    def local(self):
        copy = OnDisk(Path(tempfile.mkdtemp(dir=self._scratch)))
        for name, content in self.files().items():
            copy.put(name, content)
        return copy.local()


@pytest.fixture(params=["disk", *clouds.CLOUDS])
def place(request, tmp_path, monkeypatch):
    """In a cloud, this process and its children have the test server's endpoint and keys alone."""
    monkeypatch.chdir(tmp_path)
    if request.param == "disk":
        return OnDisk(tmp_path)
    server = request.getfixturevalue(request.param)
    clouds.use(monkeypatch, server.environment)
    return InCloud(tmp_path, server)


on_disk_only = pytest.mark.parametrize("place", ["disk"], indirect=True)
