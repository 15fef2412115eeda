"""`KafkaSource`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from tamis import _native
from tamis._types import SchemaLike, Spelling, check_keywords, native_schema
from tamis.connectors.kafka.client import Topic
from tamis.connectors.kafka.consumer import Consumer, Messages
from tamis.errors import Phrase, PlanError, Remedy
from tamis.source import ScanPlan, Source, SourceAdapter

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tamis.connectors.kafka.parser import MessageParser

_RESERVED = ("group.id", "enable.auto.commit", "enable.partition.eof")
#: Types whose scale or zone is found from the values, with examples that state it.
_INEXACT = {"decimal": '"decimal(18, 2)"', "datetime": '"timestamp[us]" or "timestamp[us, tz=UTC]"'}


class KafkaSource(Source):
    """A topic of JSON messages, each of which is one row or one bad record.

    Args:
        uri: `kafka://host:port/topic`, with commas between several brokers.
        group_id: Starts at this group's offsets, and commits them for the rows that a sink has
            made durable. Terminals without a sink commit nothing. By default, all is read.
        schema: Exactly the columns that come out, and their types. Without it they are inferred.
        until: "end" stops at the topic's end as it is when a run starts. None waits for more.
        key_column: Adds a column with each message's key, as text; so do the next two arguments.
        config: librdkafka's settings, such as "security.protocol".
        timeout: The seconds without an answer after which a run fails.
    """

    def __init__(
        self,
        uri: str,
        group_id: str | None = None,
        schema: SchemaLike | None = None,
        until: Literal["end"] | None = "end",
        *,
        key_column: str | None = None,
        partition_column: str | None = None,
        offset_column: str | None = None,
        config: Mapping[str, Any] | None = None,
        timeout: float = 30,
        **spelling: Unpack[Spelling],
    ) -> None:
        check_keywords("KafkaSource", spelling, Spelling.__annotations__)
        if until not in ("end", None):
            raise PlanError(f'until must be "end" or None, not {until!r}')
        if group_id is not None and not (isinstance(group_id, str) and group_id):
            raise PlanError(f"group_id must be a name or None, not {group_id!r}")
        self._topic = Topic(uri, config, timeout, _RESERVED)
        self._group_id, self._endless, self._spelling = group_id, until is None, spelling
        self._schema = dict(schema) if isinstance(schema, Mapping) else schema
        self._types = None if schema is None else native_schema(schema)
        metadata = {"key": key_column, "partition": partition_column, "offset": offset_column}
        self._metadata_columns = {
            field: name for field, name in metadata.items() if name is not None
        }
        self._stops = 0
        if self._endless and (lack := self._missing_for_schema()):
            raise PlanError(
                "until=None never sees every message, so it cannot infer types",
                hint=Phrase("pass ", lack),
            )

    def __repr__(self) -> str:
        group = "" if self._group_id is None else f", group_id={_native.Location(self._group_id)!r}"
        return f"KafkaSource({str(self._topic)!r}{group}{', until=None' * self._endless})"

    def columns(self) -> SchemaLike | None:
        return None if self._missing_for_schema() else self._parser().columns()

    def read(self, plan: ScanPlan) -> _Reading:
        return _Reading(self)

    def _missing_for_schema(self) -> str | None:
        """What the user would have to pass for the columns to be known without reading."""
        if self._types is None:
            return Phrase(Remedy("schema"), ', such as {"id": int, "name": str}')
        for name, given in self._types:
            if isinstance(given, str) and given in _INEXACT:
                return f"an exact type for {name!r}, such as {_INEXACT[given]}"
        return None

    def _parser(self) -> MessageParser:
        from tamis.connectors.kafka.parser import MessageParser

        return MessageParser(str(self._topic), self._schema, self._metadata_columns, self._spelling)

    def _open(self) -> _native.Source:
        options = {**self._spelling, "one_pass": True, "endless": self._endless}
        # A column cannot tell a missing key from a null, and the first is by far the commoner.
        options["nulls_are_absent"] = True
        options["forgets"] = self._group_id is not None
        return _native.Source.of_python(_OnePassAdapter(self), options)

    def _stop(self) -> None:
        self._stops += self._endless


class _OnePassAdapter(SourceAdapter):
    def read(self, *offer: Any) -> Any:
        return self._source.read(ScanPlan())


class _Reading:
    """One run's records, which the native module commits and closes."""

    def __init__(self, source: KafkaSource) -> None:
        consumer = Consumer(source._topic, source._group_id, source._endless)
        self.commit, self.close = consumer.commit, consumer.close
        stops = source._stops

        def polls() -> Iterator[Messages | None]:
            for messages in consumer.polls():
                yield messages
                if source._stops != stops:
                    return

        parser = source._parser()
        self._items = (parser.survey_and_parse if source._missing_for_schema() else parser.parse)(
            polls()
        )

    def __iter__(self) -> _Reading:
        return self

    def __next__(self) -> Any:
        return next(self._items)
