"""A small model, and ways to run and watch a pipe of it."""

import itertools
import time

from pydantic import BaseModel
from tamis import (
    CSVSource,
    IterSink,
    IterSource,
    Pipe,
)


class User(BaseModel):
    name: str
    age: int


USERS = b"name,age\nada,36\nbob,x\ncy,7\ndi,8\n"


def sifted(source=None, model=User, before=(), after=(), **options):
    rows, rejects = IterSink(), IterSink()
    pipe = Pipe(source or CSVSource(USERS), rows, rejects, model, before, after, **options)
    report = pipe.run()
    counts = report.counts
    assert counts.rows_read + counts.rows_added == report.total_processed + report.dropped_count
    return list(rows), list(rejects), report


def each(edit):
    def hook(entries, store):
        for entry in entries:
            edit(entry)
        return entries

    return hook


def forever():
    return IterSource({"name": "a", "age": n} for n in itertools.count())


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
