"""Managers as scripts and notebooks use them, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from loads import ROWS, as_csv, eventually, files_in, people
from tamis import JSONSource

PIPE = """
import os, sys, time
from pathlib import Path
from pydantic import BaseModel
from tamis import CSVSource, DaskEngine, JSONSink, Pipe, PipeManager, RayEngine

class Row(BaseModel):
    id: int

def sign(entries):
    for entry in entries:
        entry["validated_data"].update(pid=os.getpid(), home=str(Path.home()))
        entry["validated_data"].update(light="pyarrow" not in sys.modules)
    return entries

def stall(entries):
    Path(f"{os.getpid()}.pid").touch()
    time.sleep(60)

def load(hook=sign):
    return Pipe(CSVSource("in.csv"), JSONSink("results/out.jsonl"), None, Row, [], [hook])
"""


@pytest.fixture
def start(write, tmp_path, scratch_home):
    write("in.csv", as_csv(people()))
    (tmp_path / "results").mkdir()
    environment = {**os.environ, **scratch_home, "TAMIS_RUN_SIZE": "4096"}
    environment.pop("RAY_ADDRESS", None)
    started = []

    def start(code, as_file=True):
        program = [write("script.py", PIPE + code)] if as_file else ["-c", PIPE + code]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            subprocess.Popen([sys.executable, *program], cwd=tmp_path, env=environment, **streams)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def printed_by(process):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output


def signed_rows(folder):
    assert list(files_in(folder / "results")) == ["out.jsonl"]
    rows = JSONSource(folder / "results/out.jsonl").collect()
    assert [row["id"] for row in rows] == list(range(ROWS))
    return rows


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("as_file", [True, False], ids=["script", "no file"])
def test_main_needs_no_guard_and_nothing_imports_pyarrow(as_file, start, tmp_path):
    code = "PipeManager.parallelize_pipe(load(), 2).run()\nprint('pyarrow' in sys.modules)"
    assert printed_by(start(code, as_file)) == "False\n"
    rows = signed_rows(tmp_path)
    assert len({row["pid"] for row in rows}) == 2
    assert all(row["light"] for row in rows)


def test_a_script_that_does_not_wait_still_gets_its_output(start, tmp_path):
    printed_by(start("PipeManager.parallelize_pipe(load(), 2).start()"))
    signed_rows(tmp_path)


@pytest.mark.parametrize("engine", ["RayEngine(num_cpus=2)", "DaskEngine(n_workers=2)"])
def test_an_engine_starts_a_cluster_on_loopback_and_stops_it(engine, start, tmp_path, scratch_home):
    code = f"""
if __name__ == "__main__":
    import psutil
    with {engine} as engine:
        PipeManager.parallelize_pipe(load(), 2, engine).run()
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        for process in family:
            try:
                if "raylet" in process.name():
                    assert process.environ()["HOME"] == os.environ["HOME"]
                print(*(link.raddr.ip for link in process.net_connections() if link.raddr))
            except psutil.NoSuchProcess:
                pass
    assert os.environ["HOME"] == {scratch_home["HOME"]!r}
"""
    peers = {address.removeprefix("::ffff:") for address in printed_by(start(code)).split()}
    assert peers == {"127.0.0.1"}
    rows = signed_rows(tmp_path)
    assert {row["home"] for row in rows} == {scratch_home["HOME"]}
    eventually(lambda: all(map(is_gone, {row["pid"] for row in rows})), seconds=10)


def test_ray_is_set_to_stay_on_loopback_before_it_is_imported(start):
    code = """
from unittest.mock import Mock
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from tamis import PlanError

SETTINGS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"

class StandIn(MetaPathFinder, Loader):
    def find_spec(self, name, *_):
        return ModuleSpec(name, self) if name == "ray" else None

    def exec_module(self, ray):
        print(*map(os.environ.get, SETTINGS))
        ray.init, ray.shutdown, ray.is_initialized = Mock(), Mock(), lambda: False

sys.meta_path.insert(0, StandIn())
for _ in range(2):
    for name in SETTINGS:
        del os.environ[name]
    try:
        with RayEngine():
            print("started")
    except PlanError as error:
        print(error.message)
"""
    settings, started, refused = printed_by(start(code)).splitlines()
    assert (settings, started) == ("0 0", "started")
    assert "open to the network" in refused


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
@pytest.mark.parametrize("ending", ["run()", "start(); time.sleep(60)"])
def test_workers_and_parts_go_with_their_driver_even_inside_a_hook(sent, ending, start, tmp_path):
    driver = start(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"PipeManager.parallelize_pipe(load(stall), 2).{ending}"
    )
    eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
    began = time.monotonic()
    driver.send_signal(sent)
    _, errors = driver.communicate(timeout=30)
    eventually(lambda: all(is_gone(int(path.stem)) for path in tmp_path.glob("*.pid")))
    assert time.monotonic() - began < 5
    assert files_in(tmp_path / "results") == {}
    assert driver.returncode != 0
    if sent == signal.SIGINT:
        assert errors.count("KeyboardInterrupt") == 1


def test_a_missing_extra_names_the_command(start):
    code = """
sys.modules.update(cloudpickle=None, ray=None, distributed=None)
for attempt in (PipeManager([load()]).run, RayEngine, DaskEngine):
    try:
        attempt()
    except ImportError as error:
        print(str(error).splitlines()[-1])
"""
    hints = [f'hint: pip install "tamis[{extra}]"' for extra in ("etl", "ray", "dask")]
    assert printed_by(start(code)).splitlines() == hints
