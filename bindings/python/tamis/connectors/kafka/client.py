"""What reading and writing share: a topic's address, and a client that never hangs."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from tamis import _native
from tamis.connectors import import_client
from tamis.connectors.blocking import POLL_SECONDS, ThreadCall
from tamis.errors import Phrase, PlanError, Remedy, TamisError

T = TypeVar("T")
#: Work that yields after each short wait, so that its run can be cancelled.
Waiting = Generator[None, None, T]

_URI = re.compile(
    r"kafka://(?:(?P<user>[^:/]*):(?P<password>.*)@)?"
    r"(?P<brokers>[\w.:,\[\]-]+)/(?P<topic>[\w.-]{1,249})",
    re.ASCII,
)
_SECRET_SETTING = re.compile(r"pass|secret|token|jaas|key\.pem")
_CHECKS = (
    ("enable.ssl.certificate.verification", "true"),
    ("ssl.endpoint.identification.algorithm", "https"),
)
#: The errors of a cluster that is starting, or electing a leader.
_TRANSIENT_ERRORS = (
    "_TRANSPORT",
    "_ALL_BROKERS_DOWN",
    "_TIMED_OUT",
    "_TIMED_OUT_QUEUE",
    "_WAIT_COORD",
    "LEADER_NOT_AVAILABLE",
    "NOT_LEADER_FOR_PARTITION",
    "NOT_COORDINATOR",
    "COORDINATOR_NOT_AVAILABLE",
    "COORDINATOR_LOAD_IN_PROGRESS",
)


def finish(work: Waiting[T]) -> T:
    """Runs the work to its end, without a chance to cancel it."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result


def _asks_for_a_check(name: str, value: Any) -> bool:
    """Whether a setting gives a CA, or turns on a check of the brokers' certificates."""
    return name.startswith("ssl.ca") or (name, str(value).lower()) in _CHECKS


class Topic:
    """A topic, and how to reach it. As text it is the URI without its login."""

    def __init__(
        self, uri: str, config: Mapping[str, Any] | None, timeout: float, reserved: Iterable[str]
    ) -> None:
        parts = _URI.fullmatch(uri)
        if parts is None:
            raise PlanError(
                "that is not a topic's URI",
                hint=Phrase(
                    "write kafka://host:9092/topic, with commas between several brokers; a"
                    " topic's name has letters, digits and . _ -; settings go in ",
                    Remedy("config"),
                ),
            )
        if not 0 < timeout <= 86_400:
            raise PlanError(f"timeout must be a number of seconds, up to a day, not {timeout!r}")
        for name in {"bootstrap.servers", "metadata.broker.list", *reserved} & {*(config or ())}:
            raise PlanError(
                Phrase(
                    Remedy("config"),
                    f" cannot set {name!r}, which follows from the other arguments",
                ),
                hint="leave it out",
            )
        self.name: str = parts["topic"]
        self.timeout = timeout
        self.settings: dict[str, Any] = {"bootstrap.servers": parts["brokers"]}
        if parts["user"] is not None:
            self.settings |= {
                "security.protocol": "SASL_SSL",
                "sasl.mechanism": "PLAIN",
                "sasl.username": unquote(parts["user"]),
                "sasl.password": unquote(parts["password"]),
            }
        self.settings |= config or {}
        if asked := [
            name for name, value in self.settings.items() if _asks_for_a_check(name, value)
        ]:
            self._require_tls(asked[0])

    def _require_tls(self, setting: str) -> None:
        """The client would ignore the setting, and connect in the clear."""
        has_login = any(name.startswith("sasl.") for name in self.settings)
        protocol = self.settings.setdefault("security.protocol", "SASL_SSL" if has_login else "SSL")
        if "plaintext" in str(protocol).lower():
            raise PlanError(
                Phrase(
                    Remedy("config"),
                    f" has {setting!r}, but its security.protocol is not encrypted",
                ),
                hint='make that "SSL" or "SASL_SSL"',
            )

    def __str__(self) -> str:
        return f"kafka://{self.settings['bootstrap.servers']}/{self.name}"

    def hide_in(self, text: str) -> str:
        """Each secret setting is hidden as if the URI had it."""
        for name, value in self.settings.items():
            if _SECRET_SETTING.search(name) and isinstance(value, str) and value:
                text = _native.Location(f"?password={quote(value)}").hide_in(text)
        return text


class Client:
    """One run's Consumer or Producer.

    librdkafka retries for ever, and its blocking calls ignore Ctrl-C and sometimes take no timeout.
    So they run on a thread of their own, which is left behind when time is up.
    """

    def __init__(
        self, kind: str, topic: Topic, settings: Mapping[str, Any], error: type[TamisError]
    ) -> None:
        self.kafka = import_client("confluent_kafka", "kafka")
        self.topic = topic
        self._error = error
        self._busy = threading.Lock()
        self._closed = False
        # The callback must not hold `self`: a cycle would keep the client's threads running.
        self._client_errors = errors = dict[str, str]()
        settings = {"client.id": "tamis", "log_level": 2, **settings}
        settings.setdefault("error_cb", lambda cause: errors.update({cause.name(): cause.str()}))
        try:
            self.handle = getattr(self.kafka, kind)(settings)
        except (self.kafka.KafkaException, TypeError, ValueError) as cause:
            reason = cause.args[0].str() if hasattr(cause.args[0], "str") else str(cause)
            raise PlanError(
                Phrase(f"{topic}: in ", Remedy("config"), f": {topic.hide_in(reason)}")
            ) from None

    def failure(self, message: str, hint: str | None = None) -> TamisError:
        message = self.topic.hide_in(message)
        error = self._error(f"{self.topic}: {message}", file=str(self.topic), hint=hint)
        error.message = message
        return error

    def timeout_error(self, doing: str) -> TamisError:
        """The error for a cluster that has not answered, with what the client has reported."""
        reasons = [
            text for name, text in self._client_errors.items() if name != "_ALL_BROKERS_DOWN"
        ]
        return self.failure(
            f"cannot {doing}: no answer in {self.topic.timeout:g} s"
            + "".join(f"; {reason}" for reason in reasons),
            hint=Phrase(
                "check the brokers' addresses and the security settings, or raise ",
                Remedy("timeout"),
            ),
        )

    def request(self, doing: str, call: Callable[[], T]) -> Waiting[T]:
        """The result of a blocking call, which is retried after a transient error."""
        deadline = time.monotonic() + self.topic.timeout
        while time.monotonic() < deadline:
            answer = self._start(call)
            while not wait([answer], POLL_SECONDS).done:
                if time.monotonic() > deadline:
                    raise self.timeout_error(doing)
                yield
            try:
                return answer.result()
            except self.kafka.KafkaException as cause:
                error = cause.args[0]
            if error.name() not in _TRANSIENT_ERRORS and not error.retriable():
                raise self.failure(f"cannot {doing}: {error.str()}")
            time.sleep(POLL_SECONDS)
            yield
        raise self.timeout_error(doing)

    def connect(self) -> Waiting[None]:
        """Waits for any broker. Nothing is assigned or sent yet, so polling only brings errors."""
        for _ in self.request("reach a broker", self.describe):
            self.handle.poll(0)
            if refusal := self._client_errors.get("_AUTHENTICATION"):
                raise self.failure(f"the login was refused: {refusal}")
            yield

    def describe(self) -> Any:
        return self.handle.list_topics(self.topic.name, self.topic.timeout).topics[self.topic.name]

    def close(self, last_call: Callable[[], object]) -> None:
        """Waits only briefly for `last_call`, since the broker may be gone."""
        if not self._closed:
            self._closed = True
            wait([self._start(last_call)], 0 if self._busy.locked() else 5 * POLL_SECONDS)

    def _start(self, call: Callable[[], T]) -> Future[T]:
        def in_turn() -> T:
            # Closing a client frees what an abandoned call still uses, so calls never overlap.
            with self._busy:
                return call()

        answer = ThreadCall(in_turn)
        # An interpreter that is shutting down starts no threads.
        with suppress(RuntimeError):
            answer.start()
        return answer
