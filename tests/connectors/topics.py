"""Kafka topics, over sockets: on librdkafka's mock cluster, or the broker in TAMIS_KAFKA_BROKER.

That broker must create topics at first use, with four partitions.
"""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, Producer, TopicPartition
from tamis import (
    KafkaSource,
    Sink,
)

REAL_BROKER = os.environ.get("TAMIS_KAFKA_BROKER")
MOCK = """
import sys, confluent_kafka
owner = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
(broker,) = owner.list_topics(timeout=30).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
"""
#: As a broker whose ACLs name no group. Only librdkafka's own functions can make the mock fail.
MOCK_WITHOUT_GROUPS = """
import sys
from ctypes import CDLL, c_char_p, c_int, c_size_t, c_void_p
from confluent_kafka import KafkaError, cimpl
library, FIND_COORDINATOR, TIMES = CDLL(cimpl.__file__), 10, 10_000
library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p
owner = c_void_p(library.rd_kafka_new(0, None, None, c_size_t(0)))
cluster = c_void_p(library.rd_kafka_mock_cluster_new(owner, 1))
errors = (c_int * TIMES)(*[KafkaError.GROUP_AUTHORIZATION_FAILED] * TIMES)
library.rd_kafka_mock_push_request_errors_array(cluster, FIND_COORDINATOR, c_size_t(TIMES), errors)
print(library.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)
sys.stdin.read()
"""
PARTITIONS = range(4)


@contextmanager
def mock_cluster(refuses_groups=False):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    code = MOCK_WITHOUT_GROUPS if refuses_groups else MOCK
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


class Topic:
    """A new topic, written and read through the client alone."""

    def __init__(self, address, process=None):
        self.name, self.group = f"topic-{uuid.uuid4().hex}", f"group-{uuid.uuid4().hex}"
        self.uri = f"kafka://{address}/{self.name}"
        self.settings = {"bootstrap.servers": address, "log_level": 0}
        self._process = process
        self._producer = Producer({**self.settings, "linger.ms": 1})
        wait_for(lambda: self._producer.list_topics(self.name, 10).topics[self.name].partitions)

    def send(self, values, partition=0, key=None):
        for value in values:
            encoded = json.dumps(value) if isinstance(value, dict) else value
            self._producer.produce(self.name, encoded, key, partition)
        assert self._producer.flush(30) == 0

    def send_ids(self, ids, partition=0):
        self.send([{"id": each} for each in ids], partition)

    def stop_broker(self):
        self._process.kill()
        self._process.wait()

    def source(self, **options):
        return KafkaSource(self.uri, group_id=self.group, **options)

    @contextmanager
    def _consumer(self):
        own = {"group.id": self.group, "enable.auto.commit": False, "enable.partition.eof": True}
        with closing(Consumer({**self.settings, **own, "fetch.wait.max.ms": 10})) as consumer:
            yield consumer

    def committed(self):
        """The group's offsets, but for those at the very start."""
        with self._consumer() as consumer:
            found = consumer.committed([TopicPartition(self.name, n) for n in PARTITIONS], 10)
        return {each.partition: each.offset for each in found if each.offset > 0}

    def messages(self):
        with self._consumer() as consumer:
            consumer.assign([TopicPartition(self.name, n, -2) for n in PARTITIONS])
            messages, ended = [], set()
            while len(ended) < len(PARTITIONS):
                message = consumer.poll(10)
                ended.add(message.partition()) if message.error() else messages.append(message)
        return messages

    def values(self):
        return [json.loads(message.value()) for message in self.messages()]


class Kept(Sink):
    """Rows count as `durable` only after a checkpoint or a commit."""

    def __init__(self, on_write=lambda: None, checkpoints=True):
        self.pending, self.durable, self._on_write = [], [], on_write
        if checkpoints:
            self.checkpoint = self.commit

    def open(self, schema):
        return self

    def write(self, batch):
        self.pending += batch.to_pylist()
        self._on_write()

    def commit(self):
        self.durable, self.pending = self.durable + self.pending, []

    def abort(self):
        self.pending = []


def wait_for(condition):
    deadline = time.monotonic() + 25
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def ids(rows):
    return [row["id"] for row in rows]


def rejects_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
