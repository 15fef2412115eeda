"""Where a Kafka group starts, and what it may never pass over."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from tamis import KafkaSource, Limit, TamisError
from tamis.connectors.kafka.client import Client
from test_kafka_endless import QUICK_JOIN, in_background
from topics import Kept, Topic, ids, mock_cluster, wait_for

LATEST = {"auto.offset.reset": "latest"}
either_way = pytest.mark.parametrize("until", ["end", None])


def source(topic, until, config):
    return topic.source(schema={"id": int}, until=until, config={**QUICK_JOIN, **config})


def commit(topic, offsets):
    with closing(Consumer({**topic.settings, "group.id": topic.group})) as consumer:
        places = [TopicPartition(topic.name, *each) for each in offsets.items()]
        consumer.commit(offsets=places, asynchronous=False)


@either_way
def test_a_partition_added_between_runs_is_read_from_its_start(topic, until):
    commit(topic, {0: 0, 1: 0, 2: 0})
    topic.send_ids([1, 2], partition=3)
    sink = Kept()
    with in_background(source(topic, until, LATEST), sink):
        wait_for(lambda: len(sink.durable) == 2)
    assert (ids(sink.durable), topic.committed()) == ([1, 2], {3: 2})


def test_a_partition_added_during_a_run_is_read_from_its_start(topic, monkeypatch):
    """The mock cannot add one, so the run is not told of it at first."""
    describe = Client.describe

    def without_the_last(client):
        found = describe(client)
        del found.partitions[3]
        return found

    monkeypatch.setattr(Client, "describe", without_the_last)
    topic.send_ids([0], partition=0)
    topic.send_ids([1, 2], partition=3)
    sink = Kept()
    with in_background(source(topic, None, LATEST), sink):
        wait_for(lambda: topic.committed() == {0: 1, 3: 2})
    assert ids(sink.durable) == [1, 2]


def test_a_new_group_from_the_end_keeps_its_start_in_every_partition(topic):
    for partition in range(4):
        topic.send_ids([0], partition)
    sink = Kept()
    with in_background(source(topic, None, LATEST), sink):
        wait_for(lambda: topic.send_ids([1], partition=1) or sink.durable)
    topic.send_ids([2], partition=2)
    assert set(ids(sink.durable)) == {1}
    assert [each for each in ids(source(topic, "end", LATEST)) if each != 1] == [2]


@either_way
def test_from_the_end_does_not_jump_there_when_messages_were_deleted(doomed, until):
    doomed.send_ids([0])
    doomed.source().write(Kept())
    # The mock keeps about 5 MB of a partition.
    for number in range(1, 15):
        doomed.send([{"id": number, "filler": "x" * 500_000}])
    rows = source(doomed, until, LATEST)
    with in_background(rows, Kept()) as outcome:
        wait_for(lambda: outcome)
    assert "partition 0 is gone" in str(outcome[0])
    assert doomed.committed() == {0: 1}


@either_way
def test_a_group_can_insist_on_having_offsets(topic, until):
    topic.send_ids([1, 2])
    rows = source(topic, until, {"auto.offset.reset": "error"}) | Limit(1)
    with pytest.raises(TamisError, match=r"(?s)has no offsets.*earliest"):
        rows.collect()
    commit(topic, {0: 1})
    assert ids(rows) == [2]


@either_way
def test_reading_without_a_group_needs_no_right_to_one(until):
    with mock_cluster(refuses_groups=True) as cluster:
        topic = Topic(*cluster)
        topic.send_ids(range(3))
        rows = KafkaSource(topic.uri, schema={"id": int}, until=until)
        assert ids(rows | Limit(3)) == [0, 1, 2]
        with pytest.raises(TamisError, match=r"authorization failed|cannot find the group"):
            topic.source(schema={"id": int}, until=until, timeout=3).collect()
