"""`KafkaSink`."""

from __future__ import annotations

import io
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from tamis.connectors.blocking import POLL_SECONDS
from tamis.connectors.kafka.client import Client, Topic, finish
from tamis.errors import Phrase, PlanError, Remedy, SinkError
from tamis.file_sources import ArrowSource
from tamis.sinks import JSONSink, Sink, Writer
from tamis.stages import CastTypes, SelectFields

if TYPE_CHECKING:
    import pyarrow as pa

_RESERVED = ("delivery.report.only.error", "on_delivery", "request.required.acks")
_EVERY_REPLICA = ("all", "-1")
#: The usual time for a transaction, and the most that brokers allow by default.
_TRANSACTION_MILLISECONDS = (60_000, 900_000)


class KafkaSink(Sink):
    """Sends each row as a JSON object, and waits until the brokers have acknowledged it.

    What a failed run has sent stays in the topic, unless `config` has a "transactional.id".

    Args:
        uri: `kafka://host:port/topic`, with commas between several brokers.
        key: The column, or the path of a member, that is also each message's key. Rows with one
            key keep their order.
        config: librdkafka's settings, such as "compression.type".
        timeout: The seconds without an acknowledgement after which a run fails.
    """

    def __init__(
        self,
        uri: str,
        *,
        key: str | None = None,
        config: Mapping[str, Any] | None = None,
        timeout: float = 30,
    ) -> None:
        self._topic, self._key = Topic(uri, config, timeout, _RESERVED), key
        if str(self._topic.settings.get("acks")) == "0":
            raise PlanError(
                "with acks=0 a lost message would go unnoticed", hint='use 1, or the default "all"'
            )

    def __repr__(self) -> str:
        return f"KafkaSink({str(self._topic)!r})"

    def open(self, schema: pa.Schema) -> Writer:
        if self._key is not None:
            try:
                (ArrowSource(schema.empty_table()) | SelectFields(self._key)).schema()
            except PlanError as error:
                raise PlanError(f"key={self._key!r} is no column", hint=error.hint) from None
        return _TopicWriter(self._topic, self._key)


def _timeouts(topic: Topic) -> dict[str, Any]:
    """A message may not wait for longer than its transaction lasts."""
    wait = max(round(topic.timeout * 1000), 100)
    if "transactional.id" not in topic.settings:
        return {"message.timeout.ms": wait}
    usual, most = _TRANSACTION_MILLISECONDS
    lasts = topic.settings.get("transaction.timeout.ms", min(max(wait, usual), most))
    # The client refuses anything but a number.
    wait = min(wait, int(lasts)) if str(lasts).isdecimal() else wait
    return {"transaction.timeout.ms": lasts, "message.timeout.ms": wait}


class _TopicWriter:
    def __init__(self, topic: Topic, key: str | None) -> None:
        self._topic, self._key = topic, key
        self._undelivered = undelivered = list[Any]()
        defaults = {
            "acks": "all",
            # A retry then neither repeats nor reorders messages.
            "enable.idempotence": str(topic.settings.get("acks", "all")) in _EVERY_REPLICA,
            # As Java's clients do, so that a key has one partition whoever sends it.
            "partitioner": "murmur2_random",
            **_timeouts(topic),
            "queue.buffering.max.kbytes": 32 << 10,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: undelivered.append(error),
        }
        self._client = Client("Producer", topic, defaults | topic.settings, SinkError)
        self._handle = self._client.handle
        self._transactional = "transactional.id" in topic.settings
        self._in_transaction = False
        self._json_text: list[str] = []
        try:
            finish(self._client.connect())
            if self._transactional:
                self._request("start a transaction", self._handle.init_transactions)
        except BaseException:
            self.abort()
            raise

    def write(self, batch: pa.RecordBatch) -> None:
        values, keys = self._encoded(batch)
        produce, name = self._handle.produce, self._topic.name
        try:
            if self._transactional and not self._in_transaction:
                self._handle.begin_transaction()
                self._in_transaction = True
            for value, key in zip(values, keys, strict=True):
                try:
                    produce(name, value, key)
                except BufferError:
                    self._flush()
                    produce(name, value, key)
            self._handle.poll(0)
        except self._client.kafka.KafkaException as cause:
            self._undelivered.append(cause.args[0])
        self._check()

    def checkpoint(self) -> None:
        self._flush()
        if self._in_transaction:
            self._request("commit the transaction", self._handle.commit_transaction)
            self._in_transaction = False

    def commit(self) -> None:
        self.checkpoint()

    def abort(self) -> None:
        self._client.close(self._discard_pending)

    def _discard_pending(self) -> None:
        self._handle.purge()
        if self._in_transaction:
            self._handle.abort_transaction(self._topic.timeout)

    def _request(self, doing: str, call: Any) -> None:
        finish(self._client.request(doing, partial(call, self._topic.timeout)))

    def _note_json_text(self, paths: list[str]) -> None:
        self._json_text = paths

    def _encoded(self, batch: pa.RecordBatch) -> tuple[list[bytes], list[Any]]:
        rows, text = ArrowSource(batch), io.BytesIO()
        rows._given["json_text"] = self._json_text
        try:
            rows._write(JSONSink(text), {"progress": False})
        except SinkError as cause:
            error = self._client.failure(f"column {cause.column!r}: {cause.message}", cause.hint)
            error.column = cause.column
            raise error from None
        values = text.getvalue().splitlines()
        if self._key is None:
            return values, [None] * len(values)
        keys = rows | SelectFields(self._key)
        if "binary" not in str(keys.schema().types[0]):
            keys |= CastTypes({self._key: str})
        return values, keys.to_arrow(progress=False).column(0).to_pylist()

    def _flush(self) -> None:
        """Each message is acknowledged or given up on within "message.timeout.ms"."""
        try:
            while self._handle.flush(POLL_SECONDS):
                self._check()
        except self._client.kafka.KafkaException as cause:
            self._undelivered.append(cause.args[0])
        self._check()

    def _check(self) -> None:
        if not self._undelivered:
            return
        error = self._undelivered[0]
        if error.name() == "_MSG_TIMED_OUT":
            raise self._client.timeout_error("deliver a message")
        hint = None
        if error.name() == "MSG_SIZE_TOO_LARGE":
            hint = Phrase(
                'raise "message.max.bytes" in ', Remedy("config"), ", and the topic's own limit"
            )
        raise self._client.failure(f"cannot deliver a message: {error.str()}", hint)
