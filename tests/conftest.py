"""Fixtures shared by the whole suite."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
TUNINGS = {
    "default": {},
    "bytewise": {"block_size": 1, "run_size": 1},
    "small": {"block_size": 23, "run_size": 61},
    "medium": {"block_size": 301, "run_size": 997},
    "plain": {"block_size": 64, "run_size": 150, "plain": True},
}

# A shell ignores SIGINT in a job that it starts in the background. The tests' children would
# inherit that, and never see Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _shared_folder(name):
    folder = SHARED / name
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def corpus():
    """The folder of real files, read in place."""
    return _shared_folder("corpus")


@pytest.fixture(scope="session")
def exports():
    """The folder of files that programs and people exported, read in place."""
    return _shared_folder("exports")


@pytest.fixture(scope="session")
def cases():
    """The folder of small recorded cases, read in place."""
    return _shared_folder("cases")


@pytest.fixture
def python(tmp_path):
    """``python(script)`` starts a process in ``tmp_path``, which is killed after the test."""
    processes = []

    def start(script):
        prelude = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        command = [sys.executable, "-c", f"{prelude}from tamis import *\n{textwrap.dedent(script)}"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def printed(python):
    """``printed(script)`` runs a process to its end, and gives what it printed."""

    def printed(script):
        process = python(script)
        out, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        return out.strip()

    return printed


@pytest.fixture
def write(tmp_path):
    """``write(name, content)`` stores text (as UTF-8) or bytes exactly and gives the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def tuning(monkeypatch):
    """``tuning(...)`` sets the engine's knobs for later runs; those left out are cleared."""

    def tuning(block_size=None, run_size=None, simd=None, plain=False):
        for name, value in {
            "TAMIS_BLOCK_SIZE": block_size,
            "TAMIS_RUN_SIZE": run_size,
            "TAMIS_SIMD": simd,
            "TAMIS_PLAIN_PARSER": 1 if plain else None,
        }.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))

    return tuning


@pytest.fixture(params=TUNINGS)
def every_tuning(request, tuning):
    """Repeats a test with blocks of several sizes, and with the plain parser."""
    tuning(**TUNINGS[request.param])
