"""Inputs, hooks and comparisons for the tests of managers."""

import csv
import io
import os
import time
from pathlib import Path

from pydantic import BaseModel, Field
from tamis import BaseHook, JSONSink, Pipe, PipeManager, TamisError

#: Enough for every format to be cut.
ROWS = 3000


class Person(BaseModel):
    id: int
    note: str
    age: int = Field(ge=0)


def people(bad=(), count=ROWS):
    """Most of each note looks like records of its own, so a cut that is guessed lands there."""
    return [
        {
            "id": number,
            "note": f'said "{number}"\n1,fake,2\n3,fake,4\n5,fake,6',
            "age": -1 if number in bad else number % 90,
        }
        for number in range(count)
    ]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, Person.model_fields, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def line_of(number):
    return 2 + 4 * number


def ending(runnable):
    """The counts of a run that succeeds, or the error of one that fails."""
    try:
        return runnable.run().counts._replace(bytes_read=0)
    except TamisError as error:
        return type(error), str(error), error.message, error.file, error.line, error.column


def files_in(folder):
    return {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}


def compared(folder, source, engine=None, workers=2, rejects=True, sink=JSONSink, **options):
    """Runs a pipe alone and on workers, which must end alike and leave the same files."""
    outcomes = []
    for place in (folder / "alone", folder / "shared"):
        place.mkdir()
        errors = JSONSink(place / "errors") if rejects else None
        runnable = Pipe(source, sink(place / "out"), errors, **options)
        if outcomes:
            runnable = PipeManager.parallelize_pipe(runnable, workers, engine)
        end = ending(runnable)
        by_file = None if runnable.report.has_error else runnable.report.counts.files
        outcomes.append((end, files_in(place), by_file))
    (expected, expected_files, expected_by_file), (found, files, by_file) = outcomes
    assert found == expected, f"{found}, not {expected}"
    assert files == expected_files
    assert by_file == expected_by_file, f"{by_file}, not {expected_by_file}"
    return runnable, found, files


class Stall(BaseHook):
    """Lets one batch through, and then dawdles while the file `hold` is in its folder."""

    per_worker = True

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()
        (self.folder / "hold").touch()

    def execute(self, entries, store):
        if store.setdefault("first", entries) is not entries and (self.folder / "hold").exists():
            (self.folder / f"{os.getpid()}.stalled").touch()
            time.sleep(0.1)
        return entries

    def teardown(self, store):
        (self.folder / f"{os.getpid()}.ended").touch()

    def pids(self, state="stalled"):
        return [int(path.stem) for path in self.folder.glob(f"*.{state}")]

    def release(self):
        (self.folder / "hold").unlink()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
