"""Short ways to run streams and to wire common graphs."""

import subprocess
import sys
import textwrap
import time

import tamis
from tamis.stream import FlowShape, GraphDsl, Sink, SinkShape, SourceShape

#: No test waits longer, so a deadlock is a failure and not a hang.
PATIENCE = 60


def finish(completion):
    try:
        return completion.wait(PATIENCE)
    finally:
        completion.cancel()


def run(source, sink=None):
    return finish(source.run_with(sink or Sink.collect()))


def diamond(split, join, *flows):
    """`split` into `join`, with the flows on the first branches."""

    def build(builder):
        out, into = builder.add(split), builder.add(join)
        for number, (outlet, inlet) in enumerate(zip(out.outlets(), into.inlets(), strict=True)):
            if number < len(flows):
                flow = builder.add(flows[number])
                builder.connect(outlet, flow.inlet())
                outlet = flow.outlet()
            builder.connect(outlet, inlet)
        return FlowShape(out.inlet(), into.outlet())

    return GraphDsl.create(build)


def fan_out(split, *sinks):
    def build(builder):
        out = builder.add(split)
        for outlet, sink in zip(out.outlets(), sinks, strict=True):
            builder.connect(outlet, builder.add(sink).inlet())
        return SinkShape(out.inlet())

    return GraphDsl.create(build)


def fan_in(join, *sources):
    def build(builder):
        into = builder.add(join)
        for source, inlet in zip(sources, into.inlets(), strict=True):
            builder.connect(builder.add(source).outlet(), inlet)
        return SourceShape(into.outlet())

    return GraphDsl.create(build)


class Endless:
    """0, 1, 2 and so on, anew each time, noting how far it has been read."""

    given = 0

    def __iter__(self):
        self.given = 0
        while True:
            self.given += 1
            yield self.given - 1


class Wrapped:
    """Neither an iterator nor able to start anew, like a progress bar around a generator."""

    def __init__(self, iterator):
        self.iterator = iterator

    def __iter__(self):
        yield from self.iterator


class Recorder(tamis.Sink):
    """A sink that calls `on_write` for each batch, and notes how it ended."""

    def __init__(self, on_write=lambda batch: None):
        self.on_write, self.rows, self.ending = on_write, 0, None

    def open(self, schema):
        return self

    def write(self, batch):
        self.on_write(batch)
        self.rows += batch.num_rows

    def commit(self):
        self.ending = "commit"

    def abort(self):
        self.ending = "abort"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def in_new_process(code):
    command = [sys.executable, "-c", "from tamis.stream import *\n" + textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
