"""One run's pass over a topic: where it starts and ends, and which offsets it may commit."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from tamis.connectors.blocking import POLL_SECONDS
from tamis.connectors.kafka.client import Client, Topic, Waiting, finish
from tamis.errors import Phrase, Remedy, TamisError

_MESSAGES_PER_POLL = 20_000
_SECONDS_BETWEEN_CHECKS = 5
_FROM_THE_END = ("latest", "largest", "end")
#: The group is giving the partitions new owners, who will read again what was not committed.
_FROM_EARLIEST = (Remedy("config"), '{"auto.offset.reset": "earliest"}')
_REBALANCING = (
    "REBALANCE_IN_PROGRESS",
    "ILLEGAL_GENERATION",
    "UNKNOWN_MEMBER_ID",
    "STALE_MEMBER_EPOCH",
    "_ASSIGNMENT_LOST",
)


class Messages(NamedTuple):
    """One poll's messages, by column."""

    partitions: list[int]
    offsets: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]


class _OffsetRange(NamedTuple):
    """The run's records from `first` up to `stop` are a partition's offsets up to `next_offset`."""

    first: int
    stop: int
    partition: int
    next_offset: int


class OffsetTracker:
    """Turns a number of records, in the order that they were read, into offsets to commit."""

    def __init__(self) -> None:
        self._ranges: deque[_OffsetRange] = deque()
        self._records = 0

    def add(self, partition: int, next_offset: int, records: int) -> None:
        first, self._records = self._records, self._records + records
        self._ranges.append(_OffsetRange(first, self._records, partition, next_offset))

    def offsets_to_commit(self, records: int) -> dict[int, int]:
        offsets = {}
        while self._ranges and self._ranges[0].stop <= records:
            whole = self._ranges.popleft()
            offsets[whole.partition] = whole.next_offset
        if self._ranges and (cut := self._ranges[0]).first < records:
            offsets[cut.partition] = cut.next_offset - (cut.stop - records)
        return offsets


class Consumer:
    """Reads every partition, unless the run is endless and shares them with a group's members."""

    def __init__(self, topic: Topic, group_id: str | None, endless: bool) -> None:
        defaults = {
            # The client needs a group, though it never joins this one or commits to it.
            "group.id": group_id or "tamis",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
        }
        # The client applies this to deleted messages. From the end, it would skip all the others.
        policy = _offset_reset_policy(topic)
        fixed = {"auto.offset.reset": "error" if policy in ("", *_FROM_THE_END) else policy}
        self._client = Client("Consumer", topic, defaults | topic.settings | fixed, TamisError)
        self._kafka, self._handle, self._topic = self._client.kafka, self._client.handle, topic
        self._group_id, self._endless = group_id, endless
        self._is_member = endless and group_id is not None
        self._partitions: set[int] = set()
        #: The end of each partition that has not been read up to it; none in an endless run.
        self._ends: dict[int, int] = {}
        #: The offset after what has been read of each partition.
        self._reached: dict[int, int] = {}
        #: Where each partition ended when the run began, if it is to start there.
        self._first_ends: dict[int, int] = {}
        self._offsets = OffsetTracker()
        self._uncommitted: dict[int, int] = {}

    def polls(self) -> Iterator[Messages | None]:
        """Each poll's messages, or None after a wait without any, so that the run can stop."""
        yield from self._client.connect()
        yield from self._find_partitions()
        if self._is_member:
            self._handle.subscribe([self._topic.name], on_assign=self._on_assign)
        checked, idle = time.monotonic(), 0.0
        while self._endless or self._ends:
            polled = self._handle.consume(_MESSAGES_PER_POLL, POLL_SECONDS)
            messages = self._wanted(polled)
            yield messages if messages.values else None
            idle = 0 if polled else idle + POLL_SECONDS
            if not self._endless:
                if idle > self._topic.timeout:
                    raise self._client.timeout_error(f"read partition {min(self._ends)} to its end")
            elif time.monotonic() - checked > min(_SECONDS_BETWEEN_CHECKS, self._topic.timeout):
                # Polls of a dead cluster look just like those of a quiet topic.
                yield from self._find_partitions()
                checked = time.monotonic()

    def commit(self, records: int) -> None:
        """Commits the offsets of the first `records` messages, which are now durable."""
        self._uncommitted |= self._offsets.offsets_to_commit(records)
        owned = self._partitions
        if self._is_member:
            owned = {each.partition for each in self._handle.assignment()}
        offsets = [
            self._topic_partition(*each) for each in self._uncommitted.items() if each[0] in owned
        ]
        doing = f"commit the offsets of group {self._group_id!r}, whose rows were written"
        if not offsets or finish(self._client.request(doing, partial(self._commit, offsets))):
            self._uncommitted.clear()

    def close(self) -> None:
        self._client.close(self._handle.close)

    def _topic_partition(self, partition: int, *offset: int) -> Any:
        return self._kafka.TopicPartition(self._topic.name, partition, *offset)

    def _checked(self, answers: list[Any]) -> list[Any]:
        """A request can succeed while one of its partitions fails."""
        for answer in answers:
            if answer.error is not None:
                raise self._kafka.KafkaException(answer.error)
        return answers

    def _commit(self, offsets: list[Any]) -> bool:
        try:
            self._checked(self._handle.commit(offsets=offsets, asynchronous=False))
        except self._kafka.KafkaException as cause:
            if self._is_member and cause.args[0].name() in _REBALANCING:
                return False
            raise
        return True

    def _find_partitions(self) -> Waiting[None]:
        def describe() -> Any:
            return self._checked([self._client.describe()])[0]

        found = yield from self._client.request("find the topic", describe)
        new = sorted(found.partitions.keys() - self._partitions)
        if not self._partitions:
            yield from self._start_if_new(new)
        self._partitions.update(new)
        if self._is_member or not new:
            return
        starts = yield from self._client.request(
            "find the group's offsets", partial(self._starts, new)
        )
        if not self._endless:
            for start in starts:
                ask = partial(self._bounds, start.partition)
                low, high = yield from self._client.request("find the topic's end", ask)
                if start.offset == high or (start.offset < 0 and low == high):
                    self._advance(start.partition, high, 0)
                else:
                    self._ends[start.partition] = high
            starts = [start for start in starts if start.partition in self._ends]
        self._handle.incremental_assign(starts)

    def _start_if_new(self, partitions: list[int]) -> Waiting[None]:
        """Applies "auto.offset.reset" to a group with no offset at all, once.

        Any other partition without one was added after the group began, and is read whole.
        """
        policy = _offset_reset_policy(self._topic)
        must_exist = policy == "error" and self._group_id is not None
        if not must_exist and policy not in _FROM_THE_END:
            return
        ask = partial(self._committed, partitions)
        offsets = yield from self._client.request("find the group's offsets", ask)
        if offsets:
            return
        if must_exist:
            raise self._client.failure(
                f"the group {self._group_id!r} has no offsets: it is new, or they have expired",
                hint=Phrase(*_FROM_EARLIEST, " starts at the oldest message"),
            )
        for partition in partitions:
            ask_bounds = partial(self._bounds, partition)
            _, high = yield from self._client.request("find the topic's end", ask_bounds)
            self._first_ends[partition] = high

    def _bounds(self, partition: int) -> tuple[int, int]:
        """Under read_committed, the upper one is where the first open transaction starts."""
        bounds: tuple[int, int] | None = self._handle.get_watermark_offsets(
            self._topic_partition(partition), self._topic.timeout
        )
        if bounds is None:
            raise self._client.timeout_error("find the topic's end")
        return bounds

    def _committed(self, partitions: list[int]) -> dict[int, int]:
        if self._group_id is None or not partitions:
            return {}
        found = self._handle.committed(
            list(map(self._topic_partition, partitions)), self._topic.timeout
        )
        return {each.partition: each.offset for each in self._checked(found) if each.offset >= 0}

    def _starts(self, partitions: list[int]) -> list[Any]:
        committed, starts = self._committed(partitions), []
        for partition in partitions:
            if partition in self._first_ends and partition not in committed | self._reached:
                # It is committed with the first rows, even if they come from another partition.
                self._advance(partition, self._first_ends[partition], 0)
            # One that comes back after a rebalance goes on from what this run already holds.
            known = [each[partition] for each in (committed, self._reached) if partition in each]
            starts.append(
                self._topic_partition(partition, max(known, default=self._kafka.OFFSET_BEGINNING))
            )
        return starts

    def _on_assign(self, handle: Any, partitions: list[Any]) -> None:
        numbers = [each.partition for each in partitions]
        try:
            # Not through `request`: during a callback, the client makes every other thread wait.
            starts = self._starts(numbers)
        except self._kafka.KafkaException as cause:
            reason = cause.args[0].str()
            raise self._client.failure(f"cannot find the group's offsets: {reason}") from None
        settings = self._topic.settings
        is_incremental = settings.get(
            "group.protocol"
        ) == "consumer" or "cooperative" in settings.get("partition.assignment.strategy", "")
        (handle.incremental_assign if is_incremental else handle.assign)(starts)

    def _wanted(self, polled: list[Any]) -> Messages:
        """The messages that lie before their partition's end, which are noted as read."""
        wanted = Messages([], [], [], [])
        for first, stop in _consecutive_ranges(polled):
            head = polled[first]
            partition, offset = head.partition(), head.offset()
            if (error := head.error()) is not None and error.name() != "_PARTITION_EOF":
                self._check(error, partition)
                continue
            if not self._endless and partition not in self._ends:
                continue
            # Transaction markers take offsets too, so only this event may show the end.
            after = offset if error is not None else offset + stop - first
            if after >= self._ends.get(partition, after + 1):
                after = self._ends.pop(partition)
                self._handle.pause([self._topic_partition(partition)])
            messages = polled[first : first + max(after - offset, 0)]
            wanted.partitions.extend([partition] * len(messages))
            wanted.offsets.extend(range(offset, after))
            wanted.keys.extend([message.key() for message in messages])
            wanted.values.extend([message.value() for message in messages])
            self._advance(partition, after, len(messages))
        return wanted

    def _advance(self, partition: int, next_offset: int, records: int) -> None:
        if self._group_id is not None and (records or self._reached.get(partition) != next_offset):
            self._offsets.add(partition, next_offset, records)
        self._reached[partition] = next_offset

    def _check(self, error: Any, partition: int) -> None:
        if error.name() == "_AUTO_OFFSET_RESET":
            raise self._client.failure(
                f"the next message of partition {partition} is gone: {error.str()}",
                hint=Phrase(*_FROM_EARLIEST, " goes on from the oldest one left"),
            )
        # The client looks for the coordinator even of a group that it will never use.
        if error.name() == "GROUP_AUTHORIZATION_FAILED" and self._group_id is None:
            return
        # After a slow sink, the member joins its group again at the next poll.
        if error.name() != "_MAX_POLL_EXCEEDED":
            raise self._client.failure(f"cannot read: {error.str()}")


def _offset_reset_policy(topic: Topic) -> str:
    return str(topic.settings.get("auto.offset.reset", "")).lower()


def _consecutive_ranges(polled: list[Any]) -> Iterator[tuple[int, int]]:
    """The bounds of each event, and of each series of consecutive offsets in one partition."""
    first, expected = 0, None
    for at, message in enumerate(polled):
        place = None
        if message.error() is None:
            place = message.partition(), message.offset() - at
        if at and (place is None or place != expected):
            yield first, at
            first = at
        expected = place
    if polled:
        yield first, len(polled)
