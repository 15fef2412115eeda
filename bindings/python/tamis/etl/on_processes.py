"""Workers as processes of this machine."""

from __future__ import annotations

import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from tamis.errors import TamisError
from tamis.etl.task import STATUS_SECONDS, Task

# multiprocessing would import the main script again, which takes time and needs a guard.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:];"
    " from tamis.etl.on_processes import serve; serve(int(sys.argv[1]))"
)
#: How long a worker that is no longer needed is given to end by itself.
_EXIT_SECONDS = 1.0
_EXIT_POLL_SECONDS = 0.001
#: More new containers than a batch of entries has. They are all freed with their batch, so at
#: Python's usual threshold the collector would search every batch for cycles, in vain.
_COLLECTOR_THRESHOLD = 10_000


class ProcessWorker:
    def __init__(self, order: bytes) -> None:
        self._cancelled = False
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the driver, which then cancels its workers.
                start_new_session=True,
            )
        self._send(order)

    def poll(self) -> bytes | None:
        # A process that a hook has forked may hold the connection open after the worker's end.
        status, is_gone = None, self._process.poll() is not None
        try:
            while self._connection.poll():
                status = self._connection.recv_bytes()
        except (EOFError, OSError):
            pass
        if status is None and is_gone:
            code = self._process.returncode
            if code < 0:
                raise TamisError(f"it was killed by signal {-code}, {signal.strsignal(-code)}")
            raise TamisError(f"it exited with status {code}")
        return status

    def cancel(self) -> None:
        self._cancelled = True
        self._send(b"")

    def close(self) -> None:
        self._connection.close()
        if not self._cancelled:
            # It is on its way out, and flushes any files that hooks have left open.
            # `wait(timeout)` doubles its sleeps, and so can take twice as long as the exit.
            deadline = time.monotonic() + _EXIT_SECONDS
            while self._process.poll() is None and time.monotonic() < deadline:
                time.sleep(_EXIT_POLL_SECONDS)
        self._process.kill()
        self._process.wait()

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # `poll` tells why
            self._connection.send_bytes(message)


def serve(descriptor: int) -> None:
    """The worker's program. Any message after its order cancels that."""
    gc.set_threshold(_COLLECTOR_THRESHOLD)
    # The driver waits for the exit, which would otherwise take these modules apart one by one.
    # None of the user's objects is here yet, so their files are still closed then.
    gc.freeze()
    os.set_inheritable(descriptor, False)
    driver, parent = Connection(descriptor), os.getppid()
    task = None
    with suppress(EOFError, OSError):
        task = Task(driver.recv_bytes())
        # A process that the driver has forked may hold the connection open after the driver's end.
        while not task.wait() and os.getppid() == parent:
            if driver.poll():
                driver.recv_bytes()
                task.cancel()
            driver.send_bytes(task.news())
        if os.getppid() == parent:
            driver.send_bytes(task.news())
            return
    # A driver that is alive has closed the connection, and still needs the other shards' parts.
    if task is not None and _driver_has_died(parent):
        task.abandon(_EXIT_SECONDS)
    os._exit(1)


def _driver_has_died(parent: int) -> bool:
    # A process's connections close a moment before its children get another parent.
    time.sleep(STATUS_SECONDS)
    return os.getppid() != parent
